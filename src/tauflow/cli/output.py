"""How commands check where they will write, and write their results."""

import json
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import click

from .. import plotting
from ..display import unused_heading
from ..files import check_writable, write_csv
lazy from ..data.record import Record


def check_outputs(
    sources: Iterable[str | None],
    *files: str | None,
    table: str | None = None,
    plot: str | None = None,
) -> None:
    """Refuse, before any work, outputs that cannot be written or that would replace an input.

    The file of ``--equations`` counts among the ``sources``. Only a ``table`` may be ``"-"``.
    """
    if "-" in files:
        raise click.UsageError("This result cannot go to standard output. Give a file name.")
    if table is not None and table.lower().endswith((".xlsx", ".xls", ".parquet", ".npy")):
        raise click.UsageError(f"Tables are written as CSV. End {table} in .csv instead.")
    if plot is not None:
        plotting.check_picture_path(plot)
    sources = [*sources, click.get_current_context().params.get("equations")]
    paths = [path for path in (*files, table, plot) if path is not None and path != "-"]
    for path in paths:
        check_writable(path, sources)
    if len(set(map(os.path.realpath, paths))) < len(paths):
        raise click.UsageError("Two outputs name the same file.")


def write_table(columns: Mapping[str, Any], output: str | None, as_json: bool) -> None:
    """Write CSV to the file or to standard output, unless JSON takes the latter."""
    if as_json:
        echo_json(columns)
    if not as_json or output not in (None, "-"):
        write_csv(output, columns)


def stacked(records: Sequence[Record], parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Put the recordings' results one under another, named if there are several."""
    columns: dict[str, list[Any]] = {}
    for record, part in zip(records, parts, strict=True):
        if len(records) > 1:
            rows = len(next(iter(part.values())))
            columns.setdefault(unused_heading("recording", part), []).extend([record.name] * rows)
        for name, values in part.items():
            columns.setdefault(name, []).extend(values.tolist())
    return columns


def show_notes(records: list[Record]) -> list[Record]:
    """Say on standard error what the reader decided or left out, and hand the records on."""
    for note in dict.fromkeys(note for record in records for note in record.notes):
        click.echo(f"Note: {note}", err=True)
    return records


def echo_json(result: Any) -> None:
    """Print strict JSON: arrays become lists, and NaN and infinity become null."""
    click.echo(json.dumps(_plain(result), indent=2))


def _plain(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def show_model(model: Any, path: str | None, as_json: bool) -> None:
    """Print the summary, and say where the model was saved."""
    if as_json:
        echo_json(model.to_dict())
    else:
        click.echo(model)
    click.echo(
        f"Saved as {path}" if path else "Not saved: add -o FILE to keep the model.", err=True
    )
