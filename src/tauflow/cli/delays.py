"""``tauflow delays``: find the delays in a file."""

from typing import Any

import click

from .. import plotting
from .options import DATA_FILE, json_option, plot_option, reading_options, search_options
from .output import check_outputs, echo_json, show_notes


@click.command()
@click.argument("file", type=DATA_FILE)
@reading_options
@search_options
@plot_option
@json_option
def delays(
    file: str, reading: dict[str, Any], plot: str | None, as_json: bool, **options: Any
) -> None:
    """Find the delays and the inputs' dead times, with their standard errors."""
    import tauflow

    check_outputs([file], plot=plot)
    found = tauflow.find_delays(show_notes(tauflow.read(file, **reading)), **options)
    if as_json:
        echo_json(found.to_dict())
    else:
        click.echo(found)
    if plot is not None:
        plotting.draw(found, plot)
