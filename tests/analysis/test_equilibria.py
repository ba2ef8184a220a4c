"""Equilibria, roots and the loss of stability, against closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import lambertw

import tauflow
from tauflow import Equations, TauflowError, systems
from tauflow.models.lag_network import ColumnTap, LagNetwork

SCALAR = Equations("x' = a*x + b*x(t - tau)", a=0, b=1, tau=1)


def linear_map(coefficients):
    taps = tuple(ColumnTap(0, lag) for lag in range(len(coefficients)))
    return LagNetwork(1, 0, (), taps, 0, weights=np.r_[coefficients, 0.0])


@given(st.floats(-3, 1), st.floats(0.1, 3), st.sampled_from([-1, 1]), st.floats(0.05, 30))
def test_roots_are_those_of_lambert(a, size, sign, tau):
    b = sign * size
    exact = a + lambertw(b * tau * np.exp(-a * tau), np.arange(-8, 9), tol=1e-14) / tau
    roots = tauflow.linearize(SCALAR.with_parameters({"a": a, "b": b, "tau": tau})).roots(6)
    np.testing.assert_allclose(roots.real, np.sort(exact.real)[::-1][:6], atol=1e-7)
    assert np.abs(roots[:, None] - exact).min(axis=1).max() < 1e-7


def test_a_fast_mode_behind_a_long_delay_is_not_missed():
    system = Equations("x' = -0.1*x + 20*y + 0.3*x(t - 10); y' = -20*x - 0.1*y")
    (rest,) = tauflow.equilibria(system)
    s = rest.roots[0]
    assert rest.stability == "unstable"
    assert s.imag == pytest.approx(20, abs=0.4)
    assert abs((s + 0.1 - 0.3 * np.exp(-10 * s)) * (s + 0.1) + 400) < 1e-8


def test_lorenz_has_three_unstable_equilibria():
    found, wing = tauflow.equilibria(systems.lorenz()), np.sqrt(72)
    expected = [[-wing, -wing, 27], [0, 0, 0], [wing, wing, 27]]
    np.testing.assert_allclose([point.state for point in found], expected, atol=1e-10)
    assert list(found.table()["stability"]) == ["unstable"] * 3
    branch = tauflow.stability(systems.lorenz(), "rho", (10, 30), at=[5, 5, 9])
    assert branch.lost_at == pytest.approx(470 / 19, rel=1e-8)


@pytest.mark.parametrize("scale", [1e-4, 1.0, 1e6])
def test_equilibria_are_found_in_any_unit(scale):
    system = Equations("N' = 9*N(t - 15)*exp(-N(t - 15)/k) - 0.45*N", k=scale)
    states = [point.state[0] for point in tauflow.equilibria(system)]
    np.testing.assert_allclose(states, [0, scale * np.log(20)], rtol=1e-10)


@pytest.mark.parametrize(
    ("text", "verdicts"),
    [
        ("x' = exp(-x)", []),
        ("x' = 1 + x^2", []),
        ("x' = -x^3", ["marginal"]),
        ("x' = y; y' = -x", ["marginal"]),
        ("x' = y - x; y' = x - y", ["marginal"]),
    ],
)
def test_degenerate_systems(text, verdicts):
    assert [point.stability for point in tauflow.equilibria(Equations(text))] == verdicts


def test_a_search_can_be_bounded():
    found = tauflow.equilibria(Equations("x' = sin(x)"), within=(-1, 7))
    np.testing.assert_allclose(found.table()["x"], [0, np.pi, 2 * np.pi], atol=1e-12)


def test_a_maps_roots_are_the_logarithms_of_its_multipliers():
    coefficients = [1.2, -0.5, 0.0, -0.2]
    (rest,) = tauflow.equilibria(linear_map(coefficients))
    exact = np.roots([1, *np.negative(coefficients)])
    np.testing.assert_allclose(np.sort(np.exp(rest.roots)), np.sort(exact))
    assert rest.stable == (np.abs(exact).max() < 1)


def test_a_fast_instability_behind_a_long_delay_is_not_missed():
    system = SCALAR.with_parameters({"a": 50, "b": 2, "tau": 400})
    assert tauflow.linearize(system).roots(1) == pytest.approx([50])


def test_emitted_signals_are_differentiated_through():
    network = tauflow.KleinfeldNetwork(3, delays=[2.0], inputs=1, seed=1)
    (rest,) = tauflow.equilibria(network, inputs=0.7)
    np.testing.assert_allclose(
        tauflow.simulate(network, 0.1, [400], inputs=0.7)[0], rest.state, atol=1e-7
    )
    spectrum = tauflow.lyapunov(network, rest.state, n=2, inputs=0.7)
    np.testing.assert_allclose(rest.roots[:2].real, spectrum.exponents, rtol=0.03)


def test_the_delayed_logistic_equation_loses_stability_at_half_pi():
    logistic = Equations("x' = r*x*(1 - x(t - tau))", r=1, tau=1)
    for name in ("tau", "r"):
        (crossing,) = tauflow.stability(logistic, name, (0.1, 3)).crossings
        assert crossing.value == pytest.approx(np.pi / 2, rel=1e-8)
        assert crossing.period == pytest.approx(2 * np.pi if name == "tau" else 4, rel=1e-7)
    assert not tauflow.stability(logistic, "tau", (3, 0)).crossings[0].lost


def test_a_delay_kernel_shifts_the_loss_of_stability():
    # With a uniform kernel on [0, 2], s = -k (1 - exp(-2 s)) / (2 s) has s = i pi / 2 at this k.
    system = Equations("x' = -k*step_kernel(x, 1, w)", k=1, w=3**-0.5)
    assert tauflow.stability(system, "k", [1, 3]).lost_at == pytest.approx(np.pi**2 / 4, rel=1e-6)


def test_a_fold_ends_the_branch_though_another_is_near():
    branch = tauflow.stability(Equations("x' = u + x - x^3; input u"), "u", (-1, 1))
    (fold,) = branch.crossings
    assert fold.kind == "fold"
    assert fold.value == pytest.approx(2 / 27**0.5, rel=1e-7)
    assert (branch.states < 0).all()


def test_a_branch_passes_through_a_transcritical_point():
    branch = tauflow.stability(Equations("x' = x*(r - x)", r=0), "r", (-1, 1.3), at=0)
    assert branch.lost_at == pytest.approx(0, abs=1e-9)
    assert branch.ends_at is None


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tauflow.equilibria(Equations("x' = sin(t) - x")), "depend on the time"),
        (lambda: tauflow.equilibria([1.0]), "not list"),
        (lambda: tauflow.equilibria(SCALAR, inputs=1), "no inputs"),
        (lambda: tauflow.equilibria(SCALAR, within=(2, 1)), "low < high"),
        (lambda: tauflow.stability(SCALAR, "c", (0, 1)), "Choose one of"),
        (lambda: tauflow.stability(SCALAR, "tau", (1, -1)), "at least 0"),
        (lambda: tauflow.stability(SCALAR, "tau", [1, 1]), "rise or fall"),
        (lambda: tauflow.linearize(Equations("x' = 1 + x^2")), "No equilibrium"),
        (
            lambda: tauflow.linearize(Equations("x' = 20*y + x(t - 1000); y' = -20*x")),
            "limit",
        ),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(TauflowError, match=message):
        call()
