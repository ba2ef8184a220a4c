"""Forecast from many points of a record, and compare with what was then measured."""

import itertools
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.blas import single_blas
from tauflow.checks import as_count, check_level
from tauflow.data.conversion import as_records
from tauflow.data.record import Record
from tauflow.errors import DataError, TauflowError
from tauflow.fitting.backtest_result import Backtest
from tauflow.fitting.futures import Origins
from tauflow.parallel import parallel_map
from tauflow.training.preparation import FEWEST_SAMPLES, grid_steps
from tauflow.training.samples import Samples

if TYPE_CHECKING:
    from tauflow.fitting.model import Model

MAX_VALUES = 10_000_000  # Origins, times steps, times channels.
MAX_FITS = 1000
_BATCH = 16
_BATCH_VALUES = 50_000


class _Trials(NamedTuple):
    """The fields of `Backtest` that have one row for each origin."""

    recordings: Ints
    time: Floats
    truth: Floats
    mean: Floats
    lower: Floats
    upper: Floats
    linear: Floats
    last: Floats


@single_blas
def backtest(
    data: Any,
    steps: int,
    dt: float | None = None,
    inputs: Any = None,
    *,
    time: Any = None,
    signals: Any = None,
    train: float = 0.7,
    fits: int = 1,
    origins: int = 100,
    level: float = 0.9,
    **options: Any,
) -> Backtest:
    """Fit a model to the start of the data, and score its forecasts of the rest.

    Parameters
    ----------
    data, dt, inputs, time, signals
        As for `tauflow.fit`.
    steps : int
        How many samples ahead to forecast.
    train : float
        The share of each recording that comes before the first origin.
    fits : int
        The rest is cut into so many stretches, each forecast by a model of all that precedes it.
    origins, level
        As for `Model.backtest`. The stretches share the origins.
    **options
        Any others of `tauflow.fit`, except ``labels``.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> from tauflow import systems
    >>> result = backtest(systems.mackey_glass().generate(400), 20, origins=10)
    >>> result.error.shape, result.scores["model"] < result.scores["linear"]
    ((20,), True)
    """
    from tauflow.fitting.fit import fit

    if not isinstance(train, Real) or not 0 < train < 1:
        raise TauflowError(f"train must lie between 0 and 1, as 0.7 does, not {train!r}.")
    if options.get("labels") is not None:
        raise TauflowError("Fit with labels= first, and then call model.backtest on later data.")
    records = as_records(data, dt=dt, time=time, inputs=inputs, signals=signals)
    _check(records, steps, origins, level)
    per_fit = origins // as_count(fits, "fits", 1, min(origins, MAX_FITS))
    cuts = []
    for record in records:
        first, end = max(round(train * len(record)), 1), max(len(record) - steps + 1, 1)
        # A recording with no room for origins is still trained on.
        cuts.append(np.linspace(first, max(end, first), fits + 1).astype(int))
    if not np.diff(cuts).any(axis=0).all():
        longest = max(map(len, records))
        raise DataError(
            f"Of {longest} samples, {longest - round(train * longest)} are left after training, "
            f"too few for {fits} fit{'s' * (fits > 1)} and {steps} steps. Ask for fewer, or lower "
            f"train (a fit needs {FEWEST_SAMPLES} samples)."
        )

    def stretch(edges: Ints) -> tuple["Model", list[_Trials]]:
        known = [record[:first] for record, first in zip(records, edges[0], strict=True)]
        model = fit(known, **options)
        return model, _trials(model, records, edges.T - 1, steps, per_fit, level)

    stretches = [np.array(pair) for pair in itertools.pairwise(np.transpose(cuts))]
    models, trials = zip(*parallel_map(stretch, stretches), strict=True)
    return _gathered(models, records, [*itertools.chain(*trials)], level)


def backtest_model(
    model: "Model", records: list[Record], steps: int, start: int | None, origins: int, level: float
) -> Backtest:
    """Do the work of `Model.backtest`."""
    _check(records, steps, origins, level)
    first = 0 if start is None else as_count(start, "start", 1, max(map(len, records))) - 1
    spans = np.array([(first, len(record)) for record in records])
    return _gathered([model], records, _trials(model, records, spans, steps, origins, level), level)


