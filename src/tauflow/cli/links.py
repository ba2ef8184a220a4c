"""``tauflow links``: find who drives whom in a file."""

from typing import Any

import click

import tauflow

from .. import plotting
from . import options
from .output import check_outputs, echo_json, show_notes, write_table


@click.command()
@click.argument("file", type=options.DATA_FILE)
@options.defaulted("--false-rate", default=0.05, help="The chance of reporting any false link.")
@click.option("-o", "--output", metavar="FILE", help="Write the table of links as CSV.")
@options.reading
@options.search
@options.plot
@options.as_json
def links(
    file: str,
    output: str | None,
    reading: dict[str, Any],
    plot: str | None,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find which signal drives which, and after how long."""
    check_outputs([file], table=output, plot=plot)
    found = tauflow.find_links(show_notes(tauflow.read(file, **reading)), **settings)
    if output is not None:
        write_table(found.columns(), output, as_json=False)
    if as_json:
        echo_json(found.to_dict())
    elif output != "-":
        click.echo(found)
    if plot is not None:
        plotting.draw(found, plot)
