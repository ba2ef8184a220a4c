"""One model of many signals, each driven by its own few sources."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_discrete_lyapunov

import tauflow
from tauflow.discovery.wide import grouped
from tauflow.errors import TauflowError
from tauflow.models.joint_network import JointNetwork
from tauflow.models.lag_network import ColumnTap, LagNetwork

CHAIN = {(4, 0, 9), (0, 1, 3), (1, 3, 6)}  # Source, target and lag. Channel 2 is on its own.
UNITS = 10.0 ** np.arange(5)
OPTIONS = {"width": 0, "latent": False, "effort": 0.1, "max_delay": 12}
RING = """a' = 0.2*e(t-21)/(1 + e(t-21)^10) - 0.1*a
b' = 0.2*a(t-17.5)/(1 + a(t-17.5)^10) - 0.1*b
c' = 0.2*b(t-26)/(1 + b(t-26)^10) - 0.1*c
d' = 0.2*c(t-19)/(1 + c(t-19)^10) - 0.1*d
e' = 0.2*d(t-23)/(1 + d(t-23)^10) - 0.1*e"""


def chain(rows):
    x = np.random.default_rng(0).standard_normal((rows, 5))
    for t in range(9, rows):
        x[t] += 0.5 * x[t - 1]
        for source, target, lag in CHAIN:
            x[t, target] += x[t - lag, source]
    return x * UNITS


def transition():
    """Return the chain's matrix on its last nine samples."""
    matrix = np.eye(45, k=-5)
    matrix[:5, :5] = 0.5 * np.eye(5)
    for source, target, lag in CHAIN:
        matrix[target, 5 * (lag - 1) + source] = 1
    return matrix


@pytest.fixture(scope="module")
def model():
    return tauflow.fit(chain(1500), **OPTIONS)


@given(st.integers(1, 12), st.integers(1, 5), st.integers(0, 99))
def test_groups_are_a_partition_that_no_coupling_could_extend(channels, most, seed):
    rng = np.random.default_rng(seed)
    strengths = rng.random((channels, channels)) * (rng.random((channels, channels)) < 0.2)
    groups = grouped(strengths, most)
    assert sorted(sum(groups, ())) == list(range(channels))
    for one in groups:
        assert len(one) <= most
        for other in set(groups) - {one}:
            assert len(one + other) > most or not strengths[np.ix_(one, other)].any()


def test_the_parts_are_stepped_together_as_a_plain_loop_steps_them():
    rng = np.random.default_rng(0)
    seen, straight = (ColumnTap(0), ColumnTap(2, 0, 0)), (ColumnTap(1, 1), ColumnTap(3))
    parts = [
        LagNetwork(2, 2, seen, straight, 3, delays=[2.0]),
        LagNetwork(1, 1, (ColumnTap(1, 0, 0), ColumnTap(0)), (), 2, delays=[3.0]),
    ]
    parts = [part.with_parameters(0.4 * rng.normal(size=len(part.weights))) for part in parts]
    joint = JointNetwork(tuple(parts), ((0, 2), (1,)), ((1, 3), (2,)), 1)

    def field(part, taps):
        readout, hidden, bias, linear, offset = part.layers
        return readout @ np.tanh((hidden @ taps[:2] + bias) / 2) + linear @ taps + offset

    x, u = rng.normal(size=(24, 3)), rng.normal(size=24)
    for t in range(3, 23):
        x[t + 1, [0, 2]] = field(parts[0], [x[t, 0], x[t - 2, 1], x[t - 1, 2], u[t]])
        x[t + 1, 1] = field(parts[1], [x[t - 3, 2], x[t, 1]])[0]
    for network in (joint, joint.with_parameters(joint.weights)):
        assert tauflow.free_run(network, x[:4], 20, inputs=u) == pytest.approx(x[4:])


def test_delays_and_noise_are_in_the_order_of_the_data(model):
    assert {(c.source, c.target, c.delay) for c in model.discovery.links} == CHAIN
    assert model.process_noise == pytest.approx(UNITS, rel=0.1)
    rows = model.table().query("signal == 'x2'")
    assert rows.reads.iloc[0] == "x2, x1"
    assert rows.share.sum() == pytest.approx(1)


def test_forecasts_follow_a_chain_of_links_and_their_bands_its_noise(model):
    y, matrix = chain(1600), transition()
    state, covariance, means, spreads = (y / UNITS)[:-10:-1].ravel(), np.zeros((45, 45)), [], []
    for _ in range(14):
        state, covariance = matrix @ state, matrix @ covariance @ matrix.T
        covariance[:5, :5] += np.eye(5)
        means.append(state[:5] * UNITS)
        spreads.append(np.sqrt(np.diag(covariance))[:5] * UNITS)
    forecast = model.forecast(y, 14)
    assert np.sqrt(np.mean(((forecast.mean - means) / spreads) ** 2)) < 0.25
    widths = (forecast.upper - forecast.lower) / (3.29 * np.array(spreads))
    assert widths.mean(axis=0) == pytest.approx(1.05, abs=0.2)


