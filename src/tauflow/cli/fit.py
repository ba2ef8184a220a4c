"""``tauflow fit``: learn a model from a file."""

from typing import Any

import click

import tauflow

from ..files import unused_name
from . import options
from .equation_options import assignments, equation_options, interval
from .fit_each import fit_each
from .output import check_outputs, show_model, show_notes
from .report import write_report
lazy from ..data.reading import read, read_labelled


@click.command()
@click.argument("file", type=options.DATA_FILE)
@click.option("-o", "--output", metavar="FILE", help="Save the model here.")
@click.option("--report", "page", metavar="PAGE", help="Write an HTML report here.")
@options.reading
@options.search
@options.repeated("--delay", "delays", type=float, help="A known delay. Repeatable.")
@click.option("--no-delay", is_flag=True, help="Do not look for delays.")
@options.repeated(
    "--input-delay", "input_delays", type=float, help="A known dead time. Repeatable."
)
@click.option("--width", type=int, help="The number of hidden units; 0 for a linear model.")
@click.option("--continuous/--discrete", default=None, help="A differential equation, or a map.")
@click.option("--latent/--no-latent", default=None, help="Whether to separate measurement noise.")
@click.option("--transform", type=click.Choice(["none", "sqrt", "log"]), help="The signals' scale.")
@click.option("--regimes", metavar="N|auto|drift", help="Learn a system that switches or drifts.")
@click.option("--labels", metavar="COLUMN", help="The known regime of some or all samples.")
@click.option("--driver", metavar="COLUMN", help="A measured column that decides the regime.")
@equation_options
@options.repeated("--fix", "fixed", metavar="NAME", help="A parameter to keep as set.")
@options.repeated("--bound", "bounds", metavar="NAME=LOW:HIGH", help="Either end may be left out.")
@click.option(
    "--process-noise/--no-process-noise",
    default=True,
    help="Whether the variables of equations may be disturbed at random.",
)
@click.option("--seasonal/--no-seasonal", default=None, help="Whether there is a fixed cycle.")
@click.option(
    "--integrating/--no-integrating", default=None, help="Whether to model changes, with no level."
)
@click.option("--hidden-states", type=int, help="The number of states that are not measured.")
@click.option(
    "--feedthrough/--no-feedthrough", default=None, help="Whether an input may act at once."
)
@click.option("--free-run", type=int, metavar="STEPS", help="The length of the runs to train on.")
@options.outliers
@options.effort
@click.option("--each", is_flag=True, help="Fit each recording on its own. -o names a new folder.")
@options.scheduler
@options.as_json
def fit(
    file: str,
    output: str | None,
    page: str | None,
    reading: dict[str, Any],
    delays: tuple[float, ...],
    no_delay: bool,
    equations: Any,
    fixed: tuple[str, ...],
    bounds: tuple[str, ...],
    each: bool,
    as_json: bool,
    **settings: Any,
) -> None:
    """Find the delays and learn a model. Whatever is not given is chosen from the data."""
    if delays and no_delay:
        raise click.UsageError("--delay and --no-delay contradict each other.")
    if equations is not None:
        limits = assignments(bounds, "--bound", interval, "LOW:HIGH")
        settings.update(model=equations, fixed=fixed, bounds=limits)
    elif fixed or bounds:
        raise click.UsageError("--fix and --bound need --equations.")
    if each and page is not None:
        raise click.UsageError("--report describes one model, so it cannot go with --each.")
    check_outputs([file], None if each else output, page)
    records = show_notes(_read(file, reading, settings))
    settings["delays"] = delays if delays or no_delay else None
    settings["input_delays"] = settings["input_delays"] or None
    if each:
        return fit_each(records, output, as_json, settings)
    model = tauflow.fit(records, **settings)
    if output is not None:
        if model.interrupted:  # It must not replace a finished model.
            output = unused_name(output)
        model.save(output)
    show_model(model, output, as_json)
    if page is not None:
        write_report(model, records, page, settings["progress"])


def _read(file: str, reading: dict[str, Any], settings: dict[str, Any]) -> list[Any]:
    """Read the recordings, and turn the options about regimes into arguments of `fit`."""
    if (settings["regimes"] or "").isdecimal():
        settings["regimes"] = int(settings["regimes"])
    if settings["driver"] is not None:
        inputs, driver = reading.get("inputs", ()), settings["driver"]
        if driver.casefold() not in map(str.casefold, inputs):
            inputs = reading["inputs"] = (*inputs, driver)
        settings["driver"] = [name.casefold() for name in inputs].index(driver.casefold())
    if settings["labels"] is None:
        return read(file, **reading)
    records, settings["labels"] = read_labelled(file, settings["labels"], **reading)
    return records
