"""Give a table's columns their roles, and make recordings of it."""

import re
from calendar import month_abbr
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from .axis import count_time
from .checks import check_dimensions
from .conventions import NO_CONVENTIONS, Conventions
from .grid import typical_step
from .groups import find_group, in_time_order, rows_by_label
from .record import Record
from .stamps import holds_dates, read_stamps
from .table import GENERATED_NAME, Table, as_list, is_none, option
from .time_columns import find_time, names_time, ticks_evenly, time_unit
from .written_dates import Stamps

_WIDE = 30  # Samples enough for a fit, if they ran down the rows.


def records_from_table(
    table: Table,
    time: Any = None,
    signals: Any = None,
    inputs: Any = None,
    group: Any = None,
    missing: Any = None,
    day_first: bool | None = None,
    usual: Conventions = NO_CONVENTIONS,
) -> list[Record]:
    """Make recordings of a table. The options are those of `tauflow.read`, and beat ``usual``."""
    check_dimensions(len(table.frame), 0, "The table")
    if not any(map(as_list, (time, signals, inputs, group))):
        table = unfold_months(table)
    untimed, ungrouped = is_none(as_list(time) or usual.time), is_none(group or usual.group)
    signal_names, input_names = table.find(signals), table.find(inputs)
    time_names = [] if untimed else table.find(time)
    group_names = [] if ungrouped else table.find(group)
    free = _free_columns(table, signal_names + input_names + time_names + group_names)
    if not signal_names:  # The columns go by position, so the usual names may mean others here.
        usual = replace(usual, time=(), group=())

    if untimed and not signal_names:
        for name in [name for name in free if holds_dates(table, name)]:
            table.notes.append(f"The rows were counted, so the dates in {name!r} were left out.")
            free.remove(name)
    if not (untimed or time_names):
        time_names = find_time(table, free, usual.time)
        free = [name for name in free if name not in time_names]
    table, stamps = _stamped(table, time_names, day_first, usual)
    if not (ungrouped or group_names):
        # Labels such as NA and None make a column look empty.
        rest = [k for k in table.names if k in free or table.frame[k].isna().all()]
        group_names = table.find_all(usual.group, free) or find_group(table, rest, stamps.values)
        free = [name for name in free if name not in group_names]
    if not (signal_names or untimed) and len(free) >= _WIDE > len(table.frame):
        table.notes.append(
            f"The table has {len(table.names)} columns but only {len(table.frame)} rows. If time "
            "runs across, transpose it: each row must be one sample."
        )
    signal_names = signal_names or _find_signals(table, free, bool(time_names))
    codes = tuple(map(str, as_list(missing))) or usual.missing
    values = _measurements(table, signal_names + input_names, codes)

    conventions = Conventions(
        time=("none",) if untimed else tuple(time_names),
        group=("none",) if ungrouped else tuple(group_names),
        missing=codes,
        decimal=table.decimal or usual.decimal,
        day_first=usual.day_first if stamps.day_first is None else stamps.day_first,
        sheet=table.sheet or usual.sheet,
    )
    records = []
    for label, rows in rows_by_label(table, group_names).items():
        rows = in_time_order(table, rows, stamps.values, time_names)
        local = None if stamps.local is None else stamps.local[rows]
        axis, unit, calendar = count_time(stamps.values[rows], stamps.zone, local)
        record = Record(
            time=axis if time_names else np.arange(len(rows), dtype=np.float64),
            signals=values[rows, : len(signal_names)],
            inputs=values[rows, len(signal_names) :],
            signal_names=tuple(signal_names),
            input_names=tuple(input_names),
            dt=typical_step(axis) if time_names else 1.0,
            time_name="date" if len(time_names) > 1 else next(iter(time_names), None),
            unit=unit or (time_unit(table, time_names[0]) if time_names else ""),
            name=label,
            calendar=calendar,
            notes=tuple(table.notes),
            conventions=conventions,
        )
        records.append(record)
    return records


def unfold_months(table: Table) -> Table:
    """Read a year a row and twelve months across, as climate indices come, as one series."""
    year, *months = table.names[:13]
    named = [name[:3].lower() for name in months] == [name.lower() for name in month_abbr[1:]]
    bare = len(table.names) == 13 and all(re.fullmatch(GENERATED_NAME, k) for k in table.names)
    if not ((named or bare) and table.is_numeric(year)):
        return table
    years = table.frame[year]
    if not (years.between(1000, 3000).all() and (years.diff().iloc[1:].abs() == 1).all()):
        return table
    columns = {
        "year": years.repeat(12),
        "month": np.tile(np.arange(1, 13), len(years)),
        "value": table.frame[months].to_numpy().ravel(),
    }
    note = "Each row was read as a year of twelve months. To keep the columns apart, pass --time 1."
    frame = pd.DataFrame(columns).sort_values(["year", "month"])
    return replace(table, frame=frame, notes=[*table.notes, note], as_typed=None)


