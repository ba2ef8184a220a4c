import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

import tauflow
from tauflow.cli import main
from tauflow.discovery.links.agreement import agreed
from tauflow.discovery.links.features import Features
from tauflow.discovery.links.findings import Finding
from tauflow.discovery.links.regression import Regression, Target
from tauflow.discovery.links.screen import Screen
from tauflow.discovery.links.search import Survey
from tauflow.discovery.links.terms import Term
from tauflow.discovery.proposals import Link
from tauflow.errors import DataError, TauflowError

CHAIN = {(0, 1): 4, (1, 2): 1, (2, 3): 7, (0, 4): 2}


def driven(drive, rows=800, size=5, seed=0):
    """Each signal keeps half of its last value. ``drive(x, t)`` adds to row ``t``."""
    x = np.random.default_rng(seed).standard_normal((rows + 50, size))
    for t in range(20, len(x)):
        x[t] += 0.5 * x[t - 1]
        drive(x, t)
    return x[50:]


def chain(**options):
    def drive(x, t):
        for (source, target), lag in CHAIN.items():
            x[t, target] += 0.6 * x[t - lag, source]

    return driven(drive, **options)


def lags(found):
    rows = [row for row in found.table().itertuples() if row.directed]
    assert len({(row.source, row.target) for row in rows}) == len(rows)
    return {(int(row.source[1:]) - 1, int(row.target[1:]) - 1): row.delay for row in rows}


def test_a_noisier_copy_of_a_driver_does_not_take_its_link():
    rng = np.random.default_rng(0)
    driver = lfilter([1], [1, -0.9], rng.standard_normal(1220))
    x = np.c_[driver[20:], driver[17:-3], driver[11:-9]]
    table = tauflow.find_links(x + [0.2, 0.5, 0.5] * rng.standard_normal(x.shape)).table()
    assert table[["source", "target"]].values.tolist() == [["x1", "x2"], ["x1", "x3"]]
    assert list(table.delay) == pytest.approx([3, 9], abs=0.3)


def test_chains_and_common_drivers_make_no_false_links():
    found = tauflow.find_links(chain(rows=3000), dt=0.5)
    assert lags(found) == {pair: lag / 2 for pair, lag in CHAIN.items()}
    table = found.table()
    assert (table.sign == 1).all()
    assert (table.p_value < 1e-12).all()
    # Given x2's last values, x1 has a variance a little under its own 4 / 3.
    assert table.strength[0] == pytest.approx(np.sqrt(0.48 / 1.48), abs=0.04)
    ranked = np.argsort(-found.scores, axis=None)[: len(CHAIN)]
    assert {divmod(k, 5) for k in ranked.tolist()} == set(CHAIN)


def test_curves_products_and_two_lags_of_a_pair_are_found():
    def drive(x, t):
        x[t, 1] += np.cos(2 * x[t - 3, 0]) * 1.2
        x[t, 2] += 0.6 * x[t - 2, 3] * x[t - 6, 4]
        x[t, 4] -= 0.5 * (x[t - 5, 0] + x[t - 11, 0])

    table = tauflow.find_links(driven(drive, rows=1500)).table()
    assert table[["source", "target", "delay", "sign"]].to_numpy().tolist() == [
        ["x1", "x2", 3, 0],
        ["x1", "x5", 5, -1],
        ["x1", "x5", 11, -1],
        ["x4", "x3", 2, 0],
        ["x5", "x3", 6, 0],
    ]


@pytest.mark.parametrize(
    "damage",
    ["noise", "gaps", "recordings", "outliers", "season", "slow", "jump", "levels", "sums"],
)
def test_damage_leaves_the_links_as_they_are(damage):
    x, rng = chain(rows=3000), np.random.default_rng(1)
    data = {
        "noise": x + 0.4 * x.std(axis=0) * rng.standard_normal(x.shape),
        "gaps": np.where(rng.random(x.shape) < 0.2, np.nan, x),
        "recordings": list(rng.permutation(x.reshape(30, 100, 5))),
        "slow": x + 3 * np.sin(np.arange(3000)[:, None] / 220 + np.arange(5)),
        "jump": x + 6 * (np.arange(3000)[:, None] > 1200),
        "levels": [x[:1000], x[1000:] + 20],
        "sums": x.cumsum(axis=0),
        "outliers": x + 30 * (rng.random(x.shape) < 0.005),
        "season": x + 3 * np.sin(np.arange(3000)[:, None] / 24 * 2 * np.pi + np.arange(5)),
    }
    assert lags(tauflow.find_links(data[damage])) == pytest.approx(CHAIN, abs=0.4)


def test_a_short_loop_has_its_own_lags():
    def drive(x, t):
        x[t] += -0.35 * x[t - 11, 1], 0.4 * x[t - 5, 0]

    found = [tauflow.find_links(driven(drive, 400, 2, seed)).table() for seed in range(10)]
    assert sum(table.delay.round().tolist() == [5, 11] for table in found) >= 8


