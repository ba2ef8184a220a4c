"""``tauflow delays``: find the delays in a file."""

from typing import Any

import click

import tauflow

from .. import plotting
from . import options
from .output import check_outputs, echo_json, show_notes


@click.command()
@click.argument("file", type=options.DATA_FILE)
@options.reading
@options.search
@options.plot
@options.as_json
def delays(
    file: str, reading: dict[str, Any], plot: str | None, as_json: bool, **settings: Any
) -> None:
    """Find the delays and the inputs' dead times, with their standard errors."""
    check_outputs([file], plot=plot)
    found = tauflow.find_delays(show_notes(tauflow.read(file, **reading)), **settings)
    if as_json:
        echo_json(found.to_dict())
    else:
        click.echo(found)
    if plot is not None:
        plotting.draw(found, plot)
