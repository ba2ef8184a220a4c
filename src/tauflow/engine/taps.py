"""Taps: linear readings of the past, and their weights on the stored samples."""

import enum
import functools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from tauflow.arrays import Floats
from tauflow.errors import TauflowError

STENCIL = 8
"""The most samples that a reading between samples uses."""

OFF_GRID = 1e100
"""Stands for the step when a reading is resolved on no grid."""


class Source(enum.Enum):
    STATE = "state"
    SIGNAL = "signal"  # An output of one of the system's emitters.
    INPUT = "input"  # Interpolated linearly between samples.
    SMOOTH_INPUT = "smooth input"  # Interpolated as a state is: another system's, in its place.
    HELD_INPUT = "held input"  # Constant from each sample until the next.


class Quadrature(NamedTuple):
    """A reading as a sum of point delays, ``sum(masses * x(t - lags))``, with lags in time units.

    The slopes have one row for each of the reading's ``parameters``.
    """

    lags: Floats
    masses: Floats
    lag_slopes: Floats
    mass_slopes: Floats


class Reading(Protocol):
    """How a tap weights the past."""

    def __hash__(self) -> int: ...

    @property
    def parameters(self) -> tuple[int, ...]:
        """Where its learnable constants stand in the system's delays."""

    def quadrature(self, values: tuple[float, ...], dt: float) -> Quadrature:
        """Resolve the reading on a grid of step ``dt``, given the values of its parameters."""


@dataclass(frozen=True)
class Lag:
    """A point reading at a fixed lag, in time units."""

    lag: float = 0.0
    parameters: tuple[int, ...] = ()

    def quadrature(self, values: tuple[float, ...], dt: float) -> Quadrature:
        return Quadrature(np.array([self.lag]), np.ones(1), np.empty((0, 1)), np.empty((0, 1)))


@dataclass(frozen=True)
class Delay:
    """A point reading at the system's delay number ``index``, plus a fixed ``offset``."""

    index: int
    offset: float = 0.0

    @property
    def parameters(self) -> tuple[int, ...]:
        return (self.index,)

    def quadrature(self, values: tuple[float, ...], dt: float) -> Quadrature:
        lags = np.array(values) + self.offset
        return Quadrature(lags, np.ones(1), np.ones((1, 1)), np.zeros((1, 1)))


@dataclass(frozen=True)
class SamplesBack:
    """The reading ``sum(gains[k] * x[n - count - k])``, whatever the spacing of the samples."""

    count: int
    gains: tuple[float, ...] = (1.0,)
    parameters: tuple[int, ...] = ()

    def quadrature(self, values: tuple[float, ...], dt: float) -> Quadrature:
        ages = self.count + np.arange(len(self.gains))
        if dt == OFF_GRID and ages.any():
            raise TauflowError("This model counts its past in samples. Run it with free_run.")
        slopes = np.empty((0, len(ages)))
        return Quadrature(np.asarray(ages * dt, float), np.array(self.gains), slopes, slopes)


@dataclass(frozen=True)
class Varying:
    """A point reading whose lag is the present value of a signal. No fixed grid can resolve it."""

    signal: int
    parameters: tuple[int, ...] = ()

    def quadrature(self, values: tuple[float, ...], dt: float) -> Quadrature:
        raise TauflowError(
            "A delay that depends on time or on the state can be simulated, but not fitted or "
            "analysed. For those, write each delay as a number, a parameter or a sum of them."
        )


class Tap(NamedTuple):
    """One number that a field is given."""

    source: Source
    channel: int
    reading: Reading = Lag()


def taps_on(
    source: Source, channels: Sequence[int], readings: Iterable[Reading] = (Lag(),)
) -> tuple[Tap, ...]:
    """Tap some channels, by default at the present: by reading, and then by channel."""
    return tuple(Tap(source, channel, reading) for reading in readings for channel in channels)


