"""From recordings to samples on one grid, checked, with outliers and gaps dealt with openly."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tauflow.arrays import Bools, Floats, Ints
from tauflow.data.calendar import in_words
from tauflow.data.record import Record, is_even, on_grid
from tauflow.errors import DataError
from tauflow.training.gaps import fill_gaps, train_filler
from tauflow.training.outliers import find_spikes, lesser_outliers
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling
from tauflow.training.trainer import Trained

FEWEST_SAMPLES = 30
_SHORTEST = 4  # Of the longest recording.
MAX_GRID_ROWS = 20_000_000
MAX_FITTED_COLUMNS = 200


@dataclass(frozen=True, eq=False)
class Prepared:
    """Samples in the user's units, with a first estimate of every state.

    ``filler`` is the autoregression that made the estimate, in the units of ``scaling``.
    """

    samples: Samples
    dt: float
    scaling: Scaling
    filler: Trained
    contaminated: bool  # Whether outliers are common enough to expect more of them.
    notes: tuple[str, ...]


def _are_common(outliers: int, samples: Samples) -> bool:
    return outliers > max(len(samples) / 2000, 1)


def grid_steps(record: Record, dt: float) -> np.ndarray:
    """Return each sample's time in steps of ``dt`` from the last, whole where it is on a grid."""
    steps = (record.time - record.time[-1]) / dt
    if -steps[0] > min(MAX_GRID_ROWS, 1000 * len(record)):
        raise DataError(
            f"{len(record)} samples span {-steps[0]:.3g} steps of {dt:g}. Check the unit of time, "
            "or split the data into separate recordings at the long gaps."
        )
    if len(record) > 1 and math.isclose(record.dt, dt, rel_tol=0.01) and is_even(record):
        grid = on_grid(replace(record, signals=record.time[:, None]))
        return np.flatnonzero(~np.isnan(grid.signals[:, 0])) - (len(grid) - 1.0)
    return np.round(steps, 6)


def as_samples(record: Record, dt: float) -> Samples:
    """Put one recording on a grid of step ``dt`` that ends at its last sample."""
    steps = grid_steps(record, dt)
    if np.array_equal(steps, np.arange(1 - len(record), 1)):
        return Samples.of(record.signals, record.inputs)
    return Samples.at_times(steps, record.signals, record.inputs)


def rows_of_samples(record: Record, dt: float) -> Ints:
    """Return the row of `as_samples` that each sample of a recording falls on."""
    steps = np.rint(grid_steps(record, dt)).astype(int)
    return steps - steps[0]


def checked_samples(records: Sequence[Record]) -> tuple[Samples, float]:
    """Join recordings on their common grid, and refuse what nothing can be learned from."""
    steps = np.repeat([record.spacing for record in records], [len(record) for record in records])
    first, dt = records[0], float(np.quantile(steps, 0.5, method="lower"))  # Most samples have it.
    if len({record.unit for record in records}) > 1:
        raise DataError(
            "The recordings count time in different units. Give their times as numbers."
        )
    if (columns := len(first.signal_names + first.input_names)) > MAX_FITTED_COLUMNS:
        raise DataError(
            f"There are {columns} columns, over the limit of {MAX_FITTED_COLUMNS}. Time runs down "
            "the rows: transpose the data, or choose columns."
        )
    signals = np.vstack([record.signals for record in records])
    for name, values in zip(first.signal_names, signals.T, strict=True):
        _check_signal(name, values[~np.isnan(values)])
        if signals.shape[1] > 1 and _rises_evenly(values[: len(first)]):
            raise DataError(
                f"{name!r} rises evenly, like a clock. Pass it as time=, or leave it out."
            )
    inputs = np.vstack([record.inputs for record in records])
    for name, values in zip(first.input_names, inputs.T, strict=True):
        if np.isnan(values).all():
            raise DataError(f"The input {name!r} has no values. Leave it out.")
    samples = Samples.join([as_samples(record, dt) for record in records])
    if (longest := samples.position.max() + 1) < _SHORTEST:
        raise DataError(
            f"Too few samples in a row: the longest recording has {longest}, and {_SHORTEST} are "
            "needed. Pass longer recordings, or check the column that labels them."
        )
    return samples, dt


