"""The members of a fitted model, working together on samples."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tauflow.arrays import Floats
from tauflow.errors import DataError, DivergenceError
from tauflow.fitting.futures import Extent, Futures, Origins, pool, simulate
from tauflow.fitting.member import Member
from tauflow.models.lag_network import LagNetwork
from tauflow.training.gaps import fill_gaps
from tauflow.training.samples import Samples

_PATHS = 320
_FEWEST_PATHS = 24
_PATH_VALUES = 4_000_000  # Held at once.
_SMOOTHED_ROWS = 40_000
_FLOATING = 0.25  # With this share of integrating members, a model is taken to hold at any level.


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Members with shares that add up to 1, of which the first leads the analyses.

    Attributes
    ----------
    filler : Member
        An autoregression, which gives the first estimate of missing values.
    fallback : Member or None
        A linear model, for a history from which every member runs away.
    widening : float
        The factor by which bands had to grow to hold on held-out data.
    contaminated : bool
        Whether the training data had outliers, so that a history's odd values are suspect too.
    wary : bool
        Whether a member that strays from the others counts for less. Inputs can drive a plant
        where it has never been, and there one network may go anywhere.
    """

    members: tuple[Member, ...]
    filler: Member
    fallback: Member | None
    extent: Extent
    widening: float = 1.0
    contaminated: bool = False
    wary: bool = False

    @property
    def memory(self) -> int:
        """How many samples of a history can matter to a forecast."""
        return max(
            member.memory for member in (*self.members, self.filler, self.fallback) if member
        )

    def filled(self, samples: Samples) -> Samples:
        """Give the missing states of samples in the user's units a first estimate."""
        if samples.complete:
            return samples
        filler = self.filler
        standard = filler.scaling.standardised(samples)
        filled = fill_gaps(filler.network, filler.noise, filler.setting, standard)
        return replace(samples, states=filler.scaling.inverse(filled.states))

    def check_range(self, signals: Floats, names: Sequence[str]) -> None:
        """A learned network knows nothing far from its data, unless it models only changes."""
        excess, extent = self.extent.excess(signals), self.extent
        learned = [(m.network, m.share) for m in self.members if isinstance(m.network, LagNetwork)]
        curved = any(network.links for network, _ in learned)
        floating = sum(share for network, share in learned if network.integrates)
        if excess.max() < 0.3 or not curved or floating >= _FLOATING:
            return
        channel = int(excess.argmax())
        fact = (
            f"{names[channel]!r} is near {np.median(signals[:, channel]):.3g}, but the model has "
            f"only seen {extent.low[channel]:.3g} to {extent.high[channel]:.3g}"
        )
        if excess.max() > 5:
            raise DataError(f"{fact}. Check the unit, or fit a model to data like these.")
        warnings.warn(f"{fact}, so the result is an extrapolation.", stacklevel=4)

    def lasting(self, steps: float = math.inf) -> list[Member]:
        """Return the members that can be trusted for so many steps."""
        return [member for member in self.members if steps <= (member.longest_forecast or math.inf)]

    def _able(self, origins: Origins) -> list[Member]:
        """Return the members that the shortest history is enough for."""
        rows = int(origins.samples.position[origins.rows].min()) + 1
        lasting = self.lasting(origins.future.shape[1])
        able = [member for member in lasting if member.needs <= rows]
        if origins.future.shape[2]:  # A driven system forgets, so its unknown past is estimated.
            return lasting
        if sum(member.share for member in able) < 0.5 * sum(m.share for m in lasting):
            raise DataError(
                f"The history has {rows} samples, but the model looks back over "
                f"{max(member.needs for member in self.members)}. Pass a longer history, or fit "
                "again with a smaller max_delay."
            )
        return able

    def forecast(self, origins: Origins, level: float) -> Floats:
        """Return the mean and the band's edges, shape ``(3, origins, steps, channels)``."""
        members, (count, steps, _) = self._able(origins), origins.future.shape
        length = (steps + max(m.needs for m in members)) * origins.samples.series.shape[1]
        paths = int(np.clip(_PATH_VALUES // length, 8, _PATHS))
        together = max(_PATH_VALUES // (length * paths), 1)
        parts = [
            origins._replace(
                rows=origins.rows[i : i + together], future=origins.future[i : i + together]
            )
            for i in range(0, count, together)
        ]
        result = np.concatenate(
            [self._pooled(members, part, paths, level) for part in parts], axis=1
        )
        mean, width = (
            result[0],
            (result[2] - result[1]) / (self.extent.high - self.extent.low)[: result.shape[-1]],
        )
        # A band that already spans the data has nothing left to be overconfident about.
        factor = 1 + (self.widening - 1) * (1 - np.minimum(width / 0.7, 1) ** 2)
        return self.extent.floor(mean + factor * (result - mean))

    def linear_forecast(self, origins: Origins) -> Floats:
        """Return a linear model's forecasts, or the last values where it runs away."""
        linear = self.fallback or self.filler
        futures = simulate(linear, origins, self.extent, _FEWEST_PATHS, 0, self.contaminated)
        last = origins.samples.states[origins.rows][:, None]
        return np.where(futures.sound[:, None, None], futures.mean, last)

    def _pooled(self, members: list[Member], origins: Origins, paths: int, level: float) -> Floats:
        total = sum(member.share for member in self.lasting(origins.future.shape[1]))

        def run(member: Member, seed: int) -> Futures:
            count = 2 * max(
                round(member.share / total * paths / 2), min(_FEWEST_PATHS, paths // 4) // 2, 1
            )
            return simulate(member, origins, self.extent, count, seed, self.contaminated)

        futures = [run(member, seed) for seed, member in enumerate(members)]
        shares = [member.share for member in members]
        if self.fallback and not np.any([future.sound for future in futures], axis=0).all():
            futures.append(run(self.fallback, len(members)))
            shares.append(1e-200)
        *result, sound = pool(futures, np.array(shares), level, wary=self.wary)
        if not sound.all():
            raise DivergenceError(
                f"The forecast ran away within {origins.future.shape[1]} steps. Ask for fewer "
                "steps, and check that the history and the inputs resemble the training data."
            )
        return np.array(result)

    def smooth(self, samples: Samples) -> Floats:
        """Estimate the trajectory behind one recording, in the user's units."""
        margin = self.memory
        if len(samples) > _SMOOTHED_ROWS + 2 * margin:
            firsts = range(0, len(samples), _SMOOTHED_ROWS)
            pieces = (
                (min(a, margin), samples[max(a - margin, 0) : a + _SMOOTHED_ROWS + margin])
                for a in firsts
            )
            return np.vstack(
                [self.smooth(part)[skip : skip + _SMOOTHED_ROWS] for skip, part in pieces]
            )
        samples = self.filled(samples)
        able = [m for m in self.members if not m.scaling.season or m.needs <= len(samples)] or [
            self.filler
        ]
        members = [m for m in able if m.noise.measurement.any()] or able
        estimates = [member.smooth(samples, self.contaminated) for member in members]
        mean = np.average(estimates, axis=0, weights=[member.share for member in members])
        return self.extent.floor(mean)
