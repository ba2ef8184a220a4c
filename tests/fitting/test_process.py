"""Low-order models of plants, against SciPy's own responses and closed forms."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from scipy.linalg import toeplitz
from scipy.stats import multivariate_normal

import tauflow
from tauflow.cli import main
from tauflow.plants.disturbance import Disturbance
from tauflow.plants.pair import Form, Pair

FINE = 10  # Steps of the oracle in a sample.


def answer(u, above, below, dead_time):
    """The response from rest to held inputs. The dead time is a whole number of tenths."""
    fine = np.r_[np.zeros(round(dead_time * FINE)), np.repeat(u, FINE)][: FINE * len(u)]
    system = signal.cont2discrete((above, below), 1 / FINE)
    return signal.lfilter(system[0].ravel(), system[1], fine)[::FINE]


def turns(rows, hold, seed=0):
    levels = np.random.default_rng(seed).choice([-1.0, 1.0], rows)
    return np.r_[np.zeros(10), np.repeat(levels, hold)][:rows]


def noise(rows, size):
    return size * np.random.default_rng(100).standard_normal(rows)


def controlled(setpoint, gain=0.4, integral_time=12.0, load=0.05, limit=np.inf):
    """A plant of gain 1.5, time constant 12 and dead time 5, under PI control."""
    drift = signal.lfilter([load], [1, -0.95], noise(len(setpoint), 1))
    y, u, state, total = np.zeros(len(drift)), np.zeros(len(drift)), 0.0, 0.0
    for t, wanted in enumerate(setpoint):
        y[t] = state + drift[t]
        total += (wanted - y[t]) / integral_time
        u[t] = np.clip(gain * (wanted - y[t] + total), -limit, limit)
        state += -np.expm1(-1 / 12) * (1.5 * u[t - 5] * (t >= 5) - state)
    return y, u


U = turns(300, 9)
Y = 20 + answer(U, [1.5], [12, 1], 5.0) + noise(300, 0.02)


@pytest.fixture(scope="module")
def model():
    return tauflow.process_model(Y, 0.5, inputs=U + 40)


@given(
    st.sampled_from([form for form in Form if form.gains]),
    st.integers(0, 60),
    st.floats(0.5, 30),
    st.sampled_from([0.1, 0.7, 1.0, 3.0]),
)
def test_a_pair_is_sampled_exactly(form, tenths, lag, damping):
    pair = Pair(form, tenths / 10, lag, damping, 2.0, -0.7 * (form is Form.INVERSE))
    below = {
        Form.FIRST: [lag, 1],
        Form.INTEGRATING: [1, 0],
        Form.LAGGING: [lag, 1, 0],
    }.get(form, [lag**2, 2 * damping * lag, 1])
    expected = answer(U[:60], np.trim_zeros([pair.kick * lag, 2.0], "f"), below, tenths / 10)
    assert pair.coefficients @ pair.columns(U[:60], np.arange(60)) == pytest.approx(
        expected, abs=1e-6
    )


@given(st.lists(st.floats(-1.2, 1.2), min_size=4, max_size=4))
def test_the_disturbances_likelihood_is_the_normal_density_even_with_gaps(angles):
    disturbance, values = Disturbance(tuple(angles[:2]), tuple(angles[2:])), noise(14, 1)
    known = ~np.isin(np.arange(14), [0, 5, 6, 10])
    pulse = signal.lfilter(*disturbance.polynomials, np.eye(1, 4000)[0])
    covariance = toeplitz([pulse[k:] @ pulse[: 4000 - k] for k in range(14)])[np.ix_(known, known)]
    white = values.copy()
    variances = disturbance.whiten(white[None], known, np.arange(14))
    density = -(white @ white + np.log(2 * np.pi * variances[known]).sum()) / 2
    assert density == pytest.approx(multivariate_normal(cov=covariance).logpdf(values[known]))


@pytest.mark.parametrize(
    ("form", "above", "below"),
    [
        ("second order", [-2], [120, 26, 1]),
        ("underdamped", [2], [25, 3, 1]),
        ("inverse response", [-16, 2], [60, 17, 1]),
        ("integrating", [0.1], [1, 0]),
    ],
)
def test_each_form_is_recognised_with_its_gain_and_dead_time(form, above, below):
    y = answer(U, above, below, 7.3) + noise(300, 0.02)
    row = tauflow.process_model(y, inputs=U).table().iloc[0]
    assert row.form == form
    assert row.gain == pytest.approx(above[-1], rel=0.02)
    assert row.dead_time == pytest.approx(7.3, abs=min(3 * row.dead_time_error, 0.4))


def test_every_view_gives_the_same_figures_in_time_units(model):
    row, step = model.table().iloc[0], tauflow.step_response(model)
    assert (row.gain, row.time_constant, row.dead_time) == pytest.approx((1.5, 6, 2.5), rel=0.02)
    assert (step.gain, step.dead_time, *model.input_delays) == (row.gain, *[row.dead_time] * 2)
    truth = 1.5 * -np.expm1(-np.maximum(step.time - 2.5, 0) / 6)
    assert np.abs(step.response - truth).max() < 2 * (step.upper - step.lower).max() < 0.1
    wave = tauflow.frequency_response(model, frequencies=[1 / (12 * np.pi)])
    assert (*wave.magnitude, *wave.phase) == pytest.approx((1.5 / 2**0.5, -45 - 23.87), rel=0.02)


@pytest.mark.parametrize(("above", "below"), [([1.5], [12, 1]), ([0.1], [4, 1, 0])])
def test_forecasts_and_simulations_follow_the_plant(above, below):
    u = np.r_[U, np.full(40, 0.5)]
    truth = 20 + answer(u, above, below, 5.0)
    fitted = tauflow.process_model(truth[:300] + noise(300, 0.02), inputs=U)
    forecast = fitted.forecast(truth[200:300] + noise(100, 0.02), 40, u[200:])
    assert forecast.mean == pytest.approx(truth[300:], abs=0.03)
    assert 0.05 < (forecast.upper - forecast.lower).mean() < 0.15
    run = fitted.simulate(times=np.arange(1.0, 41), inputs=([0.0, 1.0], [U[-1], 0.5]))
    assert run[:, 0] == pytest.approx(truth[300:], abs=0.08)


def test_two_inputs_and_outputs_with_gaps_and_a_pair_without_effect():
    u = pd.DataFrame({"steam": U, "feed": turns(300, 7, seed=1)})
    top = answer(u.steam, [3], [8, 1], 2.5) + answer(u.feed, [-1], [15, 1], 9.0)
    y = pd.DataFrame({"top": top, "base": answer(u.feed, [2], [5, 1], 0.4)}) + noise((300, 2), 0.03)
    y.iloc[100:110] = np.nan
    table = tauflow.process_model(y, inputs=u).table()
    assert list(table.gain) == pytest.approx([3, -1, 0, 2], rel=0.03)
    assert list(table.dead_time) == pytest.approx([2.5, 9, np.nan, 0.4], abs=0.3, nan_ok=True)


def test_the_error_of_a_dead_time_allows_for_a_lag_that_the_noise_hides():
    u, covered, simple = 1.0 * (np.arange(200) >= 20), 0, 0
    for seed in range(6):
        y = answer(u, [1], [80, 24, 1], 10.0) + np.random.default_rng(seed).normal(0, 0.08, 200)
        row = tauflow.process_model(y, inputs=u).table().iloc[0]
        covered += abs(row.dead_time - 10) < 2 * row.dead_time_error < 15
        simple += row.form == "first order"
    assert simple >= 3
    assert covered >= 5


def test_two_slow_heaters_warm_both_sensors_in_either_order(shared_data):
    log = pd.read_csv(shared_data / "real/tclab_two_heaters.csv")
    table = tauflow.process_model(log, time="time_s", inputs=["Q2_pct", "Q1_pct"]).table()
    assert table.gain.between(0.02, 0.7).all()
    assert not table.form.str.contains("integrating|inverse").any()


def test_an_update_carries_the_plant_of_a_mixed_model_forward():
    first = tauflow.fit(Y[:120], inputs=U[:120])
    later = first.update(Y, U)
    errors = [own.couplings.standard_error.item() for own in (first, later)]
    assert errors[1] < 0.8 * errors[0]
    assert later.input_delays == pytest.approx([5.0], abs=3 * errors[1])


@pytest.mark.parametrize("level", [0.1, 0.637])
def test_the_stairs_of_a_coarse_sensor_are_not_the_response(level):
    u = 1.0 * (np.arange(300) >= 30)
    y = np.round(level + answer(u, [5], [40, 1], 10.0))
    row = tauflow.process_model(y, inputs=u).table().iloc[0]
    assert row.gain == pytest.approx(5, abs=0.3)
    assert abs(row.dead_time - 10) < 2 * row.dead_time_error < 20
    # Each of two levels is rounded by a twelfth of a digit in variance.
    assert 0.9 * 6**-0.5 < row.gain_error < 1


@pytest.mark.parametrize("gain", [0.9, 3.0])
def test_a_step_test_of_a_few_stairs_is_refused(gain):
    u = 1.0 * (np.arange(300) >= 30)
    with pytest.raises(tauflow.DataError, match=r"changes only \d time.*larger step"):
        tauflow.process_model(np.round(20.3 + answer(u, [gain], [40, 1], 10.0)), inputs=u)


def test_the_gain_of_a_response_that_has_not_settled_allows_for_drift():
    u, misses = 1.0 * (np.arange(200) >= 20), []
    for seed in range(5):
        white, steps = np.random.default_rng(seed).standard_normal((2, 200))
        y = answer(u, [6], [120, 1], 10.0) + 0.2 * white + signal.lfilter([0.04], [1, -0.98], steps)
        row = tauflow.process_model(y, inputs=u).table().iloc[0]
        misses.append(abs(row.gain - 6) / row.gain_error)
    assert 0.2 < np.median(misses) < 1.5
    assert max(misses) < 2


def test_a_steady_drift_is_no_part_of_a_steps_response():
    u, ramp = 1.0 * (np.arange(300) >= 30), -0.002 * np.arange(300)
    y = answer(u, [2], [20, 1], 8.0) + ramp + noise(300, 0.02)
    model = tauflow.process_model(y, inputs=u)
    assert model.table().gain[0] == pytest.approx(2, abs=0.02)
    assert float(re.search(r"drifts by (\S+)", repr(model))[1]) == pytest.approx(-0.6, abs=0.03)
    band = model.forecast(y, 3, inputs=np.ones(303))
    assert band.lower[-1] < 2 - 0.002 * 302 < band.upper[-1]
    assert model.simulate(times=[1.0], inputs=1)[0, 0] == pytest.approx(1.4, abs=0.03)


@pytest.mark.parametrize("first", [0, 20])
def test_a_plant_that_has_not_settled_is_simulated_from_where_it_is(first):
    u = 1.0 * (np.arange(260) >= first)
    y = answer(u, [2], [300, 1], 4.0)
    model = tauflow.process_model(y[:250] + noise(250, 0.002), inputs=u[:250], inputs_before=0)
    assert model.simulate(times=np.arange(1.0, 11), inputs=1)[:, 0] == pytest.approx(
        y[250:], abs=0.005
    )


def test_a_gain_that_halves_is_not_averaged_in_silence(model):
    u = np.r_[U, turns(300, 9, seed=1)]
    y = 20 + answer(u * np.where(np.arange(600) < 300, 1, 0.5), [1.5], [12, 1], 5.0)
    later = model.update((y + noise(600, 0.02))[300:], u[300:] + 40)
    assert re.search(r"is 0\.[456]\d? times as great after sample", repr(later))
    row = later.table().iloc[0]
    assert row.gain - 2.5 * row.gain_error < 0.75
    assert row.gain + 2.5 * row.gain_error > 1.5
    assert "times as great" not in repr(model)


@pytest.mark.parametrize(("dead_time", "size"), [(4.0, 1.5), (50.0, 0.05)])
def test_a_dead_time_outlasts_a_swing_of_the_input_only_on_clear_evidence(dead_time, size):
    u = np.r_[np.zeros(10), (-1.0) ** (np.arange(400) // 20)]
    y = answer(u, [1], [5, 1], dead_time) + noise(410, size)
    row = tauflow.process_model(y, inputs=u).table().iloc[0]
    assert row.dead_time == pytest.approx(dead_time, abs=3)


def test_a_loop_is_refused_though_the_log_skips_most_of_its_steps():
    y, u = controlled(np.zeros(3000))
    with pytest.raises(tauflow.DataError, match="control loop"):
        tauflow.process_model(y[::5], inputs=u[::5])


def test_a_controller_that_is_mostly_at_its_limits_is_still_noticed():
    y, u = controlled(np.zeros(900), limit=0.05)
    assert np.mean(np.abs(u) == 0.05) > 0.5
    with pytest.raises(tauflow.DataError, match="control loop"):
        tauflow.find_delays(y, inputs=u)


def test_a_log_that_starts_in_motion_is_not_taken_for_rest():
    row = tauflow.process_model(Y[45:], inputs=U[45:]).table().iloc[0]
    assert (row.gain, row.time_constant, row.dead_time) == pytest.approx((1.5, 12, 5), rel=0.02)


def test_a_step_before_the_first_row_must_be_stated():
    u = np.full(120, 30.0)
    y = 20 + answer(u - 10, [0.5], [15, 1], 6.0) + noise(120, 0.02)
    with pytest.raises(tauflow.DataError, match="inputs_before"):
        tauflow.process_model(y, inputs=u)
    row = tauflow.process_model(y, inputs=u, inputs_before={"u": 10}).table().iloc[0]
    assert (row.gain, row.dead_time) == pytest.approx((0.5, 6), rel=0.03)


def test_inputs_that_moved_together_are_named():
    with pytest.raises(tauflow.DataError, match="'u1' and 'u3' always moved together"):
        tauflow.process_model(Y, inputs=np.c_[U, turns(300, 5, 1), 3 - 2 * U])


def test_a_loop_gives_its_plant_if_the_set_point_moves():
    setpoint = turns(600, 50)
    y, u = controlled(setpoint)
    table = pd.DataFrame({"pv": y, "op": u, "sp": setpoint})
    fitted = tauflow.process_model(table, inputs="op", setpoints="sp")
    row = fitted.table().iloc[0]
    assert row.in_a_loop
    assert fitted.layout.names == ("pv", "op")
    assert (row.gain, row.dead_time) == pytest.approx((1.5, 5), rel=0.15)


@pytest.mark.parametrize("digits", [9, 2])
def test_a_loop_that_nothing_stirs_is_refused(digits):
    y, u = controlled(np.zeros(600))
    with pytest.raises(tauflow.DataError, match="steps of the set point"):
        tauflow.process_model(y, inputs=u.round(digits))


def test_a_tuned_loop_runs_on_the_true_plant_as_promised(model):
    tuned = model.tune()
    settings = tuned.gain, tuned.integral_time / 0.5
    y, u = controlled(np.ones(len(tuned.time)), *settings, load=0)
    assert y == pytest.approx(tuned.response, abs=0.02)
    assert u == pytest.approx(tuned.effort, abs=0.02)
    assert tuned.margins.peak == pytest.approx(1.6, abs=0.02)
    for share, stable in ((0.95, True), (1.05, False)):
        y, _ = controlled(np.ones(2000), share * tuned.margins.gain * settings[0], settings[1], 0)
        assert (np.abs(y[-50:] - 1).max() < 0.1) == stable
    assert model.tune(derivative=True).gain > tuned.gain


def test_python_control_gets_the_same_plant(model):
    control = pytest.importorskip("control")
    exact = control.forced_response(model.to_control(), inputs=U).outputs
    assert 20 + exact == pytest.approx(Y, abs=0.08)
    smooth = model.to_control(pade=4)
    assert smooth(0.2j) == pytest.approx(1.5 * np.exp(-0.5j) / (1 + 1.2j), abs=0.02)


def test_an_update_narrows_the_errors(model):
    early = tauflow.process_model(Y[:100], 0.5, inputs=U[:100] + 40)
    later = early.update(Y, U + 40).table().iloc[0]
    assert later.gain_error < 0.7 * early.table().gain_error[0]
    assert later.gain == pytest.approx(model.table().gain[0], rel=1e-3)


def test_the_command_prints_tunes_draws_and_saves(tmp_path):
    pd.DataFrame({"level": Y, "valve": U}).to_csv(tmp_path / "log.csv", index=False)
    files = [str(tmp_path / name) for name in ("log.csv", "plant.tauflow", "steps.png")]
    options = ["--input", "valve", "--tune", "pi", "-o", files[1], "--plot", files[2], "--json"]
    facts = json.loads(CliRunner().invoke(main, ["process", files[0], *options]).stdout)
    assert facts["pairs"][0]["dead_time"] == pytest.approx(5, abs=0.1)
    assert tauflow.load(files[1]).tune().gain == facts["loops"][0]["gain"]
    assert (tmp_path / "steps.png").stat().st_size


def test_fit_learns_the_plant_of_a_loop_and_not_its_controller():
    y, u = controlled(turns(600, 50))
    fitted = tauflow.fit(y, inputs=u)
    ends = [fitted.forecast(y, 80, np.r_[u, np.full(80, level)]).mean[-1] for level in (0, 0.5)]
    assert 2 * np.diff(ends)[0] == pytest.approx(1.5, rel=0.15)
    assert list(fitted.input_delays) == pytest.approx([5], abs=0.75)


def test_fit_find_delays_and_the_report_agree_on_an_early_step(tmp_path):
    u = 1.0 * (np.arange(150) >= 4)
    y = answer(u, [2], [100, 25, 1], 8.4) + noise(150, 0.004)
    fitted = tauflow.fit(y, inputs=u, effort=0.1)
    step = tauflow.step_response(fitted)
    assert (step.gain, step.dead_time) == pytest.approx((2, 8.4), rel=0.03)
    assert [*fitted.input_delays, *tauflow.find_delays(y, inputs=u).input_delays] == [
        step.dead_time
    ] * 2
    tauflow.report(fitted, y, tmp_path / "page.html", inputs=u)
    page = (tmp_path / "page.html").read_text("utf-8")
    assert "Bode plot" in page
    assert "Lyapunov" not in page
    assert "Not shown" not in page


@pytest.mark.parametrize(
    ("second", "future", "cause"),
    [
        (0 * U, [0, 1], "always 0"),
        (2 * U, [1, -2], "moved together"),
        (2 * U, [20, 40], "far beyond"),
    ],
)
def test_a_forecast_may_not_move_the_inputs_as_the_data_never_did(second, future, cause):
    u = np.c_[U, second][:80]
    fitted = tauflow.fit(Y[:80], inputs=u, width=0, latent=False, effort=0.1)
    assert np.isfinite(fitted.forecast(Y[:70], 10, u).mean).all()
    with pytest.raises(tauflow.DataError, match=cause):
        fitted.forecast(Y[:80], 10, np.r_[u, np.tile(future, (10, 1))])


def test_a_dead_time_that_varies_with_a_flow_is_reported_as_such():
    flow = np.repeat(np.random.default_rng(5).uniform(0.6, 2.4, 9), 50)
    inlet, passed = turns(450, 11), np.repeat(flow, FINE).cumsum() / FINE
    entered = np.searchsorted(passed, passed - 18 + 1e-9)  # A pipe that holds 18.
    fine = np.where(passed > 18, np.repeat(inlet, FINE)[entered], 0.0)
    pole = np.exp(-1 / (4 * FINE))
    outlet = signal.lfilter([0, 1 - pole], [1, -pole], fine)[::FINE]
    u = pd.DataFrame({"inlet": inlet, "flow": flow})
    fitted = tauflow.process_model(outlet[:400] + noise(400, 0.03), inputs=u[:400])
    row = fitted.table().iloc[0]
    assert row.varies_with == "flow"
    assert (row.gain, row.dead_time * row.at_flow) == pytest.approx((1, 18), rel=0.02)
    assert fitted.couplings.standard_error[0] > 2
    assert fitted.forecast(outlet[:400], 50, u).mean == pytest.approx(outlet[400:], abs=0.06)
    with pytest.raises(tauflow.TauflowError, match="varies with 'flow'"):
        fitted.simulate(times=[1.0], inputs=[0, 1])


def test_an_input_that_acts_at_once_is_no_controller():
    rng = np.random.default_rng(0)
    offers, warmth = 1.0 * (rng.random(150) < 0.2), np.sin(np.arange(150) / 20) + noise(150, 0.3)
    row = tauflow.process_model(100 + 30 * offers + noise(150, 3), inputs=offers).table().iloc[0]
    assert (row.gain, row.dead_time, row.in_a_loop) == pytest.approx((30, 0, False), rel=0.1)
    demand = 50 - 8 * warmth + rng.normal(size=150)
    fitted = tauflow.fit(demand[:140], inputs=warmth[:140], effort=0.1)
    assert fitted.forecast(demand[:140], 10, warmth).mean == pytest.approx(
        50 - 8 * warmth[140:], abs=2
    )


def test_a_tank_that_is_draining_at_the_start_keeps_its_gain():
    u = 5.0 * (np.arange(200) >= 40)
    y = 50 + answer(u, [0.02], [1, 0], 5.0) - 0.08 * np.arange(200) + noise(200, 0.03)
    row = tauflow.process_model(y, inputs=u).table().iloc[0]
    assert (row.gain, row.dead_time) == pytest.approx((0.02, 5), rel=0.05)


def test_smoothing_removes_the_noise_and_fills_a_gap(model):
    gappy = np.where(np.arange(300) // 10 == 12, np.nan, Y)
    assert np.std(model.smooth(gappy, U + 40) - Y + noise(300, 0.02)) < 0.006
