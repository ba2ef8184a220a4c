import numpy as np
import pytest
import sympy

import tauflow
from tauflow import Equations, systems


def test_equations_keep_their_names():
    t, x, u = sympy.Symbol("t", real=True), sympy.Function("x"), sympy.Function("u")
    system = Equations("x' = tau*x(t - tau) + u(t - x^2)*cos(t); input u", tau=3)
    assert tauflow.to_sympy(system) == [3 * x(t - 3) + u(t - x(t) ** 2) * sympy.cos(t)]


def test_a_map_gives_its_next_value():
    network, history = tauflow.TDNN(order=3, seed=2), np.array([0.3, -0.2, 0.9])
    (value,) = tauflow.to_sympy(network, lambda _, time: history[int(2 + 2 * time)], 0, dt=0.5)
    assert float(value) == pytest.approx(tauflow.free_run(network, history, 1, dt=0.5)[0])


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("network", "reach"),
    [
        (systems.mackey_glass(), 17.0),
        (tauflow.DelayNetwork(delays=[0.7, 2.3], channels=2, width=3, seed=1), 2.3),
        (Equations("x' = -x(t - 1 - sin(x)/3) + sin(t) - step_kernel(x, 1, 0.3)/4"), 2.0),
    ],
    ids=["equations", "network", "varying"],
)
def test_jitcdde_integrates_the_export_to_the_same_trajectory(network, reach):
    peer, symbols = pytest.importorskip("jitcdde"), pytest.importorskip("jitcdde.sympy_symbols")
    rates = tauflow.to_sympy(network, symbols.y, symbols.t)
    solver = peer.jitcdde(rates, max_delay=reach, verbose=False)
    solver.compile_C(simplify=False, extra_compile_args=["-O0"])
    solver.constant_past([0.8] * len(rates))
    solver.set_integration_parameters(rtol=1e-10, atol=1e-10, first_step=1e-3, min_step=1e-16)
    solver.adjust_diff(1e-6)
    times = reach * np.linspace(0.1, 6, 60)
    expected = [solver.integrate(time) for time in times]
    np.testing.assert_allclose(tauflow.simulate(network, 0.8, times), expected, atol=2e-6)
