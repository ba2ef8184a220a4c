"""The evenly sampled columns that the searches for delays and embeddings read."""

import math
from typing import Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.errors import DataError
from tauflow.training.windows import even_records

Column = int | str
"""A name, or a position among the signals followed by the inputs."""


class Columns(NamedTuple):
    """Each recording's signals and then inputs, with NaN for what is missing."""

    parts: list[Floats]
    names: tuple[str, ...]
    signals: int
    dt: float

    @property
    def longest(self) -> int:
        return max(map(len, self.parts))

    def find(self, column: Column, argument: str, *, inputs: bool = False) -> int:
        """Return the position of a column that varies."""
        names = self.names if inputs else self.names[: self.signals]
        position = names.index(column) if column in names else column
        if not isinstance(position, int | np.integer) or not 0 <= position < len(names):
            raise DataError(
                f"{argument} must be one of {list(names)} or its position, not {column!r}."
            )
        if not self.varies(position):
            raise DataError(
                f"{names[position]!r} is constant or missing throughout. Choose a column that "
                "varies."
            )
        return int(position)

    def varies(self, position: int) -> bool:
        measured = self.measured(position)
        return bool((measured != measured[:1]).any())

    def measured(self, position: int) -> Floats:
        values = np.concatenate([part[:, position] for part in self.parts])
        return values[~np.isnan(values)]

    def spaced(self, gap: int) -> Floats:
        """Return the recordings in one array, with ``gap`` missing rows on each side of each."""
        blank = np.full((gap, len(self.names)), np.nan)
        return np.vstack([blank, *(piece for part in self.parts for piece in (part, blank))])


def even_columns(data: Any, dt: float | None, inputs: Any = None) -> Columns:
    records = even_records(data, dt, inputs)
    first = records[0]
    parts = [np.hstack([record.signals, record.inputs]) for record in records]
    return Columns(parts, first.signal_names + first.input_names, len(first.signal_names), first.dt)


def read_back(values: Floats, rows: Ints, lag: float) -> Floats:
    """Return ``values[rows - lag]``, by a cubic between samples, reading 2 rows to either side."""
    whole = math.floor(lag + 1e-9)
    s, at = lag - whole, rows - whole
    if s < 1e-9:
        return values[at]
    inner = (1 + s) * (2 - s) / 2 * ((1 - s) * values[at] + s * values[at - 1])
    return inner - s * (1 - s) / 6 * ((2 - s) * values[at + 1] + (1 + s) * values[at - 2])


def thinned(rows: Ints, most: int) -> Ints:
    """Keep at most ``most`` rows, at random: a stride could lock on to the signal's period."""
    if len(rows) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))
