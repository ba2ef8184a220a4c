"""Forecast a system that drifts, from the context that its history shows."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats, Rng
from tauflow.compose.mixture import Ensemble, Mixture
from tauflow.forecasters.forecaster import Paths
from tauflow.regimes.drift import Drift
from tauflow.training.samples import Samples

_ROWS_TO_TELL = 1000  # Of a history, from which its last context is inferred.


@dataclass(frozen=True, eq=False)
class Drifting(Ensemble):
    """Infers the context, and hands it to ``driven`` as its last input."""

    driven: Mixture
    drift: Drift

    @property
    def mixtures(self) -> list[tuple[Mixture, list[int]]]:
        return self.driven.mixtures

    def linear(self) -> Self:
        return replace(self, driven=self.driven.linear())

    @property
    def memory(self) -> int:
        return max(self.driven.memory, self.drift.reach + _ROWS_TO_TELL)

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        """Hold the context, or push it to either side as Gauss and Hermite's three points do."""
        path, last, leads = self.drift.infer(history), history.ends[:, None], inputs.shape[1]
        variance = path.variance[last] + self.drift.step**2 * np.arange(1, leads + 1)
        # In the data it had a variance of 1, and the dynamics are not known far beyond those.
        push, samples = np.sqrt(3 * variance / (1 + 3 * variance)), history.with_input(path.mean)

        def run(side: int, count: int) -> Paths:
            driving = np.dstack([inputs, path.mean[last] + side * push])
            return self.driven.sample(samples, driving, count, rng)

        held, pushed = run(0, count), [run(side, 2 * (count // 12 + 1)) for side in (-1, 1)]
        sides = np.hstack([paths.measured for paths in pushed])
        places = rng.permutation(count)[: sides.shape[1]]
        measured = held.measured.copy()
        measured[:, places] = np.where(np.isnan(sides), measured[:, places], sides)
        return held._replace(measured=measured)

    def smooth(self, samples: Samples) -> Floats:
        return self.driven.smooth(samples.with_input(self.drift.infer(samples).mean))
