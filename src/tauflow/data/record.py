"""One recording: its times, signals and inputs."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
lazy import pandas as pd

from .. import plotting
from ..display import Displayed, unused_heading
from ..errors import DataError
from .calendar import Calendar
from .checks import check_step
from .conventions import NO_CONVENTIONS, Conventions
from .grid import grid_rows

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
    >>> from tauflow import as_records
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

    def __getitem__(self, rows: slice) -> Self:
        """Return a stretch of consecutive rows, such as ``record[:1000]``."""
        if not isinstance(rows, slice) or rows.step not in (None, 1):
            raise TypeError("A Record takes a slice of consecutive rows, such as record[:100].")
        signals, inputs = self.signals[rows], self.inputs[rows]
        return replace(self, time=self.time[rows], signals=signals, inputs=inputs)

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


def is_even(record: Record) -> bool:
    """Say whether the samples lie on a grid, up to rounding, jitter and absent samples."""
    return grid_rows(record.time, record.dt) is not None


def on_grid(record: Record) -> Record:
    """Put the samples on an even grid, with rows of NaN for absent ones. Nothing is interpolated.

    The grid's step is the record's own, and the first and last times are kept.

    Examples
    --------
    >>> from tauflow import as_records
    >>> on_grid(as_records([5, 6, 8], time=[0, 1, 3])[0]).signals.ravel()
    array([ 5.,  6., nan,  8.])
    """
    dt = record.dt
    check_step(dt)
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
    signals, inputs = spread(record.signals), spread(record.inputs)
    return replace(record, time=time, signals=signals, inputs=inputs, dt=float(dt))
