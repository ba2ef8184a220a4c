"""``tauflow plan``: find the inputs that bring a saved model to a target."""

from typing import Any

import click

from .. import plotting
from . import options
from .models import load_model, one_recording, read_as_written, required_model
from .output import check_outputs, write_table


@click.command()
@required_model
@click.argument("file", metavar="HISTORY", type=options.DATA_FILE)
@options.repeated(
    "--target", type=float, required=True, help="For each signal in turn; nan leaves one free."
)
@click.option("--steps", type=int, required=True, help="How many samples.")
@options.repeated(
    "--bounds",
    type=(float, float),
    metavar="LOW HIGH",
    help="For each input in turn. By default, its range in training.",
)
@options.defaulted("--smoothness", default=0.3, help="More gives gentler moves.")
@click.option("--recording", help="Which recording to continue, if the file holds several.")
@options.output
@options.plot
@options.reading
@options.as_json
def plan(
    model_file: str,
    file: str,
    bounds: tuple[tuple[float, float], ...],
    recording: str | None,
    output: str | None,
    plot: str | None,
    reading: dict[str, Any],
    as_json: bool,
    **settings: Any,
) -> None:
    """Find the inputs that bring the signals to a target after HISTORY."""
    check_outputs([model_file, file], table=output, plot=plot)
    model = load_model(model_file)
    history = one_recording(read_as_written(model, file, reading), recording, file)
    result = model.plan(history, bounds=tuple(zip(*bounds, strict=True)) or None, **settings)
    write_table(result.columns(), output, as_json)
    verdict = "reached" if result.reached else "not reached within these bounds and steps"
    click.echo(f"The target is {verdict}.", err=True)
    if plot is not None:
        plotting.draw(result, plot)
