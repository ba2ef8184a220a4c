import numba
import numpy as np
import pytest

from tauflow.engine.simd import elementary as e
from tauflow.engine.simd.packs import LANES
from tauflow.engine.simd.spans import packs

ORACLES = [np.exp, np.log, np.sin, np.cos, np.sqrt, np.abs, np.tan, np.arctan, np.sinh, np.cosh]
SPECIAL = [0.0, 1.0, -1.0, 2.0, -3.0, 0.5, np.inf, -np.inf, np.nan, 5e-324, 1e-310, 709.7, -740.0]


@numba.njit
def _apply(x, y, out):
    for i in range(len(x) // LANES):
        a, b = packs(x)[i], packs(y)[i]
        unary = (e.exp(a), e.log(a), e.sin(a), e.cos(a), e.sqrt(a), e.absolute(a))
        rare = (e.tan(a), e.atan(a), e.sinh(a), e.cosh(a))
        for k, value in enumerate((*unary, *rare, e.power(a, b), e.smaller(a, b), e.larger(a, b))):
            packs(out)[k * (len(x) // LANES) + i] = value


@pytest.mark.parametrize("case", ["moderate", "wide", "special"])
def test_functions_match_numpy(case):
    rng = np.random.default_rng(0)
    x, y = rng.normal(0, 5, (2, 4096))
    if case == "wide":
        x *= 10.0 ** rng.uniform(-30, 5, len(x))
    if case == "special":
        x, y = rng.choice(SPECIAL, len(x)), rng.choice([0.0, 1.0, 2.0, -3.0, 0.5], len(x))
        y[np.isinf(x)] = 3.0
    out = np.empty((len(ORACLES) + 3, len(x)))
    _apply(x, y, out)
    with np.errstate(all="ignore"):
        for value, oracle in zip(out, ORACLES, strict=False):
            np.testing.assert_allclose(value, oracle(x), rtol=1e-15, atol=1e-322)
        np.testing.assert_allclose(out[-3], np.power(x, y), rtol=3e-13, atol=1e-300)
    np.testing.assert_array_equal(out[-2:], [np.minimum(x, y), np.maximum(x, y)])
