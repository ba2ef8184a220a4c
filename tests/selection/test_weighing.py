"""Weights from errors, and the choice among forecasters of a process whose law is known."""

import numpy as np
import pytest
from forecasters import Relaxing
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from tauflow.compose.extent import Extent
from tauflow.compose.weights import refreshed, relative, weighed
from tauflow.forecasters.autoregression import Autoregression
from tauflow.selection.judge import Judge
from tauflow.training.samples import Samples
from tauflow.training.split import Split

SQUARES = np.random.default_rng(0).standard_normal((40, 30)) ** 2
POLE = 0.95
NOISE = np.random.default_rng(1).normal(size=(8000, 1))
SAMPLES = Samples.of(lfilter([1], [1, -POLE], NOISE, axis=0))


def judge(horizon=1, samples=SAMPLES):
    return Judge.of([Relaxing()], Split.of(samples), Extent.of(samples), horizon, 0)


def verdict(*forecasters, **options):
    return judge(**options).verdict(forecasters, np.ones(len(forecasters)), Relaxing())


@given(st.floats(1e-6, 1e6), st.floats(0.1, 10))
def test_relative_errors_depend_on_neither_the_unit_nor_the_origins_tried(unit, factor):
    squares = unit * np.array([SQUARES, factor * SQUARES])
    squares[1, :25] = np.nan
    assert relative(squares, unit * SQUARES) / [[1], [factor]] == pytest.approx(1)


def test_each_lead_goes_to_the_member_that_is_better_there():
    growing = np.arange(1, 31) ** 2 / 25
    errors = relative(np.array([SQUARES, SQUARES * growing]), SQUARES)
    weights = weighed(errors, np.ones(2), np.full(30, 40))
    assert weights[1, 0] > 0.9 > 0.1 > weights[1, -1]


def test_with_few_origins_the_prior_decides_and_with_many_the_errors():
    errors, prior = np.array([[1.0, 1.0], [4.0, 4.0]]), np.array([1.0, 3.0])
    none, many = weighed(errors, prior, np.array([0, 1000]))[0]
    assert none == pytest.approx(0.25)
    assert many > 0.9


def test_new_errors_move_the_weights_as_far_as_there_are_many():
    weights, squares = np.full((2, 30), 0.5), np.array([SQUARES, 9 * SQUARES])
    few, many = (refreshed(weights, squares, new, 3000)[0, 0] for new in (2, 2000))
    assert 0.5 < few < 0.55
    assert many > 0.95


def test_the_true_law_wins_and_its_errors_are_those_of_theory():
    forecasters = Relaxing(-0.5), Relaxing(POLE), Relaxing(0.3)
    assert judge().weights(forecasters, np.ones(3))[1, 0] > 0.9
    scores = verdict(*forecasters)[0].scores
    assert scores["model"] == pytest.approx(np.sqrt(1 - POLE**2), rel=0.25)
    assert scores["linear"] == pytest.approx(1, rel=0.25)


def test_a_learner_is_tried_before_the_held_out_samples_too_and_never_sees_ahead():
    changed = Samples.of(np.where(np.arange(8000)[:, None] > 5000, NOISE, SAMPLES.states))
    first, second = (judge(samples=each) for each in (SAMPLES, changed))
    (fixed, before), (after,) = (
        first.trials([Relaxing(), Autoregression()]),
        second.trials([Autoregression()]),
    )
    assert first.rows[fixed.tried].min() >= 5999 > 4000 > first.rows[before.tried].min()
    early = first.rows <= 5000
    assert np.array_equal(before.means[early], after.means[early])


def test_the_reported_error_is_not_flattered_by_choosing():
    # Each member is perfect on one half of the held-out samples, and errs by 2 on the other.
    samples = Samples.of(np.where(np.arange(800) < 700, 1.0, -1.0)[:, None])
    found = verdict(Relaxing(level=1), Relaxing(level=-1), samples=samples)[0]
    assert found.model[0] * samples.states.std() == pytest.approx(2, rel=0.1)


def test_a_band_that_is_too_narrow_is_widened_and_an_honest_one_is_not():
    honest, narrow = (verdict(Relaxing(POLE, spread=spread)) for spread in (1.0, 0.25))
    assert honest[1] == pytest.approx(1, abs=0.25)
    assert 2.5 < narrow[1][0] < 4.5
    assert narrow[0].coverage == pytest.approx(0.3, abs=0.15)


def test_a_band_is_widened_lead_by_lead():
    widening = verdict(Relaxing(POLE), horizon=40)[1]
    assert widening[-1] / widening[0] > 1.5


def test_only_a_forecaster_that_stays_near_the_data_is_steady():
    assert [judge().steady(Relaxing(pole)) for pole in (1.03, 0.2)] == [False, True]
