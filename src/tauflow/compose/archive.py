"""The training data that a model keeps, so that its learners can add a history to them."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tauflow.arrays import Floats
from tauflow.errors import DataError
from tauflow.training.periods import in_phase
from tauflow.training.samples import Samples

ARCHIVE_ROWS = 10_000
_LEAST_OVERLAP = 6
_WINDOW = 30


@dataclass(frozen=True, eq=False)
class Archive:
    """Recordings end to end, with their ``lengths`` and the first reading of their ``clocks``."""

    measured: Floats
    series: Floats
    lengths: tuple[int, ...]
    clocks: tuple[int, ...]
    periods: tuple[float, ...]

    @classmethod
    def of(cls, samples: Samples, periods: tuple[float, ...]) -> Self:
        samples = samples[-ARCHIVE_ROWS:]
        measured = np.where(samples.unknown[:, None], np.nan, samples.measured)
        lengths = samples.position[samples.ends] + 1
        clocks = samples.clock[samples.position == 0]
        return cls(measured, samples.series, (*lengths.tolist(),), (*clocks.tolist(),), periods)

    @functools.cached_property
    def samples(self) -> Samples:
        states, inputs = np.hsplit(self.series, [self.measured.shape[1]])
        position = np.concatenate([*map(np.arange, self.lengths)])
        clock = position + np.repeat(self.clocks, self.lengths)
        whole = Samples.of(states, inputs)
        return replace(whole, measured=self.measured, position=position, clock=clock)

    def joined(self, history: Samples) -> tuple[Samples, int]:
        """Return all that is known, ending as the history does, and how many rows of it are new.

        Rows that both hold count once. Arrays have no times, so their values must tell.
        """
        kept = self.samples
        if (first := _offset(kept.measured, history.measured)) is None:
            _check_unit(kept, history)
            own = in_phase(history, self.periods, max(kept.recordings(), key=len))
            return Samples.join([kept, own])[-ARCHIVE_ROWS:], min(len(history), ARCHIVE_ROWS)
        end = first + len(history)
        start = max(first - kept.position[max(first, 0)], 0)
        known = _overlaid(kept[start:end], history, first - start)
        new = min(max(end - len(kept), 0), ARCHIVE_ROWS)
        return Samples.join([kept[end:], kept[:start], known])[-ARCHIVE_ROWS:], new


def merged(kept: Samples, new: Samples, periods: tuple[float, ...], follows: bool) -> Samples:
    """Add one recording, as the last. Those that it overlaps become part of it.

    If there are none, it either ``follows`` the last directly or stands apart.
    """
    others, joined = [], False
    for old in kept.recordings():
        if (first := _offset(old.measured, new.measured)) is None:
            others.append(old)
        else:
            new, joined = _overlaid(old, new, first), True
    if joined:
        return Samples.join([*others, new])
    _check_unit(kept, new)
    if follows:
        return Samples.join([*others[:-1], _overlaid(others[-1], new, len(others[-1]))])
    return Samples.join([kept, in_phase(new, periods, max(others, key=len))])


def _overlaid(old: Samples, new: Samples, first: int) -> Samples:
    """Make one recording of two, of which ``new`` starts at the row ``first`` of ``old``."""
    whole = Samples.join([new[: max(-first, 0)], old, new[len(old) - first :]])
    position = np.arange(len(whole))
    return replace(whole, position=position, clock=old.clock[0] + min(first, 0) + position)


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


def _offset(kept: Floats, history: Floats) -> int | None:
    """Return the row of ``kept``, perhaps a negative one, at which the history starts."""
    centre, spread = np.nanmean(kept, axis=0), np.nanstd(kept, axis=0) + 1e-300
    size = 1 << (len(kept) + len(history)).bit_length()

    def powers(values: Floats) -> list[np.ndarray]:
        # The clip keeps a wild value's rounding errors from drowning the others.
        x = np.clip(((values - centre) / spread).sum(axis=1), -30, 30)
        return [np.fft.rfft(np.nan_to_num(x) ** k * ~np.isnan(x), size) for k in range(3)]

    old, new = powers(kept), powers(history)
    count, total, squares, cross, others = (
        np.fft.irfft(old[j] * new[k].conj()) for j, k in ((0, 0), (1, 0), (2, 0), (1, 1), (0, 2))
    )
    variation = squares - total**2 / np.maximum(count, 1)
    same = (np.abs(squares - 2 * cross + others) < 1e-7 * variation) & (variation > 1e-6)
    overlap = np.where(same, np.rint(count), 0)
    if overlap.max() < _LEAST_OVERLAP:
        return None
    offsets = np.flatnonzero(overlap == overlap.max())
    return int(np.where(offsets < len(kept), offsets, offsets - size).max())
