"""The section on the learned feedback: how a signal's rate depends on each delayed value."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.analysis.slopes import as_point_delays, field_probe
from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats
from tauflow.data.record import Record
from tauflow.engine.program import column_of
from tauflow.errors import TauflowError
from tauflow.reporting.section import LEARNED, MOST_PANELS, Section, left_out, picture
from tauflow.results.model import Model

_POINTS = 60
_MOST_ROWS = 300
_PANELS = 16  # Across a delay kernel.
_NEAR = 1.5  # Samples. A member reads a delay if it has a tap this close to it.


def feedback_curve(
    subject: Subject, source: str, target: str, delay: float, values: Floats
) -> Floats | None:
    """Return the target's mean rate with the delayed source set to each of ``values``.

    Everything else that the field reads is as in the recent data: this is Friedman's (2001)
    partial dependence. None if the field does not read the source at that delay directly.
    """
    system, names = subject.network.system, (*subject.variables, *subject.input_names)
    if system.emitters or system.states + system.inputs != len(names) or subject.recent is None:
        return None
    if not {source, target} <= set(names):
        return None
    column, state = names.index(source), names.index(target)
    part, output = [(own, k) for own in system.parts for k in range(own.outputs)][state]
    taps = part.taps
    series, step = subject.scaling.forward(subject.recent), subject.unit * subject.grid
    columns = np.array([column_of(system, *tap[:2]) for tap in taps])
    reads = [as_point_delays(system, tap, subject.grid, _PANELS) for tap in taps]
    lags = np.array([np.average(lag, weights=np.abs(mass)) for lag, mass in reads])
    gains = np.array([mass.sum() for _, mass in reads])
    distance = np.abs(subject.unit * lags + subject.lead - delay) / step
    moved = (columns == column) & (distance < _NEAR) & (np.abs(gains) > 1e-9)
    first = int(max(lag.max() for lag, _ in reads) / subject.grid) + 1
    rows = np.unique(np.linspace(first, len(series) - 1, _MOST_ROWS).astype(int))
    if not moved.any() or first >= len(series):
        return None

    def read(own: int, lag: Floats, mass: Floats) -> Floats:
        times = rows[:, None] - lag / subject.grid
        return np.interp(times, np.arange(len(series)), series[:, own]) @ mass

    readings = np.column_stack([read(own, *pair) for own, pair in zip(columns, reads, strict=True)])
    nearest = np.where(moved, distance, np.inf).argmin()
    actual = readings[:, nearest] / gains[nearest]
    shifts = subject.scaling.forward(values[:, None], column) - actual
    probed = (readings + shifts[..., None] * (moved * gains)).reshape(-1, len(taps))
    padded = np.pad(probed, ((0, 1), (part.outputs, 0)))
    probe = field_probe(part, system.weights)
    outputs = probe.run(subject.network.weights, padded, np.arange(len(probed)))[0, output]
    outputs, now = outputs.reshape(len(values), len(rows), 1), series[rows, state, None]
    scaling = subject.scaling.of_columns([state])
    if system.discrete:
        rates = (scaling.inverse(outputs) - scaling.inverse(now)) / step
    else:
        rates = outputs * scaling.slope(now) / subject.unit
    return rates[..., 0].mean(axis=1)


def feedback_section(model: Model, records: Sequence[Record]) -> Section:
    links, layout, pictures = model.discovery.links, model.layout, []
    if not links:
        raise TauflowError("The model has no delay, so there is no delayed feedback to draw.")
    members = [member for member in model.subjects.mixture.members if member.dynamical]
    subjects = [model.subjects.of(member) for member in members]

    def draw(ax: Any, values: Floats, curves: Floats, shares: Floats, names: list[str]) -> None:
        ax.plot(values, curves.T, color=LEARNED, alpha=0.3, linewidth=0.8)
        ax.plot(values, np.average(curves, axis=0, weights=shares), color=LEARNED, linewidth=2.4)
        plotting.label_axes(ax, *names)

    for link in links[:MOST_PANELS]:
        source, target = layout.names[link.source], layout.names[link.target]
        low, high = np.quantile(model.recent[:, link.source], [0.01, 0.99])
        values = np.linspace(low, high, _POINTS)
        found = [feedback_curve(each, source, target, link.delay, values) for each in subjects]
        kept = [k for k, own in enumerate(found) if own is not None and np.isfinite(own).all()]
        if not kept:
            continue
        curves = np.array([found[k] for k in kept])
        shares = np.array([members[k].share for k in kept])
        names = [f"{source}(t - {link.delay:.4g})", f"effect on the rate of {target}"]
        caption = f"From {source} to {target}."
        if len(kept) < len(found):
            held = f"{100 * shares.sum():.0f} %"
            caption += f" Members that read this delay hold {held} of the model."
        centred = curves - curves.mean(axis=1, keepdims=True)
        pictures.append(picture(caption, draw, values, centred, shares, names))
    if not pictures:
        raise TauflowError("No member of the model reads a measured column at these delays.")
    text = (
        "A curve shows how the rate of change, per unit time, rises and falls with the delayed "
        "value, while all else is as in the end of the training data. Thin lines are the members "
        "and the thick one their mean. Where they part, the data do not settle the shape."
    )
    return Section([text, *subjects[0].notes, *left_out(len(links), "couplings")], pictures)
