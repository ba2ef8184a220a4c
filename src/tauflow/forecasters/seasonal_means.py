"""The mean at each phase of a long season, which keeps the corners that its harmonics round off."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from tauflow.arrays import Bools, Floats, Ints
from tauflow.engine.compiling import kernel

_LAGS = 3  # At which it is read, since a regression on the past needs its past too.
_FEWEST_CYCLES = 2


class SeasonalMeans(NamedTuple):
    """``means`` has a row for each phase. ``earlier`` has one for each sample, from its past."""

    period: float
    means: Floats
    earlier: Floats

    @classmethod
    def of(cls, values: Floats, known: Bools, clock: Ints, periods: Sequence[float]) -> Self | None:
        """Take each value less the mean of its cycle, for the longest period that recurs."""
        period = max((p for p in periods if _FEWEST_CYCLES * p < len(values)), default=0)
        if not (size := math.ceil(period)):
            return None
        totals = np.vstack([0 * values[:1], values.cumsum(axis=0)])
        firsts = np.clip(np.arange(len(values)) - size // 2, 0, len(values) - size)
        values = values - (totals[firsts + size] - totals[firsts]) / size
        phases = (clock % period).astype(int)
        means, earlier = np.zeros((size, values.shape[1])), np.empty(values.shape)
        _average(np.where(known, values, np.nan), phases, means, earlier)
        return cls(period, means, earlier)

    def before(self, rows: Ints) -> Floats:
        """Return regressors for some rows, as a forecast of each would have had them."""
        return self.earlier[rows[:, None] - np.arange(_LAGS)].reshape(len(rows), -1)

    def at(self, clock: Ints) -> Floats:
        """Return the same regressors for other times."""
        phases = (clock[:, None] - np.arange(_LAGS)) % self.period
        return self.means[phases.astype(int)].reshape(len(clock), -1)


@kernel
def _average(values: Floats, phases: Ints, means: Floats, earlier: Floats) -> None:
    counts = np.zeros(means.shape)
    for row, phase in enumerate(phases):
        for channel, value in enumerate(values[row]):
            earlier[row, channel] = mean = means[phase, channel]
            if not np.isnan(value):
                counts[phase, channel] += 1
                means[phase, channel] += (value - mean) / counts[phase, channel]
