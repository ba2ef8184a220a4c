"""Networks with hidden units: wash those in over the history, and then run free.

On a latent trajectory, such a network learns hidden units that carry noise back from the future,
and it cannot forecast. So it is trained on the very runs that its forecasts make. This also covers
outputs that are emitted signals, and not states.
"""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.observation import Observation
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.fitting.hidden_states import washed_in, washed_slopes
from tauflow.fitting.member import Member
from tauflow.training.likelihood import Noise, Setting
from tauflow.training.optimisers import Quadratic
from tauflow.training.posterior import Posterior
from tauflow.training.regression import Regression
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling
from tauflow.training.windows import Windows

_WASH = 30  # Samples that are not scored, at the start of a long recording.
_MEMORY = 1000  # Samples over which a forecast washes the hidden states in.


@dataclass(frozen=True, eq=False)
class WashedRegression(Regression):
    """Errors of free runs from washed-in states. ``single`` takes one step of every state."""

    single: Stepper

    @classmethod
    def over(cls, steps: int, single: Setting, network: Network, samples: Samples) -> Self:
        """``samples`` hold the measured channels."""
        observation, channels = Observation.of(network.system), samples.states.shape[1]
        setting = Setting(network.system, single.scheme, np.ones(channels), single.bounds, steps)
        stride, wash = max(steps // 3, 1), min(_WASH, samples.position.max() // 10)
        starts = np.flatnonzero(samples.scored(single.reach + wash + steps - 1))[::stride] - steps
        targets = samples.measured[starts + np.arange(1, steps + 1)[:, None]].transpose(0, 2, 1)
        states, weights = samples.as_states(observation), network.weights
        windows = Windows(states.series, starts, np.ascontiguousarray(targets))
        noise, spread = Noise(setting.scale, 0 * setting.scale), np.ones((steps, channels, 1))
        start = cls(
            setting, weights, states, noise, windows, spread, stride, single.stepper(weights)
        )
        return start.moved(0 * weights, 1.0).renoised(0.0)

    @functools.cached_property
    def _hidden(self) -> np.ndarray:
        return Observation.of(self.setting.system).hidden

    def moved(self, step: Floats, boldness: float) -> Self:
        weights = self.setting.clip(self.parameters + step)
        rest = np.zeros(self.setting.system.states)
        samples = washed_in(self.single, weights, self.samples, self._hidden, rest)
        windows = self.windows._replace(series=samples.series)
        return replace(self, parameters=weights, samples=samples, windows=windows)

    def quadratic(self) -> Quadratic:
        (series, starts, _), weights = self.windows, self.parameters
        stepper = self.setting.stepper(weights)
        slopes = washed_slopes(self.single, weights, self.samples, self._hidden)
        seeds = slopes[starts + stepper.load_times[:, None], stepper.load_columns[:, None]]
        scale = self._known * (self.share**0.5 / self.spread)
        jacobian = stepper.sensitivities(weights, series, starts, seeds.transpose(2, 0, 1))[1]
        jacobian = (jacobian * scale).reshape(len(weights), -1)
        return Quadratic(
            self.value, jacobian @ (self.errors * scale).ravel(), jacobian @ jacobian.T
        )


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
    def memory(self) -> int:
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
