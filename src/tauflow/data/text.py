"""Find the table in a text file: its separator, its header, and where its samples start and end."""

import contextlib
import csv
import io
import re
from collections import Counter

import numpy as np
import pandas as pd

from ..errors import DataError
from .checks import check_dimensions
from .stamps import DATE
from .table import MISSING, NUMBER, Table, option, unique_names
from .time_columns import names_time

_SEPARATORS = ("\t", ",", ";", "|", " ")
_LINES_EXAMINED = 200
_FEWEST_SUMMED = 10  # A few small counts may add up to the next by chance.
# Spreadsheet errors such as #N/A are cells, not comments. So is # as the heading of row numbers.
_COMMENT = re.compile(r'\s*"?(#(?!N/?A|[A-Z/0]+[!?]|"?[,;]"?\w)|%(?![,;\t])|//)+')
_VALUE = re.compile(rf"{NUMBER['.']}$|{NUMBER[',']}$|{DATE}[^,;|\t]*$|\d+:\d\d[\d:.]*$")

_Rows = dict[int, list[str]]  # Cells by line index.


def parse_text(text: str, decimal: str | None = None, usual_decimal: str | None = None) -> Table:
    """Split delimited text into a table whose index holds line numbers.

    The usual decimal mark settles only what the text leaves open.
    """
    # Before the lines take memory. Those that may be titles do not count.
    check_dimensions(max(text.count("\n") - _LINES_EXAMINED, 1), 0, "The file")
    lines = text.splitlines()
    comments = _blank_comments(lines) if any(mark in text for mark in ("#", "%", "//")) else {}
    separator = _choose_separator(lines, decimal, usual_decimal)
    if '"' in text and any(line.count('"') % 2 for line in lines):
        _join_wrapped_cells(lines, separator)
    rows = _first_rows(lines, separator)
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

    doubts = [] if decimal else _doubts_about_marks(samples, separator, bool(header))
    decimal = decimal or _decimal_mark(samples, separator == ";" or usual_decimal == ",")
    frame = _read_cells(lines, start, end, separator, decimal, width)
    frame.columns = unique_names((header + [""] * width)[:width])
    table = Table(frame, "line", decimal, dict(zip(frame.columns, units, strict=False)), doubts)
    outside = *titles, *range(end, len(lines))
    if skipped := [k for k in outside if any(split_cells(lines[k], separator))]:
        numbers = ", ".join(str(k + 1) for k in skipped)
        table.notes.append(f"Skipped as titles or footers: line {numbers}.")
    if _ends_in_sums(frame, decimal):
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
    return sum(bool(_VALUE.match(cell)) for cell in row)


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
    run_together = any(
        re.fullmatch(r"[-+\d.,eE]+(\s+\S+)+", cell) and not _VALUE.match(cell)
        for row in last
        for cell in row
    )
    if run_together or 2 * sum(len(row) > 1 for row in last) <= len(last):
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
            return first, second, lines[:-2]
    if lines and has_names(lines[-1]):
        return above[lines[-1]], [], lines[:-1]
    return [], [], lines


def _end_of_samples(lines: list[str], separator: str, typical: list[str], start: int) -> int:
    """Step back over empty lines, notes and totals at the foot of the file."""
    for end in range(len(lines), start + 1, -1):
        row = split_cells(lines[end - 1], separator)
        if any(row):
            above = [split_cells(line, separator) for line in lines[max(end - 20, start) : end - 1]]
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


def _ends_in_sums(frame: pd.DataFrame, decimal: str) -> bool:
    """Say whether every cell of the last row is, up to rounding, the sum of those above it."""
    if len(frame) <= _FEWEST_SUMMED:
        return False
    stands_out = False
    for name, cell in frame.iloc[-1].dropna().items():
        column = frame[name]
        if column.dtype.kind not in "iuf":
            if not re.fullmatch(NUMBER[decimal], str(cell).strip()):
                return False
            column = pd.to_numeric(column.astype(str).str.replace(decimal, "."), errors="coerce")
        values = np.nan_to_num(column.to_numpy(np.float64), posinf=0, neginf=0)
        above, last = values[:-1], values[-1]
        largest = np.abs(above).max()
        if abs(last - above.sum()) > max(1e-3 * abs(last), 0.05 * largest):
            return False
        # A sample may equal the sum too, in a series that doubles or that swings about zero.
        stands_out |= bool(abs(last) > 2.5 * largest)
    return stands_out


def _decimal_mark(samples: list[list[str]], expect_commas: bool) -> str:
    cells = [cell for row in samples for cell in row]
    commas = [cell for cell in cells if "," in cell and re.fullmatch(NUMBER[","], cell)]
    points = [cell for cell in cells if "." in cell and re.fullmatch(NUMBER["."], cell)]
    if len(commas) <= len(points):
        return "."
    if not expect_commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        raise DataError(
            f"The comma in {commas[0]!r} could mark decimals or thousands. For decimals pass "
            f"{option('decimal', ',')}; otherwise save the file without thousands separators."
        )
    return ","


def _doubts_about_marks(samples: list[list[str]], separator: str, has_header: bool) -> list[str]:
    """Return notes on numbers that mean something else where the decimal mark is a comma."""
    if separator == ";":
        points = [cell for row in samples for cell in row if re.fullmatch(r"-?\d*\.\d+", cell)]
        if points and all(re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", cell) for cell in points):
            return [
                f"The point in {points[0]!r} was read as a decimal mark. If it marks thousands, "
                "save the file without thousands separators."
            ]
    if separator == "," and not has_header:
        lines = [",".join(row) for row in samples]
        if lines and all(re.fullmatch(r"-?\d+(,\d+)?", line) for line in lines) and "," in lines[0]:
            return [
                f"{lines[0]!r} was read as two columns. If it is one number, pass "
                f"{option('decimal', ',')}."
            ]
    return []


def _read_cells(
    lines: list[str], start: int, end: int, separator: str, decimal: str, width: int
) -> pd.DataFrame:
    # One spare column takes a trailing separator, and shows up rows that are too long.
    padding = separator.join(["nan"] * (width + 1))
    try:
        frame = pd.read_csv(
            io.BytesIO("\n".join([padding, *lines[start:end], ""]).encode()),
            sep=r"\s+" if separator == " " else separator,
            header=None,
            decimal=decimal,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
        ).iloc[1:]
    except pd.errors.ParserError as error:
        cause = re.sub(r"(?<=line )\d+", lambda k: str(int(k[0]) + start - 1), str(error).strip())
        raise DataError(f"The rows do not form a table of {width} columns. {cause}.") from None
    frame.index += start
    suspects = frame.index[frame[width].notna() | (frame[width - 1].isna() & (separator == " "))]
    for line in suspects:
        cells = split_cells(lines[line - 1], separator)
        if cells and len(cells) != width:
            raise DataError(
                f"Line {line} has {len(cells)} fields, where the table has {width}. Give every "
                "row each column, with NaN for a missing value."
            )
    empty = frame.index[frame.isna().all(axis=1)]
    blank = [line for line in empty if not lines[line - 1].strip()]
    # In a single column a blank line is how a spreadsheet saves an empty cell.
    if width > 1 or 2 * len(blank) + 1 >= len(frame):
        frame = frame.drop(index=blank)
    return frame.drop(columns=width)
