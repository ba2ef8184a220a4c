"""What a model remembers of the data that it was fitted to."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ..display import with_error
from ..errors import DataError
from .arguments import each_recording, find_headings
from .axis import in_unit
from .calendar import in_words
from .conventions import NO_CONVENTIONS, Conventions
from .conversion import check_alike, convert, with_step
from .record import Record
from .schedules import as_text, from_text


@dataclass(frozen=True)
class Layout:
    """The names of the columns, the step with its unit and schedule, and how the table was read."""

    signal_names: tuple[str, ...]
    input_names: tuple[str, ...]
    dt: float
    unit: str = ""
    time_name: str | None = None
    conventions: Conventions = NO_CONVENTIONS
    schedule: str | None = None

    @classmethod
    def of(cls, record: Record, dt: float) -> Self:
        names = record.signal_names, record.input_names
        own = record.calendar.schedule if record.calendar else None
        schedule = as_text(own) if own else None
        return cls(*names, dt, record.unit, record.time_name, record.conventions, schedule)

    @property
    def usual(self) -> Conventions:
        """How to read a later table. Times that came without conventions still have a name."""
        if self.conventions.time or self.time_name is None:
            return self.conventions
        return replace(self.conventions, time=(self.time_name,))

    @property
    def names(self) -> tuple[str, ...]:
        return self.signal_names + self.input_names

    def duration(self, value: float, error: float = 0.0) -> str:
        """Write a time in the data's unit, to the digits that its standard error supports."""
        return in_words(with_error(value, error, self.dt), self.unit)

    def records(self, data: Any, time: Any = None, inputs: Any = None) -> list[Record]:
        """Convert more data of the same kind. Their inputs may be absent."""
        records = []
        for part, own_time, own_inputs in each_recording(data, time, inputs):
            if own_inputs is None and find_headings(part, self.input_names):
                own_inputs = self.input_names
            signals = self.signal_names if find_headings(part, self.signal_names) else None
            records += convert(part, own_time, own_inputs, signals, self.usual)
        return [self._in_step(self._in_order(record)) for record in check_alike(records)]

    def whole_records(self, data: Any, time: Any = None, inputs: Any = None) -> list[Record]:
        """Convert more data of the same kind, which must come with all the inputs."""
        records = self.records(data, time, inputs)
        if records[0].input_names != self.input_names:
            raise DataError(
                f"The data lack the model's inputs, {list(self.input_names)}. Pass inputs= too."
            )
        return records

    def _in_order(self, record: Record) -> Record:
        signals = _ordered(record.signals, record.signal_names, self.signal_names, "signals")
        record = replace(record, signals=signals, signal_names=self.signal_names)
        if not record.inputs.shape[1]:
            return record
        inputs = _ordered(record.inputs, record.input_names, self.input_names, "inputs")
        return replace(record, inputs=inputs, input_names=self.input_names)

    def _in_step(self, record: Record) -> Record:
        """Scale a count of samples to the model's step, and refuse times at another rate."""
        record = in_unit(record, self.unit, from_text(self.schedule) if self.schedule else None)
        if record.calendar and self.unit.startswith("working") and record.unit != self.unit:
            raise DataError(
                f"The model counts {self.unit}s, but these data have dates outside them. Leave "
                "those rows out, or fit to data that include such dates."
            )
        if len(record) == 1:
            return with_step(record, self.dt)
        if record.counts_in_ones:
            if record.time_name and self.conventions.count_step:
                return with_step(record, self.conventions.count_step)
            if not record.unit and None in (record.time_name, self.time_name):
                return with_step(record, self.dt)
        other_unit = record.unit and self.unit and record.unit != self.unit
        if other_unit or not 0.2 < record.spacing / self.dt < 5:
            step = in_words(f"{record.spacing:g}", record.unit)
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
