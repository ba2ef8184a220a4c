"""Plants that are simulated from their inputs, against simulations written out here."""

import numpy as np
import pytest
from scipy.signal import lfilter

import tauflow

START = 50


def steps(rows, hold, seed):
    return np.repeat(np.random.default_rng(seed).uniform(-1, 1, rows // hold), hold)


def noise(rows, seed):
    return np.random.default_rng(seed + 100).standard_normal(rows)


def saturating(seed, rows=600):
    """Two lags in series, behind a sensor that saturates and so hides the second."""
    u = steps(rows, 15, seed)
    inner = lfilter([0, 0.02], np.poly([0.9, 0.8]), u)
    return np.tanh(3 * inner) + 0.02 * noise(rows, seed), u


def sliding(seed, rows=1200):
    """A mass with dry friction, of which the position is measured."""
    u, speed, position = 2 * steps(rows, 40, seed), 0.0, [0.0]
    for force in u[:-1]:
        position.append(position[-1] + speed)
        speed += 0.05 * (force - 0.5 * np.tanh(30 * speed) - 0.5 * speed)
    return np.array(position), u


def simulated(model, y, u):
    """Return the error in standard deviations, and how much the band covers."""
    forecast, truth = model.forecast(y[:START], len(y) - START, u), y[START:]
    covered = (forecast.lower <= truth) & (truth <= forecast.upper)
    return np.sqrt(np.mean((forecast.mean - truth) ** 2)) / y.std(), covered.mean()


@pytest.fixture(scope="module")
def saturated():
    y, u = saturating(0)
    return tauflow.fit(y, inputs=u)


def test_a_saturating_plant_is_simulated_to_near_its_noise_with_an_honest_band(saturated):
    y, u = saturating(1)
    error, covered = simulated(saturated, y, u)
    assert error < 2 * 0.02 / y.std()
    assert 0.8 < covered < 0.98


def test_hidden_states_survive_saving_and_can_be_analysed(tmp_path):
    (y, u), path = saturating(0), tmp_path / "model.tauflow"
    y += 5
    tauflow.fit(y, inputs=u, hidden_states=1, effort=0.15).save(path)
    model = tauflow.load(path)
    assert set(model.table().hidden_states) == {1}
    assert simulated(model, saturating(1)[0] + 5, saturating(1)[1])[0] < 0.2
    assert np.abs(model.smooth(y, u) - y).max() < 0.1
    assert model.lyapunov(1).exponents[0] < 0
    # With no input the plant rests at 5, whatever its hidden state is there.
    assert np.abs(model.simulate(5.0, np.arange(60.0), inputs=0.0)[:, 0] - 5).max() < 0.3
    assert model.simulate(y[:99], [0.0], inputs=0.0)[0, 0] == pytest.approx(y[98])


def test_by_default_the_variables_of_an_analysis_are_the_signals(saturated):
    assert saturated.simulate(0.0, np.arange(9.0), inputs=0.0).shape == (9, 1)


@pytest.mark.slow
def test_a_position_with_friction_is_simulated_anywhere():
    y, u = sliding(0)
    model = tauflow.fit(y, inputs=u, integrating=True, effort=0.3)
    y, u = sliding(1)
    assert simulated(model, y + 1e4, u)[0] < 0.03


@pytest.mark.parametrize("feedthrough", [None, True, False])
def test_feedthrough_is_found_unless_it_is_ruled_out(feedthrough):
    u = noise(300, 0)
    y = lfilter([1.0, 0.5], [1, -0.5], u) + 0.01 * noise(300, 1)
    model = tauflow.fit(y, inputs=u, feedthrough=feedthrough, width=0, effort=0.1)
    high, low = (model.forecast(y, 1, np.append(u, push)).mean[0] for push in (0.5, -0.5))
    assert high - low == pytest.approx(float(feedthrough is not False), abs=0.02)