def recent(source: Source, channels: Sequence[int], samples: int) -> tuple[Tap, ...]:
    """Tap the latest samples of some channels, newest first."""
    return taps_on(source, channels, map(SamplesBack, range(samples)))


class Moment(NamedTuple):
    """When a stage is evaluated, and the substep it belongs to, in samples after the newest."""

    time: float
    start: float
    length: float


AT_SAMPLE = Moment(0.0, 0.0, 1.0)
"""The newest sample itself, where maps and emitters are evaluated."""

STAGE = -2
"""Stands for the stage's own value among the ages of a stencil. Age -1 is the next sample."""

Stencil = dict[int, float]


@functools.lru_cache(maxsize=4096)
def stencils(
    source: Source, reading: Reading, values: tuple[float, ...], dt: float, moment: Moment
) -> tuple[Stencil, ...]:
    """Return a tap's weights by age in samples, then their slope for each parameter."""
    lags, masses, lag_slopes, mass_slopes = reading.quadrature(values, dt)
    results: list[Stencil] = [{} for _ in range(1 + len(values))]
    on_weight = zip(masses.tolist(), *mass_slopes.tolist(), strict=True)
    on_slope = zip([0.0] * len(masses), *(masses * lag_slopes / dt).tolist(), strict=True)
    for lag, by_weight, by_slope in zip((lags / dt).tolist(), on_weight, on_slope, strict=True):
        for age, weight, slope in _point(source, lag, moment):
            for result, a, b in zip(results, by_weight, by_slope, strict=True):
                result[age] = result.get(age, 0.0) + a * weight + b * slope
    return tuple({age: value for age, value in result.items() if value} for result in results)


def _point(source: Source, lag: float, moment: Moment) -> list[tuple[int, float, float]]:
    """List ``(age, weight, d weight / d lag)`` for a point delay of ``lag`` samples."""
    # A map may read the input of the sample that it computes.
    if not lag >= (0 if source in (Source.STATE, Source.SIGNAL) else moment.time - 1):
        raise TauflowError(f"A delay is {lag:g} samples, but a model cannot read the future.")
    if source is Source.HELD_INPUT:
        # Every stage reads the mean over its substep. That integrates a jump inside the substep
        # exactly where the input enters linearly, and makes the result continuous in the lag.
        age = _snap(lag - moment.start)
        newer = math.floor(age)
        share = (age - newer) / moment.length
        if share >= 1:
            return [(newer + 1, 1.0, 0.0)]
        return [(newer, 1 - share, -1 / moment.length), (newer + 1, share, 1 / moment.length)]
    age = _snap(lag - moment.time)
    newer = math.floor(age)
    if source is Source.INPUT:
        return _lagrange([newer, newer + 1], [newer, newer + 1], age)
    if age < 0 and source is not Source.SMOOTH_INPUT:
        return _lagrange([STAGE, 0, 1, 2], [-moment.time, 0, 1, 2], age)
    # Lopsided stencils amplify noise, so near the present they shrink, down to a cubic.
    half = min(newer + 1, STENCIL // 2)
    ages = list(range(newer + 1 - half, max(newer + 1 + half, 4))) if half else [-1, 0, 1, 2]
    return _lagrange(ages, [*ages], age)


def _snap(age: float) -> float:
    """Undo the rounding of ``delay / dt``, so that a whole delay reads a single sample."""
    return float(round(age)) if abs(age - round(age)) < 1e-12 * max(1.0, abs(age)) else age


def _lagrange(ages: list[int], nodes: list[float], at: float) -> list[tuple[int, float, float]]:
    entries = []
    for age, node in zip(ages, nodes, strict=True):
        weight, slope = 1.0, 0.0
        for other in nodes:
            if other != node:
                factor = (at - other) / (node - other)
                weight, slope = weight * factor, slope * factor + weight / (node - other)
        entries.append((age, weight, slope))
    return entries
