"""A member with hidden states, which are washed in over the history before it runs free."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.fitting.member import Member
from tauflow.training.likelihood import Noise
from tauflow.training.posterior import Posterior
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

_MEMORY = 1000  # Samples over which a forecast washes the hidden states in.


@dataclass(frozen=True, eq=False)
class WashedMember(Member):
    """``output_noise`` is the error of each channel that is an emitted signal, and else zero."""

    output_noise: Floats | float = 0.0

    @classmethod
    def of(cls, network: Network, posterior: Posterior, scaling: Scaling, seed: int = 0) -> Self:
        member = super().of(network, posterior, scaling, seed)
        zeros = np.zeros(network.system.states)
        observation, errors, process = member.observation, member.noise.process.copy(), zeros.copy()
        process[observation.visible] = errors[observation.columns]
        errors[observation.columns] = 0.0
        noise = Noise(process, zeros)
        return replace(member, noise=noise, scale=1 + zeros, rest=zeros, output_noise=errors)

    @property
    def _settling(self) -> int:
        return 4 * self.needs + _MEMORY

    @property
    def channel_noise(self) -> Noise:
        noise = super().channel_noise
        return Noise(noise.process, noise.measurement + self.output_noise)

    def estimate(self, samples: Samples, screen: bool = False) -> None:
        return None

    def smooth(self, samples: Samples, screen: bool) -> Floats:
        """Give the network's own values for emitted signals, and the samples for the others."""
        signals, stepper = samples.states.copy(), Stepper(self.network.system, self.scheme, 1)
        if len(rows := np.flatnonzero(samples.position > stepper.depth)):
            outputs = stepper.run(self.network.weights, self.standardised(samples).series, rows - 1)
            emitted = np.greater(self.output_noise, 0)
            signals[rows] = np.where(emitted, self.scaling.inverse(outputs[0].T), signals[rows])
        return signals
