"""What the two likelihoods share: regression on the samples, and a latent trajectory."""

import abc
import functools
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import System
from tauflow.engine.taps import STENCIL
from tauflow.training.optimisers import Quadratic
from tauflow.training.samples import Samples

NEGLIGIBLE = 30.0
"""A noise this many times smaller than the other kind stands in for none, which is singular."""


@dataclass(frozen=True, eq=False)
class Noise:
    """Standard deviations for each state: of what a step adds, and of a measurement."""

    process: Floats
    measurement: Floats

    def with_hidden_floor(self, spreads: Floats, hidden: Ints) -> Noise:
        """Keep the hidden states' process noise above a ten-thousandth of their spread.

        Below that, rounding forces `Latent` to hold them near their last estimate, which biases the
        parameters. It floors process noise by the measurement noise, which here has no other use.
        """
        process, measurement = self.process.copy(), self.measurement.copy()
        process[hidden] = np.maximum(process, 1e-4 * spreads)[hidden]
        measurement[hidden] = spreads[hidden] / 3
        return Noise(process, measurement)


@dataclass(frozen=True, eq=False)
class Setting:
    """A system as it is trained. The parameters are its weights, then any delays that are learned.

    Attributes
    ----------
    scale : ndarray, shape (states,)
        Each state's typical spread.
    bounds : ndarray, shape (2, parameters), optional
        The least and greatest values. Delays are learned only if bounds cover them.
    """

    system: System
    scheme: Scheme
    scale: Floats
    bounds: Floats | None = None
    steps: int = 1
    _latest: list[Stepper] = field(default_factory=list, init=False)

    @property
    def learns_delays(self) -> bool:
        return self.bounds is not None and self.bounds.shape[1] > self.system.weights

    @property
    def least_noise(self) -> Floats:
        return 1e-12 * self.scale

    @functools.cached_property
    def reach(self) -> int:
        """How many rows before the present a step may read, wherever the delays go."""
        if self.bounds is None or not self.learns_delays:
            return self.stepper(np.empty(0)).depth
        return self.stepper(self.bounds[1]).depth + STENCIL // 2

    def weights(self, parameters: Floats) -> Floats:
        return parameters[: self.system.weights]

    def clip(self, parameters: Floats) -> Floats:
        return parameters if self.bounds is None else parameters.clip(*self.bounds)

    def stepper(self, parameters: Floats) -> Stepper:
        delays = tuple(parameters[self.system.weights :].tolist()) or self.system.delays
        if not self._latest:
            system, learns = replace(self.system, delays=delays), self.learns_delays
            self._latest.append(Stepper(system, self.scheme, self.steps, learn_delays=learns))
        if (stepper := self._latest[0]).system.delays != delays:
            stepper = self._latest[0] = stepper.with_delays(delays)
        return stepper


@dataclass(frozen=True, eq=False)
class Likelihood(abc.ABC):
    """The probability of the samples, at given parameters and noise levels."""

    setting: Setting
    parameters: Floats
    samples: Samples
    noise: Noise

    @property
    @abc.abstractmethod
    def value(self) -> float:
        """Minus its logarithm, up to a constant for each sample."""

    @abc.abstractmethod
    def row_values(self) -> Floats:
        """Split `value` among the rows, each given the rows before it."""

    @abc.abstractmethod
    def quadratic(self) -> Quadratic: ...

    @abc.abstractmethod
    def moved(self, step: Floats, boldness: float) -> Self:
        """Take a step in the parameters. Anything else that is estimated moves by ``boldness``."""

    @abc.abstractmethod
    def renoised(self, fitted: float) -> Self:
        """Estimate the noise again, given that ``fitted`` parameters were taken from the data."""
