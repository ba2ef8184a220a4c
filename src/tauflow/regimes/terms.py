"""The functions of the past that a one-step prediction is a linear mix of.

They are fixed, so that the thousands of fits in a search for regimes each take one linear solve.
"""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.training.gaps import ends_of_runs
from tauflow.training.samples import Samples

UNITS = 12  # In each group of hidden units.
GROUPS = 4
_KNEES = np.linspace(-1.8, 1.8, 7)  # Where a tap's sigmoids turn, in standard deviations.
_LONG_GAP = 3  # Rows. Shorter gaps are bridged, and read as if they were measured.
_ROWS_AT_ONCE = 50_000


@dataclass(frozen=True, eq=False)
class Embedding:
    """Random hidden units that read every column at a few ``lags``."""

    lags: tuple[int, ...]
    hidden: Floats  # (1 + lags * columns, units), with the biases first

    @classmethod
    def drawn(cls, columns: int, response: int, rng: np.random.Generator) -> Self:
        spacing = min(max(round(0.5 * response), 1), 4)
        lags = tuple(1 + spacing * k for k in range(max(4 // columns, 2)))
        taps = len(lags) * columns
        hidden = rng.standard_normal((1 + taps, UNITS * GROUPS))
        hidden[1:] *= 0.8 / np.sqrt(taps)
        return cls(lags, hidden)

    def reach(self, terms: Terms) -> int:
        """Return how many earlier rows the terms read."""
        lags = [lag + 1 for _, lag in terms.taps]
        return max([terms.order, self.lags[-1] * bool(terms.groups), *lags])


@dataclass(frozen=True)
class Terms:
    """A constant, curves of ``taps``, ``groups`` of hidden units, and ``order`` linear lags.

    A tap is a column and a lag, counted from the row that is predicted. The lags to either side
    are read too, for a delay that falls between samples.
    """

    order: int = 0
    groups: int = 0
    taps: tuple[tuple[int, int], ...] = ()

    def count(self, columns: int) -> int:
        return 1 + 3 * len(_KNEES) * len(self.taps) + UNITS * self.groups + columns * self.order


def in_pieces(
    function: Callable[[Past], Floats],
    samples: Samples,
    embedding: Embedding,
    terms: Iterable[Terms],
) -> Floats:
    """Apply a function with one result a row to samples of any length, in bounded memory."""
    if len(samples) <= _ROWS_AT_ONCE:
        return function(Past(samples, embedding))
    margin = max(map(embedding.reach, terms)) + _LONG_GAP
    parts = []
    for first in range(0, len(samples), _ROWS_AT_ONCE):
        piece = samples[max(first - margin, 0) : first + _ROWS_AT_ONCE]
        parts.append(function(Past(piece, embedding))[min(first, margin) :])
    return np.concatenate(parts)


class Past:
    """The terms on every row of standardised samples."""

    def __init__(self, samples: Samples, embedding: Embedding) -> None:
        self.samples, self.embedding = samples, embedding
        self.channels, self.columns = samples.states.shape[1], samples.series.shape[1]
        missing = np.isnan(samples.measured).sum(axis=1) > 0
        self._measured, self._after_gap = ~missing, np.append(False, missing[:-1])
        deep = ends_of_runs(missing, _LONG_GAP)
        self.rows = rows = np.arange(len(samples))
        blocked = np.maximum.accumulate(np.where(deep | samples.unknown, rows + 1, 0))
        self._known = np.minimum(samples.position, rows - blocked)

    def scored(self, *terms: Terms) -> Bools:
        """Mark the measured rows whose past is known as far back as all the terms read."""
        return self._measured & (self._known >= max(map(self.embedding.reach, terms)))

    def usable(self, *terms: Terms) -> Bools:
        """Mark the rows to learn from. A value bridged just before one would give it away."""
        return self.scored(*terms) & ~self._after_gap

    def lagged(self, lag: int, rows: np.ndarray) -> Floats:
        """Return every column ``lag`` rows back. An input may act at once, so is a row later."""
        samples = self.samples
        states = samples.states.take(rows - lag, axis=0, mode="clip")
        if not samples.inputs.size:
            return states
        return np.hstack([states, samples.inputs.take(rows - lag + 1, axis=0, mode="clip")])

    @functools.cached_property
    def _units(self) -> Floats:
        hidden = self.embedding.hidden
        taps = np.hstack([self.lagged(lag, self.rows) for lag in self.embedding.lags])
        return np.tanh(hidden[0] + taps @ hidden[1:])

    @functools.cached_property
    def _curves(self) -> Floats:
        return np.tanh(1.5 * (self.samples.series.T[..., None] - _KNEES))

    def blocks(self, terms: Terms, rows: np.ndarray) -> list[Floats]:
        """Return the constant, then a block for each tap, each group and each lag."""
        blocks = [np.ones((len(rows), 1))]
        for column, lag in terms.taps:
            back = np.maximum(rows[:, None] - lag + np.arange(-1, 2), 0)
            blocks.append(self._curves[column][back].reshape(len(rows), 3 * len(_KNEES)))
        blocks += [self._units[rows, g * UNITS : (g + 1) * UNITS] for g in range(terms.groups)]
        return blocks + [self.lagged(lag, rows) for lag in range(1, terms.order + 1)]

    def design(self, terms: Terms, rows: np.ndarray) -> Floats:
        return np.hstack(self.blocks(terms, rows))
