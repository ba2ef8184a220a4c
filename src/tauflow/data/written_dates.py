"""Read dates and times of day from text."""

import re
from datetime import timezone, tzinfo
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..errors import DataError
from .calendar import count_dates
from .grid import grid_rows, typical_step

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_WEEKDAY = r"(?i:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?)\.?,? "
DATE = (
    rf"(?:{_WEEKDAY})?"
    r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}[-/]\d\d?\b|\d\d?/\d{4}|\d{4}-?Q[1-4]|\d{8}T\d"
    rf"|(?:\d\d?[- ])?{_MONTH}[- ]\d+(?:, \d{{2,4}})?)"
)
HALF_OF_DAY = r"([AaPp])\.? ?[Mm]\b\.?"
CLOCK = rf"(?:\d+:\d\d|\d\d?\s?{HALF_OF_DAY})"
_TWELVE_HOURS = re.compile(rf"(?<![\d:])(\d\d?)((?::\d\d)*(?:\.\d+)?)\s?{HALF_OF_DAY}")
_PADDING = re.compile(rf"^{_WEEKDAY}|,(?=\s\d\d?:\d\d)")  # A weekday, or a comma before the time.
_END_OF_DAY = r"(?<=[ T])24:00(?::00(?:\.0+)?)?$"
_DECIMAL_COMMA = re.compile(r"(?<=:\d\d:\d\d),(?=\d)")
_QUARTER = r"(\d{4})-?Q([1-4])"
_NUMERIC_DATE = r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4})(.*)"
_SHORT_YEAR = (
    rf"^(\d\d?[-/.]\d\d?[-/.]|\d\d?[- ]{_MONTH}[- ]|{_MONTH} \d\d?, |{_MONTH}-(?=\d\d$))"
    r"(\d\d)((?:[ T,].*)?)$"
)
_ZONE = r" ?(?:Z|UTC|GMT|(?:UTC|GMT)?([-+])(\d\d??)(?::?(\d\d))?)"
_ZONED = rf"^(.*(?:\d:\d\d|T\d{{4,6}})(?:\.\d+)?)({_ZONE})$"
_LAST_SHORT_YEAR = 2059


class Stamps(NamedTuple):
    """Each row's time, as float64, ``timedelta64`` or ``datetime64``.

    Dates with a ``zone`` are in UTC, and ``local`` is what its clocks showed. ``day_first`` is
    None unless the dates showed their order.
    """

    values: np.ndarray
    zone: tzinfo | None = None
    local: np.ndarray | None = None
    day_first: bool | None = None


def parse_clock(text: pd.Series) -> np.ndarray:
    """Read times of day, or durations such as 26:00:00."""
    clock = _on_24_hours(text.str.replace(",", ".")).str.replace(
        r"^(\d+:\d\d)$", r"\1:00", regex=True
    )
    # pandas would read on past a word that it does not know.
    return pd.to_timedelta(clock.where(clock.str.fullmatch(r"[\d:.]+")), errors="coerce").to_numpy()


def parse_dates(text: pd.Series, day_first: bool | None, usual: bool | None) -> Stamps:
    """Read dates. The ``usual`` order of day and month serves if it gives real dates."""
    text = _on_24_hours(text)
    if _opens_with(text, _PADDING):
        text = text.str.replace(_PADDING, "", regex=True)
    if _opens_with(text, _DECIMAL_COMMA):
        text = text.str.replace(_DECIMAL_COMMA, ".", regex=True)
    if re.fullmatch(rf"{_MONTH} \d\d", _first(text)) and text.str[:3].head(3).is_unique:
        text = text.str.replace(" ", "-")  # Since the month changes, the number is its year.
    if re.match(_SHORT_YEAR, _first(text)):
        before, year, after = (part for _, part in text.str.extract(_SHORT_YEAR).items())
        years = pd.Series(full_years(year.astype(float).to_numpy()), text.index).astype("Int64")
        text = (before + years.astype("string") + after).fillna(text)
    if not (zoned := re.match(_ZONED, _first(text))):
        return _parse_local(text, day_first, usual)
    local, (codes, zones) = text.str[: zoned.end(1)], pd.factorize(text.str[zoned.end(1) :])
    if not all(re.fullmatch(_ZONE, zone) for zone in zones):  # The dates differ in length.
        local = text.str.replace(_ZONED, r"\1", regex=True)
        codes, zones = pd.factorize(text.str.replace(_ZONED, r"\2", regex=True))
    stamps = _parse_local(local, day_first, usual)
    offsets = np.array([*map(_offset, zones), "NaT"], "m8[m]")[codes]
    in_utc = stamps.values - offsets
    zone = None if np.isnat(in_utc).any() else timezone(offsets[in_utc.argmax()].item())
    return stamps._replace(values=in_utc, zone=zone, local=stamps.values)


