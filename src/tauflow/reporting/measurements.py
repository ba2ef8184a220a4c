"""The sections on what the data hold: the series, their delays, parameters and regimes."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tauflow.data.record import Record
from tauflow.discovery.delays import Delays, Evidence
from tauflow.fitting.changing.changing_model import ChangingModel
from tauflow.fitting.changing.regime_model import RegimeModel
from tauflow.fitting.model import Model
from tauflow.fitting.supplied.estimates import is_neural
from tauflow.reporting.section import (
    LEARNED,
    MEASURED,
    MOST_PANELS,
    Section,
    label,
    left_out,
    listed,
    picture,
    with_unit,
)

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

    def draw(column: int, ax: Any) -> None:
        for record in records[:_MOST_RECORDINGS]:
            values = np.hstack([record.signals, record.inputs])[:, column]
            rows, colour = _extremes(values), MEASURED if count == 1 else None
            dots = "." if np.isnan(values).any() else ""  # A value between gaps has no line.
            ax.plot(record.moments[rows], values[rows], color=colour, lw=0.8, marker=dots, ms=2)
        first = records[0]
        unit = "" if first.calendar or first.unit == first.time_name else first.unit
        label(ax, with_unit(first.time_name or "time", unit), layout.names[column])
        ax.margins(x=0.01)
        if first.calendar:
            _concise_dates(ax)

    pictures = [
        picture(
            f"The {'signal' if column < channels else 'input'} {layout.names[column]}."
            + " Each recording has its own colour." * (count > 1),
            functools.partial(draw, column),
            wide=True,
        )
        for column in columns
    ]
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


def _concise_dates(ax: Any) -> None:
    from matplotlib import dates

    locator = dates.AutoDateLocator(minticks=3, maxticks=7)
    ax.xaxis.set(major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator))


def delay_section(model: Model, records: Sequence[Record]) -> Section:
    found, names = model.discovery, model.layout.names
    finding = _delay_finding(found)
    linked = {(link.source, link.target) for link in found.links}
    curves = sorted(found.evidence, key=lambda curve: (curve.source, curve.target) not in linked)

    def draw(curve: Evidence, ax: Any) -> None:
        ax.plot(curve.lags, curve.correlation, color=LEARNED, linewidth=1.2)
        for link in found.links:
            if (link.source, link.target) == (curve.source, curve.target):
                ax.axvline(link.delay, color="C3", linestyle="--", linewidth=1)
        label(ax, with_unit("lag", found.layout.unit), "correlation")
        ax.set_ylim(0, 1.02)

    pictures = [
        picture(
            f"From {names[curve.source]} to {names[curve.target]}."
            + (
                " Dashed: the delay."
                if (curve.source, curve.target) in linked
                else " No delay was kept."
            ),
            functools.partial(draw, curve),
            wide=len(curves) == 1,
        )
        for curve in curves[:MOST_PANELS]
    ]
    reading = "There is no scan of the lags to draw for this model."
    if curves:
        reading = (
            "A scan shows how well the value at each lag explains the change that the rest of the "
            "past leaves unexplained. A peak only proposes a delay. It is kept if a model fits "
            "better with it, and is then refined between samples."
        )
    table = found.table() if found.links else None
    return Section([reading, *left_out(len(curves), "scans")], pictures, table, "Delays", finding)


def _delay_finding(found: Delays) -> str:
    layout, sentences = found.layout, []
    for link in found.links[:MOST_PANELS]:
        source, target = layout.names[link.source], layout.names[link.target]
        cause = "its own past" if link.source == link.target else source
        kind = "delay" if link.source < len(layout.signal_names) else "dead time"
        time = layout.duration(link.delay, link.error) + " (given)" * (not link.error)
        sentences.append(f"{target} responds to {cause} after a {kind} of {time}.")
    if len(found.links) > MOST_PANELS:
        sentences.append(f"There are {len(found.links)} delayed couplings in all.")
    if not len(found.delays):
        sentences.append(
            {
                "periodic": "No feedback delay can be pinned down, because the signal is periodic.",
                "given": "The model was given no feedback delay.",
                "not searched": "The search for delays was not finished.",
            }.get(found.verdict, "The data show no feedback delay: the recent past does as well.")
        )
    return " ".join(sentences)


def parameter_section(model: Model, records: Sequence[Record]) -> Section:
    import pandas as pd

    errors = {name: error for name, error in model.parameter_errors.items() if not is_neural(name)}
    values = [model.parameters[name] for name in errors]
    table = pd.DataFrame({"name": [*errors], "value": values, "standard_error": [*errors.values()]})
    fitted = [f"{n} = {value:.4g} ± {error:.2g}" for n, value, error in table.to_numpy() if error]
    text = "A standard error of 0 marks a fixed parameter, and inf one that the data leave open."
    return Section([text], (), table, "Parameters", f"{listed(fitted)}." * bool(fitted))


def regime_section(model: ChangingModel, records: Sequence[Record]) -> Section:
    segmentations = model.segment(list(records))
    if isinstance(model, RegimeModel):
        changes = [
            str(time if part.record.calendar else format(time, "g"))
            for part in segmentations
            for time in part.record.labels(part.record.time[part.changes])
        ]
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

    def draw(part: Any, ax: Any) -> None:
        part.plot(ax)
        if ax.figure.get_figwidth() < 6:
            ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, fontsize=8)
        if part.record.calendar:
            _concise_dates(ax)

    pictures = [
        picture(caption, functools.partial(draw, part), wide=True)
        for part in segmentations[:MOST_PANELS]
    ]
    words = [text, *left_out(len(records), "recordings")]
    return Section(words, pictures, table, "Regimes", finding)
