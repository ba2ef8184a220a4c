"""Shares from errors, and the choice among forecasters of a process whose law is known."""

import numpy as np
import pytest
from forecasters import Relaxing
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from tauflow.compose.extent import Extent
from tauflow.forecasters.forecaster import Description
from tauflow.selection.judge import Judge
from tauflow.selection.shares import Sharing, largest, merits
from tauflow.training.samples import Samples
from tauflow.training.split import Split

NOISE = np.random.default_rng(0).standard_normal((3, 40, 5, 1))
POLE = 0.95
SAMPLES = Samples.of(lfilter([1], [1, -POLE], np.random.default_rng(1).normal(size=8000))[:, None])


def select(*forecasters, prior=None, horizon=1):
    judge = Judge(forecasters, Split.of(SAMPLES), Extent.of(SAMPLES), horizon, 0)
    prior = np.ones(len(forecasters)) if prior is None else np.array(prior)
    return judge.select(forecasters, Relaxing(), prior)


def test_twice_the_error_has_a_sixteenth_of_the_merit_times_its_prior():
    errors = NOISE[:1] * np.array([1, 2, 2])[:, None, None, None]
    assert merits(errors, np.array([1, 1, 0.5])) == pytest.approx([1, 1 / 16, 1 / 32])


@given(st.integers(1, 40), st.integers(0, 99), st.booleans())
def test_shares_add_up_and_depend_on_neither_the_unit_nor_the_order(count, seed, plant):
    rng = np.random.default_rng(seed)
    errors = rng.standard_normal((count, 9, 4, 2)) * rng.uniform(1, 3, (count, 1, 1, 1))
    sharing, order = Sharing(np.ones(count), 0, plant), rng.permutation(count)
    shares = sharing.shares(errors)
    assert shares.sum() == pytest.approx(1)
    assert 0 < np.count_nonzero(shares) <= 20
    assert sharing.shares(1e3 * errors[order]) == pytest.approx(shares[order])


def test_of_equal_members_the_one_that_is_no_copy_gains():
    unit = NOISE / np.sqrt((NOISE**2).mean(axis=1, keepdims=True))
    shares = Sharing(np.ones(3), 0, plant=False).shares(unit[[0, 0, 1]])
    assert shares[2] > 1 / 3 + 0.02


def test_the_smallest_weights_are_dropped():
    assert largest(np.array([3, 0.001, 1, 0.5]), 3) == pytest.approx([6 / 9, 0, 2 / 9, 1 / 9])


def test_the_reported_error_is_not_flattered_by_choosing():
    # Each member is perfect on one half of the origins, and errs by 1 on the other.
    errors = np.kron(np.eye(2), np.ones(10))[:, :, None, None]
    honest = Sharing(np.ones(2), 0, plant=False).honest_errors(errors, np.ones((2, 20)))
    assert honest == pytest.approx(1)


def test_the_true_law_wins_and_its_errors_are_those_of_theory():
    selection = select(Relaxing(-0.5), Relaxing(POLE), Relaxing(0.3))
    assert selection.leader == 1
    assert selection.shares[1] > 0.9
    scores = selection.validation.scores
    assert scores["model"] == pytest.approx(np.sqrt(1 - POLE**2), rel=0.25)
    assert scores["linear"] == pytest.approx(1, rel=0.25)


def test_the_prior_decides_between_equals():
    shares = select(Relaxing(POLE), Relaxing(POLE), prior=[0.1, 1]).shares
    assert shares == pytest.approx([0.068, 0.932], abs=0.01)


def test_a_band_that_is_too_narrow_is_widened_and_an_honest_one_is_not():
    honest, narrow = (select(Relaxing(POLE, spread=spread)) for spread in (1.0, 0.25))
    assert honest.widening == pytest.approx(1, abs=0.2)
    assert 2.5 < narrow.widening < 4.5
    assert narrow.validation.coverage == pytest.approx(0.3, abs=0.15)


def test_long_runs_keep_a_member_although_the_best_one_strays():
    selection = select(Relaxing(1.03), Relaxing(0.2))
    assert selection.steady.tolist() == [False, True]
    assert selection.leader == 1
    assert 0.15 <= selection.shares[1] < 0.25


def test_the_leader_has_no_hidden_states_if_that_can_be():
    hiding = Relaxing(POLE, description=Description("hiding", hidden_states=1))
    selection = select(hiding, Relaxing(0.2))
    assert selection.leader == 1
    assert 0 < selection.shares[1] < 0.05
