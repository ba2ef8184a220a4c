"""Forecasters that learn in closed form, and so can learn again for every forecast."""

import abc

import numpy as np

from tauflow.arrays import Floats, Ints, Rng
from tauflow.errors import DataError
from tauflow.forecasters.forecaster import Forecaster, Paths
from tauflow.training.samples import Samples

FEWEST_ROWS = 12  # To learn from.


class Learner(Forecaster):
    """It holds settings only. A mixture hands it the training data and the history together."""

    needs = 1
    learns = True

    @abc.abstractmethod
    def learned(self, samples: Samples) -> Forecaster | None: ...

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        if (forecaster := self.learned(history)) is None:
            raise DataError(f"{len(history)} samples are too few to learn from.")
        return forecaster.sample(history, inputs, count, rng)


def cells(first: int, reach: int, growth: float) -> list[tuple[int, int]]:
    """Cover the lags from ``first`` with ``(lag, span)`` pairs that widen with age."""
    pairs = []
    while first < reach:
        pairs.append((first, span := max(int(growth * first), 1)))
        first += span
    return pairs


def averages(values: Floats, rows: Ints, pairs: Ints) -> Floats:
    """Return the means over ``(lag, span)`` pairs; shape ``(rows, pairs, channels)``."""
    lags, spans = pairs.T
    newest = rows[:, None] - lags
    result, wide = values.take(newest, axis=0), spans > 1
    if wide.any():
        totals, ends = np.vstack([0 * values[:1], values.cumsum(axis=0)]), newest[:, wide] + 1
        sums = totals.take(ends, axis=0) - totals.take(ends - spans[wide], axis=0)
        result[:, wide] = sums / spans[wide, None]
    return result


def spread_of(values: Floats) -> Floats:
    """Return each column's root mean square, or 1 where that is zero."""
    spread = np.sqrt((values**2).mean(axis=0))
    return np.where(spread > 0, spread, 1.0)
