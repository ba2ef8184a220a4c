"""`Model.update`, against new fits of the same data and against known systems."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from oracles import mackey_glass, noisy
from saved_models import FIRST
from scipy.signal import lfilter

import tauflow
from tauflow import DelayNetwork, Equations, fit
from tauflow.cli import main

NOISE = np.random.default_rng(3).standard_normal(2000)
CYCLE = lfilter([1], [1, -1.6, 0.8], NOISE)


def kept(model):
    return model.subjects.mixture.archive


def error(model, series, truth, steps=30):
    ends = range(len(series) - 500, len(series) - steps, 50)
    misses = [model.forecast(series[:end], steps).mean - truth[end : end + steps] for end in ends]
    return np.sqrt(np.mean(np.square(misses)))


@pytest.fixture(scope="module")
def model():
    return fit(CYCLE[:200])


def test_networks_gain_as_much_as_in_a_new_fit():
    clean = mackey_glass(1400)
    series = noisy(clean, 0.05)
    early, anew = (fit(series[:rows], delays=[17.0], effort=0.3) for rows in (150, 900))
    later = early.update(series[150:900])
    assert error(later, series, clean) < 0.8 * error(early, series, clean)
    assert error(later, series, clean) < 1.25 * error(anew, series, clean)


def test_samples_count_once_however_they_arrive(model):
    whole, rest = model.update(CYCLE[:260]), model.update(CYCLE[200:260])
    in_two = model.update(CYCLE[200:203]).update(CYCLE[190:260])
    for each in (whole, rest, in_two):
        assert kept(each).lengths == (260,)
        assert each.recent[:, 0] == pytest.approx(CYCLE[:260])
    assert rest.forecast(CYCLE[:270], 5).mean == pytest.approx(whole.forecast(CYCLE[:270], 5).mean)
    assert model.update(CYCLE[50:150]) is model
    assert kept(model).lengths == (200,)


def test_data_that_do_not_go_on_from_the_end_stand_apart(model):
    first = 600 + np.abs(CYCLE[600:900] - CYCLE[199]).argmax()
    assert kept(model.update(CYCLE[first : first + 80])).lengths == (200, 80)


def test_a_short_overlap_and_a_blank_row_keep_their_places(model):
    later = model.update(CYCLE[198:220]).update([np.nan]).update(CYCLE[221:240])
    expected = np.where(np.arange(240) == 220, np.nan, CYCLE[:240])
    assert kept(later).samples.measured[:, 0] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("step", ["D", "B", "MS"])
def test_dates_place_the_new_rows(step, tmp_path):
    dates = pd.date_range("2020-01-01", periods=90, freq=step)
    table = pd.DataFrame({"date": dates, "y": np.rint(CYCLE[:90])})
    fit(table[:60], width=0, effort=0.1).save(tmp_path / "m")
    later = (
        tauflow.load(tmp_path / "m").update(table[63:70]).update(table[69:80]).update(table[81:82])
    )
    expected = np.where(np.isin(np.arange(82), [60, 61, 62, 80]), np.nan, table.y[:82])
    assert kept(later).samples.measured[:, 0] == pytest.approx(expected, nan_ok=True)


def test_a_corrected_history_is_forecast_much_as_before(model):
    corrected = CYCLE[:200] + (np.arange(200) == 100)
    before, after = (model.forecast(y, 20) for y in (CYCLE[:200], corrected.round(1)))
    assert after.upper - after.lower == pytest.approx(before.upper - before.lower, rel=0.1)


@pytest.mark.parametrize("change", [lambda y: y / 1000, lambda y: 1000 * abs(y)])
def test_another_unit_is_refused(model, change):
    with pytest.raises(tauflow.DataError, match="unit"):
        model.update(change(CYCLE[200:300]))


def test_after_data_at_another_level_each_history_keeps_its_own(model):
    later = model.update(CYCLE[200:400] + 40)
    for level in (0, 40):
        mean = later.forecast(CYCLE[1000:1200] + level, 60).mean
        assert mean[-20:].mean() == pytest.approx(level, abs=CYCLE.std())


def test_a_changed_gain_is_learned():
    u = np.repeat(NOISE[:150], 8)
    gain = np.where(np.arange(len(u)) < 160, 1.0, 1.5)
    y = lfilter([0, 0.2], [1, -0.8], gain * u) + 0.02 * NOISE[: len(u)]
    later = fit(y[:160], inputs=u[:160], effort=0.3).update(y[160:], u[160:])
    assert later.simulate(None, np.arange(60.0), inputs=1.0)[-1, 0] == pytest.approx(1.45, abs=0.1)


def test_equations_keep_their_bounds_and_grow_surer(tmp_path):
    series = noisy(mackey_glass(1200), 0.05)
    text = "x' = a*x(t - tau)/(1 + x(t - tau)^n) - b*x"
    guess = Equations(text, a=0.22, b=0.11, n=10, tau=16)
    early = fit(series[:300], model=guess, fixed=["n"], bounds={"b": (0.101, 1)})
    early.save(tmp_path / "m")
    later = tauflow.load(tmp_path / "m").update(series)
    assert (later.parameters["n"], later.parameters["b"]) == (10, pytest.approx(0.101))
    assert later.parameter_errors["tau"] < 0.7 * early.parameter_errors["tau"]
    assert later.delays == pytest.approx([later.parameters["tau"]])
    assert later.parameters["tau"] == pytest.approx(17, abs=0.1)


def test_a_given_network_is_trained_further():
    clean = mackey_glass(1400)
    series = noisy(clean, 0.05)
    early = fit(series[:200], model=DelayNetwork([17.0], width=5))
    assert error(early.update(series[:900]), series, clean) < 0.8 * error(early, series, clean)


def test_each_regime_learns_from_its_own_stays():
    y = NOISE[:700] + np.repeat([0, 8, 0, 8, 0, 8, 0], 100)
    later = fit(y[:400], regimes=2, width=0).update(y)
    for regime, level, rows in zip(later.regimes, (0, 8), (400, 300), strict=True):
        assert len(kept(regime).series) == pytest.approx(rows, abs=10)
        assert kept(regime).series.mean() == pytest.approx(level, abs=0.2)


def test_a_drift_goes_on_along_the_new_samples():
    poles, y = np.linspace(-0.8, 0.8, 1500), np.zeros(1500)
    for k in range(1, 1500):
        y[k] = poles[k] * y[k - 1] + NOISE[k]
    later = fit(y[:1000], regimes="drift", effort=0.3).update(y[1000:])
    assert abs(np.corrcoef(later.context, poles)[0, 1]) > 0.95


def test_the_groups_of_an_old_file_are_carried_forward():
    old = tauflow.load(FIRST / "grouped.tauflow")
    y = np.vstack([old.recent, old.recent[::-1][:40]])
    assert old.update(y).recent == pytest.approx(y)


def test_every_one_of_many_signals_is_carried_forward():
    y = CYCLE.reshape(2, -1).T[:160]
    later = fit(y[:100], jointly=1, effort=0.1).update(y)
    assert later.recent == pytest.approx(y)


def test_the_command_saves_what_python_gives(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("old")
    np.savetxt("more.csv", CYCLE[:260], header="x", comments="")
    assert CliRunner().invoke(main, ["update", "old", "more.csv", "-o", "old"]).exit_code == 2
    assert CliRunner().invoke(main, ["update", "old", "more.csv", "-o", "new"]).exit_code == 0
    ours, theirs = (
        m.forecast(CYCLE[:260], 5) for m in (model.update(CYCLE[:260]), tauflow.load("new"))
    )
    assert theirs.mean == pytest.approx(ours.mean)
