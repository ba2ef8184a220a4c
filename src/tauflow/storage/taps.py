"""A network's taps as a table of numbers, which is far quicker to read than a record for each."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.program import MAX_DEPTH
from tauflow.models.lag_network import ColumnTap, LagNetwork


def table(taps: Sequence[ColumnTap]) -> Floats:
    rows = [(t.column, t.lag, -1 if t.delay is None else t.delay, t.span, t.change) for t in taps]
    return np.array(rows, dtype=float).reshape(-1, 5)


def network_from_tables(taps: Floats, linear_taps: Floats, **others: Any) -> LagNetwork:
    return LagNetwork(taps=_taps(taps), linear_taps=_taps(linear_taps), **others)


def _taps(rows: Floats) -> tuple[ColumnTap, ...]:
    return tuple([_tap(*row) for row in rows.tolist()])


@functools.lru_cache(maxsize=1024)  # Members share most of their taps.
def _tap(column: float, lag: float, delay: float, span: float, change: float) -> ColumnTap:
    if column % 1 or delay % 1 or span % 1 or not -1 <= lag <= MAX_DEPTH:
        raise ValueError("a tap is out of range")
    return ColumnTap(int(column), lag, None if delay == -1 else int(delay), int(span), change)
