"""The section on the evidence for each delay."""

from collections.abc import Sequence
from typing import Any

from tauflow import plotting
from tauflow.data.record import Record
from tauflow.discovery.delays import Delays, Evidence
from tauflow.discovery.links.drawing import draw_network
from tauflow.discovery.links.findings import Finding
from tauflow.reporting.section import LEARNED, MOST_PANELS, Section, left_out, picture, with_unit
from tauflow.results.model import Model

_WITHOUT_A_DELAY = {
    "none": "The search found no feedback delay, which does not rule one out.",
    "periodic": "No feedback delay can be pinned down, because the signal is periodic.",
    "given": "The model was given no feedback delay.",
    "not searched": "The search for delays was not finished.",
}


def delay_section(model: Model, records: Sequence[Record]) -> Section:
    found, names = model.discovery, model.layout.names
    finding = _delay_finding(found)
    linked = {(link.source, link.target) for link in found.links}
    curves = sorted(found.evidence, key=lambda curve: (curve.source, curve.target) not in linked)

    def draw(ax: Any, curve: Evidence) -> None:
        ax.plot(curve.lags, curve.correlation, color=LEARNED, linewidth=1.2)
        for link in found.links:
            if (link.source, link.target) == (curve.source, curve.target):
                ax.axvline(link.delay, color="C3", linestyle="--", linewidth=1)
        plotting.label_axes(ax, with_unit("lag", found.layout.unit), "correlation")
        ax.set_ylim(0, 1.02)

    pictures = []
    if len(model.layout.signal_names) > 1 and found.links:
        pictures.append(picture("Who drives whom, and after how long.", _draw_links, found))
    for curve in curves[:MOST_PANELS]:
        kept = (curve.source, curve.target) in linked
        caption = f"From {names[curve.source]} to {names[curve.target]}. "
        caption += "Dashed: the delay." if kept else "No delay was kept."
        pictures.append(picture(caption, draw, curve, wide=len(curves) == 1))
    reading = "There is no scan of the lags to draw for this model."
    if curves:
        reading = (
            "A scan shows how well the value at each lag explains the change that the rest of the "
            "past leaves unexplained. A peak only proposes a delay. It is kept if a model fits "
            "better with it, and is then refined between samples."
        )
    table = found.table() if found.links else None
    return Section([reading, *left_out(len(curves), "scans")], pictures, table, "Delays", finding)


def _draw_links(ax: Any, found: Delays) -> None:
    draw_network(ax, found.layout, [*map(Finding, found.links)])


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
        reason = _WITHOUT_A_DELAY.get(found.verdict, _WITHOUT_A_DELAY["none"])
        sentences += [reason, *found.notes[:MOST_PANELS]]
    return " ".join(sentences)
