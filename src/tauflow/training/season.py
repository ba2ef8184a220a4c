"""A periodic forcing, such as the year or the day, which networks are shown the data without.

Its phase is estimated from each recording itself, so a history need not say what time it is.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.spectra import detrended
from tauflow.training.periods import waves
from tauflow.training.samples import Samples

_LEAST_SHARE = 0.05  # Of the variance.
_MOST_HARMONICS = 8


@dataclass(frozen=True, eq=False)
class Season:
    """A Fourier series with ``period`` in samples, and ``coefficients[harmonic, 2, channel]``."""

    period: float
    coefficients: Floats

    @classmethod
    def strongest(cls, values: Floats, periods: Sequence[float]) -> Self | None:
        """Fit each period to one recording, and return the one that explains most, if any much."""
        values, times, best, most = detrended(values), np.arange(len(values)), None, _LEAST_SHARE
        for period in periods:
            count = int(np.clip((period - 0.5) // 2, 1, _MOST_HARMONICS))
            basis = _waves(times, period, count).view(float)
            coefficients = np.linalg.lstsq(basis, values, rcond=1e-6)[0]
            share = (basis @ coefficients).var(axis=0).sum() / (values.var(axis=0).sum() + 1e-300)
            if share > most:
                best, most = cls(float(period), coefficients.reshape(count, 2, -1)), share
        return best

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
    return waves(times, np.arange(1, count + 1) / period).view(complex)
