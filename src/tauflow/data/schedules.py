"""Regular dates that are not evenly spaced: places in the month, and working days or hours.

A schedule counts dates so that they become even steps, and turns counts back into dates.
"""

import itertools
from collections.abc import Sequence
from dataclasses import astuple, dataclass

import numpy as np

from ..errors import DataError

DAY, HOUR, _MONTH = np.timedelta64(1, "D"), np.timedelta64(1, "h"), np.timedelta64(1, "M")
_MEAN_MONTH = 365.2425 / 12
_EVERY_DAY, _MONDAY_TO_FRIDAY = "1111111", "1111100"  # NumPy's masks of the days of the week.
# Ends, starts and the first days of weeks lead, since a few dates may fit several rules.
_MONTHLY_DAYS = [(day,) for day in dict.fromkeys([31, 1, 15, 8, 22, *range(2, 31)])]
_HALF_MONTHLY_DAYS = [(1, 15), (15, 31)] + [
    pair for day in range(2, 28) for pair in ((1, day), (day, 31), (day, min(day + 15, 31)))
]


@dataclass(frozen=True)
class Monthly:
    """These ``days`` of each month, 31 being its last, moved by ``roll`` onto the ``weekdays``.

    The last working day is the 31st moved back onto Monday to Friday. The third Friday is the
    15th moved forward onto Fridays. Counts are in months.
    """

    weekdays: str
    roll: int
    days: tuple[int, ...]

    def count(self, dates: np.ndarray, origin: np.datetime64) -> np.ndarray:
        return (self._nearest(dates) - self._nearest(origin)) / len(self.days)

    def dates(self, count: np.ndarray, origin: np.datetime64) -> np.ndarray:
        days = self._due(self._nearest(origin) + np.rint(count * len(self.days)).astype(int))
        return days.astype("M8[M]") if origin.dtype == "M8[M]" else days + time_of_day(origin)

    def misses(self, dates: np.ndarray) -> np.ndarray:
        """Return how many days each date lies off the schedule."""
        days = dates.astype("M8[D]")
        return np.abs(self._due(self._nearest(days)) - days) / DAY

    def holds(self, dates: np.ndarray) -> bool:
        return not self.misses(dates).any()

    def _nearest(self, dates: np.ndarray | np.datetime64) -> np.ndarray:
        """Return the number of the nearest due date, counting those from January 1970."""
        days, per_month = np.atleast_1d(dates.astype("M8[D]"))[:, None], len(self.days)
        around = days.astype("M8[M]").astype(int) * per_month + np.arange(-1, per_month + 1)
        return around[:, 0] + np.abs(self._due(around) - days).argmin(axis=1)

    def _due(self, ticks: np.ndarray) -> np.ndarray:
        months, place = np.divmod(ticks, len(self.days))
        first = months.astype("M8[M]")
        days = np.minimum(first + (np.array(self.days)[place] - 1) * DAY, first + _MONTH - DAY)
        return np.busday_offset(days, 0, "forward" if self.roll > 0 else "backward", self.weekdays)


@dataclass(frozen=True)
class WorkingWeek:
    """The ``weekdays``, each for some ``hours`` from the minute at which it ``opens``.

    Counts are in those hours.
    """

    weekdays: str
    opens: int = 0
    hours: int = 24

    def count(self, dates: np.ndarray, origin: np.datetime64) -> np.ndarray:
        days = np.busday_count(origin.astype("M8[D]"), dates.astype("M8[D]"), self.weekdays)
        return days * self.hours + (self._since_opening(dates) - self._since_opening(origin)) / HOUR

    def dates(self, count: np.ndarray, origin: np.datetime64) -> np.ndarray:
        worked = np.rint(count * 3600e6).astype("m8[us]") + self._since_opening(origin)
        days, rest = np.divmod(worked, self.hours * HOUR)
        first = origin.astype("M8[D]")
        opening = np.timedelta64(self.opens, "m")
        return np.busday_offset(first, days, weekmask=self.weekdays) + opening + rest

    def holds(self, dates: np.ndarray) -> bool:
        hours = self._since_opening(dates) / HOUR
        working = np.is_busday(dates.astype("M8[D]"), self.weekdays)
        return bool((working & (hours >= 0) & (hours < self.hours)).all())

    def _since_opening(self, dates: np.ndarray | np.datetime64) -> np.ndarray:
        return np.asarray(time_of_day(dates) - np.timedelta64(self.opens, "m"))


