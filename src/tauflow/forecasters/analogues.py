"""Forecast from what followed the most similar pasts (Lorenz, 1969; Sugihara, 1994)."""

from dataclasses import dataclass

import numpy as np

from tauflow.arrays import Floats
from tauflow.forecasters.direct import Direct, Examples, FittedDirect
from tauflow.forecasters.forecaster import Description

_SHRINKAGE = 5.0  # Of the local slopes, in neighbours.


@dataclass(frozen=True, eq=False)
class Analogues(Direct):
    """Fits a plane to ``neighbours`` times the root of the number of pasts, or takes their mean."""

    neighbours: float
    linear: bool

    def describe(self) -> Description:
        return self.described("analogues")

    def fitted(self, examples: Examples) -> FittedDirect:
        return _Fitted(examples, self)


@dataclass(frozen=True, eq=False)
class _Fitted(FittedDirect):
    settings: Analogues

    def predicted(self, point: Floats) -> Floats:
        return self._local(point, point[None])[0][0]

    def misses(self, point: Floats) -> Floats:
        fitted, futures = self._local(point)
        return futures - fitted

    def _local(self, point: Floats, at: Floats | None = None) -> tuple[Floats, Floats]:
        """Return the fit around a point, by default ``at`` its neighbours, and their futures."""
        (places,), (squares,) = self.examples.nearest(point[None], self.settings.neighbours)
        pasts, futures = self.examples.pasts[places], self.examples.futures[places]
        weights = 1 + 1e-9 - squares / (squares.max() + 1e-300)
        weights /= weights.sum()
        centre, mean = weights @ pasts, weights @ futures
        weighted = (pasts - centre).T * weights
        gram = weighted @ (pasts - centre)
        gram += (_SHRINKAGE * gram.trace() / len(places) + 1e-12) * np.eye(len(gram))
        offsets = ((pasts if at is None else at) - centre) * self.settings.linear
        return mean + np.linalg.solve(gram, offsets.T).T @ weighted @ (futures - mean), futures
