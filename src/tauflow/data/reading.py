"""Read recordings from files."""

import io
import re
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
from bs4 import UnicodeDammit

from ..errors import DataError
from .checks import as_columns
from .columns import Table, as_list, option, table_from_frame
from .record import Record, check_alike, is_table, on_grid, with_step
from .table import records_from_table
from .text import parse_text

MAX_BYTES = 2**30
_ENCODINGS = ["utf-8", "windows-1252"]  # In this order, where there is no byte-order mark.
_PLACEHOLDER_NAME = r"[xu]\d*|column\d+"


def read(
    path: Any,
    time: Any = None,
    signals: Any = None,
    inputs: Any = None,
    group: Any = None,
    dt: float | None = None,
    *,
    missing: Any = None,
    decimal: str | None = None,
    day_first: bool | None = None,
) -> list[Record]:
    """Read the recordings in a file.

    Columns are chosen by name, in any letter case, or by number from 1. Whatever is not given is
    found from the file, and `DataError` names the option to pass where that is ambiguous.

    Parameters
    ----------
    path : str, Path, or pandas or Polars table
        Delimited text, ``.xlsx``, ``.parquet`` or ``.npy``; ``"-"`` for standard input.
    time : column, list of columns, or "none", optional
        A list is year, month and finer parts in that order, or date and time of day.
    signals, inputs : column or list of columns, optional
        By default every other column of numbers is a signal.
    group : column or "none", optional
        Labels that say which recording each row belongs to.
    dt : float, optional
        The step, where there are no times or they only count samples.
    missing : code, list of codes, or "none", optional
        Values such as -99.99 that stand for a missing measurement.
    decimal : {".", ","}, optional
    day_first : bool, optional
        Whether 01/02/2024 is in February.

    Returns
    -------
    list of Record

    Examples
    --------
    >>> (record,) = read(pd.DataFrame({"day": [0, 2, 4], "adults": [948, 942, 911]}))
    >>> record.dt, record.unit, record.signal_names
    (2.0, 'day', ('adults',))
    """
    options = {"time": time, "signals": signals, "inputs": inputs, "group": group}
    return _records(_load(path, decimal), dt, missing=missing, day_first=day_first, **options)


def read_history(
    path: Any,
    signal_names: tuple[str, ...],
    input_names: tuple[str, ...] = (),
    time_name: str | None = None,
    **options: Any,
) -> list[Record]:
    """Read a file by the column names that a model remembers; ``options`` of `read` overrule them.

    Where the model or the file has no real names and there are no inputs, columns go by position.
    """
    table = _load(path, options.pop("decimal", None))
    remembered: dict[str, Any] = {"signals": signal_names, "inputs": input_names}
    nameless = any(
        all(re.fullmatch(_PLACEHOLDER_NAME, name) for name in names)
        for names in (signal_names, table.names)
    )
    if nameless and not input_names and not all(map(table.lookup, signal_names)):
        remembered = {}
    elif time_name in table.names and time_name != "date":  # Dates may span several columns.
        remembered["time"] = time_name
    records = _records(table, **(remembered | options))
    found = records[0].signal_names, records[0].input_names
    if (len(found[0]), len(found[1])) != (len(signal_names), len(input_names)):
        raise DataError(
            f"The model needs the columns {[*signal_names, *input_names]}, but the file gives "
            f"{[*found[0], *found[1]]}. Rename them, or choose with {option('signal')}."
        )
    return [replace(r, signal_names=signal_names, input_names=input_names) for r in records]


def read_inputs(
    path: Any,
    input_names: tuple[str, ...],
    dt: float | None = None,
    after: Record | None = None,
    **options: Any,
) -> np.ndarray:
    """Read planned inputs by a model's input names, as an array of shape (steps, inputs).

    If the file has times, they must step by the model's ``dt``. If they overlap those of the
    history ``after``, or go on from them, the plan starts at the history's next step.
    """
    records = read_history(path, input_names, dt=dt, **options)
    if len(records) > 1:
        raise DataError(f"{path} holds {len(records)} recordings. Give one plan of inputs.")
    plan = on_grid(records[0])
    if after is not None and after.time_name and plan.time_name == after.time_name:
        plan = _continuation(plan, after, path)
    if np.isnan(plan.signals).any():
        step, column = np.argwhere(np.isnan(plan.signals))[0]
        raise DataError(
            f"{path} has no value of {input_names[column]!r} for step {step + 1}. "
            "Give every input at every step."
        )
    return plan.signals


