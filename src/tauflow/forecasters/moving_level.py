"""Exponential smoothing of what seasons, inputs and a drift leave (Hyndman et al., 2002)."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import scipy

from tauflow.arrays import Floats, Ints, Rng
from tauflow.forecasters.forecaster import Description, Forecaster, Paths
from tauflow.forecasters.innovations import Innovations, by_origin, filtered
from tauflow.forecasters.learner import FEWEST_ROWS, Learner, spread_of
from tauflow.training.periods import harmonics, waves
from tauflow.training.ridge import FREE, Prior, ridge
from tauflow.training.samples import Samples

_ROWS, _CYCLES = 400, 5  # It learns from the longer of the two.
_NEGLIGIBLE = 0.01  # A probability of some gains.


class _Gains(NamedTuple):
    """The shares of each error that go into the level and into the slope."""

    level: float
    slope: float = 0.0
    damping: float = 0.0

    @property
    def polynomials(self) -> tuple[Floats, Floats]:
        """Those of the signal and of the errors, in the same model written as an ARIMA."""
        level, slope, damping = self
        errors = [1, level + damping * slope - 1 - damping, damping * (1 - level)]
        return np.array([1, -1 - damping, damping]), np.array(errors)

    def continued(self, values: Floats, steps: int) -> Floats:
        errors = filtered(values, *self.polynomials)
        slope = self.slope * errors @ self.damping ** np.arange(len(errors))[::-1]
        reach = np.cumsum(self.damping ** np.arange(1, steps + 1))
        return values[-1] - (1 - self.level) * errors[-1] + slope * reach


_LEVELS = [_Gains(level) for level in (0.01, 0.04, 0.12, 0.25, 0.45, 0.7, 1.0, 1.25)]
_TRENDS = [
    _Gains(level, level * share, damping)
    for level in (0.1, 0.25, 0.55, 1.0)
    for share, damping in ((0.04, 0.98), (0.12, 0.95), (0.35, 0.9))
]


@dataclass(frozen=True, eq=False)
class MovingLevel(Learner):
    """A level with a steady drift, or with a ``damped`` trend that moves too.

    Each channel stands alone, and averages over the gains by their evidence.
    """

    periods: tuple[float, ...] = ()
    damped: bool = False
    gains: tuple[_Gains, ...] = ()  # Those that are left, once they are settled.

    def describe(self) -> Description:
        kind = "damped trend" if self.damped else "moving level"
        season = max(self.periods, default=None)
        return Description(kind, linear=True, integrating=True, season=season)

    def learned(self, samples: Samples) -> Forecaster | None:
        most = max(_ROWS, int(_CYCLES * max(self.periods, default=0)))
        own = samples[-min(samples.position[-1] + 1, most) :]
        if (~np.isnan(own.measured)).sum(axis=0).min() < FEWEST_ROWS:
            return None
        frequencies, seasons = harmonics(self.periods, len(own))
        spread = spread_of(own.inputs - own.inputs.mean(axis=0))
        terms = _Terms(frequencies, spread, 1 / len(own))
        design = terms.of(own.clock, own.inputs)
        # A steady drift is expected to do as much as a random walk does over the same rows.
        drift = np.array([1e-12 if self.damped else float(min(len(own), _ROWS))])
        prior = Prior.of(np.array([FREE]), drift, *seasons, np.ones(own.inputs.shape[1]))
        grid, channels, errors = self.gains or (_TRENDS if self.damped else _LEVELS), [], []
        for values, measured in zip(own.states.T, own.measured.T, strict=True):
            table = np.column_stack([design, values])
            table = np.column_stack([np.ones(len(own)), table - table[0]])
            whitened = [filtered(table, *gains.polynomials) for gains in grid]
            fits = [ridge(each[~np.isnan(measured)], prior, 2) for each in whitened]
            odds = scipy.special.softmax([fit.evidence for fit in fits])
            order = [k for k in np.argsort(-odds) if odds[k] > _NEGLIGIBLE]
            total, best = odds[order].sum(), order[0]
            channels.append([_Smoother(grid[k], fits[k].weights, odds[k] / total) for k in order])
            errors.append(whitened[best] @ np.append(-fits[best].weights, 1))
        left = np.transpose(errors)[1:]
        likely = tuple(dict.fromkeys(each.gains for channel in channels for each in channel))
        innovations = Innovations.of(left - left.mean(axis=0))
        return _Fitted(terms, channels, innovations, most, replace(self, gains=likely))


class _Terms(NamedTuple):
    frequencies: Floats
    input_spread: Floats
    pace: float

    def of(self, clock: Ints, inputs: Floats) -> Floats:
        seasons = waves(clock, self.frequencies)
        return np.column_stack([self.pace * clock, seasons, inputs / self.input_spread])


class _Smoother(NamedTuple):
    gains: _Gains
    weights: Floats  # Of the first level, and then of the terms.
    share: float


@dataclass(frozen=True, eq=False)
class _Fitted(Forecaster):
    terms: _Terms
    channels: list[list[_Smoother]]  # The likeliest first.
    innovations: Innovations
    rows: int
    learner: MovingLevel

    needs = FEWEST_ROWS

    def settled(self) -> MovingLevel:
        return self.learner

    @property
    def memory(self) -> int:
        return self.rows

    def expected(self, history: Samples, inputs: Floats) -> Floats:
        steps = inputs.shape[1]
        means = np.zeros((len(inputs), steps, len(self.channels)))
        for own, future, mean in zip(history.recordings(), inputs, means, strict=True):
            clock = own.clock[0] + np.arange(len(own) + steps)
            design = self.terms.of(clock, np.vstack([own.inputs, future]))
            for values, smoothers, total in zip(own.states.T, self.channels, mean.T, strict=True):
                for gains, weights, share in smoothers:
                    explained = design @ weights[1:]
                    left = values - explained[: len(own)]
                    start = left[: max(round(1 / gains.level), 1)].mean()
                    level = start + gains.continued(left - start, steps)
                    total += share * (level + explained[len(own) :])
        return means

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        (origins, steps, _), mean = inputs.shape, self.expected(history, inputs)
        noise = self.innovations.drawn(steps, origins * count, rng)
        for channel, (best, *_) in enumerate(self.channels):
            noise[:, channel] = filtered(noise[:, channel], *best.gains.polynomials[::-1])
        return Paths(mean[:, None] + by_origin(noise, origins), best=mean)
