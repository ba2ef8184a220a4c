"""Turn correlated columns into uncorrelated ones of equal size."""

import numpy as np

from tauflow.arrays import Floats


def whitener(scatter: Floats, relative: float = 0.0, absolute: float = 0.0) -> Floats:
    """Return the ``w`` for which ``w.T @ scatter @ w`` is the identity, weakest direction first.

    Directions that hold only rounding are left out: those whose variance is within ``relative``
    times the largest, plus ``absolute``.
    """
    variances, directions = np.linalg.eigh(scatter)
    kept = variances > relative * variances.max(initial=0) + absolute
    return directions[:, kept] / np.sqrt(variances[kept])
