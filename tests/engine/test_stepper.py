from dataclasses import replace

import numpy as np
import pytest
from oracles import central_differences
from scipy.special import lambertw

from tauflow.engine.program import Scheme
from tauflow.engine.squared_error import SquaredError
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import System
from tauflow.engine.taps import Delay, Lag, Source, Tap
from tauflow.errors import TauflowError
from tauflow.models.perceptron import Perceptron

STATE, SIGNAL = Source.STATE, Source.SIGNAL


def linear_system(*taps, inputs=0):
    field = Perceptron(len(taps), 1, 0, 0, linear=True)
    return System(field.part(taps), field.size, inputs)


def error_on_a_mode(delay, dt, method, substeps=1):
    # x' = a x(t - delay) has the solution exp(s t), with s = W(a delay) / delay.
    a = -0.3
    s = lambertw(a * delay).real / delay if delay else a
    steps = round(8 / dt)
    stepper = Stepper(linear_system(Tap(STATE, 0, Lag(delay))), Scheme(dt, method, substeps), steps)
    history = np.exp(s * dt * np.arange(-stepper.depth, 1))[:, None]
    return abs(stepper.run([a, 0], history, [stepper.depth])[-1, 0, 0] - np.exp(8 * s))


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("rk4", 4)])
@pytest.mark.parametrize("delay", [0.0, 1.0, 0.937])
def test_convergence_order(method, order, delay):
    coarse, fine = (error_on_a_mode(delay, dt, method) for dt in (0.1, 0.05))
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.1)


@pytest.mark.parametrize(("method", "order"), [("euler", 1), ("rk4", 4)])
@pytest.mark.parametrize("delay", [0.0, 1.0])
def test_convergence_order_in_substeps(method, order, delay):
    coarse, fine = (error_on_a_mode(delay, 0.2, method, substeps) for substeps in (2, 4))
    assert np.log2(coarse / fine) == pytest.approx(order, abs=0.15)


@pytest.mark.parametrize("delay", [0.94, 1.0, 1.37])
def test_a_retimed_stepper_equals_one_built_for_that_delay(delay):
    system = replace(linear_system(Tap(STATE, 0, Delay(0))), delays=(0.937,))
    moved = Stepper(system, Scheme(0.1, "rk4"), 20).with_delays((delay,))
    fresh = Stepper(replace(system, delays=(delay,)), Scheme(0.1, "rk4"), 20)
    arguments = [-0.3, 0.1], np.sin(np.arange(40) / 3)[:, None], [39]
    assert moved.run(*arguments) == pytest.approx(fresh.run(*arguments), abs=1e-14)


def test_a_delay_shorter_than_the_step_keeps_third_order():
    coarse, fine = (error_on_a_mode(0.3 * dt, dt, "rk4") for dt in (0.1, 0.05))
    assert np.log2(coarse / fine) > 2.9
    assert fine < 1e-7


@pytest.mark.parametrize("substeps", [1, 3])
@pytest.mark.parametrize("dead_time", [0.0, 0.4, 2.0, 2.7])
def test_a_held_step_input_is_integrated_exactly(dead_time, substeps):
    system = linear_system(Tap(Source.HELD_INPUT, 0, Lag(dead_time)), inputs=1)
    time = np.arange(20.0)
    series = np.column_stack([0 * time, time >= 8])
    x = Stepper(system, Scheme(1.0, "rk4", substeps), 14).run([1, 0], series, [5]).ravel()
    np.testing.assert_allclose(x, np.maximum(time[6:] - 8 - dead_time, 0), atol=1e-13)


def test_an_interpolated_ramp_input_is_integrated_exactly():
    system = linear_system(Tap(Source.INPUT, 0, Lag(1.3)), inputs=1)
    time = np.arange(20.0)
    x = Stepper(system, Scheme(), 14).run([1, 0], np.column_stack([0 * time, time]), [5]).ravel()
    np.testing.assert_allclose(x, ((time[6:] - 1.3) ** 2 - 3.7**2) / 2, atol=1e-12)


