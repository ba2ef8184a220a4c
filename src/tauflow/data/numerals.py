"""Numbers as people write them: decimal marks, thousands, currencies and accountants' negatives."""

import functools
import math
import re
from collections.abc import Iterable, Sequence

MISSING = {"", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nd", "n.d.", "missing", "<na>"}
MISSING |= {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "#n/a", "#na", "nat", "\\n"}
MISSING |= {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
PLAIN = {m: rf"[-+]?(?:[0-9]+(?:[{m}][0-9]*)?|[{m}][0-9]+)(?:[eE][-+]?[0-9]+)?" for m in ".,"}
CURRENCY = re.compile(r"\s*([A-Z]{0,2}\$|[£¤¥￡￥\u20a0-\u20c0])\s*")
_OTHER = {".": ",", ",": "."}
# The middle groups have two digits in India.
_GROUPED = r"[-+]?[1-9]\d{0,2}(?:([%s' ])\d{3}(?:\1\d{3})*|(?:%s\d\d)+%s\d{3})(?:[%s]\d*)?"
_NUMBER = {
    mark: re.compile(PLAIN[mark] + "|" + _GROUPED % (other, *[re.escape(other)] * 2, mark))
    for mark, other in _OTHER.items()
}
_NEGATIVE = re.compile(r"^\((.*)\)$|^(.*\d)-$")
# Unicode's own folding would also turn 10² into 102.
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}
_TO_ASCII |= str.maketrans("\u2212\u2019\xa0\u2009\u202f", "-'   ")


def read_number(cell: str, mark: str | None) -> float | None:
    """Read a cell by its decimal mark. Without one, a point serves, and 1,234 is no number.

    Examples
    --------
    >>> read_number("($1,234.50)", "."), read_number("1 234,5", ","), read_number("1,5", ".")
    (-1234.5, 1234.5, None)
    """
    bare = _bare(cell)
    if not _NUMBER[mark or "."].fullmatch(bare) or (mark is None and is_open(cell, ",")):
        return None
    return float(re.sub(f"[{_OTHER[mark or '.']}' ]", "", bare).replace(",", "."))


def is_number(cell: str) -> bool:
    return bool(_marks(cell))


def is_open(cell: str, sign: str) -> bool:
    """Say whether this comma or point could mark either decimals or thousands."""
    return sign in cell and len(_marks(cell)) == 2


def shown_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that most cells demand, if any do."""
    votes = [marks for cell in cells if len(marks := _marks(cell)) == 1]
    return max(".,", key=votes.count) if votes else None


def groups_thousands(cells: Sequence[str], sign: str) -> bool:
    """Say whether cells such as 1,230 stand beside 987. Decimals would be 1,23, or else 987,000."""
    padded = any(cell.endswith("0") and is_open(cell, sign) for cell in cells)
    return padded and any(re.fullmatch(r"-?\d{3}", _bare(cell)) for cell in cells)


def settle_mark(
    columns: Sequence[Sequence[str]], semicolons: bool = False, usual: str | None = None
) -> str | None:
    """Return the decimal mark for columns that do not show their own. None leaves it open."""
    marks = [shown_mark(column) for column in columns]
    shown = set(marks) - {None}
    silent = [column for column, mark in zip(columns, marks, strict=True) if mark is None]
    open_commas = any(is_open(cell, ",") for column in silent for cell in column)
    if shown == {","} or (open_commas and semicolons):
        return ","
    if shown == {"."}:  # Plain decimal points say nothing of what commas would mean elsewhere.
        return "." if any("," in c and is_number(c) for cells in columns for c in cells) else None
    if open_commas:
        return "." if any(groups_thousands(column, ",") for column in silent) else usual
    grouped = usual == "," or any(groups_thousands(column, ".") for column in silent)
    return "," if semicolons and grouped and not shown else None


def numeric_codes(codes: Sequence[str]) -> list[float]:
    """Return missing-value codes as numbers, with NaN for those that are words."""
    plain = [code.strip().replace(",", ".") for code in codes]
    return [float(code) if re.fullmatch(PLAIN["."], code) else math.nan for code in plain]


def _bare(cell: str) -> str:
    return _NEGATIVE.sub(r"-\1\2", CURRENCY.sub("", cell.translate(_TO_ASCII), count=1).strip())


@functools.lru_cache(maxsize=4096)  # A file's first cells are judged many times over.
def _marks(cell: str) -> str:
    """Return the decimal marks under which a cell is a number."""
    if cell.isascii() and cell.isdecimal():
        return ".,"
    bare = _bare(cell)
    marks = "".join(mark for mark, number in _NUMBER.items() if number.fullmatch(bare))
    # Dollars and pounds are not written to three places after a comma.
    return "." if marks == ".," and re.match(r"\W*[$£].*,", cell) else marks
