"""Maximise a likelihood over some of its parameters, each measured in a unit of its own.

The optimiser's damping suits parameters of like size, which a user's constants seldom are.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.errors import TauflowError
from tauflow.training.likelihood import Likelihood
from tauflow.training.optimisers import Quadratic
from tauflow.training.posterior import Posterior, Prior, maximise


@dataclass(frozen=True, eq=False)
class Freedom:
    """The places of the parameters that may move, their units, and their prior in those units."""

    free: Ints
    units: Floats
    prior: Prior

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
        root[np.ix_(self.free, self.free)] = self.units[:, None] * found.root
        return replace(found, likelihood=found.likelihood.whole, root=root)


@dataclass(frozen=True, eq=False)
class _Rescaled(Likelihood):
    whole: Likelihood
    freedom: Freedom
    possible: bool = True

    @classmethod
    def of(cls, whole: Likelihood, freedom: Freedom) -> Self:
        setting, free, units = whole.setting, freedom.free, freedom.units
        if setting.bounds is not None:
            setting = replace(setting, bounds=setting.bounds[:, free] / units)
        parameters = whole.parameters[free] / units
        return cls(setting, parameters, whole.samples, whole.noise, whole, freedom)

    def _whole_step(self, step: Floats) -> Floats:
        result = np.zeros(len(self.whole.parameters))
        result[self.freedom.free] = step * self.freedom.units
        return result

    @property
    def value(self) -> float:
        return self.whole.value if self.possible else np.inf

    def row_values(self) -> Floats:
        return self.whole.row_values()

    def quadratic(self) -> Quadratic:
        whole, free, units = self.whole.quadratic(), self.freedom.free, self.freedom.units

        def bend(step: Floats) -> Floats:
            assert whole.bend is not None
            try:
                return whole.bend(self._whole_step(step))[free] * units
            except TauflowError:
                return 0 * step

        curvature = whole.curvature[np.ix_(free, free)] * np.outer(units, units)
        return Quadratic(whole.value, whole.gradient[free] * units, curvature, whole.bend and bend)

    def moved(self, step: Floats, boldness: float) -> Self:
        try:
            return self.of(self.whole.moved(self._whole_step(step), boldness), self.freedom)
        except TauflowError:  # A kernel, or a difference of delays, has left its range.
            return replace(self, possible=False)

    def renoised(self, fitted: float) -> Self:
        return self.of(self.whole.renoised(fitted), self.freedom)