def _check(records: list[Record], steps: int, origins: int, level: float) -> None:
    most = MAX_VALUES // records[0].signals.shape[1]
    as_count(origins, "origins", 1, most // as_count(steps, "steps", 1, most // 10))
    check_level(level)


def _gathered(
    models: Sequence["Model"], records: list[Record], trials: list[_Trials], level: float
) -> Backtest:
    joined = _Trials(*map(np.concatenate, zip(*trials, strict=True)))
    order = np.lexsort((joined.time, joined.recordings))
    spread = np.nanstd(np.vstack([record.signals for record in records]), axis=0)
    fields = {name: values[order] for name, values in joined._asdict().items()}
    return Backtest(tuple(models), level, np.where(spread > 0, spread, 1.0), **fields)


def _trials(
    model: "Model", records: list[Record], spans: Ints, steps: int, count: int, level: float
) -> list[_Trials]:
    """Forecast from ``count`` rows, spread evenly over each recording's ``(first, end)``."""
    needs = max(member.needs for member in model.members)
    grids = [grid_steps(record, model.dt) for record in records]
    usable = [
        _usable(record, grid, span, needs, steps)
        for record, grid, span in zip(records, grids, spans.tolist(), strict=True)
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
        _case(model, records[k], grids[k], k, row, steps)
        for k, row in zip(which[picks], rows[picks], strict=True)
    ]
    values = (steps + needs) * len(model.layout.names)
    size = int(np.clip(_BATCH_VALUES // values, 1, _BATCH))
    # Gaps and outliers are dealt with in ways that a batch would share, and one origin's history
    # is another's future. So only plain histories go together.
    alone = [model.ensemble.contaminated or case.gappy for case in cases]
    plain = [case for case, lone in zip(cases, alone, strict=True) if not lone]
    batches = [plain[i : i + size] for i in range(0, len(plain), size)]
    batches += [[case] for case in itertools.compress(cases, alone)]
    return parallel_map(lambda batch: _forecast(model, batch, level), batches)


def _usable(record: Record, grid: Floats, span: list[int], needs: int, steps: int) -> Ints:
    """Return the rows with enough past and future, and a recent value in every column."""
    fits = (grid - grid[0] >= needs - 1) & (grid + steps < 0.5)
    for column in (*record.signals.T, *record.inputs.T):
        latest = np.maximum.accumulate(np.where(np.isnan(column), -np.inf, grid))
        fits &= grid - latest <= needs
    return span[0] + np.flatnonzero(fits[slice(*span)])


class _Case(NamedTuple):
    """One origin: all that a forecast may see, and apart from it, what came true."""

    recording: int
    history: Record
    inputs: Floats
    truth: Floats
    gappy: bool


def _case(model: "Model", record: Record, grid: Floats, number: int, row: int, steps: int) -> _Case:
    leads, memory = grid - grid[row], model.ensemble.memory
    # Two steps to spare at each end, from which uneven samples are moved onto the grid.
    first, near, end = np.searchsorted(leads, [-memory - 2, -2.4, steps + 2.5])
    # One sample more on each side, so that the rows reach far enough even across a gap.
    past, coming = slice(max(first - 1, 0), row + 1), slice(near, end + 1)
    later = Samples.at_times(leads[coming], record.signals[coming], record.inputs[coming])
    ahead = np.minimum(np.arange(1, steps + 1) - round(leads[near]), len(later) - 1)
    history = record[past]
    gappy = np.isnan(history.signals).any() or (np.diff(leads[past]) != 1).any()
    return _Case(number, history, later.inputs[ahead], later.aligned()[ahead], bool(gappy))


def _forecast(model: "Model", cases: list[_Case], level: float) -> _Trials:
    starts = [
        model.origin(case.history, len(case.truth), case.inputs if case.inputs.size else None, None)
        for case in cases
    ]
    samples = Samples.join([start.samples for _, start in starts])
    origins = Origins(samples, samples.ends, np.vstack([start.future for _, start in starts]))
    last = [[column[~np.isnan(column)][-1] for column in case.history.signals.T] for case in cases]
    mean, lower, upper = model.ensemble.forecast(origins, level)
    return _Trials(
        np.array([case.recording for case in cases]),
        np.array([case.history.time[-1] for case in cases]),
        np.array([case.truth for case in cases]),
        mean,
        lower,
        upper,
        model.ensemble.linear_forecast(origins),
        np.array(last),
    )
