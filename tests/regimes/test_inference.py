import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

from tauflow.regimes import terms
from tauflow.regimes.chain import Chain
from tauflow.regimes.drift import smoothed
from tauflow.regimes.switching import Switching
from tauflow.training.samples import Samples


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 5), st.booleans())
def test_chain_agrees_with_a_sum_over_every_sequence(seed, size, rows, gated):
    rng = np.random.default_rng(seed)
    scores, driver = rng.standard_normal((rows, size, 2)), rng.uniform(-1, 1, rows)
    transitions, gate = rng.dirichlet(np.ones(size), size), rng.standard_normal((2, size)) * gated
    sequences, weights = np.array(list(itertools.product(range(size), repeat=rows))), []
    for sequence in sequences:
        weight = np.exp(scores[0, sequence[0], 0]) / size
        for t, (j, k) in enumerate(itertools.pairwise(sequence), 1):
            odds = transitions[j] * np.exp(gate[0] * driver[t] + gate[1] * driver[t] ** 2)
            weight *= odds[k] / odds.sum() * np.exp(scores[t, k, int(j != k)])
        weights.append(weight)
    shares = np.array(weights) / sum(weights)

    chain, position = Chain(transitions, gate if gated else None), np.arange(rows)
    beliefs = chain.beliefs(scores, position, driver)
    assert beliefs.log_likelihood == pytest.approx(np.log(sum(weights)))
    assert beliefs.probabilities == pytest.approx(np.tensordot(shares, np.eye(size)[sequences], 1))
    assert beliefs.changes[1:] == pytest.approx(shares @ (np.diff(sequences) != 0))
    assert (chain.labels(scores, position, driver) == sequences[shares.argmax()]).all()
    now = np.exp(scores[0, :, 0]) / np.exp(scores[0, :, 0]).sum()
    for t in range(1, rows):
        now = chain.advanced(now, scores[t], driver[t : t + 1])
    assert now == pytest.approx(beliefs.probabilities[-1])


def test_recordings_do_not_inform_each_other():
    scores = np.zeros((4, 2, 2))
    scores[1, 0] = 1e6
    beliefs = Chain(np.eye(2)).beliefs(scores, np.array([0, 1, 0, 1]))
    assert beliefs.probabilities[:, 0] == pytest.approx([1, 1, 0.5, 0.5])


def test_drawn_futures_follow_the_powers_of_the_transitions():
    transitions = np.array([[0.9, 0.1, 0.0], [0.0, 0.8, 0.2], [0.05, 0.05, 0.9]])
    regimes = Chain(transitions).futures(np.zeros(4000, int), 12, None, np.random.default_rng(0))
    expected = np.linalg.matrix_power(transitions, 12)[0]
    assert np.bincount(regimes[:, -1]) / 4000 == pytest.approx(expected, abs=0.025)


@given(st.integers(0, 999), st.integers(1, 8), st.floats(0.01, 1.0))
def test_context_smoother_agrees_with_gaussian_conditioning(seed, rows, step):
    rng, t = np.random.default_rng(seed), np.arange(rows)
    seen, precision = rng.standard_normal(rows), rng.uniform(0.1, 5, rows)
    prior, noise = 2 + step**2 * (1 + np.minimum.outer(t, t)), np.diag(1 / precision)
    gain = prior @ np.linalg.inv(prior + noise)
    path = smoothed(np.column_stack([precision, precision * seen]), t, step, (0.0, 2.0))
    assert path.mean == pytest.approx(gain @ seen)
    assert path.variance == pytest.approx(np.diag(prior - gain @ prior))
    with_drift, without = (multivariate_normal(cov=c).logpdf(seen) for c in (prior + noise, noise))
    assert path.gain == pytest.approx(with_drift - without)


@pytest.mark.parametrize("seed", range(5))
def test_a_stationary_series_has_one_regime(seed):
    y = lfilter([1], [1, -1.5, 0.7], np.random.default_rng(seed).standard_t(4, (600, 1)), axis=0)
    assert len(Switching.learned(Samples.of(y), 50, 0).experts) == 1


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_every_step_of_a_staircase_is_found(noise):
    y = np.repeat([0.0, 2, 1, 3, -1, 1], lengths := [60, 95, 70, 110, 55, 80])[:, None]
    samples = Samples.of(y + noise * np.random.default_rng(0).standard_normal(y.shape))
    labels = Switching.learned(samples, 50, 0).infer(samples)[0]
    assert (labels == np.repeat([0, 1, 2, 3, 4, 2], lengths)).all()


def test_a_constant_stretch_is_a_regime_and_long_series_are_scored_in_pieces(monkeypatch):
    y = lfilter([1], [1, -0.7], np.random.default_rng(0).standard_normal((900, 1)), axis=0)
    y[300:600] = 0.3
    switching = Switching.learned(samples := Samples.of(y), 50, 0)
    labels, beliefs = switching.infer(samples)
    assert np.flatnonzero(np.diff(labels)) + 1 == pytest.approx([300, 600], abs=1)
    monkeypatch.setattr(terms, "_ROWS_AT_ONCE", 70)
    assert switching.infer(samples)[1].probabilities == pytest.approx(beliefs.probabilities)
