"""Trends and autocorrelations, with time down the rows.

`scipy.signal` has both, but importing it would add half a second to every command that fits.
"""

import numpy as np
import scipy

from tauflow.arrays import Floats


def detrended(values: Floats) -> Floats:
    line = np.vander(np.linspace(-1, 1, len(values)), 2)
    return values - line @ scipy.linalg.lstsq(line, values)[0]


def lagged_products(values: Floats) -> Floats:
    """Return each column's sum of ``x[t] * x[t + lag]``, for every lag from zero on.

    Examples
    --------
    >>> lagged_products(np.array([1.0, 2.0, 3.0])).round(9)
    array([14.,  8.,  3.])
    """
    size = scipy.fft.next_fast_len(2 * len(values) - 1, real=True)
    power = np.abs(scipy.fft.rfft(values, size, axis=0)) ** 2
    return scipy.fft.irfft(power, size, axis=0)[: len(values)]
