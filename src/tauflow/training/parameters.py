"""What training knows of a model's parameters: their bounds, their units and their prior."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.errors import TauflowError
from tauflow.training.latent import Latent
from tauflow.training.likelihood import Likelihood
from tauflow.training.optimisers import Quadratic
from tauflow.training.posterior import Posterior, Prior, maximise


@dataclass(frozen=True, eq=False)
class Parameters:
    """The weights, followed by any delays that are learned.

    Attributes
    ----------
    prior : Prior
        Of those that may move, in their units.
    bounds : ndarray, shape (2, parameters), optional
    units : ndarray, shape (parameters,), optional
        Each one's size, or zero if it is fixed. The optimiser's damping suits parameters of like
        size, which a user's constants seldom are.
    linear : bool
        Whether a step is linear in them.
    polish : bool
        Whether trial steps take the determinant of a `Latent` as linear in them. Its gradient
        leaves out how it changes with the trajectory, and it jumps at kinks, so that the true
        determinant would stop the last steps short of where the gradient vanishes.
    """

    prior: Prior
    bounds: Floats | None = None
    units: Floats | None = None
    linear: bool = False
    polish: bool = False

    @functools.cached_property
    def free(self) -> tuple[Ints, Floats]:
        """The places of those that may move, and their units."""
        assert self.units is not None
        return np.flatnonzero(self.units), self.units[self.units > 0]

    def maximise(self, likelihood: Likelihood, iterations: int, settle: int) -> Posterior | None:
        """Return the posterior of all the parameters, as the model has them."""
        start = likelihood if self.units is None else _Rescaled.of(likelihood, self)
        found = maximise(start, self.prior, iterations, settle, gain=0.1 if self.polish else 1.0)
        if found is None or not np.isfinite(found.evidence):
            return None
        if not isinstance(found.likelihood, _Rescaled):
            return found
        root, (places, units) = np.zeros((len(likelihood.parameters),) * 2), self.free
        root[np.ix_(places, places)] = units[:, None] * found.root
        return replace(found, likelihood=found.likelihood.whole, root=root)

    def remaining(self, likelihood: Likelihood) -> Floats:
        """Return the Gauss-Newton step that is left for the parameters that are not at a bound."""
        own, precision = _Rescaled.of(likelihood, self), self.prior.precision
        data, point, bounds = own.quadratic(), own.parameters, own.setting.bounds
        gradient = data.gradient + precision * (point - self.prior.mean)
        inside = np.full(len(point), True) if bounds is None else (point != bounds).all(axis=0)
        curvature = (data.curvature + np.diag(precision))[np.ix_(inside, inside)]
        step = np.zeros(len(point))
        step[inside] = np.linalg.lstsq(curvature, -gradient[inside])[0]
        return own.whole_step(step)


@dataclass(frozen=True, eq=False)
class _Rescaled(Likelihood):
    """``whole`` as a function of the free parameters, with ``correction`` added to its value."""

    whole: Likelihood
    described: Parameters
    correction: float = 0.0

    @classmethod
    def of(cls, whole: Likelihood, described: Parameters) -> Self:
        setting, (places, units) = whole.setting, described.free
        if setting.bounds is not None:
            setting = replace(setting, bounds=setting.bounds[:, places] / units)
        parameters = whole.parameters[places] / units
        return cls(setting, parameters, whole.samples, whole.noise, whole, described)

    def whole_step(self, step: Floats) -> Floats:
        result, (places, units) = np.zeros(len(self.whole.parameters)), self.described.free
        result[places] = step * units
        return result

    @property
    def value(self) -> float:
        return self.whole.value + self.correction

    def row_values(self) -> Floats:
        return self.whole.row_values()

    def quadratic(self) -> Quadratic:
        whole, (places, units) = self.whole.quadratic(), self.described.free

        def bend(step: Floats) -> Floats:
            assert whole.bend is not None
            try:
                return whole.bend(self.whole_step(step))[places] * units
            except TauflowError:
                return 0 * step

        curvature = whole.curvature[np.ix_(places, places)] * np.outer(units, units)
        gradient = whole.gradient[places] * units
        return Quadratic(whole.value, gradient, curvature, whole.bend and bend)

    def moved(self, step: Floats, boldness: float) -> Self:
        try:
            old, new = self.whole, self.whole.moved(self.whole_step(step), boldness)
        except TauflowError:  # A kernel, or a difference of delays, has left its range.
            return replace(self, correction=np.inf)
        moved = self.of(new, self.described)
        if not (self.described.polish and isinstance(old, Latent) and isinstance(new, Latent)):
            return moved
        change = np.log(new.covariance.pivots / old.covariance.pivots).sum() / 2
        expected = old.determinant_slope @ (new.parameters - old.parameters)
        return replace(moved, correction=float(expected - change))

    def renoised(self, fitted: float) -> Self:
        whole = self.whole.renoised(fitted)
        if self.described.polish:
            # Away from the best trajectory the value can be too low, which would bar every step.
            nearer = whole.moved(0 * whole.parameters, 0.5)
            whole = nearer if np.isfinite(nearer.value) else whole
        return self.of(whole, self.described)
