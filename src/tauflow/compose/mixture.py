"""Members that forecast together, in the user's units."""

import abc
import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.extent import Extent
from tauflow.compose.member import Member
from tauflow.compose.pooling import pool
from tauflow.errors import DataError
from tauflow.forecasters.forecaster import Forecaster, Paths
from tauflow.training.gaps import fill_gaps
from tauflow.training.samples import Samples

_FEWEST_PATHS = 24  # Of each member.
_SMOOTHED_ROWS = 40_000
_INTEGRATING = 0.25  # With this share of such members, a model is taken to hold at any level.


class Ensemble(Forecaster):
    """What stands under a `Model`: a mixture, or a forecaster of mixtures. It takes any history."""

    @property
    @abc.abstractmethod
    def mixtures(self) -> list[tuple["Mixture", list[int]]]:
        """Those that hold its members, each with its channels."""

    @abc.abstractmethod
    def linear(self) -> Self:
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
    widening : float
        The factor by which bands had to grow to hold on held-out data.
    plant : bool
        Whether the inputs decide the signals. See `pool`.
    """

    members: tuple[Member, ...]
    filler: Forecaster
    fallback: Forecaster | None
    extent: Extent
    widening: float = 1.0
    plant: bool = False

    @property
    def mixtures(self) -> list[tuple["Mixture", list[int]]]:
        return [(self, list(range(len(self.extent.step))))]

    def linear(self) -> Self:
        only = Member(self.fallback or self.filler)
        return type(self)((only,), self.filler, None, self.extent)

    @property
    def memory(self) -> int:
        forecasters = (*(member.forecaster for member in self.members), self.filler, self.fallback)
        return max(forecaster.memory for forecaster in forecasters if forecaster)

    def filled(self, samples: Samples) -> Samples:
        """Give missing states a first estimate."""
        if samples.complete:
            return samples
        view, inner = Member(self.filler).within
        filler = inner.dynamics
        filled = fill_gaps(filler.network, filler.noise, filler.setting, view.of(samples))
        return replace(samples, states=view.scaling.inverse(filled.states))

    def lasting(self, steps: float = math.inf) -> list[Member]:
        """Return the members that can be trusted for so many steps."""
        return [member for member in self.members if steps <= (member.longest_forecast or math.inf)]

    def _able(self, rows: int, steps: int) -> list[Member]:
        """Return those of them that a history is long enough for."""
        # A driven system forgets, so its unknown past is estimated.
        driven = len(self.extent.low) > len(self.extent.step)
        return [m for m in self.lasting(steps) if driven or m.forecaster.needs <= rows]

    def check_length(self, rows: int, steps: int) -> None:
        if 2 * _total(self._able(rows, steps)) < _total(self.lasting(steps)):
            raise DataError(
                f"The history has {rows} samples, but the model looks back over {self.needs}. "
                "Pass a longer history, or fit again with a smaller max_delay."
            )

    def check_range(self, signals: Floats, names: Sequence[str]) -> None:
        """A learned network knows nothing far from its data, unless it models only changes."""
        excess, extent = self.extent.excess(signals), self.extent
        local = any(member.description.local for member in self.members)
        integrating = _total([member for member in self.members if member.description.integrating])
        if excess.max() < 0.3 or not local or integrating >= _INTEGRATING:
            return
        channel = int(excess.argmax())
        fact = (
            f"{names[channel]!r} is near {np.median(signals[:, channel]):.3g}, but the model has "
            f"only seen {extent.low[channel]:.3g} to {extent.high[channel]:.3g}"
        )
        if excess.max() > 5:
            raise DataError(f"{fact}. Check the unit, or fit a model to data like these.")
        warnings.warn(f"{fact}, so the result is an extrapolation.", stacklevel=5)

    def sample(
        self, history: Samples, inputs: Floats, count: int, rng: np.random.Generator
    ) -> Paths:
        history, rows, steps = self.filled(history), history.ends, inputs.shape[1]
        members = self._able(history.position[rows].min() + 1, steps) or self.lasting(steps)
        shares = np.array([member.share for member in members]) / _total(members)

        def run(forecaster: Forecaster, share: float) -> Paths:
            pairs = max(round(share * count / 2), min(_FEWEST_PATHS, count // 4) // 2, 1)
            return self.extent.guarded(forecaster, history, rows, inputs, 2 * pairs, rng)

        each = [run(m.forecaster, share) for m, share in zip(members, shares, strict=True)]
        lost = ~np.any([paths.sound for paths in each], axis=0)
        if self.fallback and lost.any():
            each.append(run(self.fallback, 1.0)._replace(standing=1.0 * lost))
            shares = np.append(shares, 1.0)
        return self.extent.widened(pool(each, shares, count, plant=self.plant), self.widening)

    def smooth(self, samples: Samples) -> Floats:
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
        samples, rows = self.filled(samples), len(samples)
        able = [m for m in self.members if not m.description.season or m.forecaster.needs <= rows]
        denoising = [m for m in able if (noise := m.description.noise) and noise.measurement.any()]
        members = denoising or able or [Member(self.filler)]
        estimates = [member.forecaster.smooth(samples) for member in members]
        mean = np.average(estimates, axis=0, weights=[member.share for member in members])
        return self.extent.floor(mean)


def _total(members: Sequence[Member]) -> float:
    return sum(member.share for member in members)
