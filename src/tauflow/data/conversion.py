"""Convert what users pass as ``data`` into recordings."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import DataError
from .arguments import default_names, each_recording, is_table, named_inputs, names_columns
from .axis import as_time, in_unit
from .checks import as_columns, check_dimensions, check_increasing, check_step
from .conventions import NO_CONVENTIONS, Conventions
from .grid import typical_step
from .record import Record
lazy from .frames import as_column, table_from_frame
lazy from .roles import records_from_table


def as_records(
    data: Any, *, dt: float | None = None, time: Any = None, inputs: Any = None, signals: Any = None
) -> list[Record]:
    """Check data and convert them to recordings.

    Parameters
    ----------
    data : array of shape (n,) or (n, channels), table, Record, or a list of these
        NaN marks a missing value. Tables may be those of pandas, Polars, Arrow and others.
        A list holds separate recordings.
    dt : float, optional
        The step, 1 by default. Where the data have times, it must agree with them, unless they
        only count samples.
    time : array of shape (n,), list of arrays, or column name, optional
        Numbers or dates. A table's index, or an evenly increasing first column, is the default.
    inputs : array of shape (n,) or (n, inputs), list of arrays, or column names, optional
    signals : column names, optional
        For tables. By default, the columns that are neither time nor inputs.

    Examples
    --------
    >>> [record.signals.shape for record in as_records([np.zeros(5), np.ones(3)], dt=0.1)]
    [(5, 1), (3, 1)]
    """
    parts = each_recording(data, time, inputs)
    return check_alike([with_step(own, dt) for part in parts for own in convert(*part, signals)])


def convert(
    data: Any, time: Any, inputs: Any, signals: Any, usual: Conventions = NO_CONVENTIONS
) -> list[Record]:
    """Convert one array, table or Record. Only a table can hold several recordings."""
    if is_table(data):
        return _convert_table(data, time, inputs, signals, usual)
    if signals is not None or any(names_columns(choice) and choice for choice in (time, inputs)):
        raise DataError(
            "Columns can be chosen by name only in a table. Index the array instead, and pass "
            "time and inputs as arrays."
        )
    record = data
    if not isinstance(data, Record):
        values = as_columns(data, "data")
        count = np.arange(len(values), dtype=np.float64)
        record = Record(count, values, values[:, :0], default_names("x", values), (), 1.0)
    check_dimensions(len(record), record.signals.shape[1], "data")
    if not names_columns(inputs):
        values, names = named_inputs(inputs, len(record))
        record = replace(record, inputs=values, input_names=names)
    if not names_columns(time):
        time, unit, calendar = as_time(time, len(record))
        check_increasing(time)
        record = replace(
            record, time=time, dt=typical_step(time), time_name="time", unit=unit, calendar=calendar
        )
    return [record]


def _convert_table(
    data: Any, time: Any, inputs: Any, signals: Any, usual: Conventions
) -> list[Record]:
    # These import pandas, which arrays do not need.
    # Arrays join the table, so that they follow its rows when those are grouped or reversed.
    table = table_from_frame(data)
    if not names_columns(inputs):
        values, names = named_inputs(inputs, len(table.frame))
        inputs = [table.add(name, column) for name, column in zip(names, values.T, strict=True)]
    if not names_columns(time):
        as_time(time, len(table.frame))
        name = getattr(time, "name", None)
        time = table.add(name if isinstance(name, str) else "time", as_column(time))
    return records_from_table(table, time, signals, inputs, usual=usual)


def check_alike(records: list[Record]) -> list[Record]:
    """Refuse recordings that differ in their columns or their unit of time."""
    calendars = (record.calendar for record in sorted(records, key=len, reverse=True))
    for unit, schedule in dict.fromkeys((own.unit, own.schedule) for own in calendars if own):
        alike = [in_unit(record, unit, schedule) for record in records]
        if len({record.unit for record in alike if record.calendar}) == 1:
            records = alike
            break
    if len(units := {record.unit for record in records if record.unit and len(record) > 1}) > 1:
        raise DataError(
            f"The recordings count time in different units, {sorted(units)}. Give their times as "
            "numbers in one unit."
        )
    layouts = {(record.signals.shape[1], record.inputs.shape[1]) for record in records}
    if len(layouts) > 1:
        raise DataError(
            f"The recordings differ in their numbers of (signals, inputs): {sorted(layouts)}. "
            "Give each the same columns."
        )
    return records


def with_step(record: Record, dt: float | None) -> Record:
    """Apply a step that the user gave: it scales a count of samples, or agrees with real times."""
    if dt is None:
        return record
    check_step(dt)
    if len(record) == 1 or math.isclose(dt, record.dt, rel_tol=0.01 if record.time_name else 1e-9):
        return replace(record, dt=float(dt))
    if record.counts_in_ones:
        count_step = float(dt) if record.time_name else None
        return replace(
            record,
            time=(record.time - record.time[0]) * dt,
            dt=float(dt),
            time_name=None,
            unit="",
            calendar=None,
            conventions=replace(record.conventions, count_step=count_step),
        )
    raise DataError(
        f"dt={dt:g} disagrees with the data's own times, whose step is {record.dt:g}. "
        "Leave dt out, or remove the times."
    )
