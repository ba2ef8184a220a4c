"""``tauflow forecast``: continue a file with a saved model."""

from typing import Any

import click

from .. import plotting
from ..errors import DataError
from . import options
from .models import load_model, one_recording, read_as_written, required_model
from .output import check_outputs, write_table
lazy from ..data.histories import read_plan


@click.command()
@required_model
@click.argument("file", metavar="HISTORY", type=options.DATA_FILE)
@click.option("--steps", type=int, help="How many samples. By default, one for each planned input.")
@click.option("--inputs", "planned", type=options.DATA_FILE, help="A file of the future inputs.")
@options.level
@click.option("--recording", help="Which recording to continue, if the file holds several.")
@options.output
@options.plot
@options.reading
@options.as_json
def forecast(
    model_file: str,
    file: str,
    steps: int | None,
    planned: str | None,
    level: float,
    recording: str | None,
    output: str | None,
    plot: str | None,
    reading: dict[str, Any],
    as_json: bool,
) -> None:
    """Forecast the samples that follow HISTORY, with a band."""
    if steps is None and planned is None:
        raise click.UsageError("Missing option '--steps'.")
    check_outputs([model_file, file, planned], table=output, plot=plot)
    model = load_model(model_file)
    history = one_recording(read_as_written(model, file, reading), recording, file)
    inputs = None
    if planned is not None:
        inputs = _future_inputs(planned, model.layout, history, steps)
        steps = len(inputs) if steps is None else steps
    result = model.forecast(history, steps, inputs, level=level)
    write_table(result.columns(), output, as_json)
    if plot is not None:
        plotting.draw(result, plot)


def _future_inputs(path: str, layout: Any, history: Any, steps: int | None) -> Any:
    if not layout.input_names:
        raise DataError("This model has no inputs. Leave --inputs out.")
    inputs = read_plan(path, layout, history)
    if steps is not None and len(inputs) < steps:
        raise DataError(
            f"{path} has future inputs for {len(inputs)} steps, not {steps}. Add rows to it, or "
            "ask for fewer steps."
        )
    return inputs[:steps]
