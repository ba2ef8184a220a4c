"""Find a table's time column, and read it as numbers, dates or durations."""

import re
from datetime import tzinfo

import numpy as np
import pandas as pd

from ..errors import DataError
from .calendar import count_dates
from .columns import Table, option
from .grid import grid_rows, typical_step

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = (
    r"(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d{4}[-/]\d\d?\b|\d\d?/\d{4}|\d{4}-?Q[1-4]|\d{8}T\d"
    rf"|(?:\d\d?[- ])?{_MONTH}[- ]\d+(?:, \d{{4}})?)"
)
_CLOCK = r"\d+:\d\d"
_OFFSET = r"(?<=\d) ?(?:Z|UTC|[-+]\d\d:?\d\d)$"
_UNITS = {"ns": "ns", "us": "us", "µs": "us", "ms": "ms", "s": "s", "sec": "s", "second": "s"}
_UNITS |= {"min": "min", "minute": "min", "h": "h", "hr": "h", "hour": "h", "d": "day"}
_UNITS |= {"day": "day", "week": "week", "month": "month", "yr": "year", "year": "year"}
_TIME_WORDS = {"time", "timestamp", "date", "datetime", "zeit", "datum", "temps", "tiempo", "fecha"}
_COUNT_WORDS = {"t", "sample", "frame", "step", "index", "elapsed", "epoch", "generation"}
_CALENDAR_PARTS = ("year", "month", "day", "hour", "minute", "second")


def _words(heading: str) -> list[str]:
    words = re.findall(r"[^\W_]+", heading.lower())
    return [word.removesuffix("s") if len(word) > 2 and word != "temps" else word for word in words]


def names_time(heading: str) -> bool:
    """Say whether a heading such as ``Time (s)``, ``t`` or ``days`` suggests time."""
    first = "".join(_words(heading)[:1])
    return first in _TIME_WORDS | _COUNT_WORDS or (first in _UNITS and len(first) > 2)


def time_unit(table: Table, name: str) -> str:
    """Return the unit that the heading or the units row gives, if any."""
    words = _words(f"{name} {table.units.get(name, '')}")
    return next((_UNITS[word] for word in reversed(words) if word in _UNITS), "")


def ticks_evenly(table: Table, name: str) -> bool:
    """Say whether a column moves like a clock, allowing for a few restarts, repeats and gaps."""
    if not table.is_numeric(name) or len(table.frame) < 3:
        return False
    values = table.frame[name].to_numpy(np.float64, na_value=np.nan)[:10_000]
    steps = np.diff(values[np.isfinite(values)])
    usual = np.median(steps) if steps.size else 0
    if usual == 0:
        return False
    return bool(
        np.mean(np.abs(steps / usual - 1) < 0.2) > 0.8 and np.mean(steps / usual <= 0) < 0.1
    )


def find_time(table: Table, free: list[str]) -> list[str]:
    """Return the columns among ``free`` that give the time; none if the rows are only counted."""
    if parts := _calendar_columns(table, free):
        return parts
    dates = [k for k in free if table.frame[k].dtype.kind in "mM" or _starts_with(table, k, DATE)]
    clocks = [name for name in free if _starts_with(table, name, _CLOCK)]
    if dates and _changes(table, dates[0]) + len(clocks):
        return dates[:1] + clocks[:1]
    if clocks or len(table.names) == 1:
        return clocks[:1]
    named = [name for name in free if names_time(name) and _could_be_time(table, name)]
    if named:  # A column with real times is better than a count of samples.
        return [min(named, key=lambda name: _words(name)[0] in _COUNT_WORDS - {"t"})]
    first = next((name for name in table.names if not table.holds_words(name)), None)
    if first not in free:
        return []
    if ticks_evenly(table, first):
        return [first]
    if (
        len(table.frame) >= 20
        and table.is_numeric(first)
        and (table.frame[first].diff()[1:] > 0).all()
    ):
        raise DataError(
            f"Column {first!r} always increases, but unevenly, so it could be time or a signal. "
            f"Pass {option('time', repr(first))} or --time none."
        )
    return []


def read_time(
    table: Table, names: list[str], day_first: bool | None
) -> tuple[np.ndarray, tzinfo | None]:
    """Read time as float64, ``timedelta64`` or ``datetime64``; dates with a zone are in UTC."""
    name, column = names[0], table.frame[names[0]]
    if len(names) > 1 and table.is_numeric(name):
        return _from_parts(table, names), None
    if len(names) == 1 and column.dtype.kind == "m":
        return column.to_numpy(), None
    if len(names) == 1 and column.dtype.kind == "M":
        return _without_zone(column)
    if _starts_with(table, name, _CLOCK):
        clock = table.text(name).str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
        return pd.to_timedelta(clock, errors="coerce").to_numpy(), None
    if _starts_with(table, name, DATE):
        text = table.text(name)
        for other in names[1:]:
            text = text + " " + table.text(other)
        return _parse_dates(text, day_first)
    values = table.numbers(name)
    if ((values >= 1700_01_01) & (values <= 2200_12_31) & (values % 1 == 0)).all():
        dates = pd.to_datetime(values.astype(int).astype(str), format="%Y%m%d", errors="coerce")
        if not dates.hasnans:
            return dates.to_numpy(), None
    return values, None


def _changes(table: Table, name: str) -> bool:
    return len(table.frame) == 1 or bool((table.frame[name] != table.frame[name].iloc[0]).any())


def _starts_with(table: Table, name: str, pattern: str) -> bool:
    cells = table.frame[name].head(20).dropna().head(3)
    return not table.is_numeric(name) and any(re.match(pattern, str(c).strip()) for c in cells)


