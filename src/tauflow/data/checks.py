"""Checks on the arrays that make up a recording."""

import math
import reprlib
import sys
from numbers import Real
from typing import Any

import numpy as np

from ..errors import DataError

MAX_ROWS = 20_000_000
MAX_COLUMNS = 256


def check_dimensions(rows: int, columns: int, what: str) -> None:
    """Refuse an empty or oversized block of samples."""
    if rows == 0:
        raise DataError(f"{what} holds no samples.")
    if rows > MAX_ROWS:
        raise DataError(f"{what} has over {MAX_ROWS:,} rows, which is the limit. Use a part of it.")
    if columns > MAX_COLUMNS:
        raise DataError(
            f"{what} has {rows} rows and {columns} columns; the limit is {MAX_COLUMNS} columns. "
            "Each row must be one sample: transpose it, or choose fewer columns."
        )


def as_columns(values: Any, what: str, rows: int | None = None) -> np.ndarray:
    """Copy real numbers to a C-ordered float64 array of shape (n, columns), NaN for missing."""
    try:
        array = np.asanyarray(values)
    except ValueError:
        raise DataError(f"The rows of {what} differ in length. Fill the gaps with NaN.") from None
    if array.dtype.kind in "US":
        raise DataError(f"{what} holds text. Pass numbers; tauflow.read(path) reads a file.")
    if not array.ndim:
        raise DataError(f"{what} is a {type(values).__name__}. Pass an array, a list or a table.")
    if array.ndim not in (1, 2) or (rows is None and array.shape[1:] == (0,)):
        raise DataError(f"{what} has shape {array.shape}. Pass shape (n,) or (n, columns).")
    if array.ndim == 1:
        array = array[:, None]
    check_dimensions(len(array), array.shape[1], what)
    if rows is not None and len(array) != rows:
        raise DataError(
            f"{what} has {len(array)} rows, but there are {rows} samples. Give one each."
        )
    if array.dtype.kind not in "biufO":
        raise DataError(f"{what} holds {array.dtype} values. Pass real numbers.")
    if array.dtype == object and (pandas := sys.modules.get("pandas")):  # Its NA is no float.
        array = np.ma.where(pandas.isna(array), np.nan, array)
    try:
        numbers = np.asarray(np.ma.filled(array.astype(np.float64, order="C"), np.nan))
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} must hold real numbers, with NaN for missing: {error}.") from None
    if np.isinf(numbers).any():
        row = np.argwhere(np.isinf(numbers))[0, 0]
        raise DataError(f"{what} is infinite at index {row}. Use NaN for a missing value.")
    return numbers


def check_increasing(time: np.ndarray) -> None:
    """Refuse times that repeat or go back."""
    stalls = np.flatnonzero(np.diff(time) <= 0)
    if stalls.size:
        row = stalls[0] + 1
        raise DataError(
            f"time must increase, but goes from {time[row - 1]:g} to {time[row]:g} at index {row}. "
            "Sort the samples, or pass separate recordings as a list."
        )


def check_step(dt: Any) -> None:
    if not (isinstance(dt, Real) and 0 < float(dt) < math.inf):
        raise DataError(
            "dt is the time between samples and must be a positive number, not "
            f"{reprlib.repr(dt)}.{' Pass the times as time=.' * (np.ndim(dt) > 0)}"
        )