def full_years(short: np.ndarray) -> np.ndarray:
    """Give two-digit years the centuries that keep them together, ending in 1960 to 2059."""
    known = np.isfinite(short)
    seen, years = np.unique(short[known]), short.copy()
    gaps = np.diff(seen, prepend=seen[-1] - 100)
    if (gaps == gaps.max()).sum() == 1:
        years = seen[gaps.argmax()] + (short - seen[gaps.argmax()]) % 100
    else:  # As in a century or more, where only the order of the rows can tell.
        years[known] = np.unwrap(short[known], period=100)
    return years + 100 * ((_LAST_SHORT_YEAR - years[known].max()) // 100)


def _first(text: pd.Series) -> str:
    return next(filter(pd.notna, text.array[:1000]), "")


def _opens_with(text: pd.Series, pattern: re.Pattern[str]) -> bool:
    # The very first cells may be bare dates, at midnight.
    return any(map(pattern.search, text.head(20).dropna()))


def _on_24_hours(text: pd.Series) -> pd.Series:
    def rewritten(clock: re.Match[str]) -> str:
        hour = int(clock[1])
        if hour <= 12:
            hour = hour % 12 + 12 * (clock[3] in "Pp")
        return f"{hour:02}{clock[2] or ':00'}"

    twelve = _opens_with(text, _TWELVE_HOURS)
    return text.str.replace(_TWELVE_HOURS, rewritten, regex=True) if twelve else text


def _offset(zone: str) -> int | str:
    """Return the minutes ahead of UTC."""
    found = re.fullmatch(_ZONE, zone)
    if not found or int(found[2] or 0) > 23:
        return "NaT"
    return (60 * int(found[2] or 0) + int(found[3] or 0)) * (-1 if found[1] == "-" else 1)


def _parse_unambiguous(text: pd.Series) -> np.ndarray:
    """Read dates that start with the year or name the month."""
    if re.fullmatch(_QUARTER, _first(text)):
        text = text.str.replace(_QUARTER, lambda q: f"{q[1]}-{3 * int(q[2]) - 2:02}", regex=True)
    first = _first(text)
    layout = "ISO8601" if re.match(r"\d{4}\D\d", first) else "mixed"

    def parse(cells: pd.Series) -> np.ndarray:
        dates = pd.to_datetime(cells, format=layout, utc=True, errors="coerce", cache=False)
        return dates.dt.tz_convert(None).to_numpy(copy=True)

    values = parse(text)
    unread = np.flatnonzero(np.isnat(values))
    ends = unread[text.iloc[unread].str.contains(_END_OF_DAY, na=False).to_numpy(bool)]
    if len(ends):
        starts = parse(text.iloc[ends].str.replace(_END_OF_DAY, "00:00", regex=True))
        values = values.astype(np.result_type(values, starts))
        values[ends] = starts + np.timedelta64(1, "D")
    months = re.fullmatch(rf"\d{{4}}[-/]\d\d?|{_MONTH}-\d{{4}}", first)
    return values.astype("M8[M]") if months else values


def _parse_local(text: pd.Series, day_first: bool | None, usual: bool | None) -> Stamps:
    """Unless the order of day and month is given, keep one that gives real dates, or even steps."""
    if not re.match(_NUMERIC_DATE, _first(text)):
        return Stamps(_parse_unambiguous(text))

    def parse(day_first: bool) -> Stamps:
        iso = text.str.replace(
            _NUMERIC_DATE, r"\3-\2-\1\4" if day_first else r"\3-\1-\2\4", regex=True
        )
        return Stamps(_parse_unambiguous(iso), day_first=day_first)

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
