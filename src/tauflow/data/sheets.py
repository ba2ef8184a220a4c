"""Read one sheet of a spreadsheet as a table."""

import io
from datetime import timedelta
from typing import Any

import pandas as pd

from .numerals import settle_mark
from .table import Table, choose, option
from .text import parse_text


def read_sheets(file: io.BytesIO) -> dict[str, pd.DataFrame]:
    options = {"dtype": object, "keep_default_na": False, "na_values": [""]}  # NA may be a label.
    return pd.read_excel(file, sheet_name=None, header=None, engine="openpyxl", **options)


def table_from_sheets(
    sheets: dict[str, pd.DataFrame], choice: Any, usual: str | None, decimal: str | None
) -> Table:
    """Read the chosen sheet, or else the usual one if it is there, or else the longest."""
    if choice is None:
        name = usual if usual in sheets else max(sheets, key=lambda name: len(sheets[name]))
    else:
        name = choose(choice, list(sheets), "sheet")
    cells = sheets[name].dropna(axis=1, how="all")
    # Cells that are stored as numbers say nothing of the mark in those stored as text.
    typed = [[cell for cell in cells[k].head(200) if isinstance(cell, str)] for k in cells]
    decimal = decimal or settle_mark(typed)
    # Sheets have titles, units and totals as text files do, so they take the same path.
    shown = pd.DataFrame(
        {k: [_shown(cell, decimal) for cell in cells[k]] for k in cells}, dtype="O"
    )
    table = parse_text(shown.to_csv(header=False, index=False), decimal)
    table.notes += [
        f"Column {heading!r} has no values and was left out. If it holds formulas, open the file "
        "in a spreadsheet program and save it, which stores their results."
        for heading in table.names
        if table.frame[heading].isna().all()
    ]
    if choice is not None or name == usual:
        table.sheet = name
    elif len(sheets) > 1:
        table.notes.append(
            f"Of {len(sheets)} sheets only the longest, {name!r}, was read. Choose another with "
            f"{option('sheet', 'NAME')}."
        )
    return table


def _shown(cell: Any, decimal: str | None) -> Any:
    if isinstance(cell, float) and decimal == "," and not pd.isna(cell):
        return str(cell).replace(".", ",")
    if isinstance(cell, timedelta):  # As 26:00:00, since "1 day, 2:00:00" would pass for a footer.
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    return cell
