"""Forecast from many points of a record, and compare with what was then measured."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.checks import as_count, check_level
from tauflow.compose.mixture import Ensemble
from tauflow.data.record import Record
from tauflow.errors import DataError
from tauflow.parallel import parallel_map
from tauflow.results.backtest_result import Backtest
from tauflow.results.forecast import checked_band
from tauflow.results.histories import Grid
from tauflow.threads import threads_for
from tauflow.training.preparation import grid_steps
from tauflow.training.samples import Samples

MAX_VALUES = 10_000_000  # Origins, times steps, times channels.
_BATCH = 16
_BATCH_VALUES = 50_000
_LINEAR_PATHS = 24
_GROWTH = 0.05  # Of a history, after which members learn from it again.

Trials = dict[str, Any]
"""The fields of `Backtest` that have one row for each origin."""


def check_size(records: list[Record], steps: int, origins: int, level: float) -> None:
    most = MAX_VALUES // records[0].signals.shape[1]
    as_count(origins, "origins", 1, most // as_count(steps, "steps", 1, most // 10))
    check_level(level)


def gathered(
    models: Sequence[Any], records: list[Record], parts: list[Trials], level: float
) -> Backtest:
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    order = np.lexsort((joined["time"], joined["recordings"]))
    spread = np.nanstd(np.vstack([record.signals for record in records]), axis=0)
    fields = {name: values[order] for name, values in joined.items()}
    return Backtest(tuple(models), level, np.where(spread > 0, spread, 1.0), **fields)


def trials(
    ensemble: Ensemble,
    grid: Grid,
    records: list[Record],
    spans: Ints,
    steps: int,
    count: int,
    level: float,
) -> list[Trials]:
    """Forecast from ``count`` rows, spread evenly over each recording's ``(first, end)``."""
    needs, times = ensemble.needs, [grid_steps(record, grid.layout.dt) for record in records]
    usable = [
        _usable(record, own, span, needs, steps)
        for record, own, span in zip(records, times, spans.tolist(), strict=True)
    ]
    which = np.repeat(np.arange(len(usable)), [len(own) for own in usable])
    rows = np.concatenate(usable)
    if not len(rows):
        raise DataError(
            f"No origin has the {needs} samples before it that the model looks back over, and "
            f"{steps} after it: the longest recording has {max(map(len, records))}. Pass a longer "
            "series, start earlier, or ask for fewer steps."
        )
    picks = np.unique(np.linspace(0, len(rows) - 1, count).astype(int))
    cases = [
        _case(grid.memory, records[k], times[k], k, row, steps)
        for k, row in zip(which[picks], rows[picks], strict=True)
    ]
    values = (steps + needs) * len(grid.layout.names)
    size = int(np.clip(_BATCH_VALUES // values, 1, _BATCH))
    # Gaps and outliers are dealt with in ways that a batch would share, and one origin's history
    # is another's future. So only plain histories go together.
    screens = any(m.description.screens for own, _ in ensemble.mixtures for m in own.members)
    adapts = any(own.current for own, _ in ensemble.mixtures)
    batches = [[case] for case in cases if screens or case.gappy]
    plain = [case for case in cases if not (screens or case.gappy)]
    for _, alike in itertools.groupby(plain, lambda case: adapts and case.lesson):
        own = list(alike)
        batches += [own[i : i + size] for i in range(0, len(own), size)]
    linear = ensemble.linear()
    with threads_for(sum(record.signals.size for record in records)):
        return parallel_map(lambda batch: _forecast(ensemble, linear, grid, batch, level), batches)


def _usable(record: Record, time: Floats, span: list[int], needs: int, steps: int) -> Ints:
    """Return the rows with enough past and future, and a recent value in every column."""
    fits = (time - time[0] >= needs - 1) & (time + steps < 0.5)
    for column in (*record.signals.T, *record.inputs.T):
        latest = np.maximum.accumulate(np.where(np.isnan(column), -np.inf, time))
        fits &= time - latest <= needs
    return span[0] + np.flatnonzero(fits[slice(*span)])


class _Case(NamedTuple):
    """One origin: all that a forecast may see, and apart from it, what came true."""

    recording: int
    row: int
    history: Record
    inputs: Floats | None
    truth: Floats
    gappy: bool

    @property
    def lesson(self) -> tuple[int, int]:
        """Origins that agree in this share what members learn from the first of them."""
        rows = len(self.history)  # They grow up to the model's memory, and then slide.
        return self.recording, int((np.log(rows) + (self.row + 1) / rows) / _GROWTH)


def _case(memory: int, record: Record, time: Floats, number: int, row: int, steps: int) -> _Case:
    leads = time - time[row]
    # Two steps to spare at each end, from which uneven samples are moved onto the grid.
    first, near, end = np.searchsorted(leads, [-memory - 2, -2.4, steps + 2.5])
    # One sample more on each side, so that the rows reach far enough even across a gap.
    past, coming = slice(max(first - 1, 0), row + 1), slice(near, end + 1)
    later = Samples.at_times(leads[coming], record.signals[coming], record.inputs[coming])
    ahead = np.minimum(np.arange(1, steps + 1) - round(leads[near]), len(later) - 1)
    history = record[past]
    gappy = np.isnan(history.signals).any() or (np.diff(leads[past]) != 1).any()
    inputs = later.inputs[ahead] if record.inputs.size else None
    return _Case(number, row, history, inputs, later.aligned()[ahead], bool(gappy))


def _forecast(
    ensemble: Ensemble, linear: Ensemble, grid: Grid, cases: list[_Case], level: float
) -> Trials:
    starts = [grid.origin(c.history, len(c.truth), c.inputs) for c in cases]
    _, ends, futures = zip(*starts, strict=True)
    clocks = [own.clock - len(own) + case.row for own, case in zip(ends, cases, strict=True)]
    history, inputs = replace(Samples.join(ends), clock=np.concatenate(clocks)), np.vstack(futures)
    last = np.array([[x[~np.isnan(x)][-1] for x in case.history.signals.T] for case in cases])
    mean, lower, upper = checked_band(ensemble, history, inputs, level)
    rival = linear.sample(history, inputs, _LINEAR_PATHS, np.random.default_rng(0)).mean
    return {
        "recordings": [case.recording for case in cases],
        "time": [case.history.time[-1] for case in cases],
        "truth": [case.truth for case in cases],
        "mean": mean,
        "lower": lower,
        "upper": upper,
        "linear": np.where(np.isnan(rival), last[:, None], rival),
        "last": last,
    }
