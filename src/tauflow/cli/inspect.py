"""``tauflow inspect``: show how a file was understood."""

from typing import Any

import click
lazy import numpy as np

from . import options
from .output import echo_json, show_notes
lazy from ..data.calendar import in_words
lazy from ..data.grid import grid_rows
lazy from ..data.reading import read
lazy from ..data.record import Record

_STATISTICS = ("first", "last", "minimum", "maximum", "mean")


@click.command()
@click.argument("file", type=options.DATA_FILE)
@options.reading
@options.as_json
def inspect(file: str, reading: dict[str, Any], as_json: bool) -> None:
    """Show how FILE is read: its recordings, time axis, signals and inputs."""
    summaries = [_summarise(record) for record in show_notes(read(file, **reading))]
    if as_json:
        echo_json({"recordings": summaries})
    else:
        click.echo("\n\n".join(map(_describe, summaries)))


def _summarise(record: Record) -> dict[str, Any]:
    def column(name: str, values: np.ndarray) -> dict[str, Any]:
        known = values[~np.isnan(values)]
        figures = [np.nan] * len(_STATISTICS)
        if known.size:
            figures = [known[0], known[-1], known.min(), known.max(), known.mean()]
        statistics = dict(zip(_STATISTICS, figures, strict=True))
        return {"name": name, "missing": len(values) - len(known), **statistics}

    rows = grid_rows(record.time, record.dt)
    start, end = record.labels(record.time[[0, -1]])
    return {
        "name": record.name,
        "samples": len(record),
        "time": record.time_name,
        "start": start,
        "end": end,
        "dt": record.dt,
        "unit": record.unit,
        "even": rows is not None,
        "absent": None if rows is None else rows[-1] + 1 - len(record),
        "signals": list(map(column, record.signal_names, record.signals.T, strict=True)),
        "inputs": list(map(column, record.input_names, record.inputs.T, strict=True)),
    }


def _describe(summary: dict[str, Any]) -> str:
    title = f"Recording {summary['name']}: " if summary["name"] else ""
    span = (summary["start"], summary["end"])
    start, end = (value if isinstance(value, str) else f"{value:.12g}" for value in span)
    step = "step " + in_words(f"{summary['dt']:g}", summary["unit"])
    if not summary["even"]:
        step = f"uneven, median {step}"
    elif summary["absent"]:
        step += f", {summary['absent']} absent"
    columns = [(role, column) for role in ("signal", "input") for column in summary[role + "s"]]
    width = max(len(column["name"]) for _, column in columns)
    headings = "".join(f" {heading:>11}" for heading in (*_STATISTICS, "missing"))
    source = summary["time"] or "(no column; --dt sets the step)"
    lines = [
        f"{title}{summary['samples']} samples",
        f"  time    {source}: {start} to {end}, {step}",
        f"{'':{10 + width}}{headings}",
    ]
    for role, column in columns:
        figures = "".join(f" {column[key]:11.6g}" for key in _STATISTICS)
        lines.append(f"  {role:8}{column['name']:{width}}{figures} {column['missing']:11}")
    return "\n".join(lines)
