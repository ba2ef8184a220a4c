"""One output and all the inputs, as the fit of a plant reads them."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Bools, Floats, Ints
from tauflow.plants.pair import Pair
from tauflow.plants.transport import transported
from tauflow.spectra import lagged_products
from tauflow.training.samples import Samples

_VARIED, _TRICKLE = 1.05, 0.01
_RESTING, _LARGE = 0.4, 0.5  # Of the rows, and of the spread.
_QUIET_ROWS = 3
_REPEATING = 0.5  # A correlation.
_STANDSTILL = 1e-6  # Of the usual flow.


@dataclass(frozen=True, eq=False)
class Log:
    """``moves``, shape ``(inputs, rows)``, are from the level before each recording began.

    ``output`` is zero where it is not ``known``. ``before`` has a row for each recording.
    ``resolution`` is that of an output that was `dithered`.
    """

    output: Floats
    known: Bools
    moves: Floats
    position: Ints
    before: Floats
    resolution: float = 0.0

    @classmethod
    def of(cls, samples: Samples, channel: int, before: Floats | None = None) -> Self:
        """Unless they are given, the inputs ``before`` a recording were as in its first row."""
        output, firsts = samples.aligned()[:, channel], samples.position == 0
        known, levels = ~(np.isnan(output) | samples.unknown), samples.inputs[firsts]
        levels = levels if before is None else np.where(np.isnan(before), levels, before)
        moves = np.ascontiguousarray((samples.inputs - levels[firsts.cumsum() - 1]).T)
        return cls(np.where(known, output, 0.0), known, moves, samples.position, levels)

    @functools.cached_property
    def count(self) -> int:
        return int(self.known.sum())

    @functools.cached_property
    def recordings(self) -> Floats:
        """Mark each recording's rows with ones."""
        owners = (self.position == 0).cumsum() - 1
        return (owners == np.arange(len(self.before))[:, None]).astype(float)

    @functools.cached_property
    def centred(self) -> Floats:
        """The output less its mean in each recording, which spares the solves its rounding."""
        return (self.output - self.means @ self.recordings) * self.known

    @functools.cached_property
    def means(self) -> Floats:
        return self.recordings @ self.output / np.maximum(self.recordings @ self.known, 1)

    @functools.cached_property
    def inputs(self) -> Floats:
        return self.moves + self.before.T @ self.recordings

    @functools.cached_property
    def flows(self) -> list[int]:
        """The inputs that could carry another: they are positive, and they vary."""
        low, high = self.inputs.min(axis=1), self.inputs.max(axis=1)
        return np.flatnonzero((low > _TRICKLE * high) & (high > _VARIED * low)).tolist()

    @functools.cached_property
    def stepped(self) -> list[bool]:
        """Mark the inputs that rest between large moves. No controller's answer hides in those."""
        return [
            bool(
                own.any()
                and (own == 0).mean() > _RESTING
                and np.median(own[own > 0]) > _LARGE * moves.std()
            )
            for moves, own in zip(self.moves, np.abs(np.diff(self.moves, prepend=0)), strict=True)
        ]

    @functools.cached_property
    def repeats(self) -> list[float]:
        """The lag at which each input swings back to itself or to its opposite, if it does."""
        found = []
        for own in lagged_products(self.moves.T - self.moves.mean(axis=1)).T:
            back = (np.abs(own) > _REPEATING * own[0]) & (np.minimum.accumulate(own) < 0)
            found.append(float(back.argmax()) or math.inf)
        return found

    @functools.cached_property
    def opens_quietly(self) -> bool:
        """Whether some rows show the output before any input moves."""
        return not self.moves[:, self.position < _QUIET_ROWS].any()

    def dithered(self) -> Log:
        """Blur a step test whose sensor is too coarse to show any noise, by half its resolution.

        Or else each stair would pass for a jump of the disturbance, and one for the response.
        """
        steps = np.abs(np.diff(self.output[self.known]))
        tested = all(
            own or not moves.any() for own, moves in zip(self.stepped, self.moves, strict=True)
        )
        switched = len(np.unique(self.output[self.known])) < 3 and np.count_nonzero(steps) != 1
        if not tested or np.median(steps) or switched:
            return self
        resolution = float(steps[steps > 0].min())
        noise = np.random.default_rng(0).normal(0, 0.5, len(self.output)) * self.known
        return replace(self, output=self.output + resolution * noise, resolution=resolution)

    def columns(self, k: int, pair: Pair) -> Floats:
        """Return `Pair.columns` for one of the inputs."""
        return self._remembered((k, pair), lambda: self._columns(k, pair))

    def transients(self, pair: Pair) -> Floats:
        return self._remembered((None, pair), lambda: pair.transients(self.position))

    @functools.cached_property
    def _latest(self) -> dict[object, Floats]:
        return {}

    def _remembered(self, key: object, compute: Callable[[], Floats]) -> Floats:
        """Each step of a fit changes one pair at most, so the others' columns are kept."""
        latest = self._latest
        latest[key] = value = latest.pop(key) if key in latest else compute()
        if len(latest) > 4 * len(self.moves) + 4:
            del latest[next(iter(latest))]
        return value

    def _columns(self, k: int, pair: Pair) -> Floats:
        if pair.carrier is None:
            return pair.columns(self.moves[k], self.position)
        flow = np.maximum(self.inputs[pair.carrier] / pair.flow, _STANDSTILL)
        arriving = transported(self.moves[k], flow, self.position, pair.dead_time)
        return pair._replace(dead_time=0.0).columns(arriving, self.position)

    def responses(self, pairs: Sequence[Pair]) -> Floats:
        """Return each input's part of the output."""
        return np.array([pair.coefficients @ self.columns(k, pair) for k, pair in enumerate(pairs)])

    def liveliest(self, rows: int) -> Log:
        """Return the stretch in which the least moved of the inputs moves the most."""
        turns = np.abs(np.diff(self.moves, prepend=0)).cumsum(axis=1)
        shares = (turns[:, rows - 1 :] - turns[:, : len(self.output) - rows + 1])[turns[:, -1] > 0]
        first = int((shares / turns[turns[:, -1] > 0, -1:]).min(axis=0).argmax())
        own = slice(first, first + rows)
        position = np.minimum(self.position[own], np.arange(rows))
        before = self.inputs[:, own][:, position == 0].T
        moves = self.inputs[:, own] - before[(position == 0).cumsum() - 1].T
        return Log(self.output[own], self.known[own], np.ascontiguousarray(moves), position, before)

    def coarser(self, factor: int) -> Log:
        """Average so many rows at a time."""
        starts = np.flatnonzero(self.position % factor == 0)
        sizes, known = (
            np.diff(starts, append=len(self.output)),
            np.add.reduceat(self.known * 1.0, starts),
        )
        output = np.add.reduceat(self.output, starts) / np.maximum(known, 1)
        moves = np.add.reduceat(self.moves, starts, axis=1) / sizes
        return Log(output, known > 0, moves, self.position[starts] // factor, self.before)