def test_few_sets_of_separate_signals_get_a_link():
    noise = np.random.default_rng(0).standard_t(3, (40, 300, 5))
    sets = lfilter([1], [1, -0.8], noise, axis=1)
    assert sum(len(tauflow.find_links(x).findings) > 0 for x in sets) <= 4
    assert sum(len(tauflow.find_links(x, false_rate=0.99).findings) > 0 for x in sets[:20]) > 4


def test_what_acts_within_a_sample_is_undirected():
    def drive(x, t):
        x[t, 1] += 0.6 * x[t - 3, 0]
        x[t, 2] -= 0.7 * x[t, 1]

    found = tauflow.find_links(driven(drive, rows=2000))
    assert lags(found) == {(0, 1): 3}
    both = found.table().query("not directed")
    assert both[["source", "target", "delay", "sign"]].to_numpy().tolist() == [
        ["x2", "x3", 0, -1],
        ["x3", "x2", 0, -1],
    ]
    assert both.strength.tolist() == pytest.approx([0.7 / np.hypot(1, 0.7)] * 2, abs=0.04)


def test_an_equations_delays_lie_between_samples():
    delays = np.array([17.3, 21.0, 24.6, 19.8, 28.5])
    rates = (
        f"x{k}' = 0.2*x{(k - 1) % 5}(t - {d})/(1 + x{(k - 1) % 5}(t - {d})^10) - 0.1*x{k}"
        for k, d in enumerate(delays)
    )
    y = tauflow.Equations("; ".join(rates)).simulate(np.linspace(0.6, 1.3, 5), np.arange(900, 2400))
    noisy = y + 0.05 * y.std() * np.random.default_rng(0).standard_normal(y.shape)
    truth = {((k - 1) % 5, k): delay for k, delay in enumerate(delays)}
    assert lags(tauflow.find_links(noisy)) == pytest.approx(truth, abs=0.2)


def test_an_ordinary_equation_has_links_but_no_delays():
    def lorenz_96(t, x):
        return (np.roll(x, -1) - np.roll(x, 2)) * np.roll(x, 1) - x + 8

    times = 20 + np.arange(1500) / 20
    y = solve_ivp(lorenz_96, (0, 95), 8 + np.arange(6) / 10, t_eval=times, rtol=1e-6).y.T
    y += 0.1 * y.std() * np.random.default_rng(0).standard_normal(y.shape)
    pairs = {f.link[:2] for f in tauflow.find_links(y).findings if f.directed}
    assert pairs == {((k + step) % 6, k) for k in range(6) for step in (-2, -1, 1)}
    assert tauflow.find_delays(y).verdict == "none"


def test_inputs_are_sources_only_and_have_dead_times():
    x = chain()
    table = tauflow.find_links(x[:, [0, 2, 3, 4]], inputs=x[:, 1], jointly=1).table()
    assert "u" not in set(table.target)
    # A held input acts over the step after it, so that a lag of one sample is no dead time.
    assert table.query("source == 'u'").delay.tolist() == pytest.approx([0], abs=0.2)


@pytest.mark.parametrize("size", [3, 5])
def test_links_delays_and_the_fit_agree(size):
    x = chain(rows=300)[:, :size]
    links = tauflow.find_links(x, max_delay=10).table()
    delayed = links[links.delay > 1.5].iloc[:, :3].reset_index(drop=True)
    assert len(delayed) == {3: 1, 5: 3}[size]
    model = tauflow.fit(x, max_delay=10, width=0, effort=0.1)
    for found in (tauflow.find_delays(x, max_delay=10), model):
        pd.testing.assert_frame_equal(found.couplings.iloc[:, :3], delayed, atol=0.1)


@settings(max_examples=5)
@given(st.permutations(range(5)), st.floats(1e-6, 1e6), st.floats(-100, 100))
def test_the_order_and_units_of_the_signals_do_not_matter(order, scale, level):
    moved = {(order.index(a), order.index(b)): lag for (a, b), lag in CHAIN.items()}
    assert lags(tauflow.find_links(scale * (chain()[:, order] + level))) == moved


def test_columns_that_cannot_be_told_apart_are_named():
    table = pd.DataFrame(chain(rows=100), columns=list("abcde"))
    with pytest.raises(DataError, match="'b' and 'f' are the same"):
        tauflow.find_links(table.assign(f=32 + 1.8 * table.b))
    with pytest.raises(DataError, match="'f' is constant"):
        tauflow.find_links(table.assign(f=1.0))
    with pytest.raises(DataError, match="'f' is constant"):
        tauflow.find_links(table.assign(f=1.0), inputs="f")
    with pytest.raises(DataError, match="One of 'a', 'c', 'f' follows from the others"):
        tauflow.find_links(table.assign(f=table.a + table.c))
    with pytest.raises(DataError, match="40 samples cannot tell the links among 60 columns"):
        tauflow.find_links(np.random.default_rng(0).random((40, 60)))
    with pytest.raises(DataError, match="'x1' has too few values"):
        tauflow.find_links(list(chain(rows=100).reshape(25, 4, 5)))
    with pytest.raises(TauflowError, match="false_rate must lie between 0 and 1"):
        tauflow.find_links(table, false_rate=5)


