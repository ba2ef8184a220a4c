"""What moves signals together that do not act on each other: levels, slow changes and seasons."""

from collections.abc import Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.training.periods import waves
from tauflow.training.samples import Samples

_HARMONICS = 3
_MOST_LEVELS = 12  # Recordings, each with a level of its own.
_SLOW_WAVES, _ROWS_A_WAVE = 12, 40
_MUCH = 0.3  # Of some signal's variance, which slow waves or a jump must hold to be used.


def background_of(
    samples: Samples, values: Floats, periods: Sequence[float], smooth: bool
) -> Floats:
    """Return shape ``(series, rows)``, for standardised ``values``.

    In ``smooth`` signals, what is slow may well be their own doing.
    """
    frequencies = [k / p for p in periods for k in range(1, _HARMONICS + 1) if 2 * k <= p]
    ends, rows = samples.ends, np.arange(len(samples))
    levels = [rows > end for end in ends[:-1]] * (len(ends) <= _MOST_LEVELS)
    trend = samples.position / samples.position.max() - 0.5
    slow = [] if smooth else [*_slow_waves(values), *_jump(values)]
    return np.vstack([trend, *levels, *slow, waves(samples.clock, np.array(frequencies)).T])


def _slow_waves(values: Floats) -> Floats:
    rows = len(values)
    halves = np.arange(min(_SLOW_WAVES, rows // _ROWS_A_WAVE)) + 1
    slow = np.cos(np.outer(halves, np.pi * (np.arange(rows) + 0.5) / rows))
    shares = 2 * ((slow @ values / rows) ** 2).sum(axis=0)
    return slow if shares.max() > _MUCH else slow[:0]


def _jump(values: Floats) -> list[Floats]:
    """Return the one shift in level that explains most."""
    rows, before = len(values), np.arange(1, len(values))
    shares = (values - values.mean(axis=0)).cumsum(axis=0)[:-1] ** 2 / (before * (rows - before))[
        :, None
    ]
    last = shares.sum(axis=1).argmax()
    return [(np.arange(rows) > last).astype(float)] * bool(shares[last].max() > _MUCH)
