"""Read samples line by line, as they arrive."""

import math
from collections.abc import Iterable, Iterator

import pandas as pd

from ..errors import DataError
from .layout import Layout
from .table import MISSING, Table, numeric_codes, unique_names
from .text import split_cells


def read_live(file: Iterable[str], layout: Layout) -> Iterator[list[float]]:
    """Yield the values of a model's signals and inputs, for each line of CSV after the header."""
    lines = iter(file)
    header = next(lines, "")
    separator = max(",;\t", key=header.count)
    table = Table(pd.DataFrame(columns=unique_names(split_cells(header, separator))))
    if absent := [name for name in layout.names if table.lookup(name) is None]:
        raise DataError(f"The first line must name the columns, and lacks {absent}.")
    places = [table.names.index(name) for name in table.find(layout.names)]
    codes = layout.conventions.missing
    coded, commas = set(numeric_codes(codes)), separator == ";" or layout.conventions.decimal == ","

    def number(cell: str, line: int) -> float:
        if cell.lower() in MISSING or cell in codes:
            return math.nan
        try:
            value = float(cell.replace(",", ".") if commas else cell)
        except ValueError:
            raise DataError(
                f"Line {line} holds {cell[:40]!r}, which is not a number. Leave the cell empty if "
                "the value is missing."
            ) from None
        return math.nan if value in coded else value

    for line, text in enumerate(lines, 2):
        if text.strip():
            cells = split_cells(text, separator) + [""] * len(table.names)
            yield [number(cells[place], line) for place in places]
