"""The training data that a model keeps, so that its learners can add a history to them."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tauflow.arrays import Bools, Floats
from tauflow.compose.overlap import offset
from tauflow.data.placing import Moment
from tauflow.errors import DataError
from tauflow.training.periods import in_phase
from tauflow.training.samples import Samples
from tauflow.training.scaling import is_whole

ARCHIVE_ROWS = 10_000
_WINDOW = 30


@dataclass(frozen=True, eq=False)
class Archive:
    """Recordings end to end, with their ``lengths`` and the first reading of their ``clocks``.

    ``gaps`` holds, for each signal, the rows of the ``series`` that were filled in.
    """

    series: Floats
    gaps: tuple[Floats, ...]
    lengths: tuple[int, ...]
    clocks: tuple[int, ...]
    periods: tuple[float, ...]
    end: Moment = None

    @classmethod
    def of(cls, samples: Samples, periods: tuple[float, ...], end: Moment = None) -> Self:
        samples = samples[-ARCHIVE_ROWS:]
        missing = np.isnan(samples.measured) | samples.unknown[:, None]
        gaps = tuple(np.flatnonzero(own).astype(float) for own in missing.T)
        lengths = samples.position[samples.ends] + 1
        clocks = samples.clock[samples.position == 0]
        recordings = (*lengths.tolist(),), (*clocks.tolist(),)
        series = np.hstack([np.where(missing, samples.states, samples.measured), samples.inputs])
        return cls(series, gaps, *recordings, periods, end)

    @functools.cached_property
    def samples(self) -> Samples:
        states, inputs = np.hsplit(self.series, [len(self.gaps)])
        measured = states.copy()
        for own, rows in zip(measured.T, self.gaps, strict=True):
            own[rows.astype(int)] = np.nan
        position = np.concatenate([*map(np.arange, self.lengths)])
        clock = position + np.repeat(self.clocks, self.lengths)
        whole = Samples.of(states, inputs)
        return replace(whole, measured=measured, position=position, clock=clock)

    @functools.cached_property
    def counts(self) -> Bools:
        return is_whole(self.samples.measured)

    def joined(self, history: Samples, noise: Floats | float) -> tuple[Samples, int]:
        """Return all that is known, ending as the history does, and how many rows of it are new.

        Rows that both hold count once. Arrays have no times, so their values must tell.
        """
        _check_unit(kept := self.samples, history)
        if (first := offset(kept.measured, history.measured, noise)) is None:
            own = in_phase(history, self.periods, max(kept.recordings(), key=len))
            return Samples.join([kept, own])[-ARCHIVE_ROWS:], min(len(history), ARCHIVE_ROWS)
        end = first + len(history)
        start = max(first - kept.position[max(first, 0)], 0)
        known = overlaid(kept[start:end], history, first - start)
        new = min(max(end - len(kept), 0), ARCHIVE_ROWS)
        return Samples.join([kept[end:], kept[:start], known])[-ARCHIVE_ROWS:], new


def merged(
    kept: Samples,
    new: Samples,
    periods: tuple[float, ...],
    steps: int | None,
    noise: Floats | float,
) -> Samples:
    """Add one recording, as the last. Those that it overlaps become part of it.

    If there are none, it starts so many ``steps`` after the last one's end, or else stands apart.
    """
    _check_unit(kept, new)
    others, joined = [], False
    for old in kept.recordings():
        if (first := offset(old.measured, new.measured, noise)) is None:
            others.append(old)
        else:
            _check_copy(old.states[max(first, 0) :], new.states[max(-first, 0) :])
            new, joined = overlaid(old, new, first), True
    if joined:
        return Samples.join([*others, new])
    if steps is None:
        return Samples.join([kept, in_phase(new, periods, max(others, key=len))])
    if steps > 1:
        new = new.extended(len(new) + steps - 1)
        new.unknown[: steps - 1] = bool(new.inputs.size)
    last = others.pop()
    return Samples.join([*others, overlaid(last, new, len(last) + min(steps - 1, 0))])


def overlaid(old: Samples, new: Samples, first: int) -> Samples:
    """Make one recording of two, of which ``new`` starts at the row ``first`` of ``old``.

    Where both have a value the new one counts. An old one that was set aside stays so.
    """
    whole = Samples.join([old[: max(first, 0)], new, old[max(first + len(new), 0) :]])
    rows, position = slice(max(-first, 0), max(-first, 0) + len(old)), np.arange(len(whole))
    stands = np.isnan(old.measured + whole.measured[rows])
    whole.measured[rows][stands] = old.measured[stands]
    whole.states[rows][stands] = old.states[stands]
    return replace(whole, position=position, clock=old.clock[0] + min(first, 0) + position)


def _check_copy(old: Floats, new: Floats) -> None:
    """Take rows that begin alike. A correction may replace the old ones, but not a conversion."""
    rows = min(len(old), len(new))
    if (np.median(np.abs(old[:rows] - new[:rows]), axis=0) > np.ptp(old, axis=0) / 2).any():
        raise DataError(
            "The data repeat the training samples in another unit. Convert them, or fit anew."
        )


def _check_unit(kept: Samples, history: Samples) -> None:
    """A smaller unit may leave a history within the range of the data, but far too calm."""
    if history.inputs.size or min(len(history), len(kept)) < _WINDOW:
        return
    calmest = np.ptp(sliding_window_view(kept.states, _WINDOW, axis=0), axis=2).min(axis=0)
    spans = np.ptp(history.states, axis=0)
    if (too_calm := (spans > 0) & (10 * spans < calmest)).any():
        raise DataError(
            f"The history spans only {spans[too_calm][0]:.3g}, where any {_WINDOW} of the training "
            f"samples span {calmest[too_calm][0]:.3g} or more. Check the unit, or fit a model to "
            "data like these."
        )
