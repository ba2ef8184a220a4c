"""Maximise a likelihood over some of its parameters, each measured in a unit of its own.

The optimiser's damping suits parameters of like size, which a user's constants seldom are.
"""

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
class FreeParameters:
    """The places of the parameters that may move, their units, and their prior in those units.

    With ``polish``, trial steps take the determinant of a `Latent` as linear in the parameters.
    Its gradient leaves out how it changes with the trajectory, and it jumps at kinks, so that the
    true determinant would stop the last steps short of where the gradient vanishes.
    """

    places: Ints
    units: Floats
    prior: Prior
    polish: bool = False

    def maximise(
        self, likelihood: Likelihood, iterations: int, settle: int = 0, gain: float = 1.0
    ) -> Posterior | None:
        """Return the posterior of all the parameters, in their own units. Its prior is in ours."""
        start = _Rescaled.of(likelihood, self)
        found = maximise(start, self.prior, iterations, settle=settle, gain=gain)
        if found is None or not np.isfinite(found.evidence):
            return None
        assert isinstance(found.likelihood, _Rescaled)
        root = np.zeros((len(likelihood.parameters),) * 2)
        root[np.ix_(self.places, self.places)] = self.units[:, None] * found.root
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
    free: FreeParameters
    correction: float = 0.0

    @classmethod
    def of(cls, whole: Likelihood, free: FreeParameters) -> Self:
        setting, places, units = whole.setting, free.places, free.units
        if setting.bounds is not None:
            setting = replace(setting, bounds=setting.bounds[:, places] / units)
        parameters = whole.parameters[places] / units
        return cls(setting, parameters, whole.samples, whole.noise, whole, free)

    def whole_step(self, step: Floats) -> Floats:
        result = np.zeros(len(self.whole.parameters))
        result[self.free.places] = step * self.free.units
        return result

    @property
    def value(self) -> float:
        return self.whole.value + self.correction

    def row_values(self) -> Floats:
        return self.whole.row_values()

    def quadratic(self) -> Quadratic:
        whole, places, units = self.whole.quadratic(), self.free.places, self.free.units

        def bend(step: Floats) -> Floats:
            assert whole.bend is not None
            try:
                return whole.bend(self.whole_step(step))[places] * units
            except TauflowError:
                return 0 * step

        curvature = whole.curvature[np.ix_(places, places)] * np.outer(units, units)
        return Quadratic(
            whole.value, whole.gradient[places] * units, curvature, whole.bend and bend
        )

    def moved(self, step: Floats, boldness: float) -> Self:
        try:
            old, new = self.whole, self.whole.moved(self.whole_step(step), boldness)
        except TauflowError:  # A kernel, or a difference of delays, has left its range.
            return replace(self, correction=np.inf)
        moved = self.of(new, self.free)
        if not (self.free.polish and isinstance(old, Latent) and isinstance(new, Latent)):
            return moved
        change = np.log(new.covariance.pivots / old.covariance.pivots).sum() / 2
        expected = old.determinant_slope @ (new.parameters - old.parameters)
        return replace(moved, correction=float(expected - change))

    def renoised(self, fitted: float) -> Self:
        whole = self.whole.renoised(fitted)
        if self.free.polish:
            # Away from the best trajectory the value can be too low, which would bar every step.
            nearer = whole.moved(0 * whole.parameters, 0.5)
            whole = nearer if np.isfinite(nearer.value) else whole
        return self.of(whole, self.free)