def test_drawn_paths_move_together_along_the_links(model):
    paths, noise = model.sample(chain(1600), 40, 600), np.diag(np.arange(45) < 5).astype(float)
    covariance = solve_discrete_lyapunov(transition(), noise)
    expected = covariance[1, 15] / np.sqrt(covariance[1, 1] * covariance[0, 0])
    assert np.corrcoef(paths[:, -1, 1], paths[:, -4, 0])[0, 1] == pytest.approx(expected, abs=0.08)
    assert abs(np.corrcoef(paths[:, -1, 1], paths[:, -1, 2])[0, 1]) < 0.15


def test_a_saved_model_fills_a_gap_from_the_signals_sources(model, tmp_path):
    y = chain(1700)[1500:]
    gappy = y.copy()
    gappy[100:130, 3] = np.nan
    model.save(tmp_path / "wide.tauflow")
    loaded = tauflow.load(tmp_path / "wide.tauflow")
    assert repr(loaded) == repr(model)
    assert np.array_equal(loaded.forecast(gappy, 3).upper, model.forecast(gappy, 3).upper)
    assert (loaded.smooth(gappy) - y)[100:130, 3].std() < 0.3 * y[:, 3].std()


def test_an_update_learns_a_changed_gain(model):
    y = chain(4000)
    y[1500:, 3] += 1.0 * UNITS[3] / UNITS[1] * (y[1494:-6, 1] - y[1494:-6, 1].mean())
    errors = [
        each.backtest(y, 1, start=3500, origins=40).to_dict()["by_signal"]["x4"]["model"]
        for each in (model, model.update(y[:3500]))
    ]
    assert errors[1] < 0.7 * errors[0]


def test_a_signal_that_its_own_season_explains_is_forecast_by_that():
    y = chain(500) / UNITS
    y[:, 2] = 0.1 * y[:, 2] + np.resize(np.abs(np.arange(50) - 15.0) ** 0.5, 500)
    model = tauflow.fit(y[:450], effort=0.1, max_delay=12)
    assert np.abs(model.forecast(y[:450], 50).mean - y[450:])[:, 2].mean() < 0.2 * y[:, 2].std()


def test_inputs_drive_the_signals_that_they_are_linked_to():
    y = chain(700) / UNITS
    table = pd.DataFrame(y[:600], columns=["a", "b", "c", "d", "u"])
    model = tauflow.fit(table, inputs="u", jointly=3, **OPTIONS)
    assert model.input_delays == pytest.approx([8], abs=0.2)
    raised, usual = (model.forecast(table, 60, np.full(60, u)).mean[-1] for u in (1.0, 0.0))
    assert raised - usual == pytest.approx([2, 4, 0, 8], rel=0.25, abs=0.01)


def test_a_chaotic_ring_is_forecast_simulated_and_measured(tmp_path):
    ring, rng = tauflow.Equations(RING), np.random.default_rng(0)
    x = ring.simulate([0.5, 0.8, 1.1, 1.3, 0.9], 1000 + np.arange(1260.0))
    y = x + 0.03 * x.std(axis=0) * rng.normal(size=x.shape)
    model = tauflow.fit(y[:1200], effort=0.3)
    assert model.delays == pytest.approx([17.5, 19, 21, 23, 26], abs=0.3)
    assert (model.forecast(y[:1200], 60).mean - x[1200:]).std() < 0.06 * x.std()
    assert (model.simulate(times=np.arange(1.0, 61)) - x[1200:]).std() < 0.06 * x.std()
    assert (model.smooth(y) - x)[60:].std() < 0.5 * (y - x).std()
    found, truth = model.lyapunov(1), ring.lyapunov(1, history=x[0])
    assert found.verdict == "chaotic"
    assert found.exponents == pytest.approx(truth.exponents, rel=0.25)


@pytest.mark.slow
def test_the_variables_of_an_ordinary_equation_stay_together():
    x = tauflow.systems.lorenz().generate(1600, 0.03, noise=0.03)
    model = tauflow.fit(np.c_[x[:800], x[800:]][:, [0, 3, 1, 4, 2, 5]], effort=0.1)
    assert set(model.network.targets) == {(0, 2, 4), (1, 3, 5)}
    assert model.validation.model[5] < 0.1


def test_the_linear_analyses_see_the_whole_network(model):
    (rest,) = tauflow.equilibria(model)
    assert rest.stable
    gains = np.abs(np.linalg.eigvals(transition())).max()
    assert model.lyapunov(1).exponents == pytest.approx([np.log(gains)], abs=0.45)


def test_jointly_is_obeyed():
    assert type(tauflow.fit(chain(60), jointly=5, delays=[], **OPTIONS)) is tauflow.Model
    with pytest.raises(TauflowError, match="jointly must be"):
        tauflow.fit(chain(100), jointly=0)


def test_a_given_delay_is_reported_for_the_links_that_read_it():
    links = tauflow.fit(chain(200), delays=[6], **OPTIONS).discovery.links
    assert {link[:3] for link in links} == {(k, k, 6) for k in range(5)} | {
        (source, target, 6) for source, target, _ in CHAIN
    }
