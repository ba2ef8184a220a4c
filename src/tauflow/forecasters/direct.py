"""What forecasters share that map delay coordinates to all the leads at once."""

import abc
from dataclasses import dataclass, replace

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from tauflow.arrays import Floats, Ints, Rng
from tauflow.forecasters.forecaster import Description, Forecaster, Paths
from tauflow.forecasters.learner import FEWEST_ROWS, Learner, averages, cells
from tauflow.training.periods import waves
from tauflow.training.samples import Samples

_MOST_EXAMPLES, _MOST_VALUES = 3000, 600_000
_SEASON_WEIGHT = 0.6  # Of the phase as a coordinate, where the past has a spread of 1.


@dataclass(frozen=True, eq=False)
class Examples:
    """Pasts, as coordinates, and the ``leads`` samples that followed each, flattened."""

    pairs: Ints
    centred: bool
    frequencies: Floats
    scale: float
    leads: int
    pasts: Floats
    futures: Floats

    def coordinates(self, samples: Samples, rows: Ints) -> tuple[Floats, Floats]:
        """Return the rows' coordinates, and the levels that their futures are measured from."""
        means = averages(samples.states, rows, self.pairs)
        levels = means.mean(axis=1, keepdims=True) * self.centred
        phases = _SEASON_WEIGHT * waves(samples.clock[rows], self.frequencies)
        return np.hstack([(means - levels).reshape(len(rows), -1) / self.scale, phases]), levels

    def nearest(self, points: Floats, count: float) -> tuple[Ints, Floats]:
        """Return the places of ``count`` times the root of their number, and square distances."""
        squares = scipy.spatial.distance.cdist(points, self.pasts, "sqeuclidean")
        last = int(min(max(count * len(self.pasts) ** 0.5, 3), len(self.pasts) - 1))
        places = np.sort(np.argpartition(squares, last)[:, : last + 1])
        return places, np.take_along_axis(squares, places, axis=1)


@dataclass(frozen=True, eq=False)
class Direct(Learner):
    """Reads ``reach`` samples, and forecasts no further than ``leads``. It takes no inputs.

    If it is ``centred`` it sees each past less its own mean, and so holds at any level.
    """

    reach: int
    leads: int
    centred: bool
    periods: tuple[float, ...]

    def described(self, kind: str) -> Description:
        season = max(self.periods, default=None)
        return Description(kind, integrating=self.centred, season=season, leads=self.leads)

    def learned(self, samples: Samples) -> Forecaster | None:
        reach = max(min(self.reach, int(samples.position.max()) // 5), 2)
        pairs = np.array(cells(0, reach, 0.35))
        needs = int(pairs[-1].sum())
        rows = np.flatnonzero(samples.scored(needs + self.leads - 2)) - self.leads
        if len(rows) < FEWEST_ROWS:
            return None
        most = min(_MOST_EXAMPLES, _MOST_VALUES // (self.leads * samples.states.shape[1]))
        rows = rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]
        none = np.empty((0, 0))
        frequencies = 1 / np.array(self.periods)
        examples = Examples(pairs, self.centred, frequencies, 1.0, self.leads, none, none)
        pasts, levels = examples.coordinates(samples, rows)
        own = pasts[:, : len(pairs) * samples.states.shape[1]]
        own /= (scale := np.sqrt(own.var(axis=0).sum()) or 1.0)
        futures = sliding_window_view(samples.states, self.leads, axis=0).swapaxes(1, 2)[rows + 1]
        if self.centred:
            futures -= levels
        futures = futures.reshape(len(rows), -1)
        return self.fitted(replace(examples, scale=scale, pasts=pasts, futures=futures))

    @abc.abstractmethod
    def fitted(self, examples: Examples) -> FittedDirect: ...


@dataclass(frozen=True, eq=False)
class FittedDirect(Forecaster):
    """A path is the mean plus what it missed after one of the most similar pasts."""

    examples: Examples

    @property
    def needs(self) -> int:
        return int(self.examples.pairs[-1].sum())

    @abc.abstractmethod
    def predicted(self, point: Floats) -> Floats: ...

    @abc.abstractmethod
    def misses(self, point: Floats) -> Floats: ...

    def expected(self, history: Samples, inputs: Floats) -> Floats:
        points, levels = self.examples.coordinates(history, history.ends)
        return levels + self._by_lead(np.array([*map(self.predicted, points)]), inputs.shape[1])

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        points = self.examples.coordinates(history, history.ends)[0]
        drawn = [rng.permutation(misses) for misses in map(self.misses, points)]
        noise = np.array([each[np.arange(count) % len(each)] for each in drawn])
        mean = self.expected(history, inputs)
        return Paths(mean[:, None] + self._by_lead(noise, inputs.shape[1]), best=mean)

    def _by_lead(self, flat: Floats, steps: int) -> Floats:
        values = flat.reshape(*flat.shape[:-1], self.examples.leads, -1)[..., :steps, :]
        beyond = np.full((*flat.shape[:-1], steps - values.shape[-2], values.shape[-1]), np.nan)
        return np.concatenate([values, beyond], axis=-2)
