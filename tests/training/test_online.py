import tracemalloc

import numpy as np
import pytest
from gradients import smooth_series
from hypothesis import given
from hypothesis import strategies as st
from oracles import general_mackey_glass

from tauflow import (
    TDNN,
    DelayNetwork,
    DivergenceError,
    KleinfeldNetwork,
    OnlineLearner,
    TauflowError,
    WindowCost,
    free_run,
)


def gain_of(network, stream):
    """Fit ``x' = gain * f(x(t - 17)) - 0.1 x`` to the network's rates along a stream."""
    now, past = stream[17:], stream[:-17]
    readout, hidden, bias, *_ = network.layers
    rates = readout[0] @ np.tanh((hidden @ [now, past] + bias[:, None]) / 2)
    feedback = past / (1 + past**10)
    return (rates + 0.1 * now) @ feedback / (feedback @ feedback)


def test_it_tracks_a_slowly_changing_mackey_glass_gain():
    gains = np.interp(np.arange(24_000), [4000, 14_000, 24_000], [0.2, 0.25, 0.2])
    stream = general_mackey_glass(len(gains), gains, per_sample=4)
    stream += np.random.default_rng(0).normal(0, 0.002, len(stream))
    learner = OnlineLearner(DelayNetwork([17.0], 5), window=5, memory=300)
    tracked = []
    for chunk in stream.reshape(-1, 1000):
        learner.feed(chunk)
        tracked.append(gain_of(learner.network, chunk))
    np.testing.assert_allclose(tracked[3:], gains[999::1000][3:], rtol=0.01)


@given(cuts=st.lists(st.integers(0, 120), max_size=8), window=st.sampled_from([1, 4, 15]))
def test_chunks_change_no_bit(cuts, window):
    network = KleinfeldNetwork(3, [1.3], visible=2, inputs=1)
    y, u = smooth_series(120, 2, 0), smooth_series(120, 1, 1)
    y[[0, 3, 50, 51], 0] = np.nan
    whole, parts, singly = (OnlineLearner(network, 0.25, window) for _ in range(3))
    expected = whole.feed(y, u)
    pieces = zip(np.split(y, sorted(cuts)), np.split(u, sorted(cuts)), strict=True)
    for learner, calls in [(parts, pieces), (singly, zip(y, u[:, 0], strict=True))]:
        np.testing.assert_array_equal(np.vstack([learner.feed(*call) for call in calls]), expected)
        np.testing.assert_array_equal(learner.network.weights, whole.network.weights)
    assert np.isfinite(expected[20:]).all()


@pytest.mark.parametrize(
    ("network", "window"),
    [(DelayNetwork([2.0]), 7), (TDNN(5), 7), (KleinfeldNetwork(3, [2.0], visible=1), 1)],
)
def test_small_steps_add_up_to_the_offline_gradient(network, window):
    y, rate = smooth_series(75, 1, 0), 1e-7
    if window == 1:
        # With the last sample alone measured, the sensitivities must outlive 70 updates.
        y[5:-1], network.synapses.leak[:] = np.nan, 0.1
    learner = OnlineLearner(network, 0.5, window, "euler", rate=rate)
    learner.feed(y)
    cost = WindowCost(network, y, 0.5, 70 if window == 1 else 7, "euler", history_knots=0)
    gradient = cost.value_and_gradient(network.weights)[1]
    moved = (network.weights - learner.network.weights) / rate
    np.testing.assert_allclose(moved, gradient, atol=1e-3 * np.abs(gradient).max())


def test_it_learns_through_a_hidden_unit_and_gaps():
    truth = KleinfeldNetwork(2, [1.0], seed=3, visible=1, inputs=1)
    truth.weights[2:] *= 3
    rng = np.random.default_rng(0)
    u = rng.normal(0, 2, 402).repeat(10)
    y = free_run(truth, np.zeros((20, 2)), 4000, 0.1, inputs=u)[:, 0]
    learner = OnlineLearner(KleinfeldNetwork(2, [1.0], visible=1, inputs=1), 0.1, 10, memory=500)
    predicted = learner.feed(np.where(rng.random(4000) < 0.1, np.nan, y), u[20:])[:, 0]
    assert (predicted - y[: len(predicted)])[-500:].std() < 0.01 * y.std()


def test_memory_does_not_grow():
    learner = OnlineLearner(KleinfeldNetwork(2, [1.0], visible=1), 0.1)
    chunk = smooth_series(1000, 1, 0)
    learner.feed(chunk)
    tracemalloc.start()
    for _ in range(30):
        learner.feed(chunk)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < 30 * chunk.nbytes / 8  # Less than a byte for each sample.


def test_divergence_raises_and_keeps_the_weights():
    network = KleinfeldNetwork(1, weights=[-1e3, 0.0])
    learner = OnlineLearner(network, window=200)
    with pytest.raises(DivergenceError):
        learner.feed(np.ones(300))
    np.testing.assert_array_equal(learner.network.weights, network.weights)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda net: OnlineLearner(net, memory=3), "at least the window"),
        (lambda net: OnlineLearner(net, rate=-1), "positive"),
        (lambda net: OnlineLearner(KleinfeldNetwork(101)), "at most 10000"),
        (lambda net: OnlineLearner(net).feed(1.0), "has 1 inputs"),
        (lambda net: OnlineLearner(net).feed(np.ones((4, 2)), np.ones(4)), "1 columns"),
        (lambda net: OnlineLearner(net).feed([1.0, 2.0], 1.0), "needs 2 rows"),
        (lambda net: OnlineLearner(net).feed(1.0, np.nan), "nothing missing"),
        (lambda net: OnlineLearner(net).feed(np.inf, 1.0), "infinite"),
        (lambda net: OnlineLearner(net).feed("high", 1.0), "real numbers"),
    ],
)
def test_bad_requests_name_their_cause(make, words):
    with pytest.raises(TauflowError, match=words):
        make(DelayNetwork([1.0], inputs=1))
