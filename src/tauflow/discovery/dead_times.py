"""How long each input takes to have any effect, for a plant of unknown order."""

import numpy as np

from tauflow.arrays import Floats
from tauflow.discovery.columns import thinned
from tauflow.training.samples import Samples

_SURELY_LATE = 60  # Samples. An onset beyond this is no accident of a smooth input.
_LEAST_GAIN = 0.01  # Of the unexplained variance. Less is more likely a flaw of the model.
_MOST_EARLIER_LAGS = 60  # Tried before the strongest.
_ROWS_A_LAG = 60  # For the linear model's order.
_MOST_ROWS = 20_000


def onset(samples: Samples, column: int, strongest: int, response: int) -> int | None:
    """Return the shortest lag at which a column helps a linear model of the next sample.

    A lag of -1 is direct feedthrough, and None means that no dead time stands out.
    ``strongest`` is the lag at which a scan found most effect; the onset is not much later.
    """
    series, channels = samples.series, samples.states.shape[1]
    order = int(np.clip(len(samples) // _ROWS_A_LAG, 2, 8))
    earliest = max(strongest - min(3 * response + 5, _MOST_EARLIER_LAGS), -1)
    lags = np.arange(earliest, strongest + order + 1)[::-1]
    rows = thinned(np.flatnonzero(samples.scored(max(lags[0], order))) - 1, _MOST_ROWS)
    others = [c for c in range(series.shape[1]) if c != column]
    past = series[rows[:, None] - np.arange(order)][..., others].reshape(len(rows), -1)
    table = np.column_stack([np.ones(len(rows)), past, series[rows[:, None] - lags, column]])
    if len(rows) < table.shape[1] + 10:
        return strongest
    targets = series[rows + 1, :channels]
    left = _unexplained(table, targets)[-len(lags) - 1 :]
    # left[k] is what remains with the k longest lags; each lag costs as in Schwarz's criterion.
    cost = max(np.log(len(rows)) * channels / len(rows), _LEAST_GAIN)
    scores = np.log(left).sum(axis=1)
    best = 1 + int(np.argmin(scores[1:] + cost * np.arange(len(lags))))
    if scores[0] - scores[best] < cost * (3 + best / 2):
        return None
    first = int(lags[best - 1])
    # Any few lags of a smooth input stand in for the others, and then nothing times its effect.
    late, early = first + np.arange(order), np.arange(max(first - order, -1), first)
    if len(early) and first <= _SURELY_LATE:
        base = table[:, : -len(lags)]
        tables = (np.hstack([base, series[rows[:, None] - own, column]]) for own in (early, late))
        worse, better = (np.log(_unexplained(t, targets)[-1]).sum() for t in tables)
        if worse - better < 2 * cost:
            return None
    return first


def _unexplained(table: Floats, targets: Floats) -> Floats:
    """Return each target's sum of squares after the first 1, 2, ... columns, a row for each."""
    count = table.shape[1]
    ridge = 1e-6 * np.sqrt(len(table)) * np.eye(count, count + targets.shape[1])
    triangle = np.linalg.qr(np.vstack([np.hstack([table, targets]), ridge]), mode="r")
    squares = np.asarray(triangle)[:, count:] ** 2
    return np.cumsum(squares[::-1], axis=0)[::-1][1 : count + 1] + 1e-300
