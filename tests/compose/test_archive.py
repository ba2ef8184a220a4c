"""The training data and a history are joined with no row twice."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import lfilter

from tauflow import DataError
from tauflow.compose.archive import Archive
from tauflow.compose.overlap import offset
from tauflow.training.samples import Samples

SERIES = np.random.default_rng(0).standard_normal((400, 1)).cumsum(axis=0)
ARCHIVE = Archive.of(Samples.of(SERIES[100:300]), ())


@given(st.integers(0, 290), st.integers(110, 400))
def test_any_overlap_is_recognised(first, end):
    end = max(end, first + 10)
    known, new = ARCHIVE.joined(Samples.of(SERIES[first:end].astype(np.float32).astype(float)), 1.0)
    assert new == max(end - 300, 0)
    assert len(known) == max(end, 300) - min(first, 100)
    last = known.recordings()[-1]
    assert last.states == pytest.approx(SERIES[min(first, 100) : end])
    assert last.clock.tolist() == list(range(min(first, 100) - 100, end - 100))


def test_another_series_is_a_recording_of_its_own():
    known, new = ARCHIVE.joined(Samples.of(SERIES[300:]), 1.0)
    assert (new, [len(part) for part in known.recordings()]) == (100, [200, 100])


def test_a_history_in_a_far_smaller_unit_is_refused():
    with pytest.raises(DataError, match="Check the unit"):
        ARCHIVE.joined(Samples.of(SERIES[100:300] / 1000), 1.0)


EDITS = {
    "corrected": lambda y: y + 50.0 * (np.arange(len(y)) == 70)[:, None],
    "rounded": lambda y: y.round(1),
    "rescaled": lambda y: 1.1 * y + 2,
    "with rows left out": lambda y: np.delete(y, [60, 61, 150], axis=0),
}


@pytest.mark.parametrize("edit", EDITS.values(), ids=EDITS)
def test_an_edited_copy_takes_the_place_of_the_original(edit):
    history = edit(SERIES[100:350])
    known, new = ARCHIVE.joined(Samples.of(history), 1.0)
    assert new == pytest.approx(50, abs=3)
    assert len(known) == pytest.approx(250, abs=3)
    assert known.states[-len(history) :] == pytest.approx(history)


@pytest.mark.parametrize("noise", [0.0, 0.05, 1.0])
def test_other_stretches_of_one_cycle_are_not_taken_for_copies(noise):
    rng = np.random.default_rng(1)
    y = lfilter([1], [1, -1.9, 0.95], rng.standard_normal(9000))[:, None]
    y += noise * y.std() * rng.standard_normal(y.shape)
    assert not any(offset(y[:1000], part, np.inf) is not None for part in np.split(y[1000:], 100))


def test_a_near_return_of_a_precise_system_is_no_copy():
    y = np.sin(0.9 * np.arange(600.0))[:, None] ** 3
    near = y[400:] * np.linspace(0.95, 1.05, 200)[:, None]
    assert offset(y[:400], near, 1.0) is not None
    assert offset(y[:400], near, 1e-3) is None
