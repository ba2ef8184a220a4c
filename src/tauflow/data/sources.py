"""Open a file, standard input or a data frame as a table."""

import contextlib
import io
import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from ..errors import DataError
from .arguments import is_table
from .checks import as_columns, check_dimensions
from .conventions import NO_CONVENTIONS, Conventions
from .frames import table_from_frame
from .sheets import read_sheets, table_from_sheets
from .table import Table
from .text import parse_text

MAX_BYTES = 2**30
_ENCODINGS = ["utf-8", "windows-1252"]  # In this order, where there is no byte-order mark.


def load_table(
    path: Any, decimal: str | None, sheet: Any = None, usual: Conventions = NO_CONVENTIONS
) -> Table:
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal must be '.' or ',', not {decimal!r}.")
    is_file = isinstance(path, str | os.PathLike)
    if not (is_file or is_table(path)):
        raise DataError(
            f"Pass the name of a file, or a table, not a {type(path).__name__}. "
            "Arrays go to tauflow.as_records, or straight to tauflow.fit."
        )
    suffix = Path(path).suffix.lower() if is_file else ""
    if sheet is not None and suffix != ".xlsx":
        raise DataError("Only .xlsx files have sheets. Leave --sheet (sheet=) out.")
    if suffix == ".xlsx":
        return table_from_sheets(_unpacked(path, suffix), sheet, usual.sheet, decimal)
    if suffix in (".npy", ".parquet") or not is_file:
        table = table_from_frame(_unpacked(path, suffix) if is_file else path)
        return replace(table, decimal=decimal)
    content = _content(path)
    text = UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup
    if text is None or "\0" in text:
        raise DataError(f"{path} is not text. Save it as UTF-8 CSV, .xlsx, .parquet or .npy.")
    return parse_text(text, decimal, usual.decimal)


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


def _unpacked(path: str | os.PathLike[str], suffix: str) -> Any:
    """Return a binary file's data frame, or a spreadsheet's by name."""
    file = io.BytesIO(_content(path))
    try:
        if suffix == ".xlsx":
            return read_sheets(file)
        if suffix == ".npy":
            return pd.DataFrame(as_columns(np.lib.format.read_array(file), "The array"))
        from pyarrow.parquet import read_metadata

        check_dimensions(read_metadata(file).num_rows, 0, "The file")  # It may unpack to far more.
        return pd.read_parquet(file)
    except DataError:
        raise
    except ImportError:
        raise DataError(f"To read {suffix} files, install tauflow[formats].") from None
    except Exception as error:  # The readers of zip, XML and Thrift each raise their own kinds.
        raise DataError(f"{path} is not a readable {suffix} file: {error}") from None
