"""Forecasters of forecasters, around members whose futures are known."""

import numpy as np
import pytest
from forecasters import Relaxing
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.stats import norm

from tauflow import DataError, DivergenceError
from tauflow.compose.extent import Extent
from tauflow.compose.grouped import Grouped
from tauflow.compose.member import Member
from tauflow.compose.mixture import Mixture
from tauflow.compose.pooling import robust_mean
from tauflow.compose.views import Seasonal, Transformed
from tauflow.forecasters.forecaster import Description
from tauflow.results.forecast import checked_band
from tauflow.results.history_checks import check_length, check_range
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling
from tauflow.training.season import Season

EXTENT = Extent(np.array([-50.0]), np.array([50.0]), np.ones(1), 1000, (False,))
HISTORY = Samples.of(np.ones((20, 1)))
EDGE = norm.ppf(0.95)
WILD = Relaxing(level=1e6)


def mixture(*members, fallback=None, **options):
    return Mixture(
        tuple(Member(*member) for member in members), Relaxing(), fallback, EXTENT, **options
    )


def band(forecaster, steps=1, history=HISTORY):
    return checked_band(forecaster, history, np.empty((1, steps, 0)), 0.9)[:, 0, -1].squeeze()


@given(st.floats(0, 5))
def test_an_even_mixture_has_the_mean_and_the_quantiles_of_its_distribution(gap):
    mean, *edges = band(mixture((Relaxing(), 0.5), (Relaxing(level=gap), 0.5)))
    assert mean == pytest.approx(gap / 2, abs=1e-9)
    below = (norm.cdf(edges) + norm.cdf(np.array(edges) - gap)) / 2
    assert below == pytest.approx([0.05, 0.95], abs=0.006)


def test_a_mixture_can_be_a_member():
    inner = mixture((Relaxing(level=2), 0.5), (Relaxing(level=4), 0.5))
    mean, _, upper = band(mixture((inner, 0.5), (Relaxing(), 0.5)))
    quantile = brentq(lambda x: norm.cdf(x - np.array([0, 0, 2, 4])).mean() - 0.95, 0, 9)
    assert (mean, upper) == pytest.approx((1.5, quantile), abs=0.08)


def test_a_runaway_is_left_out_or_replaced_or_refused():
    assert band(mixture((WILD, 0.9), (Relaxing(), 0.1), fallback=Relaxing(level=9)))[0] == (
        pytest.approx(0, abs=1e-9)
    )
    assert band(mixture((WILD,), fallback=Relaxing(level=9)))[0] == pytest.approx(9)
    with pytest.raises(DivergenceError, match="ran away"):
        band(mixture((WILD,), fallback=WILD))


def test_a_member_that_runs_away_counts_until_it_does():
    mixed = mixture((Relaxing(), 0.5), (Relaxing(pole=2.0, spread=0.0), 0.5))
    mean = checked_band(mixed, HISTORY, np.empty((1, 12, 0)), 0.9)[0].ravel()
    assert mean[:6] == pytest.approx(2.0 ** np.arange(6))
    assert mean[7:] == pytest.approx(0, abs=1e-9)


def test_weights_change_with_the_lead_and_paths_still_hang_together():
    early, late = np.array([2, 1e-9]), np.array([1e-9, 2])
    mixed = mixture((Relaxing(), 0.5, True, early), (Relaxing(level=5), 0.5, True, late))
    assert band(mixed, 1) == pytest.approx([0, -EDGE, EDGE], abs=0.03)
    assert band(mixed, 3) == pytest.approx([5, 5 - EDGE, 5 + EDGE], abs=0.03)
    paths = mixed.sample(HISTORY, np.empty((1, 2, 0)), 100, np.random.default_rng(0)).measured
    assert np.corrcoef(paths[0, :, :, 0].T)[0, 1] > 0.99


def test_a_short_history_must_serve_half_of_the_shares():
    short, long = Relaxing(level=1), Relaxing(needs=21)
    check_length(mixture((short, 0.6), (long, 0.4)), 20)
    assert band(mixture((short, 0.6), (long, 0.4)))[0] == pytest.approx(1)
    with pytest.raises(DataError, match="looks back over 21"):
        check_length(mixture((short, 0.4), (long, 0.6)), 20)


def test_only_a_real_share_of_integrating_members_lifts_the_check_of_the_range():
    local = Relaxing(description=Description("curve", local=True))
    floating = Relaxing(description=Description("changes", integrating=True))
    far = np.full((20, 1), 1000.0)
    check_range(mixture((local, 0.7), (floating, 0.3)), far, "x")
    with pytest.raises(DataError, match="Check the unit"):
        check_range(mixture((local, 0.95), (floating, 0.05)), far, "x")


def test_widening_spares_a_band_that_spans_the_data():
    twice = np.array([2.0])
    assert band(mixture((Relaxing(),), widening=twice))[2] == pytest.approx(2 * EDGE, rel=0.01)
    wide = mixture((Relaxing(spread=25),), widening=twice)
    assert band(wide)[2] == pytest.approx(25 * EDGE, rel=0.01)


def test_the_one_member_that_strays_is_discounted():
    means = np.reshape([0.9, 1.0, 1.1, 1.0, 50.0], (-1, 1, 1, 1))
    assert robust_mean(means, np.full((5, 1, 1), 0.2)) == pytest.approx(1.0, abs=0.1)


def test_a_logarithmic_scale_gives_a_lognormal_future():
    scaling = Scaling(np.array([3.0]), np.array([0.5]), np.ones(1), power=0.0)
    expected = np.exp([3 + 0.5**2 / 2, 3 - 0.5 * EDGE, 3 + 0.5 * EDGE]) - 1
    assert band(Transformed(Relaxing(), scaling)) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("start", [0, 5])
def test_a_season_goes_on_from_the_phase_of_the_history(start):
    wave = 2 * np.cos(2 * np.pi * np.arange(start, start + 63) / 12)
    seasonal = Seasonal(Relaxing(), Season(12.0, np.array([[[2.0], [0.0]]])))
    assert band(seasonal, 3, Samples.of(wave[:60, None]))[0] == pytest.approx(wave[62])


def test_groups_draw_their_own_channels_independently():
    parts = [mixture((Relaxing(0.5, level),)) for level in (10, 20)]
    grouped, history = Grouped(tuple(parts), ((1,), (0,))), Samples.of(np.array([[4.0, 2.0]]))
    paths = grouped.sample(history, np.empty((1, 1, 0)), 400, np.random.default_rng(0))
    assert paths.mean.ravel() == pytest.approx([12, 6]) == band(grouped, 1, history)[0]
    assert abs(np.corrcoef(paths.measured[0, :, 0].T)[0, 1]) < 0.15
