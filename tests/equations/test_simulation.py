import math
import re

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.special import lambertw

import tauflow
from tauflow import DivergenceError, Equations, StiffnessError, TauflowError, systems

LINEAR = "x' = a*x(t - tau)"
DRIVEN = "x' = -x + u(t - lag); input u"
TIMES = np.linspace(0, 8, 161)


def by_steps(times, a, tau, shift):
    """Solve ``x' = a x(t - tau)`` from a history of 1 (shift 1), or of 0 and a jump (shift 0)."""
    terms = [
        (a * np.maximum(times - (k - shift) * tau, 0)) ** k / float(math.factorial(k))
        for k in range(1, 40)
    ]
    return 1 + sum(terms)


@pytest.mark.parametrize("tau", [1.0, 0.37])
def test_the_method_of_steps_with_and_without_a_jump(tau):
    system = Equations(LINEAR, a=-1.0, tau=tau)
    smooth, jumped = system.simulate(1.0, TIMES), system.simulate(0.0, TIMES, start=1.0)
    np.testing.assert_allclose(smooth[:, 0], by_steps(TIMES, -1, tau, 1), atol=3e-8)
    np.testing.assert_allclose(jumped[:, 0], by_steps(TIMES, -1, tau, 0), atol=3e-8)


@pytest.mark.parametrize("tau", [0.0, 1e-7, 0.01, 1.3])
@pytest.mark.parametrize("rtol", [1e-5, 1e-8, 1e-11])
def test_a_characteristic_mode_is_followed_to_the_tolerance(tau, rtol):
    root = lambertw(-0.7 * tau, tol=1e-15) / tau if tau else -0.7
    found = Equations(LINEAR, a=-0.7, tau=tau).simulate(
        lambda t: np.exp(root * t).real, TIMES, rtol=rtol
    )
    np.testing.assert_allclose(found[:, 0], np.exp(root * TIMES).real, atol=10 * rtol, rtol=0)


@pytest.mark.parametrize("size", [1e-15, 1e15])
def test_units_do_not_matter(size):
    found = Equations(LINEAR, a=-1e9, tau=1e-9).simulate(size, TIMES * 1e-9)
    np.testing.assert_allclose(found[:, 0] / size, by_steps(TIMES, -1, 1, 1), atol=3e-8)


@pytest.mark.parametrize("depth", [30, 200])
def test_a_population_returns_from_a_deep_trough(depth):
    found = Equations("x' = -depth*sin(t)*x", depth=depth).simulate(1.0, TIMES)
    np.testing.assert_allclose(found[:, 0], np.exp(depth * (np.cos(TIMES) - 1)), rtol=1e-4)


@pytest.mark.parametrize("end", [5.0, 12.0, 20.0, 40.0])
def test_a_delayed_population_keeps_its_timing_wherever_the_run_ends(end):
    # The method of steps, on the logarithm. The troughs reach 1e-20 of the peaks.
    pieces, times = [lambda t: [0.0]], np.linspace(0, end, 400, endpoint=False)
    for k in range(math.ceil(end)):
        piece = solve_ivp(
            lambda t, z: [4 * (1 - np.exp(pieces[-1](t - 1)[0]) / 500)],
            (k, k + 1),
            pieces[-1](k),
            "DOP853",
            dense_output=True,
            rtol=1e-11,
            atol=1e-11,
        )
        pieces.append(piece.sol)
    expected = np.exp([pieces[int(t) + 1](t) for t in times])
    found = Equations("x' = 4*x*(1 - x(t - 1)/500)").simulate(1.0, times)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-8)


def test_a_tiny_seed_grows_on_time_beside_a_large_state():
    found = Equations("x' = 12*x; y' = 0").simulate([1e-40, 1], TIMES)
    np.testing.assert_allclose(found[:, 0], 1e-40 * np.exp(12 * TIMES), rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "history"),
    [
        ("x' = -x", 1),
        ("x' = -0.2*x(t - 1)", 1),
        ("x' = -x + 0.5*x(t - 2)", 1),
        ("x' = v; v' = -x - 3*v", [1, 0]),
        ("a' = -a; b' = a - 0.3*b; c' = 0.3*b - 5*c", [1, 0, 0]),
    ],
)
def test_a_mere_decay_is_not_followed_below_the_tolerance(text, history):
    found = Equations(text).simulate(history, [2000])
    assert 1e-30 < np.abs(found).max() < 1e-12  # The true values are below 1e-150.


def test_a_trough_of_rounding_noise_does_not_hold_up_the_run():
    system = Equations("x' = -x + abs((sin(t) + 1)^2 - sin(t)^2 - 2*sin(t) - 1)")
    found = system.simulate(1.0, 20 * TIMES, max_steps=10_000)
    np.testing.assert_allclose(found[:, 0], np.exp(-20 * TIMES), rtol=1e-6, atol=1e-13)


def test_a_sampled_history():
    system, past = Equations(LINEAR, a=-1, tau=np.pi / 2), np.arange(-200, 1) * 0.01
    for history, options in [((past, np.sin(past)), {}), (np.sin(past), {"dt": 0.01})]:
        found = system.simulate(history, TIMES, **options)
        np.testing.assert_allclose(found[:, 0], np.sin(TIMES), atol=1e-7)
    with pytest.raises(TauflowError, match="longer history"):
        system.simulate(np.sin(past[-100:]), TIMES, dt=0.01)


def test_output_times_change_nothing():
    system = systems.mackey_glass()
    dense = system.simulate(1.2, np.arange(6000.0))
    picked = [5000, 3, 777]
    np.testing.assert_array_equal(system.simulate(1.2, picked), dense[picked])
    assert system.simulate(1.2, [-3, 0]).tolist() == [[1.2], [1.2]]


