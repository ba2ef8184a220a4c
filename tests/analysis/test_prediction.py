import numpy as np
import pytest

from tauflow import DataError, DivergenceError, Equations, as_records, prediction_error


def test_the_error_of_a_decay_has_a_closed_form():
    y, noisy = np.random.default_rng(0).normal(size=(2, 300))
    y[40] = np.nan
    decay = Equations("x' = -2*x")
    for start, options in [(y, {}), (noisy, {"history": noisy})]:
        expected = np.sqrt(np.nanmean((y[5:] - np.exp(-0.1) * start[:-5]) ** 2) / np.nanvar(y))
        assert prediction_error(decay, y, 5, dt=0.01, **options) == pytest.approx(expected)


def test_hidden_states_come_from_the_history():
    time, spring = np.arange(200) * 0.1, Equations("x' = v; v' = -x; hidden v")
    states = np.c_[np.sin(time), np.cos(time)]
    assert prediction_error(spring, states[:, 0], 20, dt=0.1, history=states) < 1e-5
    with pytest.raises(DataError, match="hidden"):
        prediction_error(spring, states[:, 0], 20, dt=0.1)


def test_divergence_is_an_error():
    with pytest.raises(DivergenceError, match="diverged"):
        prediction_error(Equations("x' = x^2"), np.arange(50.0), 20)


def test_recordings_with_different_steps_are_refused():
    records = [
        *as_records(np.sin(np.arange(50)), dt=1.0),
        *as_records(np.sin(np.arange(50)), dt=2.0),
    ]
    with pytest.raises(DataError, match="steps run from 1 to 2"):
        prediction_error(Equations("x' = -x"), records, 3)
