"""Give a table's columns their roles, and cut its rows into recordings."""

from __future__ import annotations

import re
from calendar import month_abbr
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from .checks import as_time, check_size
from .columns import Table, as_list, is_none, option
from .grid import typical_step
from .record import Record
from .timeaxis import find_time, names_time, read_time, ticks_evenly, time_unit

_GROUP_HEADING = (
    r"(?i)(run|trial|id|group|set|subject|recording|experiment|series|replicate)(.?id)?"
)
_GENERATED_NAME = r"column\d+"


def records_from_table(
    table: Table,
    time: Any = None,
    signals: Any = None,
    inputs: Any = None,
    group: Any = None,
    missing: Any = None,
    day_first: bool | None = None,
) -> list[Record]:
    """Make recordings of a table. The options are those of `tauflow.read`."""
    check_size(len(table.frame), 0, "The table")
    if not any(map(as_list, (time, signals, inputs, group))):
        table = _unfold_months(table)
    signal_names, input_names = table.find(signals), table.find(inputs)
    time_names, group_names = ([] if is_none(k) else table.find(k) for k in (time, group))
    chosen = signal_names + input_names + time_names + group_names
    if twice := [name for name in chosen if chosen.count(name) > 1]:
        raise DataError(f"Column {twice[0]!r} was chosen twice. Give each column one role.")
    free = [name for name in table.names if name not in chosen and table.frame[name].notna().any()]
    if not as_list(time):
        time_names = find_time(table, free)
    free = [name for name in free if name not in time_names]

    stamps, zone = np.arange(len(table.frame), dtype=np.float64), None
    if time_names:
        table = replace(table, frame=table.frame.dropna(how="all"))
        stamps, zone = read_time(table, time_names, day_first)
        _refuse_unknown_times(table, time_names, stamps)
    elif empty := int(table.frame.isna().all(axis=1).sum()):
        table.notes.append(f"{empty} empty rows count as missing samples, as there are no times.")
    if group is None:
        group_names = _find_group(table, free, stamps)
    free = [name for name in free if name not in group_names]
    signal_names = signal_names or _find_signals(table, free, bool(time_names))
    values = _measurements(table, signal_names + input_names, missing)

    records = []
    for label, rows in _rows_by_label(table, group_names).items():
        rows = _in_time_order(table, rows, stamps, time_names)
        axis, unit, calendar = as_time(stamps[rows], len(rows), zone)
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
        )
        records.append(record)
    return records


def _unfold_months(table: Table) -> Table:
    """Read a year a row and twelve months across, as climate indices come, as one series."""
    year, *months = table.names[:13]
    named = [name[:3].lower() for name in months] == [name.lower() for name in month_abbr[1:]]
    bare = len(table.names) == 13 and all(re.fullmatch(_GENERATED_NAME, k) for k in table.names)
    if not ((named or bare) and table.is_numeric(year)):
        return table
    years = table.frame[year]
    if not (years.between(1000, 3000).all() and (years.diff()[1:].abs() == 1).all()):
        return table
    columns = {
        "year": years.repeat(12),
        "month": np.tile(np.arange(1, 13), len(years)),
        "value": table.frame[months].to_numpy().ravel(),
    }
    note = "Each row was read as a year of twelve months. To keep the columns apart, pass --time 1."
    frame = pd.DataFrame(columns).sort_values(["year", "month"])
    return replace(table, frame=frame, notes=[*table.notes, note])


def _refuse_unknown_times(table: Table, names: list[str], stamps: np.ndarray) -> None:
    if np.isnan(stamps).any():
        row = np.isnan(stamps).argmax()
        cells = table.cells(names, row)
        raise DataError(
            f"The time in {table.place(row)} ({cells or 'empty'}, column {names[0]!r}) cannot be "
            f"read. Correct or remove that row, or name another column with {option('time')}."
        )


