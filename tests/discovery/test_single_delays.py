"""Delays of one signal that a plain contest would miss, and look-alikes that it would accept."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import mackey_glass, noisy
from scipy.signal import lfilter

import tauflow
from tauflow.discovery.echoes import find_echo
from tauflow.discovery.populations.search import DECISIVE, find_regulation
from tauflow.discovery.rhythms import foretold, is_steady
from tauflow.training.samples import Samples


def single(values):
    return Samples.of(np.asarray(values, float)[:, None])


def flies(rows, lag, seed=0):
    rng, adults = np.random.default_rng(seed), [300] * (lag + 1)
    for _ in range(rows + 60):
        parents = adults[-1 - lag]
        born = rng.poisson(8 * parents * np.exp(-parents / 400) * rng.gamma(2, 0.5))
        adults.append(born + rng.binomial(adults[-1], 0.7))
    return np.array(adults[-rows:]) * np.exp(0.05 * rng.normal(size=rows))


def hidden_phase(rows, lag):
    """Return the intensity of a wave that is fed back with a phase that nobody measured."""
    rng = np.random.default_rng(0)
    wave = rng.normal(size=rows) + 1j * rng.normal(size=rows)
    turns = np.exp(2j * np.pi * rng.random(rows))
    for t in range(lag, rows):
        wave[t] = 0.2 * wave[t] + 0.8 * wave[t - 1] + 0.5 * turns[t] * wave[t - lag]
    return np.abs(wave) ** 2


@pytest.mark.parametrize(("lag", "noise"), [(7, 0.0), (5, 0.04)])
def test_a_maps_lag_is_whole_and_comes_without_its_multiples(lag, noise):
    x = list(np.random.default_rng(lag).uniform(-0.5, 0.5, lag))
    while len(x) < 400:
        x.append(1 - 1.85 * x[-lag] ** 2)
    assert tauflow.find_delays(noisy(np.array(x), noise)).delays == pytest.approx([lag], abs=0.05)


def test_an_embedding_that_holds_the_lag_does_not_hide_it():
    ikeda = tauflow.Equations("x' = -x + 4.1*sin(x(t - 2.75))")
    y = noisy(ikeda.simulate(0.5, 100 + 0.1 * np.arange(1000))[:, 0], 0.1)
    assert tauflow.find_delays(y, dt=0.1).delays == pytest.approx([2.75], abs=0.03)


def test_signals_that_repeat_get_no_delay():
    t, pattern = np.arange(400) / 2.7, np.random.default_rng(0).normal(size=24)
    for y in (np.exp(np.sin(t) + 0.6 * np.sin(2**0.5 * t)), np.resize(pattern, 400)):
        assert tauflow.find_delays(noisy(y, 0.05)).verdict == "periodic"


def test_an_echo_is_found_in_the_size_of_the_surprises():
    found = tauflow.find_delays(hidden_phase(1500, 63), dt=2.0)
    assert found.delays == pytest.approx([126], abs=2.1)


def test_seasons_and_slow_volatility_are_no_echo():
    shocks = np.random.default_rng(0).normal(size=(2, 4000))
    spiky = 1 + 3 * (np.arange(4000) % 52 < 2)
    restless = np.exp(0.15 * lfilter([1], [1, -0.98], shocks[1]))
    for size in (spiky, restless):
        assert find_echo(single(size * (3 + shocks[0])), 1000) is None


@pytest.mark.parametrize("lag", [6, 11])
def test_a_population_gives_its_maturation_time_within_its_errors(lag):
    laws = [find_regulation(single(flies(150, lag, seed)), 50) for seed in range(4)]
    assert all(law.lead > DECISIVE for law in laws)
    assert all(abs(law.link.delay - lag - 0.5) < 2.5 * law.link.error for law in laws)


def test_a_delayed_logistic_cycle_is_reported_alike_by_fit_and_find_delays():
    rng, logs = np.random.default_rng(1), [0.0] * 9
    for _ in range(300):
        logs.append(logs[-1] + 0.22 * (1 - np.exp(logs[-9])) + 0.1 * rng.normal())
    y = np.exp(logs[-250:])
    y[[40, 41, 130]] = np.nan
    for result in (tauflow.find_delays(y), tauflow.fit(y, effort=0.1)):
        assert result.delays == pytest.approx([8.5], abs=1)


def test_cycles_of_two_species_get_no_law_of_regulation():
    shocks = np.random.default_rng(0).normal(size=(8, 200))
    for logs in lfilter([1], [1, -1.75, 0.9], shocks):
        law = find_regulation(single(np.exp(logs / logs.std())), 50)
        assert law is None or law.lead < DECISIVE


def test_seasonal_outbreaks_get_no_delay():
    rng, t = np.random.default_rng(1), np.arange(400)
    sizes = 50 * np.exp(rng.normal(size=16))[t // 26]
    cases = rng.poisson(0.2 + sizes * np.exp(-((t % 26 - 13) ** 2) / 8))
    assert not len(tauflow.find_delays(cases).delays)


def test_a_lag_that_stands_in_for_a_hidden_variable_is_no_delay():
    chen = tauflow.Equations("x' = 35*(y - x); y' = -7*x - x*z + 28*y; z' = x*y - 3*z")
    seen = chen.simulate([-3, 2, 20], 15 + 0.015 * np.arange(700))[:, [0, 2]]
    assert not len(tauflow.find_delays(noisy(seen, 0.05)).delays)


@pytest.mark.slow
def test_a_true_delay_within_the_response_time_is_found():
    neurons = tauflow.Equations(
        """x' = -x + 2*tanh(x) - 0.1*tanh(y) - 1.5*tanh(x(t - 1)) - 0.1*tanh(y(t - 1))
        y' = -y - 5*tanh(x) + 3*tanh(y) - 0.2*tanh(x(t - 1)) - 2.5*tanh(y(t - 1))"""
    )
    seen = neurons.simulate([0.4, 0.6], 50 + 0.1 * np.arange(1500))
    assert list(tauflow.find_delays(noisy(seen, 0.05), 0.1).delays) == pytest.approx([1], abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_a_state_that_is_switched_is_no_population(seed):
    switches = np.random.default_rng(seed).random(400) < 0.1
    assert not len(tauflow.find_delays(switches.cumsum() % 2).delays)


@pytest.mark.slow
def test_a_maps_lag_is_found_though_twice_it_tells_too():
    y = np.random.default_rng(11).uniform(0.1, 0.9, 900)
    for t in range(5, 900):
        y[t] = 0.1 * y[t - 1] + 0.9 * 3.95 * y[t - 5] * (1 - y[t - 5])
    assert list(tauflow.find_delays(y[200:]).delays) == pytest.approx([5], abs=0.01)


@pytest.mark.parametrize(("seed", "lag"), [(0, 9), (1, 14), (2, 23)])
def test_the_lag_of_interleaved_logistic_maps(seed, lag):
    y = np.random.default_rng(seed).uniform(0.1, 0.9, 500)
    for t in range(lag, 500):
        y[t] = 3.85 * y[t - lag] * (1 - y[t - lag])
    assert list(tauflow.find_delays(y).delays) == pytest.approx([lag], abs=0.01)


def test_an_embedding_that_is_more_exact_does_not_hide_an_exact_map():
    y = np.append(np.random.default_rng(29).uniform(0.2, 0.9, 6), np.empty(594))
    for t in range(6, 600):
        y[t] = 3.8 * y[t - 6] * (1 - y[t - 6])
    assert list(tauflow.find_delays(y).delays) == pytest.approx([6], abs=0.01)


def torus(rows, ratio=2**0.5):
    return np.exp(np.sin(np.arange(rows) / 3) + 0.6 * np.cos(ratio * np.arange(rows) / 3))


@given(st.floats(1.3, 1.8))
def test_two_rhythms_are_continued_through_gaps(ratio):
    y = np.where(np.arange(400) % 17 == 3, np.nan, torus(400, ratio))
    assert foretold(y, 50) == pytest.approx(torus(450, ratio)[400:], abs=0.1)


def test_rhythms_are_steady_and_chaos_and_noise_are_not():
    assert is_steady(torus(300))
    assert is_steady(noisy(torus(300), 0.1))
    cycle = lfilter([1], [1, -1.8, 0.97], np.random.default_rng(0).standard_normal(300))
    assert not any(map(is_steady, (mackey_glass(300), cycle, np.diff(cycle, 2))))


def test_two_lags_that_unfold_a_torus_are_no_delays():
    t = np.arange(600) / 3.1
    y = np.exp(np.sin(t) + 0.7 * np.sin(1.618034 * t))
    found = tauflow.find_delays(y + 0.05 * np.random.default_rng(5).normal(size=600))
    assert (len(found.delays), found.verdict) == (0, "periodic")


@pytest.mark.slow
def test_the_lag_behind_an_embedding_does_not_replace_a_lasers_round_trip():
    laser = tauflow.Equations(
        """u' = n*(u - 4*v) + 0.027*u(t - 1000) + 0.042*v(t - 1000)
        v' = n*(v + 4*u) + 0.027*v(t - 1000) - 0.042*u(t - 1000)
        n' = (1 - n - (1 + 2*n)*(u^2 + v^2))/200"""
    )
    field = laser.simulate([1, 0, 0], 20_000 + 10.0 * np.arange(2000))[:, :2]
    found = tauflow.find_delays(noisy((field**2).sum(axis=1), 0.03), dt=10.0)
    assert list(found.delays) == pytest.approx([1000], abs=20)


def test_empty_rows_before_a_series_give_it_no_delay():
    time = np.arange(300)
    y = 0.2 * time + 5 * np.sin(time * np.pi / 6) + np.random.default_rng(0).normal(size=300)
    assert not len(tauflow.find_delays(np.where(time < 150, np.nan, y)).delays)
