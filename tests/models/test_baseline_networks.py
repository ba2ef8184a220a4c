import numpy as np
import pytest
from gradients import assert_gradients_agree, smooth_series
from oracles import mackey_glass
from scipy.integrate import solve_ivp

from tauflow import ORNN, TDNN, TauflowError, WindowCost, embed, free_run, minimize


def perceptron(weights, outputs, width, x):
    readout, hidden, bias = np.split(weights, [outputs * width, -width])
    return readout.reshape(outputs, width) @ np.tanh((hidden.reshape(width, -1) @ x + bias) / 2)


def test_an_ornn_solves_its_differential_equation():
    network, start, times = ORNN(3, 10, seed=1), [0.3, -1.0, 0.5], 0.1 * np.arange(1, 51)
    exact = solve_ivp(
        lambda _, x: perceptron(network.weights, 3, 10, x),
        *((0, 5), start, "DOP853", times),
        rtol=1e-12,
        atol=1e-12,
    )
    np.testing.assert_allclose(free_run(network, np.array([start]), 50, 0.1), exact.y.T, atol=1e-9)


@pytest.mark.parametrize("dt", [1.0, 4.1])
def test_a_tdnn_iterates_its_map_at_any_step(dt):
    network, x = TDNN(4, 6, seed=1), [0.1, -0.4, 0.9, 0.3]
    for _ in range(8):
        x.extend(perceptron(network.weights, 1, 6, x[:-5:-1]))
    np.testing.assert_allclose(free_run(network, x[:4], 8, dt), x[4:], atol=1e-15)


@pytest.mark.parametrize("network", [ORNN(2, 4), TDNN(3, 4, channels=2)])
def test_gradients_agree(network):
    assert_gradients_agree(WindowCost(network, smooth_series(60, 2, 0), 0.5, 7))


@pytest.mark.parametrize(
    ("network", "dimension", "thinning"), [(ORNN(3, 10), 3, 1), (TDNN(), 1, 4)]
)
def test_they_learn_mackey_glass(network, dimension, thinning):
    y = embed(mackey_glass(1000)[::thinning] - 0.9, dimension, 7.5)
    best = minimize(WindowCost(network, y[:-50], thinning, 2), max_iterations=100)
    trained = network.with_parameters(best.parameters)
    errors = [free_run(trained, y[:end], 1, thinning)[0] - y[end] for end in range(-50, 0)]
    assert np.std(errors) < np.diff(y, axis=0).std() / 3  # That of predicting no change.


def test_an_embedding_interpolates_between_samples():
    time = 0.2 * np.arange(100)
    rows = embed(np.sin(time), 3, 0.93, dt=0.2)
    expected = np.sin(time[-len(rows) :, None] - [0, 0.93, 1.86])
    np.testing.assert_allclose(rows, expected, atol=1e-8)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: TDNN(order=0), "order must be"),
        (lambda: ORNN(channels=0), "channels must be"),
        (lambda: embed(np.ones(9), 3, -1), "lag must be a positive"),
        (lambda: embed(np.ones(9), 3, 0), "lag must be a positive"),
        (lambda: embed(np.ones(9), 3, 5), "needs 11"),
        (lambda: embed([np.ones(9), np.ones(9)], 2, 1), "one recording"),
    ],
)
def test_impossible_requests_name_their_cause(make, words):
    with pytest.raises(TauflowError, match=words):
        make()
