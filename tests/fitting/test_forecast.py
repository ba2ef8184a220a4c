import numpy as np
import pandas as pd
import pytest
from oracles import dead_time_plant, mackey_glass, noisy

import tauflow
from tauflow import DataError, TauflowError, fit

CLEAN = mackey_glass(4000)
NOISY = noisy(CLEAN, 0.05)
LEVEL, VALVE = dead_time_plant(300, 4.0)


@pytest.fixture(scope="module")
def model():
    return fit(NOISY[:1000], dt=0.5)


@pytest.fixture(scope="module")
def plant():
    return fit(noisy(LEVEL, 0.02), inputs=VALVE)


def test_shapes_follow_the_history_and_time_goes_on(model):
    flat, column = model.forecast(NOISY[:100], 3), model.forecast(NOISY[:100, None], 3)
    assert flat.time.tolist() == [50, 50.5, 51]
    assert (flat.lower.shape, column.lower.shape) == ((3,), (3, 1))
    assert model.smooth(NOISY[:100]).shape == (100,)
    assert [part.shape for part in model.smooth([NOISY[:50], NOISY[:70, None]])] == [(50,), (70, 1)]


def test_a_listed_table_may_hold_several_recordings(model):
    table = pd.DataFrame({"run": np.repeat(["a", "b"], 50), "x": NOISY[:100]})
    assert [part.shape for part in model.smooth([table, NOISY[:60]])] == [(50, 1), (50, 1), (60,)]


def test_future_inputs_go_by_name_in_any_letter_case(plant):
    table = pd.DataFrame({"other": 0.0, "U": VALVE[:110]})
    expected = plant.forecast(LEVEL[:100], 10, VALVE[:110]).mean
    assert plant.forecast(LEVEL[:100], 10, table).mean.tolist() == expected.tolist()


def test_a_signal_keeps_its_name_in_the_table_of_a_forecast():
    signals = pd.DataFrame([[1.0, 2.0, 3.0]], columns=["x", "x_lower", "time"])
    (history,) = tauflow.read(signals, time="none")
    mean = history.signals
    table = tauflow.Forecast(mean, mean - 0.5, mean + 0.5, 0.9, history).table()
    assert table.shape == (1, 10)
    assert table[list(signals)].equals(signals)


def test_dates_go_on():
    series = pd.Series(CLEAN[:150], pd.date_range("2020-01-01", periods=150, freq="D"), name="flow")
    table = fit(series).forecast(series, 2).table()
    assert table.columns.tolist()[1:] == ["flow", "flow_lower", "flow_upper"]
    assert table.iloc[:, 0].tolist() == ["2020-05-30", "2020-05-31"]


def test_the_noise_is_measured_and_removed(model):
    assert model.measurement_noise == pytest.approx([0.05 * CLEAN.std()], rel=0.08)
    assert (model.smooth(NOISY[1000:]) - CLEAN[1000:]).std() < 0.25 * 0.05 * CLEAN.std()


def test_the_band_covers_what_is_then_measured(model):
    covered = []
    for origin in range(1000, 3700, 70):
        forecast, measured = model.forecast(NOISY[:origin], 300), NOISY[origin : origin + 300]
        covered.append((forecast.lower <= measured) & (measured <= forecast.upper))
    assert 0.85 < np.mean(covered, axis=0)[:20].mean() < 0.96
    assert 0.8 < np.mean(covered, axis=0)[-50:].mean() < 0.98


@pytest.mark.parametrize(
    ("history", "options", "words"),
    [
        (NOISY[:5], {}, "has 5 samples.*longer history"),
        (np.ones((99, 2)), {}, "1 signals.*have 2"),
        (np.full(99, np.nan), {}, "no value"),
        (NOISY[:99], {"inputs": np.ones(109)}, "no inputs"),
        (NOISY[:99], {"time": 60.0 * np.arange(99)}, "step by 60"),
        ([NOISY[:99], NOISY[:99]], {}, "2 recordings"),
    ],
)
def test_an_unusable_history_gets_a_cause_and_a_fix(model, history, options, words):
    with pytest.raises(DataError, match=words):
        model.forecast(history, 10, **options)


@pytest.mark.parametrize("steps", [0, 2.5, 10**9])
def test_steps_are_limited(model, steps):
    with pytest.raises(TauflowError, match="steps must be"):
        model.forecast(NOISY[:99], steps)


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        (None, "future inputs are missing.*110 rows"),
        (VALVE[:100], "has 100 rows.*110 rows"),
        (np.append(VALVE[:109], np.nan), "missing at step 10"),
    ],
)
def test_missing_future_inputs_get_a_cause_and_a_fix(plant, inputs, words):
    with pytest.raises(DataError, match=words):
        plant.forecast(LEVEL[:100], 10, inputs)


def test_a_loaded_model_forecasts_bit_for_bit(model, plant, tmp_path):
    for original, arguments in (model, (NOISY[:600], 40)), (plant, (LEVEL[:99], 11, VALVE[:110])):
        original.save(tmp_path / "model")
        loaded = tauflow.load(tmp_path / "model")
        assert loaded.forecast(*arguments).table().equals(original.forecast(*arguments).table())
        assert repr(loaded) == repr(original)


def test_a_history_far_from_the_training_data_is_not_taken_in_silence(model):
    with pytest.warns(UserWarning, match="extrapolation"):
        model.smooth(NOISY[:200] + 1)
    with pytest.raises(DataError, match="Check the unit"):
        model.forecast(10 * NOISY[:200], 5)


def test_the_band_allows_for_the_inputs_before_a_short_history(plant):
    covered = []
    for origin in range(10, 290, 7):
        forecast = plant.forecast(LEVEL[origin - 2 : origin], 3, VALVE[origin - 2 : origin + 3])
        covered += list(
            np.abs(LEVEL[origin : origin + 3] - forecast.mean) < forecast.upper - forecast.mean
        )
    assert np.mean(covered) > 0.75
