"""Default fits of kinds of series that users often bring, and whose futures are plain."""

import numpy as np
import pandas as pd
import pytest
from oracles import mackey_glass, noisy
from scipy.signal import lfilter

import tauflow
from tauflow import fit

NOISE = np.random.default_rng(5).standard_normal(1200)
CYCLE = lfilter([1], [1, -1.6, 0.8], NOISE)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


@pytest.fixture(scope="module")
def model():
    return fit(CYCLE[:300])


def test_a_longer_forecast_starts_as_a_shorter_one(model):
    short, long = (model.forecast(CYCLE[:350], steps) for steps in (7, 400))
    assert long.table()[:7].to_numpy() == pytest.approx(short.table().to_numpy())


def test_samples_have_the_band_of_the_forecast_and_the_memory_of_the_process(model):
    paths, forecast = model.sample(CYCLE[:300], 30, n=2001), model.forecast(CYCLE[:300], 30)
    assert paths.shape == (2001, 30)
    inside = (forecast.lower < paths) & (paths < forecast.upper)
    assert inside.mean() == pytest.approx(0.9, abs=0.02)
    assert np.corrcoef(paths[:, -2:].T)[0, 1] == pytest.approx(1.6 / 1.8, abs=0.08)
    again, other = (model.sample(CYCLE[:300, None], 3, n=1, seed=seed) for seed in (0, 1))
    assert again.shape == (1, 3, 1)
    assert not np.array_equal(again, other)


def test_a_change_of_law_since_the_fit_is_learned(model):
    changed = np.append(CYCLE[:300], lfilter([2], [1, 0.9], NOISE[300:]))
    ends = range(1000, 1200, 20)
    errors = [model.forecast(changed[:end], 1).mean[0] + 0.9 * changed[end - 1] for end in ends]
    assert rms(errors) < 0.4 * changed[300:].std()


def test_the_summary_and_analyses_say_that_the_networks_do_not_lead(model):
    words = "come from the networks, which forecast no better"
    assert words in repr(model)
    assert words in repr(tauflow.equilibria(model))


def test_rare_counts_are_kept():
    y = (NOISE[:400] > 1.5) * np.ceil(4 * np.abs(NOISE[400:800]))
    model = fit(y)
    forecast = model.forecast(y, 20)
    assert forecast.mean == pytest.approx(y.mean(), rel=0.5)
    assert not any("outlier" in note for note in model.notes)
    assert model.smooth(y) == pytest.approx(y)


def test_yes_or_no_stays_within_zero_and_one():
    y = 1.0 * (CYCLE[:300] > -2)
    forecast = (model := fit(y)).forecast(y, 40)
    assert set(model.sample(y, 40).ravel()) == {0, 1}
    assert (forecast.lower.min(), forecast.upper.max()) == (0, 1)


def test_outliers_can_be_taken_as_measured():
    y = CYCLE[:200] + 80.0 * (np.arange(200) == 90)
    options = {"width": 0, "delays": [], "effort": 0.1}
    assert [len(fit(y, outliers=flag, **options).notes) for flag in (True, False)] == [1, 0]


def test_compound_growth_goes_on():
    truth = 7 * 1.05 ** np.arange(120)
    y = truth[:70] * np.exp(0.03 * NOISE[:70])
    assert fit(y).forecast(y, 50).mean == pytest.approx(truth[70:], rel=0.15)


def test_the_band_of_a_price_stays_above_zero():
    y = 5 * np.exp(0.05 * NOISE[:200].cumsum())
    assert fit(y).forecast(y, 300).lower.min() > 0


def test_a_fall_in_equal_steps_may_pass_zero():
    truth = 104 - np.arange(130.0)
    y = truth[:100] + 0.3 * NOISE[:100]
    assert fit(y).forecast(y, 30).mean == pytest.approx(truth[100:], abs=3)


