import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tauflow
from tauflow import MLP, DelayNetwork, RecurrentNetwork, extract_mode, free_run, merge, respond

WIDTHS = st.lists(st.integers(1, 6), min_size=1, max_size=5)
QUICK = settings(max_examples=15, deadline=None, derandomize=True)
INPUTS = np.random.default_rng(0).uniform(-10, 10, (300, 2))


def formula(mlp, u):
    return np.tanh((u @ mlp.layers.hidden.T + mlp.layers.bias) / 2) @ mlp.layers.readout.T


def with_mode(u, mode):
    return np.column_stack([u, np.broadcast_to(mode, len(u))])


@QUICK
@given(WIDTHS)
def test_merged_mlps_equal_each_one(widths):
    rng = np.random.default_rng(1)
    parts = [MLP(width, 2, 2, weights=rng.normal(size=5 * width)) for width in widths]
    modes = rng.integers(len(parts), size=300)
    expected = np.array([formula(parts[mode], u) for mode, u in zip(modes, INPUTS, strict=True)])
    found = respond(merge(parts), with_mode(INPUTS, modes))
    np.testing.assert_allclose(found, expected, atol=1e-12, rtol=0)


@QUICK
@given(WIDTHS, st.integers(0, 2))
def test_merged_recurrent_networks_equal_each_one(widths, lags):
    options = {"state_lags": lags, "input_lags": lags, "output_lags": lags}
    parts = [RecurrentNetwork(units, 2, 2, seed, **options) for seed, units in enumerate(widths)]
    for part in parts:
        part.matrices.D[:], part.matrices.offset[:] = 0.1, 0.3
    for mode, part in enumerate(parts):
        found = respond(merge(parts), with_mode(INPUTS, mode), before=[0, 0, mode])
        np.testing.assert_allclose(found, respond(part, INPUTS), atol=1e-12, rtol=0)


def test_a_chosen_group_starts_from_zero_and_the_previous_output():
    parts = [RecurrentNetwork(3, seed=seed, feedthrough=False) for seed in range(3)]
    u, modes = INPUTS[:, 0] / 5, np.random.default_rng(2).integers(3, size=60).repeat(5)
    x, y = np.zeros(3), [0.0]
    for t in range(299):
        m = parts[modes[t]].matrices
        x = x * (t > 0 and modes[t] == modes[t - 1])
        x = np.tanh(m.A[:, 0] @ x + m.B[:, 0, 0] * u[t] + m.E[:, 0, 0] * y[-1] + m.bias)
        y.append(m.C[0, 0] @ x)
    found = free_run(merge(parts), np.zeros((1, 12)), 299, inputs=with_mode(u, modes))
    np.testing.assert_allclose(found[:, 0], y[1:], atol=1e-12, rtol=0)


@pytest.mark.parametrize("dead_times", [[], [0.0, 1.5]])
def test_merged_delay_networks_equal_each_one(dead_times):
    parts = [DelayNetwork([2.5], 3 + seed, seed, input_delays=dead_times) for seed in range(2)]
    u, history = INPUTS[:30, : bool(dead_times)], np.linspace(-1, 1, 10)
    for mode, part in enumerate(parts):
        found = free_run(merge(parts), history, 20, inputs=with_mode(u, mode))
        expected = free_run(part, history, 20, inputs=u if dead_times else None)
        np.testing.assert_allclose(found, expected, atol=1e-12, rtol=0)


def test_a_small_shift_lets_the_groups_overlap():
    parts, u, v = [MLP(seed=0), MLP(seed=1)], INPUTS[:, :1] / 5, 0.3
    expected = 0
    for mode, (readout, hidden, bias, *_) in enumerate(part.layers for part in parts):
        shift = 0.5 * (v - mode)
        expected += (np.tanh((u @ hidden.T + bias + shift) / 2) - np.tanh(shift / 2)) @ readout[0]
    np.testing.assert_allclose(respond(merge(parts, r=0.5), with_mode(u, v)), expected, atol=1e-14)


@pytest.mark.parametrize("r", [None, 0.3])
@pytest.mark.parametrize(
    "build",
    [
        lambda n: MLP(n, 2, seed=n),
        lambda n: DelayNetwork([2.0], n, n),
        lambda n: RecurrentNetwork(n, seed=n, state_lags=1),
    ],
)
def test_each_mode_is_read_out_again(build, r):
    parts = [build(n) for n in (2, 4, 1)]
    for mode, part in enumerate(parts):
        found = extract_mode(merge(parts, r=r), mode)
        assert found.system == part.system
        np.testing.assert_allclose(found.weights, part.weights, atol=1e-13, rtol=0)


def test_what_cannot_be_merged_or_read_out_is_refused():
    through = RecurrentNetwork(2)
    through.matrices.D[:] = 1.0
    for attempt, message in [
        (lambda: merge([RecurrentNetwork(2), through]), "feedthrough=False"),
        (lambda: merge([MLP(), MLP(inputs=2)]), "differ in more"),
        (lambda: merge([tauflow.TDNN()]), "OperationalMap"),
        (lambda: merge([MLP()], r=0), "positive"),
        (lambda: extract_mode(MLP(inputs=2), 0), "separate modes"),
        (lambda: extract_mode(merge([MLP()]), 1), "from 0 to 0"),
    ]:
        with pytest.raises(tauflow.TauflowError, match=message):
            attempt()
