"""The functions of each column that a regression may read."""

import functools

import numpy as np

from tauflow.arrays import Bools, Floats, Ints
from tauflow.discovery.proposals import response_times

SIZE = 12  # Functions of each column: a line, and then ever finer curves.
_OWN_MEMORY = 100


class Features:
    """``values`` are standardised, shape ``(rows, columns)``, and estimates where not ``known``.

    The first columns are the ``signals``, and the others inputs. ``table`` has shape
    ``(columns, SIZE, rows)``, and each column's functions in it are orthonormal. Every regression
    holds the ``background``, shape ``(series, rows)``. ``responses`` are the time scales.
    The values have lost their means at each phase of any ``period``.
    """

    def __init__(
        self,
        values: Floats,
        known: Bools,
        position: Ints,
        signals: int,
        longest: int,
        background: Floats,
        period: int = 0,
    ) -> None:
        self.values, self.known, self.position = values, known, position
        self.signals, self.background, self.period = signals, background, period
        # Less the mean of a few cycles, each one opposes the others.
        self._furthest = period - period // 8 if period**2 > len(values) else len(values)
        self.longest = min(longest, self._furthest)
        self.responses: list[int] = response_times(values).tolist()
        self.table = np.empty((values.shape[1], SIZE, len(values)), np.float32)
        self._bases = [Basis(column) for column in values.T]
        for own, basis, column in zip(self.table, self._bases, values.T, strict=True):
            own[:] = basis(column)

    def of(self, column: int, values: Floats) -> Floats:
        """Return a column's functions at other values."""
        return self._bases[column](values)

    @functools.cached_property
    def memory(self) -> int:
        """How far back a signal's own past is read. A limit on the links is none on that."""
        return max(self.longest, min(int(self.position.max()) // 3, _OWN_MEMORY, self._furthest))

    def soonest(self, column: int) -> int:
        """An input may act within its own sample. Which way a signal does cannot be told."""
        return int(column < self.signals)


class Basis:
    """A line, and polynomials in a blend of value and rank, which no wild value can dominate."""

    def __init__(self, values: Floats) -> None:
        self._knots = np.unique(np.quantile(values, np.linspace(0.002, 0.998, 41)))
        ranks = np.linspace(-1, 1, len(self._knots))
        self._places = (ranks + np.interp(self._knots, self._knots[[0, -1]], [-1, 1])) / 2
        raw = self._raw(values)
        self._mean = raw.mean(axis=1, keepdims=True)
        raw -= self._mean
        # A column of few distinct values has few functions, and the others come out as zero.
        factor = np.linalg.cholesky(raw @ raw.T / len(values) + 1e-7 * np.eye(SIZE))
        self._whitening = np.linalg.inv(factor)

    def _raw(self, values: Floats) -> Floats:
        blend = np.interp(values, self._knots, self._places)
        raw = np.polynomial.legendre.legvander(blend, SIZE - 1).T[[0, 2, 3, 1, *range(4, SIZE)]]
        raw[0] = values
        return np.asarray(raw, float)

    def __call__(self, values: Floats) -> Floats:
        return self._whitening @ (self._raw(values) - self._mean)
