import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

import tauflow
from tauflow import plotting
from tauflow.blas import single_blas
from tauflow.cli import main
from tauflow.regimes.expert_fitter import ExpertFitter
from tauflow.regimes.search import RegimeSearch
from tauflow.regimes.switching import Switching
from tauflow.training.samples import Samples

QUICK = {"width": 0, "delays": [], "effort": 0.1}


def relaxing(poles, levels, noise=0.1, seed=0):
    poles, levels = np.broadcast_arrays(poles, levels)
    y = noise * np.random.default_rng(seed).standard_normal(len(poles))
    for t in range(1, len(y)):
        y[t] += levels[t] + poles[t] * (y[t - 1] - levels[t])
    return y


def mackey_glass(delays, gains=0.2):
    """Euler's method with ten steps a sample, which adds half a step to the delay."""
    delays, gains = (np.repeat(v, 10) for v in np.broadcast_arrays(delays, gains))
    x = [1.2]
    for n, (delay, gain) in enumerate(zip(delays, gains, strict=True)):
        past = x[max(n - 5 * delay, 0)]
        x.append(x[-1] + 0.2 * (gain * past / (1 + past**10) - 0.1 * x[-1]))
    return np.array(x[10::10]) + 0.004 * np.random.default_rng(0).standard_normal(len(x) // 10)


@pytest.fixture(scope="module")
def switching():
    labels = np.repeat([0, 1] * 5, [170, 130, 100, 150, 190, 110, 140, 160, 120, 180])
    y = mackey_glass(np.array([17, 28])[labels])
    return tauflow.fit(y, dt=2.0, regimes="auto", effort=0.3), y, labels


@pytest.fixture(scope="module")
def drifting():
    gains = np.linspace(0.18, 0.25, 1200)
    y = mackey_glass(17, gains)
    return tauflow.fit(y, dt=2.0, regimes="drift", effort=0.3), y, gains


def test_count_labels_and_delays_are_found(switching):
    model, y, labels = switching
    result = model.segment(y)
    assert (result.labels == labels).mean() > 0.98
    assert result.labels[0] == 0
    assert result.probabilities.sum(axis=1) == pytest.approx(1)
    assert result.change_times == pytest.approx(2.0 * np.flatnonzero(np.diff(labels)), abs=12)
    assert result.stretches().samples.sum() == len(result.table()) == len(y)
    assert model.delays == pytest.approx([17, 28], rel=0.02)
    assert model.couplings.regime.tolist() == model.table().regime.tolist() == ["0", "1"]
    assert model.regimes[1].delays == pytest.approx([28], rel=0.02)


def test_forecasts_and_smoothing_use_the_right_regime(switching):
    model, y, _ = switching
    for origin in (680, 1400):
        forecast = model.forecast(y[:origin], 15)
        assert np.abs(forecast.mean - y[origin : origin + 15]).mean() < 0.1 * y.std()
    assert np.std(model.smooth(y) - y) == pytest.approx(0.004, rel=0.2)


def test_only_single_regimes_are_analysed(switching):
    model = switching[0]
    assert model.regimes[1].lyapunov(1).exponents[0] > 0
    for analysis in (model.lyapunov, model.simulate, lambda: tauflow.equilibria(model)):
        with pytest.raises(tauflow.TauflowError, match=r"model\.regimes"):
            analysis()


def test_forecasts_allow_for_switching():
    labels = np.repeat([0, 1] * 10, np.random.default_rng(0).integers(30, 90, 20))
    y = relaxing(0.3, 5.0 * labels)
    model = tauflow.fit(y, regimes=2, **QUICK)
    forecast = model.forecast(y[:70], 60)
    chances = [np.linalg.matrix_power(model.transitions, k)[0, 1] for k in range(1, 61)]
    assert forecast.mean == pytest.approx(5 * np.array(chances), abs=0.4)
    assert forecast.upper[0] < 0.5
    assert forecast.upper[-1] > 4.5


@pytest.mark.parametrize("fitted", ["switching", "drifting"])
def test_a_stream_ends_where_the_whole_series_does(fitted, request):
    model, y, _ = request.getfixturevalue(fitted)
    y, stream = y[:173].copy(), model.stream()
    y[[0, 50, 51]] = np.nan
    *_, last = readings = list(map(stream.update, y))
    assert np.nanmedian(np.abs(y - [each.expected for each in readings])) < 0.3 * np.nanstd(y)
    assert np.mean([each.alarm for each in readings]) < 0.05
    assert stream.update(y[-1] + 100 * np.nanstd(y)).alarm
    whole = model.segment(y)
    assert last.probabilities == pytest.approx(whole.probabilities[-1], abs=1e-6)
    if fitted == "drifting":
        assert last.context == pytest.approx(whole.context[-1], abs=1e-3)
    with pytest.raises(tauflow.DataError, match="for each of"):
        stream.update([1.0, 2.0])


@pytest.mark.parametrize("fitted", ["switching", "drifting"])
def test_saving_changes_nothing(fitted, request, tmp_path):
    model, y, _ = request.getfixturevalue(fitted)
    model.save(tmp_path / "model")
    loaded = tauflow.load(tmp_path / "model")
    assert repr(loaded) == repr(model)
    assert loaded.segment(y).table().equals(model.segment(y).table())
    assert (loaded.forecast(y, 30).upper == model.forecast(y, 30).upper).all()
    plotting.draw(loaded.segment(y), tmp_path / "picture.svg")


@settings(max_examples=15)
@given(rows=st.integers(1, 120), missing=st.floats(0, 0.9), scale=st.sampled_from([0, 1, 1e9]))
def test_any_series_gets_finite_answers(switching, drifting, rows, missing, scale):
    y = scale * switching[1][:rows]
    y[1:][np.random.default_rng(rows).random(rows - 1) < missing] = np.nan
    assert switching[0].segment(y).probabilities.sum(axis=1) == pytest.approx(np.ones(rows))
    assert np.isfinite(drifting[0].segment(y).context).all()


def test_a_drifting_gain_is_followed(drifting):
    model, y, gains = drifting
    assert np.corrcoef(model.context, gains)[0, 1] > 0.98
    assert model.segment(y).context == pytest.approx(model.context)
    assert model.delays == pytest.approx([17], rel=0.02)
    assert not len(model.input_delays)
    assert np.abs(model.forecast(y[:300], 15).mean - y[300:315]).mean() < 0.1 * y.std()
    for row in (200, 1000):
        run = model.simulate(times=np.arange(600.0, 1600), context=model.context[row])
        expected = mackey_glass(np.full(800, 17), gains[row])[300:]
        assert [run.mean(), run.std()] == pytest.approx([expected.mean(), expected.std()], rel=0.03)


def test_a_frozen_context_equals_a_constant_input(drifting):
    model, y, _ = drifting
    held = model.driven.forecast(y, 20, inputs=np.full(len(y) + 20, 0.7))
    assert model.at(0.7).forecast(y, 20).mean == pytest.approx(held.mean, abs=1e-5)
    assert "outside the range" in model.at(9.0).notes[-1]


def test_no_drift_is_said_to_be_none(tmp_path):
    y = relaxing(np.full(400, 0.6), 0.0)
    tauflow.fit(y, regimes="drift", **QUICK).save(tmp_path / "model.tauflow")
    model, plain = tauflow.load(tmp_path / "model.tauflow"), tauflow.fit(y, seasonal=False, **QUICK)
    assert str(model).startswith("No drift was found")
    assert 'regimes="auto"' in model.notes[0]
    assert not model.context.any()
    assert not model.segment(y).context.any()
    assert model.forecast(y, 5).mean == pytest.approx(plain.forecast(y, 5).mean)
    assert np.array_equal(model.at(3.0).network.weights, plain.network.weights)
    tauflow.report(model, y, tmp_path / "page.html")
    assert "<h2>Findings</h2>\n<p><strong>No drift" in (tmp_path / "page.html").read_text("utf-8")


def test_analyses_run_along_the_context(drifting):
    model = drifting[0]
    branch = tauflow.stability(model, "context", [-1, 1], at=1.0)
    rests = [tauflow.linearize(model.at(value), at=1.0).state[0] for value in (-1, 1)]
    assert branch.states[:, 0] == pytest.approx(rests)
    low, high = tauflow.bifurcation_diagram(model, "context", [-1, 1], duration=2000).maxima
    assert (high.max() - low.max()) * (rests[1] - rests[0]) > 0
    assert np.isfinite(tauflow.lyapunov_sweep(model, "context", [-1, 1], 1).exponents).all()
    assert f"held at its last value, {model.context[-1]:.3g}" in str(tauflow.equilibria(model))


def test_an_imposed_number_of_regimes_is_doubted():
    noise = np.random.default_rng(0).standard_normal(400)
    assert "do not support 3" in tauflow.fit(noise, regimes=3, **QUICK).notes[0]
    assert not tauflow.fit(relaxing(0.5, np.repeat([0, 2, 0, 2], 100)), regimes=2, **QUICK).notes


def test_a_few_known_labels_name_the_regimes():
    true = np.repeat([1, 0] * 3, 100)
    y = relaxing(np.array([0.9, -0.5])[true], 0.0)
    labels = np.where(np.arange(600) < 150, np.array(["calm", "rough"])[true], None)
    model = tauflow.fit(pd.DataFrame({"y": y, "state": labels}), labels="state", **QUICK)
    assert model.names == ("calm", "rough")
    assert (model.segment(y).labels == true).mean() > 0.95


@pytest.mark.parametrize("binary", [False, True])
def test_a_driver_foretells_the_switch(binary):
    valve = np.sin(np.arange(900) / 15.0 + 0.1)
    y = relaxing(0.3, 3.0 * (valve > 0.3))
    valve = 1.0 * (valve > 0.3) if binary else valve
    model = tauflow.fit(y[:700], inputs=valve[:700], regimes=2, driver=0, **QUICK)
    forecast = model.forecast(y[:700], 200, inputs=valve)
    assert np.abs(forecast.mean - y[700:]).mean() < 0.2


def test_short_stays_still_give_each_regime_its_delay():
    labels = np.tile(np.repeat([0, 1], 25), 24)
    model = tauflow.fit(mackey_glass(np.array([20, 30])[labels]), dt=2.0, labels=labels)
    assert [m.delays[0] for m in model.regimes] == pytest.approx([20, 30], rel=0.03)
    assert "not validated" in repr(model)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"regimes": "many"}, "'auto' or 'drift'"),
        ({"regimes": 0}, "regimes"),
        ({"regimes": 2.5}, "regimes"),
        ({"regimes": 12}, "do not divide"),
        ({"labels": [0, 1]}, "one value for each sample"),
        ({"labels": np.arange(60)}, "60 different values"),
        ({"labels": np.arange(60) > 1}, "on 2 samples"),
        ({"labels": np.arange(60) % 2, "regimes": 3}, "Leave regimes out"),
        ({"labels": "stage"}, "not a table"),
        ({"driver": "valve"}, "one of the inputs"),
        ({"regimes": "drift", "driver": 0}, "no driver"),
        ({"regimes": 2, "model": tauflow.Equations("x' = -a*x", a=1.0)}, "cannot be combined"),
    ],
)
def test_bad_requests_are_explained(options, message):
    with pytest.raises(tauflow.TauflowError, match=message):
        tauflow.fit(relaxing(np.full(60, 0.5), 0.0), **options)


