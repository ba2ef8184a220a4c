"""The range of the training data, by which a path that runs away is recognised."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Bools, Floats, Ints, Rng
from tauflow.compose.weights import at_leads
from tauflow.forecasters.forecaster import Forecaster, Paths
from tauflow.forecasters.recorded import drawn
from tauflow.training.samples import Samples
from tauflow.training.scaling import is_whole, proportional, skewed

_ROOM_FOR_EQUATIONS = 1000.0
_FULL_BAND = 0.7  # Of the range, for a band of 90 %.


@dataclass(frozen=True, eq=False)
class Extent:
    """``low`` and ``high`` cover the signals and then the inputs.

    Attributes
    ----------
    step, growth : ndarray, shape (channels,)
        The mean absolute step, and the rate of any rise in the logarithm.
    floored, capped : tuple of bool
        Which signals cannot be negative, and which cannot pass their greatest value so far.
    equations : bool
        Whether the model is a user's equations, which are trusted far beyond the data.
    """

    low: Floats
    high: Floats
    step: Floats
    rows: int
    floored: tuple[bool, ...]
    equations: bool = False
    growth: Floats | None = None
    capped: tuple[bool, ...] | None = None

    @classmethod
    def of(cls, samples: Samples, equations: bool = False, free: bool = False) -> Self:
        """A `proportional` signal is floored only with a ``free`` choice of members and scales."""
        values, measured = samples.series, samples.measured
        step = np.abs(samples.steps).mean(axis=0)
        counts = is_whole(measured)
        heaped = (measured == 0).mean(axis=0) > 0.1
        floored = (np.nanmin(measured, axis=0) >= 0) & (counts | skewed(samples) | heaped)
        floored |= proportional(samples) & (free and not samples.inputs.size)
        top = np.nanmax(measured, axis=0)
        capped = np.isin(top, (1, 100)) & ((measured == top).mean(axis=0) > 0.02) & floored
        last = max(samples.recordings(), key=len).states
        logs = np.log(np.where(last.min(axis=0) > 0, last, 1.0))
        growth = np.maximum(np.polyfit(np.arange(len(logs)), logs, 1)[0], 0)
        low, high, rows = values.min(axis=0), values.max(axis=0), len(last)
        flags = (*floored.tolist(),), equations, growth, (*capped.tolist(),)
        return cls(low, high, step, rows, *flags)

    @classmethod
    def side_by_side(cls, parts: Sequence[Extent]) -> Self:
        """Unite those of single signals with the same inputs."""
        ends = np.array([(part.low, part.high) for part in parts])
        low, high = np.hstack([ends[..., 0].T, ends[0, :, 1:]])
        floored = sum((part.floored for part in parts), ())
        capped = sum((part.capped or (False,) for part in parts), ())
        step = np.concatenate([part.step for part in parts])
        return cls(low, high, step, parts[0].rows, floored, capped=capped)

    def limits(self, last: Floats, inputs: Floats) -> tuple[Floats, Floats]:
        """Return what no sound path passes, each ``(origins, 1, steps, channels)``.

        There is room for a trend several times as steep as any in the data, and with inputs, for
        a plant that integrates them or is driven harder than it was.
        """
        channels, lead = len(self.step), np.arange(1, inputs.shape[1] + 1)[:, None]
        low = np.minimum(self.low[:channels], last)[:, None, None]
        high = np.maximum(self.high[:channels], last)[:, None, None]
        margin = (high - low) * (0.6 + 6 * lead / self.rows)
        if inputs.shape[2]:
            middle = (self.high + self.low)[channels:] / 2
            half = np.maximum((self.high - self.low)[channels:] / 2, 1e-3 * np.abs(middle) + 1e-300)
            harder = np.maximum.accumulate((np.abs(inputs - middle) / half).max(axis=2), axis=1)
            margin = (2 * margin + 2 * lead * self.step) * np.maximum(harder, 1)[:, None, :, None]
        margin *= _ROOM_FOR_EQUATIONS if self.equations else 1.0
        rise = 0.0 if self.growth is None else np.minimum(2 * self.growth * lead, 100)
        return low - margin, high * np.exp(rise) + margin

    def excess(self, signals: Floats) -> Floats:
        """Return how far each signal's median lies outside the range, in widths of the range."""
        low, high = self.low[: len(self.step)], self.high[: len(self.step)]
        median = np.median(signals, axis=0)
        return np.maximum(median - high, low - median) / (high - low)

    def given(self, signals: Floats) -> Self:
        """Lift the floors and the caps that some signals have passed."""
        floored = np.array(self.floored) & (signals.min(axis=0) >= 0)
        capped = np.array(self.capped or False) & (signals.max(axis=0) <= self.high[: len(floored)])
        return replace(self, floored=(*floored.tolist(),), capped=(*capped.tolist(),))

    def covering(self, samples: Samples) -> Self:
        """Stretch it to hold more training samples."""
        low, high = samples.series.min(axis=0), samples.series.max(axis=0)
        low, high = np.minimum(self.low, low), np.maximum(self.high, high)
        rows = max(self.rows, int(samples.position.max()) + 1)
        return replace(self.given(samples.states), rows=rows, low=low, high=high)

    def wild(self, signals: Floats) -> Bools:
        """Mark the last values that leap further than anything in the data could explain."""
        leap = np.abs(signals[-1] - np.median(signals[-6:], axis=0))
        return np.asarray(leap > 5 * (self.high - self.low)[: len(leap)])

    @property
    def positive(self) -> Bools:
        """Mark the signals that cannot even reach zero."""
        return np.array(self.floored) & (self.low[: len(self.step)] > 0)

    def clipped(self, values: Floats) -> Floats:
        if not any(self.floored) and not any(self.capped or ()):
            return values
        top = np.where(self.capped or False, self.high[: len(self.step)], np.inf)
        return values.clip(np.where(self.floored, 0.0, -np.inf), top)

    def expected(
        self, forecaster: Forecaster, samples: Samples, rows: Ints, inputs: Floats
    ) -> Floats:
        """Return `Forecaster.expected` from ``rows`` of the samples, until it passes the limits."""
        history = samples.histories(rows, forecaster.memory, forecaster.needs)
        with np.errstate(all="ignore"):
            means = forecaster.expected(history, inputs)[:, None]
        return self.clipped(_within(means, *self.limits(samples.states[rows], inputs))[:, 0])

    def guarded(
        self,
        forecaster: Forecaster,
        samples: Samples,
        rows: Ints,
        inputs: Floats,
        count: int,
        rng: Rng,
    ) -> Paths:
        """Forecast from ``rows`` of the samples. A path ends where it passes the `limits`.

        The mean ends where most of the paths have.
        """
        paths = drawn(forecaster, samples, rows, inputs, count, rng)
        limits = self.limits(samples.states[rows], inputs)
        clean, measured = _within(paths.averaged, *limits), _within(paths.measured, *limits)
        # A learned model's paths average rightly as they are, but equations fail below the floor.
        clean, kept = self.clipped(clean) if self.equations else clean, ~np.isnan(clean)
        mean = np.nansum(clean, axis=1) / np.maximum(kept.sum(axis=1), 1)
        sound = (kept.mean(axis=1) >= 0.5) & ~np.isnan(measured).all(axis=1)
        return Paths(self.clipped(measured), best=np.where(sound, self.clipped(mean), np.nan))

    def widened(self, paths: Paths, factors: Floats) -> Paths:
        """Spread paths about their mean, by lead, unless they already span the data."""
        if (factors == 1).all():
            return paths
        mean, lower, upper = paths.band(0.9)[:, :, None]
        width = (upper - lower) / (self.high - self.low)[: len(self.step)]
        growth = at_leads(factors, mean.shape[2])[:, None] - 1
        factors = 1 + growth * (1 - np.minimum(width / _FULL_BAND, 1) ** 2)
        measured = mean + factors * (paths.measured - mean)
        if self.positive.any():  # Below the mean it is their ratio that grows.
            with np.errstate(all="ignore"):
                scaled = mean * (paths.measured / mean) ** factors
            measured = np.where(self.positive & (scaled < mean), scaled, measured)
        return Paths(self.clipped(measured), best=mean[:, 0])


def _within(paths: Floats, low: Floats, high: Floats) -> Floats:
    if (inside := (paths >= low) & (paths <= high)).all():
        return paths
    inside = np.logical_and.accumulate(inside.all(axis=3, keepdims=True), axis=2)
    return np.where(inside, paths, np.nan)
