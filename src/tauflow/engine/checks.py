"""Checks of the steps, tolerances and seeds that users give."""

import math
import reprlib
from numbers import Real
from typing import Any

import numpy as np

from tauflow.errors import TauflowError


def check_positive(value: Any, name: str) -> None:
    if not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise TauflowError(f"{name} must be a positive number, not {reprlib.repr(value)}.")


def check_at_least(value: Any, name: str, least: float) -> None:
    """Refuse anything but a number from ``least`` up. Infinity, for no limit, is allowed."""
    if not isinstance(value, Real) or not float(value) >= least:
        raise TauflowError(f"{name} must be a number from {least:g} up, not {reprlib.repr(value)}.")


def seeded(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise TauflowError(f"seed must be a whole number from 0 up, not {seed!r:.80}.") from None