def test_a_short_pulse_is_felt_however_it_is_given():
    def rise(start):
        return 1 - np.exp(-np.maximum(TIMES - start, 0))

    system = Equations(DRIVEN, lag=0.3)
    runs = [
        system.simulate(0, TIMES, inputs=([0, 4.1, 4.15], [0, 1, 0])),
        system.simulate(0, TIMES, inputs={"u": lambda t: 4.1 <= t < 4.15}),
        system.simulate(0, TIMES, inputs=np.arange(len(TIMES)) == 82),
        Equations("x' = -x + step(t - on)*step(4.45 - t)", on=4.4).simulate(0, TIMES),
    ]
    np.testing.assert_allclose(np.squeeze(runs), [rise(4.4) - rise(4.45)] * 4, atol=1e-8)


def test_interpolated_inputs_and_time():
    system = Equations("x' = u; y' = cos(t); interpolated input u")
    found = system.simulate(0, TIMES, inputs=([0, 10], [0, 20]))
    np.testing.assert_allclose(found, np.c_[TIMES**2, np.sin(TIMES)], atol=1e-7)


@pytest.mark.parametrize(
    ("text", "solution"),
    [
        ("x' = cos(t) + x(t - 1 - sin(t)) - sin(t - 1 - sin(t))", np.sin),  # The delay vanishes.
        ("x' = x(t - 1 - x/1000)*exp(1 + x/1000)/4 + 0.75*x", np.exp),
        ("x' = -x(t - 2*t - x(t - 1))*exp(-2*t - x(t - 1))", lambda t: np.exp(-t)),
    ],
    ids=["time", "state", "nested"],
)
def test_varying_delays(text, solution):
    times = TIMES / 2
    found = Equations(text).simulate(solution, times, rtol=1e-10)
    np.testing.assert_allclose(found[:, 0], solution(times), rtol=1e-6, atol=1e-7)


def test_a_gamma_kernel_is_a_chain_of_lags():
    system = Equations("x' = -gamma_kernel(x, mean, mean/2)*mean", mean=1)

    def chain(_, x):
        return np.r_[-x[-1], 4 * (x[:-1] - x[1:])]

    expected = solve_ivp(chain, (0, 8), np.ones(5), t_eval=TIMES, rtol=1e-11, atol=1e-13).y[0]
    np.testing.assert_allclose(system.simulate(1, TIMES)[:, 0], expected, atol=3e-5)


@pytest.mark.parametrize(
    ("text", "error", "words", "time"),
    [
        ("x' = x^2", DivergenceError, "blows up", 1.0),
        ("x' = 100*x", DivergenceError, "blows up", 6.9),
        ("x' = sqrt(2 - t)", DivergenceError, "not a finite", 2.0),
        ("x' = -1e9*step(t - 3)*(x - cos(t))", StiffnessError, "stiff", 3.0),
        ("x' = 1 - 2*step(x)", StiffnessError, "chatters", 1.0),
        ("x' = -x(t - 2 + t)", TauflowError, "negative", 2.0),
    ],
)
def test_a_failure_is_reported_with_its_time(text, error, words, time):
    with pytest.raises(error, match=words) as caught:
        Equations(text).simulate(1.0, TIMES)
    assert float(re.search(r"t = ([\d.]+)", str(caught.value))[1]) == pytest.approx(time, rel=0.03)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"history": None}, "value for each"),
        ({"history": [1, 2]}, "one for each"),
        ({"history": lambda t: np.nan}, "finite"),
        ({"history": ([0, 1], [1, 1])}, "end at 0"),
        ({"inputs": None}, "value for each"),
        ({"times": [0, np.nan]}, "missing"),
        ({"times": None}, "times"),
        ({"rtol": 0}, "rtol"),
    ],
)
def test_bad_requests(arguments, words):
    with pytest.raises(TauflowError, match=words):
        Equations(DRIVEN, lag=1).simulate(**{"history": 1, "times": TIMES, "inputs": 0} | arguments)


def test_a_network_is_simulated_too():
    network = tauflow.DelayNetwork(delays=[0.0], channels=2, seed=3)
    readout, hidden, bias, *_ = network.layers

    def rate(_, x):
        return readout @ np.tanh((hidden @ np.r_[x, x] + bias) / 2)

    expected = solve_ivp(rate, (0, 8), [1, -1], t_eval=TIMES, rtol=1e-11, atol=1e-13).y.T
    np.testing.assert_allclose(tauflow.simulate(network, [1, -1], TIMES), expected, atol=1e-7)


@pytest.mark.parametrize(
    ("system", "dt", "deviation"),
    [
        (systems.mackey_glass(), 1, 0.22615),
        (systems.rossler(), 0.2, 2.13),
        (systems.ikeda(), 1, 2.009),
    ],
)
def test_generated_series_have_the_attractors_spread(system, dt, deviation):
    clean, noisy = (system.generate(20_000, dt, noise=noise, seed=1) for noise in (0, 0.1))
    assert np.ravel(clean.std(axis=0))[0] == pytest.approx(deviation, rel=0.03)
    np.testing.assert_allclose((noisy - clean).std(axis=0), 0.1 * clean.std(axis=0), rtol=0.03)
    assert not np.allclose(system.generate(10, dt, seed=2), clean[:10], atol=1e-3)


def test_emitted_signals_agree_with_fine_fixed_steps():
    network = tauflow.KleinfeldNetwork(units=3, delays=[0.5, tauflow.Step(0.6, 0.2)], seed=1)
    history = np.tile([0.5, -1.0, 2.0], (600, 1))
    expected = tauflow.free_run(network, history, 2000, dt=0.002, all_states=True)
    found = tauflow.simulate(network, history[0], 0.002 * np.arange(1, 2001))
    np.testing.assert_allclose(found, expected, atol=1e-6)