def test_the_nile_changes_once(shared_data):
    table = pd.read_csv(shared_data / "real" / "nile.csv")
    model = tauflow.fit(table, regimes="auto")
    assert model.segment(table).change_times == pytest.approx([1899], abs=2)
    assert model.forecast(table, 5).mean == pytest.approx(850, abs=60)


def test_the_commands_work_together(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    true = np.repeat([0, 1, 0], 100)
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=300)})
    table.assign(y=relaxing(0.2, 2.0 * true), state=np.array(["=a", "b"])[true]).to_csv(
        "data.csv", index=False
    )

    def run(line, status=0, **options):
        result = CliRunner().invoke(main, line.split(), **options)
        assert result.exit_code == status, result.output
        return result.stderr if status else result.stdout

    fit = "fit data.csv --width 0 --no-delay --effort 0.1"
    assert len(json.loads(run(f"{fit} --signal y --regimes 2 --json"))["regimes"]) == 2
    run(f"{fit} --labels state -o model")
    stays = json.loads(run("segment model data.csv --changes --json --plot out.png"))
    assert stays["start"] == ["2020-01-01", "2020-04-10", "2020-07-19"]
    assert run("segment model data.csv").splitlines()[1].startswith("2020-01-01,'=a,")
    lines = run("segment model - --stream", input=(tmp_path / "data.csv").read_text()).splitlines()
    assert [json.loads(lines[row])["regime"] for row in (50, 150)] == ["=a", "b"]
    run("segment model --export parts")
    assert "no regimes" in run("segment parts/regime_1.tauflow data.csv", 2)
    assert "lacks ['y']" in run("segment model - --stream", 2, input="z\n1\n")
    assert len(run("forecast model data.csv --steps 3").splitlines()) == 4


@pytest.mark.slow
def test_a_brief_unstable_regime_does_not_make_a_long_forecast_run_away():
    k = np.arange(160.0)
    y = np.r_[np.sin(0.3 * k), np.sin(0.9 * k)][60:260]
    y += 0.05 * np.random.default_rng(0).standard_normal(200)
    forecast = tauflow.fit(y, regimes=2, effort=0.3).forecast(y, 1000)
    assert np.abs(forecast.mean).max() < 1.2


@pytest.mark.slow
def test_the_bursts_of_one_laser_are_no_regimes(shared_data):
    laser = pd.read_csv(shared_data / "real/santafe_a_laser.csv").intensity.to_numpy(float)
    samples = Samples.of(laser[5000:6000, None])
    with single_blas:
        assert len(RegimeSearch(ExpertFitter(samples, 111, 0)).run(None).fits) > 1
        assert len(Switching.learned(samples, 111, 0).experts) == 1
