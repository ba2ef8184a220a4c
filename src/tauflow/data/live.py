"""Read samples line by line, as they arrive."""

import itertools
import math
import re
from collections.abc import Iterable, Iterator

import pandas as pd

from ..errors import DataError
from .layout import Layout
from .numerals import MISSING, numeric_codes, read_number, settle_mark, shown_mark
from .table import Table, unique_names
from .text import names_a_total, split_cells

_MOST_TITLES = 10


def read_live(file: Iterable[str], layout: Layout) -> Iterator[list[float]]:
    """Yield the values of a model's signals and inputs, for each line of CSV after the header."""
    lines = enumerate(file, 1)
    table, separator = _header(lines, layout.names)
    places = [table.names.index(name) for name in table.find(layout.names)]
    times = [table.names.index(name) for name in table.find_all(layout.usual.time, table.names)]
    labelled = table.names[0] in table.find_all(layout.conventions.group, table.names)
    codes = layout.conventions.missing
    coded, usual = set(numeric_codes(codes)), layout.conventions.decimal

    def number(cell: str, line: int) -> float:
        if cell.lower() in MISSING or cell in codes:
            return math.nan
        mark = shown_mark([cell]) or settle_mark([[cell]], separator == ";", usual)
        if (value := read_number(cell, mark)) is None:
            raise DataError(
                f"Line {line} holds {cell[:40]!r}, which is not a number with one reading. Correct "
                "it, or leave the cell empty if the value is missing."
            )
        return math.nan if value in coded else value

    for line, text in lines:
        cells = split_cells(text, separator)
        cells += [""] * len(table.names)
        if names_a_total(cells[0]) and not labelled:  # A recording may be called "total".
            continue
        # Where there are times, a row with no number at all is empty or holds the units.
        if text.strip() and (not times or any(re.search(r"\d", cells[k]) for k in times + places)):
            yield [number(cells[place], line) for place in places]


def _header(lines: Iterator[tuple[int, str]], names: tuple[str, ...]) -> tuple[Table, str]:
    """Read on to the line that names the columns. Returns them, and what separates them."""
    absent = list(names)
    for _, text in itertools.islice(lines, _MOST_TITLES):
        separator = max(",;\t", key=text.count)
        table = Table(pd.DataFrame(columns=unique_names(split_cells(text, separator))))
        absent = min(absent, [name for name in names if table.lookup(name) is None], key=len)
        if not absent:
            return table, separator
    raise DataError(f"The header must name the columns, and lacks {absent}.")
