"""A periodic forcing, such as the year or the day, found as a sharp line in the spectrum.

Its phase is estimated from each recording itself, so a history need not say what time it is.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.spectra import detrended, power_spectrum
from tauflow.training.samples import Samples

# Over a few cycles a free oscillation looks as steady as a forced one. So a line counts early only
# at a period that clocks and calendars give: a day, week or year at the usual sampling rates.
_CUSTOMARY = np.array([4, 7, 12, 24, 48, 365.25 / 7, 96, 144, 168, 288, 336, 365.25, 1440, 8766])
_FEWEST_CYCLES, _CYCLES_FOR_ANY_PERIOD = 3, 25
_LINE = 30.0  # Times the power at the neighbouring frequencies.
_LEAST_SHARE = 0.05  # Of the variance.
_MOST_HARMONICS = 8


@dataclass(frozen=True, eq=False)
class Season:
    """A Fourier series with ``period`` in samples, and ``coefficients[harmonic, 2, channel]``."""

    period: float
    coefficients: Floats

    @classmethod
    def find(cls, values: Floats, *, sure: bool = False) -> Self | None:
        """Look in one recording of shape ``(rows, channels)``. If ``sure``, any period will do."""
        values, rows = detrended(values), len(values)
        power = power_spectrum(values, 8)
        plain = power[::8]
        peaks = np.flatnonzero((power[1:-1] > power[:-2]) & (power[1:-1] >= power[2:])) + 1
        strong = power[peaks] > _LEAST_SHARE * values.var(axis=0).sum()
        for peak in peaks[strong & (peaks >= 8 * _FEWEST_CYCLES - 2)]:  # The longest period first.
            reach = max(peak // 80, 6)
            nearby = plain[max(peak // 8 - reach, 1) : peak // 8 + reach + 2]
            if power[peak] > _LINE * np.median(nearby):
                misses = np.abs(rows / _CUSTOMARY - peak / 8)
                if misses.min() < 0.25:
                    return cls._fitted(values, _CUSTOMARY[misses.argmin()], 0.0)
                if sure or peak / 8 >= _CYCLES_FOR_ANY_PERIOD:
                    return cls._fitted(values, 8 * rows / peak, 0.15)
        return None

    @classmethod
    def _fitted(cls, values: Floats, period: float, leeway: float) -> Self:
        rows, times = len(values), np.arange(len(values))
        count = int(np.clip((period - 0.5) // 2, 1, _MOST_HARMONICS))
        resolution = period**2 / rows
        periods = period + resolution * np.unique(np.linspace(-leeway, leeway, 31))
        amplitudes = [_waves(times, p, count).conj().T @ values * (2 / rows) for p in periods]
        period = periods[np.argmax([(np.abs(each) ** 2).sum() for each in amplitudes])]
        if abs(period - round(period)) < leeway * resolution / 2:
            period = round(period)
        basis = _waves(times, period, count).view(float)
        coefficients = np.linalg.lstsq(basis, values, rcond=1e-6)[0]
        return cls(float(period), coefficients.reshape(count, 2, -1))

    def at(self, times: Floats) -> Floats:
        """Return the cycle at ``times``, in samples, with the channels on a new last axis."""
        basis = _waves(times, self.period, len(self.coefficients)).view(float)
        return basis @ self.coefficients.reshape(basis.shape[-1], -1)

    def along(self, samples: Samples, ahead: int = 0) -> tuple[Floats, Floats]:
        """Return the cycle on each row, and on the ``ahead`` rows after each recording."""
        parts = samples.recordings()
        times = np.repeat([self.phase(part.states) for part in parts], list(map(len, parts)))
        times += samples.position
        return self.at(times), self.at(times[samples.ends, None] + np.arange(1, ahead + 1))

    def phase(self, values: Floats) -> float:
        """Return the time in the cycle at which a recording starts."""
        if len(values) < self.period:
            return 0.0
        count = len(self.coefficients)
        found = _waves(np.arange(len(values)), self.period, count).conj().T @ detrended(values)
        own = self.coefficients[:, 0] - 1j * self.coefficients[:, 1]
        # Higher harmonics count for more: they are sharper, and slow drifts disturb them less.
        agreement = (own * found.conj()).sum(axis=1) * np.arange(1, count + 1)
        tried = 2048 if self.period % 1 else int(self.period)
        shifts = np.linspace(0, self.period, tried, endpoint=False)
        return float(shifts[(_waves(shifts, self.period, count) @ agreement).real.argmax()])


def _waves(times: np.ndarray, period: float, count: int) -> np.ndarray:
    return np.exp(2j * np.pi / period * times[..., None] * np.arange(1, count + 1))
