"""Forecast a system that drifts, from the context that its history shows."""

import copy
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
        """Hold the context, and spread the paths by the effect of its error, to first order."""
        path, last, leads = self.drift.infer(history), history.ends[:, None], inputs.shape[1]
        error = np.sqrt(path.variance[last] + self.drift.step**2 * np.arange(1, leads + 1))
        samples, normal = history.with_input(path.mean), rng.standard_normal((count, 1, 1))

        def run(side: int) -> Paths:
            context = path.mean[last] + side * error
            return self.driven.sample(
                samples, np.dstack([inputs, context]), count, copy.deepcopy(rng)
            )

        held = run(0)
        effect = (run(1).mean - held.mean)[:, None]
        return held._replace(measured=self.driven.extent.clipped(held.measured + normal * effect))

    def smooth(self, samples: Samples) -> Floats:
        return self.driven.smooth(samples.with_input(self.drift.infer(samples).mean))
