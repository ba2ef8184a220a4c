"""Parse the rows of delimited text, with numbers exact to the bit.

Row 0 of a ``body`` is padding, one cell wider than the table, and is not returned.
"""

import contextlib
import io
import re
from typing import Any

import numpy as np
import pandas as pd

_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?")
_PANDAS_IS_EXACT = tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1)


def read_cells(
    body: bytes, separator: str, decimal: str, first: list[list[str]], count: int
) -> pd.DataFrame:
    """Read ``count`` rows of numbers, dates and text. ``first`` has each column's first cells."""
    # Dates that repeat cost little as text, and may be joined to a time of day.
    varied = {k: own[0] for k, own in enumerate(first) if len(set(own[:2])) == 2}
    dated = {k: len(cell) for k, cell in varied.items() if _ISO_DATE.fullmatch(cell)}
    long = _needs_slow_parser(" ".join(map(" ".join, first)).encode(), decimal)
    if (dated or long) and (_PANDAS_IS_EXACT or decimal == "."):
        with contextlib.suppress(ValueError):
            return _read_regular(body, separator, decimal, dated, count, len(first))
    exact = {"float_precision": "round_trip"} if long or _needs_slow_parser(body, decimal) else {}
    return _parsed(body, separator, decimal=decimal, **exact)


def read_text(body: bytes, separator: str, column: int) -> pd.Series:
    return _parsed(body, separator, usecols=[column], dtype=object, na_filter=False)[column]


def _parsed(body: bytes, separator: str, **options: Any) -> pd.DataFrame:
    return pd.read_csv(
        io.BytesIO(body),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        skipinitialspace=True,
        skip_blank_lines=False,
        low_memory=False,
        **options,
    ).iloc[1:]


def _needs_slow_parser(text: bytes, decimal: str) -> bool:
    """Before 3.1, pandas' usual parser is inexact for exponents and for more than 15 digits."""
    if _PANDAS_IS_EXACT:
        return False
    shapes = text.translate(bytes.maketrans(f"123456789{decimal}E".encode(), b"0" * 10 + b"e"))
    return b"e" in shapes or b"0" * 16 in shapes


def _read_regular(
    body: bytes, separator: str, decimal: str, dated: dict[int, int], count: int, width: int
) -> pd.DataFrame:
    """Avoid the slow parser and a string for each date, or raise ValueError at any odd cell."""
    kinds = {k: f"S{length + 1}" for k, length in dated.items()}
    if _PANDAS_IS_EXACT:
        columns = dict(_parsed(body, separator, decimal=decimal, dtype=kinds).items())
    else:
        row = [(str(k), kinds.get(k, "f8")) for k in range(width)]
        rows = np.loadtxt(io.BytesIO(body), row, None, separator.strip(" ") or None, skiprows=1)
        columns = {k: rows[str(k)] for k in range(width)} | {width: np.nan}
    columns |= {k: _dates(np.asarray(columns[k])) for k in dated}
    # The count is refused if loadtxt skipped blank lines, whose places matter.
    return pd.DataFrame(columns, pd.RangeIndex(1, count + 1), copy=False)


def _dates(cells: np.ndarray) -> np.ndarray:
    """Convert cells that are all shaped like the first, which is an ISO date."""
    shapes = cells.tobytes().translate(bytes.maketrans(b"123456789", b"0" * 9))
    if shapes != shapes[: cells.itemsize] * len(cells):
        raise ValueError("NumPy would take any number for a year, and drop a zone.")
    # Before NumPy 2.5, casting the array itself crashes the process at a date such as 30 February.
    return np.array(cells.tolist(), "M8[us]")
