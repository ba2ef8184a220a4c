"""Dates as numbers on a time axis, and back."""

from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from typing import Any

import numpy as np
lazy import pandas as pd

from .schedules import DAY, HOUR, Monthly, Schedule, WorkingWeek, find_schedule, time_of_day

_SECONDS = {"day": 86400, "h": 3600, "min": 60, "s": 1}
MONTHS = {"year": 12, "month": 1}
_SCHEDULED = MONTHS | {"working day": 24, "working hour": 1}  # In what their schedules count.
DATE_UNITS = (*_SCHEDULED, *_SECONDS)
CLOCK_UNITS = ("h", "min", "s")
_SECOND = np.timedelta64(1, "s")


@dataclass(frozen=True, eq=False)
class Calendar:
    """Time 0 is ``origin``, and time counts ``unit``, one of `DATE_UNITS`.

    Attributes
    ----------
    zone : tzinfo or None
        If there is one, dates are in UTC and are shown in that zone.
    schedule : Schedule or None
        Which dates the months, years, working days or working hours fall on.
    grain : str
        The NumPy unit that other dates are rounded to.
    moved : tuple of two ndarrays, or None
        The times and dates of samples that are off the schedule, as after a holiday.
    """

    origin: np.datetime64
    unit: str
    zone: tzinfo | None = None
    schedule: Schedule | None = None
    grain: str = "us"
    moved: tuple[np.ndarray, np.ndarray] | None = None

    def dates(self, time: np.ndarray) -> np.ndarray:
        """Return the ``datetime64`` of each time."""
        if self.schedule is None:
            grain = np.ones((), f"m8[{self.grain}]")
            grains = np.rint(time * (_SECONDS[self.unit] * _SECOND / grain))
            return self.origin + grains.astype(grain.dtype)
        dates = self.schedule.dates(time * _SCHEDULED[self.unit], self.origin)
        if self.moved is None:
            return dates
        times, actual = self.moved
        near = np.searchsorted(times, time - 1e-6).clip(max=len(times) - 1)
        return np.where(np.abs(times[near] - time) < 1e-6, actual[near], dates)

    def local_dates(self, time: np.ndarray) -> np.ndarray:
        """Return what the zone's clocks show at each time."""
        return self._zoned(time).tz_localize(None).to_numpy() if self.zone else self.dates(time)

    def labels(self, time: np.ndarray) -> np.ndarray:
        """Return the ISO 8601 text of each time, no finer than the dates need."""
        if self.zone is not None:
            return np.array([moment.isoformat() for moment in self._zoned(time)])
        dates = self.dates(time)
        kinds = ("M",) if dates.dtype == "M8[M]" else ("D", "s", "ms", "us", "ns")
        rounded = (dates.astype(f"M8[{kind}]") for kind in kinds)
        return next(own for own in rounded if (own == dates).all()).astype(str)

    def _zoned(self, time: np.ndarray) -> Any:
        return pd.DatetimeIndex(self.dates(time), tz=UTC).tz_convert(self.zone)


def in_words(number: str, unit: str) -> str:
    """Write a time such as ``9 s``, ``1 day`` or ``2 days``."""
    plural = unit in ("day", "week", *_SCHEDULED) and number != "1"
    return f"{number} {unit}{'s' * plural}".rstrip()


def count_duration(elapsed: np.ndarray) -> tuple[np.ndarray, str]:
    """Express ``timedelta64`` values in the largest unit that the usual step fills."""
    seconds = elapsed / _SECOND
    step = np.median(np.abs(np.diff(seconds))) if len(seconds) > 1 else 1.0
    unit = next((unit for unit, length in _SECONDS.items() if step >= 0.95 * length), "s")
    return seconds / _SECONDS[unit], unit


def count_dates(
    dates: np.ndarray, zone: tzinfo | None = None, local: np.ndarray | None = None
) -> tuple[np.ndarray, Calendar]:
    """Express ``datetime64`` values as time since the first, in the unit that suits them.

    With a ``zone`` they are in UTC, and ``local`` is what its clocks showed.
    """
    if local is not None and _keep_to_local_clock(dates, local):
        dates, zone = local, None
    if dates.dtype != "M8[M]" and (dates == (coarser := dates.astype("M8[us]"))).all():
        dates = coarser
    schedule = find_schedule(dates)
    if schedule is None:
        unit = count_duration(dates - dates[0])[1]
    elif isinstance(schedule, WorkingWeek):
        unit = "working day" if np.diff(dates.astype("M8[D]")).all() else "working hour"
    else:
        months = schedule.count(dates, dates[0])
        unit = "year" if months.any() and not (months % 12).any() else "month"
    return count_in(dates, unit, schedule, zone)


def count_in(
    dates: np.ndarray, unit: str, schedule: Schedule | None, zone: tzinfo | None = None
) -> tuple[np.ndarray, Calendar]:
    """Do what `count_dates` does, in a given unit and with the schedule that it needs."""
    if schedule is None:
        dates = dates.astype(np.promote_types(dates.dtype, "M8[us]"), copy=False)
        time = (dates - dates[0]) / (_SECONDS[unit] * _SECOND)
        # One week that a holiday cuts short must not send forecasts to odd hours.
        whole_days = unit == "day" and len(time) > 2 and not (time % 1).any()
        grain = "D" if whole_days else np.datetime_data(dates.dtype)[0]
        return time, Calendar(dates[0], unit, zone, grain=grain)
    time = schedule.count(dates, dates[0]) / _SCHEDULED[unit]
    calendar = Calendar(dates[0], unit, zone, schedule)
    if isinstance(schedule, Monthly) and (off := calendar.dates(time) != dates).any():
        calendar = replace(calendar, moved=(time[off], dates[off]))
    return time, calendar


def _keep_to_local_clock(dates: np.ndarray, local: np.ndarray) -> bool:
    """For daily or slower samples and working hours, a day is a day even when it has 23 hours."""
    if len(dates) < 2:
        return False
    slow = np.median(np.abs(np.diff(dates)) / DAY) >= 23 * HOUR / DAY or find_schedule(local)
    return bool(slow) and len(np.unique(time_of_day(local))) <= len(np.unique(time_of_day(dates)))
