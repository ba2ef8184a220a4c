"""Read the cells of a table's time columns as numbers, dates or durations."""

import re

import numpy as np
import pandas as pd

from ..errors import DataError
from .table import Table, option
from .written_dates import CLOCK, DATE, HALF_OF_DAY, Stamps, full_years, parse_clock, parse_dates

CALENDAR_PARTS = ("year", "month", "day", "hour", "minute", "second")
_DATE_HEADING = r"(?i)(?!.*(julian|jd))(.*[\W_])?(dates?|datetime|datum|fecha)([\W_].*)?"
_MOST_SLIPS = 0.25  # Of numbers such as 20240131. A count of samples has far more.
_DAY_ZERO = np.datetime64("1899-12-30", "us")  # Of spreadsheets.
_DAY_NUMBERS = 10_000, 55_000  # 1927 to 2050.


def holds_dates(table: Table, name: str) -> bool:
    column = table.frame[name]
    if table.is_numeric(name):
        headed = re.fullmatch(_DATE_HEADING, name) and column.notna().any()
        return bool(headed) and _numbered(column.dropna().to_numpy(float), name) is not None
    return column.dtype.kind in "mM" or _starts_with(table, name, DATE)


def holds_clock_times(table: Table, name: str) -> bool:
    return _starts_with(table, name, CLOCK)


def holds_halves_of_day(table: Table, name: str) -> bool:
    return _starts_with(table, name, HALF_OF_DAY + "$")


def names_day_of_year(heading: str) -> bool:
    return bool(re.fullmatch(r"(?i)doy|[jy]day|day.?of.?year", heading))


def stamps_of(column: pd.Series) -> Stamps:
    """Take a column of dates or durations, or of Python's dates."""
    if column.dtype == object:  # Their zones may differ, as their text says.
        return parse_dates(column.astype("string"), None, None)
    if getattr(column.dtype, "tz", None) is None:
        return Stamps(column.to_numpy())
    in_utc, local = column.dt.tz_convert(None), column.dt.tz_localize(None)
    return Stamps(in_utc.to_numpy(), column.dt.tz, local.to_numpy())


def read_stamps(
    table: Table, names: list[str], day_first: bool | None, usually_day_first: bool | None
) -> Stamps:
    """Read the time columns. The usual order of day and month serves if it gives real dates."""
    name, *others = names
    if not others and table.frame[name].dtype.kind in "mM":
        return stamps_of(table.frame[name])
    if holds_clock_times(table, name):
        return Stamps(parse_clock(_joined(table, names)))
    if holds_dates(table, name) and not table.is_numeric(name):
        return parse_dates(_joined(table, names), day_first, usually_day_first)
    if others and not holds_clock_times(table, others[0]):
        return Stamps(_from_parts(table, names))
    numbers = table.numbers(name)
    dates = _numbered(numbers, name)
    if _are_day_numbers(numbers) and re.search("(?i)date|stamp|week|month|quarter|^time$", name):
        table.notes.append(
            f"Column {name!r} was read as numbers. If they are a spreadsheet's day numbers, "
            "head it 'date' to have dates."
            if dates is None
            else f"Column {name!r} was read as a spreadsheet's day numbers, 45292 being 2024-01-01."
        )
    if dates is None:
        return Stamps(numbers)
    if (wrong := np.flatnonzero(np.isnat(dates))).size:
        raise DataError(
            f"Column {name!r} holds dates, but {numbers[wrong[0]]:.0f} in "
            f"{table.place(wrong[0])} is none. Correct it."
        )
    return Stamps(dates + parse_clock(_joined(table, others)) if others else dates)


def _joined(table: Table, names: list[str]) -> pd.Series:
    text = table.text(names[0])
    for other in names[1:]:
        if holds_clock_times(table, other):  # A spreadsheet's dates have a midnight of their own.
            text = text.str.removesuffix(" 00:00:00")
        text = text + " " + table.text(other)
    return text


def _are_day_numbers(values: np.ndarray) -> bool:
    return bool(((values >= _DAY_NUMBERS[0]) & (values <= _DAY_NUMBERS[1])).all())


def _numbered(values: np.ndarray, heading: str) -> np.ndarray | None:
    """Return the dates that numbers such as 20240131, 202401 or 45322 stand for, if they do.

    A few among them that are no dates come out as NaT.
    """
    if re.fullmatch(_DATE_HEADING, heading) and _are_day_numbers(values):
        # Fractions of a day are rounded in the file, which shows only between whole seconds.
        seconds = values * 86400
        digits = 0 if np.diff(np.unique(seconds)).min(initial=10) >= 10 else 3
        return _DAY_ZERO + np.rint(seconds.round(digits) * 1e6).astype("m8[us]")
    usual, steps = np.median(values), np.abs(np.diff(values))
    is_days = 1700_01_01 <= usual <= 2200_12_31
    # A count of samples could look like months, but would not go from 202312 to 202401.
    is_months = 1700_01 <= usual <= 2200_12 and (
        (steps == 89).any() or re.search("(?i)date|month|mm$", heading)
    )
    if not (is_days or is_months) or (values % 1).any():
        return None
    layout, kind = ("%Y%m%d", "M8[us]") if is_days else ("%Y%m", "M8[M]")
    whole = np.where((values > usual / 1.3) & (values < 1.3 * usual), values, 0).astype(int)
    dates = pd.to_datetime(whole.astype(str), format=layout, errors="coerce")
    counts = dates.hasnans and (steps == 1).all()
    return None if counts or dates.isna().mean() > _MOST_SLIPS else dates.to_numpy().astype(kind)


def _starts_with(table: Table, name: str, pattern: str) -> bool:
    cells = table.frame[name].head(20).dropna().head(3)
    return not table.is_numeric(name) and any(re.match(pattern, str(c).strip()) for c in cells)


def _from_parts(table: Table, names: list[str]) -> np.ndarray:
    if len(names) > len(CALENDAR_PARTS):
        raise DataError(f"Time takes at most these columns: {', '.join(CALENDAR_PARTS)}.")
    if re.search(r"(?i)week|quarter|^wk$|^qtr$", names[1]):
        raise DataError(
            f"After the year, time takes a month or a day of the year, not {names[1]!r}. "
            "Give a column of dates; or, if no row is absent, count the rows "
            f"with {option('time', 'none')} and choose the signals with --signal."
        )
    year = table.numbers(names[0])
    if (year < 100).any() and not (year >= 100).any():
        year = full_years(year)
    if len(names) == 2 and names_day_of_year(names[1]):
        day = table.numbers(names[1])
        first_days = pd.DataFrame({"year": year, "month": 1, "day": 1})
        new_year = pd.to_datetime(first_days, errors="coerce")
        moments = new_year + pd.to_timedelta(np.where(abs(day) < 367, day - 1, np.nan), unit="D")
        return moments.dt.round("s").where(moments.dt.year == year).to_numpy()
    parts = {"year": year, "day": np.ones(len(table.frame))}
    for part, name in zip(CALENDAR_PARTS[1:], names[1:], strict=False):
        if part == "month" and table.holds_words(name):
            months = pd.to_datetime(table.text(name).str[:3], format="%b", errors="coerce")
            parts[part] = months.dt.month.to_numpy()
        else:
            parts[part] = table.numbers(name)
    dates = pd.to_datetime(pd.DataFrame(parts), errors="coerce").to_numpy()
    return dates.astype("M8[M]") if len(names) == 2 else dates