def _could_be_time(table: Table, name: str) -> bool:
    """Trust "time"; "T" may be a temperature and "sample" a label, so they must advance."""
    words = _words(name)
    bare = set(words[1:]) <= set(_UNITS)
    if words[0] in _TIME_WORDS and bare:
        return True
    if not table.is_numeric(name):
        return not table.holds_words(name) and _changes(table, name)
    if words[0] not in _TIME_WORDS and (not bare or (words[0] == "t" and name[0] == "T")):
        return ticks_evenly(table, name)
    signs = np.sign(table.frame[name].astype(float).diff().dropna())
    if words[0] in _UNITS:  # Days repeat where several recordings share them.
        signs = signs[signs != 0]
    return len(table.frame) == 1 or abs(signs.mean()) > 0.7


def _calendar_columns(table: Table, free: list[str]) -> list[str]:
    """Find year, month and finer columns by heading, or a leading year and month by value."""
    by_word = {" ".join(_words(name)): name for name in free}
    parts = []
    for part in _CALENDAR_PARTS:
        if part not in by_word:
            break
        parts.append(by_word[part])
    if len(parts) > 1:
        return parts
    if len(free) > 2 and len(table.frame) > 12 and all(map(table.is_numeric, free[:2])):
        year, month = (table.frame[name].astype(float) for name in free[:2])
        if (
            set(month.head(1000)) == set(range(1, 13))
            and abs((12 * year + month).diff().median()) == 1
        ):
            return free[:2] if year.between(1000, 3000).all() else []
    return []


def _from_parts(table: Table, names: list[str]) -> np.ndarray:
    if len(names) > len(_CALENDAR_PARTS):
        raise DataError(f"Time takes at most these columns: {', '.join(_CALENDAR_PARTS)}.")
    parts = {"day": np.ones(len(table.frame))}
    for part, name in zip(_CALENDAR_PARTS, names, strict=False):
        if part == "month" and table.holds_words(name):
            parts[part] = pd.to_datetime(
                table.text(name).str[:3], format="%b", errors="coerce"
            ).dt.month.to_numpy()
        else:
            parts[part] = table.numbers(name)
    dates = pd.to_datetime(pd.DataFrame(parts), errors="coerce").to_numpy()
    return dates.astype("M8[M]") if len(names) == 2 else dates


def _without_zone(dates: pd.Series) -> tuple[np.ndarray, tzinfo | None]:
    if dates.dt.tz is None or _daily_or_slower(dates):
        return dates.dt.tz_localize(None).to_numpy(), None
    return dates.dt.tz_convert(None).to_numpy(), dates.dt.tz


def _daily_or_slower(dates: pd.Series) -> bool:
    """Such samples follow the wall clock: a day is one step even when it has 23 hours."""
    return bool(dates.drop_duplicates().diff().abs().median() >= pd.Timedelta(hours=23))


def _parse_dates(text: pd.Series, day_first: bool | None) -> tuple[np.ndarray, tzinfo | None]:
    first = next(iter(text.dropna()), "")
    if re.match(r"\d\d?[-/.]\d\d?[-/.]\d\d", first):
        return _parse_day_and_month(text, day_first)
    if re.fullmatch(rf"{_MONTH}-\d\d", first):  # As spreadsheets show months.
        return pd.to_datetime(text, format="%b-%y", errors="coerce").to_numpy("M8[M]"), None
    layout = "ISO8601" if re.match(r"\d{4}\D\d(?!.*[AaPp][Mm]$)", first) else "mixed"
    dates = pd.to_datetime(text, format=layout, utc=True, errors="coerce")
    if re.fullmatch(r"\d{4}[-/]\d\d?", first):
        return dates.dt.tz_convert(None).to_numpy().astype("M8[M]"), None
    if not re.search(_CLOCK + ".*" + _OFFSET, first) or dates.hasnans:
        return dates.dt.tz_convert(None).to_numpy(), None
    if _daily_or_slower(dates):
        return _parse_dates(text.str.replace(_OFFSET, "", regex=True), day_first)
    return dates.dt.tz_convert(None).to_numpy(), pd.Timestamp(text[dates.idxmax()]).tzinfo


def _parse_day_and_month(
    text: pd.Series, day_first: bool | None
) -> tuple[np.ndarray, tzinfo | None]:
    """Try both orders; keep the one that gives real dates, or else the one with even steps."""
    parts = text.str.extract(r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)(.*)")
    year = parts[2].str.replace(r"^([0-5]\d)$", r"20\1", regex=True)
    year = year.str.replace(r"^(\d\d)$", r"19\1", regex=True)
    orders = {True: [(1, 0)], False: [(0, 1)], None: [(1, 0), (0, 1)]}[day_first]
    readings = [
        _parse_dates(
            (year + "-" + parts[month] + "-" + parts[day] + parts[3]).fillna("0000-00-00"), None
        )
        for month, day in orders
    ]

    def merit(dates: np.ndarray) -> tuple[int, bool]:
        if unreadable := int(np.isnat(dates).sum()):
            return -unreadable, False
        time = count_dates(np.unique(dates))[0]
        rows = grid_rows(time, typical_step(time))
        # Twelve samples or fewer are even either way: days of a month, or months of a year.
        return 0, rows is not None and rows[-1] < 2 * len(time)

    merits = [merit(dates) for dates, _ in readings]
    differ = readings[0][0] != readings[-1][0]
    if len(readings) == 2 and merits[0] == merits[1] and merits[0][0] == 0 and differ.any():
        raise DataError(
            f"The date {text.iloc[differ.argmax()]!r} could have its day or its month first. Pass "
            "--day-first or --month-first (day_first= in tauflow.read)."
        )
    return readings[merits.index(max(merits))]
