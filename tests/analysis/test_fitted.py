"""Spectra, simulation and export of fitted models, in the units of their data."""

import json
from dataclasses import replace

import numpy as np
import pytest
import sympy
from click.testing import CliRunner
from scipy.signal import lfilter

import tauflow
from tauflow import systems
from tauflow.cli import main
from tauflow.compose.views import through
from tauflow.forecasters.network import NetworkForecaster
from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.models.nudged import Nudged

HOURS, GAIN = 0.25, 300.0  # Other units than those that the networks are trained in.


@pytest.fixture(scope="module")
def noisy():
    y = GAIN * systems.mackey_glass().generate(1000, noise=0.05, seed=3)
    return tauflow.fit(y, dt=HOURS, delays=[17 * HOURS])


@pytest.fixture(scope="module")
def counts():
    y = systems.nicholson().generate(300, dt=2.0)
    options = {"delays": [15.0], "width": 4, "latent": False, "effort": 0.1}
    return {
        "flow": tauflow.fit(y, dt=2.0, continuous=True, transform="sqrt", **options),
        "map": tauflow.fit(y, dt=2.0, continuous=False, transform="log", **options),
    }


def test_noisy_mackey_glass_is_chaotic_with_the_true_exponent(noisy):
    spectrum, truth = noisy.lyapunov(n=4), systems.mackey_glass().lyapunov(n=4)
    assert spectrum.verdict == "chaotic"
    assert spectrum.exponents[0] * HOURS == pytest.approx(truth.exponents[0], rel=0.15)
    assert abs(spectrum.exponents[0] - truth.exponents[0] / HOURS) < 4 * spectrum.errors[0]
    assert spectrum.dimension == pytest.approx(truth.dimension, abs=0.05)


@pytest.mark.slow
def test_uncertain_weights_widen_the_errors_and_withhold_the_verdict(noisy):
    members = []
    for member in noisy.members:
        dynamics = replace(member.dynamics, draws=40 * member.dynamics.draws)
        members.append(
            replace(member, forecaster=through(member.view, NetworkForecaster(dynamics)))
        )
    vague = replace(noisy, forecaster=replace(noisy.forecaster, members=members)).lyapunov(n=1)
    assert vague.verdict == "cannot tell"
    assert vague.errors[0] > 3 * noisy.lyapunov(n=1).errors[0]


