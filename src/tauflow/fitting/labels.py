"""Regimes that the user knows."""

from typing import Any

import numpy as np
lazy import pandas as pd

from tauflow.arrays import Ints
from tauflow.data.arguments import is_table
from tauflow.data.conversion import as_records
from tauflow.data.record import Record
from tauflow.errors import DataError
lazy from tauflow.data.reading import read_labelled

MOST_REGIMES = 20
_FEWEST_LABELLED = 5


def with_labels(data: Any, labels: Any, **options: Any) -> tuple[list[Record], Any]:
    """Convert data as `as_records` does. A column's name in ``labels`` becomes its values."""
    if not isinstance(labels, str):
        return as_records(data, **options), labels
    if not is_table(data):
        raise DataError(f"labels={labels!r} names a column, but the data are not a table.")
    return read_labelled(data, labels, **options)


def encoded(labels: Any, lengths: list[int], count: int | None) -> tuple[tuple[str, ...], Ints]:
    """Return the sorted names, and each sample's position among them, or -1 where it has none."""
    nested = isinstance(labels, list | tuple) and len(labels) and np.ndim(labels[0])
    parts = [np.asarray(part, dtype=object) for part in (labels if nested else [labels])]
    if [part.shape for part in parts] != [(length,) for length in lengths]:
        raise DataError(
            f"labels needs one value for each sample, in one array for each recording: {lengths}, "
            f"not {[part.size for part in parts]}. Use None or NaN where the regime is unknown."
        )
    codes, values = pd.factorize(np.concatenate(parts), sort=True)
    names = tuple(str(v).removesuffix(".0") if isinstance(v, float) else str(v) for v in values)
    if not 1 <= len(names) <= MOST_REGIMES:
        raise DataError(
            f"labels holds {len(names)} different values, but must name 1 to {MOST_REGIMES} "
            "regimes. Pass a measured quantity as the driver instead."
        )
    if count not in (None, len(names)):
        raise DataError(f"regimes={count}, but labels names {list(names)}. Leave regimes out.")
    sizes = np.bincount(codes[codes >= 0])
    if sizes.min() < _FEWEST_LABELLED:
        raise DataError(
            f"The label {names[sizes.argmin()]!r} is on {sizes.min()} samples, and a regime needs "
            f"{_FEWEST_LABELLED}. Label more of them, or none."
        )
    return names, codes
