"""Checks of the arguments that models and functions share."""

import math
import reprlib
from numbers import Real
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.errors import TauflowError

MAX_WEIGHTS = 10_000_000
MAX_SECOND_ORDER_WEIGHTS = 10_000  # Gauss-Newton and BFGS keep a matrix of their square.
MAX_RUN_VALUES = 200_000_000


def as_delays(delays: Any, name: str = "delays") -> Floats:
    """Return one delay or several as a 1-D array."""
    try:
        values = np.array(delays, dtype=np.float64, ndmin=1)
    except TypeError, ValueError:
        raise TauflowError(f"{name} must be a list of numbers, not {delays!r}.") from None
    if values.ndim != 1 or not np.all((values >= 0) & np.isfinite(values)):
        raise TauflowError(
            f"{name} must be a flat list of finite times, none negative, not {values.tolist()}."
        )
    return values


def as_count(value: Any, name: str, least: int, most: int) -> int:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        raise TauflowError(
            f"{name} must be a whole number from {least} to {most}, not {reprlib.repr(value)}."
        )
    return int(value)


def check_level(level: Any, name: str = "level", usual: float = 0.9) -> None:
    if not isinstance(level, float) or not 0 < level < 1:
        raise TauflowError(f"{name} must lie between 0 and 1, as {usual} does, not {level!r}.")


def check_size(weights: int) -> None:
    if weights > MAX_WEIGHTS:
        raise TauflowError(
            f"{weights:,} weights are over the limit of {MAX_WEIGHTS:,}. Use fewer units or lags."
        )


def check_second_order(weights: int, fix: str = "Use fewer, or method='steepest'.") -> None:
    if weights > MAX_SECOND_ORDER_WEIGHTS:
        raise TauflowError(
            f"Second-order steps take at most {MAX_SECOND_ORDER_WEIGHTS} weights, not {weights}. "
            f"{fix}"
        )


def check_run(rows: int, columns: int) -> None:
    if rows * columns > MAX_RUN_VALUES:
        raise TauflowError(
            f"A run of {rows:,} samples and {columns} variables is over the limit of "
            f"{MAX_RUN_VALUES:,} values. Ask for fewer samples, or run it in parts."
        )


def as_weights(weights: Any, count: int) -> Floats:
    values = np.array(weights, dtype=np.float64)
    if values.shape != (count,):
        raise TauflowError(
            f"The weights have shape {values.shape}, but the model has {count}, in a flat array."
        )
    return values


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
    except TypeError, ValueError:
        raise TauflowError(f"seed must be a whole number from 0 up, not {seed!r:.80}.") from None