@pytest.mark.parametrize("fitted", [140, 150])
def test_a_recent_jump_in_level_lasts(fitted):
    y = 40 - 25.0 * (np.arange(150) >= 146) + NOISE[:150]
    assert rms(fit(y[:fitted]).forecast(y, 25).mean - 15) < 3


def test_weekdays_and_hours_are_both_seasons():
    hours = np.arange(168 * 5)
    truth = 10 + 5 * (hours % 24 > 8) * (hours % 168 < 120)
    y = truth + 0.5 * NOISE[: len(hours)]
    assert rms(fit(y[:-168], effort=0.3).forecast(y[:-168], 168).mean - truth[-168:]) < 0.5


def test_three_years_of_months_make_a_season():
    months = pd.date_range("2019-01-01", periods=36, freq="MS")
    y = pd.Series(50 + 30.0 * (months.month == 7) + NOISE[:36], months)
    expected = 50 + 30 * (np.arange(12) == 6)
    assert fit(y).forecast(y, 12).mean == pytest.approx(expected, abs=7)


def test_a_gap_at_the_start_follows_the_dynamics():
    clean = mackey_glass(700)
    y = noisy(clean, 0.02)
    model = fit(y, effort=0.3)
    y[250:258] = np.nan
    assert rms(model.smooth(y[250:])[:8] - clean[250:258]) < 0.08 * clean.std()


def test_a_long_gap_in_a_random_cycle_is_filled_better_than_by_the_mean(model):
    y, gaps = CYCLE.copy(), np.arange(1200) % 200 >= 160
    y[gaps] = np.nan
    assert rms((model.smooth(y) - CYCLE)[gaps]) < rms(CYCLE[gaps])


def test_a_model_with_learners_loads_to_the_bit(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = tauflow.load(tmp_path / "model")
    assert loaded.forecast(CYCLE[:330], 9).table().equals(model.forecast(CYCLE[:330], 9).table())


def test_a_history_below_zero_lifts_the_floor():
    walk = 80 + NOISE[:150].cumsum()
    model, fallen = fit(walk), np.append(walk, np.linspace(walk[-1], -20, 200) + NOISE[200:400])
    assert model.forecast(fallen, 1).mean == pytest.approx(-20.5, abs=3)
    assert model.smooth(fallen)[-3:] == pytest.approx(fallen[-3:], abs=4)


def test_the_band_of_white_noise_hardly_grows_far_beyond_the_validated_leads():
    y = 10 + NOISE[:100]
    forecast = fit(y).forecast(y, 2000)
    assert np.mean((forecast.upper - forecast.lower)[-100:]) < 1.6 * 3.29


def test_a_wild_last_value_is_refused(model):
    with pytest.raises(tauflow.DataError, match="mark it as missing"):
        model.forecast(np.append(CYCLE[:300], 999), 5)


@pytest.mark.parametrize("length", [1, 3])
def test_recordings_of_a_few_samples_each_are_refused(length):
    with pytest.raises(tauflow.DataError, match="longest recording"):
        fit(list(NOISE[: 40 * length].reshape(40, -1)))


def test_rare_counts_keep_their_rate_and_a_band_from_zero_after_a_quiet_stretch():
    y = np.zeros(300)
    y[np.random.default_rng(0).choice(200, 12, replace=False)] = 1
    forecast = tauflow.fit(y, effort=0.1).forecast(y, 20)
    assert 0.015 < forecast.mean.min() <= forecast.mean.max() < 0.06
    assert not forecast.lower.any()


def test_a_level_far_from_the_training_data_is_kept():
    y, other = 15 + lfilter([1], [1, -0.6], np.random.default_rng(0).standard_normal((2, 300)))
    model, shifted = tauflow.fit(y, effort=0.1), y + 9 * (np.arange(300) > 285)
    for history, level in ((y + 273, 288), (1.8 * other + 32, 59), (shifted, 24)):
        assert model.forecast(history, 30).mean[-1] == pytest.approx(level, abs=2)
    with pytest.raises(tauflow.DataError, match="another unit"):
        model.update(1.8 * y + 1)
