"""``tauflow segment``: say which regime each sample of a file belongs to."""

import json
from typing import Any

import click

from .. import plotting
from ..errors import ModelFileError
from ..files import new_folder
from . import options
from .models import load_model, read_for, required_model
from .output import check_outputs, stacked, write_table
lazy from ..data.live import read_live

_MOST_PANELS = 12


@click.command()
@required_model
@click.argument("file", type=options.DATA_FILE, required=False)
@click.option("--changes", is_flag=True, help="List the stays in each regime, not every sample.")
@click.option(
    "--stream",
    is_flag=True,
    help="Answer each line of a CSV file or of standard input at once, with a line of JSON.",
)
@click.option("--export", metavar="FOLDER", help="Save each regime here as a model of its own.")
@options.repeated(
    "--context",
    "contexts",
    type=float,
    help="A value of a drifting context to --export the model at. Repeatable.",
)
@options.output
@options.plot
@options.reading
@options.as_json
def segment(
    model_file: str,
    file: str | None,
    changes: bool,
    stream: bool,
    export: str | None,
    contexts: tuple[float, ...],
    output: str | None,
    plot: str | None,
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Give the regime, or the drifting context, of every sample of FILE."""
    if file is None and (export is None or stream or output or plot):
        raise click.UsageError("Missing argument 'FILE'.")
    if stream and (changes or output or plot or reading):
        raise click.UsageError("--stream reads plain CSV and prints JSON, with no other options.")
    if contexts and export is None:
        raise click.UsageError("--context needs --export.")
    check_outputs([model_file, file], table=output, plot=plot)
    model = load_model(model_file)
    if not hasattr(model, "segment"):
        raise ModelFileError(f"{model_file} has no regimes. Fit it again with --regimes auto.")
    if export is not None:
        _export(model, export, contexts)
    if file is None:
        return
    if stream:
        return _follow(model, file)
    records = read_for(model, file, reading)
    results = model.segment(records)
    parts = [_stays(result) if changes else result.columns() for result in results]
    write_table(stacked(records, parts), output, as_json)
    if plot is not None:
        _draw(results[:_MOST_PANELS], plot)


def _draw(results: list[Any], path: str) -> None:
    figure = plotting.new_figure(10, 1 + 2.5 * len(results))
    for result, ax in zip(results, figure.subplots(len(results), squeeze=False).flat, strict=True):
        result.plot(ax).set_title(plotting.literal(result.record.name), loc="right")
    plotting.save_figure(figure, path)


def _stays(result: Any) -> dict[str, Any]:
    table = result.stretches()
    if result.record.calendar:
        table = table.astype({"start": str, "end": str})
    return {name: table[name].to_numpy() for name in table}


def _export(model: Any, path: str, contexts: tuple[float, ...]) -> None:
    if hasattr(model, "regimes"):
        if contexts:
            raise click.UsageError("--context needs a model that was fitted with --regimes drift.")
        parts = {f"regime_{k}": regime for k, regime in enumerate(model.regimes)}
    else:
        parts = {f"context_{value:g}": model.at(value) for value in contexts or (-1.0, 0.0, 1.0)}
    folder = new_folder(path, "regimes")
    for name, part in parts.items():
        part.save(folder / f"{name}.tauflow")
        click.echo(f"Saved {folder / name}.tauflow", err=True)


def _follow(model: Any, path: str) -> None:
    channels, stream = len(model.layout.signal_names), model.stream()
    with click.open_file(path, encoding="utf-8-sig", errors="replace") as lines:
        for values in read_live(lines, model.layout):
            now = stream.update(values[:channels], values[channels:])
            answer = {"context": now.context, "context_error": now.context_error}
            if now.context is None:
                probabilities = list(now.probabilities)
                answer = {"regime": model.names[now.label], "probabilities": probabilities}
            click.echo(json.dumps(answer | {"alarm": now.alarm}))
