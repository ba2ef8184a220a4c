"""The latent likelihood of equations that are taken to be exact."""

from dataclasses import replace
from typing import Self

from tauflow.arrays import Floats
from tauflow.engine.observation import Observation
from tauflow.training.latent import Latent
from tauflow.training.latent_start import with_hidden_floor
from tauflow.training.likelihood import Noise


class Undisturbed(Latent):
    """Its process noise keeps its proportion to the measurement noise, and is not estimated."""

    @staticmethod
    def tied(noise: Noise, spreads: Floats, observation: Observation, ratio: float) -> Noise:
        """Give hidden states the others' noise, for their spread, and tie the process noise."""
        level = (noise.measurement / spreads)[observation.visible].mean()
        measurement = noise.measurement.copy()
        measurement[observation.hidden] = level * spreads[observation.hidden]
        return with_hidden_floor(
            Noise(ratio * measurement, measurement), spreads, observation.hidden
        )

    def renoised(self, fitted: float) -> Self:
        change = super().renoised(fitted).noise.measurement / self.noise.measurement
        return replace(
            self, noise=Noise(self.noise.process * change, self.noise.measurement * change)
        )
