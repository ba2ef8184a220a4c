"""Read files for a model: a history like its training data, and a plan of its inputs."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from ..errors import DataError
from .conventions import NO_CONVENTIONS, Conventions
from .conversion import with_step
from .layout import Layout
from .reading import read_table
from .record import Record, on_grid
from .roles import unfold_months
from .sources import load_table
from .table import GENERATED_NAME, option

_PLACEHOLDER_NAME = rf"[xu]\d*|{GENERATED_NAME}"


def read_history(
    path: Any,
    signal_names: tuple[str, ...],
    input_names: tuple[str, ...] = (),
    usual: Conventions = NO_CONVENTIONS,
    **options: Any,
) -> list[Record]:
    """Read a file by a model's column names and conventions; ``options`` of `read` overrule them.

    Where the model or the file has no real names and there are no inputs, columns go by position.
    """
    table = load_table(path, options.pop("decimal", None), options.pop("sheet", None), usual)
    if not (all(map(table.lookup, signal_names)) or "signals" in options):
        table = unfold_months(table)
    named = all(map(table.lookup, signal_names))
    if named or input_names or not (_nameless(signal_names) or _nameless(table.names)):
        options = {"signals": signal_names, "inputs": input_names} | options
    records = read_table(table, usual=usual, **options)
    signals, inputs = records[0].signal_names, records[0].input_names
    if (len(signals), len(inputs)) != (len(signal_names), len(input_names)):
        raise DataError(
            f"The model needs the columns {[*signal_names, *input_names]}, but the file gives "
            f"{[*signals, *inputs]}. Rename them, or choose with {option('signal')}."
        )
    return [replace(r, signal_names=signal_names, input_names=input_names) for r in records]


def read_plan(path: Any, layout: Layout, history: Record) -> np.ndarray:
    """Read the inputs that follow a history from `read_history`, as shape (steps, inputs).

    A plan on the history's time axis may overlap it, and is taken from the history's next step.
    Any other is taken from its first row.
    """
    plan, *others = read_history(path, layout.input_names, usual=history.conventions)
    if others:
        raise DataError(f"{path} holds {len(others) + 1} recordings. Give one plan of inputs.")
    (matched,) = layout.records(history)
    if matched.time_name:  # Or else its times were scaled, and the plan's have not been.
        history = matched
    if _shares_axis(plan, history):
        plan = _continuation(plan, history, path)
    else:
        plan = on_grid(with_step(plan, layout.dt))
    if np.isnan(plan.signals).any():
        step, column = np.argwhere(np.isnan(plan.signals))[0]
        raise DataError(
            f"{path} has no value of {layout.input_names[column]!r} for step {step + 1}. "
            "Give every input at every step."
        )
    return plan.signals


def _nameless(names: Any) -> bool:
    return all(re.fullmatch(_PLACEHOLDER_NAME, name) for name in names)


def _shares_axis(plan: Record, history: Record) -> bool:
    """Tell times that are meant as the history's from those that count from the plan's start."""
    if not (plan.time_name and history.time_name):
        return False
    same_name = plan.time_name.casefold() == history.time_name.casefold()
    if plan.calendar:
        return same_name or history.calendar is not None
    if plan.time[0] not in (0, 1, plan.dt):
        return True
    reaches = plan.time[-1] > history.time[-1] + history.dt / 2
    return same_name and not history.calendar and bool(reaches)


def _continuation(plan: Record, history: Record, path: Any) -> Record:
    """Return the plan from the history's next step on, and check that it keeps to those steps."""
    wanted = history.future(len(plan) + 1)
    moments = plan.moments
    if plan.calendar and history.calendar and not history.calendar.zone:
        moments = plan.calendar.local_dates(plan.time)
    given, due = _as_numbers(moments), _as_numbers(wanted)
    half_step = (due[1] - due[0]) / 2
    first = int(np.abs(given - due[0]).argmin())
    if bool(plan.calendar) != bool(history.calendar) or abs(given[first] - due[0]) >= half_step:
        start, end = plan.labels(plan.time[[0, -1]])
        raise DataError(
            f"{path} runs from {start} to {end}, but the forecast starts at "
            f"{history.labels(history.future_time(1))[0]}. Give the inputs from that time on, or "
            "leave the times out of the file."
        )
    plan, given = plan[first:], given[first:]
    astray = np.abs(np.diff(given) - np.diff(due[: len(given)])) >= half_step / 2
    if astray.any():
        row = astray.argmax()
        before, after = plan.labels(plan.time[row : row + 2])
        raise DataError(
            f"{path} goes from {before} to {after}, but the forecast's next step is at "
            f"{history.labels(history.future_time(row + 2))[-1]}. Give one row for each step."
        )
    return plan


def _as_numbers(moments: np.ndarray) -> np.ndarray:
    if moments.dtype.kind != "M":
        return moments
    return (moments - np.datetime64("2000-01-01")) / np.timedelta64(1, "s")
