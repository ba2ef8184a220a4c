"""The parameters of equations during a fit: which move, how far, and in what units."""

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.equations.equations import Equations
from tauflow.errors import EquationError, TauflowError
from tauflow.families.given.estimates import is_neural
from tauflow.training.latent import Latent
from tauflow.training.likelihood import Likelihood, Setting
from tauflow.training.parameters import Parameters
from tauflow.training.posterior import Prior
from tauflow.training.samples import Samples

_PRIOR_SPREAD = 10.0  # In units of a parameter's own size: it only stops aimless drift.
_NEURAL_SPREAD = 2.0


class EquationParameters:
    """``limits`` holds each parameter's least and greatest value: the same for a fixed one."""

    def __init__(self, equations: Equations, bounds: Any, fixed: Any, dt: float) -> None:
        """Take the arguments of `tauflow.fit` that have these names."""
        fixed = [fixed] if isinstance(fixed, str) else () if fixed is None else fixed
        if not isinstance(bounds, Mapping | None) or not isinstance(fixed, Iterable):
            raise EquationError(
                "bounds is a dict such as {'a': (0, 1)}, and fixed is a list of names or a dict of "
                f"values, not {bounds!r:.60} and {fixed!r:.60}."
            )
        if isinstance(fixed, Mapping):
            equations = equations.with_parameters(fixed)
        self.equations, self.dt = equations, dt
        self.limits = _limits(equations, bounds or {}, list(fixed))
        self.guess = np.array(list(equations.parameters.values()))
        self.movable = self.limits[0] < self.limits[1]
        self.is_delay = np.arange(len(self.guess)) >= len(equations.weights)
        self.longest_delay = self.guess[self.is_delay].max(initial=0) / dt  # In samples.
        self.neural = np.array([is_neural(name) for name in equations.parameter_names])

    def named(self, parameters: Floats) -> str:
        """Write values for a message."""
        pairs = zip(self.equations.parameter_names, parameters, strict=True)
        return ", ".join(f"{name} = {value:.4g}" for name, value in pairs if not is_neural(name))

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

    def around(self, centre: Floats, likelihood: Likelihood) -> Parameters:
        """Give each movable parameter its own size as a unit, and a weak prior at ``centre``."""
        units = np.maximum(np.abs(self.guess), np.abs(centre))
        if (unsized := self.guess == 0).any():
            # A guess of zero has no size, so its unit is what would change a step wholly.
            assert isinstance(likelihood, Latent)
            steps = likelihood.samples.typical_steps() + likelihood.noise.process
            with np.errstate(all="ignore"):
                effects = likelihood.by_parameter / steps[:, None, None]
                sizes = (effects**2).mean(axis=2).sum(axis=0) ** -0.5
            units[unsized] = np.maximum(units, np.where(np.isfinite(sizes), sizes, 1))[unsized]
        units = np.where(self.is_delay, np.maximum(units, self.dt), np.where(self.neural, 1, units))
        places, mean = np.flatnonzero(self.movable), np.where(self.neural, 0, centre / units)
        groups, spreads = self.neural[places].astype(int), np.array([_PRIOR_SPREAD, _NEURAL_SPREAD])
        prior = Prior(mean[places], groups, spreads, np.zeros(2, dtype=bool))
        return Parameters(prior, likelihood.setting.bounds, units * self.movable)


def _limits(equations: Equations, bounds: Mapping[str, Any], fixed: list[str]) -> Floats:
    values, limits = equations.parameters, []
    for name in (*bounds, *fixed):
        if not isinstance(name, str) or name not in values:
            raise EquationError(f"{name!r} is not among the parameters, {list(values)}.")
    for name, value in values.items():
        pair = bounds.get(name, (None, None))
        if not _is_range(pair):
            raise EquationError(f"The bounds of {name} must be (low, high), not {pair!r}.")
        low = -np.inf if pair[0] is None else pair[0]
        high = np.inf if pair[1] is None else pair[1]
        if not low <= value <= high:
            raise EquationError(
                f"{name} starts at {value:g}, which is not within its bounds, {low:g} to {high:g}. "
                "Change the guess or the bounds."
            )
        if name in equations.wiring.delays:
            low = max(low, min(value, 0.0))
        limits.append((value, value) if name in fixed else (low, high))
    if not any(low < high for low, high in limits):
        raise EquationError(
            "The equations have no free parameter to fit. Name the unknown constants, and leave "
            "at least one of them out of fixed."
        )
    return np.array(limits, dtype=float).T


def _is_range(pair: Any) -> bool:
    ends = pair.tolist() if isinstance(pair, np.ndarray) else pair
    if not isinstance(ends, tuple | list):
        return False
    return len(ends) == 2 and all(isinstance(end, numbers.Real | None) for end in ends)
