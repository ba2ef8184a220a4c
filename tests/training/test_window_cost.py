import numpy as np
import pytest
from gradients import assert_gradients_agree, smooth_series
from hypothesis import given
from hypothesis import strategies as st
from oracles import mackey_glass

from tauflow import DataError, DelayNetwork, Equations, TauflowError, WindowCost, minimize


def test_value_matches_a_plain_euler_loop():
    network = DelayNetwork(delays=[0.3, 1.7], width=5, seed=3)
    y, dt, window = smooth_series(300, 1, 0)[:, 0], 0.1, 25
    readout, hidden, bias = network.weights[:5], network.weights[5:20], network.weights[20:]
    expected = 0.0
    for start in range(17, 299, window):
        x = list(y[: start + 1])
        for wanted in y[start + 1 : start + window + 1]:
            drive = hidden.reshape(5, 3) @ [x[-1], x[-4], x[-18]] + bias
            x.append(x[-1] + dt * readout @ (2 / (1 + np.exp(-drive)) - 1))
            expected += dt / 2 * (x[-1] - wanted) ** 2
    cost = WindowCost(network, y, dt=dt, window=window, method="euler")
    assert cost.value(network.weights) == pytest.approx(expected, rel=1e-12)
    assert cost.value_and_gradient(network.weights)[0] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("unit", [1e-6, 1.0, 1e6])
@pytest.mark.parametrize(
    ("method", "substeps"), [("euler", 1), ("euler", 3), ("rk4", 1), ("rk4", 2)]
)
@pytest.mark.parametrize("held", [True, False])
def test_gradients_agree_with_windows_longer_than_the_delays(unit, method, substeps, held):
    network = DelayNetwork(
        delays=np.array([0.13, 1.4, 6.7]) * unit,
        width=6,
        channels=2,
        inputs=2,
        input_delays=np.array([0.2, 2.6]) * unit,
        hold_inputs=held,
    )
    network.layers.readout[:] /= unit
    data = [smooth_series(rows, 2, rows) for rows in (150, 61)]
    inputs = [smooth_series(rows, 2, rows + 1) for rows in (150, 61)]
    cost = WindowCost(
        network, data, unit, 23, method, substeps=substeps, inputs=inputs, learn_delays=True
    )
    scale = np.ones(len(cost.parameters))
    scale[:12], scale[-5:] = 1 / unit, unit
    assert_gradients_agree(cost, scale)


@given(
    delays=st.lists(st.sampled_from([0, 0.01, 0.5, 1, 2.25, 3, 9.9]), max_size=3),
    width=st.integers(1, 9),
    channels=st.integers(1, 5),
    window=st.integers(1, 30),
    method=st.sampled_from(["euler", "rk4"]),
)
def test_gradients_agree_for_any_shape(delays, width, channels, window, method):
    network = DelayNetwork(delays, width, channels=channels)
    data = smooth_series(80, channels, 1)
    data[60, 0] = np.nan
    cost = WindowCost(network, data, 1.0, window, method)
    assert_gradients_agree(cost, np.ones(len(network.weights)))


def test_recordings_are_never_joined():
    network, a, b = DelayNetwork([2.5]), smooth_series(50, 1, 0), smooth_series(33, 1, 1) + 3
    together, *apart = (WindowCost(network, y).value(network.weights) for y in ([a, b], a, b))
    assert together == pytest.approx(sum(apart), rel=1e-13)


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    network = DelayNetwork([17.0, 30.0], width=40)
    cost = WindowCost(network, np.tile(mackey_glass(1000), 60), window=30)
    results = []
    for threads in "123":
        monkeypatch.setenv("TAUFLOW_THREADS", threads)
        results.append(np.hstack(cost.value_and_gradient(network.weights)))
    np.testing.assert_array_equal(results[0], results[1])
    np.testing.assert_array_equal(results[0], results[2])


def test_delays_outside_their_range_cost_infinity():
    cost = WindowCost(DelayNetwork([4.0]), smooth_series(60, 1, 0), learn_delays=True, max_delay=6)
    values = [cost.value(np.append(cost.parameters[:-1], tau)) for tau in (-0.1, 0, 5.5, 6, 6.1)]
    assert np.isfinite(values).tolist() == [False, True, True, True, False]


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: DelayNetwork([-1.0]), TauflowError, "none negative"),
        (lambda: DelayNetwork([1.0], width=0), TauflowError, "width must be"),
        (lambda: WindowCost(DelayNetwork([17.0]), np.ones(10)), DataError, "longer series"),
        (lambda: WindowCost(DelayNetwork([1.0]), np.ones((9, 2))), DataError, "2 channels"),
        (lambda: WindowCost(DelayNetwork([1.0]), np.ones(9), method="x"), TauflowError, "euler"),
        (lambda: WindowCost(DelayNetwork([1e9]), np.ones(9)), TauflowError, "same unit"),
        (lambda: WindowCost(DelayNetwork([1]), np.ones(9)).value([1.0]), TauflowError, "has 20"),
    ],
)
def test_bad_requests_name_their_cause(make, error, words):
    with pytest.raises(error, match=words):
        make()


def test_equations_that_read_the_time_are_given_the_samples_times():
    time = 0.05 * np.arange(200)
    cost = WindowCost(Equations("x' = a*cos(t)", a=1.0), 2 * np.sin(time), dt=0.05)
    assert minimize(cost).parameters == pytest.approx([2.0], abs=1e-4)
