"""Trends and autocorrelations, with time down the rows."""

lazy from scipy.signal import detrend, fftconvolve

from tauflow.arrays import Floats


def detrended(values: Floats) -> Floats:
    return detrend(values, axis=0)


def lagged_products(values: Floats) -> Floats:
    """Return each column's sum of ``x[t] * x[t + lag]``, for every lag from zero on.

    Examples
    --------
    >>> import numpy as np
    >>> lagged_products(np.array([1.0, 2.0, 3.0])).round(9)
    array([14.,  8.,  3.])
    """
    return fftconvolve(values, values[::-1], axes=0)[len(values) - 1 :]
