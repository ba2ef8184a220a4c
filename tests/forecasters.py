"""Forecasters whose futures are known in closed form, to test what is built on them."""

from dataclasses import dataclass

import numpy as np
from scipy.stats import norm

from tauflow.forecasters.forecaster import Description, Forecaster, Paths


@dataclass(frozen=True, eq=False)
class Relaxing(Forecaster):
    """Goes from the last value towards ``level``, with paths at the quantiles of a Gaussian."""

    pole: float = 0.0
    level: float = 0.0
    spread: float = 1.0
    needs: int = 1
    description: Description | None = None

    def sample(self, history, inputs, count, rng):
        decay = self.pole ** np.arange(1, inputs.shape[1] + 1)[:, None]
        mean = self.level + decay * (history.states[history.ends, None] - self.level)
        offsets = self.spread * norm.ppf(np.arange(1, count + 1) / (count + 1))
        return Paths(mean[:, None] + offsets[:, None, None])

    def describe(self):
        return self.description or super().describe()