def _find_group(table: Table, free: list[str], stamps: np.ndarray) -> list[str]:
    """Find labels that change just where time restarts, or that lead the table."""
    restarts = stamps[1:] < stamps[:-1]
    if restarts.mean() > 0.5 if restarts.size else False:  # Newest first.
        restarts = stamps[1:] > stamps[:-1]
    for name in free:
        leads = name == table.names[0] and table.holds_words(name)
        headed = re.fullmatch(_GROUP_HEADING, name) is not None
        if not (leads or headed or restarts.any()):
            continue
        codes, labels = pd.factorize(table.frame[name])
        changes = codes[1:] != codes[:-1]
        if codes.min() < 0 or 2 * len(labels) > len(codes):
            continue
        in_blocks = changes.sum() == len(labels) - 1
        at_restarts = restarts.any() and (changes == restarts).all()
        share_times = len(np.unique(stamps)) < len(stamps) / 1.5
        if (in_blocks and at_restarts) or ((leads or headed) and (in_blocks or share_times)):
            return [name]
    return []


def _find_signals(table: Table, free: list[str], timed: bool) -> list[str]:
    signals = []
    for name in free:
        known = table.frame[name].dropna()
        if table.holds_words(name) or known.dtype.kind in "mM":
            table.notes.append(f"Column {name!r} holds no measurements and was left out.")
        elif len(known) == 1 and len(table.frame) > 3:
            hint = "" if timed else f" If it is the step, pass --dt {known.iloc[0]}."
            table.notes.append(f"Column {name!r} has only one value and was left out.{hint}")
        elif timed and len(free) > 1 and _is_second_clock(table, name):
            table.notes.append(f"Column {name!r} only counts time and was left out.")
        else:
            signals.append(name)
            if len(free) > 1 and known.isin([0, 1]).all():
                table.notes.append(
                    f"Column {name!r} holds only 0 and 1. If it is a label, choose signals with "
                    f"{option('signal')}."
                )
    if not signals:
        raise DataError(
            f"None of the columns {table.names} is left as a signal. Choose one with "
            f"{option('signal')}."
        )
    return signals


def _is_second_clock(table: Table, name: str) -> bool:
    unnamed = re.fullmatch(_GENERATED_NAME, name)
    if not ((unnamed or names_time(name)) and ticks_evenly(table, name)):
        return False
    if unnamed and name != table.names[0]:
        raise DataError(
            f"More than one column could be time, among them column {table.names.index(name) + 1}, "
            f"and there is no header. Choose with {option('time')} and {option('signal')}."
        )
    return True


def _measurements(table: Table, names: list[str], missing: Any) -> np.ndarray:
    check_size(len(table.frame), len(names), "The table")
    columns = [table.numbers(name, as_list(missing)) for name in names]
    for name, values in zip(names, columns, strict=True):
        if not as_list(missing):
            table.refuse_missing_codes(name, values)
    return np.column_stack(columns)


def _rows_by_label(table: Table, group_names: list[str]) -> dict[str, np.ndarray]:
    if not group_names:
        return {"": np.arange(len(table.frame))}
    labels = table.frame[group_names[0]]
    if labels.hasnans:
        raise DataError(
            f"Column {labels.name!r} has no label in {table.place(labels.isna().argmax())}. "
            "Say on every row which recording it belongs to."
        )
    groups = labels.groupby(labels.astype(str).str.strip().to_numpy(), sort=False).indices
    ordered = sorted(groups.items(), key=lambda group: group[1][0])
    return {label.removesuffix(".0"): rows for label, rows in ordered}


def _in_time_order(
    table: Table, rows: np.ndarray, stamps: np.ndarray, time_names: list[str]
) -> np.ndarray:
    if 2 * (stamps[rows[1:]] < stamps[rows[:-1]]).sum() >= len(rows):
        rows = rows[::-1]
    stalls = np.flatnonzero(stamps[rows[1:]] <= stamps[rows[:-1]])
    if stalls.size:
        before, row = rows[stalls[0] : stalls[0] + 2]
        fault = "repeats" if stamps[row] == stamps[before] else "jumps back"
        raise DataError(
            f"Time ({time_names[0]!r}) {fault} at {table.cells(time_names, row)} in "
            f"{table.place(row)}. If there are several recordings, name their labels with "
            f"{option('group')}. Otherwise sort the rows and remove repeats, or pass --time none "
            "if this column is not time."
        )
    return rows
