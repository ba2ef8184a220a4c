"""What the multiple models share: maps that are measured at a signal, and lists of numbers."""

from typing import Any

import numpy as np

from tauflow.engine.system import Part, System
from tauflow.engine.taps import Source
from tauflow.errors import TauflowError


def emitting_map(
    dynamics: Part, emitters: tuple[Part, ...], weights: int, inputs: int, measured: range
) -> System:
    """Return a map that is measured at signals, which follow an input within the same sample."""
    observed = tuple((Source.SIGNAL, signal) for signal in measured)
    return System(dynamics, weights, inputs, emitters=emitters, observed=observed, discrete=True)


def as_finite(values: Any, name: str, kind: type = float) -> Any:
    """Return one number or several as a 1-D array."""
    try:
        numbers: Any = np.array(values, dtype=kind, ndmin=1)
    except TypeError, ValueError:
        numbers = np.array(np.nan)
    if numbers.ndim != 1 or not np.isfinite(numbers).all():
        raise TauflowError(f"{name} must be a flat list of finite numbers, not {values!r:.80}.")
    return numbers
