"""``tauflow backtest``: score forecasts from many points of a file."""

from typing import Any

import click

from .. import plotting
from ..files import write_csv
from .models import MODEL_FILE, load_model, read_for
from .options import (
    DATA_FILE,
    effort_option,
    json_option,
    level_option,
    plot_option,
    reading_options,
    scheduler_option,
    search_options,
)
from .output import check_outputs, echo_json, show_notes


@click.command()
@click.argument("file", type=DATA_FILE)
@click.option("--steps", type=int, required=True, help="How many samples ahead to forecast.")
@click.option("--model", "model_file", type=MODEL_FILE, help="Test this model, and fit none.")
@click.option("--start", type=int, help="With --model: the samples before the first origin.")
@click.option("--train", default=0.7, show_default=True, help="The share of FILE to fit to.")
@click.option("--fits", default=1, show_default=True, help="How often to fit along the way.")
@click.option("--origins", default=100, show_default=True, help="How many forecasts to make.")
@level_option
@effort_option
@click.option("-o", "--output", metavar="FILE", help="Write the figures for every lead as CSV.")
@plot_option
@reading_options
@search_options
@scheduler_option
@json_option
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
    import tauflow

    source = click.get_current_context().get_parameter_source
    given = [name for name in fitting if source(name) is not click.core.ParameterSource.DEFAULT]
    if model_file is None and start is not None:
        raise click.UsageError("--start needs --model. Without one, --train sets the first origin.")
    if model_file is not None and (needless := [name for name in given if name != "progress"]):
        option = needless[0].replace("_", "-")
        raise click.UsageError(f"--{option} is about fitting, and --model is fitted already.")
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
