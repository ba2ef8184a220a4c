"""Add the data of an update to those that a mixture has kept."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.archive import Archive, merged
from tauflow.compose.mixture import LATEST_ROWS, Mixture
from tauflow.compose.overlap import LEAST_OVERLAP
from tauflow.data.placing import Moment, last_moment, steps_since
from tauflow.data.record import Record
from tauflow.errors import DataError
from tauflow.training.samples import Samples

_STEPS_TO_TELL = 10  # Whether data without times follow the kept ones.
_UNEXPECTED = 3.0  # An error in one of those steps, in half widths of the 90 % band.
_FOREIGN = 3.0  # Widths of the training range, beyond which no new recording starts.


class New(NamedTuple):
    """One recording on the model's grid, and the ``record`` that has its times."""

    samples: Samples
    record: Record | None = None


class Known(NamedTuple):
    """The kept data and the new data together, of which the last ``fresh`` rows are new."""

    samples: Samples
    fresh: int
    changed: bool
    periods: tuple[float, ...]
    end: Moment

    @classmethod
    def of(cls, mixture: Mixture, recent: Floats, news: Sequence[New], dt: float) -> Self:
        if (archive := mixture.archive) is None:
            archive = Archive.of(Samples.of(*np.hsplit(recent, [len(mixture.extent.step)])), ())
        samples, end = archive.samples, archive.end
        for number, (new, record) in enumerate(news):
            _check_start(mixture, new)
            last, steps = samples.recordings()[-1], None
            if record and (timed := steps_since(end, record, dt)) is not None:
                # A longer overlap would show in the values, and a longer gap leaves no link.
                steps = timed if -min(LEAST_OVERLAP, len(last)) < timed <= len(last) else None
            elif not number:
                steps = _guessed_steps(mixture, last, new)
            samples = merged(samples, new, archive.periods, steps, mixture.members[0].noise)
            if np.array_equal(samples.measured[-1], new.measured[-1], equal_nan=True):
                end = last_moment(record) if record else None
        changed = not np.array_equal(samples.measured, archive.samples.measured, equal_nan=True)
        fresh = max(len(samples) - len(archive.series), 0)
        return cls(
            samples.without(np.isnan(samples.measured)), fresh, changed, archive.periods, end
        )


def _check_start(mixture: Mixture, new: Samples) -> None:
    """A system may go far in a long recording, but starts near where it has been."""
    first = new.states[~np.isnan(new.measured).any(axis=1)][:LATEST_ROWS]
    if len(first) and (excess := mixture.extent.excess(first)).max() > _FOREIGN:
        channel, extent = int(excess.argmax()), mixture.extent
        raise DataError(
            f"The new data start near {np.median(first[:, channel]):.3g}, but the model has only "
            f"seen {extent.low[channel]:.3g} to {extent.high[channel]:.3g}. Check the unit, or "
            "fit a new model to all the data."
        )


def _guessed_steps(mixture: Mixture, last: Samples, new: Samples) -> int | None:
    """Without times, a repeat of the last rows must tell, or else the forecast from them."""
    if (last.measured == last.measured[-1]).all(axis=1).sum() == 1:
        for rows in range(1, min(LEAST_OVERLAP, len(new) + 1)):
            if np.array_equal(last.measured[-rows:], new.measured[:rows]):
                return 1 - rows
    first = new[:_STEPS_TO_TELL]
    mean, lower, upper = mixture.forecast(last, first.inputs[None], 0.9)[:, 0]
    missed = np.abs(first.measured - mean) > _UNEXPECTED * (upper - lower) / 2
    return None if missed.any() else 1
