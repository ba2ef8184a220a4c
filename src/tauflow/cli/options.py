"""Options that several commands share."""

import functools
from collections.abc import Callable
from typing import Any

import click

DATA_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)

# Keyed by the parameters of tauflow.read.
_READING = {
    "time": click.option(
        "--time",
        multiple=True,
        metavar="COLUMN",
        help="The time column, by name or number from 1, or 'none'. Repeat for year and month.",
    ),
    "signals": click.option(
        "--signal",
        "signals",
        multiple=True,
        metavar="COLUMN",
        help="A measured signal. Repeatable.",
    ),
    "inputs": click.option(
        "--input", "inputs", multiple=True, metavar="COLUMN", help="A driving input. Repeatable."
    ),
    "group": click.option(
        "--group", metavar="COLUMN", help="The column that labels separate recordings, or 'none'."
    ),
    "dt": click.option("--dt", type=float, help="The step, where the file has no times."),
    "missing": click.option(
        "--missing", multiple=True, metavar="CODE", help="A missing-value code, or 'none'."
    ),
    "decimal": click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    "day_first": click.option(
        "--day-first/--month-first", default=None, help="How to read dates such as 01/02/2024."
    ),
}

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, for programs.")
output_option = click.option(
    "-o", "--output", metavar="FILE", help="Write CSV here, not to standard output."
)
progress_option = click.option(
    "--progress/--quiet", default=True, help="Whether to announce the stages."
)
effort_option = click.option(
    "--effort", default=1.0, show_default=True, help="More is slower, and may be better."
)
level_option = click.option(
    "--level", default=0.9, show_default=True, help="The band's probability."
)
plot_option = click.option("--plot", metavar="FILE", help="Draw the result as PNG, PDF or SVG.")


def scheduler_option(command: Callable[..., None]) -> Callable[..., None]:
    """Add ``--scheduler``, and run the command on that cluster."""

    @click.option("--scheduler", metavar="ADDRESS", help="Share the work over a Dask cluster.")
    @functools.wraps(command)
    def connected(scheduler: str | None, **arguments: Any) -> None:
        if scheduler is not None:
            from ..parallel import cluster

            click.get_current_context().with_resource(cluster(scheduler))
        command(**arguments)

    return connected


def search_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of the search for delays, named as the parameters of `find_delays`."""
    for option in (
        progress_option,
        click.option(
            "--jointly",
            default=4,
            show_default=True,
            help="The most signals to model together. More are split into groups.",
        ),
        click.option("--seed", type=int, default=0, show_default=True),
        click.option(
            "--hold-inputs/--interpolate-inputs",
            default=True,
            help="How inputs go between samples. They are held by default.",
        ),
        click.option(
            "--max-delay", type=float, help="The longest delay to look for, in time units."
        ),
    ):
        command = option(command)
    return command


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reading a file. The command gets those given as one dict, ``reading``."""

    @functools.wraps(command)
    def gather(**arguments: Any) -> None:
        values = {name: arguments.pop(name) for name in _READING}
        command(reading={k: v for k, v in values.items() if v not in (None, ())}, **arguments)

    wrapped: Callable[..., None] = gather
    for option in reversed(_READING.values()):
        wrapped = option(wrapped)
    return wrapped
