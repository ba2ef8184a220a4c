"""The likelihood of a model when the trajectory behind the samples is unknown too.

::

    x[t + 1] = step(x[..t]; parameters) + process noise
    y[t]     = x[t] + measurement noise

Linearised about an estimate of ``x``, the misfits that ``y`` itself would give are Gaussian with
the covariance ``S`` of `tauflow.training.misfit`, so that ``x`` can be integrated out::

    -log p(y) = (e @ inv(S) @ e + log det S) / 2,    e = misfit(x) + A @ (y - x)

The determinant matters: without it, a model gains by being unstable, since an unstable trajectory
can follow the noise.
"""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.engine.stepper import Linearisation, Stepper
from tauflow.training.likelihood import Likelihood, Noise, Setting
from tauflow.training.misfit import MisfitCovariance
from tauflow.training.optimisers import Quadratic
from tauflow.training.samples import Samples

# Bounds on process over measurement variance. Beyond them nothing changes but the rounding error.
_LEAST_RATIO, _GREATEST_RATIO = 1e-7, 1e4
_LARGEST_CHANGE = 3.0


@dataclass(frozen=True, eq=False)
class Latent(Likelihood):
    """The likelihood, linearised about ``samples.states``.

    ``slack``, a number or shape ``(states, windows)``, is a floor under each step's noise.
    """

    stepper: Stepper
    linearisation: Linearisation
    scored: Bools
    slack: Floats | float = 0.0

    @classmethod
    def at(cls, setting: Setting, parameters: Floats, samples: Samples, noise: Noise) -> Self:
        stepper = setting.stepper(parameters)
        scored = samples.scored(setting.reach)[setting.reach + 1 :]
        starts = np.arange(setting.reach, len(samples) - 1)
        linearisation = stepper.linearise(setting.weights(parameters), samples.series, starts)
        return cls(setting, parameters, samples, noise, stepper, linearisation, scored)

    @property
    def _starts(self) -> np.ndarray:
        return np.arange(self.setting.reach, len(self.samples) - 1)

    @functools.cached_property
    def _state_loads(self) -> Bools:
        return self.stepper.load_columns < self.stepper.system.states

    @functools.cached_property
    def _targets(self) -> tuple[Floats, Bools]:
        """What the trajectory is drawn to: a measurement if there is one, or else itself."""
        values = self.samples.aligned()
        known = ~np.isnan(values)
        return np.where(known, values, self.samples.states).T, known.T

    @functools.cached_property
    def covariance(self) -> MisfitCovariance:
        states, loads, scale = self.stepper.system.states, self._state_loads, self.setting.scale
        own = np.broadcast_to(-np.eye(states)[..., None], (states, states, len(self.scored)))
        jacobian = np.concatenate([self.linearisation.by_history[:, loads], own], axis=1)
        jacobian[..., ~self.scored] = 0.0
        times = np.append(self.stepper.load_times[loads], [1] * states) + self.setting.reach
        columns = np.append(self.stepper.load_columns[loads], np.arange(states))
        floored = np.maximum(self.noise.process[:, None], self.slack)
        process = np.where(self.scored, floored**2, 1.0)
        measurement = self.noise.measurement[:, None] ** 2 / self.samples.counts.T
        # A missing value is known to about the signal's own spread, as far as rounding allows.
        # This enters the evidence, so it must not differ between models of one noisy record.
        noise = np.hypot(self.noise.process, self.noise.measurement)
        vague = np.minimum(scale, 300 * noise)[:, None] ** 2
        variances = np.where(self._targets[1], measurement, np.maximum(vague, measurement))
        with np.errstate(over="ignore", invalid="ignore"):
            return MisfitCovariance(jacobian, times, columns, process, variances)

    def misfits(self, values: Floats, states: Floats) -> Floats:
        return np.where(self.scored, values[0] - states[self.setting.reach + 1 :].T, 0.0)

    @functools.cached_property
    def errors(self) -> Floats:
        """The ``e`` above, shape ``(states, windows)``."""
        states = self.samples.states
        misfits = self.misfits(self.linearisation.values, states)
        return misfits + self.covariance.push(self._targets[0] - states.T)

    @functools.cached_property
    def multipliers(self) -> Floats:
        return self.covariance.solve(self.errors)

    @functools.cached_property
    def value(self) -> float:
        if not self.covariance.positive:
            return np.inf
        spread = np.log(self.covariance.pivots).sum()
        return float(np.vdot(self.errors, self.multipliers) + spread) / 2

    def row_values(self) -> Floats:
        pivots = self.covariance.pivots
        terms = (self.covariance.innovations(self.errors) ** 2 / pivots + np.log(pivots)) / 2
        by_row = terms.reshape(len(self.scored), -1).sum(axis=1)
        return np.append(np.zeros(self.setting.reach + 1), by_row)

    @functools.cached_property
    def by_parameter(self) -> Floats:
        return self.linearisation.by_parameter * self.scored

    def _to_parameters(self, multipliers: Floats) -> Floats:
        return (self.by_parameter @ multipliers[..., None]).sum(axis=0)[:, 0]

    def quadratic(self) -> Quadratic:
        whitened = self.covariance.whiten(self.by_parameter)
        gradient = self._to_parameters(self.multipliers) + self.determinant_slope
        return Quadratic(self.value, gradient, whitened.T @ whitened, self._bend)

    @functools.cached_property
    def determinant_slope(self) -> Floats:
        # d log det S / 2 = sum(inv(S) A R * dA), and dA is a second derivative of the step: the
        # change of its Jacobian by the parameters when the history moves along inv(S) A R.
        covariance, loads = self.covariance, self._state_loads
        direction = covariance.inverse_parts[1] * covariance.gather(covariance.measurement)
        size = 1e-5 * self.setting.scale.min() / max(np.abs(direction).max(), 1e-300)
        nudges = np.zeros(self.linearisation.by_history.shape)
        nudges[:, loads] = size * direction[:, : loads.sum()]
        weights = self.setting.weights(self.parameters)
        moved = self.stepper.linearise(weights, self.samples.series, self._starts, nudges)
        return (moved.by_parameter - self.linearisation.by_parameter).sum(axis=(0, 2)) / size

    def best_states(self, step: Floats | None = None) -> Floats:
        """Return the most likely trajectory after the parameters take ``step``, to first order."""
        multipliers = self.multipliers
        if step is not None:
            multipliers = self.covariance.solve(self.errors + step @ self.by_parameter)
        pulls = self.covariance.pull(multipliers)
        return (self._targets[0] - self.covariance.measurement * pulls).T

    def _bend(self, step: Floats) -> Floats:
        parameters, states = self.setting.clip(self.parameters + step), self.best_states(step)
        weights, series = self.setting.weights(parameters), self.samples.with_states(states).series
        values = self.setting.stepper(parameters).run(weights, series, self._starts)
        expected = self.errors + step @ self.by_parameter
        expected += self.covariance.push(states.T - self._targets[0])
        return self._to_parameters(self.covariance.solve(self.misfits(values, states) - expected))

    def moved(self, step: Floats, boldness: float) -> Self:
        states = self.best_states(step)
        if boldness < 1:
            states -= (1 - boldness) * (self.best_states() - self.samples.states)
        parameters = self.setting.clip(self.parameters + step)
        samples = self.samples.with_states(states)
        return replace(self.at(self.setting, parameters, samples, self.noise), slack=self.slack)

    def renoised(self, fitted: float) -> Self:
        """Move both noise levels towards their most likely values (MacKay's fixed point)."""
        covariance, scored, known = self.covariance, self.scored, self._targets[1]
        count = scored.sum() * len(known) - (~known).sum()
        inflation = count / max(count - fitted, count / 4) if count > 0 else 1.0
        weights = known / self.samples.counts.T
        pulls, information = covariance.pull(self.multipliers), covariance.sample_information

        def change(found: Floats, expected: Floats) -> Floats:
            ratio = np.divide(found, expected, out=np.ones(len(found)), where=expected > 0)
            return np.clip(inflation * ratio, 1 / _LARGEST_CHANGE, _LARGEST_CHANGE) ** 0.5

        by_step = change(self.multipliers**2 @ scored, covariance.inverse_parts[0] @ scored)
        by_sample = change((pulls**2 * weights).sum(axis=1), (information * weights).sum(axis=1))
        process, measurement = self.noise.process * by_step, self.noise.measurement * by_sample
        process = np.maximum(process, _LEAST_RATIO**0.5 * measurement)
        process = np.maximum(process, self.setting.least_noise)
        measurement = np.maximum(measurement, process / _GREATEST_RATIO**0.5)
        return replace(self, noise=Noise(process, measurement))

    def state_variances(self) -> Floats:
        """Return the posterior variance of each state, shape ``(rows, states)``."""
        prior = self.covariance.measurement
        return np.maximum(prior - prior**2 * self.covariance.sample_information, 0.0).T

    def sample_surprises(self) -> Floats:
        """Return how far each measurement lies from what the others predict, in standard errors."""
        errors = np.sqrt(np.maximum(self.covariance.sample_information, 1e-300))
        return (np.abs(self.covariance.pull(self.multipliers)) / errors * self._targets[1]).T

    def step_surprises(self) -> Floats:
        """Return the evidence for a jump at each step, in standard errors."""
        errors = np.sqrt(np.maximum(self.covariance.inverse_parts[0], 1e-300))
        return np.abs(self.multipliers) / errors


class Undisturbed(Latent):
    """For equations taken as exact: process noise keeps its proportion to measurement noise."""

    def renoised(self, fitted: float) -> Self:
        old = self.noise
        change = super().renoised(fitted).noise.measurement / old.measurement
        return replace(self, noise=Noise(old.process * change, old.measurement * change))
