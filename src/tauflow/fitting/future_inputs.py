"""Check the inputs that a forecast is given, and tell the future ones from the past."""

from dataclasses import replace
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.data.arguments import find_headings
from tauflow.data.checks import as_columns
from tauflow.data.record import Record
from tauflow.errors import DataError


def split_inputs(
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
    headings = find_headings(inputs, names)
    values = as_columns(inputs[headings] if headings else inputs, "inputs")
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
