"""Cut recordings into windows that each restart from the data."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.data.conversion import as_records
from tauflow.data.record import Record, on_grid
from tauflow.engine.observation import Observation
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.errors import DataError
from tauflow.models.given import uses_time


class Windows(NamedTuple):
    """Starting points in recordings that are laid end to end, but that no window crosses."""

    series: Floats  # (rows, states + inputs)
    starts: Ints  # (windows,)
    targets: Floats  # (steps, observed, windows), NaN where nothing was measured


def even_records(data: Any, dt: float | None, inputs: Any = None) -> list[Record]:
    """Return recordings that share one step, with NaN for the samples that they skip."""
    records = [on_grid(record) for record in as_records(data, dt=dt, inputs=inputs)]
    steps = [record.dt for record in records]
    if not math.isclose(min(steps), max(steps), rel_tol=1e-3):
        raise DataError(
            f"The recordings' steps run from {min(steps):g} to {max(steps):g}. Resample them at "
            "one step, or pass them one at a time."
        )
    return records


def series_of(network: Network, record: Record, hidden: Floats | float = 0.0) -> Floats:
    """Lay a recording out as a stepper's series, with its times for equations that read them."""
    inputs = np.c_[record.inputs, record.time] if uses_time(network) else record.inputs
    return Observation.of(network.system).series(record.signals, inputs, hidden)


def cut_windows(
    stepper: Stepper,
    series: Sequence[Floats],
    measured: Sequence[Floats],
    *,
    depth: int | None = None,
    stride: int | None = None,
    unbroken: bool = False,
) -> Windows:
    """Start a window every ``stride`` samples, from the first that has a history of ``depth``.

    ``series`` holds each recording's states and inputs, and ``measured`` its observed values. The
    last window may be cut short. A window that would read a missing value is left out. With
    ``unbroken``, so is one that could read it if the delays moved within ``depth``.
    """
    steps, depth = stepper.steps, stepper.depth if depth is None else depth
    padding = ((0, steps), (0, 0))
    starts, first = [], 0
    for part in series:
        starts.append(first + np.arange(depth, len(part) - 1, stride or steps))
        first += len(part) + steps
    joined = np.concatenate([np.pad(part, padding, "edge") for part in series])
    wanted = np.concatenate([np.pad(part, padding, constant_values=np.nan) for part in measured])
    kept = np.concatenate(starts)
    if not len(kept):
        raise DataError(
            f"The longest recording has {max(map(len, series))} samples, but the longest delay "
            f"needs {depth + 2}. Pass a longer series, or use shorter delays."
        )
    missing = np.isnan(joined)
    if missing.any():
        for time, column in zip(stepper.load_times, stepper.load_columns, strict=True):
            kept = kept[~missing[kept + time, column]]
        if unbroken:
            gaps = np.concatenate([[0], missing.any(axis=1).cumsum()])
            input_gaps = missing[:, stepper.system.states :].any(axis=1).cumsum()
            whole = gaps[kept + 1] == gaps[kept - depth]
            kept = kept[whole & (input_gaps[kept + steps] == input_gaps[kept])]
        if not len(kept):
            raise DataError(
                "Every window would start from a missing value. tauflow.fit can train on such "
                "data, since it estimates the missing values."
            )
    targets = wanted[kept + np.arange(1, steps + 1)[:, None]].transpose(0, 2, 1)
    return Windows(joined, kept, targets)
