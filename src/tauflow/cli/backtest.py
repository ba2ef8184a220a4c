"""``tauflow backtest``: score forecasts from many points of a file."""

from typing import Any

import click

import tauflow

from .. import plotting
from ..files import write_csv
from . import options
from .models import MODEL_FILE, load_model, read_for
from .output import check_outputs, echo_json, show_notes


@click.command()
@click.argument("file", type=options.DATA_FILE)
@click.option("--steps", type=int, required=True, help="How many samples ahead to forecast.")
@click.option("--model", "model_file", type=MODEL_FILE, help="Test this model, and fit none.")
@click.option("--start", type=int, help="With --model: the samples before the first origin.")
@options.defaulted("--train", default=0.7, help="The share of FILE to fit to.")
@options.defaulted("--fits", default=1, help="How often to fit along the way.")
@options.defaulted("--origins", default=100, help="How many forecasts to make.")
@options.level
@options.effort
@click.option("-o", "--output", metavar="FILE", help="Write the figures for every lead as CSV.")
@options.plot
@options.reading
@options.search
@options.scheduler
@options.as_json
def backtest(
    file: str,
    steps: int,
    model_file: str | None,
    start: int | None,
    origins: int,
    level: float,
    output: str | None,
    plot: str | None,
    reading: dict[str, Any],
    as_json: bool,
    **fitting: Any,
) -> None:
    """Score forecasts of FILE by lead, beside a linear model and the last value."""
    if model_file is None and start is not None:
        raise click.UsageError("--start needs --model. Without one, --train sets the first origin.")
    if model_file is not None and (needless := _fitting_options(fitting)):
        raise click.UsageError(f"{needless[0]} is about fitting, and --model is fitted already.")
    check_outputs([file, model_file], table=output, plot=plot)
    if model_file is None:
        records = show_notes(tauflow.read(file, **reading))
        result = tauflow.backtest(records, steps, origins=origins, level=level, **fitting)
    else:
        model = load_model(model_file)
        records = read_for(model, file, reading)
        result = model.backtest(records, steps, start=start, origins=origins, level=level)
        if start is None:
            click.echo(
                "Note: Any samples here that the model was fitted to flatter it. Skip them with "
                "--start, or leave out --model.",
                err=True,
            )
    if as_json:
        echo_json(result.to_dict())
    elif output != "-":
        click.echo(result)
    if output is not None:
        write_csv(output, result.columns())
    if plot is not None:
        plotting.draw(result, plot)


def _fitting_options(fitting: dict[str, Any]) -> list[str]:
    """Return those that the user passed, as they were spelled."""
    context = click.get_current_context()
    known, default = {p.name: p for p in context.command.params}, click.core.ParameterSource.DEFAULT
    return [
        (known[name].secondary_opts if value is False else known[name].opts)[0]
        for name, value in fitting.items()
        if name != "progress" and context.get_parameter_source(name) is not default
    ]
