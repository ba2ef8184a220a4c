"""The section that shows the data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.data.record import Record
from tauflow.display import listed
from tauflow.reporting.section import (
    MEASURED,
    MOST_PANELS,
    Section,
    is_wide,
    left_out,
    picture,
)
from tauflow.results.model import Model

_MOST_RECORDINGS = 10
_MOST_POINTS = 4000  # Of one line.


def data_section(model: Model, records: Sequence[Record]) -> Section:
    layout, count = model.layout, len(records)
    missing = sum(int(np.isnan(record.signals).sum()) for record in records)
    words = f"{sum(map(len, records)):,} samples of {listed(layout.signal_names)}"
    words += f" in {count} recordings" * (count > 1)
    words += f", at a step of {layout.duration(layout.dt)}"
    words += f", driven by {listed(layout.input_names)}" * bool(layout.input_names)
    words += f". Missing values: {missing:,}." if missing else "."
    channels = len(layout.signal_names)
    columns = [*range(channels)[:MOST_PANELS], *range(channels, len(layout.names))[:MOST_PANELS]]

    def draw(ax: Any, column: int) -> None:
        for number, record in enumerate(records[:_MOST_RECORDINGS], 1):
            values = np.hstack([record.signals, record.inputs])[:, column]
            rows, name = _extremes(values), plotting.literal(record.name[:20] or str(number))
            style = {"color": MEASURED if count == 1 else None, "lw": 0.8, "label": name}
            dots = "." if np.isnan(values).any() else ""  # A value between gaps has no line.
            ax.plot(record.moments[rows], values[rows], marker=dots, ms=2, **style)
        records[0].label_time_axis(ax)
        ax.set_ylabel(plotting.literal(layout.names[column]))
        ax.margins(x=0.01)
        if count > 1:
            plotting.legend_above(ax, ncols=5 if is_wide(ax) else 3, fontsize=8)

    pictures = []
    for column in columns:
        caption = f"The {'signal' if column < channels else 'input'} {layout.names[column]}"
        caption += ", in each recording." if count > 1 else "."
        pictures.append(picture(caption, draw, column, wide=True))
    text = [
        words,
        *left_out(channels, "signals"),
        *left_out(len(layout.input_names), "inputs"),
        *left_out(count, "recordings", _MOST_RECORDINGS),
        *dict.fromkeys(note for record in records for note in record.notes),
    ]
    return Section(text, pictures)


def _extremes(values: np.ndarray) -> np.ndarray:
    """Return the rows that keep the outline of a long series: each stretch's least and greatest."""
    if len(values) <= _MOST_POINTS:
        return np.arange(len(values))
    stretches = np.array_split(np.ma.masked_invalid(values), _MOST_POINTS // 2)
    firsts = np.cumsum([0, *map(len, stretches[:-1])])
    return np.unique(firsts[:, None] + [(part.argmin(), part.argmax()) for part in stretches])
