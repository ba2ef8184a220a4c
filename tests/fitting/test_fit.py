import numpy as np
import pandas as pd
import pytest
from oracles import dead_time_plant, lorenz, mackey_glass, noisy
from scipy.signal import lfilter

import tauflow
from tauflow import DataError, TauflowError, fit
from tauflow.families.networks.search import Networks

CLEAN = mackey_glass(2000)
NOISY = noisy(CLEAN, 0.05)
WHITE = np.random.default_rng(0).normal(size=3000)


def error(model, seen, truth, first, steps):
    """The RMS error of ten forecasts that start from ``first`` on, in standard deviations."""
    origins = np.linspace(first, len(truth) - steps, 10).astype(int)
    misses = [model.forecast(seen[:o], steps).mean - truth[o : o + steps] for o in origins]
    return np.sqrt(np.mean(np.square(misses / truth.std(axis=0))))


def test_clean_mackey_glass_is_learned_from_200_samples():
    model = fit(CLEAN[:200])
    assert model.delays == pytest.approx([17], abs=0.01)
    assert error(model, CLEAN, CLEAN, 200, 84) < 2e-4


@pytest.mark.parametrize(("time_unit", "gain", "offset"), [(1e-6, 1e6, 0.0), (1e6, 1e-6, 3e-6)])
def test_units_change_only_the_units_of_the_answer(time_unit, gain, offset):
    y = NOISY[:400]
    plain, other = fit(y), fit(gain * y + offset, dt=time_unit)
    np.testing.assert_allclose(other.delays, time_unit * plain.delays, rtol=1e-12)
    first, second = plain.forecast(y, 50), other.forecast(gain * y + offset, 50)
    np.testing.assert_allclose(second.time, time_unit * first.time, rtol=1e-12)
    # The band of a positive signal keeps clear of zero, which an offset moves.
    for name, tolerance in ("mean", 1e-9), ("lower", 1e-4 if offset else 1e-9), ("upper", 1e-9):
        expected = gain * getattr(first, name) + offset
        np.testing.assert_allclose(getattr(second, name), expected, rtol=tolerance)


@pytest.mark.parametrize("y", [NOISY[:400], np.exp(lfilter([0.3], [1, -0.8], WHITE[:300]))])
def test_the_number_of_threads_changes_no_bit(y, monkeypatch, tmp_path):
    for threads in "13":
        monkeypatch.setenv("TAUFLOW_THREADS", threads)
        fit(y, seed=5).save(tmp_path / threads)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def damaged(kind):
    rng, y = np.random.default_rng(1), NOISY.copy()
    if kind == "singly":
        y[rng.random(2000) < 0.3] = np.nan
    elif kind == "blocks":
        y[np.repeat(rng.random(125) < 0.3, 16)] = np.nan
    else:
        y[rng.choice(2000, 20)] += 5 * CLEAN.std() * rng.normal(size=20)
    return y


@pytest.mark.parametrize(
    ("kind", "said"),
    [
        ("singly", "missing"),
        pytest.param("blocks", "missing", marks=pytest.mark.slow),
        ("wild", "outliers"),
    ],
)
def test_damaged_data_are_learned_and_the_damage_is_reported(kind, said):
    y = damaged(kind)
    model = fit(y[:1200], effort=0.3)
    assert model.delays == pytest.approx([17], abs=0.1)
    assert error(model, y, CLEAN, 1200, 84) < 0.04
    assert (model.smooth(y) - CLEAN).std() < 0.02 * CLEAN.std()
    assert said in repr(model)


def test_uneven_times_are_read_where_they_are():
    fine = mackey_glass(12_000, dt=0.1)
    rows = np.flatnonzero(np.random.default_rng(0).random(10_000) < 0.1)
    y, time = noisy(fine[rows], 0.02), rows / 10
    model = fit(y, time=time, effort=0.3)
    assert model.delays == pytest.approx([17], abs=0.1)
    forecast = model.forecast(y, 60, time=time)
    truth = np.interp(forecast.time, np.arange(12_000) / 10, fine)
    assert np.abs(forecast.mean - truth).max() < 0.05 * fine.std()
    assert (model.smooth(y, time=time) - fine[rows]).std() < 0.01 * fine.std()


@pytest.mark.slow
def test_channels_sampled_at_different_times():
    truth = lorenz(1500)
    y = noisy(truth, 0.02)
    y[::2, 0] = y[1::2, 2] = np.nan
    assert error(fit(y[:1000], effort=0.2), y, truth, 1000, 15) < 0.05


def test_recordings_of_unequal_length_are_never_joined():
    parts = [mackey_glass(n, start=start) for n, start in ((150, 0.5), (90, 0.9), (120, 1.3))]
    assert error(fit(parts), CLEAN, CLEAN, 100, 84) < 1e-3


def test_an_unobserved_state_is_embedded():
    x = lorenz(2000)[:, 0]
    model = fit(x[:700], effort=0.2)
    assert not len(model.delays)
    assert len(model.lags) > 1
    assert error(model, x, x, 1200, 20) < 0.02


def test_a_plant_is_simulated_from_a_history_shorter_than_its_dead_time():
    y, u = dead_time_plant(900, 25.3)
    model = fit(pd.DataFrame({"level": noisy(y, 0.02), "valve": u})[:600], inputs="valve")
    assert model.couplings.iloc[0].tolist()[:3] == ["valve", "level", pytest.approx(25.3, abs=0.05)]
    mean = model.forecast(y[600:610], 290, inputs=u[600:]).mean
    assert np.abs(mean - y[610:])[60:].max() < 0.03 * y.std()


