"""Series that are mostly zero: a slowly moving chance of an event, and the sizes of past ones.

This is the method of Teunter, Syntetos and Babai (2011), averaged over its gain.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from tauflow.arrays import Floats, Rng
from tauflow.forecasters.forecaster import Description, Forecaster, Paths
from tauflow.forecasters.innovations import filtered
from tauflow.forecasters.learner import Learner
from tauflow.training.samples import Samples

_GAINS = np.array([0.0, 0.003, 0.01, 0.03, 0.1])
_LOG_PRIOR = np.log([4, 1, 1, 1, 1])  # As likely steady as not.


@dataclass(frozen=True, eq=False)
class RareEvents(Learner):
    """It needs the user's own units, in which nothing is zero."""

    def describe(self) -> Description:
        return Description("rare events")

    def learned(self, samples: Samples) -> Forecaster | None:
        chances, sizes = [], []
        for values in samples.measured.T:
            values = values[~np.isnan(values)]
            if not (events := values != 0).any():
                return None
            surprises, usual = events - events.mean(), events.mean()
            moving = [filtered(surprises, g * np.ones(1), np.array([1, g - 1])) for g in _GAINS]
            paths = np.clip(usual + np.pad(moving, ((0, 0), (1, 0))), 1e-9, 1 - 1e-9)
            fits = np.log(np.where(events, paths[:, :-1], 1 - paths[:, :-1])).sum(axis=1)
            chances.append(scipy.special.softmax(fits + _LOG_PRIOR) @ paths[:, -1])
            sizes.append(values[events])
        return _Fitted(np.array(chances), sizes)


@dataclass(frozen=True, eq=False)
class _Fitted(Forecaster):
    chances: Floats
    sizes: list[Floats]

    needs = 1

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        origins, steps, _ = inputs.shape
        draws = np.moveaxis(rng.random((steps, origins, count, len(self.sizes))), 0, 2)
        paths = np.zeros_like(draws)
        for channel, (chance, sizes) in enumerate(zip(self.chances, self.sizes, strict=True)):
            places = (draws[..., channel] / chance * len(sizes)).astype(int)
            paths[..., channel] = np.append(sizes, 0.0)[np.minimum(places, len(sizes))]
        mean = self.chances * [sizes.mean() for sizes in self.sizes]
        return Paths(paths, best=np.broadcast_to(mean, (origins, steps, len(mean))))
