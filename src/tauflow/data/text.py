"""Find the table in a text file: its separator, its header, and where its samples start and end."""

import contextlib
import csv
import functools
import itertools
import re
from collections import Counter

import numpy as np
import pandas as pd

from ..errors import DataError
from .cells import read_cells, read_text
from .checks import check_dimensions
from .lines import Lines
from .numerals import MISSING, is_number, is_open, read_number, settle_mark, shown_mark
from .table import Table, option, unique_names
from .time_columns import names_time
from .written_dates import DATE, HALF_OF_DAY

_SEPARATORS = ("\t", ",", ";", "|", " ")
_LINES_EXAMINED = 200
_FEWEST_SUMMED = 10  # A few small counts may add up to the next by chance.
# Spreadsheet errors such as #N/A are cells, not comments. So is # as the heading of row numbers.
_COMMENT = re.compile(r'\s*"?(#(?!N/?A|[A-Z/0]+[!?]|"?[,;]"?\w)|%(?![,;\t])|//)+')
_MOMENT = re.compile(
    rf"{DATE}[^,;|\t]*$|\d+:\d\d[\d:.]*$|\d\d?[\d:.]*\s?{HALF_OF_DAY}$|{DATE},? \d[^,;|\t]*$"
)

_Rows = dict[int, list[str]]  # Cells by line index.


def parse_text(text: str, decimal: str | None = None, usual_decimal: str | None = None) -> Table:
    """Split delimited text into a table whose index holds line numbers.

    The usual decimal mark settles only what the text leaves open.
    """
    # Before the lines take memory. Those that may be titles do not count.
    check_dimensions(max(text.count("\n") - _LINES_EXAMINED, 1), 0, "The file")
    lines = Lines(text, _LINES_EXAMINED)
    comments = _blank_comments(lines.head)
    separator = _choose_separator(lines.head, decimal, usual_decimal)
    if any(line.count('"') % 2 for line in lines.head):
        _join_wrapped_cells(lines.head, separator)
    rows = _first_rows(lines.head, separator)
    if not any(map(_count_values, rows.values())):
        raise DataError(
            f"There are no numbers in the first {_LINES_EXAMINED} lines. Give a table with one row "
            "a sample: CSV, TSV, columns separated by spaces, .xlsx, .parquet or .npy."
        )
    width = Counter(len(row) for row in rows.values() if _count_values(row)).most_common(1)[0][0]
    start = _first_sample(rows, width)
    above = {k: row for k, row in rows.items() if k < start}
    if not above and start - 1 in comments:  # As numpy.savetxt writes its header.
        row = split_cells(comments[start - 1], separator)
        above = {start - 1: row} if len(row) == width else {}
    header, units, titles = _split_heading(above, width)
    typical = max((row for k, row in rows.items() if k >= start), key=_count_values)
    end = _end_of_samples(lines, separator, typical, start)
    samples = [row for k, row in rows.items() if start <= k < end]
    width = max(width, len(header))
    check_dimensions(end - start, width, "The file")

    columns = [[row[k] for row in samples if k < len(row)] for k in range(width)]
    mark = decimal or settle_mark(columns, separator == ";", usual_decimal)
    doubts = [] if decimal else _doubts_about_marks(columns, separator, mark, bool(header))
    # Row 0 fixes the width: a spare column takes a trailing separator or a cell too many.
    body = lines.encoded(start, end, separator.join(["nan"] * (width + 1)))
    try:
        frame = read_cells(body, separator, mark or ".", columns, end - start)
    except pd.errors.ParserError as error:
        cause = re.sub(r"(?<=line )\d+", lambda k: str(int(k[0]) + start - 1), str(error).strip())
        raise DataError(f"The rows do not form a table of {width} columns. {cause}.") from None
    frame.index += start
    frame = _whole_rows(frame, lines, separator, width)
    frame.columns = names = unique_names((header + [""] * width)[:width])

    @functools.cache
    def as_typed(name: str) -> pd.Series:
        cells = read_text(body, separator, names.index(name))
        return cells.set_axis(cells.index + start)

    table = Table(frame, "line", mark, dict(zip(names, units, strict=False)), doubts, as_typed)
    outside = *titles, *range(end, len(lines))
    if skipped := [k for k in outside if any(split_cells(lines[k], separator))]:
        numbers = ", ".join(str(k + 1) for k in skipped)
        table.notes.append(f"Skipped as titles or footers: line {numbers}.")
    if _ends_in_sums(table):
        table.notes.append(f"Skipped as totals of the rows above: {table.place(-1)}.")
        table.frame = frame.loc[: frame.iloc[:-1].last_valid_index()].copy()
    return table


