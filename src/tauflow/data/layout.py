"""What a model remembers of the data that it was fitted to."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tauflow.data.record import Record, as_records, with_step
from tauflow.errors import DataError


@dataclass(frozen=True)
class Layout:
    """The names of the columns, and the step with its unit."""

    signal_names: tuple[str, ...]
    input_names: tuple[str, ...]
    dt: float
    unit: str = ""
    time_name: str | None = None

    @classmethod
    def of(cls, record: Record, dt: float) -> Self:
        return cls(record.signal_names, record.input_names, dt, record.unit, record.time_name)

    @property
    def names(self) -> tuple[str, ...]:
        return self.signal_names + self.input_names

    def duration(self, value: float, error: float = 0.0) -> str:
        """Write a time in the data's unit, to the digits that its standard error supports."""
        text = f"{value:.6g}"
        if error > 1e-6 * max(value, self.dt):
            decimals = max(1 - math.floor(math.log10(error)), 0)
            text = f"{value:.{decimals}f} ± {error:.{decimals}f}"
        return f"{text} {self.unit}".rstrip()

    def records(self, data: Any, time: Any = None, inputs: Any = None) -> list[Record]:
        """Convert more data of the same kind. Their inputs may be absent."""
        headings = {str(name).casefold() for name in getattr(data, "columns", ())}

        def named(names: tuple[str, ...]) -> list[str] | None:
            found = names and all(name.casefold() in headings for name in names)
            return list(names) if found else None

        inputs = named(self.input_names) if inputs is None else inputs
        records = as_records(data, time=time, inputs=inputs, signals=named(self.signal_names))
        return [self._matched(record) for record in records]

    def _matched(self, record: Record) -> Record:
        signals = _ordered(record.signals, record.signal_names, self.signal_names, "signals")
        inputs, input_names = record.inputs, record.input_names
        if inputs.shape[1]:
            inputs = _ordered(inputs, input_names, self.input_names, "inputs")
            input_names = self.input_names
        record = replace(
            record,
            signals=signals,
            inputs=inputs,
            signal_names=self.signal_names,
            input_names=input_names,
        )
        counted = record.dt == 1 and not record.unit and not (record.time % 1).any()
        if len(record) == 1 or (counted and None in (record.time_name, self.time_name)):
            return with_step(record, self.dt)
        other_unit = record.unit and self.unit and record.unit != self.unit
        if other_unit or not 0.2 < record.spacing / self.dt < 5:
            step = f"{record.spacing:g} {record.unit}".rstrip()
            raise DataError(
                f"These data step by {step}, but the model steps by {self.duration(self.dt)}. "
                "Give times in the unit and at about the rate that the model was fitted to."
            )
        return record


def _ordered(
    values: np.ndarray, names: tuple[str, ...], wanted: tuple[str, ...], what: str
) -> np.ndarray:
    if set(wanted) <= set(names) and wanted:
        return values[:, [names.index(name) for name in wanted]]
    if len(names) != len(wanted):
        raise DataError(
            f"The model has {len(wanted)} {what}, {list(wanted)}, but these data have "
            f"{len(names)}. Give the same columns as it was fitted to, with time down the rows."
        )
    return values
