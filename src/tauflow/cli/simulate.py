"""``tauflow simulate``: run equations or a fitted model, with no noise."""

import os
from typing import Any

import click
lazy import numpy as np

from ..data.conventions import NO_CONVENTIONS, Conventions
from ..errors import DataError, TauflowError
from . import options
from .equation_options import constants, equation_options
from .models import model_or_equations, optional_model
from .output import check_outputs, show_notes, write_table
lazy from ..analysis.subject import Subject
lazy from ..data.checks import MAX_ROWS
lazy from ..data.conversion import with_step
lazy from ..data.histories import read_history
lazy from ..equations.equations import Equations


@click.command()
@optional_model
@equation_options
@click.option("--until", type=float, required=True, help="The last time. The first is 0.")
@click.option(
    "--dt",
    type=float,
    help="The time between rows. By default a fitted model's step, or 1,001 rows.",
)
@options.repeated(
    "--history",
    metavar="VALUE",
    help="A number, NAME=VALUE for each variable, or a file whose last row is time 0.",
)
@options.repeated(
    "--inputs",
    metavar="VALUE",
    help="A number, NAME=VALUE for each input, or a file of times and inputs.",
)
@options.defaulted("--rtol", type=float, default=1e-8, help="Relative tolerance.")
@click.option("--atol", type=float, help="Absolute tolerance. By default it follows the solution.")
@options.output
@options.as_json
def simulate(
    model_file: str | None,
    equations: Equations | None,
    until: float,
    dt: float | None,
    history: tuple[str, ...],
    inputs: tuple[str, ...],
    output: str | None,
    as_json: bool,
    **tolerances: Any,
) -> None:
    """Run a fitted MODEL or --equations from time 0, and write each variable against time.

    A fitted model goes on from the end of its training data, unless --history is given.
    """
    model = model_or_equations(model_file, equations)
    subject = Subject.of(model)
    check_outputs([model_file, *history, *inputs], table=output)
    times = _times(until, getattr(model, "dt", None) if dt is None else dt)
    usual = NO_CONVENTIONS if equations is not None else model.layout.usual
    washes_in = getattr(subject.network, "hidden_states", 0)  # The model works those out itself.
    past = _given(history, "--history", subject.variables[: -washes_in or None], usual)
    if isinstance(past, tuple):
        past = past[0] - past[0][-1], past[1]
    driven = _given(inputs, "--inputs", subject.input_names, usual)
    states = model.simulate(past, times, inputs=driven, **tolerances)
    heading = next(name for name in ("time", "t", "elapsed") if name not in subject.variables)
    columns = {heading: times, **dict(zip(subject.variables, states.T, strict=True))}
    write_table(columns, output, as_json)


def _times(until: float, dt: float | None) -> Any:
    dt = until / 1000 if dt is None else dt
    if not (0 < dt < np.inf and 0 < until / dt < MAX_ROWS):
        raise TauflowError(
            f"--until and --dt must be positive and give under {MAX_ROWS:,} rows, but are "
            f"{until:g} and {dt:g}."
        )
    steps = np.arange(int(until / dt + 1e-6) + 1)
    return np.round(steps * dt, 14 - int(np.log10(until)))  # So that 3 * 0.1 is written as 0.3.


def _given(items: tuple[str, ...], option: str, names: tuple[str, ...], usual: Conventions) -> Any:
    if len(items) != 1 or not os.path.exists(items[0]):
        return constants(items, option, ", and no file has that name")
    record, *others = show_notes(read_history(items[0], names, usual=usual))
    if others:
        raise DataError(f"{items[0]} holds {len(others) + 1} recordings. Give {option} one.")
    if usual.count_step and record.time_name and record.counts_in_ones:
        record = with_step(record, usual.count_step)
    return record.time, record.signals
