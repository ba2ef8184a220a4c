"""The periods of a series' seasons, found as sharp lines in its spectrum, and their waves."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.training.samples import Samples

# A day, a week or a year at the usual sampling rates, for data that have no dates.
CUSTOMARY = 4, 7, 12, 24, 48, 365.25 / 7, 96, 144, 168, 288, 336, 365.25, 1440, 8766
_DAYS = {"s": 1 / 86400, "min": 1 / 1440, "h": 1 / 24, "day": 1, "month": 365.25 / 12}
_WORKING = {"working day": (5, 6, 365.25 * 5 / 7), "working hour": (8, 24, 40, 120)}
HARMONICS = 12  # Of each period, beside those that shorter periods have.
_TABLED_WAVES = 1500
_NEIGHBOURS = 12  # Frequencies, whose power a line must stand out from.
_MOST_FROM_AN_OVERTONE = 4.0  # Nats.
# Over a few cycles a free oscillation looks as steady as a forced one.
_CYCLES_FOR_ANY_PERIOD = 20
# A harmonic's power over the background's, and how likely each is beforehand.
_STRENGTHS = np.array([0, 1, 4, 16, 64, 256, 4096])[:, None]
_ODDS = np.array([0.4, 0.2, 0.15, 0.1, 0.07, 0.05, 0.03])


def calendar_periods(dt: float, unit: str) -> tuple[float, ...]:
    """Return the day, the week and the year in samples, if the unit of time tells them."""
    if not unit:
        return CUSTOMARY
    if unit in _WORKING:
        return tuple(length / dt for length in _WORKING[unit] if length >= 2 * dt)
    step = dt * _DAYS.get(unit, 365.25)
    lengths = (365.25,) if unit == "month" else (1, 7, 365.25)
    return tuple(period for days in lengths if (period := round(days / step, 6)) >= 2)


def find_periods(
    values: Floats, customary: Sequence[float], sure: bool = False
) -> tuple[float, ...]:
    """Look in one recording of shape ``(rows, channels)``. The shortest period comes first.

    If it is ``sure`` that there is a season, a few cycles of any period will do.
    """
    rows, errors = len(values), np.column_stack([_whitened(column) for column in values.T])
    prices = {period: 1 + np.log(period) for period in customary}
    power = (np.abs(np.fft.rfft(errors, 16 * rows, axis=0)) ** 2).sum(axis=1)
    power[: 16 * (3 if sure else _CYCLES_FOR_ANY_PERIOD)] = 0
    if peak := power.argmax():
        free = 16 * rows / int(peak)
        free = round(free) if abs(rows / free - rows / round(free)) < 0.15 else free
        short = [period for period in customary if 3 * period < min(rows, 180)]
        if _is_new(np.array([1 / free]), short, rows).all():
            prices.setdefault(free, 6 + 2 * np.log(rows))
    found: list[float] = []
    for period in sorted(prices):
        if max(_evidence(column, period, found) for column in errors.T) > prices[period]:
            found.append(float(period))
    covered = [p for p in found for q in found if p < q <= 2 * HARMONICS and q % p == 0]
    return tuple(period for period in found if period not in covered)


def _whitened(values: Floats) -> Floats:
    """Return what a trend and a short autoregression leave, so that no slope hides a line."""
    order = int(np.clip(len(values) // 60, 1, 8))
    rows = np.arange(order, len(values))
    design = np.c_[
        np.ones(len(rows)), rows / len(rows), values[rows[:, None] - 1 - np.arange(order)]
    ]
    return np.pad(values[rows] - design @ np.linalg.lstsq(design, values[rows])[0], (order, 0))


def _is_new(frequencies: Floats, periods: Sequence[float], rows: int) -> np.ndarray:
    """Mark the frequencies that so many rows can tell from all the harmonics of some periods."""
    multiples = np.multiply.outer(frequencies, periods)
    return np.all(np.abs(multiples - np.rint(multiples)) * rows / np.array(periods) > 0.9, axis=1)


def _own_harmonics(period: float, shorter: Sequence[float], rows: int) -> Floats:
    frequencies = np.arange(1, int(period / 2 + 1e-9) + 1) / period
    return frequencies[_is_new(frequencies, shorter, rows)][:HARMONICS]


def _evidence(errors: Floats, period: float, found: Sequence[float]) -> float:
    """Return the log odds that the period's first harmonics stand out from their neighbours."""
    cycles, frequencies = int(len(errors) / period), _own_harmonics(period, found, len(errors))
    if cycles < (2 if period <= 12 else 3) or not len(frequencies):
        return -np.inf
    rows = round(cycles * period)
    power = np.abs(np.fft.rfft(errors[-rows:])) ** 2 + 1e-24 * rows
    bins = np.arange(len(power))
    between = bins[(bins % cycles > 0) & _is_new(bins / rows, found, rows)]
    if (count := min(_NEIGHBOURS, len(between))) < 2:
        return -np.inf
    lines = np.minimum(np.rint(frequencies * rows).astype(int), len(power) - 1)
    nearest = np.argsort(np.abs(between - lines[:, None]), kind="stable")[:, :count]
    ratios = power[lines] / power[between[nearest]].sum(axis=1)
    factors = ((1 + ratios) / (1 + ratios / (1 + _STRENGTHS))) ** (count + 1) / (1 + _STRENGTHS)
    nats = np.log(_ODDS @ factors)
    # Some high harmonic of a long period is sure to lie near any free oscillation.
    nats[2:] = np.minimum(nats[2:], _MOST_FROM_AN_OVERTONE)
    return float(nats.cumsum().max())


