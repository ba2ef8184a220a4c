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


def read_cells(
    body: bytes, separator: str, decimal: str, first: list[list[str]], count: int
) -> pd.DataFrame:
    """Read ``count`` rows of numbers, dates and text. ``first`` has each column's first cells."""
    # Dates that repeat cost little as text, and may be joined to a time of day.
    varied = {k: own[0] for k, own in enumerate(first) if len(set(own[:2])) == 2}
    dated = {k: len(cell) for k, cell in varied.items() if _ISO_DATE.fullmatch(cell)}
    if dated:
        with contextlib.suppress(ValueError):
            # This spares a string for each date, and gives up at any odd cell.
            kinds = {k: f"S{length + 1}" for k, length in dated.items()}
            columns = dict(_parsed(body, separator, decimal=decimal, dtype=kinds).items())
            columns |= {k: _dates(np.asarray(columns[k])) for k in dated}
            return pd.DataFrame(columns, pd.RangeIndex(1, count + 1), copy=False)
    return _parsed(body, separator, decimal=decimal)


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


def _dates(cells: np.ndarray) -> np.ndarray:
    """Convert cells that are all shaped like the first, which is an ISO date."""
    shapes = cells.tobytes().translate(bytes.maketrans(b"123456789", b"0" * 9))
    if shapes != shapes[: cells.itemsize] * len(cells):
        raise ValueError("NumPy would take any number for a year, and drop a zone.")
    return cells.astype("M8[us]")