def _free_columns(table: Table, chosen: list[str]) -> list[str]:
    """Return the columns that hold something and have no role yet."""
    if twice := [name for name in chosen if chosen.count(name) > 1]:
        raise DataError(f"Column {twice[0]!r} was chosen twice. Give each column one role.")
    return [name for name in table.names if name not in chosen and table.frame[name].notna().any()]


def _stamped(
    table: Table, names: list[str], day_first: bool | None, usual: Conventions
) -> tuple[Table, Stamps]:
    """Return the rows that are samples, and their times."""
    if not names:
        if empty := int(table.frame.isna().all(axis=1).sum()):
            count = f"{empty} empty rows count as missing samples"
            if empty == 1:
                count = "1 empty row counts as a missing sample"
            table.notes.append(f"{count}, as there are no times.")
        return table, Stamps(np.arange(len(table.frame), dtype=np.float64))
    if table.frame[names[0]].hasnans:
        table = replace(table, frame=table.frame.dropna(how="all"))
    stamps = read_stamps(table, names, day_first, usual.day_first)
    if np.isnan(stamps.values).any():
        row = np.isnan(stamps.values).argmax()
        cells = table.cells(names, row)
        fix = "Correct or remove that row"
        if zone := re.search(r":\d\d ?(?![AP]M$|UTC$|GMT$)([A-Z]{2,5})$", cells):
            fix = (
                f"Zone names such as {zone[1]} are ambiguous: replace each with its offset from "
                "UTC, in the form +02:00"
            )
        raise DataError(
            f"The time in {table.place(row)} ({cells or 'empty'}, column {names[0]!r}) cannot be "
            f"read. {fix}, or name another column with {option('time')}."
        )
    return table, stamps


def _find_signals(table: Table, free: list[str], timed: bool) -> list[str]:
    signals = []
    for name in free:
        known, is_first = table.frame[name].dropna(), name == table.names[0]
        if table.holds_words(name) or known.dtype.kind in "mM":
            table.notes.append(f"Column {name!r} holds no measurements and was left out.")
        elif len(known) == 1 and len(table.frame) > 3:
            hint = "" if timed else f" If it is the step, pass --dt {known.iloc[0]}."
            table.notes.append(f"Column {name!r} has only one value and was left out.{hint}")
        elif timed and len(free) > 1 and is_first and len(known) >= 20 and known.nunique() == 1:
            # As when one recording is cut from a table of several.
            table.notes.append(f"Column {name!r} is a label that never changes, and was left out.")
        elif timed and len(free) > 1 and _is_second_clock(table, name):
            table.notes.append(f"Column {name!r} only counts time and was left out.")
        else:
            signals.append(name)
            if len(free) > 1 and _could_be_label(known):
                table.notes.append(
                    f"Column {name!r} holds only a few whole numbers. If it is a label or an "
                    f"input, choose the signals with {option('signal')}."
                )
    if not signals:
        raise DataError(
            f"None of the columns {table.names} is left as a signal. Choose one with "
            f"{option('signal')}."
        )
    return signals


def _could_be_label(values: pd.Series) -> bool:
    """Say whether a column is a flag, or a few whole numbers that seldom change."""
    if values.dtype.kind not in "biuf":
        return False
    numbers = values.to_numpy(np.float64)
    if not np.isfinite(numbers).all() or (numbers != np.rint(numbers)).any():
        return False
    steady = 10 * np.count_nonzero(np.diff(numbers)) < len(numbers)
    return bool(values.isin([0, 1]).all() or (steady and values.nunique() <= 20))


def _is_second_clock(table: Table, name: str) -> bool:
    unnamed = re.fullmatch(GENERATED_NAME, name)
    counter = re.fullmatch(r"(?i)#|no\.?|nr\.?|record|row|scan", name)
    if not ((unnamed or counter or names_time(name)) and ticks_evenly(table, name)):
        return False
    if unnamed and name != table.names[0]:
        raise DataError(
            f"More than one column could be time, among them column {table.names.index(name) + 1}, "
            f"and there is no header. Choose with {option('time')} and {option('signal')}."
        )
    return True


def _measurements(table: Table, names: list[str], codes: tuple[str, ...]) -> np.ndarray:
    check_dimensions(len(table.frame), len(names), "The table")
    columns = [table.numbers(name, codes) for name in names]
    if not any(map(is_none, codes)):
        for name, values in zip(names, columns, strict=True):
            table.refuse_missing_codes(name, values)
    return np.column_stack(columns)
