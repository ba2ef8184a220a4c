"""Read the cells of a table's time columns as numbers, dates or durations."""

import re
from datetime import tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import DataError
from .calendar import count_dates
from .grid import grid_rows, typical_step
from .table import Table, option

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}[-/]\d\d?\b|\d\d?/\d{4}|\d{4}-?Q[1-4]|\d{8}T\d"
    rf"|(?:\d\d?[- ])?{_MONTH}[- ]\d+(?:, \d{{4}})?)"
)
_QUARTER = r"(\d{4})-?Q([1-4])"
_CLOCK = r"\d+:\d\d"
_OFFSET = r"(?<=\d) ?(?:Z|UTC|[-+]\d\d:?\d\d)$"
CALENDAR_PARTS = ("year", "month", "day", "hour", "minute", "second")


class Stamps(NamedTuple):
    """Each row's time, as float64, ``timedelta64`` or ``datetime64``.

    Dates with a ``zone`` are in UTC. ``day_first`` is None unless the dates showed their order.
    """

    values: np.ndarray
    zone: tzinfo | None = None
    day_first: bool | None = None


def holds_dates(table: Table, name: str) -> bool:
    return table.frame[name].dtype.kind in "mM" or _starts_with(table, name, DATE)


def holds_clock_times(table: Table, name: str) -> bool:
    return _starts_with(table, name, _CLOCK)


def names_day_of_year(heading: str) -> bool:
    return bool(re.fullmatch(r"(?i)doy|[jy]day|day.?of.?year", heading))


def read_stamps(
    table: Table, names: list[str], day_first: bool | None, usually_day_first: bool | None
) -> Stamps:
    """Read the time columns. The usual order of day and month serves if it gives real dates."""
    name, column = names[0], table.frame[names[0]]
    if len(names) > 1 and table.is_numeric(name):
        return Stamps(_from_parts(table, names))
    if len(names) == 1 and column.dtype.kind == "m":
        return Stamps(column.to_numpy())
    if len(names) == 1 and column.dtype.kind == "M":
        return _without_zone(column)
    if holds_clock_times(table, name):
        clock = table.text(name).str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
        return Stamps(pd.to_timedelta(clock, errors="coerce").to_numpy())
    if holds_dates(table, name):
        text = table.text(name)
        for other in names[1:]:
            # A spreadsheet's dates come with a midnight of their own.
            text = text.str.removesuffix(" 00:00:00") + " " + table.text(other)
        if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", _first(text)):
            return _parse_day_and_month(text, day_first, usually_day_first)
        return _parse_dates(text)
    return Stamps(_packed_dates(table.numbers(name), name))


def _packed_dates(values: np.ndarray, heading: str) -> np.ndarray:
    """Read numbers that all have the form 20240131 or 202401 as dates. Others stay numbers."""
    if (values % 1 != 0).any():
        return values
    is_days = ((values >= 1700_01_01) & (values <= 2200_12_31)).all()
    # A count of samples could look like months, but would not go from 202312 to 202401.
    turns_year = (np.abs(np.diff(values)) == 89).any()
    is_months = ((values >= 1700_01) & (values <= 2200_12)).all() and (
        turns_year or re.search("(?i)date|month|mm$", heading)
    )
    if not (is_days or is_months):
        return values
    layout, kind = ("%Y%m%d", "M8[us]") if is_days else ("%Y%m", "M8[M]")
    dates = pd.to_datetime(values.astype(int).astype(str), format=layout, errors="coerce")
    return values if dates.hasnans else dates.to_numpy().astype(kind)


def _starts_with(table: Table, name: str, pattern: str) -> bool:
    cells = table.frame[name].head(20).dropna().head(3)
    return not table.is_numeric(name) and any(re.match(pattern, str(c).strip()) for c in cells)


def _first(text: pd.Series) -> str:
    return next(iter(text.dropna()), "")