def harmonics(periods: Sequence[float], rows: int) -> tuple[Floats, list[Floats]]:
    """Return the frequencies that so many rows can learn, and each period's prior for `waves`."""
    each = [_own_harmonics(p, periods[:k], rows) for k, p in enumerate(periods) if rows >= 1.5 * p]
    priors = [np.repeat(4 / np.arange(1, len(own) + 1), 2) for own in each]
    return np.concatenate([[], *each]), priors


def waves(clock: np.ndarray, frequencies: Floats) -> Floats:
    """Return a cosine and a sine for each frequency, along a new last axis."""
    if clock.dtype.kind != "i" or clock.size * len(frequencies) < _TABLED_WAVES:
        return np.exp(2j * np.pi * np.multiply.outer(clock, frequencies)).view(float)
    # A product from two short tables takes a fraction of the time of an exponential.
    first, size = clock.min(), math.isqrt(np.ptp(clock)) + 1
    blocks, within = np.divmod(clock - first, size)
    steps = np.arange(size, dtype=float)
    coarse, fine = (
        waves(each, frequencies).view(complex) for each in (first + size * steps, steps)
    )
    return (coarse[blocks] * fine[within]).view(float)


def in_phase(samples: Samples, periods: Sequence[float], model: Samples) -> Samples:
    """Set each recording's clock so that its seasons agree with those of one ``model``."""
    if not periods:
        return samples
    frequencies = harmonics(periods, len(model))[0]

    def amplitudes(part: Samples, clock: Ints) -> np.ndarray:
        changes = np.diff(part.states, axis=0, prepend=part.states[:1])
        return waves(clock, frequencies).view(complex).T @ (changes - changes.mean(axis=0))

    # Changes are free of trends, but they lift high frequencies, and so the noise.
    known = amplitudes(model, model.clock).conj() / frequencies[:, None]
    shifts = waves(np.arange(int(max(periods) * len(periods))), frequencies).view(complex)
    clocks = []
    for part in samples.recordings():
        agreement = (amplitudes(part, part.position) * known).sum(axis=1)
        clocks.append(part.position + (shifts @ agreement).real.argmax())
    return replace(samples, clock=np.concatenate(clocks))


def all_in_phase(samples: Samples, periods: tuple[float, ...]) -> Samples:
    """Put recordings in phase with the longest of them."""
    return in_phase(samples, periods, max(samples.recordings(), key=len))
