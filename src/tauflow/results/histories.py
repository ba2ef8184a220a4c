"""Check the data that a fitted model is given, and put them on its grid."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.data.arguments import by_name
from tauflow.data.checks import as_columns
from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.engine.system import Network
from tauflow.errors import DataError
from tauflow.models.given import uses_time, with_time_input
from tauflow.training.preparation import as_samples
from tauflow.training.samples import Samples


@dataclass(frozen=True)
class Grid:
    """``memory`` is how many samples matter, and ``network`` says whether the time is an input."""

    layout: Layout
    memory: int
    network: Network

    def samples(self, record: Record) -> Samples:
        known = ~np.isnan(np.hstack([record.signals, record.inputs])).all(axis=0)
        if not known.all():
            raise DataError(
                f"{self.layout.names[known.argmin()]!r} has no value in the {len(record)} samples "
                "that the model would start from. Pass data that end with measurements."
            )
        return as_samples(with_time_input(record, self.network), self.layout.dt)

    def origin(
        self, history: Any, steps: int, inputs: Any, time: Any = None
    ) -> tuple[Record, Samples, Floats]:
        """Take the arguments of `Model.forecast`. Returns the history, its end, and the inputs."""
        records, dt = self.layout.records(history, time), self.layout.dt
        if len(records) > 1:
            raise DataError(f"The history holds {len(records)} recordings. Pass one of them.")
        record, future = _split_inputs(records[0], inputs, self.layout.input_names, steps)
        if not math.isclose(record.dt, dt, rel_tol=1e-3):
            record = replace(record, dt=dt)
        if uses_time(self.network):
            future = np.column_stack([future, record.future_time(steps)])
        # A little to spare, for rounding in the times and in the step.
        first = np.searchsorted(record.time, record.time[-1] - (1.0001 * self.memory + 0.5) * dt)
        return record, self.samples(record[first:]), future[None]


def _split_inputs(
    history: Record, inputs: Any, names: tuple[str, ...], steps: int
) -> tuple[Record, Floats]:
    """Return the history with its past inputs, and the future ones as shape (steps, inputs)."""
    if not names:
        if inputs is not None:
            raise DataError("This model has no inputs. Leave inputs out, or fit it with them.")
        return history, np.empty((steps, 0))
    rows = len(history)
    lengths, wanted = [rows + steps], f"{rows + steps} rows ({rows} past, {steps} future)"
    if history.input_names:
        lengths, wanted = [rows + steps, steps], f"{steps} rows"
    if inputs is None:
        raise DataError(
            f"The future inputs are missing: this model is driven by {', '.join(names)}. "
            f"Pass inputs= with {wanted}, or on the command line, --inputs FILE."
        )
    values = as_columns(by_name(inputs, names), "inputs")
    if values.shape[1] != len(names) or len(values) not in lengths:
        raise DataError(
            f"inputs has {len(values)} rows and {values.shape[1]} columns, but past and future "
            f"inputs for {steps} steps need {wanted}, with a column for each of {list(names)}."
        )
    past, future = values[:-steps], values[-steps:]
    if np.isnan(future).any():
        step = np.isnan(future).any(axis=1).argmax() + 1
        raise DataError(f"A future input is missing at step {step}. Give every one a value.")
    if len(past):
        history = replace(history, inputs=past, input_names=names)
    return history, future
