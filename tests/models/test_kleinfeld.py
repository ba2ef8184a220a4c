import dataclasses

import numpy as np
import pytest
from gradients import assert_gradients_agree, smooth_series
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from tauflow import (
    DelayNetwork,
    Exponential,
    Gamma,
    KleinfeldNetwork,
    Step,
    TauflowError,
    WindowCost,
    free_run,
    kleinfeld_history,
    to_kleinfeld,
)


def test_a_run_matches_a_plain_euler_loop():
    lags, dt = np.array([[3, 0, 11], [7, 2, 5]]), 0.1
    network = KleinfeldNetwork(3, dt * lags.ravel(), visible=2, inputs=2, per_unit=True)
    leak, instant, delayed, driven = network.synapses
    leak[:] = 0.5, 1.0, 2.0
    x, u = list(smooth_series(12, 3, 0)), smooth_series(72, 2, 1)
    for n in range(11, 71):
        v = 2 / (1 + np.exp(-np.array(x))) - 1
        heard = sum(delayed[:, k] @ v[n - lags[k], range(3)] for k in range(2))
        x.append(x[n] + dt * (-leak * x[n] + instant @ v[n] + heard + driven @ u[n]))
    result = free_run(network, np.array(x[:12]), 60, dt, "euler", inputs=u)
    np.testing.assert_allclose(result, np.array(x)[12:, :2], atol=1e-14)


def test_an_exponential_kernel_is_a_low_pass_filter_of_the_outputs():
    network, start = KleinfeldNetwork(2, [Exponential(0.5)], seed=1), np.array([2.0, -1.0])
    network.weights[2:] *= 4
    leak, instant, delayed, _ = network.synapses

    def rates(_, state):
        x, filtered = np.split(state, 2)
        v = np.tanh(x / 2)
        return [*(-leak * x + instant @ v + delayed[:, 0] @ filtered), *((v - filtered) / 0.5)]

    times = 0.02 * np.arange(1, 201)
    exact = solve_ivp(rates, (0, 4), [*start, *np.tanh(start / 2)], t_eval=times, rtol=1e-10)
    # The constant history meets the run at a corner, which interpolation rounds off.
    result = free_run(network, np.tile(start, (320, 1)), 200, 0.02)
    np.testing.assert_allclose(result, exact.y[:2].T, atol=2e-4)


@pytest.mark.parametrize(("method", "substeps"), [("euler", 1), ("rk4", 1), ("rk4", 2)])
@pytest.mark.parametrize(
    "delays",
    [
        [0.13, 1.37],
        [Step(0.67), Step(1.1, 0.23)],
        [Exponential(0.171), Exponential(0.931, 0.113)],
        [Gamma(0.9, 0.21), 0.41],
    ],
    ids=["point", "step", "exponential", "gamma"],
)
def test_gradients_agree_with_hidden_units_and_inputs(delays, method, substeps):
    network = KleinfeldNetwork(4, delays, visible=2, inputs=2)
    data, inputs = smooth_series(75, 2, 0), smooth_series(75, 2, 1)
    data[50, 1] = np.nan
    options = {"substeps": substeps, "inputs": inputs, "hidden": smooth_series(75, 2, 2)}
    cost = WindowCost(network, data, 0.25, 17, method, learn_delays=True, **options)
    assert len(cost.parameters) > len(network.weights) + len(network.system.delays)
    assert_gradients_agree(cost)


@given(
    units=st.integers(1, 6),
    hidden=st.integers(0, 2),
    lags=st.lists(st.sampled_from([0, 0.3, 2, 4.5, Step(1.5), Exponential(0.5)]), max_size=2),
    knots=st.sampled_from([0, 1, 3]),
    method=st.sampled_from(["euler", "rk4"]),
)
def test_gradients_agree_for_any_shape(units, hidden, lags, knots, method):
    network = KleinfeldNetwork(units + hidden, lags, visible=units)
    cost = WindowCost(network, smooth_series(45, units, 0), 0.5, 12, method, history_knots=knots)
    assert_gradients_agree(cost)


@pytest.mark.parametrize(
    ("delays", "channels"),
    [([1.7], 1), ([0.04, 0.8, 1.63], 2), ([Gamma(1.0, 0.3), Step(0.4)], 1), ([], 3)],
)
@pytest.mark.parametrize(("method", "tolerance"), [("euler", 1e-12), ("rk4", 2e-3)])
def test_a_converted_network_keeps_its_trajectory(delays, channels, method, tolerance):
    network = DelayNetwork(delays, 6, seed=2, channels=channels)
    network.layers.readout[:] *= 8
    history = smooth_series(40, channels, 3)
    start = kleinfeld_history(network, history, 0.1, method)
    original = free_run(network, history, len(start) + 200, 0.1, method)
    converted = free_run(to_kleinfeld(network), start, 200, 0.1, method)
    assert np.ptp(converted, axis=0).max() > 0.05
    np.testing.assert_allclose(converted, original[-200:], atol=tolerance, rtol=0)


def test_a_network_is_rebuilt_from_its_fields():
    network = KleinfeldNetwork(2, [1.0, Step(2)], seed=5, visible=1, inputs=1, per_unit=True)
    copy = dataclasses.replace(network)
    assert copy.system == network.system
    np.testing.assert_array_equal(copy.weights, network.weights)
    assert network.with_parameters(np.append(network.weights, [3, 4])).delays == (3.0, Step(4))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: KleinfeldNetwork(3, [-1.0]), "none negative"),
        (lambda: KleinfeldNetwork(3, visible=4), "visible must be a whole number from 1 to 3"),
        (lambda: KleinfeldNetwork(10**9), "units must be"),
        (lambda: KleinfeldNetwork(3, [1, 2], per_unit=True), "multiple of 3"),
        (lambda: KleinfeldNetwork(2, weights=np.ones(3)), "has 6"),
        (lambda: to_kleinfeld(DelayNetwork([1.0], inputs=1)), "no Kleinfeld form"),
        (lambda: to_kleinfeld(KleinfeldNetwork(2)), "Only a DelayNetwork"),
        (lambda: kleinfeld_history(DelayNetwork([9.0]), np.ones(3)), "longer history"),
    ],
)
def test_impossible_requests_name_their_cause(make, words):
    with pytest.raises(TauflowError, match=words):
        make()
