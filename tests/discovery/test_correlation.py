import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from oracles import mackey_glass

from tauflow import TauflowError, maximal_correlation
from tauflow.discovery.ace import first_canonical_correlation, spline_basis


def euler(rate, samples, per_sample=50):
    """Integrate ``rate(x, n)``, where ``x[n - 50 * k]`` lies ``k`` samples back."""
    x = list(np.linspace(0.4, 1.2, 60 * per_sample))
    for n in range(len(x) - 1, (samples + 300) * per_sample):
        x.append(x[n] + rate(x, n) / per_sample)
    return np.array(x[::per_sample][-samples:])


@pytest.fixture(scope="module")
def two_delays():
    def rate(x, n):
        return sum(0.1 * p / (1 + p**10) for p in (x[n - 50 * 22], x[n - 50 * 47])) - 0.1 * x[n]

    return euler(rate, 2000)


def test_the_papers_figure_peaks_at_17_with_a_correlation_near_one():
    scan = maximal_correlation(mackey_glass(2000, dt=0.1), 0.1, np.arange(4, 20.01, 0.1))
    assert scan.best == pytest.approx(17)
    assert scan.correlation.max() > 0.999 > scan.baseline


@pytest.mark.parametrize("noise", [0, 0.05])
def test_the_default_scan_passes_over_the_trivial_short_delays(noise):
    y = mackey_glass(3000) + np.random.default_rng(0).normal(0, 0.226 * noise, 3000)
    assert maximal_correlation(y).best == 17


def test_a_wider_span_recovers_a_finely_sampled_noisy_signal():
    y = mackey_glass(6000, dt=0.1) + np.random.default_rng(0).normal(0, 0.02, 6000)
    plain, wide = (maximal_correlation(y, 0.1, np.arange(8, 25), span=span) for span in (1, 15))
    assert wide.best == 17
    assert wide.correlation.max() > 0.95 > plain.correlation.max()


def test_a_delay_between_samples():
    scan = maximal_correlation(mackey_glass(2000, delay=23.37), delays=np.arange(22, 25, 0.02))
    assert scan.best == pytest.approx(23.37, abs=0.05)


def test_two_delays_together_and_one_after_the_other(two_delays):
    pairs = list(itertools.product(range(18, 27), range(42, 52)))
    together = maximal_correlation(two_delays, delays=pairs)
    assert together.best == (22, 47)
    assert together.correlation.max() > 0.995
    assert maximal_correlation(two_delays, given=[22], max_delay=60).best == 47
    assert maximal_correlation(two_delays, given=[47], max_delay=60).best == 22
    assert together.plot(Figure().subplots()).get_ylabel() == "second delay"


def test_gaps_cost_only_the_samples_that_read_them():
    y = mackey_glass(3000)
    y[np.random.default_rng(0).random(3000) < 0.1] = np.nan
    scan = maximal_correlation(y, max_delay=60)
    assert scan.best == 17
    assert scan.samples.min() > 0.6 * 2940


def test_recordings_are_not_joined():
    parts = np.split(mackey_glass(3000), 50)[::-1]
    assert maximal_correlation(parts, delays=[17]).correlation[0] > 0.999
    assert maximal_correlation(np.concatenate(parts), delays=[17]).correlation[0] < 0.95


def test_an_inputs_dead_time():
    u = np.random.default_rng(0).normal(size=1301)
    y = euler(lambda x, n: np.tanh(u[n // 50 - 7]) - 0.3 * x[n], 1000)
    scan = maximal_correlation(y, None, np.arange(0, 15, 0.5), inputs=u[-1000:], source="u")
    assert scan.best == 7
    with_input = maximal_correlation(y, delays=[30], inputs=u[-1000:], given={"u": [7]})
    assert with_input.baseline == pytest.approx(scan.correlation.max(), abs=0.01)


def test_noise_with_wild_values_shows_no_delay():
    y = np.random.default_rng(0).normal(size=3000)
    y[[500, 530]] = 1e4
    assert maximal_correlation(y, max_delay=50).correlation.max() < 0.25


@given(st.floats(-6, 6), st.floats(-6, 6))
def test_units_do_not_matter(time_power, signal_power):
    y, dt, delays = mackey_glass(400), 10**time_power, np.array([9, 16.5, 17])
    scaled = maximal_correlation((y - 3) * 10**signal_power, dt, delays * dt)
    plain = maximal_correlation(y, 1, delays)
    np.testing.assert_allclose(scaled.correlation, plain.correlation, atol=2e-3)
    assert scaled.best == 17 * dt


def test_a_gaussian_pair_has_its_linear_correlation_however_it_is_bent():
    # Lancaster (1957): no transformation raises a Gaussian pair's correlation.
    a, b = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 20_000).T
    table = np.hstack([spline_basis(values, 12)(values) for values in (np.exp(a), np.tanh(b))])
    assert first_canonical_correlation(table, 12) == pytest.approx(0.6, abs=0.015)


def test_the_plot_shows_the_function():
    scan = maximal_correlation(mackey_glass(400), max_delay=30)
    curve = scan.plot(Figure().subplots()).lines[0]
    np.testing.assert_array_equal(curve.get_xydata().T, [scan.delays, scan.correlation])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.ones(200), {}, "constant"),
        (np.arange(200.0), {}, "constant rate"),
        (mackey_glass(30), {}, "longer series"),
        (mackey_glass(400), {"delays": [1e300]}, "shorter delays"),
        (mackey_glass(400), {"delays": [-1]}, "negative"),
        (mackey_glass(400), {"delays": [(1, 2), (3,)]}, "numbers"),
        (mackey_glass(400), {"delays": []}, "shape"),
        (mackey_glass(400), {"max_delay": 1e9}, "longest recording"),
        (mackey_glass(400), {"source": "u"}, "one of"),
    ],
)
def test_bad_requests_name_their_cause(data, options, message):
    with pytest.raises(TauflowError, match=message):
        maximal_correlation(data, **options)
