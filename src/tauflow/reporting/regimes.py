"""The section on switching or drift."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.data.record import Record
from tauflow.display import listed
from tauflow.reporting.section import MOST_PANELS, Section, is_wide, left_out, picture
from tauflow.results.changing_model import ChangingModel
from tauflow.results.regime_model import RegimeModel

_SYMBOLS = ("ns", "us", "ms", "s", "min", "h")


def regime_section(model: ChangingModel, records: Sequence[Record]) -> Section:
    segmentations = model.segment(list(records))
    if isinstance(model, RegimeModel):
        changes = [_moment(s.record, t) for s in segmentations for t in s.record.time[s.changes]]
        finding = "One regime describes all the data."
        if len(model.names) > 1:
            when = f"changes at {listed(changes)}" if changes else "does not change in these data"
            finding = f"The system has {len(model.names)} regimes, and {when}."
        caption, table = "The shading is the probability of each regime.", model.table()
        table["delays"] = [", ".join(f"{d:.4g}" for d in row) or "none" for row in table["delays"]]
        text = (
            "Each regime has a model of its own, which the later sections take in turn. Their "
            "forecasts are tested within stays, so they leave out the errors that a switch brings."
        )
    else:
        context = np.concatenate([part.context for part in segmentations])
        finding = (
            f"The dynamics follow one slowly changing context, which goes from {context[0]:.2f} "
            f"to {context[-1]:.2f} in these data."
        )
        caption, table = "The context over the data.", None
        text = (
            "The context has a spread near 1; what it stands for, the data cannot say. The "
            "attractor, the feedback and the exponents are those at its last value in training."
        )

    def draw(ax: Any, part: Any) -> None:
        part.plot(ax)
        part.record.label_time_axis(ax)
        if not is_wide(ax):
            plotting.legend_above(ax, ncols=3, fontsize=8)

    pictures = [picture(caption, draw, part, wide=True) for part in segmentations[:MOST_PANELS]]
    words = [text, *left_out(len(records), "recordings")]
    return Section(words, pictures, table, "Regimes", finding)


def _moment(record: Record, time: float) -> str:
    if record.calendar:
        return str(record.labels(np.array([time]))[0])
    # A year or a day is a date here, and not a length of time.
    return f"{time:.10g} {record.unit}" if record.unit in _SYMBOLS else f"{time:.10g}"
