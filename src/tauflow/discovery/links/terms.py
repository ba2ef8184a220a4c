"""What a regression reads of a column: a function of it, averaged around a lag."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.discovery.links.features import Features
from tauflow.engine.compiling import kernel

ORDERS = 1, 2, 4, 7, 12  # The numbers of functions that a term may have.


class Term(NamedTuple):
    """The first ``order`` functions of a source, averaged by a triangle of half this ``width``.

    A width of 1 reads one sample, or interpolates between two. A ``partner``, which is another
    column and its lag, makes the term a product. A ``change`` reads how that rose over one step.
    """

    source: int
    lag: float
    order: int = 1
    width: int = 1
    partner: tuple[int, int] | None = None
    change: bool = False

    @property
    def readings(self) -> list[tuple[int, float]]:
        return [(self.source, self.lag), *filter(None, [self.partner])]

    @property
    def factors(self) -> list[Term]:
        """The same term, as seen from each column that it reads."""
        swapped = self.partner and Term(*self.partner, partner=(self.source, round(self.lag)))
        return [self, *filter(None, [swapped])]

    def middle(self, soonest: int) -> float:
        """Return the mean lag of what it reads, since nothing is read sooner than ``soonest``."""
        lags = np.arange(soonest, math.ceil(self.lag) + self.width)
        return float(np.average(lags, weights=np.maximum(self.width - np.abs(lags - self.lag), 0)))

    @property
    def reach(self) -> int:
        own = math.ceil(self.lag) + self.width - 1 + self.change
        return max(own, self.partner[1] if self.partner else 0)

    @property
    def is_plain(self) -> bool:
        return self.width == 1 and self.lag % 1 == 0


def read(features: Features, term: Term, series: np.ndarray | None = None) -> Floats:
    """Return a term's columns, ``(order, rows)``, or other ``series`` of its source read alike."""
    own = features.table[term.source, : term.order] if series is None else series
    soonest, position = features.soonest(term.source), features.position
    result = _averaged(
        own.astype(np.float32, copy=False), float(term.lag), term.width, soonest, position
    )
    if term.change:
        result = np.diff(result, prepend=0.0) * (position >= term.reach)
    return result * read(features, Term(*term.partner)) if term.partner else result


def read_all(features: Features, terms: Sequence[Term]) -> Floats:
    return np.array([read(features, term) for term in terms])


@kernel
def _averaged(series: np.ndarray, lag: float, width: int, soonest: int, position: Ints) -> Floats:
    """Give zero wherever the triangle reaches back beyond the start of a recording."""
    result, rows = np.zeros(series.shape), len(position)
    reach = math.ceil(lag) + width - 1
    for k in range(len(series)):
        for back in range(max(math.floor(lag) - width + 1, soonest), min(reach + 1, rows)):
            weight, late, early = (1 - abs(back - lag) / width) / width, result[k, back:], series[k]
            for row in range(rows - back):
                late[row] += weight * early[row]
        for row in range(rows):
            result[k, row] *= position[row] >= reach
    return result
