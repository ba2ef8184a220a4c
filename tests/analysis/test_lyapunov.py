import matplotlib.figure
import numpy as np
import pytest
from scipy.special import lambertw

import tauflow
from tauflow import DivergenceError, Equations, TauflowError, systems
from tauflow.engine.program import Scheme

# From long runs of an independent integrator: exponents, then the dimension, with standard errors.
REFERENCES = [
    (systems.mackey_glass(), [0.00513, 0, -0.0387, -0.05277, 2.1326], [2e-5, 0, 4e-5, 4e-5, 4e-4]),
    (systems.rossler(), [0.0817, 0, -3.2307, 2.0253], [2e-4, 0, 2e-4, 1e-4]),
    (systems.ikeda(), [0.111, 0.0261, 0, -0.1532, 3.894], [2e-4, 3e-4, 0, 4e-4, 5e-3]),
]


@pytest.mark.parametrize(("system", "values", "errors"), REFERENCES)
def test_chaotic_spectra_match_the_references(system, values, errors):
    found = system.lyapunov()
    combined = np.hypot([*found.errors, found.dimension_error], errors)
    assert (np.abs(np.r_[found.exponents, found.dimension] - values) <= 3 * combined).all()
    assert found.chaotic
    assert found.errors[0] < 0.011 * values[0]


def test_a_fixed_point_has_the_real_parts_of_its_roots():
    found = Equations("x' = -x(t - 1)").lyapunov(n=6, history=1.0)
    roots = np.repeat([lambertw(-1, branch).real for branch in range(3)], 2)
    assert (np.abs(found.exponents - roots) <= 3 * found.errors).all()
    np.testing.assert_allclose(found.exponents, roots, rtol=0.005)
    assert found.dimension == 0
    assert "errors die away" in found.summary()


def test_a_cycle_has_a_zero_and_dimension_one():
    circle = Equations("g = 1 - x^2 - y^2; x' = g*x - 3*y; y' = g*y + 3*x")
    found = circle.lyapunov(history=0.1)
    np.testing.assert_allclose(found.exponents, [0, -2], atol=1e-3)
    assert (found.dimension, found.chaotic) == (1, False)


def test_given_inputs_and_time_set_the_rate():
    system = Equations("x' = -u*x + sin(t); input u")
    record = np.random.default_rng(0).uniform(0, 3, 200)
    for inputs, mean in [(0.7, 0.7), (lambda t: 2 + np.sin(t), 2), (record, record.mean())]:
        found = system.lyapunov(history=1, inputs=inputs, dt=0.1)
        assert found.exponents[0] == pytest.approx(-mean, rel=0.01)


def test_a_map_and_a_given_scheme():
    # One Euler step of length 1 is the map itself: here the logistic map, and Hénon's.
    euler = Scheme(1.0, "euler")
    logistic = Equations("x' = 4*x*(1 - x) - x").lyapunov(history=0.3, scheme=euler)
    assert logistic.exponents[0] == pytest.approx(np.log(2), rel=1e-3)
    assert logistic.dimension == 1
    henon = Equations("x' = 1 - 1.4*x^2 + 0.3*x(t - 1) - x").lyapunov(history=0.1, scheme=euler)
    assert henon.exponents[0] == pytest.approx(0.4192, abs=3 * henon.errors[0])
    assert henon.exponents.sum() == pytest.approx(np.log(0.3))


def test_a_discrete_network_at_rest_has_its_multipliers():
    network = tauflow.TDNN(order=2, width=3, seed=1)
    rest = tauflow.free_run(network, np.zeros(2), 500)[-2:]
    moved = [tauflow.free_run(network, rest + shift, 1)[0] - rest[1] for shift in 1e-7 * np.eye(2)]
    multipliers = np.roots([1, -moved[1] / 1e-7, -moved[0] / 1e-7])
    found = tauflow.lyapunov(network, rest)
    np.testing.assert_allclose(found.exponents, np.sort(np.log(abs(multipliers)))[::-1], rtol=0.01)


def test_perturbations_that_vanish_have_infinite_exponents():
    found = Equations("x' = -x + a*x(t - 1)", a=0).lyapunov(n=2, history=1)
    assert found.exponents.tolist() == [pytest.approx(-1, rel=1e-4), -np.inf]


def test_too_few_exponents_give_no_dimension():
    found = systems.lorenz().lyapunov(n=2, tolerance=0.05)
    assert np.isnan(found.dimension)
    assert "more exponents" in str(found)
    assert found.plot(matplotlib.figure.Figure().add_subplot()).get_legend()


@pytest.mark.parametrize("text", ["x' = x^2", "x' = x/10", "x' = 1"])
def test_a_runaway_is_refused(text):
    with pytest.raises(DivergenceError, match="runs away"):
        Equations(text).lyapunov(history=1)


def test_an_angle_may_drift():
    found = Equations("x' = 2 + sin(x)").lyapunov(history=0, allow_drift=True)
    assert found.exponents[0] == pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"n": 4}, "has 3 exponents"), ({"n": 0}, "from 1"), ({"history": np.ones((9, 3))}, "dt")],
)
def test_impossible_requests(options, words):
    with pytest.raises(TauflowError, match=words):
        systems.lorenz().lyapunov(**options)


@pytest.mark.parametrize(
    ("text", "history"),
    [
        ("x' = x - x^3", 0.0),
        ("x' = x - x^3; y' = -y", [0.0, 1.0]),
        ("x' = 0.2*x(t - 17)/(1 + x(t - 17)^10) - 0.1*x", 0.0),
    ],
)
def test_an_unstable_equilibrium_is_not_chaos(text, history):
    spectrum = Equations(text).lyapunov(1, history)
    assert spectrum.exponents[0] > 0
    assert not spectrum.chaotic
    assert "unstable equilibrium" in str(spectrum)
