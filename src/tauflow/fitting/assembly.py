"""The one place where a `Model` is put together from members."""

from collections.abc import Sequence

from tauflow.compose.archive import Archive
from tauflow.compose.member import Member
from tauflow.compose.mixture import Calibration, Mixture
from tauflow.discovery.delays import Delays
from tauflow.families.problem import Problem
from tauflow.forecasters.forecaster import Forecaster
from tauflow.results.model import INTERRUPTED, Model
from tauflow.selection.validation import Validation
from tauflow.training.samples import Samples

_RECENT_ROWS = 1000


def assemble(
    problem: Problem,
    members: Sequence[Member],
    delays: Delays,
    validation: Validation,
    calibration: Calibration,
    *,
    fallback: Forecaster | None = None,
    notes: tuple[str, ...] = (),
    interrupted: bool = False,
    ending: Samples | None = None,
) -> Model:
    """Analyses start from the ``ending``: by default the last recording that is long enough."""
    prepared = problem.prepared
    filler = problem.forecaster(prepared.filler)
    # A regime's history is cut from others', and a drift's has a context that is inferred anew.
    adapting = any(member.adapts for member in members) and not problem.options.changing
    archive = Archive.of(problem.split.samples, problem.periods) if adapting else None
    mixture = Mixture(tuple(members), filler, fallback, problem.extent, calibration, archive)
    if ending is None:
        enough, latest_first = 3 * mixture.needs, reversed(prepared.samples.recordings())
        ending = max(latest_first, key=lambda part: min(len(part), enough))
    recent = ending.series[-max(_RECENT_ROWS, mixture.settling) :].copy()
    notes = prepared.notes + notes + (INTERRUPTED,) * interrupted
    return Model(mixture, delays, validation, recent, notes, interrupted)
