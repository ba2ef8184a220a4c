"""The figures and theorems of Back (1997), and the effect that it sets out to explain."""

from collections.abc import Callable

from tauflow.blas import single_blas
from tauflow.experiments.back import attractors, constructions, figures, frozen_weights
from tauflow.experiments.results import Results


@single_blas
def reproduce(results: Results, report: Callable[[str], None], quick: bool = False) -> None:
    """Run every experiment, announcing each through ``report``."""
    iterations = 4 if quick else 200
    report("Figures 1 and 2: the worked examples")
    figures.switched_filter(results)
    figures.varying_filter(results)
    report("Theorems 1 to 5: operational maps and bias shifting")
    constructions.operational_maps(results, iterations)
    constructions.merged_perceptrons(results)
    constructions.merged_recurrent_networks(results)
    report("One recurrent network with frozen weights, and three systems")
    frozen_weights.run(results, iterations)
    report("One delayed network, and three attractors")
    attractors.run(results, iterations)
