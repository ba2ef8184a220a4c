import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import tauflow
from tauflow import respond

ROOTS = st.lists(st.floats(-0.6, 0.6), max_size=3)
PAIRS = st.lists(st.complex_numbers(max_magnitude=0.6), max_size=2)
NOISE = np.random.default_rng(0).standard_normal(300)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 2), st.integers(0, 2), st.integers(0, 3), st.booleans())
def test_the_recurrent_network_obeys_definition_2(nx, nu, ny, feedthrough):
    rng = np.random.default_rng(1)
    lags = {"state_lags": nx, "input_lags": nu, "output_lags": ny}
    network = tauflow.RecurrentNetwork(3, 2, 2, feedthrough=feedthrough, **lags)
    network = network.with_parameters(rng.normal(0, 0.3, network.weights.shape))
    m, u, x = network.matrices, rng.normal(size=(40, 2)), rng.normal(size=(41, 3))
    history, y = x[:10].copy(), np.zeros((40, 2))

    def times(matrix, series, t):
        return sum(matrix[:, age] @ series[t - age] for age in range(matrix.shape[1]))

    for t in range(3, 40):
        y[t] = times(m.C, x, t) + (times(m.D, u, t) + m.offset if feedthrough else 0)
        if t >= 9:
            x[t + 1] = np.tanh(times(m.A, x, t) + times(m.B, u, t) + times(m.E, y, t) + m.bias)
    found = tauflow.free_run(network, history, 30, dt=0.3, inputs=u)
    np.testing.assert_allclose(found, y[10:], atol=1e-12)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(ROOTS, ROOTS, PAIRS, PAIRS)
def test_a_pole_zero_model_is_the_filter_with_those_roots(poles, zeros, pole_pairs, zero_pairs):
    model = tauflow.PoleZero(
        poles, zeros, complex_poles=pole_pairs, complex_zeros=zero_pairs, gain=1.5
    )
    b = np.atleast_1d(np.poly([*zeros, *zero_pairs, *np.conj(zero_pairs)]).real)
    a = np.atleast_1d(np.poly([*poles, *pole_pairs, *np.conj(pole_pairs)]).real)
    np.testing.assert_allclose(respond(model, NOISE), lfilter(1.5 * b, a, NOISE), atol=1e-9)
    assert model.radius == pytest.approx(np.abs([0, *poles, *pole_pairs]).max())


def two_filters(selector):
    filters = [tauflow.PoleZero(complex_poles=[pole]) for pole in (0.95 + 0.15j, -0.8 + 0.3j)]
    return tauflow.OperationalMap(filters, selector)


def test_the_first_example_switches_between_the_two_filters_of_eq_25():
    x, y = NOISE * np.repeat([0.2, 2.0, 0.2], 100), np.zeros(302)
    loud = np.convolve(x**2, np.ones(20) / 20)[:300] > 0.5
    for t in range(300):
        a1, a2 = (1.6, 0.73) if loud[t] else (-1.9, 0.925)
        y[t] = x[t] - a1 * y[t - 1] - a2 * y[t - 2]
    found = respond(two_filters(tauflow.PowerSelector([0.5], window=20)), x)
    np.testing.assert_allclose(found, y[:300], atol=1e-10)


@pytest.mark.parametrize("dwell", [1, 8, 15])
def test_fast_switching_between_stable_filters_is_reported(dwell):
    model = two_filters(tauflow.AmplitudeSelector([0.5], channel=1))
    time = np.arange(5000)
    with pytest.raises(tauflow.DivergenceError):
        respond(model, np.column_stack([time == 0, time // dwell % 2]))
    assert abs(respond(model, np.column_stack([time == 0, time // 17 % 2]))[-1]) < 1e-6


def test_the_second_example_has_the_reference_response():
    expected = [0.1, 0.17456, 0.2254071864, 0.2529471424]
    found = respond(tauflow.VaryingFilter(), [0.1, 0, 0, 0])
    np.testing.assert_allclose(found, expected, atol=1e-10, rtol=0)


@pytest.mark.parametrize(
    ("frequency", "stable", "unstable"),
    [(0, 0.175, 0.181), (0, -0.044, -0.046), (0.135, 0.05, 0.054)],
)
def test_the_second_example_is_stable_only_for_small_inputs(frequency, stable, unstable):
    wave = np.cos(frequency * np.arange(30_000))
    assert np.abs(respond(tauflow.VaryingFilter(), stable * wave)[-1000:]).max() < 1e3
    with pytest.raises(tauflow.DivergenceError):
        respond(tauflow.VaryingFilter(), unstable * wave)


def test_poles_and_zeros_are_recovered():
    y = lfilter([2, -1], np.poly([0.7 + 0.4j, 0.7 - 0.4j]), NOISE)
    start = tauflow.PoleZero(zeros=[0.0], complex_poles=[0.3 + 0.3j])
    cost = tauflow.WindowCost(start, y, window=30, inputs=NOISE)
    found = cost.trained(tauflow.minimize(cost, tolerance=1e-8).parameters)
    np.testing.assert_allclose(np.abs(found.weights), [2, 0.5, 0.7, 0.4], atol=1e-6)
