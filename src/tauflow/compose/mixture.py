"""Members that forecast together, in the user's units."""

import abc
import functools
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats, Rng
from tauflow.compose.archive import ARCHIVE_ROWS, Archive
from tauflow.compose.bridging import bridged
from tauflow.compose.current import Current, Start
from tauflow.compose.extent import Extent
from tauflow.compose.member import Member, weighted
from tauflow.compose.pooling import growth, pool, threaded
from tauflow.compose.weights import LEAST_WEIGHT, at_leads, normalised
from tauflow.forecasters.forecaster import Forecaster, Paths
from tauflow.forecasters.process import Process
from tauflow.plants.plant import Plant
from tauflow.training.gaps import fill_gaps
from tauflow.training.samples import Samples
from tauflow.training.scaling import is_whole, mostly_zero

_FEWEST_PATHS = 12  # Of each member.
_SMOOTHED_ROWS = 40_000
_LONG_GAP = 8
_RECENT_ROWS = 1000
LATEST_ROWS = 20  # Of a history, which are held against the range of the data.


class Ensemble(Forecaster):
    """What stands under a `Model`: a mixture, or a forecaster of mixtures. It takes any history."""

    @property
    @abc.abstractmethod
    def mixtures(self) -> list[tuple[Mixture, list[int]]]:
        """Those that hold its members, each with its channels."""

    @abc.abstractmethod
    def linear(self) -> Ensemble:
        """Return the same with a linear model in each mixture's place, to compare it with."""

    @property
    def needs(self) -> int:
        return max(m.forecaster.needs for mixture, _ in self.mixtures for m in mixture.members)


