"""From the user's units to the standardised ones that networks are trained in, and back."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import scipy

from tauflow.arrays import Bools, Floats
from tauflow.training.samples import Samples
from tauflow.training.season import Season

# Standardised values are rounded to this grid, far below any error that a fit reaches. The same
# series in another unit then gives the very same numbers, and so the very same model.
_GRID = 2.0**-30
HEAP = 0.25  # Of the values, all at the least.
_CLEARLY = 5.0  # Nats.
POWERS = {"none": 1.0, "sqrt": 0.5, "log": 0.0}


@dataclass(frozen=True, eq=False)
class Scaling:
    """For each column, signals first: ``(bend(value) - centre) / spread``.

    Where ``shift`` is positive, ``bend`` is the Box-Cox transform of ``1 + value / shift`` with
    exponent ``power``, continued as a straight line below zero. Elsewhere it changes nothing.
    """

    centre: Floats
    spread: Floats
    shift: Floats
    power: float = 1.0

    @classmethod
    def identity(cls, columns: int) -> Self:
        return cls(np.zeros(columns), np.ones(columns), np.zeros(columns))

    @classmethod
    def of(
        cls,
        samples: Samples,
        power: float = 1.0,
        bent: Bools | None = None,
        shifts: Floats | None = None,
    ) -> Self:
        """Standardise the samples, after transforming the signals that are marked as ``bent``."""
        values = np.hstack([samples.measured, samples.inputs])
        shift = np.zeros(values.shape[1])
        if bent is not None:
            usual = np.nanmean(samples.measured, axis=0) / 20
            shift[: len(bent)] = np.where(bent, usual if shifts is None else shifts, 0.0)
        values = cls(0 * shift, 1 + 0 * shift, shift, power).forward(values)
        spread = np.nanstd(values, axis=0)
        return cls(np.nanmean(values, axis=0), np.where(spread > 0, spread, 1.0), shift, power)

    def of_columns(self, columns: list[int]) -> Self:
        return type(self)(
            self.centre[columns], self.spread[columns], self.shift[columns], self.power
        )

    def forward(self, values: Floats, first: int = 0) -> Floats:
        """Standardise ``values[..., k]``, which is column ``first + k``."""
        columns = slice(first, first + values.shape[-1])
        if (shift := self.shift[columns]).any():
            ratio = values / np.where(shift > 0, shift, 1.0)
            bent = scipy.special.boxcox1p(np.maximum(ratio, 0), self.power)
            values = np.where(shift > 0, bent + np.minimum(ratio, 0), values)
        return (values - self.centre[columns]) / self.spread[columns]

    def inverse(self, values: Floats) -> Floats:
        """Turn standardised signals, with the channels last, back into the user's units."""
        columns = slice(values.shape[-1])
        values = values * self.spread[columns]
        values += self.centre[columns]
        if (shift := self.shift[columns]).any():
            ratio = scipy.special.inv_boxcox1p(np.maximum(values, 0), self.power) + np.minimum(
                values, 0
            )
            values = np.where(shift > 0, shift * ratio, values)
        return values

    def slope(self, values: Floats) -> Floats:
        """Return the derivative of `inverse` at standardised values."""
        columns = slice(values.shape[-1])
        shift = self.shift[columns]
        ratio = np.maximum(self.inverse(values), 0) / np.where(shift > 0, shift, 1.0)
        bend = np.where(shift > 0, shift * (1 + ratio) ** (1 - self.power), 1.0)
        return self.spread[columns] * bend

    def log_slopes(self, signals: Floats) -> Floats:
        """Return the log Jacobian of `forward` on each row, which a density in its units lacks."""
        shift, spread = self.shift[: signals.shape[1]], self.spread[: signals.shape[1]]
        unit = np.where(shift > 0, shift, 1.0)
        bend = (self.power - 1) * np.log1p(np.maximum(signals / unit, 0)) * (shift > 0)
        return (bend - np.log(unit * spread)).sum(axis=1)

    def standardised(self, samples: Samples) -> Samples:
        if (self.spread == 1).all() and not self.centre.any():
            return samples
        inputs = samples.inputs
        return replace(
            samples,
            measured=_rounded(self.forward(samples.measured)),
            states=_rounded(self.forward(samples.states)),
            inputs=_rounded(self.forward(inputs, samples.states.shape[1]))
            if inputs.size
            else inputs,
        )


class View(NamedTuple):
    """How a model sees the data: standardised, and then with any season taken off."""

    scaling: Scaling
    season: Season | None = None

    def of(self, samples: Samples) -> Samples:
        samples = self.scaling.standardised(samples)
        return samples.less(self.season.along(samples)[0]) if self.season else samples


def _rounded(values: Floats) -> Floats:
    return np.rint(values / _GRID) * _GRID


def skewed(samples: Samples) -> Bools:
    """Mark the signals that have a floor at a nearby zero and a long upper tail, like counts."""
    values = samples.measured
    scores = (values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0)
    least = np.nanmin(values, axis=0)
    near_zero = (least >= 0) & (least < 0.4 * np.nanmean(values, axis=0))
    # No transform spreads out a heap of exact zeros.
    return near_zero & ~heaped(samples) & (np.nanmean(scores**3, axis=0) > 0.4)


def heaped(samples: Samples) -> Bools:
    """Mark the signals that often rest at their least value."""
    values = samples.measured
    return np.asarray((values == np.nanmin(values, axis=0)).mean(axis=0) >= HEAP)


def mostly_zero(samples: Samples) -> Bools:
    return np.asarray((samples.measured == 0).mean(axis=0) > 0.5)


def is_whole(measured: Floats) -> Bools:
    """Mark the signals of which every measurement is a whole number."""
    return np.asarray((np.nan_to_num(measured) % 1 == 0).all(axis=0))


def proportional(samples: Samples) -> Bools:
    """Mark the positive signals whose steps may be in proportion to their level, as a price's are.

    Such a signal never reaches zero. The steps must speak clearly against that to be believed.
    """
    positive = samples.states.min(axis=0) > 0
    logs = samples.with_states(np.log(np.where(positive, samples.states, 1.0)))
    sizes = [np.abs(s - np.median(s, axis=0)).mean(axis=0) for s in (samples.steps, logs.steps)]
    loss = np.log((sizes[1] + 1e-300) / (sizes[0] + 1e-300)) + logs.states.mean(axis=0)
    return positive & (loss * min(len(samples), 100) < _CLEARLY)


class Scales(NamedTuple):
    """The plain scale, and others for the signals that they suit."""

    plain: Scaling
    root: Scaling
    log: Scaling

    @classmethod
    def of(cls, samples: Samples, plain: Scaling) -> Self:
        least, bent = np.nanmin(samples.measured, axis=0), proportional(samples)
        # No transform spreads out a heap of exact zeros.
        rooted = (least >= 0) & ((samples.measured == 0).mean(axis=0) < HEAP)
        root = Scaling.of(samples, 0.5, rooted) if rooted.any() else plain
        return cls(
            plain, root, Scaling.of(samples, 0.0, bent, least / 100) if bent.any() else plain
        )
