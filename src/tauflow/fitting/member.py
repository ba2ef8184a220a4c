"""One trained network of an ensemble: its units, its noise, and its estimate of the present."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.system import Network
from tauflow.training.latent import Latent
from tauflow.training.likelihood import NEGLIGIBLE, Noise, Setting
from tauflow.training.posterior import Posterior
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling
from tauflow.training.smoothing import estimate_states
from tauflow.training.washing import Wash

_WEIGHT_DRAWS = 12
PACES_REMEMBERED = 15


@dataclass(frozen=True, eq=False)
class Member:
    """A network with the units, steps and noise levels that it was trained with.

    Attributes
    ----------
    scale : ndarray, shape (states,)
        Each state's typical spread.
    draws : ndarray, shape (draws, weights)
        Errors of the weights, drawn from their posterior.
    window : int
        The length of the free runs that it was trained on, or 0 for a latent trajectory.
    share : float
        Its weight in the ensemble.
    rest : ndarray, shape (states,), optional
        The states' means, from which hidden ones are washed in.
    usual_errors : ndarray, shape (leads, channels), optional
        Its mean square errors in training. With them it adapts to the end of a history.
    run_errors : ndarray, shape (leads, channels), optional
        The same for its long runs, standardised. They set the width of its band.
    longest_forecast : int, optional
        Set if its long runs stray from the data. It then takes no part in analyses either.
    """

    network: Network
    scheme: Scheme
    scaling: Scaling
    noise: Noise
    scale: Floats
    draws: Floats
    window: int
    share: float = 1.0
    rest: Floats | None = None
    usual_errors: Floats | None = None
    run_errors: Floats | None = None
    longest_forecast: int | None = None

    @classmethod
    def of(cls, network: Network, posterior: Posterior, scaling: Scaling, seed: int = 0) -> Self:
        likelihood, root = posterior.likelihood, posterior.root
        setting, noise = likelihood.setting, likelihood.noise
        normal = np.random.default_rng(seed).standard_normal((len(root), _WEIGHT_DRAWS))
        # The weights come first, so this block of the triangular root holds the delays fixed.
        count = len(network.weights)
        draws = (root[:count, :count] @ normal[:count]).T.copy()
        window = 0 if isinstance(likelihood, Latent) else setting.steps
        rest = likelihood.samples.states.mean(axis=0)
        return cls(network, setting.scheme, scaling, noise, setting.scale, draws, window, rest=rest)

    @functools.cached_property
    def observation(self) -> Observation:
        return Observation.of(self.network.system)

    @functools.cached_property
    def setting(self) -> Setting:
        return Setting(replace(self.network.system, observed=None), self.scheme, self.scale)

    @property
    def needs(self) -> int:
        """The fewest samples that a forecast can start from."""
        season = self.scaling.season
        return max(self.setting.reach + 1, int(2 * season.period) if season else 0)

    @property
    def pace(self) -> int:
        """The time scale, in samples, on which it adapts to a history. 0 if it does not."""
        return 0 if self.usual_errors is None else len(self.usual_errors)

    @property
    def memory(self) -> int:
        """How many samples of history still matter to its forecasts."""
        return max(self._settling, self.needs + PACES_REMEMBERED * self.pace)

    @property
    def _settling(self) -> int:
        """How many samples its estimate of the present takes to forget where it began."""
        if self.scaling.season:  # Its phase is the surer for many cycles.
            return 5 * self.needs
        if not self.noise.measurement.any():
            return 2 * self.needs + 40
        ratio = float((self.noise.measurement / self.noise.process).max())
        return 3 * self.needs + int(np.clip(30 * ratio, 60, 500))

    @property
    def channel_noise(self) -> Noise:
        """The noise of each measured channel, where `noise` is that of each state."""
        observation, noise = self.observation, self.noise
        levels = np.zeros((2, len(observation.channels)))
        by_state = np.array([noise.process, noise.measurement])
        levels[:, observation.columns] = by_state[:, observation.visible]
        return Noise(*levels)

    def standardised(self, samples: Samples) -> Samples:
        """Turn samples in the user's units into those of its states."""
        return self.washed(self.scaling.standardised(samples))

    def washed(self, samples: Samples) -> Samples:
        """Lay standardised channels out as its states, and wash in the hidden ones."""
        samples = samples.as_states(self.observation)
        if self.rest is None or not len(self.observation.hidden):
            return samples
        return self._wash.states(self.network.weights, samples, self.rest)

    @functools.cached_property
    def _wash(self) -> Wash:
        return Wash(self.network.system, self.scheme, self.observation.hidden)

    def estimate(self, samples: Samples, screen: bool = False) -> Latent | None:
        """Estimate the trajectory behind standardised samples. None if they are the trajectory."""
        noise = self.noise
        if not noise.measurement.any():
            if samples.complete and not screen:
                return None
            noise = Noise(noise.process, noise.process / NEGLIGIBLE)
        if not samples.scored(self.setting.reach).any():
            return None
        latent = estimate_states(self.setting, self.network.weights, samples, noise, screen=screen)
        return latent if np.isfinite(latent.value) else None

    def smooth(self, samples: Samples, screen: bool) -> Floats:
        """Return the most likely signals behind one recording, in the user's units."""
        standard = self.standardised(samples)
        latent = self.estimate(standard, screen)
        states = standard.states if latent is None else latent.best_states()
        return self.scaling.inverse(
            states[:, self.observation.visible] + self.scaling.cycle(samples)[0]
        )
