import platform
import re

import numba
import numpy as np
import pytest

from tauflow.engine.simd.dense import tanh
from tauflow.engine.simd.packs import LANES
from tauflow.engine.simd.spans import packs


@numba.njit(error_model="numpy")
def apply_tanh(x, out):
    for i in range(len(x) // LANES):
        packs(out)[i] = tanh(packs(x)[i])


def pack_tanh(values):
    x = np.resize(np.asarray(values, dtype=float), LANES * len(values))
    out = np.empty_like(x)
    apply_tanh(x, out)
    return out[: len(values)]


def test_tanh_is_exact_to_rounding():
    x = np.concatenate([np.linspace(-25, 25, 20_001), np.geomspace(1e-200, 1, 500)])
    np.testing.assert_allclose(pack_tanh(x), np.tanh(x), rtol=1e-15, atol=0)


def test_tanh_keeps_nan_and_saturates_at_infinity():
    np.testing.assert_allclose(pack_tanh([np.nan, np.inf, -np.inf]), [np.nan, 1, -1], rtol=3e-16)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="reads x86 assembly")
def test_tanh_compiles_to_vector_instructions_only():
    pack_tanh([0.0])
    assembly = apply_tanh.inspect_asm(apply_tanh.signatures[0])
    assert "divpd" in assembly
    assert not re.search(r"(div|mul|fmadd\d+)sd", assembly)
