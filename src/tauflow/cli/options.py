"""Options that several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

lazy from ..parallel import cluster

DATA_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)

# The parameters of tauflow.read.
_READING = ("time", "signals", "inputs", "group", "dt", "missing", "decimal", "day_first", "sheet")

repeated = functools.partial(click.option, multiple=True)
defaulted = functools.partial(click.option, show_default=True)

as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
output = click.option(
    "-o", "--output", metavar="FILE", help="Write CSV here, not to standard output."
)
progress = click.option("--progress/--quiet", default=True, help="Whether to announce the stages.")
effort = defaulted("--effort", default=1.0, help="More is slower, and may be better.")
outliers = click.option(
    "--outliers/--no-outliers", default=True, help="Whether to set outliers aside."
)
level = defaulted("--level", default=0.9, help="The band's probability.")
plot = click.option("--plot", metavar="FILE", help="Draw the result as PNG, PDF or SVG.")


def scheduler(command: Callable[..., None]) -> Callable[..., None]:
    """Add ``--scheduler``, and run the command on that cluster."""

    @click.option("--scheduler", metavar="ADDRESS", help="Share the work over a Dask cluster.")
    @functools.wraps(command)
    def connected(scheduler: str | None, **arguments: Any) -> None:
        if scheduler is not None:
            click.get_current_context().with_resource(cluster(scheduler))
        command(**arguments)

    return connected


def search(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of the search for delays, named as the parameters of `find_delays`."""
    for option in (
        progress,
        defaulted(
            "--jointly",
            default=4,
            help="The most signals that all read each other. More read only those linked to them.",
        ),
        defaulted("--seed", default=0),
        timing,
    ):
        command = option(command)
    return command


def timing(command: Callable[..., None]) -> Callable[..., None]:
    held = click.option(
        "--hold-inputs/--interpolate-inputs",
        default=True,
        help="How inputs go between samples. They are held by default.",
    )
    longest = click.option(
        "--max-delay", type=float, help="The longest delay to look for, in time units."
    )
    return longest(held(command))


def reading(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reading a file. The command gets those given as one dict, ``reading``."""

    @repeated(
        "--time",
        metavar="COLUMN",
        help="The time column, by name or number from 1, or 'none'. Repeat for year and month.",
    )
    @repeated("--signal", "signals", metavar="COLUMN", help="A measured signal. Repeatable.")
    @repeated("--input", "inputs", metavar="COLUMN", help="A driving input. Repeatable.")
    @click.option(
        "--group", metavar="COLUMN", help="The column that labels separate recordings, or 'none'."
    )
    @click.option("--dt", type=float, help="The step, where the file has no times.")
    @repeated("--missing", metavar="CODE", help="A missing-value code, or 'none'.")
    @click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
    @click.option(
        "--day-first/--month-first", default=None, help="How to read dates such as 01/02/2024."
    )
    @click.option(
        "--sheet", metavar="NAME", help="A spreadsheet's sheet, by name or number from 1."
    )
    @functools.wraps(command)
    def gather(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in _READING}
        command(reading={k: v for k, v in values.items() if v not in (None, ())}, **arguments)

    return gather