LINEAR = {
    "white": lambda shocks: shocks,
    "ar1": lambda shocks: lfilter([1], [1, -0.9], shocks),
    "ar2": lambda shocks: lfilter([1], [1, -1.6, 0.9], shocks),
    "walk": np.cumsum,
    "sine": lambda shocks: np.sin(0.31 * np.arange(len(shocks))) + 0.2 * shocks,
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", LINEAR)
def test_linear_noise_is_not_called_chaotic(kind, seed):
    y = LINEAR[kind](np.random.default_rng(seed).standard_normal(150))
    assert tauflow.fit(y, dt=1.0, seed=seed, effort=0.3).lyapunov().verdict != "chaotic"


@pytest.mark.parametrize("network", [tauflow.DelayNetwork(delays=[2.5]), tauflow.TDNN(order=3)])
def test_a_nudged_network_agrees_with_a_small_step_in_the_weights(network):
    direction = 1e-4 * np.random.default_rng(0).standard_normal(len(network.weights))
    still, moved, nudged = (
        tauflow.free_run(each, np.linspace(0, 1, 20), 10)
        for each in (
            network,
            network.with_parameters(network.weights + direction),
            Nudged(network, direction),
        )
    )
    assert np.abs(nudged - moved).max() < 0.01 * np.abs(still - moved).max()


def test_a_simulation_follows_the_true_system(noisy):
    y = GAIN * systems.mackey_glass().generate(150, seed=8)
    run = noisy.simulate(y[:100], HOURS * np.arange(1, 51))
    assert np.abs(run[:, 0] - y[100:]).max() < 0.1 * y.std()
    forecast = noisy.forecast(noisy.recent, 20).mean
    np.testing.assert_allclose(noisy.simulate(times=HOURS * np.arange(1, 21)), forecast, rtol=0.02)
    with pytest.raises(tauflow.DataError, match=r"too short.* -4\.25"):
        noisy.simulate(y[:5], [10.0])


def test_a_fitted_map_steps_on_its_grid_as_its_export_does(counts):
    model = counts["map"]
    assert model.subject.parameters == {"delay": 15.0}
    values = list(model.recent[-40:, 0])
    run = model.simulate(values, [2.0, 4.0, 6.0])
    (rule,) = tauflow.to_sympy(model)
    for _ in range(3):
        reads = rule.atoms(sympy.core.function.AppliedUndef)
        lags = {read: -float(read.args[0].as_coeff_Add()[0]) / 2 for read in reads}
        known = {read: _between(values, lag) for read, lag in lags.items()}
        values.append(float(rule.xreplace(known)))
    np.testing.assert_allclose(run[:, 0], values[-3:], rtol=1e-9)
    with pytest.raises(tauflow.TauflowError, match="no values between"):
        model.simulate(times=[3.0])


def _between(values, lag):
    assert lag == round(lag)
    return values[-1 - round(lag)]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_jitcdde_integrates_a_fitted_model_to_the_same_trajectory(counts):
    peer, symbols = pytest.importorskip("jitcdde"), pytest.importorskip("jitcdde.sympy_symbols")
    model, times = counts["flow"], np.linspace(1, 60, 40)
    rates = tauflow.to_sympy(model, symbols.y, symbols.t)
    solver = peer.jitcdde(rates, max_delay=100, verbose=False)
    solver.compile_C(simplify=False, extra_compile_args=["-O0"])
    solver.constant_past([900.0])
    solver.set_integration_parameters(rtol=1e-10, atol=1e-8, first_step=1e-3, min_step=1e-16)
    solver.adjust_diff(1e-8)
    expected = [solver.integrate(time) for time in times]
    np.testing.assert_allclose(model.simulate(900.0, times, rtol=1e-10), expected, rtol=1e-5)


def test_a_fitted_model_has_the_true_equilibrium_and_roots(counts):
    truth = tauflow.equilibria(systems.nicholson())[1]
    linear = tauflow.linearize(counts["flow"], at=1500.0)
    assert linear.state == pytest.approx(truth.state, rel=0.02)
    assert linear.roots(1) == pytest.approx(truth.roots[:1], rel=0.05)
    limit = tauflow.stability(systems.nicholson(), "tau", [1, 15], at=1500).lost_at
    found = tauflow.stability(counts["flow"], "delay", [1, 15], at=1500).lost_at
    assert found == pytest.approx(limit, rel=0.1)


def test_the_commands_take_a_model_file(noisy, tmp_path):
    noisy.save(path := str(tmp_path / "model.tauflow"))
    run = json.loads(CliRunner().invoke(main, ["simulate", path, "--until", "2", "--json"]).stdout)
    time, values = run.values()
    np.testing.assert_allclose(values, noisy.simulate(times=time)[:, 0])
    picture = tmp_path / "analysis.png"
    result = CliRunner().invoke(main, ["analyze", path, "--json", "--plot", str(picture)])
    assert json.loads(result.stdout)["lyapunov"]["verdict"] == "chaotic"
    assert picture.exists()


def test_a_nudged_map_may_read_the_input_that_it_runs_up_to():
    network = LagNetwork(1, 1, (), (ColumnTap(0), ColumnTap(1, -1)), 0, weights=[0.5, 1.0, 0.0])
    nudged = Nudged(network, np.array([0.25, 0.0, 0.0]))
    spectrum = tauflow.lyapunov(nudged, 1.0, inputs=np.sin(np.arange(50)))
    assert spectrum.exponents == pytest.approx([np.log(0.75)])


def test_a_simulation_carries_the_season():
    rng, months = np.random.default_rng(0), np.arange(317)
    cycle = 5 * np.sin(2 * np.pi * months / 12) + 2 * np.cos(4 * np.pi * months / 12)
    y = cycle + lfilter([0.2], [1, -0.6], rng.standard_normal(len(months)))
    model = tauflow.fit(y[:293], dt=1.0, width=0, seasonal=True)
    np.testing.assert_allclose(model.simulate(times=1 + months[:24])[:, 0], cycle[293:], atol=0.5)
    assert model.subject.seasonal
    assert "season" in repr(tauflow.equilibria(model))
    with pytest.raises(tauflow.TauflowError, match="season"):
        tauflow.to_sympy(model)


def test_an_attractor_far_from_the_data_gives_no_exponents(noisy):
    extent = noisy.forecaster.extent
    narrow = replace(extent, high=extent.low + 0.1 * (extent.high - extent.low))
    spectrum = replace(noisy, forecaster=replace(noisy.forecaster, extent=narrow)).lyapunov()
    assert spectrum.verdict == "cannot tell"
    assert np.isnan(spectrum.exponents).all()
    assert "leaves the range" in repr(spectrum)


def test_members_at_rest_and_on_cycles_do_not_average_to_a_fractal(shared_data):
    y = np.loadtxt(shared_data / "real" / "nino34_monthly.csv", delimiter=",", skiprows=1)[:, -1]
    spectrum = tauflow.fit(y, effort=0.3).lyapunov(4)
    assert spectrum.exponents.max() < 0
    assert spectrum.dimension == 0
    assert " 0% " not in spectrum.summary()
