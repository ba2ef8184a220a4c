"""A table's columns before they have roles: finding them by name, and reading their numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ..errors import DataError

MISSING = {"", "na", "n/a", "n.a.", "nan", "-nan", "null", "none", "nd", "n.d.", "missing", "<na>"}
MISSING |= {"-", "--", "\N{EN DASH}", "\N{EM DASH}", ".", "?", "#n/a", "#na", "nat", "\\n"}
_SIGN = "[-+\N{MINUS SIGN}]?"
NUMBER = {m: rf"{_SIGN}(?:\d+(?:[{m}]\d*)?|[{m}]\d+)(?:[eE][-+]?\d+)?" for m in ".,"}
GENERATED_NAME = r"column\d+"  # Of a column without a heading.
_USUAL_CODES = [-99, -99.9, -99.99, -999, -999.9, -999.99, -9999, -9999.9, -99999, -32768]
_USUAL_CODES += [999, 999.9, 9999, 9999.9, 99999]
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


@dataclass
class Table:
    """Columns with unique names. The frame's index holds line or row numbers, for messages."""

    frame: pd.DataFrame
    row_word: str = "row"
    decimal: str = "."
    units: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def names(self) -> list[str]:
        return list(self.frame.columns)

    def place(self, row: Any) -> str:
        """Describe where the row at this position stands in the user's file."""
        return f"{self.row_word} {self.frame.index[row]}"

    def cells(self, names: list[str], row: Any) -> str:
        """Quote a row's cells in these columns."""
        cells = self.frame[names].iloc[row].dropna()
        return " ".join(str(cell).removesuffix(".0") for cell in cells)

    def lookup(self, choice: Any) -> str | None:
        """Find a column by exact name, by name in any letter case, or by number from 1."""
        text = str(choice).strip()
        if isinstance(choice, str):
            if text in self.names:
                return text
            alike = [name for name in self.names if name.casefold() == text.casefold()]
            if len(alike) == 1:
                return alike[0]
        if text.isdecimal() and 1 <= int(text) <= len(self.names):
            return self.names[int(text) - 1]
        return None

    def find(self, choices: Any) -> list[str]:
        """Find each of the chosen columns, or say which there are."""
        names = []
        for choice in as_list(choices):
            if (name := self.lookup(choice)) is None:
                listing = ", ".join(f"{k} {name!r}" for k, name in enumerate(self.names, 1))
                raise DataError(f"There is no column {choice!r}. The columns are: {listing}.")
            names.append(name)
        return names

    def find_all(self, names: Sequence[str], among: list[str]) -> list[str]:
        """Find these names, in any letter case, among some columns. Empty if any is absent."""
        found = [self.lookup(name) for name in names]
        return [name for name in found if name] if set(found) <= set(among) else []

    def add(self, name: str, values: np.ndarray) -> str:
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
        return text.mask(text.str.lower().isin(MISSING))

    def holds_words(self, name: str) -> bool:
        """Tell a column of labels from a column of numbers with some stray text in it."""
        if self.is_numeric(name):
            return False
        text = self.text(name).dropna()
        words = ~text.str.match(r"\W{0,2}\d")
        few_kinds = 10 * text.nunique() < len(text)
        return bool(words.all() or (few_kinds and text[words].nunique() > 1 and words.mean() > 0.2))

    def numbers(self, name: str, codes: Sequence[str] = ()) -> np.ndarray:
        """Return a column as float64, with NaN for missing values and for the user's ``codes``."""
        column = self.frame[name]
        if not self.is_numeric(name):
            text = self.text(name)
            text = text.mask(text.isin(codes))
            wrong = ~text.str.fullmatch(NUMBER[self.decimal]).fillna(True).to_numpy(bool)
            if wrong.any():
                value = text.iloc[wrong.argmax()]
                fix = f"Correct it, or if it marks a gap pass {option('missing', repr(value[:40]))}"
                if re.fullmatch(r"-?\d+([.,'\s]\d+)+", value):
                    fix = f"Remove thousands separators, or pass {option('decimal', 'MARK')}"
                elif unit := re.fullmatch(rf"{NUMBER[self.decimal]}\s*(%|°?[^\W\d]+|°)", value):
                    fix = f"If {unit[1][:20]!r} is a unit, move it from the cells to the heading"
                raise DataError(
                    f"Column {name!r} holds {value[:40]!r} in {self.place(wrong.argmax())}, which "
                    f"is not a number. {fix}; or choose other columns with {option('signal')}."
                )
            column = text.str.replace(",", ".").str.replace("\N{MINUS SIGN}", "-").astype("Float64")
        values = column.to_numpy(np.float64, na_value=np.nan, copy=True)
        values[np.isin(values, numeric_codes(codes))] = np.nan
        if np.isinf(values).any():
            raise DataError(
                f"Column {name!r} is infinite in {self.place(np.isinf(values).argmax())}. "
                "Leave the cell empty if the value is missing."
            )
        return values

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


def numeric_codes(codes: Sequence[str]) -> np.ndarray:
    """Return missing-value codes as numbers, with NaN for those that are words."""
    return pd.to_numeric([code.replace(",", ".") for code in codes], errors="coerce")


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


def table_from_frame(data: Any) -> Table:
    """Wrap a pandas or Polars table or series. An index that holds time becomes a column."""
    if not isinstance(data, pd.DataFrame | pd.Series):
        data = _from_polars(data)
    frame = data.to_frame(data.name or "x") if isinstance(data, pd.Series) else data
    index = frame.index.to_timestamp() if isinstance(frame.index, pd.PeriodIndex) else frame.index
    frame = frame.set_axis(index)
    if any(level is not None for level in index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif index.dtype.kind in "fmM" or index.inferred_type == "date":
        frame = frame.reset_index(names="time", allow_duplicates=True)
    elif index.dtype.kind == "i" and len(gaps := np.diff(index)) and gaps.min() == 1 < gaps.max():
        # Rows were dropped, and closing the gaps would shift everything after them.
        frame = frame.reset_index(names="index", allow_duplicates=True)
    frame = frame.set_axis(unique_names(list(frame.columns)), axis=1)
    return Table(frame.reset_index(drop=True).infer_objects())


def _from_polars(data: Any) -> pd.DataFrame:
    # Column by column, because to_pandas needs pyarrow.
    columns = {}
    for series in data.to_frame() if hasattr(data, "to_frame") else data.lazy().collect():
        column = pd.Series(series.to_numpy())
        if zone := getattr(series.dtype, "time_zone", None):
            column = column.dt.tz_localize("UTC").dt.tz_convert(zone)
        columns[series.name or "x"] = column
    return pd.DataFrame(columns)
