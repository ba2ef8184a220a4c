"""One trained network of an ensemble: its estimate of the present, and its possible futures."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.training.latent import Latent
from tauflow.training.likelihood import Noise, Setting
from tauflow.training.posterior import Posterior
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling
from tauflow.training.smoothing import estimate_states
from tauflow.training.washing import Wash

_WEIGHT_DRAWS = 12
_LATEST = 40  # Steps whose errors tell how restless the system is now.
_DRAWN_STEPS = 5000  # Beyond this lead, the weights' uncertainty repeats its pattern.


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
    def memory(self) -> int:
        """How many samples of history still matter to its estimate of the present."""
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
        samples = self.scaling.standardised(samples).as_states(self.observation)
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
            noise = Noise(noise.process, noise.process / 30)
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

    def paths(
        self, history: Samples, future: Floats, count: int, rng: np.random.Generator, screen: bool
    ) -> tuple[Floats, Floats]:
        """Draw futures for each recording of ``history``, in mirrored pairs.

        ``future`` holds the inputs, shape ``(origins, steps, inputs)``. Returns the paths to
        average, and those that might be measured, both ``(origins, paths, steps, channels)``.
        """
        system, needs, pairs = self.setting.system, self.setting.reach + 1, count // 2
        origins, steps, _ = future.shape
        samples = self.standardised(history)
        rows = samples.ends[:, None] + np.arange(1 - needs, 1)
        latent = self.estimate(samples, screen)
        states = samples.states if latent is None else latent.best_states()

        width = system.states + system.inputs
        central = np.zeros((origins, needs + steps, width))
        central[:, :needs] = np.hstack([states, samples.inputs])[rows]
        central[:, needs:, system.states :] = self.scaling.forward(future, history.states.shape[1])
        which = np.arange(pairs) % len(self.draws)
        errors = np.zeros((origins, pairs, needs + steps, width + system.states))
        kicks = errors[:, :, needs:, width:]
        kicks[:] = _balanced_normal(rng, kicks.shape) * self.noise.process
        kicks += self._weight_kicks(central)[:, which]
        if latent is not None:
            errors[:, :, :needs, : system.states] = self._state_errors(latent, rows, rng)[:, which]

        # Before a short history the inputs were not steady: they may have been anything usual,
        # which is known where they are standardised.
        unseen = np.isnan(samples.measured[rows]).all(axis=2).cumprod(axis=1)
        unseen *= samples.position[rows[:, :1]] == 0
        if unseen.any() and self.scaling.centre.any():
            levels, wiggles = (
                rng.standard_normal((origins, pairs, n, system.inputs)) for n in (1, needs)
            )
            errors[:, :, :needs, system.states : width] = unseen[:, None, :, None] * (
                levels + wiggles
            )
        if self.window > 1:
            errors[:, 0] = 0.0

        series = np.concatenate([errors, -errors], axis=1)
        series[..., :width] += central[:, None]
        kicked = replace(self.network.system, inputs=width, kicked=True)
        starts = np.arange(origins * count) * (needs + steps) + needs - 1
        runs = Stepper(kicked, self.scheme, steps).run(
            self.network.weights, series.reshape(-1, series.shape[-1]), starts
        )
        paths = runs.transpose(2, 0, 1).reshape(origins, count, steps, -1)
        if self.scaling.season:
            paths = paths + self.scaling.cycle(history, steps)[1][:, None]
        measured = paths + self.channel_noise.measurement * _balanced_normal(rng, paths.shape)
        if self.window:
            centre = np.median(measured, axis=1, keepdims=True)
            measured = centre + self._unrest(samples)[:, None, None] * (measured - centre)
        # Training on free runs has made the undisturbed run the best guess, if the scale is plain.
        if self.window > 1 and self.scaling.power == 1:
            paths = paths[:, :1]
        return self.scaling.inverse(paths), self.scaling.inverse(measured)

    def _unrest(self, samples: Samples) -> Floats:
        """Return each recording's latest errors over those of training, but at least 1."""
        rows = np.maximum(samples.ends[:, None] - np.arange(_LATEST), 0)
        own = np.arange(_LATEST) < samples.position[samples.ends, None] - self.setting.reach
        if not own.any() or len(self.observation.hidden):
            return np.ones((len(rows), 1))
        weights, squares = self.network.weights, np.zeros((*rows.shape, len(self.scale)))
        stepped = self.setting.stepper(weights).run(weights, samples.series, rows[own] - 1)[0].T
        squares[own] = (
            np.nan_to_num((samples.measured[rows[own]] - stepped) / self.noise.process) ** 2
        )
        ratio = (squares.sum(axis=1) + _LATEST / 4) / (own.sum(axis=1, keepdims=True) + _LATEST / 4)
        return np.clip(np.sqrt(ratio), 1.0, 4.0)

    def _weight_kicks(self, central: Floats) -> Floats:
        """Return what each draw of the weights adds to each step of the undisturbed run.

        Running the drawn weights themselves would be wrong: a network's posterior is a thin curved
        sheet, which a straight step of its own size leaves.
        """
        (origins, length, width), needs = central.shape, self.setting.reach + 1
        steps, weights = min(length - needs, _DRAWN_STEPS), self.network.weights
        states, series = self.setting.system.states, central[:, : needs + steps].copy()
        firsts = np.arange(origins) * (needs + steps) + needs - 1
        flat = series.reshape(-1, width)
        run = Stepper(self.setting.system, self.scheme, steps).run(weights, flat, firsts)
        series[:, needs:, :states] = run.transpose(2, 0, 1)
        starts = (firsts[:, None] + np.arange(steps)).ravel()
        step = self.setting.stepper(weights).run
        moved = np.stack([step(weights + 1e-6 * draw, flat, starts)[0] for draw in self.draws])
        kicks = (moved - step(weights, flat, starts)).reshape(
            len(moved), states, origins, steps
        ) / 1e-6
        return np.nan_to_num(kicks.transpose(2, 0, 3, 1))[:, :, np.arange(length - needs) % steps]

    def _state_errors(self, latent: Latent, rows: Ints, rng: np.random.Generator) -> Floats:
        """Draw errors of the history by estimating it again from simulated noise."""
        covariance, errors = latent.covariance, []
        for draw in self.draws:
            noise = np.sqrt(covariance.measurement) * rng.standard_normal(
                covariance.measurement.shape
            )
            misfits = np.sqrt(covariance.process) * rng.standard_normal(covariance.process.shape)
            misfits += covariance.push(noise) + draw @ latent.by_parameter
            errors.append(
                (noise - covariance.measurement * covariance.pull(covariance.solve(misfits))).T[
                    rows
                ]
            )
        return np.stack(errors, axis=1)


def _balanced_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Draw normal values whose mean square along axis 1 is exactly one."""
    values = rng.standard_normal(shape)
    return values / np.sqrt((values**2).mean(axis=1, keepdims=True))
