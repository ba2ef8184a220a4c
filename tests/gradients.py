"""What the tests of costs share."""

import numpy as np
from oracles import central_differences


def smooth_series(rows, columns, seed):
    rng = np.random.default_rng(seed)
    return np.sin(np.arange(rows)[:, None] * rng.uniform(0.1, 0.5, columns) + rng.random(columns))


def assert_gradients_agree(cost, scale=1.0):
    """``scale`` is each parameter's natural size, in which the gradients are compared."""
    expected = central_differences(cost.value, cost.parameters, 1e-6 * scale) * scale
    adjoint = cost.value_and_gradient(cost.parameters)[1] * scale
    forward = cost.value_and_gradient(cost.parameters, "rtrl")[1] * scale
    size = np.abs(expected).max()
    np.testing.assert_allclose(adjoint, forward, atol=1e-12 * size, rtol=0)
    np.testing.assert_allclose(adjoint, expected, atol=1e-7 * size, rtol=0)