Schedule = Monthly | WorkingWeek


def time_of_day(dates: np.ndarray | np.datetime64) -> np.ndarray:
    return np.asarray(dates - dates.astype("M8[D]"))


def as_text(schedule: Schedule) -> str:
    """Write a schedule for the model file, as in ``month 1111100 -1 31``."""
    weekdays, *numbers = astuple(schedule)
    kind = "month" if isinstance(schedule, Monthly) else "week"
    return " ".join([kind, weekdays, *map(str, np.hstack(numbers))])


def from_text(text: str) -> Schedule:
    try:
        kind, weekdays, *words = text.split()
        np.busdaycalendar(weekdays)
        first, second, *others = map(int, words)
    except ValueError:
        raise DataError(f"The model's calendar, {text[:40]!r}, is not valid.") from None
    if kind == "month":
        return Monthly(weekdays, first, (second, *others))
    return WorkingWeek(weekdays, first, second)


def find_schedule(dates: np.ndarray) -> Schedule | None:
    """Return the schedule that dates keep to, if they rise and it makes their steps more even."""
    if dates.dtype == "M8[M]" or len(dates) == 1:
        return _monthly(dates[:1].astype("M8[D]"), _MONTHLY_DAYS)
    if np.diff(dates).min() < HOUR:
        return None
    days = dates.astype("M8[D]")
    # Two steps make a month, however unequal its halves.
    if len(days) >= 6 and abs(np.median((days[2:] - days[:-2]) / DAY) - _MEAN_MONTH) < 4:
        return _monthly(days, _HALF_MONTHLY_DAYS)
    months = (days - days[0]) / DAY / _MEAN_MONTH
    if np.diff(months).min() > 0.6 and np.ptp(months - np.rint(months)) < 0.4:
        return _monthly(days, _MONTHLY_DAYS)
    return _working_week(dates)


def _weekdays(dates: np.ndarray) -> str:
    seen = (dates.astype("M8[D]").astype(int) + 3) % 7  # Day 0 was a Thursday.
    return "".join("01"[day in seen] for day in range(7))


def _monthly(days: np.ndarray, choices: Sequence[tuple[int, ...]]) -> Monthly | None:
    steps = np.diff(days) / DAY
    if not steps.all():
        return None
    # Steps of exactly four weeks stay near one place in the month for a while.
    even = not (steps % min(steps, default=1)).any()
    seen = _weekdays(days)
    masks = [_MONDAY_TO_FRIDAY] * seen.endswith("00") + [seen] * (seen.count("1") in (1, 5, 6))
    rolled = itertools.product(choices, [] if even else dict.fromkeys(masks), (1, -1))
    tried = {}
    for due, weekdays, roll in [*itertools.product(choices, [_EVERY_DAY], [1]), *rolled]:
        schedule = Monthly(weekdays, roll, due)
        tried[schedule] = schedule.misses(days)
        if not tried[schedule].any():
            return schedule
    # Holidays move a few dates by some days, and mid-month stamps wander by a day or two.
    best = min(tried, key=lambda schedule: tried[schedule].sum())
    near = tried[best].max() <= (7 if np.median(tried[best]) == 0 else 2)
    return best if near and not even and np.diff(best.count(days, days[0])).all() else None


def _working_week(dates: np.ndarray) -> WorkingWeek | None:
    weekdays, days = _weekdays(dates), dates.astype("M8[D]")
    # One weekend shows the usual week. Other closed days could be a few absent samples.
    enough = (6 if weekdays == _MONDAY_TO_FRIDAY else 20) * DAY
    if not 4 <= weekdays.count("1") < 7 or days[-1] - days[0] < enough:
        return None
    if np.diff(days).all():
        schedule, dates = WorkingWeek(weekdays), days
    else:
        minutes = time_of_day(dates) / np.timedelta64(1, "m")
        hours = (minutes - minutes.min()) / 60
        if (hours % 1).any():
            return None
        length = min(hours.max() + np.gcd.reduce(hours.astype(int)), 24)
        schedule = WorkingWeek(weekdays, int(minutes.min()), int(length))
    evenness = _share_of_usual_step(schedule.count(dates, dates[0]))
    return schedule if evenness > max(_share_of_usual_step(dates), 0.6) else None


def _share_of_usual_step(times: np.ndarray) -> float:
    return float(np.unique(np.diff(times), return_counts=True)[1].max() / (len(times) - 1))
