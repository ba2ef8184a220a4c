"""Search recordings for links: the samples made ready, and the findings in the data's unit."""

import numpy as np

from tauflow.arrays import Bools
from tauflow.data.layout import Layout
from tauflow.discovery.links.regression import OWN_LAGS
from tauflow.discovery.links.search import FALSE_RATE, Survey, search_links
from tauflow.training.outliers import find_spikes
from tauflow.training.periods import calendar_periods, find_periods
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling, skewed

_MOST_VALUES, _MOST_ROWS = 2_000_000, 50_000
_FEWEST_ROWS = 20
_SEASON_ROWS = 10_000
_SCREENED_LAGS, _FEWEST_LAGS = 30_000, 200  # By default, over all the columns and for each.
_EXACTLY = 1e-10
_SAME = 0.9999  # The correlation of two columns that cannot be told apart.


def survey_of(
    samples: Samples,
    layout: Layout,
    longest: int,
    hold_inputs: bool = True,
    outliers: bool = True,
    false_rate: float = FALSE_RATE,
) -> Survey:
    """Look back ``longest`` samples."""
    dt, signals = layout.dt, len(layout.signal_names)
    rows = min(_MOST_VALUES // len(layout.names), _MOST_ROWS)
    samples = samples.thinned(rows, max(rows // 2, 4 * longest))
    if outliers:
        samples = samples.without(find_spikes(samples))
    if _too_scarce(samples).any():
        return Survey([], np.zeros((signals, signals)), False)
    samples = Scaling.of(samples, 0.0, skewed(samples)).standardised(samples)
    recording = max(samples.recordings(), key=len)[-_SEASON_ROWS:]
    periods = find_periods(recording.states, calendar_periods(dt, layout.unit), sure=True)
    found = search_links(samples, longest, periods, false_rate, hold_inputs)
    findings = [finding._replace(link=finding.link.in_unit(dt)) for finding in found.findings]
    return found._replace(findings=findings)


def _too_scarce(samples: Samples) -> Bools:
    return (~np.isnan(samples.aligned()[samples.position >= OWN_LAGS])).sum(axis=0) < _FEWEST_ROWS


def affordable_lags(columns: int) -> int:
    """Return how far the search looks back by default, since each column costs for every signal."""
    return max(_SCREENED_LAGS // columns, _FEWEST_LAGS)


def doubts(samples: Samples, layout: Layout) -> tuple[str, ...]:
    """Name the columns whose links cannot be found."""
    names, values = layout.names, samples.series
    if len(samples) < len(names):
        return (
            f"{len(samples)} samples cannot tell the links among {len(names)} columns, from "
            f"{names[0]!r} to {names[-1]!r}. Choose fewer, and check that time runs down the rows.",
        )
    if (scarce := _too_scarce(samples)).any():
        return (
            f"{names[scarce.argmax()]!r} has too few values to find links: {_FEWEST_ROWS} are "
            f"needed after the first {OWN_LAGS} rows of each recording. Pass longer recordings.",
        )
    varying = np.flatnonzero(np.ptp(values, axis=0))
    notes = [
        f"{names[k]!r} is constant. Leave it out." for k in range(len(names)) if k not in varying
    ]
    correlations = np.atleast_2d(np.corrcoef(values[:, varying].T))
    same = np.abs(correlations) > _SAME
    for first, second in varying[np.argwhere(np.triu(same, 1))][:3]:
        notes.append(
            f"{names[first]!r} and {names[second]!r} are the same but for their units, so their "
            "links cannot be told apart. Leave one out."
        )
    if not notes and len(samples) > 2 * len(names):
        sizes, directions = np.linalg.eigh(correlations)
        if sizes[0] < _EXACTLY:
            tied = ", ".join(
                repr(names[k]) for k in np.flatnonzero(np.abs(directions[:, 0]) > 0.01)
            )
            notes.append(f"One of {tied} follows from the others, as a total does. Leave it out.")
    return tuple(notes)