def test_the_command_prints_writes_and_draws(tmp_path):
    file, table, picture = (str(tmp_path / name) for name in ("x.csv", "links.csv", "links.png"))
    pd.DataFrame(chain(), columns=["a", "$b_", "c", "d", "e"]).to_csv(file, index=False)
    result = CliRunner().invoke(main, ["links", file, "-o", table, "--plot", picture])
    assert "c raises d after 7.0" in result.output
    assert pd.read_csv(table).delay.tolist() == [4, 2, 1, 7]
    assert (tmp_path / "links.png").read_bytes().startswith(b"\x89PNG")
    facts = json.loads(CliRunner().invoke(main, ["links", file, "--json"]).stdout)
    assert [link["target"] for link in facts["links"]] == ["$b_", "e", "c", "d"]


def features_of(x, longest=20):
    none = np.empty((0, len(x)))
    return Features(x, np.ones(x.shape, bool), np.arange(len(x)), x.shape[1], longest, none)


def test_a_regression_is_least_squares_on_filtered_columns():
    x = chain(rows=200)
    x = (x - x.mean(axis=0)) / x.std(axis=0)
    fit = Regression(Target(features_of(x), 1), [Term(0, 4.25)], 0.6)
    columns = [0.75 * x[1:-4, 0] + 0.25 * x[:-5, 0], *(x[5 - k : -k, 1] for k in range(1, 5))]
    *design, goal = lfilter([1], [1, -0.6], [*columns, np.ones(195), x[5:, 1]])
    solution = np.linalg.lstsq(np.transpose(design), goal)[0]
    assert fit.coefficients == pytest.approx(solution, abs=1e-5)
    assert fit.predictions()[5:] == pytest.approx(x[5:, 1] - goal + solution @ design, abs=1e-4)


@given(st.integers(40, 400), st.integers(1, 30))
def test_the_screen_is_a_cross_correlation(rows, longest):
    rng = np.random.default_rng(rows)
    table, series = rng.standard_normal((2, 4, rows)).astype(np.float32), rng.standard_normal(rows)
    found = Screen(table, longest).products(series[None], slice(None))[3, 0, 1, : longest + 1]
    wanted = [series[lag:] @ table[1, 3, : rows - lag] for lag in range(longest + 1)]
    assert found == pytest.approx(wanted, abs=1e-3)


def _beside_a_map(rng, delays):
    x = list(rng.uniform(0.2, 0.9, 5))
    while len(x) < 500:
        x.append(3.8 * x[-5] * (1 - x[-5]))
    flows = [tauflow.systems.mackey_glass(tau=tau).generate(500) for tau in delays]
    clean = np.column_stack([x, *flows])
    return clean + 0.03 * clean.std(axis=0) * rng.standard_normal(clean.shape)


@pytest.mark.parametrize("delays", [[17.0], [17.3, 19.3, 21.3, 23.3]])
@pytest.mark.slow
def test_a_map_and_equations_side_by_side_each_keep_their_own_delay(delays):
    found = tauflow.find_delays(_beside_a_map(np.random.default_rng(1), delays))
    assert list(found.delays) == pytest.approx([5, *delays], abs=0.2)


def test_a_faint_link_that_the_equation_does_not_need_gets_no_lag():
    own = [Link(0, 0, 17.0, 0.01), Link(1, 1, 23.0, 0.01)]
    faint, strong = Finding(Link(0, 1, 32.8, 0.7), 0.2), Finding(Link(1, 0, 9.0, 0.1), 0.8)
    second = Finding(Link(1, 0, 30.0, 0.3), 0.5)
    survey = Survey([faint, second, strong], np.zeros((2, 2)), lawful=True)
    across = [f for f in agreed(survey, own, decisive=True) if f.link.source != f.link.target]
    assert [(f.link.delay, f.delayed) for f in across] == [(0.0, False), (9.0, True)]


def test_working_hours_make_no_links_and_hide_none():
    hours = np.arange(850)[:, None]
    x = 8.0 * ((hours - [8, 10, 7]) % 24 < 10) * (hours % 168 < 120)
    x += np.random.default_rng(0).standard_normal(x.shape)
    assert tauflow.find_links(x).table().empty
    x[5:, 1] += 0.5 * x[:-5, 0]
    assert lags(tauflow.find_links(x)) == pytest.approx({(0, 1): 5}, abs=0.3)


def test_a_square_is_not_read_as_a_product_with_a_close_copy():
    shocks, *noises = np.random.default_rng(0).standard_normal((3, 800))
    driver = lfilter([1], [1, -0.95], shocks)
    followers = np.c_[np.roll(driver, 3), np.roll(driver, 8) ** 2 / 5] + 0.3 * np.transpose(noises)
    found = tauflow.find_links(np.c_[driver, followers][8:])
    assert lags(found) == pytest.approx({(0, 1): 3, (0, 2): 8}, abs=0.3)