def _from_parts(table: Table, names: list[str]) -> np.ndarray:
    if len(names) > len(CALENDAR_PARTS):
        raise DataError(f"Time takes at most these columns: {', '.join(CALENDAR_PARTS)}.")
    if re.search(r"(?i)week|quarter|^wk$|^qtr$", names[1]):
        raise DataError(
            f"After the year, time takes a month or a day of the year, not {names[1]!r}. "
            "Give a column of dates; or, if no row is absent, count the rows "
            f"with {option('time', 'none')} and choose the signals with --signal."
        )
    if len(names) == 2 and names_day_of_year(names[1]):
        year, day = map(table.numbers, names)
        first_days = pd.DataFrame({"year": year, "month": 1, "day": 1})
        new_year = pd.to_datetime(first_days, errors="coerce")
        moments = new_year + pd.to_timedelta(np.where(abs(day) < 367, day - 1, np.nan), unit="D")
        return moments.dt.round("s").where(moments.dt.year == year).to_numpy()
    parts = {"day": np.ones(len(table.frame))}
    for part, name in zip(CALENDAR_PARTS, names, strict=False):
        if part == "month" and table.holds_words(name):
            months = pd.to_datetime(table.text(name).str[:3], format="%b", errors="coerce")
            parts[part] = months.dt.month.to_numpy()
        else:
            parts[part] = table.numbers(name)
    dates = pd.to_datetime(pd.DataFrame(parts), errors="coerce").to_numpy()
    return dates.astype("M8[M]") if len(names) == 2 else dates


def _without_zone(dates: pd.Series) -> Stamps:
    if dates.dt.tz is None or _daily_or_slower(dates):
        return Stamps(dates.dt.tz_localize(None).to_numpy())
    return Stamps(dates.dt.tz_convert(None).to_numpy(), dates.dt.tz)


def _daily_or_slower(dates: pd.Series) -> bool:
    """Such samples follow the wall clock: a day is one step even when it has 23 hours."""
    return bool(dates.drop_duplicates().diff().abs().median() >= pd.Timedelta(hours=23))


def _parse_dates(text: pd.Series) -> Stamps:
    """Read dates that start with the year or name the month."""
    first = _first(text)
    if re.fullmatch(rf"{_MONTH}-\d\d", first):  # As spreadsheets show months.
        return Stamps(pd.to_datetime(text, format="%b-%y", errors="coerce").to_numpy("M8[M]"))
    if re.fullmatch(_QUARTER, first):
        months = text.str.replace(_QUARTER, lambda q: f"{q[1]}-{3 * int(q[2]) - 2:02}", regex=True)
        return _parse_dates(months)
    layout = "ISO8601" if re.match(r"\d{4}\D\d(?!.*[AaPp][Mm]$)", first) else "mixed"
    dates = pd.to_datetime(text, format=layout, utc=True, errors="coerce")
    in_utc = dates.dt.tz_convert(None).to_numpy()
    if re.fullmatch(r"\d{4}[-/]\d\d?", first):
        return Stamps(in_utc.astype("M8[M]"))
    if not re.search(_CLOCK + ".*" + _OFFSET, first) or dates.hasnans:
        return Stamps(in_utc)
    if _daily_or_slower(dates):
        return _parse_dates(text.str.replace(_OFFSET, "", regex=True))
    return Stamps(in_utc, pd.Timestamp(text.iloc[in_utc.argmax()]).tzinfo)


def _parse_day_and_month(text: pd.Series, day_first: bool | None, usual: bool | None) -> Stamps:
    """Unless the order is given, keep the one that gives real dates, or else even steps."""
    parts = text.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(.*)")
    year = parts[2].str.replace(r"^([0-5]\d)$", r"20\1", regex=True)
    year = year.str.replace(r"^(\d\d)$", r"19\1", regex=True)

    def parse(day_first: bool) -> Stamps:
        day, month = (parts[0], parts[1]) if day_first else (parts[1], parts[0])
        iso = (year + "-" + month + "-" + day + parts[3]).fillna("0000-00-00")
        return _parse_dates(iso)._replace(day_first=day_first)

    if day_first is not None:
        return parse(day_first)
    if usual is not None and not np.isnat((stamps := parse(usual)).values).any():
        return stamps
    by_day, by_month = parse(True), parse(False)
    day_merit, month_merit = _merit(by_day.values), _merit(by_month.values)
    if day_merit != month_merit:
        return by_day if day_merit > month_merit else by_month
    differ = by_day.values != by_month.values
    if differ.any() and not np.isnat(by_day.values).any():
        raise DataError(
            f"The date {text.iloc[differ.argmax()]!r} could have its day or its month first. Pass "
            "--day-first or --month-first (day_first= in tauflow.read)."
        )
    return by_day._replace(day_first=None)


def _merit(dates: np.ndarray) -> tuple[int, bool]:
    """Rank a reading by how few of its dates are unreal, and then by whether they are even."""
    if unreal := int(np.isnat(dates).sum()):
        return -unreal, False
    time = count_dates(np.unique(dates))[0]
    rows = grid_rows(time, typical_step(time))
    # Twelve samples or fewer are even either way: days of a month, or months of a year.
    return 0, rows is not None and bool(rows[-1] < 2 * len(time))
