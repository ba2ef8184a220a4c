"""Scan every whole lag at once for what it adds to a regression.

For each lag, a smooth function of one column that long ago is added to a fixed regression. All the
inner products that this needs are cross-correlations, so the cost is ``n log n`` however long the
delays are. This is `maximal_correlation` with the left side left untransformed, and with both sides
of the equation averaged over a few samples, which removes most measurement noise from the rate and
biases nothing.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from tauflow.arrays import Bools, Floats
from tauflow.discovery.ace import spline_basis
from tauflow.discovery.whitening import whitener


@dataclass(frozen=True, eq=False)
class Profile:
    """The share of a regression's unexplained variance that is left after adding each lag."""

    remaining: Floats  # (lags,), from lag 0
    first: int  # Shorter lags overlap the target, and so explain it trivially.
    independent: float  # Roughly how many independent rows there are.

    def dips(self, count: int) -> list[int]:
        """Return the deepest local minima, deepest first."""
        padded = np.pad(self.remaining, 1, constant_values=(np.inf, -np.inf))
        lags = np.flatnonzero((padded[1:-1] < padded[:-2]) & (padded[1:-1] <= padded[2:]))
        lags = lags[lags >= self.first]
        return lags[np.argsort(self.remaining[lags], kind="stable")][:count].tolist()

    def gain(self, lag: int, against: float = 1.0) -> float:
        """Return the log likelihood ratio of a lag against a share that is left otherwise."""
        return self.independent / 2 * float(np.log(against / self.remaining[lag]))


def averaged(values: Floats, width: int) -> Floats:
    """Smooth along the rows with a centred triangle of ``2 * width - 1`` samples."""
    if width == 1 or not values.size:
        return values
    kernel = np.bartlett(2 * width + 1)[1:-1]
    padded = np.pad(values, ((width - 1, width - 1), (0, 0)), "edge")
    return np.column_stack([np.convolve(column, kernel / width, "valid") for column in padded.T])


def curves(values: Floats, size: int) -> Floats:
    """Return smooth functions of a column, centred and of unit variance, shape ``(rows, k)``."""
    if not np.ptp(values):
        return np.empty((len(values), 0))
    basis = spline_basis(values, size)(values)
    basis = basis - basis.mean(axis=0)
    return basis @ whitener(basis.T @ basis / len(basis), relative=1e-9)


class Scanner:
    """Holds the regression of ``target`` on ``base`` over the ``usable`` rows."""

    def __init__(self, target: Floats, base: Floats, usable: Bools, longest: int) -> None:
        self.rows, self.longest = int(usable.sum()), longest
        self._size = scipy.fft.next_fast_len(len(target) + longest + 1, real=True)
        base = np.column_stack([np.ones(len(base)), base]) * usable[:, None]
        orthonormal = base @ whitener(base.T @ base, relative=1e-13)
        residual = target * usable
        residual -= orthonormal @ (residual @ orthonormal)
        self._total = max(float(residual @ residual), 1e-300)
        self._spectra = scipy.fft.rfft(np.vstack([residual, orthonormal.T]), self._size)
        self._usable = scipy.fft.rfft(usable.astype(float), self._size)

    def _correlate(self, spectra: np.ndarray, values: Floats) -> Floats:
        products = spectra * scipy.fft.rfft(values, self._size).conj()
        return scipy.fft.irfft(products, self._size)[..., : self.longest + 1].copy()

    def remaining(self, features: Floats) -> Floats:
        """Return the share left by ``features[t - lag]``, for each lag."""
        count = features.shape[1]
        if not count:
            return np.ones(self.longest + 1)
        shared = np.stack([self._correlate(self._spectra, column).T for column in features.T], 1)
        wanted, overlap = shared[..., 0], shared[..., 1:]
        gram = np.stack([self._correlate(self._usable, features.T * f).T for f in features.T], 1)
        gram += 1e-7 * self.rows * np.eye(count) - overlap @ overlap.transpose(0, 2, 1)
        explained = (np.linalg.solve(gram, wanted[..., None])[..., 0] * wanted).sum(axis=1)
        return np.clip(1 - explained / self._total, 1e-12, 1.0)
