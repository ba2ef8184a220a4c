"""Numbers as people write them: decimal marks, thousands, currencies and accountants' negatives."""

import functools
import math
import re
from collections.abc import Iterable, Sequence

MISSING = {"", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nd", "n.d.", "missing", "<na>"}
MISSING |= {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "#n/a", "#na", "nat", "\\n"}
MISSING |= {"#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
PLAIN = {m: rf"[-+]?(?:[0-9]+(?:[{m}][0-9]*)?|[{m}][0-9]+)(?:[eE][-+]?[0-9]+)?" for m in ".,"}
# ISO 4217, less ALL, CUP, GEL, KGS and TOP, which are likelier to be labels or units.
_CODES = (
    "AED|AFN|AMD|ANG|AOA|ARS|AUD|AWG|AZN|BAM|BBD|BDT|BGN|BHD|BIF|BMD|BND|BOB|BRL|BSD|BTN|BWP|BYN|"
    "BZD|CAD|CDF|CHF|CLP|CNY|COP|CRC|CVE|CZK|DJF|DKK|DOP|DZD|EGP|ERN|ETB|EUR|FJD|FKP|GBP|GHS|GIP|"
    "GMD|GNF|GTQ|GYD|HKD|HNL|HTG|HUF|IDR|ILS|INR|IQD|IRR|ISK|JMD|JOD|JPY|KES|KHR|KMF|KPW|KRW|KWD|"
    "KYD|KZT|LAK|LBP|LKR|LRD|LSL|LYD|MAD|MDL|MGA|MKD|MMK|MNT|MOP|MRU|MUR|MVR|MWK|MXN|MYR|MZN|NAD|"
    "NGN|NIO|NOK|NPR|NZD|OMR|PAB|PEN|PGK|PHP|PKR|PLN|PYG|QAR|RON|RSD|RUB|RWF|SAR|SBD|SCR|SDG|SEK|"
    "SGD|SHP|SLE|SOS|SRD|SSP|STN|SVC|SYP|SZL|THB|TJS|TMT|TND|TRY|TTD|TWD|TZS|UAH|UGX|USD|UYU|UZS|"
    "VES|VND|VUV|WST|XAF|XCD|XCG|XOF|XPF|YER|ZAR|ZMW|ZWG"
)
_CODE = rf"(?<![A-Za-z])(?=[A-Z]{{3}})(?:{_CODES})(?![A-Za-z]|-?\d+$)"  # CHF01 is a label.
CURRENCY = re.compile(rf"\s*([A-Z]{{0,2}}\$|[£¤¥￡￥\u20a0-\u20c0]|{_CODE})\s*")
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
    """Read a cell by its decimal mark. Without one, an ambiguous cell is no number.

    Examples
    --------
    >>> read_number("($1,234.50)", "."), read_number("1 234,5", ","), read_number("1,5", ".")
    (-1234.5, 1234.5, None)
    """
    bare = _bare(cell)
    if not _NUMBER[mark or "."].fullmatch(bare) or (mark is None and is_ambiguous(cell)):
        return None
    return float(re.sub(f"[{_OTHER[mark or '.']}' ]", "", bare).replace(",", "."))


def is_number(cell: str) -> bool:
    return bool(_marks(cell))


def is_open(cell: str, sign: str) -> bool:
    """Say whether this comma or point could mark either decimals or thousands."""
    return sign in cell and len(_marks(cell)) == 2


def is_ambiguous(cell: str) -> bool:
    """Say whether a cell needs a decimal mark, as 1,234 and 1.234 € do. A bare 1.234 does not."""
    return is_open(cell, ",") or _is_open_amount(cell)


def shown_mark(cells: Iterable[str]) -> str | None:
    """Return the decimal mark that most cells demand, if any do."""
    votes = [marks for cell in cells if len(marks := _marks(cell)) == 1]
    return max(".,", key=votes.count) if votes else None


def groups_thousands(cells: Sequence[str], sign: str) -> bool:
    """Say whether cells such as 1,230 stand beside 987. Decimals would be 1,23, or else 987,000."""
    # Amounts of money are always written to a fixed number of places.
    padded = any(is_open(c, sign) and (c.endswith("0") or CURRENCY.search(c)) for c in cells)
    return padded and any(re.fullmatch(r"-?\d{3}", _bare(cell)) for cell in cells)


def settle_mark(
    columns: Sequence[Sequence[str]], semicolons: bool = False, usual: str | None = None
) -> str | None:
    """Return the decimal mark for columns that do not show their own. None leaves it open."""
    marks = [shown_mark(column) for column in columns]
    shown = set(marks) - {None}
    silent = [column for column, mark in zip(columns, marks, strict=True) if mark is None]
    open_commas = any(is_open(cell, ",") for column in silent for cell in column)
    amounts = [column for column in silent if any(map(_is_open_amount, column))]
    if shown == {","} or (open_commas and semicolons and not amounts):
        return ","
    if amounts:  # Few have three decimals, but fuel prices do, so only evidence counts.
        own = {_OTHER[sign] for sign in ".," for cells in amounts if groups_thousands(cells, sign)}
        # Plain decimal points elsewhere can contradict a mark, but do not settle one.
        mark = own.pop() if own else usual
        return mark if not own and shown <= {mark} else None
    if shown == {"."}:  # Plain decimal points say nothing of what commas would mean elsewhere.
        cells = [cell for column in columns for cell in column if is_number(cell)]
        return "." if any("," in cell or _is_open_amount(cell) for cell in cells) else None
    if open_commas:
        return "." if any(groups_thousands(column, ",") for column in silent) else usual
    grouped = usual == "," or any(groups_thousands(column, ".") for column in silent)
    return "," if semicolons and grouped and not shown else None


def numeric_codes(codes: Sequence[str]) -> list[float]:
    """Return missing-value codes as numbers, with NaN for those that are words."""
    plain = [code.strip().replace(",", ".") for code in codes]
    return [float(code) if re.fullmatch(PLAIN["."], code) else math.nan for code in plain]


def _is_open_amount(cell: str) -> bool:
    return (is_open(cell, ".") or is_open(cell, ",")) and bool(CURRENCY.search(cell))


def _bare(cell: str) -> str:
    before, *rest = CURRENCY.split(cell.translate(_TO_ASCII).strip(), maxsplit=1)
    after = rest[-1] if rest else ""
    if before[-1:].isdigit() and after[:1].isdigit():  # 12€50 is not 1250.
        return cell
    bare = before + after
    if rest and bare in ("-", "\N{EN DASH}", "\N{EM DASH}"):  # An accountant's zero.
        return "0"
    return _NEGATIVE.sub(r"-\1\2", bare)


@functools.lru_cache(maxsize=4096)  # A file's first cells are judged many times over.
def _marks(cell: str) -> str:
    """Return the decimal marks under which a cell is a number."""
    if cell.isascii() and cell.isdecimal():
        return ".,"
    bare = _bare(cell)
    marks = "".join(mark for mark, number in _NUMBER.items() if number.fullmatch(bare))
    # Dollars and pounds are not written to three places after a comma.
    return "." if marks == ".," and re.match(r"\W*[$£].*,", cell) else marks
