"""Figures 2 to 7 and Table 1 of Tokuda, Tokunaga and Aihara (2003)."""

from collections.abc import Callable

from tauflow.blas import single_blas
from tauflow.experiments.results import Results
from tauflow.experiments.tokuda import attractors, noise, resources, teachers
from tauflow.experiments.tokuda.setting import FULL, PROBLEMS, QUICK


@single_blas
def reproduce(results: Results, report: Callable[[str], None], quick: bool = False) -> None:
    """Run every experiment, announcing each through ``report``."""
    effort = QUICK if quick else FULL
    report("Figure 2: the teachers and their delays. Rössler uses a = 0.42, as 0.4 is periodic")
    teachers.run(results, effort)
    attractors.run(results, report, PROBLEMS, effort)
    noise.run(results, report, PROBLEMS, effort)
    report("Table 1: memory and time")
    resources.run(results, effort)
