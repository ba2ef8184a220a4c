"""A table's columns before they have roles: finding them by name, and reading their numbers."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError
from .numerals import (
    CURRENCY,
    MISSING,
    PLAIN,
    is_ambiguous,
    is_number,
    is_open,
    numeric_codes,
    read_number,
    settle_mark,
    shown_mark,
)

GENERATED_NAME = r"column\d+"  # Of a column without a heading.
_USUAL_CODES = [-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, -32768]
_USUAL_CODES += [999, 999.9, 9999, 9999.9, 99999]
_LONGEST_MISSING = max(map(len, MISSING))
_STARTS_AS_NUMBER = r"\W{0,2}(?:[A-Z]{0,2}\$\W{0,2})?" + "[0-9\uff10-\uff19]"
_SMALLEST_FILL = 1e20  # Such as netCDF's 9.96921e36, or an instrument's overload of 9.9e37.


def option(flag: str, value: str = "COLUMN") -> str:
    """Name an option for users of the command line and of Python alike."""
    keyword = {"signal": "signals"}.get(flag, flag)
    return f"--{flag} {value} ({keyword}= in tauflow.read)"


def as_list(choice: Any) -> list[Any]:
    """Accept nothing, one item or several."""
    return [] if choice is None else [choice] if np.ndim(choice) == 0 else list(choice)


def is_none(choice: Any) -> bool:
    """Say whether the user switched a guess off with the word ``none``."""
    return [str(item).lower() for item in as_list(choice)] == ["none"]


def lookup(choice: Any, names: list[str]) -> str | None:
    """Find a column or a sheet by exact name, by name in any letter case, or by number from 1."""
    text = str(choice).strip()
    if isinstance(choice, str):
        if text in names:
            return text
        alike = [name for name in names if name.strip().casefold() == text.casefold()]
        if len(alike) == 1:
            return alike[0]
    if text.isdecimal() and 1 <= int(text) <= len(names):
        return names[int(text) - 1]
    return None


def choose(choice: Any, names: list[str], what: str) -> str:
    """Do as `lookup` does, or say which there are."""
    if (name := lookup(choice, names)) is None:
        listing = ", ".join(f"{k} {name!r}" for k, name in enumerate(names, 1))
        raise DataError(f"There is no {what} {choice!r}. The {what}s are: {listing}.")
    return name


@dataclass
class Table:
    """Columns with unique names. The frame's index holds line or row numbers, for messages.

    ``decimal`` serves the columns that do not show their own mark. ``as_typed`` reads a file's
    column again, as text. ``nested`` names the columns that held lists or records.
    """

    frame: pd.DataFrame
    row_word: str = "row"
    decimal: str | None = None
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    as_typed: Callable[[str], pd.Series] | None = None
    nested: list[str] = field(default_factory=list)
    sheet: str | None = None

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def place(self, row: Any) -> str:
        """Describe where the row at this position stands in the user's file."""
        return f"{self.row_word} {self.frame.index[row]}"

    def cells(self, names: list[str], row: Any) -> str:
        """Quote a row's cells in these columns."""
        cells = self.frame[names].iloc[row].dropna()
        if self.as_typed:
            cells = [self.as_typed(name)[cells.name].strip() for name in cells.index]
        return " ".join(str(cell).removesuffix(".0") for cell in cells)

    def lookup(self, choice: Any) -> str | None:
        return lookup(choice, self.names)

    def find(self, choices: Any) -> list[str]:
        names = [choose(choice, self.names, "column") for choice in as_list(choices)]
        if nested := [name for name in names if name in self.nested]:
            raise DataError(f"Column {nested[0]!r} holds lists or records. Unpack it into columns.")
        return names

    def find_all(self, names: Sequence[str], among: list[str]) -> list[str]:
        """Find these names, in any letter case, among some columns. Empty if any is absent."""
        found = [self.lookup(name) for name in names]
        return [name for name in found if name] if set(found) <= set(among) else []

    def add(self, name: str, values: Any) -> str:
        """Add a column, unless the table has it already, and return its name."""
        if name not in self.names or not pd.Index(self.frame[name]).equals(pd.Index(values)):
            name = unique_names([*self.names, name])[-1]
            self.frame[name] = values
        return name

    def is_numeric(self, name: str) -> bool:
        return self.frame[name].dtype.kind in "biuf"

    def text(self, name: str) -> pd.Series:
        """Return a column as trimmed text, with every spelling of a missing value as NA."""
        text = self.frame[name].astype("string").str.strip()
        short = (text.str.len() <= _LONGEST_MISSING).to_numpy(bool, na_value=False, copy=True)
        short[short] = text[short].str.lower().isin(MISSING)
        return text.mask(short) if short.any() else text

    def labels(self, name: str) -> pd.Series:
        """Return a column as it was typed: 007, 1.10 and NA stay, and only blanks are missing."""
        column = self.as_typed(name).loc[self.frame.index] if self.as_typed else self.frame[name]
        codes, found = pd.factorize(column)
        # A data frame holds whole numbers as floats where some are missing.
        texts = [str(k).removesuffix(".0") if isinstance(k, float) else str(k) for k in found]
        spellings = [unicodedata.normalize("NFC", text.strip()) or None for text in texts]
        return pd.Series(np.array([*spellings, None], object)[codes], column.index, object, name)

    def holds_words(self, name: str) -> bool:
        """Tell a column of labels from a column of numbers with some stray text in it."""
        if self.is_numeric(name):
            return False
        text = self.text(name).dropna()
        words = ~text.str.match(_STARTS_AS_NUMBER)
        if any(map(is_number, text[words].head(20))):  # Such as CHF 12, or $ -.
            words &= ~text.map(is_number).astype(bool)
        few_kinds = 10 * text.nunique() < len(text)
        return bool(words.all() or (few_kinds and text[words].nunique() > 1 and words.mean() > 0.2))

    def numbers(self, name: str, codes: Sequence[str] = ()) -> np.ndarray:
        """Return a column as float64, with NaN for missing values and for the user's ``codes``."""
        if self.is_numeric(name):
            values = self.frame[name].to_numpy(np.float64, copy=True)
        else:
            values = self._numbers_in_text(name, codes)
        values[np.isin(values, numeric_codes(codes))] = np.nan
        if np.isinf(values).any():
            raise DataError(
                f"Column {name!r} is infinite in {self.place(np.isinf(values).argmax())}. "
                "Leave the cell empty if the value is missing."
            )
        return values

    def _numbers_in_text(self, name: str, codes: Sequence[str]) -> np.ndarray:
        text = self.text(name)
        rows, found = pd.factorize(text.mask(text.isin(codes)))
        cells = found.tolist()
        if found.str.fullmatch(PLAIN[self.decimal or "."]).all():
            return np.array([*(float(cell.replace(",", ".")) for cell in cells), np.nan])[rows]
        mark = shown_mark(cells) or self.decimal or settle_mark([cells])
        values = [read_number(cell, mark) for cell in cells]
        faults = {k: _fault(cells[k]) for k, value in enumerate(values) if value is None}
        for k, fault in (faults or _mixed_styles(cells)).items():
            place = self.place((rows == k).argmax())
            raise DataError(
                f"Column {name!r} holds {cells[k][:40]!r} in {place}, {fault}; or choose other "
                f"columns with {option('signal')}."
            )
        return np.array([*values, np.nan])[rows]

    def refuse_missing_codes(self, name: str, values: np.ndarray) -> None:
        """Stop at a value such as -99.99 that stands far from the column's other values."""
        coded = np.isin(values, _USUAL_CODES)
        huge = np.abs(values) >= _SMALLEST_FILL
        if huge.any() and np.abs(values[~huge & ~np.isnan(values)]).max(initial=0) < 1e12:
            coded |= huge
        rest = values[~coded & ~np.isnan(values)]
        if rest.size < 3:
            return
        low, high = rest.min(), rest.max()
        reach = high - low
        suspects = coded & ((values < low - reach) | (values > high + reach))
        suspects |= coded & (values < 0) & (low >= 0)
        # So is -1, where it is common in a varied column that is otherwise never negative.
        minus_ones, zeros = (rest == -1).sum(), (rest == 0).sum()
        common = minus_ones >= 5 and minus_ones > 3 * zeros
        if common and (rest < 0).sum() == minus_ones and len(np.unique(rest)) > 20:
            suspects |= values == -1
        if suspects.any():
            code = str(values[suspects.argmax()]).removesuffix(".0")
            raise DataError(
                f"Column {name!r} holds {code} in {self.place(suspects.argmax())}, which looks "
                f"like a code for a missing value. Pass {option('missing', code)} if it is, or "
                "--missing none if it was measured."
            )


