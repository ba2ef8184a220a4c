"""Forecasts that were made already, in the place of their forecaster."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tauflow.arrays import Floats, Ints, Rng
from tauflow.forecasters.forecaster import Forecaster, Paths
from tauflow.training.samples import Samples


def drawn(
    forecaster: Forecaster, samples: Samples, rows: Ints, inputs: Floats, count: int, rng: Rng
) -> Paths:
    """Forecast from ``rows`` of the samples."""
    history = samples.histories(rows, forecaster.memory, forecaster.needs)
    with np.errstate(all="ignore"):
        return forecaster.sample(history, inputs, count, rng)


@dataclass(frozen=True, eq=False)
class Recorded(Forecaster):
    """It is to be asked for the very origins, steps and count of its ``paths``."""

    paths: Paths

    @classmethod
    def of(cls, paths: Paths, channel: int) -> Self:
        return cls(Paths(paths.measured[..., [channel]], paths.averaged[..., [channel]]))

    @property
    def needs(self) -> int:
        return 1

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        return self.paths
