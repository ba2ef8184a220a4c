import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from tauflow import DataError
from tauflow.data.conversion import as_records
from tauflow.data.record import is_even, on_grid

Y = np.array([3.0, 1.0, 4.0, 1.5, 9.0])


def test_arrays_and_lists_become_separate_recordings():
    first, second = as_records([Y, [1, None, 3]], dt=0.5, inputs=[-Y, [0, 0, 1]])
    assert_array_equal(first.inputs[:, 0], -Y)
    assert_array_equal(second.signals[:, 0], [1, np.nan, 3])
    assert_array_equal(second.future(2), [1.5, 2.0])
    assert second.time_name is None


def test_a_record_does_not_share_the_callers_array():
    assert not np.shares_memory(as_records(Y)[0].signals, Y)


def test_masked_values_are_missing():
    assert np.isnan(as_records(np.ma.masked_equal(Y, 4))[0].signals[2, 0])


def test_arrays_do_not_import_pandas():
    code = "import sys, tauflow; tauflow.as_records([1, 2]); sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([1, np.inf], {}, "infinite at index 1"),
        (Y * 1j, {}, "complex"),
        (["a", "b"], {}, "text"),
        ([], {}, "no samples"),
        (np.zeros((2, 2, 2)), {}, r"shape \(2, 2, 2\)"),
        (np.zeros((2, 500)), {}, "transpose"),
        ([[1, 2], [3, 4], [5, 6]], {}, "numpy.array"),
        (Y, {"dt": 0}, "positive"),
        (Y, {"dt": np.nan}, "positive"),
        (Y, {"inputs": Y[:3]}, "3 rows"),
        (Y, {"time": [0, 1, 1, 2, 3]}, "must increase"),
        (Y, {"time": np.arange(5) * 2, "dt": 3}, "disagrees"),
        (Y, {"inputs": "u"}, "only in a table"),
        ([Y, Y], {"inputs": Y}, "list of 2 arrays"),
        ([Y, np.zeros((5, 2))], {}, "same columns"),
        (pd.DataFrame({"x": Y * 1j}), {}, "not a number"),
    ],
)
def test_bad_data_are_refused(data, options, message):
    with pytest.raises(DataError, match=message):
        as_records(data, **options)


@pytest.mark.parametrize("library", [pd, pl])
def test_tables_take_names_or_arrays(library):
    table = library.DataFrame({"time_s": [8, 6, 4, 2, 0], "u": -Y, "y": Y})
    for options in ({"inputs": "U"}, {"inputs": table["u"], "time": table["time_s"]}):
        (record,) = as_records(table, **options)
        assert (record.dt, record.unit, record.signal_names) == (2, "s", ("y",))
        assert_array_equal(record.signals[:, 0], Y[::-1])
        assert_array_equal(record.inputs, -record.signals)
    assert_array_equal(as_records(table["y"])[0].signals[:, 0], Y)


@pytest.mark.parametrize("frequency", ["MS", "ME", "QS", "YE", "W", "28D", "D", "15min", "20ms"])
@pytest.mark.parametrize("zone", [None, "Europe/Berlin"])
def test_future_continues_a_date_index(frequency, zone):
    dates = pd.date_range("2024-03-28", periods=12, freq=frequency, tz=zone)
    (record,) = as_records(pd.Series(np.ones(8), dates[:8]))
    labels = record.labels(record.future_time(4)).tolist()
    assert is_even(record)
    assert [pd.Timestamp(label).tz_localize(None) for label in labels] == list(
        dates[8:].tz_localize(None)
    )


@given(
    exponent=st.floats(-6, 6),
    absent=st.sets(st.integers(1, 198), max_size=60),
    jitter=st.sampled_from([0, 0.02]),
)
def test_grid_restores_absent_rows_in_any_unit(exponent, absent, jitter):
    kept = np.setdiff1d(np.arange(200), list(absent))
    noise = np.random.default_rng(0).uniform(-jitter, jitter, len(kept))
    (record,) = as_records(kept, time=(1000 + kept + noise) * 10**exponent)
    grid = on_grid(record)
    assert_array_equal(np.flatnonzero(~np.isnan(grid.signals)), kept)
    assert_allclose(grid.dt, 10**exponent, rtol=1e-3)


@pytest.mark.parametrize(
    "steps", [np.random.default_rng(0).uniform(0.5, 1.5, 200), np.repeat([1, 1.1], 100)]
)
def test_uneven_times_are_not_forced_onto_a_grid(steps):
    (record,) = as_records(steps, time=np.cumsum(steps))
    assert not is_even(record)
    with pytest.raises(DataError, match="do not lie on a grid"):
        on_grid(record)


def test_rows_dropped_from_a_table_stay_as_gaps():
    (record,) = as_records(pd.Series(Y).drop(2), dt=0.5)
    assert_array_equal(record.time, [0, 0.5, 1.5, 2])


def test_a_rising_signal_is_not_taken_for_time_by_its_name():
    (record,) = as_records(pd.DataFrame({"u": Y, "step_response": 1 - 0.5 ** np.arange(5)}))
    assert record.signal_names == ("u", "step_response")
