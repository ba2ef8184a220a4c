"""A trained network as a random process: its steps, its noise, and its estimate of the past."""

import functools
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tauflow.arrays import Floats, Ints, Rng
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.forecasters.forecaster import Training
from tauflow.training.latent import Latent
from tauflow.training.likelihood import NEGLIGIBLE, Noise, Setting
from tauflow.training.samples import Samples
from tauflow.training.smoothing import estimate_states
from tauflow.training.trainer import Trained
from tauflow.training.washing import Wash, WashedRegression

_WEIGHT_DRAWS = 12
_WASHED_ROWS = 1000  # Over which a forecast washes hidden states in.


class Start(NamedTuple):
    """The states behind a history, and ``errors`` of shape ``(origins, draws, rows, states)``."""

    states: Floats
    errors: Floats | None


@dataclass(frozen=True, eq=False)
class Dynamics:
    """Its samples are in the network's own units.

    Attributes
    ----------
    noise : Noise
        Of each state.
    scale, rest : ndarray, shape (states,)
        Each state's typical spread, and the value from which a hidden one is washed in.
    draws : ndarray, shape (draws, weights)
        Errors of the weights, drawn from their posterior.
    steps : int
        The length of the runs that it was trained on.
    output_noise : ndarray, shape (channels,)
        The error of each channel that is an emitted signal, and else zero.
    screens : bool
        Whether the training data had outliers, so that a history's odd values are suspect too.
    standardised : bool
        Whether the inputs had a spread of 1 in training.
    """

    network: Network
    scheme: Scheme
    noise: Noise
    scale: Floats
    rest: Floats
    draws: Floats
    training: Training
    steps: int
    output_noise: Floats | float
    screens: bool
    standardised: bool

    @classmethod
    def of(
        cls, fit: Trained, seed: int | tuple[int, int], screens: bool, standardised: bool
    ) -> Self:
        likelihood, root, seen = (
            fit.likelihood,
            fit.posterior.root,
            Observation.of(fit.network.system),
        )
        normal = np.random.default_rng(seed).standard_normal((len(root), _WEIGHT_DRAWS))
        # The weights come first, so this block of the triangular root holds the delays fixed.
        count = len(fit.network.weights)
        draws = (root[:count, :count] @ normal[:count]).T.copy()
        process, measurement, rest = np.zeros((3, seen.system.states))
        scale, outputs = likelihood.setting.scale, np.zeros(len(seen.channels))
        if isinstance(likelihood, WashedRegression):  # Its errors are by channel.
            training, scale, outputs = Training.WASHED, 1 + rest, likelihood.noise.process.copy()
            process[seen.visible], outputs[seen.columns] = outputs[seen.columns], 0.0
        else:
            training = Training.LATENT if fit.is_latent else Training.EXACT
            process, rest = likelihood.noise.process, likelihood.samples.states.mean(axis=0)
            measurement[seen.visible] = likelihood.noise.measurement[seen.visible]
        noise, scheme = Noise(process, measurement), likelihood.setting.scheme
        parts = fit.network, scheme, noise, scale, rest, draws
        return cls(*parts, training, fit.steps, outputs, screens, standardised)

    @functools.cached_property
    def observation(self) -> Observation:
        return Observation.of(self.network.system)

    @functools.cached_property
    def setting(self) -> Setting:
        return Setting(replace(self.network.system, observed=None), self.scheme, self.scale)

    @property
    def needs(self) -> int:
        return self.setting.reach + 1

    @property
    def memory(self) -> int:
        """How many samples its estimate of the present takes to forget where it began."""
        if self.training is Training.WASHED:
            return 4 * self.needs + _WASHED_ROWS
        if not self.noise.measurement.any():
            return 2 * self.needs + 40
        ratio = float((self.noise.measurement / self.noise.process).max())
        return 3 * self.needs + int(np.clip(30 * ratio, 60, 500))

    @property
    def channel_noise(self) -> Noise:
        observation, noise = self.observation, self.noise
        levels = np.zeros((2, len(observation.channels)))
        by_state = np.array([noise.process, noise.measurement])
        levels[:, observation.columns] = by_state[:, observation.visible]
        return Noise(levels[0], levels[1] + self.output_noise)

    def washed(self, samples: Samples) -> Samples:
        """Lay the channels out as its states, and wash in the hidden ones."""
        samples = samples.as_states(self.observation)
        if not len(self.observation.hidden):
            return samples
        return self._wash.states(self.network.weights, samples, self.rest)

    @functools.cached_property
    def _wash(self) -> Wash:
        return Wash(self.network.system, self.scheme, self.observation.hidden)

    def estimate(self, samples: Samples, quick: bool = False) -> Latent | None:
        """Estimate the trajectory behind `washed` samples. None if they are the trajectory."""
        noise, weights = self.noise, self.network.weights
        if not noise.measurement.any():
            if self.training is Training.WASHED or (samples.complete and not self.screens):
                return None
            noise = Noise(noise.process, noise.process / NEGLIGIBLE)
        if not samples.scored(self.setting.reach).any():
            return None
        latent = estimate_states(
            self.setting, weights, samples, noise, screen=self.screens, quick=quick
        )
        return latent if np.isfinite(latent.value) else None

    def last_rows(self, samples: Samples) -> Ints:
        """Return the rows of each recording that a run starts from."""
        return samples.ends[:, None] + np.arange(1 - self.needs, 1)

    def start(self, samples: Samples, rows: Ints, rng: Rng | None = None) -> Start:
        """Estimate `washed` samples for a forecast. With an ``rng``, draw errors at ``rows``."""
        if (latent := self.estimate(samples, quick=True)) is None:
            return Start(samples.states, None)
        return Start(latent.best_states(), self._state_errors(latent, rows, rng) if rng else None)

    def _state_errors(self, latent: Latent, rows: Ints, rng: Rng) -> Floats:
        """Draw errors of the history by estimating it again from simulated noise."""
        covariance, errors = latent.covariance, []
        for draw in self.draws:
            noise = np.sqrt(covariance.measurement) * rng.standard_normal(
                covariance.measurement.shape
            )
            misfits = np.sqrt(covariance.process) * rng.standard_normal(covariance.process.shape)
            misfits += covariance.push(noise) + draw @ latent.by_parameter
            left = noise - covariance.measurement * covariance.pull(covariance.solve(misfits))
            errors.append(left.T[rows])
        return np.stack(errors, axis=1)

    def states(self, samples: Samples) -> Floats:
        """Return the most likely states behind the channels."""
        samples = self.washed(samples)
        return latent.best_states() if (latent := self.estimate(samples)) else samples.states

    def signals(self, samples: Samples) -> Floats:
        """Return the most likely signals. Those that are emitted are the network's own values."""
        seen, signals, states = self.observation, samples.states.copy(), self.states(samples)
        signals[:, seen.columns] = states[:, seen.visible]
        if (emitted := np.greater(self.output_noise, 0)).any():
            stepper = Stepper(seen.system, self.scheme, 1)
            if len(rows := np.flatnonzero(samples.position > stepper.depth)):
                series = np.hstack([states, samples.inputs])
                outputs = stepper.run(self.network.weights, series, rows - 1)[0].T
                signals[rows] = np.where(emitted, outputs, signals[rows])
        return signals
