"""Open a file, standard input or a data frame as a table."""

import contextlib
import io
import os
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from ..errors import DataError
from .arguments import is_table
from .checks import as_columns, check_dimensions
from .table import Table, table_from_frame
from .text import parse_text

MAX_BYTES = 2**30
_ENCODINGS = ["utf-8", "windows-1252"]  # In this order, where there is no byte-order mark.


def load_table(path: Any, decimal: str | None, usual_decimal: str | None = None) -> Table:
    if is_table(path):
        return table_from_frame(path)
    if not isinstance(path, str | os.PathLike):
        raise DataError(
            f"Pass the name of a file, or a pandas or Polars table, not a {type(path).__name__}. "
            "Arrays go to tauflow.as_records, or straight to tauflow.fit."
        )
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal must be '.' or ',', not {decimal!r}.")
    content = _content(path)
    suffix = Path(path).suffix.lower()
    if suffix in (".npy", ".parquet", ".xlsx"):
        try:
            return _load_binary(io.BytesIO(content), suffix)
        except DataError:
            raise
        except ImportError:
            raise DataError(f"To read {suffix} files, install tauflow[formats].") from None
        except (ValueError, KeyError, EOFError, OSError, MemoryError, BadZipFile) as error:
            raise DataError(f"{path} is not a readable {suffix} file: {error}") from None
    text = UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup
    if text is None or "\0" in text:
        raise DataError(f"{path} is not text. Save it as UTF-8 CSV, .xlsx, .parquet or .npy.")
    return parse_text(text, decimal, usual_decimal)


def _content(path: str | os.PathLike[str]) -> bytes:
    name, size = ("Standard input", 0) if path == "-" else (path, os.path.getsize(path))
    if size <= MAX_BYTES:
        with contextlib.nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as file:
            content = file.read(size or MAX_BYTES + 1)  # A pipe has no size until it is read.
        size = len(content)
    if size > MAX_BYTES:
        raise DataError(f"{name} is larger than 1 GiB, which is the limit. Use a part of it.")
    if not size:
        raise DataError(f"{name} is empty.")
    return content


def _load_binary(file: io.BytesIO, suffix: str) -> Table:
    if suffix == ".npy":
        values = as_columns(np.lib.format.read_array(file), "The array")
        return table_from_frame(pd.DataFrame(values))
    if suffix == ".parquet":
        from pyarrow.parquet import read_metadata

        check_dimensions(read_metadata(file).num_rows, 0, "The file")  # It may unpack to far more.
        return table_from_frame(pd.read_parquet(file))
    sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=object, engine="openpyxl")
    name = max(sheets, key=lambda name: len(sheets[name]))
    # Sheets have titles, units and totals as text files do, so they take the same path.
    cells = sheets[name].dropna(axis=1, how="all").apply(_durations_as_clock_times)
    table = parse_text(cells.to_csv(header=False, index=False))
    table.notes += [
        f"Column {heading!r} has no values and was left out. If it holds formulas, open the file "
        "in a spreadsheet program and save it, which stores their results."
        for heading in table.names
        if table.frame[heading].isna().all()
    ]
    if len(sheets) > 1:
        table.notes.append(f"Of {len(sheets)} sheets only the longest, {name!r}, was read.")
    return table


def _durations_as_clock_times(column: pd.Series) -> pd.Series:
    """Write 26:00:00 as the sheet shows it. "1 day, 2:00:00" would pass for a footer."""

    def shown(cell: Any) -> Any:
        if not isinstance(cell, timedelta):
            return cell
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"

    return pd.Series(map(shown, column), column.index, dtype=object)
