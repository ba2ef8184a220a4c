"""Find which of a table's columns give the time, and in what unit."""

import itertools
import re
from collections.abc import Sequence

import numpy as np

from ..errors import DataError
from .stamps import (
    CALENDAR_PARTS,
    holds_clock_times,
    holds_dates,
    holds_halves_of_day,
    names_day_of_year,
)
from .table import Table, option

_UNITS = {"ns": "ns", "us": "us", "µs": "us", "ms": "ms", "s": "s", "sec": "s", "second": "s"}
_UNITS |= {"min": "min", "minute": "min", "h": "h", "hr": "h", "hour": "h", "d": "day"}
_UNITS |= {"day": "day", "week": "week", "month": "month", "yr": "year", "year": "year"}
_TIME_WORDS = {"time", "timestamp", "date", "datetime", "zeit", "datum", "temps", "tiempo", "fecha"}
_COUNT_WORDS = {"t", "sample", "frame", "step", "index", "elapsed", "epoch", "generation"}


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
    ratios = steps / usual
    return bool(np.mean(np.abs(ratios - 1) < 0.2) > 0.8 and np.mean(ratios <= 0) < 0.1)


def find_time(table: Table, free: list[str], usual: Sequence[str] = ()) -> list[str]:
    """Return the columns among ``free`` that give the time; none if the rows are only counted.

    The ``usual`` ones are taken if the table has them.
    """
    dates = [name for name in free if holds_dates(table, name)]
    clock = [name for name in free if holds_clock_times(table, name)][:1]
    if clock:  # Where spaces separate the columns, AM and PM are one.
        clock += [name for name in free if holds_halves_of_day(table, name)][:1]
    if known := table.find_all(usual, free):
        needs_clock = len(known) == 1 and known[0] in dates and not table.frame[known[0]].is_unique
        return known + clock if needs_clock else known
    if parts := _calendar_columns(table, free):
        return parts
    if dates and _changes(table, dates[0]) + len(clock):
        return dates[:1] + clock
    if clock or len(table.names) == 1:
        return clock
    named = [name for name in free if names_time(name) and _could_be_time(table, name)]
    if named:  # A column with real times is better than a count of samples.
        counting = _COUNT_WORDS - {"t"}
        return [min(named, key=lambda k: _words(k)[0] in counting and not time_unit(table, k))]
    first = next((name for name in table.names if not table.holds_words(name)), None)
    if first not in free:
        return []
    if ticks_evenly(table, first):
        return [first]
    rises = table.is_numeric(first) and (table.frame[first].diff().iloc[1:] > 0).all()
    if rises and len(table.frame) >= 20:
        raise DataError(
            f"Column {first!r} always increases, but unevenly, so it could be time or a signal. "
            f"Pass {option('time', repr(first))} or --time none."
        )
    return []


def _changes(table: Table, name: str) -> bool:
    return len(table.frame) == 1 or bool((table.frame[name] != table.frame[name].iloc[0]).any())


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
    parts = [by_word[part] for part in itertools.takewhile(lambda p: p in by_word, CALENDAR_PARTS)]
    if len(parts) > 1:
        return parts
    if parts and (days := list(filter(names_day_of_year, free))):
        return parts + days[:1]
    if len(free) > 2 and len(table.frame) > 12 and all(map(table.is_numeric, free[:2])):
        year, month = (table.frame[name].astype(float) for name in free[:2])
        has_every_month = set(month.head(1000)) == set(range(1, 13))
        if has_every_month and abs((12 * year + month).diff().median()) == 1:
            return free[:2] if year.between(1000, 3000).all() else []
    return []
