"""Take the tables and columns of pandas, Polars, Arrow and other libraries."""

from typing import Any

import numpy as np
import pandas as pd

from .arguments import is_table, wrapped
from .table import Table, unique_names


def table_from_frame(data: Any) -> Table:
    """Wrap a table or a series. A pandas index that holds time becomes a column."""
    frame = _as_frame(data)
    index = frame.index
    if any(level is not None for level in index.names):
        frame = frame.reset_index(allow_duplicates=True)
    elif index.dtype.kind in "fmM" or index.inferred_type in ("date", "datetime", "period"):
        frame = frame.reset_index(names="time", allow_duplicates=True)
    elif index.dtype.kind == "i" and len(gaps := np.diff(index)) and gaps.min() == 1 < gaps.max():
        # Rows were dropped, and closing the gaps would shift everything after them.
        frame = frame.reset_index(names="index", allow_duplicates=True)
    columns = [_plain(column) for _, column in frame.reset_index(drop=True).items()]
    table = Table(pd.DataFrame(dict(zip(unique_names(list(frame)), columns, strict=True))))
    for name in table.names:
        column = table.frame[name]
        if column.dtype == object and any(map(pd.api.types.is_list_like, column.dropna().head(1))):
            table.frame[name] = np.nan
            table.nested.append(name)
            table.notes.append(f"Column {name!r} holds lists or records, and was left out.")
    return table


def as_column(values: Any) -> pd.Series:
    """Return one-dimensional values with the types that a `Table` holds."""
    if is_table(values):
        return _plain(_as_frame(values).iloc[:, 0].reset_index(drop=True))
    return _plain(pd.Series(values.to_pandas() if hasattr(values, "to_pandas") else values))


def _as_frame(data: Any) -> pd.DataFrame:
    if isinstance(data, pd.Index):
        data = data.to_frame(index=False) if data.nlevels > 1 else pd.Series(data)
    if isinstance(data, pd.Series):
        data = data.to_frame(data.name or "x")
    if isinstance(data, pd.DataFrame):
        return pd.DataFrame(data)  # A subclass may insist on columns of its own.
    frame = wrapped(data)
    if hasattr(frame, "to_frame"):
        frame = frame.alias(frame.name or "x").to_frame()
    # Column by column, because to_pandas needs pyarrow.
    columns = {}
    for series in (frame.collect() if hasattr(frame, "collect") else frame).iter_columns():
        column = pd.Series([()] * len(series) if series.dtype.is_nested() else series.to_numpy())
        if zone := getattr(series.dtype, "time_zone", None):
            column = pd.to_datetime(column, utc=True).dt.tz_convert(zone)
        columns[series.name] = column
    return pd.DataFrame(columns)


def _plain(column: pd.Series) -> pd.Series:
    """Give a column NumPy's types, or pandas' own for text and zoned dates."""
    if isinstance(column.dtype, pd.ArrowDtype):
        column = pd.Series(column.array.__arrow_array__().to_pandas(date_as_object=False).array)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    column = column.infer_objects()
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    nullable = column.dtype.kind in "biuf" and not isinstance(column.dtype, np.dtype)
    if nullable or (column.dtype == object and pd.api.types.infer_dtype(column) == "boolean"):
        if column.hasnans:
            return pd.Series(column.to_numpy(np.float64, na_value=np.nan))
        return pd.Series(np.asarray(column)).infer_objects()
    return column
