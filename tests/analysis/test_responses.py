"""Step and frequency responses, against first-order plants with dead time."""

import numpy as np
import pytest
from scipy.signal import lfilter

import tauflow
from tauflow import Equations, TauflowError

PLANT = Equations("y' = (k*u(t - L) - y)/T; input u", k=2, L=3, T=5)


@pytest.mark.parametrize(("k", "T", "L"), [(2, 5, 3), (-0.01, 300, 0), (1e4, 0.02, 0.5)])
def test_a_first_order_plant_gives_back_its_constants(k, T, L):
    plant = PLANT.with_parameters({"k": k, "T": T, "L": L})
    step = tauflow.step_response(plant, inputs=7.0)
    assert (step.gain, step.time_constant, step.dead_time) == pytest.approx((k, T, L), rel=1e-4)
    bode = tauflow.frequency_response(plant)
    turning = 2 * np.pi * bode.frequency
    np.testing.assert_allclose(
        bode.response, k * np.exp(-1j * turning * L) / (1 + 1j * turning * T)
    )
    lag = np.degrees(turning * L + np.arctan(turning * T))
    np.testing.assert_allclose(
        (bode.phase + lag) % 360 if k < 0 else bode.phase + lag, 180 * (k < 0), atol=1e-6
    )


def test_a_tank_depends_on_its_operating_point_and_on_the_step():
    tank = Equations("h' = q - 0.5*sqrt(h); input q")  # It rests at h = 4 q^2.
    step = tauflow.step_response(tank, inputs={"q": 3})
    assert (step.gain, step.time_constant) == pytest.approx((24, 24), rel=1e-3)
    assert tauflow.step_response(tank, inputs=3, size=1).gain == pytest.approx(28, rel=2e-3)


def test_the_linear_model_has_the_matrices_and_delays():
    system = Equations("x' = -x^2 + y(t - 2); y' = u(t - 1)*v - y; input u, v")
    linear = tauflow.linearize(system, inputs={"u": 2, "v": 8})
    assert (list(linear.delays), list(linear.input_delays)) == ([0, 2], [0, 1])
    np.testing.assert_allclose(linear.A, [[[-8, 0], [0, -1]], [[0, 1], [0, 0]]])
    np.testing.assert_allclose(linear.B, [[[0, 0], [0, 2]], [[0, 0], [8, 0]]])
    assert tauflow.step_response(system, "v", "x", inputs=[2, 8]).gain == pytest.approx(0.25)


def test_a_resonance_is_not_passed_off_as_a_lag():
    spring = Equations("x' = v; v' = u - x - 0.2*v; input u")
    assert "poorly" in repr(tauflow.step_response(spring))
    assert tauflow.frequency_response(spring).magnitude.max() == pytest.approx(5.025, rel=0.01)
    assert np.isnan(tauflow.step_response(spring, output="v").time_constant)


@pytest.mark.parametrize("continuous", [False, True])
def test_a_fitted_plant_answers_in_the_units_of_its_data(continuous):
    rng, dt, pole = np.random.default_rng(0), 0.5, np.exp(-0.5 / 5)
    u = 40 * np.repeat(rng.standard_normal(60), 8)
    y = lfilter([0] * 7 + [0.02 * (1 - pole)], [1, -pole], u) + 1e-3 * rng.standard_normal(len(u))
    model = tauflow.fit(10 + y, dt=dt, inputs=100 + u, width=0, continuous=continuous)
    step = tauflow.step_response(model)
    assert (step.gain, step.time_constant, step.dead_time) == pytest.approx((0.02, 5, 3), rel=0.02)
    assert tauflow.equilibria(model, inputs=110)[0].state == pytest.approx(10.2, abs=0.005)
    exact = 0.02 / np.hypot(1, 2 * np.pi * 0.05 * 5)
    assert tauflow.frequency_response(model, frequencies=[0.05]).magnitude == pytest.approx(
        exact, rel=0.02
    )
    assert model.lyapunov().verdict == "not chaotic"


def test_what_has_no_response_is_refused():
    with pytest.raises(TauflowError, match="unstable"):
        tauflow.step_response(PLANT.with_parameters({"T": -1}))
    with pytest.raises(TauflowError, match="no inputs"):
        tauflow.frequency_response(tauflow.systems.lorenz())
    with pytest.raises(TauflowError, match=r"one of \['u'\]"):
        tauflow.step_response(PLANT, "w")
