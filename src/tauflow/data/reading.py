"""Read recordings from files."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from .conversion import check_alike, with_step
from .record import Record
from .roles import records_from_table
from .sources import load_table
from .table import Table, as_list

_SHORTEST_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.(0|\d*[1-9]))?|True|False")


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
    sheet: str | int | None = None,
) -> list[Record]:
    """Read the recordings in a file.

    Columns are chosen by name, in any letter case, or by number from 1. Whatever is not given is
    found from the file, and `DataError` names the option to pass where that is ambiguous.

    Parameters
    ----------
    path : str, Path, or a table of pandas, Polars, Arrow or the like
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
    sheet : str or int, optional
        A spreadsheet's sheet, by name or by number from 1. By default, the longest.

    Examples
    --------
    >>> (record,) = read(pd.DataFrame({"day": [0, 2, 4], "adults": [948, 942, 911]}))
    >>> record.dt, record.unit, record.signal_names
    (2.0, 'day', ('adults',))
    """
    table = load_table(path, decimal, sheet)
    roles = {"time": time, "signals": signals, "inputs": inputs, "group": group}
    return read_table(table, dt, missing=missing, day_first=day_first, **roles)


def read_labelled(path: Any, column: Any, **options: Any) -> tuple[list[Record], list[np.ndarray]]:
    """Return what `read` does, and each recording's labels, with None where there is none."""
    table = load_table(path, options.pop("decimal", None), options.pop("sheet", None))
    (name,) = table.find(column)
    values = table.labels(name).where(table.text(name).notna())
    # Numbers sort as numbers, unless that would respell them, as it would 007 or 1.10.
    if table.is_numeric(name) and all(map(_SHORTEST_NUMBER.fullmatch, values.dropna().unique())):
        values = table.frame[name]
    codes, labels = pd.factorize(values)
    # As an input, the column follows its rows when those are grouped or put in order.
    table.frame[name] = np.where(codes < 0, np.nan, codes)
    records = read_table(table, inputs=[*as_list(options.pop("inputs", None)), name], **options)
    lookup = np.array([*labels, None], dtype=object)
    return (
        [replace(r, inputs=r.inputs[:, :-1], input_names=r.input_names[:-1]) for r in records],
        [lookup[np.nan_to_num(r.inputs[:, -1], nan=-1).astype(int)] for r in records],
    )


def read_table(table: Table, dt: float | None = None, **options: Any) -> list[Record]:
    """Do what `read` does once the file is open."""
    return check_alike([with_step(record, dt) for record in records_from_table(table, **options)])
