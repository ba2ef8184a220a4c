"""Turn numbers, dates or durations into a recording's time axis."""

from dataclasses import replace
from datetime import date, datetime, tzinfo
from typing import Any

import numpy as np

from ..errors import DataError
from .calendar import (
    CLOCK_UNITS,
    DATE_UNITS,
    MONTHS,
    Calendar,
    count_dates,
    count_duration,
    count_in,
)
from .checks import as_columns
from .grid import typical_step
from .record import Record
from .schedules import Monthly, Schedule
lazy from .frames import as_column
lazy from .stamps import stamps_of


def as_time(values: Any, rows: int) -> tuple[np.ndarray, str, Calendar | None]:
    """Check the times that a user passed, and return (time, unit, calendar)."""
    array, zone, local = np.asarray(values), None, None
    if array.shape != (rows,):
        raise DataError(f"time has shape {array.shape}, but {rows} samples need shape ({rows},).")
    if all(type(at) in (date, datetime) and not getattr(at, "tzinfo", None) for at in array):
        array = array.astype("M8[us]")
    # NumPy knows neither zones nor periods. Only these need pandas.
    foreign = not isinstance(values, np.ndarray | list | tuple)
    if array.dtype == object or (array.dtype.kind == "M" and foreign):
        column = as_column(values)
        if column.dtype.kind in "mM" or hasattr(column.iloc[0], "toordinal"):
            array, zone, local, _ = stamps_of(column)
    if array.dtype.kind not in "mM":
        array = as_columns(array, "time")[:, 0]
    if np.isnan(array).any():
        raise DataError(f"time is missing at index {np.isnan(array).argmax()}. Remove that sample.")
    return count_time(array, zone, local)


def count_time(
    stamps: np.ndarray, zone: tzinfo | None, local: np.ndarray | None
) -> tuple[np.ndarray, str, Calendar | None]:
    if stamps.dtype.kind == "M":
        time, calendar = count_dates(stamps, zone, local)
        return time, calendar.unit, calendar
    if stamps.dtype.kind == "m":
        return *count_duration(stamps), None
    return stamps, "", None


def in_unit(record: Record, unit: str, schedule: Schedule | None) -> Record:
    """Count a recording's dates as other data were counted, if they allow it.

    A few dates may not show their calendar: Monday to Friday could be days or working days.
    """
    own = record.calendar
    if own is None or unit not in DATE_UNITS or (own.unit, own.schedule) == (unit, schedule):
        return record
    zone = own.zone if unit in CLOCK_UNITS else None
    dates = own.dates(record.time) if zone else own.local_dates(record.time)
    if schedule is None and unit in (*CLOCK_UNITS, "day"):
        if own.schedule is None:  # Its step, which chose its unit, is of another size.
            return record
    elif schedule is None or not schedule.holds(dates):
        if unit not in MONTHS or not isinstance(own.schedule, Monthly):
            return record
        schedule = own.schedule
    time, calendar = count_in(dates, unit, schedule, zone)
    return replace(record, time=time, dt=typical_step(time), unit=unit, calendar=calendar)
