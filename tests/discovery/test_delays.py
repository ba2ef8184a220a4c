import re

import numpy as np
import pytest
from matplotlib.figure import Figure
from oracles import dead_time_plant, lorenz, mackey_glass, noisy
from scipy.signal import lfilter

from tauflow import find_delays, fit
from tauflow.discovery.scan import Scanner

WHITE = np.random.default_rng(0).normal(size=1500)


def test_a_scan_equals_one_regression_for_each_lag():
    rng = np.random.default_rng(0)
    target, base, features = rng.normal(size=90), rng.normal(size=(90, 2)), rng.normal(size=(90, 3))
    usable = rng.random(90) < 0.8

    def left(*parts):
        return np.linalg.lstsq(np.column_stack([np.ones(90), *parts])[usable], target[usable])[1][0]

    shifted = (np.vstack([np.zeros((lag, 3)), features])[:90] for lag in range(21))
    expected = [left(base, part) / left(base) for part in shifted]
    np.testing.assert_allclose(
        Scanner(target, base, usable, 20).remaining(features), expected, rtol=1e-6
    )


@pytest.mark.parametrize(("noise", "tolerance"), [(0.0, 1e-4), (0.05, 5e-3), (0.2, 2e-2)])
def test_a_delay_between_samples_is_found(noise, tolerance):
    found = find_delays(noisy(mackey_glass(1200, delay=23.37), noise), dt=0.5)
    assert found.delays == pytest.approx([23.37 / 2], rel=tolerance)
    assert not noise or abs(found.delays[0] - 23.37 / 2) < 4 * found.errors[0] < 0.3


def test_max_delay_hides_a_longer_delay():
    assert find_delays(noisy(mackey_glass(800), 0.05), max_delay=10).delays.max(initial=0) < 12


@pytest.mark.slow
def test_both_delays_of_a_map_are_found():
    x = list(WHITE[:40])
    for kick in WHITE:
        x.append(0.3 * x[-1] + np.sin(2 * x[-11]) + 0.8 * np.cos(2 * x[-29]) + 0.1 * kick)
    assert find_delays(x).delays == pytest.approx([11, 29], abs=0.1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: WHITE,
        lambda: WHITE.cumsum(),
        lambda: lfilter([1], [1, -1.6, 0.8], WHITE),
        lambda: lorenz(1500)[:, 0],
        lambda: noisy(lorenz(1500)[:, 0], 0.05),
        lambda: noisy(lorenz(800), 0.05),
    ],
    ids=["white", "walk", "resonance", "Lorenz x", "noisy Lorenz x", "noisy Lorenz"],
)
def test_no_delay_is_claimed_where_there_is_none(make):
    found = find_delays(make())
    assert (found.delays.shape, found.verdict) == ((0,), "none")


def test_a_periodic_signal_is_said_to_hide_any_delay():
    phase = np.arange(900) / 4.3
    found = find_delays(noisy(np.sin(phase) + 0.4 * np.sin(2 * phase + 1), 0.02))
    assert (len(found.delays), found.verdict) == (0, "periodic")
    assert "periodic" in repr(found)


@pytest.mark.parametrize("dead_time", [0.0, 6.4, 31.0])
def test_a_dead_time_is_found(dead_time):
    y, u = dead_time_plant(700, dead_time)
    found = find_delays(noisy(y, 0.02), dt=2.0, inputs=u)
    assert found.input_delays == pytest.approx([2 * dead_time], abs=0.1)
    assert not len(found.delays)


def test_couplings_say_which_channel_drives_which():
    driver = lfilter([0.5], [1, -0.8], WHITE)
    kicks = 0.1 * np.random.default_rng(1).normal(size=1500)
    driven = lfilter([1], [1, -0.6], np.roll(np.tanh(2 * driver), 15) + kicks)
    table = find_delays(np.column_stack([driven, driver])[20:]).couplings
    assert table[["source", "target"]].to_numpy().tolist() == [["x2", "x1"]]
    assert table.delay[0] == pytest.approx(15, abs=0.6)


def blowflies(rows, seed):
    """Nicholson's model with a delay of 10 steps, and births that vary by about their mean."""
    rng, adults = np.random.default_rng(seed), [500.0] * 10
    for _ in range(rows + 50):
        born = 10 * adults[-10] * np.exp(-adults[-10] / 600) * rng.gamma(2, 1 / 2)
        adults.append(born + adults[-1] * rng.beta(14, 6))
    return np.array(adults[-rows:])


def test_a_delay_in_short_counts_is_found_despite_multiplicative_noise():
    found = [find_delays(blowflies(200, seed)).delays for seed in range(4)]
    assert sum(map(len, found)) >= 3
    assert np.concatenate(found) == pytest.approx(9.75, abs=0.75)


def test_fit_searches_counts_on_the_same_scale():
    assert fit(blowflies(300, 0)).delays == pytest.approx([9.75], abs=0.75)


@pytest.mark.parametrize("first", [0, 300, 600])
def test_a_skewed_resonance_has_no_delay(first):
    logs = lfilter([0.25], [1, -1.75, 0.87], WHITE)[first + 50 : first + 250]
    assert find_delays(np.exp(logs)).verdict == "none"


def test_a_delay_that_came_close_is_named():
    weak = lfilter([1], [1, -0.5, *[0] * 10, 0.25], WHITE)[100:250]
    found = find_delays(weak, dt=0.5)
    assert not len(found.delays)
    named = re.search(r"A delay of ([\d.]+) ± [\d.]+ came closest, but .+ is needed", repr(found))
    assert float(named[1]) == pytest.approx(6, abs=0.5)
    assert not find_delays(WHITE).notes


def test_the_picture_denies_a_delay_only_if_it_marks_none():
    y, u = dead_time_plant(300, 6.4)
    assert not find_delays(noisy(y, 0.02), inputs=u).plot(Figure().subplots()).get_title()
    assert "No delay" in find_delays(WHITE[:200]).plot(Figure().subplots()).get_title()
