"""``tauflow process``: find a plant's gains, lags and dead times in a file."""

from typing import Any

import click

import tauflow

from .. import plotting
from . import options
from .output import check_outputs, echo_json, show_model, show_notes


@click.command()
@click.argument("file", type=options.DATA_FILE)
@click.option("-o", "--output", metavar="FILE", help="Save the model here.")
@options.repeated(
    "--setpoint", "setpoints", metavar="COLUMN", help="A controller's set point. Repeatable."
)
@options.repeated(
    "--inputs-before",
    type=float,
    metavar="VALUE",
    help="The inputs' steady value before the first row. Repeat it to give each its own.",
)
@click.option(
    "--tune",
    type=click.Choice(["PI", "PID"], case_sensitive=False),
    help="Tune each input's loop around the output in its place.",
)
@options.reading
@options.timing
@options.outliers
@options.plot
@options.as_json
def process(
    file: str,
    output: str | None,
    setpoints: tuple[str, ...],
    inputs_before: tuple[float, ...],
    tune: str | None,
    reading: dict[str, Any],
    plot: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find the gain, time constants and dead time from each input to each signal."""
    check_outputs([file], output, plot=plot)
    count = len(inputs := reading.get("inputs", ()))
    records = show_notes(tauflow.read(file, **reading | {"inputs": inputs + setpoints}))
    named = records[0].input_names[count:] or None
    model = tauflow.process_model(
        records, setpoints=named, inputs_before=inputs_before or None, **settings
    )
    if output is not None:
        model.save(output)
    pairs = zip(model.layout.input_names, model.layout.signal_names, strict=False)
    loops = [model.tune(*pair, derivative=tune == "PID") for pair in pairs if tune]
    if as_json:
        echo_json(model.to_dict() | {"loops": [loop.to_dict() for loop in loops]})
    else:
        show_model("\n".join(map(repr, [model, *loops])), output, as_json=False)
    if plot is not None:
        plotting.draw(model, plot)
