"""What moves signals together that do not act on each other: levels, slow changes and seasons."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import scipy

from tauflow.arrays import Floats
from tauflow.discovery.links.regression import OWN_LAGS
from tauflow.training.periods import waves
from tauflow.training.samples import Samples

_HARMONICS, _FEWEST_CYCLES = 3, 3
_MOST_LEVELS = 12  # Recordings, each with a level of its own.
_SLOW_WAVES, _ROWS_A_WAVE = 12, 40
_SIGNALS_TRIED = 5
_NEEDED, _NEEDED_EACH = 10.0, 2.0  # Nats.


def background_of(
    samples: Samples, values: Floats, periods: Sequence[float], smooth: bool
) -> Floats:
    """Return shape ``(series, rows)``, for standardised ``values``.

    In ``smooth`` signals, what is slow may well be their own doing.
    """
    ends, rows = samples.ends, np.arange(len(samples))
    levels = [rows > end for end in ends[:-1]] * (len(ends) <= _MOST_LEVELS)
    trend = samples.position / samples.position.max() - 0.5
    tried = [] if smooth else [_slow_waves(len(values)), _jump(values)]
    slow = [_if_needed(series, values) for series in tried]
    return np.vstack([trend, *levels, *slow, waves(samples.clock, _frequencies(periods)).T])


class Timetable(NamedTuple):
    """A season with corners, such as working hours, and each value's mean at its phase."""

    period: int
    means: Floats

    @classmethod
    def of(cls, samples: Samples, values: Floats, periods: Sequence[float]) -> Self | None:
        """Return the longest, if the phases differ by more than its first harmonics allow."""
        rows = len(values)
        whole = [int(p) for p in periods if p % 1 == 0 and _FEWEST_CYCLES * p <= rows]
        smooth = np.column_stack([np.ones(rows), waves(samples.clock, _frequencies(periods))])
        if (freedom := (period := max(whole, default=0)) - smooth.shape[1]) < 1:
            return None
        phases = samples.clock % period
        counts = np.maximum(np.bincount(phases, minlength=period), 1)

        def by_phase(series: Floats) -> Floats:
            return np.transpose([np.bincount(phases, x, period) / counts for x in series.T])[phases]

        left = values - smooth @ np.linalg.lstsq(smooth, values)[0]
        # Whitened by what they keep within the phases, so that slow noise passes for no season.
        within = left - by_phase(left)
        kept = (within[1:] * within[:-1]).sum(axis=0) / ((within**2).sum(axis=0) + 1e-300)
        left[1:] -= kept * left[:-1]
        between = (by_phase(left) ** 2).sum(axis=0)
        ratios = between / freedom / (((left**2).sum(axis=0) - between) / (rows - period) + 1e-300)
        sharp = scipy.special.fdtrc(freedom, rows - period, ratios) < math.exp(-_NEEDED)
        return cls(period, by_phase(values)) if sharp.any() else None


def _frequencies(periods: Sequence[float]) -> Floats:
    return np.array([k / p for p in periods for k in range(1, _HARMONICS + 1) if 2 * k <= p])


def _slow_waves(rows: int) -> Floats:
    halves = np.arange(min(_SLOW_WAVES, rows // _ROWS_A_WAVE)) + 1
    return np.cos(np.outer(halves, np.pi * (np.arange(rows) + 0.5) / rows))


def _jump(values: Floats) -> Floats:
    """Return the one shift in level that explains most."""
    rows, before = len(values), np.arange(1, len(values))
    sums = (values - values.mean(axis=0)).cumsum(axis=0)[:-1]
    last = ((sums**2).sum(axis=1) / (before * (rows - before))).argmax()
    return (np.arange(rows)[None] > last).astype(float)


def _if_needed(series: Floats, values: Floats) -> Floats:
    """Keep series that tell more of some signal than its own last values do.

    A signal that merely wanders seems to follow them too, but they would bias its tests.
    """

    def squares(design: Floats, goal: Floats) -> float:
        return float(np.square(goal - design @ np.linalg.lstsq(design, goal)[0]).sum()) + 1e-300

    shares = np.square((series - series.mean(axis=1, keepdims=True)) @ values).sum(axis=0)
    for column in values.T[np.argsort(-shares)[:_SIGNALS_TRIED]]:
        lagged = np.lib.stride_tricks.sliding_window_view(column, OWN_LAGS + 1)
        past, goal = (
            np.c_[lagged[:, :-1], np.vander(np.linspace(-1, 1, len(lagged)), 2)],
            lagged[:, -1],
        )
        gain = np.log(squares(past, goal) / squares(np.c_[past, series.T[OWN_LAGS:]], goal))
        if len(goal) / 2 * gain > _NEEDED + _NEEDED_EACH * len(series):
            return series
    return series[:0]
