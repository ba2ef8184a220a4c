"""How well the data determine the parameters of equations."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.sparse.csgraph import connected_components

from tauflow.arrays import Bools, Floats
from tauflow.display import figures
from tauflow.training.parameters import Parameters
from tauflow.training.posterior import Posterior

_LOOSE = 2.0  # A standard error of so many times a parameter's own size determines nothing.
_ROUNDING = 1e-12  # Of the curvature, when its diagonal is 1.


def is_neural(name: str) -> bool:
    """Say whether a parameter is a weight of ``neural(...)``, named as ``neural1[0]`` is."""
    return name.endswith("]")


@dataclass(frozen=True, eq=False)
class Estimates:
    """The uncertainty of fitted parameters, in the order of ``names``.

    Attributes
    ----------
    covariance : ndarray, shape (parameters, parameters)
    inseparable : tuple of tuple of str
        Groups whose members can make up for each other. One alone has no effect on the data.
    at_bounds : tuple of str
        Those that ended on a bound.
    limits : ndarray, shape (2, parameters)
        The least and greatest values that the fit allowed: the same for a fixed parameter.
    process_noise : bool
        Whether it allowed any.
    """

    names: tuple[str, ...]
    covariance: Floats
    inseparable: tuple[tuple[str, ...], ...]
    at_bounds: tuple[str, ...]
    limits: Floats | None = None
    process_noise: bool | None = None

    @classmethod
    def of(
        cls,
        names: tuple[str, ...],
        posterior: Posterior,
        curvature: Floats,
        parameters: Parameters,
        limits: Floats,
    ) -> Self:
        """``curvature`` is the data's own precision, with no prior."""
        values = posterior.likelihood.parameters
        pressed = (values == limits).sum(axis=0) == 1
        at_bounds = tuple(name for name, on in zip(names, pressed, strict=True) if on)
        covariance = posterior.root @ posterior.root.T
        places, units = parameters.free
        precision = curvature[np.ix_(places, places)] * np.outer(units, units)
        named = np.array([not is_neural(names[place]) for place in places])
        groups = _loose_groups(precision + np.diag(parameters.prior.precision), named)
        inseparable = tuple(tuple(names[i] for i in places[named][group]) for group in groups)
        return cls(names, covariance, inseparable, at_bounds, limits)

    @property
    def errors(self) -> dict[str, float]:
        """Standard errors: zero for a fixed parameter, and infinite for an undetermined one."""
        loose = {name for group in self.inseparable for name in group}
        pairs = zip(self.names, np.sqrt(self.covariance.diagonal()).tolist(), strict=True)
        return {name: np.inf if name in loose else error for name, error in pairs}

    @property
    def notes(self) -> tuple[str, ...]:
        loose = [
            f"The data cannot separate {', '.join(others)} and {last}. Fix one."
            if others
            else f"The data do not determine {last}."
            for *others, last in self.inseparable
        ]
        bound = [f"{name} is at a bound, where its error means little." for name in self.at_bounds]
        return (*loose, *bound)

    def describe(self, values: Mapping[str, float]) -> str:
        """List the parameters with their standard errors."""
        named = {name: error for name, error in self.errors.items() if not is_neural(name)}
        lines, width = ["Parameters, with standard errors:"], max(map(len, named), default=0)
        for name, error in named.items():
            doubt = {0.0: "(fixed)", np.inf: "(not determined)"}.get(error, f"± {figures(error)}")
            lines.append(f"  {name:{width}} = {values[name]:.6g} {doubt}")
        if weights := len(values) - len(named):
            lines.append(f"  and {weights} neural weights")
        return "\n".join(lines)


def _loose_groups(precision: Floats, named: Bools) -> list[np.ndarray]:
    """Group the ``named`` parameters that share directions which the data leave open.

    ``precision`` is in units of the parameters' own sizes.
    """
    if not named.any():
        return []
    weight = np.sqrt(precision.diagonal())
    strengths, directions = np.linalg.eigh(precision / np.outer(weight, weight))
    axes = directions[named] / weight[named, None] / np.sqrt(np.maximum(strengths, _ROUNDING))
    open_axes = axes[:, (np.abs(axes).max(axis=0) > _LOOSE) | (strengths < _ROUNDING)]
    errors = np.linalg.norm(axes, axis=1)
    shared = open_axes @ open_axes.T / np.outer(errors, errors)
    loose = np.flatnonzero(shared.diagonal() > 0.9)
    if not len(loose):
        return []
    count, labels = connected_components(np.abs(shared[np.ix_(loose, loose)]) > 0.1)
    return [loose[labels == label] for label in range(count)]
