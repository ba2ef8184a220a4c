import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tauflow
from tauflow.discovery.grouping import Grouping, grouped
from tauflow.errors import TauflowError

LINKS = {(4, 0, 29), (1, 3, 23)}  # Source, target and delay. Channel 2 is on its own.
OPTIONS = {"width": 0, "latent": False, "effort": 0.1, "max_delay": 40}


def network(rows, channels=5, links=LINKS):
    x = np.random.default_rng(0).standard_normal((rows, channels))
    for t in range(max((delay for *_, delay in links), default=1), rows):
        x[t] += 0.5 * x[t - 1]
        for source, target, delay in links:
            x[t, target] += 2 * x[t - delay, source]
    return x * 10.0 ** np.arange(channels) if channels == 5 else x


@pytest.fixture(scope="module")
def model():
    return tauflow.fit(network(500), **OPTIONS)


def test_the_scan_finds_the_links_of_twenty_channels_and_no_others():
    links = {(0, 7, 3), (7, 12, 40), (19, 2, 1), (5, 6, 15)}
    grouping = Grouping.of(tauflow.find_links(network(1000, 20, links)).findings, 20, 4)
    assert grouping.groups[:3] == ((0, 7, 12), (2, 19), (5, 6))
    assert len(grouping.groups) == 16
    assert not grouping.cut


def test_a_coupling_that_no_group_has_room_for_is_named():
    grouping = Grouping.of(
        tauflow.find_links(network(500, 3, {(0, 1, 4), (1, 2, 7)})).findings, 3, 2
    )
    assert grouping.groups == ((1, 2), (0,))
    assert "led by a to " in grouping.describe("abc")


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


def test_delays_and_noise_are_in_the_order_of_the_data(model):
    found = tauflow.find_delays(network(300), max_delay=40)
    assert model.channels == ((0, 4), (1, 3), (2,))
    for result in (model, found):
        rows = result.couplings
        delays = rows.set_index(["source", "target"]).delay
        assert [delays["x2", "x4"], delays["x5", "x1"]] == pytest.approx([23, 29], abs=0.1)
    assert "Couplings between groups are not modelled" in repr(model)
    assert model.process_noise == pytest.approx(10.0 ** np.arange(5), rel=0.3)


def test_a_link_between_groups_is_reported_and_saved(tmp_path):
    y = network(300, 3, {(0, 1, 4), (1, 2, 7)})
    tauflow.fit(y, jointly=2, **OPTIONS).save(tmp_path / "cut.tauflow")
    loaded = tauflow.load(tmp_path / "cut.tauflow")
    assert loaded.couplings.iloc[:, :3].to_numpy().tolist() == [["x1", "x2", 4], ["x2", "x3", 7]]
    assert "Between groups:\nDelay from x1 to x2: 4.0" in repr(loaded)


def test_each_group_forecasts_and_smooths_its_own_channels(model, tmp_path):
    y = network(600)[500:]
    y[[40, 98], [0, 3]] = np.nan
    model.save(tmp_path / "wide.tauflow")
    loaded = tauflow.load(tmp_path / "wide.tauflow")
    forecast, smooth = loaded.forecast(y, 4), loaded.smooth(y)
    for group, channels in zip(model.groups, map(list, model.channels), strict=True):
        own = y[:, channels]
        assert forecast.mean[:, channels] == pytest.approx(group.forecast(own, 4).mean, rel=1e-3)
        assert np.array_equal(smooth[:, channels], group.smooth(own))
    assert repr(loaded) == repr(model)
    assert set(loaded.table().group) == {0, 1, 2}


def test_a_backtest_shows_the_couplings_at_work(model):
    result = model.backtest(network(900), 1, start=500, origins=80)
    errors = [figures["model"] for figures in result.to_dict()["by_signal"].values()]
    # A driven channel's variance is (1 + 4 * 20 / 9) * 4 / 3, and a free one's is 4 / 3.
    assert errors == pytest.approx([0.275, 0.866, 0.866, 0.275, 0.866], rel=0.25)


def test_analyses_point_to_the_groups_and_jointly_is_obeyed(model):
    for analysis in (
        model.lyapunov,
        model.simulate,
        lambda: model.network,
        lambda: tauflow.equilibria(model),
    ):
        with pytest.raises(TauflowError, match=r"model\.groups"):
            analysis()
    assert type(tauflow.fit(network(60), jointly=5, delays=[], **OPTIONS)) is tauflow.Model
    with pytest.raises(TauflowError, match="jointly must be"):
        tauflow.fit(network(100), jointly=0)
