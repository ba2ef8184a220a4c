"""``tauflow forecast``: continue a file with a saved model."""

from typing import Any

import click

from ..errors import DataError
from .models import MODEL_FILE, load_model, read_for
from .options import DATA_FILE, echo_json, json_option, output_option, plot_option, reading_options


@click.command()
@click.argument("model_file", metavar="MODEL", type=MODEL_FILE)
@click.argument("file", metavar="HISTORY", type=DATA_FILE)
@click.option("--steps", type=int, help="How many samples. By default, one for each planned input.")
@click.option("--inputs", "planned", type=DATA_FILE, help="A file of the future inputs.")
@click.option("--level", type=float, default=0.9, show_default=True, help="The band's probability.")
@click.option("--recording", help="Which recording to continue, if the file holds several.")
@output_option
@plot_option
@reading_options
@json_option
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
    from .. import plotting
    from ..data.reading import read_inputs
    from ..files import check_writable, write_csv

    if steps is None and planned is None:
        raise click.UsageError("Missing option '--steps'.")
    if output is not None:
        check_writable(output, [model_file, file, planned])
    if plot is not None:
        plotting.check_picture_path(plot, [model_file, file, planned])
    model = load_model(model_file)
    records = read_for(model, file, reading)
    chosen = [record for record in records if recording in (None, record.name)]
    if len(chosen) != 1:
        names = ", ".join(record.name or "one without a name" for record in records[:20])
        raise DataError(f"{file} holds these recordings: {names}. Choose one with --recording.")
    inputs = None
    if planned is not None:
        if not model.layout.input_names:
            raise DataError("This model has no inputs. Leave --inputs out.")
        style = {key: reading[key] for key in ("decimal", "day_first") if key in reading}
        inputs = read_inputs(planned, model.layout.input_names, model.dt, after=chosen[0], **style)
        steps = len(inputs) if steps is None else steps
        if len(inputs) < steps:
            raise DataError(
                f"{planned} has future inputs for {len(inputs)} steps, not {steps}. Add rows to "
                "it, or ask for fewer steps."
            )
        inputs = inputs[:steps]
    result = model.forecast(chosen[0], steps, inputs, level=level)
    if as_json:
        echo_json(result.columns())
    if output is not None or not as_json:
        write_csv(output, {name: values.tolist() for name, values in result.columns().items()})
    if plot is not None:
        plotting.draw(result, plot)
