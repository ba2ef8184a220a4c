"""The operations that equations are made of, each for numbers, for packs and for SymPy."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Operation(NamedTuple):
    arity: int
    numeric: Callable[..., Any]
    code: str  # Over packs, where ``e`` is `tauflow.engine.simd.elementary`.
    symbolic: Callable[..., Any]  # Takes the SymPy module first, so that this one loads without it.


def _function(name: str) -> Operation:
    """Return one that has the same name in NumPy, over packs and in SymPy."""
    code = f"e.{name}({{}})"
    return Operation(1, getattr(np, name), code, lambda sympy, a: getattr(sympy, name)(a))


OPERATORS = {
    "+": Operation(2, np.add, "{} + {}", lambda _, a, b: a + b),
    "-": Operation(2, np.subtract, "{} - {}", lambda _, a, b: a - b),
    "*": Operation(2, np.multiply, "{} * {}", lambda _, a, b: a * b),
    "/": Operation(2, np.divide, "{} / {}", lambda _, a, b: a / b),
    "^": Operation(2, np.power, "e.power({}, {})", lambda _, a, b: a**b),
}

_ELEMENTARY = ("exp", "log", "sqrt", "sin", "cos", "tan", "atan", "sinh", "cosh")
FUNCTIONS = {name: _function(name) for name in _ELEMENTARY} | {
    "tanh": Operation(1, np.tanh, "tanh({})", lambda sympy, a: sympy.tanh(a)),
    "abs": Operation(1, np.abs, "e.absolute({})", lambda sympy, a: sympy.Abs(a)),
    "min": Operation(2, np.minimum, "e.smaller({}, {})", lambda sympy, a, b: sympy.Min(a, b)),
    "max": Operation(2, np.maximum, "e.larger({}, {})", lambda sympy, a, b: sympy.Max(a, b)),
    "step": Operation(
        1,
        lambda a: np.heaviside(a, 1.0),
        "e.step({})",
        lambda sympy, a: sympy.Piecewise((0, a < 0), (1, True)),
    ),
}

OPERATIONS = OPERATORS | FUNCTIONS
