"""Propose sets of delays from scans alone, before any network is trained."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.discovery.scan import Profile, Scanner, averaged, curves
from tauflow.models.lag_network import ColumnTap
from tauflow.spectra import detrended, lagged_products
from tauflow.training.samples import Samples

_CURVES, _CURVES_IF_SHORT, _SHORT = 8, 5, 150  # Splines of each column, and rows.
_FEW_CHANNELS = 4  # Up to this many, every channel's curves and their products enter each scan.
_FEW_INPUTS = 2
_WORTH_TRYING_IN_A_CROWD = 20.0  # Nats that a link must gain among more inputs than that.
_MOST_LEFT = 0.97  # Of the unexplained variance, after a further link.
_SHARP = 4.0  # Nats by which a lag must beat every lag away from it.


class Link(NamedTuple):
    """A column (channels first, then inputs) that acts on a channel after a delay."""

    source: int
    target: int
    delay: Any  # Whole samples in a scan, and time units in a result.
    error: float = 0.0

    def in_unit(self, dt: float) -> Link:
        return self._replace(delay=self.delay * dt, error=self.error * dt)


@dataclass(frozen=True, eq=False)
class Proposal:
    """Links, each with its profile given the others."""

    profiles: dict[Link, Profile]
    sharpness: float  # The nats by which its links beat distant lags; zero if any does not.

    @property
    def taps(self) -> list[ColumnTap]:
        """One serves every channel that reads a column at nearly the same lag."""
        taps: list[ColumnTap] = []
        for source, lag in sorted((link.source, link.delay) for link in self.profiles):
            if not taps or taps[-1].column != source or lag - taps[-1].lag > 1:
                taps.append(ColumnTap(source, float(lag)))
        return taps


def response_time(samples: Samples) -> int:
    """Return that of the quickest channel."""
    return int(response_times(samples.states).min())


def response_times(values: Floats) -> Ints:
    """Return the samples that each column takes to lose a quarter of its correlation.

    Correlation lost at the first lag, as white noise loses it, does not count unless all is.
    """
    x = detrended(values)
    correlation = lagged_products(x)[: max(len(x) // 20, 3)]
    smooth = np.minimum(correlation[0], (4 * correlation[1] - correlation[2]) / 3)
    below = np.vstack([correlation[1:] <= 0.75 * smooth, np.ones(x.shape[1], dtype=bool)])
    chance = min(4 / np.sqrt(len(x)), 0.2) * correlation[0]
    return np.where(smooth > chance, below.argmax(axis=0) + 1, 1)


class Scans:
    """Scans of one record for one kind of equation.

    A *flow* explains each channel's rate by the present values. A *map* explains its next value by
    the last ``memory`` samples. ``width`` is how many samples both sides are averaged over.
    """

    def __init__(self, samples: Samples, longest: int, width: int, memory: int = 0) -> None:
        self.longest, self.width, self.memory = longest, width, memory
        self.channels, series = samples.states.shape[1], samples.series
        rows, self.response = len(series), response_time(samples)
        smooth = averaged(series, (width + 1) // 2)
        smooth[:, self.channels :] = series[:, self.channels :]
        size = _CURVES if rows > _SHORT else _CURVES_IF_SHORT
        self._features = [self._prepared(curves(x, size), i) for i, x in enumerate(smooth.T)]
        self._targets = averaged(np.diff(samples.states, axis=0, append=samples.states[-1:]), width)
        usable = np.roll(samples.scored(memory + 2 * width - 2), -width)
        self._usable = np.roll(~np.isnan(samples.measured), -1, axis=0) & usable[:, None]
        self._position = samples.position
        # The nats that the best of all the lags scanned may gain by luck.
        self._chance = 3 + 1.6 * np.log((longest + 1) * self.channels * series.shape[1])
        self._present = smooth[:, : self.channels]
        self._cache: dict[tuple[int, tuple[Link, ...]], dict[int, Profile]] = {}

    def _prepared(self, features: Floats, column: int) -> Floats:
        if not self.memory and column < self.channels:  # A rate belongs to the middle of its step.
            features = (features + np.vstack([features[1:], features[-1:]])) / 2
        return averaged(features, self.width)

    def _base(self, target: int, given: tuple[Link, ...]) -> Floats:
        """Return the regressors that every lag is scanned beside."""
        present = own = self._present
        if self.channels > _FEW_CHANNELS:
            parts, own = [self._features[target], present], present[:, [target]]
        else:
            parts = self._features[: self.channels]
            if products := [a * b for a, b in itertools.combinations(present.T, 2)]:
                parts.append(self._prepared(np.column_stack(products), 0))
        parts += [shifted(own, lag) for lag in range(1, self.memory + 1)]
        for link in given:
            # The neighbouring lags stand in for the part of the delay that falls between samples.
            features = self._features[link.source]
            lagged = shifted(features, link.delay)
            slope = shifted(features, link.delay + 1) - shifted(features, max(link.delay - 1, 0))
            parts += [lagged, slope]
            if self.width == 1:
                parts.append(lagged * present[:, [target]])
        return np.hstack(parts)

    def profiles(
        self, target: int, given: tuple[Link, ...], sources: Iterable[int] | None = None
    ) -> dict[int, Profile]:
        """Scan columns, by default all, for their effect on one channel beside the links given."""
        key = target, tuple(sorted(link for link in given if link.target == target))
        known = self._cache.setdefault(key, {})
        sources = sorted(range(len(self._features)) if sources is None else sources)
        if new := [source for source in sources if source not in known]:
            reach = max((link.delay + 1 for link in key[1]), default=0)
            usable = self._usable[:, target] & (self._position >= reach)
            scanner = Scanner(self._targets[:, target], self._base(*key), usable, self.longest)
            # The base holds its memory only linearly, so a rough map's curve may lie within it.
            first = max(2 * self.width, min(self.memory + 2, 2 * self.response + 1))
            for source in new:
                remaining = scanner.remaining(self._features[source])
                shortest = first if source < self.channels else 0
                known[source] = Profile(remaining, shortest, scanner.rows / self.width)
        return {source: known[source] for source in sources}

    def _profile(self, link: Link, given: tuple[Link, ...]) -> Profile:
        return self.profiles(link.target, given, [link.source])[link.source]

    def best_additions(self, given: tuple[Link, ...], count: int, sources: set[int]) -> list[Link]:
        """Return up to ``count`` new links that gain more than chance would, the best first."""
        # Among many inputs, links would pile up by chance, each making the next scan dearer.
        found, crowded = [], len(self._features) - self.channels > _FEW_INPUTS
        least = _WORTH_TRYING_IN_A_CROWD if crowded else self._chance
        for target in range(self.channels):
            timed = {e.source for e in given if e.target == target and e.source >= self.channels}
            open_sources = sources - timed if crowded else sources
            for source, profile in self.profiles(target, given, open_sources).items():
                for lag in profile.dips(count):
                    link = Link(source, target, lag)
                    new = not any(self._same(link, other) for other in given)
                    if new and profile.remaining[lag] < (_MOST_LEFT if given else 1.0):
                        found.append((profile.gain(lag), link))
        return [link for gain, link in sorted(found, reverse=True)[:count] if gain > least]

    def _same(self, link: Link, other: Link) -> bool:
        return link[:2] == other[:2] and abs(link.delay - other.delay) <= self._radius(other.delay)

    def _radius(self, lag: int) -> int:
        """Return how far from a lag others still belong to the same dip."""
        return max(2, self.width, min(round(0.3 * lag), 3 * self.response))

    def conditional(self, links: tuple[Link, ...]) -> dict[Link, Profile]:
        """Return each link's profile, given the others."""
        return {link: self._profile(link, tuple(e for e in links if e != link)) for link in links}

    def settled(self, links: tuple[Link, ...]) -> tuple[Link, ...]:
        """Move each link in turn to its best lag, given the others."""
        moved = list(links)
        for i in [*range(len(moved))] * 2:
            others = tuple(moved[:i] + moved[i + 1 :])
            profile = self._profile(moved[i], others)
            options = (moved[i]._replace(delay=lag) for lag in profile.dips(4))
            free = (e for e in options if not any(self._same(e, other) for other in others))
            moved[i] = next(free, moved[i])
        return tuple(sorted(moved))

    def sharpness(self, link: Link, profile: Profile) -> float:
        """Return the nats by which a lag beats all others that are not its close neighbours."""
        lags = np.arange(len(profile.remaining))
        away = (np.abs(lags - link.delay) > self._radius(link.delay)) & (lags >= profile.first)
        return profile.gain(link.delay, profile.remaining[away].min(initial=1.0))

    def propose(self, most: int, sources: set[int]) -> list[Proposal]:
        """Grow sets one link at a time, from each of the best few first links."""
        sets: dict[tuple[Link, ...], None] = {}
        for first in self.best_additions((), 2 if self.channels == 1 else 1, sources):
            links: tuple[Link, ...] = (first,)
            while links not in sets:
                sets[links] = None
                if len(links) < most and (more := self.best_additions(links, 1, sources)):
                    links = self.settled((*links, *more))
        proposals = []
        for links in sets:
            profiles = self.conditional(links)
            # An input has some dead time, whether or not it stands out.
            inputs = [link.source for link in links if link.source >= self.channels]
            nats = [
                2 * _SHARP if inputs.count(link.source) == 1 else self.sharpness(link, profile)
                for link, profile in profiles.items()
            ]
            proposals.append(Proposal(profiles, sum(nats) * (min(nats) > _SHARP)))
        return proposals


def shifted(values: Floats, lag: int) -> Floats:
    """Return the values ``lag`` rows earlier, with zero before the first."""
    earlier = np.zeros_like(values)
    earlier[lag:] = values[: max(len(values) - lag, 0)]
    return earlier
