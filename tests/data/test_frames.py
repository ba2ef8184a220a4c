"""A table is a table, whichever library or subclass made it."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from tauflow import DataError, as_records, read
from tauflow.data.arguments import by_name
from tauflow.data.layout import Layout

DAYS = [date(2024, 2, 26), date(2024, 2, 28), date(2024, 3, 1)]
COLUMNS = {"when": DAYS, "u": [True, None, False], "y": [4, None, 2]}


class OwnPandas(pd.DataFrame):
    pass


class OwnPolars(pl.DataFrame):
    pass


@pytest.mark.parametrize(
    "make",
    [
        OwnPandas,
        OwnPolars,
        pl.LazyFrame,
        pa.table,
        pa.record_batch,
        lambda columns: pd.DataFrame(columns).convert_dtypes(),
        lambda columns: pd.DataFrame(columns).astype("category"),
        lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
        lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype).set_index("when"),
    ],
)
def test_every_kind_of_table_reads_alike(make):
    (record,) = as_records(make(COLUMNS), inputs="u")
    for own in (record, *Layout.of(record, 2).whole_records([make(COLUMNS)] * 2)):
        assert_array_equal(np.hstack([own.signals, own.inputs]), [[4, 1], [np.nan] * 2, [2, 0]])
        assert own.future(1) == np.datetime64("2024-03-03")


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_inputs_go_by_their_headings(make):
    inputs = make({"b": [1.0, 2.0], "a": [3.0, 4.0]})
    assert as_records([0, 1], inputs=inputs)[0].input_names == ("b", "a")
    assert np.asarray(by_name(inputs, ("A", "b"))).tolist() == [[3, 1], [4, 2]]


@pytest.mark.parametrize(
    "values",
    [
        pd.array([1, None, 0, 1], "Int64"),
        pd.array([True, None, False, True], "boolean"),
        pd.Index([1, None, 0, 1], dtype="Float64"),
        pa.array([1, None, 0, 1]),
        pa.chunked_array([[1], [None, 0, 1]]),
    ],
    ids=lambda values: type(values).__name__,
)
def test_every_kind_of_column_is_data_or_input(values):
    (record,) = as_records(values, inputs=values)
    assert_array_equal(np.hstack([record.signals, record.inputs]).T, [[1, np.nan, 0, 1]] * 2)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_nested_columns_are_left_out_unless_they_are_chosen(make):
    table = make({"tags": [[1], [2, 3], []], "place": [{"x": 1, "y": 2}] * 3, "y": [4, 1, 2]})
    (record,) = read(table)
    assert record.signal_names == ("y",)
    assert "'tags' holds lists" in record.notes[0]
    with pytest.raises(DataError, match="'place' holds lists or records"):
        read(table, signals="place")
