import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import periodogram
from scipy.special import softmax

import tauflow

NOISE = np.random.default_rng(0).standard_normal(200)


def test_amplitude_puts_a_threshold_in_the_lower_mode():
    x = [0.0, -0.5, 0.51, 1.5, -1.6, 1e100]
    shares = tauflow.AmplitudeSelector([0.25, 2.25]).shares(x)
    np.testing.assert_array_equal(shares, np.eye(3)[[0, 0, 1, 1, 2, 2]])


def test_soft_power_is_logistic_in_the_mean_square():
    power = np.convolve(NOISE**2, np.ones(7) / 7)[:200]
    shares = tauflow.PowerSelector([0.9], window=7, softness=0.2).shares(NOISE)
    np.testing.assert_allclose(shares[:, 1], 1 / (1 + np.exp((0.9 - power) / 0.2)), atol=1e-13)


@pytest.mark.parametrize("window", [16, 21])
def test_frequency_weighs_the_bands_of_a_periodogram(window):
    stretches = np.lib.stride_tricks.sliding_window_view(NOISE, window)
    f, density = periodogram(stretches, window=np.hanning(window + 2)[1:-1], detrend=False)
    bands = [f < 0.1, (f >= 0.1) & (f < 0.3), f >= 0.3]
    power = np.column_stack([density[:, band].sum(axis=1) / window for band in bands])
    soft = tauflow.FrequencySelector([0.1, 0.3], window, softness=0.5).shares(NOISE)
    hard = tauflow.FrequencySelector([0.1, 0.3], window).shares(NOISE)
    np.testing.assert_allclose(soft[window - 1 :], softmax(power / 0.5, axis=1), atol=1e-12)
    np.testing.assert_array_equal(hard[window - 1 :], np.eye(3)[power.argmax(axis=1)])


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.text("012", min_size=1, max_size=3), st.integers(1, 6), st.text("012", min_size=20))
def test_a_sequence_is_held_like_a_countdown(pattern, hold, text):
    expected, left = [], 0
    for end in range(-1, len(text)):  # The signal was 0 before it began.
        left = hold if ("0" * 10 + text[: end + 1]).endswith(pattern) else left - 1
        expected.append(left > 0)
    selector = tauflow.SequenceSelector(list(map(int, pattern)), hold)
    np.testing.assert_array_equal(selector.shares(list(map(int, text)))[:, 1], expected[1:])
