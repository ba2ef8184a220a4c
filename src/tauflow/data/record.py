"""One recording, and the conversion of what users pass as ``data`` into recordings."""

from __future__ import annotations

import math
import re
import reprlib
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from .. import plotting
from ..display import Displayed, unused_heading
from ..errors import DataError
from .arguments import default_names, each_recording, is_table, named_inputs, names_columns
from .calendar import Calendar
from .checks import as_columns, as_time, check_dimensions, check_increasing
from .conventions import NO_CONVENTIONS, Conventions
from .grid import grid_rows, typical_step

_MOST_IN_LEGEND = 12


@dataclass(frozen=True, eq=False, repr=False)
class Record(Displayed):
    """One recording. Make it with `as_records` or `tauflow.read`, which check the data.

    Attributes
    ----------
    time : ndarray, shape (n,)
        Increasing, in the data's own unit. Dates count ``unit`` from the first sample.
    signals : ndarray, shape (n, channels)
        NaN where a value is missing.
    inputs : ndarray, shape (n, inputs)
        No columns where there are no inputs.
    signal_names, input_names : tuple of str
    dt : float
        The typical step.
    time_name : str or None
        None where time is only a count, or came from ``dt``.
    unit : str
        The unit of time; empty where the data do not say.
    name : str
        The recording's label, where a table holds several.
    calendar : Calendar or None
        Turns ``time`` back into dates.
    notes : tuple of str
        What the reader decided or left out, for showing to the user.
    conventions : Conventions
        How its table was read. A model reads later tables in the same way.

    Examples
    --------
    >>> (record,) = as_records([1.0, 2.0, 4.0], dt=0.5)
    >>> record.future(2)
    array([1.5, 2. ])
    """

    time: np.ndarray
    signals: np.ndarray
    inputs: np.ndarray
    signal_names: tuple[str, ...]
    input_names: tuple[str, ...]
    dt: float
    time_name: str | None = None
    unit: str = ""
    name: str = ""
    calendar: Calendar | None = None
    notes: tuple[str, ...] = ()
    conventions: Conventions = NO_CONVENTIONS

    def __len__(self) -> int:
        return len(self.time)

    def __getitem__(self, rows: slice) -> Record:
        """Return a stretch of consecutive rows, such as ``record[:1000]``."""
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise TypeError("A Record takes a slice of consecutive rows, such as record[:100].")
        return replace(
            self, time=self.time[rows], signals=self.signals[rows], inputs=self.inputs[rows]
        )

    def __repr__(self) -> str:
        return (
            f"Record(name={self.name!r}, samples={len(self)}, dt={self.dt:g}, unit={self.unit!r}, "
            f"signals={self.signal_names}, inputs={self.input_names})"
        )

    @property
    def moments(self) -> np.ndarray:
        """The times as the user knows them: numbers, or ``datetime64`` for dates."""
        return self.calendar.dates(self.time) if self.calendar else self.time

    def table(self) -> Any:
        """Return the time, the signals and the inputs as a pandas table."""
        import pandas as pd

        names = [*self.signal_names, *self.input_names]
        table = pd.DataFrame(np.hstack([self.signals, self.inputs]), columns=names)
        table.insert(0, self.time_name or "time", self.moments, allow_duplicates=True)
        return table

    def plot(self, ax: Any = None) -> Any:
        """Draw the signals against time, and the inputs dashed on a second scale."""
        ax, lines = plotting.axes(ax), []
        right = ax.twinx() if self.input_names else None
        columns = np.hstack([self.signals, self.inputs]).T
        for k, name in enumerate(self.signal_names + self.input_names):
            own, style = (ax, "-") if right is None or k < len(self.signal_names) else (right, "--")
            label = plotting.literal(name)
            lines += own.plot(self.moments, columns[k], style, color=f"C{k}", lw=1, label=label)
        if right is not None:
            right.set_ylabel("inputs")
        self.label_time_axis(ax)
        plotting.legend_above(ax, handles=lines[:_MOST_IN_LEGEND], ncols=4)
        return ax

    def label_time_axis(self, ax: Any) -> None:
        """Set up axes on which `moments` run across."""
        label = self.time_name or "time"
        names_unit = any(word.startswith(self.unit) for word in re.split(r"[\W_]", label.lower()))
        if not (names_unit or self.calendar):
            label += f" ({self.unit})"
        plotting.time_axis(ax, label, dated=self.calendar is not None)

    @property
    def counts_in_ones(self) -> bool:
        """Whether the times are whole numbers that step by 1, as a count of samples does."""
        return self.dt == 1 and not (self.time % 1).any()

    @property
    def spacing(self) -> float:
        """The usual time between samples. It exceeds ``dt`` where most of a grid is absent."""
        usual = float(np.quantile(np.diff(self.time), 0.5, method="lower")) if len(self) > 1 else 0
        return self.dt * round(usual / self.dt) if usual > 1.5 * self.dt else self.dt

    def future_time(self, steps: int) -> np.ndarray:
        """Return the next ``steps`` values of ``time``, always as numbers."""
        return self.time[-1] + self.dt * np.arange(1, steps + 1)

    def future(self, steps: int) -> np.ndarray:
        """Continue the user's time axis: numbers, or ``datetime64`` for calendar data."""
        time = self.future_time(steps)
        return self.calendar.dates(time) if self.calendar else time

    def labels(self, time: np.ndarray) -> np.ndarray:
        """Return values of ``time`` as they are written out: numbers, or dates as ISO text."""
        return self.calendar.labels(time) if self.calendar else time

    def time_column(self, time: np.ndarray) -> dict[str, np.ndarray]:
        """Return ``{heading: labels}``, to start a table of results."""
        return {unused_heading(self.time_name or "time", self.signal_names): self.labels(time)}


