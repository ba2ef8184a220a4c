"""How results appear in a notebook, and as tables."""

import abc
import html
import math
from collections.abc import Container, Sequence
from typing import Any

lazy import pandas as pd


def unused_heading(heading: str, taken: Container[str]) -> str:
    """Keep a column that tauflow adds from replacing one of the user's with the same name."""
    while heading in taken:
        heading += "_"
    return heading


def data_frame(content: Any) -> Any:
    """Make a pandas table of columns or rows. Results that show none are spared the import."""
    return pd.DataFrame(content)


class Displayed(abc.ABC):
    """Shows a result in a notebook as its printed summary, with its table folded beneath."""

    @abc.abstractmethod
    def table(self) -> Any:
        """Return the result as a pandas table."""

    def _repr_html_(self) -> str:
        # The classes keep MathJax from reading column names as mathematics.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><pre>{html.escape(repr(self))}</pre>'
            "<details><summary>Table</summary>"
            f"{self.table().to_html(max_rows=20, max_cols=20, index=False)}</details></div>"
        )


class Tabulated(Displayed):
    """A result whose table follows from its columns."""

    @abc.abstractmethod
    def columns(self) -> dict[str, Any]:
        """Return the table as ``{heading: values}``."""

    def table(self) -> Any:
        return data_frame(self.columns())


def figures(value: float, digits: int = 2) -> str:
    """Round to significant digits, without an exponent for everyday sizes: 130, not 1.3e+02."""
    return f"{float(f'{value:.{digits}g}'):g}"


def with_error(value: float, error: float, least: float = 0.0) -> str:
    """Write a value to the digits that its standard error supports, unless that is negligible."""
    if not error > 1e-6 * max(abs(value), least):
        return f"{value:.6g}"
    if error < 1e-7:
        return (
            f"{value:.{max(2 + math.floor(math.log10(abs(value) / error + 1)), 2)}g} ± {error:.2g}"
        )
    decimals = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"


def listed(names: Sequence[str], most: int = 6) -> str:
    """Join names as a sentence does, and count those that are too many."""
    names = [*names[: most - 1], f"{len(names) - most + 1} more"] if len(names) > most else names
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
