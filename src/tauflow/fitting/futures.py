"""Pool the members' futures into a mean and a band, leaving out those that run away."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from tauflow.arrays import Bools, Floats, Ints
from tauflow.fitting.member import Member
from tauflow.fitting.paths import draw_paths
from tauflow.models.lag_network import LagNetwork
from tauflow.training.samples import Samples
from tauflow.training.scaling import skewed

_WARY_ROUNDS = 6
_STRAY = 3.0  # A member this many times the typical square distance away has its weight halved.


@dataclass(frozen=True, eq=False)
class Extent:
    """The range of the training data, by which a runaway is recognised.

    ``low`` and ``high`` cover the signals and then the inputs; ``step`` is each signal's mean
    absolute step. ``floored`` marks signals, such as counts, that cannot be negative.
    """

    low: Floats
    high: Floats
    step: Floats
    rows: int
    floored: tuple[bool, ...]
    room: float = 1.0  # Widens the limits, for equations that are trusted beyond the data.

    @classmethod
    def of(cls, samples: Samples) -> Self:
        values = samples.series
        step = np.abs(samples.steps).mean(axis=0)
        counts = (np.nan_to_num(samples.measured) % 1 == 0).all(axis=0)
        heaped = (samples.measured == 0).mean(axis=0) > 0.1
        floored = (np.nanmin(samples.measured, axis=0) >= 0) & (counts | skewed(samples) | heaped)
        rows = int(samples.position.max()) + 1
        return cls(values.min(axis=0), values.max(axis=0), step, rows, tuple(floored.tolist()))

    def limits(self, last: Floats, future: Floats) -> tuple[Floats, Floats]:
        """Return what no sound path passes, each ``(origins, 1, steps, channels)``.

        There is room for a trend several times as steep as any in the data, and with inputs, for
        a plant that integrates them or is driven harder than it was.
        """
        channels, lead = len(self.step), np.arange(1, future.shape[1] + 1)[:, None]
        low = np.minimum(self.low[:channels], last)[:, None, None]
        high = np.maximum(self.high[:channels], last)[:, None, None]
        margin = (high - low) * (0.6 + 6 * lead / self.rows)
        if future.shape[2]:
            middle = (self.high + self.low)[channels:] / 2
            half = np.maximum((self.high - self.low)[channels:] / 2, 1e-3 * np.abs(middle) + 1e-300)
            harder = np.maximum((np.abs(future - middle) / half).max(axis=(1, 2)), 1.0)
            margin = (2 * margin + 2 * lead * self.step) * harder[:, None, None, None]
        return low - self.room * margin, high + self.room * margin

    def excess(self, signals: Floats) -> Floats:
        """Return how far each signal's median lies outside the range, in widths of the range."""
        low, high = self.low[: len(self.step)], self.high[: len(self.step)]
        median = np.median(signals, axis=0)
        return np.maximum(median - high, low - median) / (high - low)

    def floor(self, values: Floats) -> Floats:
        return np.where(self.floored, np.maximum(values, 0.0), values)


class Origins(NamedTuple):
    """Points to forecast from: rows of ``samples``, and the inputs that follow each."""

    samples: Samples
    rows: Ints
    future: Floats  # (origins, steps, inputs)

    def history(self, memory: int, least: int) -> Samples:
        """Return one recording for each origin, extended into an unknown past if it is short."""
        firsts = self.rows - np.minimum(self.samples.position[self.rows], memory - 1)
        parts = (self.samples[a : b + 1] for a, b in zip(firsts, self.rows, strict=True))
        return Samples.join([part.extended(least) for part in parts])


class Futures(NamedTuple):
    """One member's futures. Paths that ran away are NaN in ``measured``."""

    mean: Floats  # (origins, steps, channels)
    measured: Floats  # (origins, paths, steps, channels)
    sound: Bools  # (origins,): whether most paths stayed within bounds
    standing: Floats | float = 1.0  # (origins,): a factor for its share, from its latest errors


def simulate(
    member: Member, origins: Origins, extent: Extent, count: int, seed: int, screen: bool
) -> Futures:
    history = origins.history(member.memory, member.needs)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        rng = np.random.default_rng(seed)
        paths, measured, standing = draw_paths(member, history, origins.future, count, rng, screen)
    low, high = extent.limits(origins.samples.states[origins.rows], origins.future)
    kept = ((paths >= low) & (paths <= high)).all(axis=(2, 3), keepdims=True)
    if not isinstance(member.network, LagNetwork):
        # A learned model's paths average rightly as they are, but equations fail below the floor.
        paths = extent.floor(paths)
    total = np.where(kept, paths, 0.0).sum(axis=1)
    mean = extent.floor(total / np.maximum(kept.sum(axis=1), 1))
    plausible = ((measured >= low) & (measured <= high)).all(axis=(2, 3), keepdims=True)
    sound = (kept.mean(axis=1) >= 0.5) & np.any(plausible, axis=1)
    measured = np.where(plausible, extent.floor(measured), np.nan)
    return Futures(mean, measured, sound.ravel(), standing)


def pool(
    futures: Sequence[Futures], shares: Floats, level: float, *, wary: bool = False
) -> tuple[Floats, Floats, Floats, Bools]:
    """Return the mean, the band's two edges, and whether each origin has a sound member.

    If ``wary``, a member that strays far from the others counts for less in the mean.
    """
    weights = np.array([f.sound * f.standing for f in futures]) * shares[:, None]
    sound = weights.sum(axis=0) > 0
    weights /= np.where(sound, weights.sum(axis=0), 1.0)
    means = np.array([f.mean for f in futures])
    mean = _mean_of(means, weights, _WARY_ROUNDS * wary)
    values = np.concatenate([f.measured for f in futures], axis=1)
    masses = []
    for future, weight in zip(futures, weights, strict=True):
        kept = ~np.isnan(future.measured[:, :, 0, 0])
        masses.append(kept * (weight / np.maximum(kept.sum(axis=1), 1))[:, None])
    mass = np.hstack(masses) + 1e-300
    tails = [(1 - level) / 2, (1 + level) / 2]
    edges = np.array(
        [
            np.quantile(np.nan_to_num(own), tails, axis=0, weights=weight, method="inverted_cdf")
            for own, weight in zip(values, mass, strict=True)
        ]
    )
    return mean, np.minimum(edges[:, 0], mean), np.maximum(edges[:, 1], mean), sound


def _mean_of(means: Floats, weights: Floats, rounds: int) -> Floats:
    """Average over the members, reweighting as for Cauchy errors in so many ``rounds``."""
    trusted = weights
    for _ in range(rounds):
        squares = ((means - _mean_of(means, trusted, 0)) ** 2).mean(axis=2) + 1e-300
        typical = np.exp((trusted[..., None] * np.log(squares)).sum(axis=0))
        trusted = weights / (1 + (squares / typical).mean(axis=2) / _STRAY)
        trusted /= trusted.sum(axis=0) + 1e-300
    return np.einsum("mo,mosc->osc", trusted, means)
