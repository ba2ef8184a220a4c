"""The training data and a history are joined with no row twice."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tauflow import DataError
from tauflow.compose.archive import Archive
from tauflow.training.samples import Samples

SERIES = np.random.default_rng(0).standard_normal((400, 1)).cumsum(axis=0)
ARCHIVE = Archive.of(Samples.of(SERIES[100:300]), ())


@given(st.integers(0, 290), st.integers(110, 400))
def test_any_overlap_is_recognised(first, end):
    end = max(end, first + 10)
    known, new = ARCHIVE.joined(Samples.of(SERIES[first:end].astype(np.float32).astype(float)))
    assert new == max(end - 300, 0)
    assert len(known) == max(end, 300) - min(first, 100)
    last = known.recordings()[-1]
    assert last.states == pytest.approx(SERIES[min(first, 100) : end])
    assert last.clock.tolist() == list(range(min(first, 100) - 100, end - 100))


def test_another_series_is_a_recording_of_its_own():
    known, new = ARCHIVE.joined(Samples.of(SERIES[300:]))
    assert (new, [len(part) for part in known.recordings()]) == (100, [200, 100])


def test_a_history_in_a_far_smaller_unit_is_refused():
    with pytest.raises(DataError, match="Check the unit"):
        ARCHIVE.joined(Samples.of(SERIES[100:300] / 1000))
