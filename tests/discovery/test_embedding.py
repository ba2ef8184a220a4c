import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import mackey_glass
from scipy.integrate import solve_ivp

from tauflow import TauflowError, autocorrelation_zero, false_neighbours


@functools.cache
def rossler(a):
    def rate(_, s):
        return -s[1] - s[2], s[0] + a * s[1], 2 + s[2] * (s[0] - 4)

    times = 500 + 0.2 * np.arange(10_000)
    return solve_ivp(rate, (0, times[-1]), [1, 1, 1], "DOP853", times, rtol=1e-8).y[0]


def test_the_autocorrelation_zeros_of_the_papers_systems():
    assert autocorrelation_zero(mackey_glass(10_000)) == pytest.approx(12.072, abs=0.03)
    assert autocorrelation_zero(rossler(0.42), 0.2) == pytest.approx(1.543, abs=0.01)


@given(st.floats(20, 100), st.floats(-6, 6), st.floats(0, 0.3))
def test_a_sine_with_gaps_crosses_at_a_quarter_period(period, power, missing):
    y = 5 + np.sin(2 * np.pi * np.arange(10_000) / period)
    y[np.random.default_rng(0).random(len(y)) < missing] = np.nan
    assert autocorrelation_zero(y, 10**power) == pytest.approx(period / 4 * 10**power, rel=0.02)


def test_recordings_keep_their_own_means():
    y = mackey_glass(3000)
    assert autocorrelation_zero([y, y + 10]) == pytest.approx(autocorrelation_zero(y))


def test_rossler_needs_three_dimensions():
    result = false_neighbours(rossler(0.42), 0.2, 0.8, max_dimension=4)
    assert result.dimension == 3
    np.testing.assert_allclose(result.fractions, [0.998, 0.046, 0, 0], atol=0.012)


def test_gaps_and_separate_recordings_make_no_false_neighbours():
    y = rossler(0.42).copy()
    y[::97] = np.nan
    parts = np.split(y, 100)[::-1]
    assert false_neighbours(parts, 0.2, 0.9, max_dimension=3).dimension == 3
    assert false_neighbours(np.concatenate(parts), 0.2, 0.9, max_dimension=3).dimension is None


def test_noise_has_no_dimension():
    result = false_neighbours(np.random.default_rng(0).normal(size=1000))
    assert (result.lag, result.dimension) == (1, None)


def test_an_exactly_periodic_signal_unfolds():
    assert false_neighbours(np.sin(2 * np.pi * np.arange(2000) / 40)).dimension == 2


@pytest.mark.parametrize(
    ("function", "data", "options", "message"),
    [
        (autocorrelation_zero, np.full(50, np.nan), {}, "missing"),
        (autocorrelation_zero, [np.ones(50), np.zeros(50)], {}, "constant within"),
        (false_neighbours, mackey_glass(30), {}, "longer series"),
        (false_neighbours, mackey_glass(400), {"lag": 1e300}, "shorter lag"),
        (false_neighbours, mackey_glass(400), {"lag": 0}, "positive"),
    ],
)
def test_bad_requests_name_their_cause(function, data, options, message):
    with pytest.raises(TauflowError, match=message):
        function(data, **options)