def emitting_system(discrete):
    """Two states, fed by a signal of them and by a second signal that reads the first."""
    first, second = Perceptron(2, 2, 3, 2), Perceptron(3, 1, 2, 3, linear=True)
    dynamics = Perceptron(6, 2, 4, 5, linear=True)
    taps = (
        *(Tap(STATE, 0), Tap(STATE, 1, Delay(0)), Tap(SIGNAL, 0), Tap(SIGNAL, 1, Delay(1))),
        *(Tap(SIGNAL, 2, Delay(0, 1.0)), Tap(Source.INPUT, 0, Lag(0.5))),
    )
    emitters = (
        first.part((Tap(STATE, 0), Tap(STATE, 1, Lag(1.0))), dynamics.size),
        second.part(
            (Tap(SIGNAL, 0, Lag(2.0)), Tap(STATE, 1), Tap(Source.HELD_INPUT, 0)),
            dynamics.size + first.size,
        ),
    )
    size = dynamics.size + first.size + second.size
    observed = ((STATE, 0), (SIGNAL, 2))
    return System(dynamics.part(taps), size, 1, (2.3, 0.35), emitters, observed, discrete)


def test_a_discrete_map_with_an_emitted_signal_matches_a_plain_loop():
    # s[t] = 2 x[t] + 1 and x[t + 1] = 0.3 s[t - 2] - 0.5 x[t].
    emitter, dynamics = Perceptron(1, 1, 0, 0, True), Perceptron(2, 1, 0, 0, True)
    system = System(
        dynamics.part((Tap(SIGNAL, 0, Lag(2.0)), Tap(STATE, 0))),
        5,
        emitters=(emitter.part((Tap(STATE, 0),), 3),),
        discrete=True,
    )
    x = [0.1, 0.7, -0.4]
    result = Stepper(system, Scheme(), 9).run([0.3, -0.5, 0, 2, 1], np.array(x)[:, None], [2])
    for _ in range(9):
        x.append(0.3 * (2 * x[-3] + 1) - 0.5 * x[-1])
    np.testing.assert_allclose(result.ravel(), x[3:], atol=1e-14)


@pytest.mark.parametrize("discrete", [False, True])
def test_every_derivative_matches_finite_differences(discrete):
    system, rng = emitting_system(discrete), np.random.default_rng(0)
    stepper = Stepper(system, Scheme(1.0, "rk4", 2), 13, learn_delays=True)
    weights, series = rng.normal(0, 0.25, system.weights), rng.normal(size=(60, 3))
    starts = np.arange(20) + 20

    def by_parameters(point):
        moved = replace(system, delays=tuple(point[-2:]))
        return Stepper(moved, stepper.scheme, 13).run(point[:-2], series, starts)

    expected = central_differences(by_parameters, np.append(weights, system.delays), 1e-6)
    values, tangents = stepper.sensitivities(weights, series, starts)
    np.testing.assert_allclose(tangents, expected, atol=1e-7)
    linear = stepper.linearise(weights, series, starts)
    np.testing.assert_array_equal(linear.values, values)
    np.testing.assert_allclose(
        linear.by_parameter, tangents.reshape(len(tangents), 26, 20).swapaxes(0, 1), atol=1e-12
    )

    shift = rng.normal(size=series.shape)
    seeds = shift[starts + stepper.load_times[:, None], stepper.load_columns[:, None]][None]
    (expected,) = central_differences(
        lambda size: stepper.run(weights, series + size * shift, starts), np.zeros(1), 1e-6
    )
    fixed = Stepper(system, stepper.scheme, 13)
    own = shift[starts + fixed.load_times[:, None], fixed.load_columns[:, None]][None]
    (tangent,) = fixed.sensitivities(weights, series, starts, own, by_parameter=False)[1]
    np.testing.assert_allclose(tangent, expected, atol=1e-7)
    pulled = (linear.by_history * seeds).sum(axis=1).reshape(expected.shape)
    np.testing.assert_allclose(pulled, expected, atol=1e-7)

    error = SquaredError(stepper, series, starts, np.zeros_like(values))
    gradient = error.value_and_gradient(weights)[1]
    np.testing.assert_allclose(gradient, (tangents * values).sum(axis=(1, 2, 3)), rtol=1e-10)
    assert (error.with_history(weights, series)[2] * seeds).sum() == pytest.approx(
        (values * expected).sum(), rel=1e-6
    )


@pytest.mark.parametrize("start", [2, 10])
def test_a_window_outside_the_series_is_refused(start):
    stepper = Stepper(linear_system(Tap(STATE, 0, Lag(3.0))), Scheme(1.0, "euler"), 5)
    with pytest.raises(TauflowError, match="rows before its start"):
        stepper.run([1, 0], np.ones((10, 1)), [start])


def test_a_negative_lag_is_refused():
    with pytest.raises(TauflowError, match="future"):
        Stepper(linear_system(Tap(STATE, 0, Lag(-2.0))), Scheme(), 5)
