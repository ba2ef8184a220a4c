"""Cut a table's rows into recordings, each in the order of time."""

import re
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from .table import Table, option

_GROUP_HEADING = (
    r"(?i)(run|trial|id|group|set|subject|recording|experiment|series|replicate)(.?id)?"
)


def find_group(table: Table, free: list[str], stamps: np.ndarray) -> list[str]:
    """Find labels that change just where time restarts, or that lead the table."""
    restarts = stamps[1:] < stamps[:-1]
    if 2 * restarts.sum() > restarts.size:  # Newest first.
        restarts = stamps[1:] > stamps[:-1]
    for name in free:
        leads = name == table.names[0] and table.holds_words(name)
        headed = re.fullmatch(_GROUP_HEADING, name) is not None
        if not (leads or headed or restarts.any()):
            continue
        if 2 * table.frame[name].nunique() > len(stamps):  # Spares reading measurements again.
            continue
        codes, labels = pd.factorize(table.labels(name))
        changes = codes[1:] != codes[:-1]
        if codes.min() < 0 or 2 * len(labels) > len(codes):
            continue
        in_blocks = changes.sum() == len(labels) - 1
        at_restarts = restarts.any() and (changes == restarts).all()
        share_times = len(np.unique(stamps)) < len(stamps) / 1.5
        if (in_blocks and at_restarts) or ((leads or headed) and (in_blocks or share_times)):
            return [name]
    return []


def rows_by_label(table: Table, group_names: list[str]) -> dict[str, np.ndarray]:
    """Return each recording's rows, in the order in which the labels first appear."""
    if not group_names:
        return {"": np.arange(len(table.frame))}
    labels = table.labels(group_names[0])
    if labels.hasnans:
        raise DataError(
            f"Column {labels.name!r} has no label in {table.place(labels.isna().argmax())}. "
            "Say on every row which recording it belongs to."
        )
    found = labels.groupby(labels.to_numpy(), sort=False).indices
    groups = dict(sorted(found.items(), key=lambda group: group[1][0]))
    lone = [label for label, rows in groups.items() if len(rows) == 1]
    if lone and len(groups) > 1:
        table.notes.append(
            f"The label {lone[0]!r} is only in {table.place(groups[lone[0]][0])}, which became a "
            "recording of its own. Correct the label if it is mistyped."
        )
    return groups


def in_time_order(
    table: Table, rows: np.ndarray, stamps: np.ndarray, time_names: list[str]
) -> np.ndarray:
    """Turn rows that come newest first, and refuse any other disorder."""
    own = stamps[rows]
    if 2 * (own[1:] < own[:-1]).sum() >= len(rows):
        rows, own = rows[::-1], own[::-1]
    stalls = np.flatnonzero(own[1:] <= own[:-1])
    if stalls.size:
        before, row = rows[stalls[0] : stalls[0] + 2]
        fault = "repeats" if stamps[row] == stamps[before] else "jumps back"
        raise DataError(
            f"Time ({time_names[0]!r}) {fault} at {table.cells(time_names, row)} in "
            f"{table.place(row)}. {_clock_advice(stamps[before], stamps[row])}If there are "
            f"several recordings, name their labels with {option('group')}. Otherwise sort the "
            "rows and remove repeats, or pass --time none if this column is not time."
        )
    return rows


def _clock_advice(before: Any, after: Any) -> str:
    """Name a likely cause for which sorting the rows would scramble them."""
    hour = np.timedelta64(1, "h")
    if after.dtype.kind == "m" and 12 * hour < before - after < 24 * hour:
        return "If the clock passes midnight here, add a column of dates. "
    if after.dtype.kind in "mM" and 11 * hour <= before - after < 12 * hour:
        return "If this is a twelve-hour clock, add AM and PM. "
    at_night = after.dtype.kind == "M" and 1 <= pd.Timestamp(after).hour <= 3
    if at_night and before - after <= hour:
        return "If summer time ends here, give the times in UTC or with offsets such as +01:00. "
    return ""
