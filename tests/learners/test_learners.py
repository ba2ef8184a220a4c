"""The closed-form forecasters, on processes whose best forecasts are known."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

from tauflow.forecasters.analogues import Analogues
from tauflow.forecasters.autoregression import Autoregression
from tauflow.forecasters.gaussian_process import GaussianProcess
from tauflow.forecasters.innovations import filtered
from tauflow.forecasters.kernel_regression import KernelRegression
from tauflow.forecasters.moving_level import MovingLevel
from tauflow.forecasters.rare_events import RareEvents
from tauflow.training.periods import CUSTOMARY, calendar_periods, find_periods, in_phase, waves
from tauflow.training.ridge import Prior, ridge
from tauflow.training.samples import Samples

NOISE = np.random.default_rng(0).standard_normal((4000, 2))
LEARNERS = [
    Autoregression((12.0,)),
    Autoregression(integrating=True),
    MovingLevel((12.0,)),
    MovingLevel(damped=True),
    KernelRegression(8, 20, True, (12.0,), 1.0),
    Analogues(8, 20, False, (), 2.0, True),
    GaussianProcess(2, 1, 1.0, 0.1),
    RareEvents(),
]


def paths(learner, y, steps, inputs=None, count=400):
    y, rng = np.reshape(y, (len(y), -1)), np.random.default_rng(0)
    u = np.empty((len(y) + steps, 0)) if inputs is None else inputs[:, None]
    return learner.sample(Samples.of(y, u[: len(y)]), u[None, len(y) :], count, rng)


def logistic(rows):
    y = [0.3]
    for _ in range(rows - 1):
        y.append(3.9 * y[-1] * (1 - y[-1]))
    return np.array(y)


@given(st.lists(st.floats(-0.4, 0.4), min_size=4, max_size=4))
def test_the_filter_is_scipys(numbers):
    forward, feedback = np.array([1, *numbers[:2]]), np.array([1, *numbers[2:]])
    expected = lfilter(forward, feedback, NOISE[:50], axis=0)
    assert filtered(NOISE[:50], forward, feedback) == pytest.approx(expected)


def test_ridge_gives_the_posterior_mean_and_the_marginal_likelihood():
    x, variances = NOISE[:30], np.array([0.5, 2.0])
    y = x @ [1.0, -2.0] + NOISE[30:60, 0]
    found = ridge(np.c_[x, y], Prior.of(variances), 0)
    covariance = x * variances @ x.T + np.eye(30)
    assert found.weights == pytest.approx(variances * (x.T @ np.linalg.solve(covariance, y)))
    noise = y @ np.linalg.solve(covariance, y) / 30
    density = multivariate_normal(cov=noise * covariance).logpdf(y)
    assert found.evidence == pytest.approx(density + 15 * (1 + np.log(2 * np.pi)))


def test_an_autoregression_has_the_mean_and_the_spread_of_theory():
    y = np.append(lfilter([1], [1, -0.8], NOISE[:, 0]), 3.0)
    found, leads = paths(Autoregression(), y, 8, count=4000), np.arange(1, 9)
    assert found.mean.ravel() == pytest.approx(3 * 0.8**leads, abs=0.25)
    spreads = found.measured.std(axis=1).ravel()
    assert spreads / spreads[0] == pytest.approx(np.sqrt((1 - 0.64**leads) / 0.36), rel=0.07)


def test_an_autoregression_finds_how_an_input_and_another_signal_act():
    u = NOISE[:510, 0]
    first = lfilter([0, 0, 0, 2], [1, -0.5], u) + 0.01 * NOISE[:510, 1]
    y = np.c_[first, lfilter([0, -1], [1, 0.3], first) + 0.01 * NOISE[510:1020, 1]]
    assert paths(Autoregression(), y[:500], 10, u).mean[0] == pytest.approx(y[500:], abs=0.06)


def test_a_moving_level_is_the_kalman_filter_of_a_noisy_walk():
    y, level = (0.3 * NOISE[:400, 0]).cumsum() + NOISE[:400, 1], 0.0
    gain = (np.sqrt(0.3**4 + 4 * 0.3**2) - 0.3**2) / 2
    for value in y:
        level += gain * (value - level)
    assert paths(MovingLevel(), y, 1).mean.item() == pytest.approx(level, abs=0.15)


def test_a_drift_and_a_season_go_on():
    truth = 0.5 * np.arange(126) + 3 * np.sin(np.arange(126) * np.pi / 6)
    mean = paths(MovingLevel((12.0,)), truth[:120] + 0.1 * NOISE[:120, 0], 6).mean
    assert mean.ravel() == pytest.approx(truth[120:], abs=0.15)


def test_a_damped_trend_follows_the_latest_slope_and_then_levels_off():
    y = np.abs(np.arange(-90.0, 30)) + 0.1 * NOISE[:120, 0]
    slopes = np.diff(paths(MovingLevel(damped=True), y, 300).mean.ravel())
    assert slopes[0] > 0.6 > 0.01 > slopes[-1] > 0


@pytest.mark.parametrize(
    ("learner", "error"),
    [
        (GaussianProcess(2, 1, 0.5, 1e-8), 1e-4),
        (KernelRegression(2, 3, False, (), 0.7), 0.05),
        (Analogues(2, 3, False, (), 0.7, True), 0.05),
    ],
)
def test_a_chaotic_map_is_learned(learner, error):
    y = logistic(603)
    assert paths(learner, y[:600], 3, count=4).mean.ravel() == pytest.approx(y[600:], abs=error)


def test_rare_events_keep_their_chance_and_their_sizes():
    y = (NOISE[:, 0] > 1.2816) * np.where(NOISE[:, 1] > 0, 2.0, 6.0)
    found = paths(RareEvents(), y, 50)
    assert found.mean == pytest.approx(0.4, rel=0.15)
    assert set(found.measured.ravel()) == {0, 2, 6}
    assert (found.measured > 0).mean() == pytest.approx(0.1, rel=0.15)


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda each: each.describe().kind)
def test_more_steps_leave_the_first_as_they_were(learner):
    short, long = (paths(learner, NOISE[:200], steps, count=6) for steps in (5, 30))
    assert long.measured[:, :, :5] == pytest.approx(short.measured)
    assert long.mean[:, :5] == pytest.approx(short.mean)


@pytest.mark.parametrize(
    ("periods", "rows"), [((), 500), ((12,), 60), ((24, 168), 2000), ((37,), 1000)]
)
def test_the_periods_in_coloured_noise_are_found(periods, rows):
    y = lfilter([1], [1, -0.7], NOISE[:rows, 0])
    for period in periods:
        y += 5 * np.sin(2 * np.pi * np.arange(rows) / period)
    assert find_periods(y[:, None], CUSTOMARY) == periods


def test_a_calendar_gives_its_own_periods():
    assert calendar_periods(30, "min") == (48, 336, 17532)
    assert calendar_periods(3, "month") == (4,)
    assert calendar_periods(1, "year") == ()


@given(st.integers(0, 200))
def test_a_recording_is_put_in_phase_with_another(start):
    cycle = NOISE[:12, :1][np.arange(260) % 12] + 0.1 * NOISE[:260, 1:]
    own = in_phase(Samples.of(cycle[start : start + 40]), [12.0], Samples.of(cycle[:120]))
    assert own.clock[0] % 12 == start % 12


@pytest.mark.parametrize("learner", LEARNERS[:5])
def test_settled_settings_still_learn_from_new_rows_as_fresh_ones_would(learner):
    y = lfilter([1], [1, -0.8], NOISE[:700, 0]) + 3 * np.sin(np.arange(700) * np.pi / 6)
    settled = learner.learned(Samples.of(y[:600, None])).settled()
    fresh, kept = (paths(each, y, 12).mean for each in (learner, settled))
    assert kept == pytest.approx(fresh, abs=0.1 * y.std())


def test_long_tables_of_waves_are_cosines_and_sines():
    clock, frequencies = np.arange(-70, 5000, 3), np.array([1 / 7, 1 / 365.25])
    angles = 2 * np.pi * clock[:, None] * frequencies
    expected = np.dstack([np.cos(angles), np.sin(angles)]).reshape(len(clock), -1)
    assert waves(clock, frequencies) == pytest.approx(expected, abs=1e-9)


def test_the_means_by_phase_keep_the_corners_of_a_working_week():
    hours = np.arange(168 * 7)
    truth = 10.0 * (hours % 24 > 7) * (hours % 24 < 17) * (hours % 168 < 120)
    y, errors = (truth + NOISE[: len(hours), 0])[:-168], []
    for by_phase in (False, True):
        mean = paths(Autoregression((24.0, 168.0), by_phase=by_phase), y, 168, count=2).mean
        errors.append(np.std(mean.ravel() - truth[-168:]))
    # The mean of six weeks would err by 0.41.
    assert errors[1] < 0.55 < errors[0]