def _check_signal(name: str, known: Floats) -> None:
    if len(known) < FEWEST_SAMPLES:
        raise DataError(
            f"Too few samples: {name!r} has {len(known)} values, and at least {FEWEST_SAMPLES} "
            "are needed. Pass a longer series."
        )
    if np.ptp(known) <= 1e-14 * np.abs(known).max():
        raise DataError(
            f"{name!r} is constant (always {known[0]:g}), so it has no dynamics to learn. "
            "Choose another signal."
        )
    if not 1e-140 < np.ptp(known) < 1e140:  # Its square must not leave the range of floats.
        raise DataError(f"{name!r} spans {np.ptp(known):g}. Express it in a less extreme unit.")


def _rises_evenly(values: Floats) -> bool:
    steps = np.diff(values)
    return bool(len(steps) > 9 and steps[0] > 0 and np.ptp(steps) <= 1e-9 * steps[0])


def prepare(records: Sequence[Record], screen: bool = True) -> Prepared:
    """Check recordings, and say what `completed` does with them."""
    samples, dt = checked_samples(records)
    prepared = completed(samples, dt, screen)
    return replace(prepared, notes=notes_on(records, samples, prepared.samples, dt))


def completed(samples: Samples, dt: float, screen: bool) -> Prepared:
    """Estimate what is missing, after setting outliers aside if it is to ``screen`` them."""
    missing = int(np.isnan(samples.measured).sum())
    spikes = find_spikes(samples) & bool(screen)
    if spikes.any():
        samples = samples.without(spikes)
    scaling = Scaling.of(samples)
    if _are_common(int(spikes.sum()), samples):
        samples = samples.without(lesser_outliers(scaling.standardised(samples)))
    outliers = int(np.isnan(samples.measured).sum()) - missing
    standard = scaling.standardised(samples)
    filler = train_filler(standard)
    if filler is None:
        raise DataError(
            f"Too few samples in a row: the longest recording has {samples.position.max() + 1}, "
            "and too few steps have every input. Pass longer recordings."
        )
    if not samples.complete:
        likelihood = filler.likelihood
        filled = fill_gaps(filler.network, likelihood.noise, likelihood.setting, standard)
        unknown = filled.unknown | _before_any_value(samples)
        samples = replace(samples, states=scaling.inverse(filled.states), unknown=unknown)
    notes = _on_outliers(outliers)
    return Prepared(samples, dt, scaling, filler, _are_common(outliers, samples), notes)


def _before_any_value(samples: Samples) -> Bools:
    """Mark the empty rows that open a recording. Nothing leads into them."""
    empty = np.isnan(samples.measured).all(axis=1)
    counts = (~empty).cumsum()
    return np.asarray(counts == (counts - ~empty)[np.arange(len(empty)) - samples.position])


def notes_on(
    records: Sequence[Record], samples: Samples, prepared: Samples, dt: float
) -> tuple[str, ...]:
    """Say what was done to make the ``prepared`` ones of some recordings' ``samples``."""
    notes, missing = [], int(np.isnan(samples.measured).sum())
    outliers = int(np.isnan(prepared.measured).sum()) - missing
    if samples.offsets.any():  # The empty rows of the grid are no samples of the user's.
        missing = sum(int(np.isnan(record.signals).sum()) for record in records)
    if missing:
        notes.append(f"{_were(missing, 'missing value')} estimated with the model.")
    if (unit := records[0].unit).startswith("working"):
        notes.append(f"Time counts {unit}s. Weekends are no gaps, but holidays are.")
    if samples.offsets.any():
        step = in_words(f"{dt:g}", records[0].unit or "time unit" + "s" * (dt != 1))
        notes.append(f"The model steps by {step}, and reads each uneven sample at its own time.")
    if any(np.isnan(record.inputs).any() for record in records):
        notes.append("Steps that depend on a missing input were left out of training.")
    return (*notes, *_on_outliers(outliers))


def _on_outliers(count: int) -> tuple[str, ...]:
    return (f"{_were(count, 'outlier')} treated as missing.",) * bool(count)


def _were(count: int, noun: str) -> str:
    return f"1 {noun} was" if count == 1 else f"{count} {noun}s were"
