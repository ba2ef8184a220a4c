"""What a user may say about how equations are fitted."""

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.equations.equations import Equations
from tauflow.errors import EquationError


class EquationOptions(NamedTuple):
    """The arguments of `tauflow.fit` that have these names."""

    bounds: Any
    fixed: Any
    process_noise: bool

    @property
    def given(self) -> bool:
        return self.bounds is not None or self.fixed is not None or not self.process_noise

    def applied(self, equations: Equations) -> tuple[Equations, Floats]:
        """Return the first guess, and each parameter's least and greatest value."""
        bounds, fixed, _ = self
        fixed = [fixed] if isinstance(fixed, str) else () if fixed is None else fixed
        if not isinstance(bounds, Mapping | None) or not isinstance(fixed, Iterable):
            raise EquationError(
                "bounds is a dict such as {'a': (0, 1)}, and fixed is a list of names or a dict of "
                f"values, not {bounds!r:.60} and {fixed!r:.60}."
            )
        if isinstance(fixed, Mapping):
            equations = equations.with_parameters(fixed)
        return equations, _limits(equations, bounds or {}, list(fixed))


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
