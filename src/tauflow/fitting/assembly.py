"""The one place where a `Model` is put together from members."""

from collections.abc import Sequence

from tauflow.arrays import Floats
from tauflow.compose.archive import Archive
from tauflow.compose.member import Member
from tauflow.compose.mixture import Mixture
from tauflow.discovery.delays import Delays
from tauflow.families.problem import Problem
from tauflow.forecasters.forecaster import Forecaster
from tauflow.results.model import INTERRUPTED, Model
from tauflow.selection.validation import Validation
from tauflow.training.samples import Samples


def assemble(
    problem: Problem,
    members: Sequence[Member],
    delays: Delays,
    validation: Validation,
    widening: Floats,
    *,
    fallback: Forecaster | None = None,
    notes: tuple[str, ...] = (),
    interrupted: bool = False,
    ending: Samples | None = None,
) -> Model:
    """Analyses start from the ``ending``, by default that of the samples."""
    prepared = problem.prepared
    filler = problem.forecaster(prepared.filler)
    # With an ending, the samples are not all its own.
    archive = None if ending else Archive.of(problem.split.samples, problem.periods, problem.end)
    mixture = Mixture(tuple(members), filler, fallback, problem.extent, widening, archive)
    recent = mixture.recent(prepared.samples if ending is None else ending)
    notes = prepared.notes + notes + (INTERRUPTED,) * interrupted
    return Model(mixture, delays, validation, recent, notes, interrupted)
