"""The range of the training data, by which a path that runs away is recognised."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.forecasters.forecaster import Forecaster, Paths
from tauflow.training.samples import Samples
from tauflow.training.scaling import skewed

_ROOM_FOR_EQUATIONS = 1000.0
_FULL_BAND = 0.7  # Of the range, for a band of 90 %.


@dataclass(frozen=True, eq=False)
class Extent:
    """``low`` and ``high`` cover the signals and then the inputs.

    ``step`` is each signal's mean absolute step, and ``floored`` marks those, such as counts, that
    cannot be negative. A user's ``equations`` are trusted far beyond the data.
    """

    low: Floats
    high: Floats
    step: Floats
    rows: int
    floored: tuple[bool, ...]
    equations: bool = False

    @classmethod
    def of(cls, samples: Samples, equations: bool = False) -> Self:
        values = samples.series
        step = np.abs(samples.steps).mean(axis=0)
        counts = (np.nan_to_num(samples.measured) % 1 == 0).all(axis=0)
        heaped = (samples.measured == 0).mean(axis=0) > 0.1
        floored = (np.nanmin(samples.measured, axis=0) >= 0) & (counts | skewed(samples) | heaped)
        rows = int(samples.position.max()) + 1
        low, high = values.min(axis=0), values.max(axis=0)
        return cls(low, high, step, rows, tuple(floored.tolist()), equations)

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
            harder = np.maximum((np.abs(inputs - middle) / half).max(axis=(1, 2)), 1.0)
            margin = (2 * margin + 2 * lead * self.step) * harder[:, None, None, None]
        margin *= _ROOM_FOR_EQUATIONS if self.equations else 1.0
        return low - margin, high + margin

    def excess(self, signals: Floats) -> Floats:
        """Return how far each signal's median lies outside the range, in widths of the range."""
        low, high = self.low[: len(self.step)], self.high[: len(self.step)]
        median = np.median(signals, axis=0)
        return np.maximum(median - high, low - median) / (high - low)

    def floor(self, values: Floats) -> Floats:
        return np.where(self.floored, np.maximum(values, 0.0), values)

    def guarded(
        self,
        forecaster: Forecaster,
        samples: Samples,
        rows: Ints,
        inputs: Floats,
        count: int,
        rng: np.random.Generator,
    ) -> Paths:
        """Forecast from ``rows`` of the samples, without the paths that pass the `limits`.

        An origin that loses most of its paths has no mean.
        """
        history = samples.histories(rows, forecaster.memory, forecaster.needs)
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            paths = forecaster.sample(history, inputs, count, rng)
        low, high = self.limits(samples.states[rows], inputs)
        kept, plausible = (
            ((values >= low) & (values <= high)).all(axis=(2, 3), keepdims=True)
            for values in (paths.averaged, paths.measured)
        )
        # A learned model's paths average rightly as they are, but equations fail below the floor.
        clean = self.floor(paths.averaged) if self.equations else paths.averaged
        mean = np.where(kept, clean, 0.0).sum(axis=1) / np.maximum(kept.sum(axis=1), 1)
        sound = (kept.mean(axis=1) >= 0.5) & np.any(plausible, axis=1)
        measured = np.where(plausible, self.floor(paths.measured), np.nan)
        return Paths(measured, None, np.where(sound, self.floor(mean), np.nan), paths.standing)

    def widened(self, paths: Paths, factor: float) -> Paths:
        """Spread paths about their mean, unless they already span the data."""
        if factor == 1:
            return paths
        mean, lower, upper = paths.band(0.9)[:, :, None]
        width = (upper - lower) / (self.high - self.low)[: len(self.step)]
        factors = 1 + (factor - 1) * (1 - np.minimum(width / _FULL_BAND, 1) ** 2)
        return Paths(self.floor(mean + factors * (paths.measured - mean)), best=mean[:, 0])
