"""The covariance of one-step misfits, when both the samples and the steps are noisy.

If the misfit ``step(x[..t]) - x[t + 1]`` has Jacobian ``A`` by the samples, whose errors have
variances ``R``, and the steps have noise of variances ``Q``, then misfits taken from the samples
have covariance ``S = Q + A R A.T``. It is banded, and every solve of the latent method uses it.

The band is as wide as the longest delay. Where that is too wide, loads that lie far apart are
treated as if they read independent copies of the samples. That keeps the band narrow, and
conjugate gradients then restore exact solves.
"""

import functools
from collections.abc import Callable

import numpy as np
lazy from scipy.sparse.linalg import LinearOperator, cg

from tauflow.arrays import Floats, Ints
from tauflow.engine.simd.packs import LANES
from tauflow.training import banded

_WIDEST_EXACT_BAND = 130  # Factorising costs its square for each row.
_GAP_BETWEEN_CLUSTERS = 6  # Samples between neighbouring loads.
_MOST_CONJUGATE_STEPS = 30


@functools.lru_cache(maxsize=256)
def _pairs(times: tuple[int, ...], columns: tuple[int, ...], channels: int) -> tuple[Ints, bool]:
    """List the loads that can read the same sample, and say whether that is all of them."""
    time, column = np.array(times), np.array(columns)
    shift = time[None, :] - time[:, None]
    meets = (column[:, None] == column[None, :]) & (shift >= 0)
    kept = meets
    if np.ptp(time) * channels > _WIDEST_EXACT_BAND:
        cluster = np.cumsum(np.diff(time, prepend=time[0]) > _GAP_BETWEEN_CLUSTERS)
        kept = meets & (cluster[:, None] == cluster[None, :])
    return np.column_stack([*np.nonzero(kept), shift[kept]]).copy(), bool((kept == meets).all())


class MisfitCovariance:
    """``S``, factorised. Misfits have shape ``(channels, windows)``; samples ``(channels, rows)``.

    ``jacobian`` is sparse as in `tauflow.training.banded`, with ``times`` sorted and not negative.
    """

    def __init__(
        self, jacobian: Floats, times: Ints, columns: Ints, process: Floats, measurement: Floats
    ) -> None:
        self.jacobian, self.times, self.columns = jacobian, times, columns
        self.process, self.measurement = process, measurement
        channels, _, windows = jacobian.shape
        self._pairs, self.exact = _pairs(tuple(times), tuple(columns), channels)
        band = np.zeros((channels, (self._pairs[:, 2].max() + 1) * channels, windows))
        band[:, 0] = process
        banded.add_gram(jacobian * self.gather(measurement), jacobian, self._pairs, band)
        self._factor = band.transpose(2, 0, 1).copy().reshape(windows * channels, -1)
        self.positive: bool = banded.factorise(self._factor)
        self.pivots = self._factor[:, 0].copy()

    def gather(self, samples: Floats) -> Floats:
        """Return what each load of each window reads, shape ``(loads, windows)``."""
        view = np.lib.stride_tricks.sliding_window_view(samples, self.jacobian.shape[2], axis=1)
        return view[self.columns, self.times]

    def push(self, samples: Floats) -> Floats:
        """``A @ samples``."""
        out = np.zeros(self.process.shape)
        banded.multiply(self.jacobian, self.times, self.columns, np.ascontiguousarray(samples), out)
        return out

    def pull(self, misfits: Floats, jacobian: Floats | None = None) -> Floats:
        """``A.T @ misfits``."""
        out, a = np.zeros(self.measurement.shape), self.jacobian if jacobian is None else jacobian
        banded.multiply_transposed(a, self.times, self.columns, np.ascontiguousarray(misfits), out)
        return out

    def innovations(self, misfits: Floats) -> Floats:
        """Return the part of each misfit that earlier ones do not predict, as a flat array.

        Their variances are ``pivots``.
        """
        flat = misfits.T.flatten()
        banded.solve_lower(self._factor, flat)
        return flat

    def whiten(self, by_parameter: Floats) -> Floats:
        """Return the Jacobian of the standardised innovations, a column for each parameter.

        ``by_parameter`` is that of the misfits, shape ``(channels, parameters, windows)``.
        """
        channels, count, windows = by_parameter.shape
        matrix = np.zeros((windows, channels, count + -count % LANES))
        matrix[..., :count] = by_parameter.transpose(2, 0, 1)
        matrix = matrix.reshape(windows * channels, -1)
        banded.solve_lower_many(self._factor, matrix)
        matrix /= np.sqrt(self.pivots)[:, None]
        return matrix[:, :count]

    def _solve_band(self, misfits: Floats) -> Floats:
        flat = self.innovations(misfits) / self.pivots
        banded.solve_upper(self._factor, flat)
        return flat.reshape(misfits.shape[::-1]).T

    def solve(self, misfits: Floats) -> Floats:
        """``inv(S) @ misfits``."""
        if self.exact:
            return self._solve_band(misfits)

        def operator(f: Callable[[Floats], Floats]) -> LinearOperator:
            shape = (misfits.size, misfits.size)
            return LinearOperator(shape, lambda v: f(v.reshape(misfits.shape)).ravel(), dtype=float)

        exact = operator(lambda v: self.process * v + self.push(self.measurement * self.pull(v)))
        rough = operator(self._solve_band)
        solution, _ = cg(exact, misfits.ravel(), M=rough, rtol=1e-3, maxiter=_MOST_CONJUGATE_STEPS)
        return solution.reshape(misfits.shape)

    @functools.cached_property
    def inverse_parts(self) -> tuple[Floats, Floats]:
        """The diagonal of ``inv(S)``, and ``inv(S) @ A`` where ``A`` has entries."""
        channels, _, windows = self.jacobian.shape
        inverse = np.empty_like(self._factor)
        banded.invert_band(self._factor, inverse)
        band = inverse.reshape(windows, channels, -1).transpose(1, 2, 0).copy()
        product = np.zeros_like(self.jacobian)
        banded.add_band_product(band, self.jacobian, self._pairs, product)
        return band[:, 0].copy(), product

    @functools.cached_property
    def sample_information(self) -> Floats:
        """The diagonal of ``A.T @ inv(S) @ A``."""
        return self.pull(np.ones(self.process.shape), self.inverse_parts[1] * self.jacobian)