def _fault(cell: str) -> str:
    """Say why a cell is no number. Only one without digits is offered as a missing value."""
    if is_ambiguous(cell):
        word, sign, other = ("comma", ",", ".") if "," in cell else ("point", ".", ",")
        return (
            f"whose {word} could mark decimals or thousands. Pass {option('decimal', sign)} for "
            f"decimals, or --decimal {other} for thousands"
        )
    if is_number(cell):
        return "whose decimal mark is not that of the other rows. Correct it"
    if unit := re.fullmatch(r"[-+]?[\d.,]+\s*(%|°?[^\W\d]+|°)|([A-Z]{3}) ?[-+]?[\d.,]+", cell):
        word = (unit[1] or unit[2])[:20]
        return (
            f"which is not a number. If {word!r} is a unit, move it from the cells to the heading"
        )
    gap = f", or if it marks a gap pass {option('missing', repr(cell[:40]))}"
    return "which is not a number. Correct it" + gap * (not re.search(r"\d", cell))


def _mixed_styles(cells: list[str]) -> dict[int, str]:
    """Find the first cell that is a number by itself, but not beside the column's others."""
    styles = {
        "among amounts in another currency": [
            sign[1] if (sign := CURRENCY.search(cell)) else None for cell in cells
        ],
        "but the column marks negatives both by brackets and by signs": [
            "(" if "(" in cell else "-" if re.match(r"-.*\d", cell) else None for cell in cells
        ],
    }
    if not any("," in cell and "." in cell for cell in cells):
        styles["but the column has both commas and points before three digits"] = [
            next((sign for sign in ".," if is_open(cell, sign)), None) for cell in cells
        ]
    for fault, own in styles.items():
        if len(kinds := list(dict.fromkeys(filter(None, own)))) > 1:
            return {own.index(kinds[1]): f"{fault}. Write them alike"}
    return {}


def unique_names(headings: list[Any]) -> list[str]:
    """Trim headings, name blank ones ``column3`` and so on, and tell repeated ones apart."""
    names: list[str] = []
    for number, heading in enumerate(headings, 1):
        name = " ".join(heading.split()) if isinstance(heading, str) else ""
        name = name or f"column{number}"
        while name in names:
            name = f"{name}_{number}"
        names.append(name)
    return names