def as_records(
    data: Any, *, dt: float | None = None, time: Any = None, inputs: Any = None, signals: Any = None
) -> list[Record]:
    """Check data and convert them to recordings.

    Parameters
    ----------
    data : array of shape (n,) or (n, channels), pandas or Polars table, Record, or a list of these
        NaN marks a missing value. A list holds separate recordings.
    dt : float, optional
        The step, 1 by default. Where the data have times, it must agree with them, unless they
        only count samples.
    time : array of shape (n,), list of arrays, or column name, optional
        Numbers or dates. A table's index, or an evenly increasing first column, is the default.
    inputs : array of shape (n,) or (n, inputs), list of arrays, or column names, optional
    signals : column names, optional
        For tables. By default, the columns that are neither time nor inputs.

    Returns
    -------
    list of Record

    Examples
    --------
    >>> [record.signals.shape for record in as_records([np.zeros(5), np.ones(3)], dt=0.1)]
    [(5, 1), (3, 1)]
    """
    records = [
        with_step(record, dt)
        for part in each_recording(data, time, inputs)
        for record in convert(*part, signals)
    ]
    return check_alike(records)


def convert(
    data: Any, time: Any, inputs: Any, signals: Any, usual: Conventions = NO_CONVENTIONS
) -> list[Record]:
    """Convert one array, table or Record. Only a table can hold several recordings."""
    if is_table(data):
        return _convert_table(data, time, inputs, signals, usual)
    if signals is not None or any(names_columns(choice) and choice for choice in (time, inputs)):
        raise DataError(
            "Columns can be chosen by name only in a table. Index the array instead, and pass "
            "time and inputs as arrays."
        )
    record = data
    if not isinstance(data, Record):
        values = as_columns(data, "data")
        count = np.arange(len(values), dtype=np.float64)
        record = Record(count, values, values[:, :0], default_names("x", values), (), 1.0)
    check_dimensions(len(record), record.signals.shape[1], "data")
    if not names_columns(inputs):
        values, names = named_inputs(inputs, len(record))
        record = replace(record, inputs=values, input_names=names)
    if not names_columns(time):
        time, unit, calendar = as_time(time, len(record))
        check_increasing(time)
        record = replace(
            record, time=time, dt=typical_step(time), time_name="time", unit=unit, calendar=calendar
        )
    return [record]


