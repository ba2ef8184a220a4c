"""Maximal correlation by alternating conditional expectations (Breiman and Friedman, 1985).

ACE projects a function of the response on the sums of functions of the predictors, and back, until
nothing changes. With every function a spline, that is the power method on a small matrix, so its
limit is computed directly: the first canonical correlation of the two bases.
"""

from collections.abc import Callable

import numpy as np
lazy from scipy.interpolate import BSpline

from tauflow.arrays import Floats
from tauflow.discovery.whitening import whitener

# Unclipped, a spline could single out one wild value on each side, and correlate them perfectly.
_TAIL = 0.005


def spline_basis(values: Floats, size: int) -> Callable[[Floats], Floats]:
    """Return a map from ``(n,)`` to ``(n, <= size)`` cubic B-splines, with knots at quantiles."""
    breaks = np.unique(np.quantile(values, np.linspace(_TAIL, 1 - _TAIL, size - 2)))
    if len(breaks) == 1:  # Rare pulses on a constant level.
        breaks = np.array([values.min(), values.max()])
    knots = np.pad(breaks, 3, "edge")
    splines = BSpline(knots, np.eye(len(knots) - 4), 3)
    return lambda x: splines(np.clip(x, breaks[0], breaks[-1]))


def first_canonical_correlation(table: Floats, responses: int) -> float:
    """Return the highest correlation of a mix of the first columns with a mix of the others."""
    sums = np.ones(len(table)) @ table
    scatter = table.T @ table - np.outer(sums, sums) / len(table)
    # B-splines sum to one and a predictor may be repeated, so some directions hold only rounding.
    rounding = 1e-11 * len(table)
    left = whitener(scatter[:responses, :responses], absolute=rounding)
    right = whitener(scatter[responses:, responses:], absolute=rounding)
    cosines = np.linalg.svdvals(left.T @ scatter[:responses, responses:] @ right)
    return min(float(cosines.max(initial=0.0)), 1.0)
