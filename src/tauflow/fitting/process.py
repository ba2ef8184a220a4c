"""`process_model`: the gains, lags and dead times of a plant."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.blas import single_blas
from tauflow.data.arguments import is_table, names_columns
from tauflow.data.conversion import as_records
from tauflow.data.record import Record
from tauflow.discovery.finding import longest_lag
from tauflow.discovery.low_order import LowOrder, dead_times
from tauflow.errors import DataError
from tauflow.families.options import Options
from tauflow.families.problem import Problem
from tauflow.families.process import Processes, members_of
from tauflow.fitting.assembly import assemble
from tauflow.fitting.given import autoregression, validated
from tauflow.models.given import as_row, in_order
from tauflow.plants.identifying import Findings, Request
from tauflow.results.process_model import ProcessModel
from tauflow.selection.validation import Validation
from tauflow.training.preparation import as_samples


@single_blas
def process_model(
    data: Any,
    dt: float | None = None,
    inputs: Any = None,
    *,
    setpoints: Any = None,
    inputs_before: Any = None,
    time: Any = None,
    signals: Any = None,
    max_delay: float | None = None,
    hold_inputs: bool = True,
    outliers: bool = True,
    seed: int = 0,
) -> ProcessModel:
    """Find the gain, the time constants and the dead time from each input to each output.

    Parameters
    ----------
    data, dt, inputs, time, signals, max_delay, hold_inputs, outliers, seed
        As for `tauflow.fit`. The signals are the plant's outputs.
    setpoints : array of shape (n,) or (n, loops), or column names, optional
        Those of any controllers that set the inputs.
    inputs_before : number, or one for each input, or dict by name, optional
        Their steady values before each recording. By default, those of its first row.

    Raises
    ------
    DataError
        If the log cannot tell the plant. The message says what experiment would.

    Examples
    --------
    >>> time = np.arange(100.0)
    >>> y = 20 + 3 * (1 - np.exp(-np.maximum(time - 14.5, 0) / 12))
    >>> plant = process_model(y, inputs=time >= 10)
    >>> plant.table()[["gain", "time_constant", "dead_time"]].round(3)
       gain  time_constant  dead_time
    0   3.0           12.0        4.5
    """
    records, targets = _with_setpoints(data, setpoints, inputs, dt=dt, time=time, signals=signals)
    if not (names := records[0].input_names):
        raise DataError(
            "A plant needs inputs. Pass inputs=, or on the command line, --input COLUMN."
        )
    options = Options(max_delay=max_delay, hold_inputs=hold_inputs, outliers=outliers, seed=seed)
    problem = Problem.of(records, options)
    request = request_for(problem)
    if targets:
        grids = [as_samples(record, problem.layout.dt).inputs for record in targets]
        request = request._replace(setpoints=np.vstack(grids).T)
    if inputs_before is not None:
        request = request._replace(before=_levels(inputs_before, names))
    findings = Findings.of(problem.prepared.samples, request)
    findings.check_loops(request.names)
    return assembled(
        problem, LowOrder(findings, request, findings.plant(problem.prepared.samples, request))
    )


def request_for(problem: Problem) -> Request:
    options, layout = problem.options, problem.layout
    longest = longest_lag(problem.prepared.samples, layout.dt, options.max_delay)
    return Request(layout.names, longest, options.hold_inputs, options.seed)


def assembled(problem: Problem, low_order: LowOrder) -> ProcessModel:
    """Validate a model of the training samples alone."""
    (findings, request, plant), prepared = low_order, problem.prepared
    validation, widening = Validation.unknown(), np.ones(1)
    if earlier := Processes(problem, low_order).fit(None, problem.split.training):
        validation, widening = validated(problem, earlier, autoregression(problem))
    members, found = members_of(plant, prepared.scaling), dead_times(plant, problem.layout)
    model = assemble(
        problem, members, found, validation, widening, notes=findings.doubts(request.names)
    )
    return ProcessModel(
        model.forecaster, found, validation, model.recent, model.notes, inputs_before=request.before
    )


def _levels(given: Any, names: Sequence[str]) -> Floats:
    """An input that a dict leaves out was as in the first row."""
    unnamed = set(names) - given.keys() if isinstance(given, dict) else set()
    values = in_order(given, tuple(names), dict.fromkeys(unnamed, 0.0), "inputs_before")
    return np.where(
        [name in unnamed for name in names], np.nan, as_row(values, len(names), "inputs_before")
    )


def _with_setpoints(
    data: Any, setpoints: Any, inputs: Any, **reading: Any
) -> tuple[list[Record], list[Record]]:
    """Return the recordings, and the same with the set points as their inputs."""
    if setpoints is None:
        return as_records(data, inputs=inputs, **reading), []
    if not names_columns(setpoints):
        records = as_records(data, inputs=inputs, **reading)
        reading["signals"] = records[0].signal_names if is_table(data) else reading["signals"]
        return records, as_records(data, inputs=setpoints, **reading)
    if not names_columns(inputs):
        raise DataError("Give the inputs and the set points both by name, or both as arrays.")
    named = _names(setpoints)
    records = as_records(data, inputs=inputs and _names(inputs) + named, **reading)
    names = records[0].input_names
    if inputs is None and names[-len(named) :] != named:
        raise DataError("Name the inputs too, with inputs=.")
    parts = slice(-len(named)), slice(-len(named), None)
    own, targets = (
        [replace(r, inputs=r.inputs[:, part], input_names=names[part]) for r in records]
        for part in parts
    )
    return own, targets


def _names(columns: Any) -> tuple[str, ...]:
    return (columns,) if isinstance(columns, str) else tuple(columns)