def split_cells(line: str, separator: str) -> list[str]:
    line = line.replace("\t", " ").strip() if separator == " " else line
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _blank_comments(lines: list[str]) -> dict[int, str]:
    """Empty the lines that are comments, and return their text by line index."""
    comments = {}
    for k, line in enumerate(lines):
        if mark := _COMMENT.match(line):
            comments[k], lines[k] = line[mark.end() :], ""
    return comments


def _first_rows(lines: list[str], separator: str) -> _Rows:
    rows = (split_cells(line, separator) for line in lines[:_LINES_EXAMINED])
    return {k: row for k, row in enumerate(rows) if any(row)}


def _join_wrapped_cells(lines: list[str], separator: str) -> None:
    """Put a row whose quoted cells hold line breaks on its first line, and blank the others."""
    reader, first = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True), 0
    with contextlib.suppress(csv.Error):  # A stray quote, as in a title, wraps nothing.
        for _ in reader:
            end = reader.line_num
            if end > first + 1:
                lines[first:end] = [" ".join(lines[first:end])] + [""] * (end - first - 1)
            first = end


def _count_values(row: list[str]) -> int:
    return sum(is_number(cell) or bool(_MOMENT.match(cell)) for cell in row)


def _count_words(row: list[str]) -> int:
    return sum(cell.lower() not in MISSING for cell in row) - _count_values(row)


def _choose_separator(lines: list[str], decimal: str | None, usual_decimal: str | None) -> str:
    """Take the separator that yields the most numbers and dates, then the fewest other cells."""
    splits = {mark: list(_first_rows(lines, mark).values()) for mark in _SEPARATORS}

    def merit(mark: str) -> tuple[int, int]:
        rows = [row for row in splits[mark] if _count_values(row)]
        return sum(map(_count_values, rows)), -sum(map(_count_words, rows))

    best = max(_SEPARATORS[:-1], key=merit)
    # Dates and labels contain spaces, so spaces separate only where nothing else does the job.
    last = [row for row in splits[best] if _count_values(row)][-10:]
    spaced = [cell for row in last for cell in row if re.fullmatch(r"[-+\d.,eE]+(\s+\S+)+", cell)]
    # Under a heading of its own, 1 234 is one number.
    headed = bool(last) and any(_count_words(row) == len(last[-1]) > 1 for row in splits[best])
    if any(not (_MOMENT.match(cell) or (headed and is_number(cell))) for cell in spaced):
        best = max([best, " "] if headed else [" ", best], key=merit)
    elif 2 * sum(len(row) > 1 for row in last) <= len(last):
        best = max(best, " ", key=merit)
    # One heading over lines such as 1,5 means one column with decimal commas.
    headings = [row for row in splits[","] if not _count_values(row)]
    alone = usual_decimal == ","
    if headings:
        alone = len(headings[-1]) == 1 == _count_words(headings[-1])
    if best == "," and (alone or decimal == ",") and all(map(_count_values, splits[";"][-2:])):
        return ";"
    return best