@dataclass(frozen=True, eq=False)
class Mixture(Ensemble):
    """Members with shares that add up to 1, of which the first leads the analyses.

    Attributes
    ----------
    filler : Forecaster
        An autoregression, which gives the first estimate of missing values.
    fallback : Forecaster or None
        A linear model, for a history from which every member runs away.
    widening : ndarray, shape (leads,)
        The factors that validation found bands to need. The last goes on.
    archive : Archive or None
        If any member adapts, they learn from each history, and are weighed again by it.
    """

    members: tuple[Member, ...]
    filler: Forecaster
    fallback: Forecaster | None
    extent: Extent
    widening: Floats = field(default_factory=lambda: np.ones(1))
    archive: Archive | None = None

    @property
    def mixtures(self) -> list[tuple[Mixture, list[int]]]:
        return [(self, list(range(len(self.extent.step))))]

    @property
    def plant(self) -> Plant | None:
        """The low-order model among the members, if any. It gives the responses."""
        own = (member.forecaster for member in self.members)
        return next((each.plant for each in own if isinstance(each, Process)), None)

    def linear(self) -> Self:
        only = Member(self.fallback or self.filler)
        return type(self)((only,), self.filler, None, self.extent)

    @property
    def memory(self) -> int:
        return max(self.settling, ARCHIVE_ROWS if self.current else 0)

    @property
    def settling(self) -> int:
        """The `memory` of those that do not learn."""
        forecasters = (*(member.forecaster for member in self.members), self.filler, self.fallback)
        return max(forecaster.memory for forecaster in forecasters if forecaster)

    def recent(self, samples: Samples) -> Floats:
        """Return where analyses start: the end of the last recording that is long enough."""
        enough, latest_first = 3 * self.needs, reversed(samples.recordings())
        ending = max(latest_first, key=lambda part: min(len(part), enough))
        return ending.series[-max(_RECENT_ROWS, self.settling) :].copy()

    def filled(self, samples: Samples) -> Samples:
        """Give missing states a first estimate."""
        if samples.complete:
            return samples
        view, inner = Member(self.filler).within
        filler = inner.dynamics
        filled = fill_gaps(filler.network, filler.noise, filler.setting, view.of(samples))
        return replace(samples, states=view.scaling.inverse(filled.states))

    def can_start(self, forecaster: Forecaster, rows: int) -> bool:
        """Say whether a history is long enough."""
        # A driven system forgets, so its unknown past is estimated.
        return len(self.extent.low) > len(self.extent.step) or forecaster.needs <= rows

    @functools.cached_property
    def _weights(self) -> Floats:
        leads = max(len(member.by_lead) for member in self.members)
        return np.array([m.share * at_leads(m.by_lead, leads) for m in self.members])

    @functools.cached_property
    def current(self) -> Current | None:
        if self.archive and any(member.adapts for member in self.members):
            return Current(self.members, self.archive, self.extent)
        return None

    def reweighed(self, known: Samples, new: int) -> tuple[Member, ...]:
        """Return the members, weighed again by the last ``new`` of the ``known`` rows."""
        if self.current is None or not new:
            return self.members
        weights = np.maximum(self.current.reweighed(self._weights, known, new), LEAST_WEIGHT)
        return weighted(self.members, weights)

    def margins(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        return self.sample(history, inputs, count, rng, joint=False)

    def sample(
        self, history: Samples, inputs: Floats, count: int, rng: Rng, joint: bool = True
    ) -> Paths:
        """Members that adapt take several histories for growing parts of one recording."""
        history, weights, steps = self.filled(history), self._weights, inputs.shape[1]
        starts = {k: (member.forecaster, history) for k, member in enumerate(self.members)}
        if self.current:
            starts, weights = self.current.at(history, weights)
        extent = self.extent.given(history.histories(history.ends, LATEST_ROWS).states)
        taking_part = [
            k
            for k, (each, own) in starts.items()
            if self.can_start(each, int(own.position[own.ends].min()) + 1)
            # A bent scale has no room below zero.
            and (
                extent.floored == self.extent.floored
                or self.members[k].description.transform == "none"
            )
        ] or [0]
        weights, rngs = normalised(weights[taking_part]), rng.spawn(len(self.members) + 1)

        def run(start: Start, share: float, rng: Rng) -> Paths:
            pairs = max(round(share * count / 2), min(_FEWEST_PATHS, count // 4) // 2, 1)
            return extent.guarded(*start, start[1].ends, inputs, 2 * pairs, rng)

        each = [
            run(starts[k], own.max(), rngs[k]) for k, own in zip(taking_part, weights, strict=True)
        ]
        if self.fallback and not np.any([paths.sound for paths in each], axis=0).all():
            each.append(run((self.fallback, history), 1.0, rngs[-1]))
            weights = np.pad(weights, ((0, 1), (0, 0)), constant_values=LEAST_WEIGHT**2)
        by_step = at_leads(weights, steps, 1)[:, None]
        if weights.shape[1] > 1:
            by_step = by_step / growth(each, weights.shape[1])
        paths = extent.widened(pool(each, by_step, count, extent.positive), self.widening)
        paths = threaded(paths, each, weights.mean(axis=1)) if joint else paths
        if self.archive and (counts := self.archive.counts & is_whole(history.measured)).any():
            return paths._replace(measured=np.where(counts, paths.measured.round(), paths.measured))
        return paths

    def smooth(self, samples: Samples) -> Floats:
        margin = self.settling
        if len(samples) > _SMOOTHED_ROWS + 2 * margin:
            firsts = range(0, len(samples), _SMOOTHED_ROWS)
            pieces = (
                (min(a, margin), samples[max(a - margin, 0) : a + _SMOOTHED_ROWS + margin])
                for a in firsts
            )
            return np.vstack(
                [self.smooth(part)[skip : skip + _SMOOTHED_ROWS] for skip, part in pieces]
            )
        samples, rows = self.filled(samples), len(samples)
        able = [m for m in self.members if not m.description.season or m.forecaster.needs <= rows]
        able = [member for member in able if member.dynamical]
        plants = [m for m in self.members if m.description.smooths and m.share > 0.5]
        denoising = [m for m in able if (noise := m.description.noise) and noise.measurement.any()]
        members = plants or denoising or able or [Member(self.filler)]
        estimates = [member.forecaster.smooth(samples) for member in members]
        mean = np.average(estimates, axis=0, weights=[member.share for member in members])
        if self.current and not samples.inputs.size:
            # The learners have their share of the long gaps, which they bridge as they forecast.
            linear = bridged(samples.measured, mean, _LONG_GAP, self.current.archive.periods)
            mean += (linear - mean) * sum(m.share for m in self.members if m.forecaster.learns)
        exact = mostly_zero(samples) & ~np.isnan(samples.measured)  # Noise leaves no exact zeros.
        return self.extent.given(samples.states).clipped(np.where(exact, samples.measured, mean))