def _convert_table(
    data: Any, time: Any, inputs: Any, signals: Any, usual: Conventions
) -> list[Record]:
    # These import pandas, which arrays do not need.
    from .roles import records_from_table
    from .table import table_from_frame

    # Arrays join the table, so that they follow its rows when those are grouped or reversed.
    table = table_from_frame(data)
    if not names_columns(inputs):
        values, names = named_inputs(inputs, len(table.frame))
        inputs = [table.add(name, column) for name, column in zip(names, values.T, strict=True)]
    if not names_columns(time):
        as_time(time, len(table.frame))
        name = getattr(time, "name", None)
        time = table.add(name if isinstance(name, str) else "time", np.asarray(time))
    return records_from_table(table, time, signals, inputs, usual=usual)


def check_alike(records: list[Record]) -> list[Record]:
    """Refuse recordings that differ in their columns or their unit of time."""
    if len(units := {record.unit for record in records if record.unit and len(record) > 1}) > 1:
        raise DataError(
            f"The recordings count time in different units, {sorted(units)}. Give their times as "
            "numbers in one unit."
        )
    layouts = {(record.signals.shape[1], record.inputs.shape[1]) for record in records}
    if len(layouts) > 1:
        raise DataError(
            f"The recordings differ in their numbers of (signals, inputs): {sorted(layouts)}. "
            "Give each the same columns."
        )
    return records


def with_step(record: Record, dt: float | None) -> Record:
    """Apply a step that the user gave: it scales a count of samples, or agrees with real times."""
    if dt is None:
        return record
    _check_step(dt)
    if len(record) == 1 or math.isclose(dt, record.dt, rel_tol=0.01 if record.time_name else 1e-9):
        return replace(record, dt=float(dt))
    if record.counts_in_ones:
        count_step = float(dt) if record.time_name else None
        return replace(
            record,
            time=(record.time - record.time[0]) * dt,
            dt=float(dt),
            time_name=None,
            unit="",
            calendar=None,
            conventions=replace(record.conventions, count_step=count_step),
        )
    raise DataError(
        f"dt={dt:g} disagrees with the data's own times, whose step is {record.dt:g}. "
        "Leave dt out, or remove the times."
    )


def is_even(record: Record) -> bool:
    """Say whether the samples lie on a grid, up to rounding, jitter and absent samples."""
    return grid_rows(record.time, record.dt) is not None


def on_grid(record: Record, dt: float | None = None) -> Record:
    """Put the samples on an even grid, with rows of NaN for absent ones. Nothing is interpolated.

    Parameters
    ----------
    record : Record
    dt : float, optional
        The grid's step, by default the record's own. The first and last times are kept.

    Returns
    -------
    Record

    Examples
    --------
    >>> on_grid(as_records([5, 6, 8], time=[0, 1, 3])[0]).signals.ravel()
    array([ 5.,  6., nan,  8.])
    """
    dt = record.dt if dt is None else dt
    _check_step(dt)
    rows = grid_rows(record.time, dt)
    if rows is None:
        steps = np.diff(record.time)
        raise DataError(
            f"The times do not lie on a grid of step {dt:g}: their steps run from {steps.min():g} "
            f"to {steps.max():g}. Resample the data at that step, or split them into separate "
            "recordings at long gaps and changes of rate."
        )

    def spread(values: np.ndarray) -> np.ndarray:
        filled = np.full((rows[-1] + 1, values.shape[1]), np.nan)
        filled[rows] = values
        return filled

    time = np.linspace(record.time[0], record.time[-1], rows[-1] + 1)
    return replace(
        record,
        time=time,
        signals=spread(record.signals),
        inputs=spread(record.inputs),
        dt=float(dt),
    )


def _check_step(dt: Any) -> None:
    if not (isinstance(dt, Real) and 0 < float(dt) < math.inf):
        raise DataError(
            "dt is the time between samples and must be a positive number, not "
            f"{reprlib.repr(dt)}.{' Pass the times as time=.' * (np.ndim(dt) > 0)}"
        )
