"""Tell apart the forms in which users pass data, times and inputs."""

import sys
from collections.abc import Sized
from typing import Any

import numpy as np
lazy import narwhals.stable.v2 as nw

from ..errors import DataError
from .checks import as_columns


def is_table(data: Any) -> bool:
    """Recognise a table or a series of pandas, or of any library that Narwhals knows."""
    return _is_pandas(data) or wrapped(data) is not None


def _is_pandas(data: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, pandas.DataFrame | pandas.Series | pandas.Index)


def wrapped(data: Any) -> Any:
    """Return Narwhals' view of another library's table or series, or else None."""
    if data is None or isinstance(data, np.ndarray | list | tuple | str) or _is_pandas(data):
        return None
    try:
        view = nw.from_native(data, pass_through=True, allow_series=True)
        if view is data and hasattr(data, "__arrow_c_stream__") and hasattr(data, "num_rows"):
            view = nw.from_arrow(data, backend="pyarrow")  # Such as a batch of records.
    except nw.exceptions.DuplicateError:
        raise DataError("Two columns of the table have the same name. Rename one.") from None
    return view if isinstance(view, nw.DataFrame | nw.LazyFrame | nw.Series) else None


def _headings(data: Any) -> list[Any]:
    view = wrapped(data)
    if hasattr(view, "collect_schema"):
        return list(view.collect_schema())
    return list(getattr(data, "columns", ()))


def lists_recordings(data: Any) -> bool:
    """Tell a list of separate recordings from a list of one recording's numbers."""
    if not isinstance(data, list | tuple) or not data:
        return False
    first = data[0]
    is_scalar = isinstance(first, str | bytes) or getattr(first, "shape", None) == ()
    return not is_scalar and (isinstance(first, Sized) or is_table(first))


def one_or_list(data: Any, results: list[Any]) -> Any:
    """Return the result of each recording: alone, unless ``data`` was a list or held several."""
    return results if lists_recordings(data) or len(results) > 1 else results[0]


def names_columns(choice: Any) -> bool:
    """Tell column names or a column's number from an array of values."""
    if isinstance(choice, list | tuple):
        return all(isinstance(item, str) for item in choice)
    return choice is None or isinstance(choice, str | int)


def each_recording(data: Any, time: Any, inputs: Any) -> list[tuple[Any, Any, Any]]:
    """Return the data, the time and the inputs of each recording that the user listed."""
    parts = data if lists_recordings(data) else [data]
    short = min(len(parts), 10)
    if all(isinstance(part, list | tuple) and 0 < len(part) < short for part in parts):
        raise DataError(
            f"data is a list of {len(parts)} short lists, which would be read as separate "
            "recordings. If they are rows, pass numpy.array(data)."
        )
    times, drives = one_each(time, len(parts), "time"), one_each(inputs, len(parts), "inputs")
    return list(zip(parts, times, drives, strict=True))


def one_each(argument: Any, count: int, what: str) -> list[Any]:
    """Share out an argument that is a list of arrays, or repeat one that names columns."""
    if not lists_recordings(argument):
        if count == 1 or names_columns(argument):
            return [argument] * count
    elif len(argument) == count:
        return list(argument)
    raise DataError(
        f"There are {count} recordings, so {what} must be a list of {count} arrays, each with one "
        "row a sample."
    )


def find_headings(data: Any, names: tuple[str, ...]) -> list[Any] | None:
    """Return a data frame's headings for these names, in any letter case, if it has them all."""
    headings = _headings(data)
    folded = {" ".join(str(heading).split()).casefold(): heading for heading in headings}
    found = [name if name in headings else folded.get(name.casefold()) for name in names]
    return found if found and None not in found else None


def by_name(data: Any, names: tuple[str, ...]) -> Any:
    """Return a data frame's columns of these names if it has them all, and other data unchanged."""
    if not (headings := find_headings(data, names)):
        return data
    return data[headings] if _is_pandas(data) else wrapped(data).select(headings).to_native()


def named_inputs(inputs: Any, rows: int) -> tuple[np.ndarray, tuple[str, ...]]:
    values = as_columns(inputs, "inputs", rows)
    labels = _headings(inputs) or [getattr(inputs, "name", None)]
    named = all(isinstance(label, str) and label for label in labels)
    return values, tuple(labels) if named else default_names("u", values)


def default_names(letter: str, values: np.ndarray) -> tuple[str, ...]:
    count = values.shape[1]
    return (letter,) if count == 1 else tuple(f"{letter}{k + 1}" for k in range(count))
