"""Where later data lie on the time axis of earlier ones."""

import numpy as np

from .calendar import count_in
from .record import Record

Moment = str | float | None
"""A date in ISO 8601, a time in the data's unit, or None where the data have no times."""


def last_moment(record: Record) -> Moment:
    if record.calendar:
        return str(record.calendar.dates(record.time[-1:])[0])
    return float(record.time[-1]) if record.time_name else None


def steps_since(moment: Moment, record: Record, dt: float) -> int | None:
    """Count the steps from a moment to a recording's first sample, if their times are alike."""
    if isinstance(moment, str) and (calendar := record.calendar):
        dates = np.array([np.datetime64(moment), calendar.dates(record.time[:1])[0]])
        return round(count_in(dates, calendar.unit, calendar.schedule)[0][1] / dt)
    if isinstance(moment, float) and isinstance(last_moment(record), float):
        return round((record.time[0] - moment) / dt)
    return None
