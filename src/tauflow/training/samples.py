"""Recordings on one grid, laid end to end for the likelihoods. No step crosses between them."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Bools, Floats, Ints
from tauflow.engine.observation import Observation


@dataclass(frozen=True, eq=False)
class Samples:
    """What was measured, and the present estimate of the trajectory behind it.

    Attributes
    ----------
    measured : ndarray, shape (rows, states)
        NaN where a state was not measured.
    states : ndarray, shape (rows, states)
        Never NaN.
    inputs : ndarray, shape (rows, inputs)
        Never NaN.
    unknown : ndarray, shape (rows,)
        Rows with a missing input, or deep in a gap. Steps that could read one are not scored.
    position : ndarray, shape (rows,)
        Each row's number within its own recording.
    counts, offsets : ndarray, shape (rows, states)
        How many measurements were averaged into each value, and their mean time after the row's
        own, in steps. They differ from 1 and 0 only for uneven samples.
    clock : ndarray, shape (rows,)
        Each row's time in steps, which tells the seasons. Unlike its position, it outlasts a cut.
    """

    measured: Floats
    states: Floats
    inputs: Floats
    unknown: Bools
    position: Ints
    counts: Floats
    offsets: Floats
    clock: Ints

    @classmethod
    def of(cls, measured: Floats, inputs: Floats | None = None) -> Self:
        """Hold one recording, with straight lines across its gaps as a first estimate."""
        rows = len(measured)
        inputs = np.empty((rows, 0)) if inputs is None else inputs
        unknown, ones = np.isnan(inputs).sum(axis=1) > 0, np.ones(measured.shape)
        states, position = _bridged(measured), np.arange(rows)
        return cls(measured, states, _bridged(inputs), unknown, position, ones, 0 * ones, position)

    @classmethod
    def at_times(cls, steps: Floats, measured: Floats, inputs: Floats) -> Self:
        """Hold one recording whose samples lie at increasing ``steps``, not all of them whole."""
        rows = np.rint(steps).astype(int)
        grid, known = np.arange(rows[0], rows[-1] + 1), ~np.isnan(measured)
        totals = np.zeros((3, len(grid), measured.shape[1]))
        summands: list[Floats] = [np.ones(1), measured, (steps - rows)[:, None]]
        for total, terms in zip(totals, summands, strict=True):
            np.add.at(total, rows - rows[0], np.where(known, terms, 0.0))
        counts = np.maximum(totals[0], 1)
        drives = np.empty((len(grid), inputs.shape[1]))
        for column, values in zip(drives.T, inputs.T, strict=True):
            given = ~np.isnan(values)
            column[:] = np.interp(grid, steps[given], values[given]) if given.any() else np.nan
        samples = cls.of(np.where(totals[0] > 0, totals[1] / counts, np.nan), drives)
        return replace(samples, counts=counts, offsets=totals[2] / counts)

    @classmethod
    def join(cls, parts: Sequence[Samples]) -> Self:
        columns = zip(*(part._arrays for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    @property
    def _arrays(self) -> list[np.ndarray]:
        return [getattr(self, name) for name in self.__dataclass_fields__]

    def __len__(self) -> int:
        return len(self.measured)

    def __getitem__(self, rows: slice) -> Self:
        """Return consecutive rows. The first of them starts a recording."""
        part = type(self)(*(array[rows] for array in self._arrays))
        return replace(part, position=np.minimum(part.position, np.arange(len(part))))

    @functools.cached_property
    def ends(self) -> Ints:
        """The last row of each recording."""
        return np.flatnonzero(np.append(self.position[1:], 0) == 0)

    def recordings(self) -> list[Self]:
        return [self[end - self.position[end] : end + 1] for end in self.ends]

    def histories(self, rows: Ints, longest: int, shortest: int = 1) -> Self:
        """Return one recording for each of ``rows``, which ends there.

        One that would be too short is led into by a steady past that was not measured.
        """
        recorded = np.minimum(self.position[rows] + 1, longest)
        lengths = np.maximum(recorded, shortest)
        position = np.arange(lengths.sum()) - np.repeat(lengths.cumsum() - lengths, lengths)
        wanted = position + np.repeat(rows + 1 - lengths, lengths)
        index = np.maximum(wanted, np.repeat(rows + 1 - recorded, lengths))
        histories = type(self)(*(array[index] for array in self._arrays))
        histories.measured[index != wanted] = np.nan
        return replace(histories, position=position)

    def futures(self, rows: Ints, leads: int) -> tuple[Floats, Floats]:
        """Return the inputs and the measurements after some rows. NaN lies past a recording."""
        wanted = rows[:, None] + np.arange(1, leads + 1)
        ahead = np.minimum(wanted, self.ends[np.searchsorted(self.ends, rows)][:, None])
        truth = np.where(self.offsets[ahead] == 0, self.measured[ahead], self.aligned()[ahead])
        return self.inputs[ahead], np.where((ahead == wanted)[..., None], truth, np.nan)

    def extended(self, rows: int) -> Self:
        """Give each recording at least ``rows`` rows."""
        return self.histories(self.ends, len(self), rows)

    def as_states(self, observation: Observation) -> Self:
        """Lay the channels out as a system's states. Hidden ones start at zero."""
        states = observation.system.states
        if np.array_equal(observation.visible, np.arange(states)):
            return self

        def spread(values: Floats, fill: float) -> Floats:
            result = np.full((len(self), states), fill)
            result[:, observation.visible] = values[:, observation.columns]
            return result

        return replace(
            self,
            measured=spread(self.measured, np.nan),
            states=spread(self.states, 0.0),
            counts=spread(self.counts, 1.0),
            offsets=spread(self.offsets, 0.0),
        )

    def thinned(self, rows: int, shortest: int) -> Self:
        """Return about ``rows`` rows, as evenly spread stretches of at least ``shortest``."""
        if len(self) <= max(rows, shortest):
            return self
        count = max(rows // shortest, 1)
        length = max(rows // count, shortest)
        firsts = np.linspace(len(self) - length, 0, count).astype(int)[::-1]
        return self.join([self[first : first + length] for first in firsts])

    @functools.cached_property
    def series(self) -> Floats:
        """The states and inputs, as a stepper reads them."""
        return np.hstack([self.states, self.inputs])

    @functools.cached_property
    def complete(self) -> bool:
        """Whether every state was measured on every row, at the row's own time."""
        return not (np.isnan(self.measured).any() or self.offsets.any())

    @property
    def gappy(self) -> bool:
        """Whether too much is missing, or off the grid, to regress on the samples."""
        return bool(np.isnan(self.measured).mean() > 0.02 or self.offsets.any())

    def without(self, outliers: Bools) -> Self:
        """Return the samples with some measurements marked as missing."""
        measured = np.where(outliers, np.nan, self.measured)
        states = _bridged(np.where(outliers, np.nan, self.states))
        return replace(self, measured=measured, states=states)

    def of_channels(self, channels: Sequence[int]) -> Self:
        names = "measured", "states", "counts", "offsets"
        return replace(self, **{name: getattr(self, name).take(channels, 1) for name in names})

    @classmethod
    def side_by_side(cls, parts: Sequence[Samples]) -> Samples:
        """Undo `of_channels`. Only rows that are unknown to all the parts stay so."""
        names = "measured", "states", "counts", "offsets"
        joined = {name: np.hstack([getattr(part, name) for part in parts]) for name in names}
        return replace(parts[0], unknown=np.all([part.unknown for part in parts], axis=0), **joined)

    def with_input(self, values: Floats) -> Self:
        return replace(self, inputs=np.column_stack([self.inputs, values]))

    def with_states(self, states: Floats) -> Self:
        return replace(self, states=states)

    def less(self, values: Floats) -> Self:
        return replace(self, measured=self.measured - values, states=self.states - values)

    def scored(self, reach: int) -> Bools:
        """Mark the rows that can be predicted from the ``reach + 1`` rows before them."""
        unknown = np.cumsum(self.unknown)
        before = np.concatenate([np.zeros(reach + 2), unknown])[: len(self)]
        return (self.position > reach) & (unknown == before)

    @property
    def steps(self) -> Floats:
        """The states' changes from row to row, leaving out the joins between recordings."""
        return self._changes(1)

    def _changes(self, rows: int) -> Floats:
        return (self.states[rows:] - self.states[:-rows])[self.position[rows:] >= rows]

    def typical_steps(self) -> Floats:
        """Return each state's root mean square change from one sample to the next."""
        return np.sqrt((self.steps**2).mean(axis=0))

    def typical_change(self, rows: int = 1) -> Floats:
        """Return the spread of each state's change over so many rows, kept above zero."""
        return np.maximum(self._changes(rows).std(axis=0), 1e-9)

    def aligned(self) -> Floats:
        """Return the measurements, moved along the trajectory to their rows' own times."""
        if not self.offsets.any():
            return self.measured
        x = np.pad(self.states, ((2, 2), (0, 0)), "reflect", reflect_type="odd")
        slope = (8 * (x[3:-1] - x[1:-3]) - (x[4:] - x[:-4])) / 12
        bend = x[3:-1] - 2 * self.states + x[1:-3]
        moved = self.measured - self.offsets * (slope + self.offsets / 2 * bend)
        # Differences across the join of two recordings mean nothing.
        inside = (self.position >= 2) & (np.roll(self.position, -2) == self.position + 2)
        return np.where(inside[:, None] | (self.offsets == 0), moved, np.nan)


def _bridged(values: Floats) -> Floats:
    if not np.isnan(filled := values.copy()).any():
        return filled
    rows = np.arange(len(values))
    for column in filled.T:
        if (missing := np.isnan(column)).any():
            known = rows[~missing]
            column[missing] = np.interp(rows[missing], known, column[known]) if len(known) else 0
    return filled
