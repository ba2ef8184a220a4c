"""Checks of the arguments that models and functions share."""

from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.errors import TauflowError


def as_delays(delays: Any, name: str = "delays") -> Floats:
    """Return one delay or several as a 1-D array."""
    try:
        values = np.array(delays, dtype=np.float64, ndmin=1)
    except (TypeError, ValueError):
        raise TauflowError(f"{name} must be a list of numbers, not {delays!r}.") from None
    if values.ndim != 1 or not np.all((values >= 0) & np.isfinite(values)):
        raise TauflowError(
            f"{name} must be a flat list of finite times, none negative, not {values.tolist()}."
        )
    return values


def as_count(value: Any, name: str, least: int, most: int) -> int:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise TauflowError(f"{name} must be a whole number from {least} to {most}, not {value!r}.")
    return int(value)


def check_level(level: Any) -> None:
    if not isinstance(level, float) or not 0 < level < 1:
        raise TauflowError(f"level must lie between 0 and 1, as 0.9 does, not {level!r}.")


def as_weights(weights: Any, count: int) -> Floats:
    values = np.array(weights, dtype=np.float64)
    if values.shape != (count,):
        raise TauflowError(
            f"The weights have shape {values.shape}, but the model has {count}, in a flat array."
        )
    return values
