"""The parameters of equations during a fit: which move, how far, and in what units."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.equations.equations import Equations
from tauflow.errors import TauflowError
from tauflow.fitting.supplied.estimates import is_neural
from tauflow.fitting.supplied.free_parameters import FreeParameters
from tauflow.fitting.supplied.latent_start import (
    typical_steps,
)
from tauflow.training.latent import Latent
from tauflow.training.likelihood import Likelihood, Setting
from tauflow.training.posterior import Prior
from tauflow.training.samples import Samples

_PRIOR_SPREAD = 10.0  # In units of a parameter's own size: it only stops aimless drift.
_NEURAL_SPREAD = 2.0


@dataclass(frozen=True, eq=False)
class EquationParameters:
    """``limits`` holds each parameter's least and greatest value: the same for a fixed one."""

    equations: Equations
    limits: Floats
    dt: float

    @functools.cached_property
    def guess(self) -> Floats:
        return np.array(list(self.equations.parameters.values()))

    @functools.cached_property
    def movable(self) -> Bools:
        return self.limits[0] < self.limits[1]

    @functools.cached_property
    def is_delay(self) -> Bools:
        return np.arange(len(self.guess)) >= len(self.equations.weights)

    @functools.cached_property
    def neural(self) -> Bools:
        return np.array([is_neural(name) for name in self.equations.parameter_names])

    def named(self, parameters: Floats) -> str:
        """Write values for a message."""
        pairs = zip(self.equations.parameter_names, parameters, strict=True)
        return ", ".join(f"{name} = {value:.4g}" for name, value in pairs if not is_neural(name))

    @property
    def longest_delay(self) -> float:
        """Of the first guess, in samples."""
        return self.guess[self.is_delay].max(initial=0) / self.dt

    def with_delays_of(self, delays: Floats, others: Floats) -> Floats:
        """Return the delays of one vector of parameters, with the other entries of another."""
        return np.where(self.is_delay, delays, others)

    def bounded(
        self, setting: Setting, centre: Floats, room: Floats, samples: Samples, widest: bool = False
    ) -> Setting:
        """Keep the delays near ``centre``, since the longest of them costs samples.

        Each may grow by its ``room``, and shrink by the same factor or, if ``widest``, to zero.
        """
        near = np.array([centre**2 / (centre + room + 1e-300), centre + room])
        if widest:  # Bounds from the user say where to look.
            near[0] = 0.0  # Shorter delays cost nothing.
            near = np.where(np.isfinite(self.limits[1]), self.limits, near)
        longest = np.maximum(centre, self.dt * samples.position.max() / 3)
        near = np.clip(np.minimum(near, longest), *self.limits)
        for _ in range(20):
            bounded = replace(setting, bounds=self.with_delays_of(near, self.limits))
            try:
                if bounded.reach >= setting.stepper(centre).depth:
                    break
            except TauflowError:  # At the far corner a kernel is too wide for its mean.
                pass
            near[1] = (near[1] + centre) / 2
        return bounded

    def free(self, centre: Floats, likelihood: Likelihood) -> FreeParameters:
        """Give each movable parameter its own size as a unit, and a weak prior at ``centre``."""
        units = np.maximum(np.abs(self.guess), np.abs(centre))
        if (unsized := self.guess == 0).any():
            # A guess of zero has no size, so its unit is what would change a step wholly.
            assert isinstance(likelihood, Latent)
            steps = typical_steps(likelihood.samples) + likelihood.noise.process
            with np.errstate(all="ignore"):
                effects = likelihood.by_parameter / steps[:, None, None]
                sizes = (effects**2).mean(axis=2).sum(axis=0) ** -0.5
            units = np.where(
                unsized, np.maximum(units, np.where(np.isfinite(sizes), sizes, 1)), units
            )
        units = np.where(self.is_delay, np.maximum(units, self.dt), np.where(self.neural, 1, units))
        places, mean = np.flatnonzero(self.movable), np.where(self.neural, 0, centre / units)
        groups = self.neural[places].astype(int)
        prior = Prior(
            mean[places], groups, np.array([_PRIOR_SPREAD, _NEURAL_SPREAD]), np.zeros(2, dtype=bool)
        )
        return FreeParameters(places, units[places], prior)