def _first_sample(rows: _Rows, width: int) -> int:
    """Find the first run of lines that are shaped like the lines further down."""
    full = [row for row in rows.values() if _count_values(row) and len(row) == width]
    labels = min(map(_count_words, full[len(full) // 2 :]))

    def is_sample(row: list[str]) -> bool:
        values = _count_values(row)
        if not labels and names_time(row[0]):  # The other headings may be depths or wavelengths.
            return False
        if values == 0:
            is_units = width > 1 and "-" in row  # Columns that have no unit.
            return _count_words(row) == 0 and not is_units
        return 2 * len(row) > width and _count_words(row) - labels <= values

    lines, fits = list(rows), [is_sample(row) for row in rows.values()]
    for position, line in enumerate(lines):
        # Settings such as "Rate,100" fit too, but words lead them and a header follows them.
        is_setting = _count_words(rows[line]) > labels and any(
            _count_words(rows[k]) > labels and not _count_values(rows[k])
            for k in lines[position:][:30]
        )
        if fits[position] and not is_setting:
            return line
    raise DataError("No line looks like a row of samples. Give a table with one row a sample.")


def _split_heading(above: _Rows, width: int) -> tuple[list[str], list[str], list[int]]:
    """Sort the lines above the samples into header, units and titles."""
    lines = [k for k, row in above.items() if set("".join(row)) - set("-=")]

    def has_names(line: int) -> bool:  # The heading of an index may be absent.
        return _count_words(above[line]) > 0 and len(above[line]) >= width - (width > 2)

    # Loggers put names, units, and then how each column was averaged.
    if len(lines) > 2 and width > 1 and not any(_count_values(above[k]) for k in lines[-3:]):
        names, units, third = (above[k] for k in lines[-3:])
        is_full = _count_words(names) == width == len(units)
        if is_full and names_time(names[0]) and not any(map(names_time, units[:1] + third)):
            return names, units, lines[:-3] + lines[-1:]
    if len(lines) > 1 and width > 1 and has_names(lines[-2]):
        first, second = above[lines[-2]], above[lines[-1]]
        fuller = sum(map(bool, first)) >= sum(map(bool, second))
        timed = any(map(names_time, first)) or not any(map(names_time, second))
        if fuller and timed and not _count_values(first):
            # With numbers in it, the second may be a damaged sample, so the user is told.
            return first, second, lines[:-2] + lines[-1:] * bool(_count_values(second))
    if lines and has_names(lines[-1]):
        return above[lines[-1]], [], lines[:-1]
    return [], [], lines


def _end_of_samples(lines: Lines, separator: str, typical: list[str], start: int) -> int:
    """Step back over empty lines, notes and totals at the foot of the file."""
    for end in range(len(lines), start + 1, -1):
        row = split_cells(lines[end - 1], separator)
        if any(row):
            above = [split_cells(lines[k], separator) for k in range(max(end - 20, start), end - 1)]
            if not _is_footer(row, typical, above):
                return end
    return start + 1


def names_a_total(cell: str) -> bool:
    return bool(re.match(r"(?i)(total|sum|mean|average)\b", cell))


def _is_footer(row: list[str], typical: list[str], above: list[list[str]]) -> bool:
    values, usual_values = _count_values(row), _count_values(typical)
    is_labelled = any(other[:1] == row[:1] for other in above)
    if is_labelled and values >= max(usual_values - 1, 2):  # A recording may be called "total".
        return False
    stub = len(row) == 1 and len(typical) > 2
    caption = len(typical) > 1 and _count_words(row[:1]) > _count_words(typical[:1])
    prose = _count_words(row) > _count_words(typical) and not values
    total = names_a_total(row[0]) and not is_labelled
    return bool(stub or caption or prose or total)


def _ends_in_sums(table: Table) -> bool:
    """Say whether every cell of the last row is, up to rounding, the sum of those above it."""
    if len(table.frame) <= _FEWEST_SUMMED:
        return False
    stands_out = False
    for name, cell in table.frame.iloc[-1].dropna().items():
        if not (table.is_numeric(name) or is_number(str(cell))):
            return False
        try:
            values = np.nan_to_num(table.numbers(name))
        except DataError:  # Stray text counts for nothing here, and is judged later.
            cells = table.text(name).fillna("")
            values = np.array([read_number(cell, table.decimal) or 0.0 for cell in cells])
        above, last = values[:-1], values[-1]
        largest = np.abs(above).max()
        if abs(last - above.sum()) > max(1e-3 * abs(last), 0.05 * largest):
            return False
        # A sample may equal the sum too, in a series that doubles or that swings about zero.
        stands_out |= bool(abs(last) > 2.5 * largest)
    return stands_out


def _doubts_about_marks(
    columns: list[list[str]], separator: str, mark: str | None, has_header: bool
) -> list[str]:
    """Return notes on numbers that would mean something else under the other decimal mark."""
    points = [cell for own in columns if not shown_mark(own) for cell in own if is_open(cell, ".")]
    if points and mark == ",":
        return [f"The point in {points[0]!r} was read as marking thousands, not decimals."]
    if points and separator == ";" and "." not in map(shown_mark, columns):
        return [
            f"The point in {points[0]!r} was read as a decimal mark. If it marks thousands, pass "
            f"{option('decimal', ',')}."
        ]
    if separator == "," and not has_header:
        lines = [",".join(filter(None, row)) for row in itertools.zip_longest(*columns)]
        if lines and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in lines) and "," in lines[0]:
            return [
                f"{lines[0]!r} was read as two columns. If it is one number, pass "
                f"{option('decimal', ',')}."
            ]
    return []


def _whole_rows(frame: pd.DataFrame, lines: Lines, separator: str, width: int) -> pd.DataFrame:
    """Refuse rows that have too many cells or too few, and drop blank lines."""
    spare = frame.pop(width)
    for line in frame.index[spare.notna() | (frame[width - 1].isna() & (separator == " "))]:
        cells = split_cells(lines[line - 1], separator)
        if cells and len(cells) != width:
            raise DataError(
                f"Line {line} has {len(cells)} fields, where the table has {width}. Give every "
                "row each column, with NaN for a missing value."
            )
    empty = frame.index[frame.isna().all(axis=1)]
    blank = [line for line in empty if not lines[line - 1].strip()]
    # In a single column a blank line is how a spreadsheet saves an empty cell.
    if blank and (width > 1 or 2 * len(blank) + 1 >= len(frame)):
        return frame.drop(index=blank)
    return frame
