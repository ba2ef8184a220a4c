"""A picture of the links: the columns on a circle, and an arrow for each pair."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
import scipy
lazy from matplotlib.lines import Line2D
lazy from matplotlib.patches import FancyArrowPatch

from tauflow import plotting
from tauflow.arrays import Floats
from tauflow.data.layout import Layout
from tauflow.discovery.links.findings import Finding

_STYLES: dict[str, dict[str, Any]] = {
    "raises": {"color": "C3"},
    "lowers": {"color": "C0"},
    "drives": {"color": "0.25"},
    "within one sample": {"color": "0.6", "linestyle": "--"},
}
_BEND, _DEPTH = 0.08, 0.5
_MOST_LABELLED = 60  # Arrows.
_LONGEST_NAME = 24


def draw_network(ax: Any, layout: Layout, findings: Sequence[Finding]) -> Any:
    count = len(layout.names)
    places, size = _places(count, findings), float(np.clip(300 / count, 3.5, 10))
    dot = float(np.clip(400 / count, 3, 12))
    for column, (name, place) in enumerate(zip(layout.names, places, strict=True)):
        marker = "o" if column < len(layout.signal_names) else "s"
        ax.plot(*place, marker, color="0.2", markersize=dot, zorder=3)
        own = [f.link.delay for f in findings if f.link.source == f.link.target == column]
        short = name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"
        _name(ax, short + f" ↻ {_listed(own)}" * bool(own), place, size, crowded=count > 16)
    between = [f for f in findings if f.link.source != f.link.target]
    between = [f for f in between if f.directed or f.link.source < f.link.target]
    pairs = [list(own) for _, own in itertools.groupby(sorted(between, key=_pair), _pair)]
    kinds = {_arrow(ax, places, own, dot, size * (len(pairs) <= _MOST_LABELLED)) for own in pairs}
    if kinds - {"drives"}:
        handles = [Line2D([], [], label=k, **style) for k, style in _STYLES.items() if k in kinds]
        ax.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    unit = f" ({layout.unit})" * bool(layout.unit)
    title = f"Links and their delays{unit}" if findings else "No link was found"
    ax.set_title(plotting.literal(title), fontsize="medium")
    room = 1.4 + min(max(map(len, layout.names)), _LONGEST_NAME) * size / 120
    ax.set(xlim=(-room, room), ylim=(-1.35, 1.35), aspect="equal")
    ax.set_axis_off()
    return ax


def _pair(finding: Finding) -> tuple[int, int, bool]:
    return finding.link.source, finding.link.target, finding.directed


def _listed(delays: Sequence[float]) -> str:
    return ", ".join(f"{float(f'{delay:.3g}'):g}" for delay in sorted(delays))


def _places(count: int, findings: Sequence[Finding]) -> Floats:
    """Put linked columns side by side, by walking along the links."""
    joined = np.zeros((count, count))
    for finding in findings:
        joined[finding.link.source, finding.link.target] = 1
    order: dict[int, None] = {}
    for start in np.argsort(joined.sum(axis=0) > 0, kind="stable").tolist():
        if start not in order:
            walk = scipy.sparse.csgraph.depth_first_order(joined, start, directed=False)[0]
            order |= dict.fromkeys(walk.tolist())
    angles = np.pi - 2 * np.pi * np.argsort([*order]) / count
    return np.column_stack([np.cos(angles), np.sin(angles)]) * (count > 1)


def _name(ax: Any, text: str, place: Floats, size: float, crowded: bool) -> None:
    x, y = place if place.any() else (0.0, 1.0)
    across = "center" if abs(x) < 0.1 and not crowded else "left" if x >= 0 else "right"
    turned = np.degrees(np.arctan(y / (x or 1e-9))) * crowded
    style = {"ha": across, "va": "center", "rotation": turned, "rotation_mode": "anchor"}
    offset = (1.5 * size * x, 1.5 * size * y)
    ax.annotate(
        plotting.literal(text), place, offset, textcoords="offset points", size=size, **style
    )


def _arrow(ax: Any, places: Floats, findings: Sequence[Finding], dot: float, size: float) -> str:
    """Draw the links of one pair, with a label of this ``size``, and return their kind."""
    source, target, directed = _pair(findings[0])
    signs = {finding.sign for finding in findings}
    kind = "raises" if signs == {1} else "lowers" if signs == {-1} else "drives"
    kind, start, end = kind if directed else "within one sample", places[source], places[target]
    # Arrows bend inwards, the short ones most, and the two of a loop by different amounts.
    across = (end - start)[::-1] * [1, -1]
    inwards = -1 if across @ (start + end) > 1e-9 else 1
    bend = inwards * (_BEND + (0.6 if inwards > 0 else 0.2) * _DEPTH / np.hypot(*across)) * directed
    strength = np.nan_to_num([finding.strength for finding in findings], nan=0.4).max()
    arrow = FancyArrowPatch(
        start,
        end,
        arrowstyle="-|>" if directed else "-",
        connectionstyle=f"arc3,rad={bend}",
        shrinkA=0.7 * dot,
        shrinkB=0.7 * dot,
        mutation_scale=4 + dot,
        linewidth=(0.6 + 3 * strength) * dot / 12,
        **_STYLES[kind],
    )
    ax.add_patch(arrow)
    if size and directed:
        middle = (start + end) / 2 + bend / 2 * across
        label = _listed([finding.link.delay for finding in findings])
        box = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        ax.text(
            *middle,
            label,
            size=0.9 * size,
            ha="center",
            va="center",
            bbox=box,
            color=_STYLES[kind]["color"],
        )
    return kind
