import os
import subprocess
import sys

import numpy as np
import pytest
from oracles import central_differences

from tauflow import Equations, TauflowError
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.equations import fields

EVERY_FUNCTION = """
x' = exp(-a*x) + log(y) - sqrt(x*y) + sin(x)*cos(b*y) + tan(x/3) - atan(y) - x^2 + 2^-y^a
y' = sinh(x)/cosh(y) + tanh(a*x) - abs(x - y) + min(x, b) - max(y, a)^-3 + step(x - 1)*x**b + 1/x
"""
EVERY_READING = """
x' = a*exp(-b*tau)*x(t - tau) - y(t - 2*tau - lag) + sin(t)*u(t - lag)
y' = gamma_kernel(x, mean, 0.3) - step_kernel(y, 0.4) + neural(x, y(t - 0.3), width=2)
input u; hidden y; a = 0.7; b = 0.3; tau = 0.53; lag = 0.27; mean = 1.13
"""


def test_the_field_is_the_text():
    (x, y), a, b = np.random.default_rng(0).uniform(0.3, 2, (2, 40)), 0.8, 1.3
    system = Equations(EVERY_FUNCTION, a=a, b=b)
    stepper = Stepper(system.system, Scheme(1.0, "euler"), 1)
    rates = stepper.run(system.weights, np.c_[x, y], np.arange(40))[0] - [x, y]
    first = np.exp(-a * x) + np.log(y) - np.sqrt(x * y) + np.sin(x) * np.cos(b * y)
    first += np.tan(x / 3) - np.arctan(y) - x**2 + 2 ** -(y**a)
    second = np.sinh(x) / np.cosh(y) + np.tanh(a * x) - abs(x - y) + np.minimum(x, b)
    second += -(np.maximum(y, a) ** -3) + (x >= 1) * x**b + 1 / x
    np.testing.assert_allclose(rates, [first, second], atol=1e-13)


@pytest.mark.parametrize(
    "text", [EVERY_FUNCTION + "a = 0.8; b = 1.3", EVERY_READING], ids=["functions", "readings"]
)
def test_derivatives_match_finite_differences(text):
    system = Equations(text)
    columns = system.system.states + system.system.inputs
    series = 1.1 + 0.3 * np.sin(0.1 * np.arange(200)[:, None] + 2 * np.arange(columns))
    starts, scheme = np.array([100, 130]), Scheme(0.05)

    def run(parameters):
        moved = system.with_parameters(parameters)
        return Stepper(moved.system, scheme, 4).run(moved.weights, series, starts)

    expected = central_differences(run, np.array(list(system.parameters.values())), 1e-6)
    stepper = Stepper(system.system, scheme, 4, learn_delays=True)
    forward = stepper.sensitivities(system.weights, series, starts)[1]
    backward = stepper.linearise(system.weights, series, starts).by_parameter
    np.testing.assert_allclose(forward, expected, atol=1e-7)
    np.testing.assert_allclose(backward.swapaxes(0, 1).ravel(), expected.ravel(), atol=1e-7)


def test_clipped_roots_and_powers_have_finite_derivatives_at_zero():
    system = Equations("x' = -k*sqrt(max(x - 1, 0)) + x^n", k=1, n=2.5)
    stepper = Stepper(system.system, Scheme(0.1), 1)
    result = stepper.linearise(system.weights, np.zeros((1, 1)), np.array([0]))
    assert result.by_parameter.ravel().tolist() == [0, 0]
    assert result.by_history.ravel().tolist() == [1]


def test_a_varying_delay_is_refused_on_a_grid():
    with pytest.raises(TauflowError, match="simulated, but not fitted"):
        Stepper(Equations("x' = -x(t - x^2)").system, Scheme(), 1)


def test_a_cached_equation_needs_no_sympy(tmp_path):
    script = (
        "import sys, tauflow; tauflow.Equations('dx/dt=-x').system; print('sympy' in sys.modules)"
    )

    def loads_sympy(folder):
        environment = os.environ | {"TAUFLOW_CACHE_DIR": str(folder)}
        return subprocess.check_output([sys.executable, "-c", script], env=environment).strip()

    assert [loads_sympy(tmp_path), loads_sympy(tmp_path)] == [b"True", b"False"]


def test_a_cut_source_file_is_written_again(tmp_path, monkeypatch):
    monkeypatch.setenv("TAUFLOW_CACHE_DIR", str(tmp_path))
    listing = Equations("x' = -0.321*x").system.dynamics.field.listing
    (path,) = tmp_path.rglob("*.py")
    whole = path.read_text()
    path.write_text(whole[: whole.rindex("    frame[")])  # Still valid, but a derivative is gone.
    fields._module.__wrapped__(listing)
    assert path.read_text() == whole


def test_equations_run_where_nothing_can_be_cached(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("TAUFLOW_CACHE_DIR", str(tmp_path / "file" / "folder"))
    assert Equations("x' = 0.123").simulate(0, [2])[0, 0] == pytest.approx(0.246)