def test_a_linear_process_is_forecast_about_as_well_as_by_its_own_law():
    y = lfilter([1], [1, -0.8], WHITE)
    model, best = fit(y[:1000]), 0.8 ** np.arange(1, 11)
    for origin in (1500, 2000, 2500):
        forecast = model.forecast(y[:origin], 10)
        assert np.abs(forecast.mean - y[origin - 1] * best).max() < 0.3 * y.std()
        half = 1.645 * np.sqrt((1 - best**2) / 0.36)
        np.testing.assert_allclose((forecast.upper - forecast.lower) / 2, half, rtol=0.25)


def test_a_trend_is_continued():
    y = 0.1 * np.arange(400) + 0.3 * WHITE[:400].cumsum() / 3
    assert fit(y).forecast(y, 100).mean[-1] == pytest.approx(y[-1] + 10, abs=2.5)


def test_a_season_is_continued_from_any_stretch_of_history():
    cycle = 3 * np.sin(np.arange(3000) * 2 * np.pi / 365.25) ** 3
    y = cycle + lfilter([0.4], [1, -0.7], WHITE)
    mean = fit(y[:2200]).forecast(y[777:2500], 400).mean
    assert np.std(mean - cycle[2500:2900]) < 0.25


def test_a_season_that_is_asked_for_may_have_any_period():
    y = np.sin(2 * np.pi * np.arange(120) / 16) + 0.1 * WHITE[:120]
    seasons = fit(y, seasonal=True, effort=0.1).table().season
    assert seasons.to_numpy() == pytest.approx(16, rel=0.01)


def test_counts_stay_positive():
    y = np.random.default_rng(0).poisson(np.exp(lfilter([0.5], [1, -0.9], WHITE[:400])))
    assert fit(y).forecast(y, 50).lower.min() >= 0


@pytest.mark.parametrize(
    ("options", "fact", "value"),
    [
        ({"width": 0}, "units", 0),
        ({"continuous": False}, "time", "discrete"),
        ({"continuous": True, "delays": []}, "time", "continuous"),
        ({"latent": True}, "trained_on", "latent trajectory"),
        ({"transform": "log"}, "transform", "log"),
        ({"integrating": True}, "integrating", True),
        ({"integrating": False, "delays": []}, "integrating", False),
        ({"hidden_states": 2}, "hidden_states", 2),
        ({"free_run": 7}, "trained_on", "7 steps"),
        ({"free_run": 1, "latent": False, "delays": []}, "trained_on", "one step"),
    ],
)
def test_what_is_given_is_obeyed(options, fact, value):
    assert set(fit(NOISY[:300], **options).table()[fact]) == {value}


def test_given_delays_are_kept_exactly():
    model = fit(CLEAN[:300], dt=0.1, delays=[1.7])
    assert model.delays.tolist() == [1.7]
    assert error(model, CLEAN, CLEAN, 300, 84) < 1e-3


def test_an_interrupted_fit_keeps_the_best_model_so_far(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(Networks, "search", interrupt)
    with pytest.warns(UserWarning, match="interrupted"):
        model = fit(NOISY[:600])
    assert model.interrupted
    assert "interrupted" in repr(model)
    assert error(model, NOISY, CLEAN, 600, 84) < 0.1


@pytest.mark.parametrize(
    ("data", "options", "words"),
    [
        (CLEAN[:12], {}, "Too few samples.*longer series"),
        (np.full(100, 3.5), {}, "constant.*another signal"),
        (np.ones((3, 400)) * CLEAN[:400], {}, "transpose"),
        (CLEAN[:60], {"delays": [80.0]}, "delay of 80.*same unit"),
        (CLEAN[:99], {"input_delays": [2.0]}, "no inputs"),
        (CLEAN[:99], {"inputs": np.ones(50)}, "50"),
    ],
)
def test_unusable_data_get_a_cause_and_a_fix(data, options, words):
    with pytest.raises(DataError, match=words):
        fit(data, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"delays": [-1]},
        {"effort": 0},
        {"width": -2},
        {"seed": "a"},
        {"transform": "x"},
        {"max_delay": -1},
        {"hidden_states": 99},
        {"hidden_states": 1, "latent": True},
        {"integrating": True, "delays": [17]},
        {"hidden_states": True},
        {"feedthrough": True},
        {"free_run": 0},
        {"free_run": 500},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(TauflowError, match=next(iter(options))):
        fit(CLEAN[:100], **options)


def test_the_furnace_has_its_dead_time(shared_data):
    records = tauflow.read(shared_data / "real/gas_furnace.csv", inputs="gas_rate")
    assert fit(records).input_delays == pytest.approx([27], abs=9)


def test_recurring_pulses_are_signal_not_outliers():
    pulses = (np.arange(330) % 12 == 0) + 0.3 * np.sin(np.arange(330) / 9)
    model = fit(noisy(pulses, 0.03)[:300])
    assert np.abs(model.forecast(pulses[:300], 30).mean - pulses[300:]).max() < 0.2
    assert not len(model.delays)


@pytest.mark.parametrize("rate", [0.03, 0.2])
def test_rare_events_are_forecast_at_their_rate(rate):
    y = np.random.default_rng(1).random(300) < rate
    assert fit(y * 1.0).forecast(y * 1.0, 50).mean.mean() == pytest.approx(y.mean(), rel=0.3)


def test_a_late_step_is_timed_and_a_constant_input_is_harmless():
    step = (np.arange(200) > 150) * 1.0
    y = noisy(lfilter([0] * 8 + [0.2], [1, -0.8], step), 0.02)
    assert fit(y, inputs=np.column_stack([step, np.ones(200)])).input_delays == pytest.approx(
        [7], abs=0.6
    )


def test_a_clock_among_the_signals_is_pointed_out():
    with pytest.raises(DataError, match="like a clock"):
        fit(np.column_stack([np.arange(99), CLEAN[:99]]))
