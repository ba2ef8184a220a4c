"""The likelihood of a model when the samples are taken as exact: errors of restarted windows."""

import functools
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.training.likelihood import Likelihood, Noise, Setting
from tauflow.training.optimisers import Quadratic
from tauflow.training.samples import Samples
from tauflow.training.windows import Windows


@dataclass(frozen=True, eq=False)
class Regression(Likelihood):
    """Each error is Gaussian, with a spread for each lead and channel.

    A window starts every ``stride`` samples.
    """

    windows: Windows
    spread: Floats  # (steps, observed, 1)
    stride: int

    @property
    def share(self) -> float:
        """What each error counts for. Those of overlapping windows, or of one, share causes."""
        return self.stride / self.setting.steps**1.5

    @staticmethod
    def lead_in(setting: Setting, samples: Samples) -> int:
        """Return how many rows a window needs before its start."""
        return setting.reach

    @classmethod
    def at(cls, setting: Setting, parameters: Floats, samples: Samples, stride: int = 1) -> Self:
        return cls._unscaled(setting, parameters, samples, stride).renoised(0.0)

    @classmethod
    def _unscaled(
        cls, setting: Setting, parameters: Floats, samples: Samples, stride: int, *more: Any
    ) -> Self:
        steps = setting.steps
        scored = samples.scored(cls.lead_in(setting, samples) + steps - 1)
        starts = np.flatnonzero(scored)[::stride] - steps
        targets = samples.measured[starts + np.arange(1, steps + 1)[:, None]].transpose(0, 2, 1)
        windows = Windows(samples.series, starts, np.ascontiguousarray(targets))
        noise = Noise(setting.scale, 0 * setting.scale)
        spread = np.ones((steps, len(setting.scale), 1))
        return cls(setting, parameters, samples, noise, windows, spread, stride, *more)

    def _errors_at(self, parameters: Floats) -> Floats:
        series, starts, targets = self.windows
        stepper, weights = self.setting.stepper(parameters), self.setting.weights(parameters)
        return np.where(self._known, stepper.run(weights, series, starts) - targets, 0.0)

    @functools.cached_property
    def _known(self) -> np.ndarray:
        return ~np.isnan(self.windows.targets)

    @functools.cached_property
    def errors(self) -> Floats:
        """Shape ``(steps, observed, windows)``, with zero where nothing was measured."""
        return self._errors_at(self.parameters)

    @functools.cached_property
    def _terms(self) -> Floats:
        with np.errstate(over="ignore"):
            return (self.errors / self.spread) ** 2 / 2 + np.log(self.spread) * self._known

    @functools.cached_property
    def value(self) -> float:
        return self.share * float(self._terms.sum())

    def row_values(self) -> Floats:
        values = np.zeros(len(self.samples))
        values[self.windows.starts + 1] = self._terms[0].sum(axis=0)
        return values

    def _history_slopes(self) -> Floats | None:
        """Return how the windows' histories move with the parameters, if they do."""
        return None

    def quadratic(self) -> Quadratic:
        series, starts, _ = self.windows
        stepper = self.setting.stepper(self.parameters)
        weights, count = self.setting.weights(self.parameters), len(self.parameters)
        scale = self._known * (self.share**0.5 / self.spread)
        jacobian = stepper.sensitivities(weights, series, starts, self._history_slopes())[1]
        jacobian = (jacobian * scale).reshape(count, -1)
        residuals = (self.errors * scale).ravel()

        def bend(step: Floats) -> Floats:
            moved = self._errors_at(self.setting.clip(self.parameters + step))
            return jacobian @ ((moved * scale).ravel() - residuals - step @ jacobian)

        return Quadratic(self.value, jacobian @ residuals, jacobian @ jacobian.T, bend)

    def moved(self, step: Floats, boldness: float) -> Self:
        return replace(self, parameters=self.setting.clip(self.parameters + step))

    def renoised(self, fitted: float) -> Self:
        counts = self._known.sum(axis=2, keepdims=True)
        left = max(1 - fitted / (self.share * counts.sum()), 0.25)
        squares = (self.errors**2).sum(axis=2, keepdims=True) / np.maximum(counts * left, 1)
        spread = np.maximum(np.sqrt(squares), self.setting.least_noise[:, None])
        result = replace(self, spread=spread, noise=replace(self.noise, process=spread[0, :, 0]))
        vars(result)["errors"] = self.errors  # They are the same, and dear to find again.
        return result


@dataclass(frozen=True, eq=False)
class LinearRegression(Regression):
    """Single steps of a map that is linear in its parameters, whose slopes are found only once.

    ``slopes`` holds, for each channel, the parameters that act on it, their slopes, and the Gram
    matrix of those.
    """

    slopes: list[tuple[Ints, Floats, Floats]]

    @classmethod
    def at(cls, setting: Setting, parameters: Floats, samples: Samples, stride: int = 1) -> Self:
        start = cls._unscaled(setting, parameters, samples, stride, [])
        series, starts, _ = start.windows
        tangents = setting.stepper(parameters).sensitivities(parameters, series, starts)[1]
        for own, known in zip(tangents[:, 0].swapaxes(0, 1), start._known[0], strict=True):
            acting = np.flatnonzero(own.any(axis=1))
            slopes = own[acting] * known
            start.slopes.append((acting, slopes, slopes @ slopes.T))
        return start.renoised(0.0)

    def quadratic(self) -> Quadratic:
        count = len(self.parameters)
        gradient, curvature = np.zeros(count), np.zeros((count, count))
        weights = self.share / self.spread[0, :, 0] ** 2
        for channel, (acting, slopes, gram) in enumerate(self.slopes):
            gradient[acting] += weights[channel] * (slopes @ self.errors[0, channel])
            curvature[np.ix_(acting, acting)] += weights[channel] * gram
        return Quadratic(self.value, gradient, curvature)
