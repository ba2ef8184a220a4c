"""Dates as numbers on a time axis, and back."""

from dataclasses import dataclass
from datetime import UTC, tzinfo

import numpy as np

_SECONDS = {"day": 86400, "h": 3600, "min": 60, "s": 1}
_MONTHS = {"year": 12, "month": 1}
DATE_UNITS = (*_MONTHS, *_SECONDS)
_DAY = np.timedelta64(1, "D")


@dataclass(frozen=True)
class Calendar:
    """Time 0 is ``origin``, and time counts ``unit``: year, month, day, h, min or s.

    With a ``zone``, dates are in UTC and are shown in that zone. Monthly dates keep the origin's
    day of the month, or the last day under ``month_end``.
    """

    origin: np.datetime64
    unit: str
    zone: tzinfo | None = None
    month_end: bool = False

    def dates(self, time: np.ndarray) -> np.ndarray:
        """Return the ``datetime64`` of each time."""
        if self.unit in _SECONDS:
            return self.origin + np.rint(time * _SECONDS[self.unit] * 1e6).astype("m8[us]")
        first = self.origin.astype("M8[M]")
        months = first + np.rint(time * _MONTHS[self.unit]).astype("m8[M]")
        if self.origin.dtype == first.dtype:
            return months
        day = self.origin.astype("M8[D]")
        last = (months + 1) - _DAY
        days = last if self.month_end else np.minimum(months + (day - first), last)
        return days + (self.origin - day)

    def labels(self, time: np.ndarray) -> np.ndarray:
        """Return the ISO 8601 text of each time, no finer than the dates need."""
        dates = self.dates(time)
        if self.zone is not None:
            moments = (date.replace(tzinfo=UTC) for date in dates.astype("M8[us]").tolist())
            return np.array([moment.astimezone(self.zone).isoformat() for moment in moments])
        coarsest = ("M8[M]",) if dates.dtype == "M8[M]" else ("M8[D]", "M8[s]", "M8[ms]", "M8[us]")
        exact = next(kind for kind in coarsest if (dates.astype(kind) == dates).all())
        return dates.astype(exact).astype(str)


def in_words(number: str, unit: str) -> str:
    """Write a time such as ``9 s``, ``1 day`` or ``2 days``."""
    plural = unit in ("day", "week", "month", "year") and number != "1"
    return f"{number} {unit}{'s' * plural}".rstrip()


def count_duration(elapsed: np.ndarray) -> tuple[np.ndarray, str]:
    """Express ``timedelta64`` values in the largest unit that the usual step fills."""
    seconds = elapsed / np.timedelta64(1, "s")
    step = np.median(np.abs(np.diff(seconds))) if len(seconds) > 1 else 1.0
    unit = next((unit for unit, length in _SECONDS.items() if step >= 0.95 * length), "s")
    return seconds / _SECONDS[unit], unit


def count_dates(dates: np.ndarray, zone: tzinfo | None = None) -> tuple[np.ndarray, Calendar]:
    """Express ``datetime64`` values as time since the earliest.

    Dates that fall at the same place in their months count months or years, so that months of
    unequal length are even steps.
    """
    months = dates.astype("M8[M]")
    dates = dates if dates.dtype == months.dtype else dates.astype("M8[us]")
    origin = dates.min()
    if zone is None and len(np.unique(months)) == len(dates):
        count = (months - months.min()).astype(np.float64)
        days = dates.astype("M8[D]")
        day_of_month = (days - months) / _DAY
        month_end = bool(((days + 1).astype("M8[M]") != months).all())
        # Mid-month stamps wander by a day or two; four-weekly ones step by exactly 28 days.
        near = np.ptp(day_of_month) <= 2 and len(np.unique(np.diff(days))) > 1
        if month_end or near or np.ptp(day_of_month) == 0:
            unit = "year" if count.any() and not (count % 12).any() else "month"
            return count / _MONTHS[unit], Calendar(origin, unit, month_end=month_end)
    time, unit = count_duration(dates - origin)
    return time, Calendar(origin, unit, zone)


def skips_weekends(moments: np.ndarray) -> bool:
    """Say whether these are dates a day apart, over two weeks or more, all Monday to Friday."""
    if moments.dtype.kind != "M" or len(moments) < 10:
        return False
    days = moments.astype("M8[D]")
    return bool(np.median(np.diff(days) / _DAY) == 1 and np.is_busday(days).all())