def read_labelled(path: Any, column: Any, **options: Any) -> tuple[list[Record], list[np.ndarray]]:
    """Return what `read` does, and each recording's labels, with None where there is none."""
    table = _load(path, options.pop("decimal", None))
    (name,) = table.find(column)
    values = table.frame[name] if table.is_numeric(name) else table.text(name)
    codes, labels = pd.factorize(values)
    # As an input, the column follows its rows when those are grouped or put in order.
    table.frame[name] = np.where(codes < 0, np.nan, codes)
    records = _records(table, inputs=[*as_list(options.pop("inputs", None)), name], **options)
    lookup = np.array([*labels, None], dtype=object)
    return (
        [replace(r, inputs=r.inputs[:, :-1], input_names=r.input_names[:-1]) for r in records],
        [lookup[np.nan_to_num(r.inputs[:, -1], nan=-1).astype(int)] for r in records],
    )


def _continuation(plan: Record, history: Record, path: Any) -> Record:
    times = plan.calendar.dates(plan.time) if plan.calendar else plan.time
    first, second = history.future(2)
    if times.dtype.kind != np.asarray(first).dtype.kind:
        return plan
    steps = (times - first) / (second - first)
    if np.abs(steps).min() < 0.5:
        return plan[int(np.abs(steps).argmin()) :]
    if plan.calendar or plan.time[0] not in (0, plan.dt):  # Those count from the plan's own start.
        raise DataError(
            f"{path} runs from {times[0]} to {times[-1]}, but the forecast starts at {first}. "
            "Give the inputs from that time on, or leave the times out of the file."
        )
    return plan


def _records(table: Table, dt: float | None = None, **options: Any) -> list[Record]:
    return check_alike([with_step(record, dt) for record in records_from_table(table, **options)])


def _load(path: Any, decimal: str | None) -> Table:
    if is_table(path):
        return table_from_frame(path)
    if decimal not in (None, ".", ","):
        raise DataError(f"decimal must be '.' or ',', not {decimal!r}.")
    if path != "-" and Path(path).stat().st_size > MAX_BYTES:
        raise DataError(f"{path} is larger than 1 GiB, which is the limit. Use a part of it.")
    content = sys.stdin.buffer.read(MAX_BYTES + 1) if path == "-" else Path(path).read_bytes()
    if len(content) > MAX_BYTES:
        raise DataError("The input is larger than 1 GiB, which is the limit. Use a part of it.")
    if not content:
        raise DataError(f"{path} is empty.")
    suffix = Path(path).suffix.lower()
    if suffix in (".npy", ".parquet", ".xlsx"):
        try:
            return _load_binary(io.BytesIO(content), suffix)
        except DataError:
            raise
        except ImportError:
            raise DataError(f"To read {suffix} files, install tauflow[formats].") from None
        except (ValueError, KeyError, EOFError, OSError, BadZipFile) as error:
            raise DataError(f"{path} is not a readable {suffix} file: {error}") from None
    text = UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup
    if text is None or "\0" in text:
        raise DataError(f"{path} is not text. Save it as UTF-8 CSV, .xlsx, .parquet or .npy.")
    return parse_text(text, decimal)


def _load_binary(file: io.BytesIO, suffix: str) -> Table:
    if suffix == ".npy":
        return table_from_frame(pd.DataFrame(as_columns(np.load(file), "The array")))
    if suffix == ".parquet":
        return table_from_frame(pd.read_parquet(file))
    sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=object, engine="openpyxl")
    name = max(sheets, key=lambda name: len(sheets[name]))
    # Sheets have titles, units and totals as text files do, so they take the same path.
    table = parse_text(sheets[name].dropna(axis=1, how="all").to_csv(header=False, index=False))
    if len(sheets) > 1:
        table.notes.append(f"Of {len(sheets)} sheets only the longest, {name!r}, was read.")
    return table
