"""What `find_links` returns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tauflow import plotting
from tauflow.arrays import Floats
from tauflow.data.layout import Layout
from tauflow.discovery.links.drawing import draw_network
from tauflow.discovery.links.findings import Finding
from tauflow.display import Tabulated

_HEADINGS = "source", "target", "delay", "standard_error", "strength", "p_value", "sign", "directed"
_MOST_PRINTED = 40
_VERBS = {1: "raises", -1: "lowers", 0: "drives"}


@dataclass(frozen=True, eq=False, repr=False)
class Links(Tabulated):
    """Who drives whom, and after how long, in the data's own unit of time.

    Its `table` has a row for each link, with these columns.

    ``source``, ``target``
        A signal that is its own source has a delayed feedback.
    ``delay``, ``standard_error``
    ``strength``
        The partial correlation, from 0 to 1: its square is the share that the link explains of
        what all else leaves unexplained in the target's next value.
    ``p_value``
        Corrected for all the columns, lags and shapes that were tried.
    ``sign``
        1 if more of the source gives more of the target, -1 if less, and 0 if that depends.
    ``directed``
        False for signals that move together within one sample. They have a row each way.

    Attributes
    ----------
    scores : ndarray, shape (channels, channels)
        ``scores[source, target]`` ranks every pair, linked or not: higher is likelier.
    """

    layout: Layout
    findings: tuple[Finding, ...]
    scores: Floats

    @classmethod
    def of(cls, layout: Layout, findings: Sequence[Finding], scores: Floats) -> Self:
        """A signal's own past always predicts it, so it scores lowest unless it has a delay."""
        scores, own = (
            scores.copy(),
            {f.link.source for f in findings if f.link.source == f.link.target},
        )
        for k in range(len(scores)):
            scores[k, k] = max(scores[k, k], 0) if k in own else scores.min()
        return cls(layout, tuple(findings), scores)

    def columns(self) -> dict[str, Any]:
        names, rows = self.layout.names, []
        for finding in self.findings:
            source, target, *timing = finding.link
            facts = finding.strength, math.exp(-finding.surprise), finding.sign, finding.directed
            rows.append((names[source], names[target], *timing, *facts))
        kinds = str, str, float, float, float, float, int, bool
        return {
            heading: np.array([row[k] for row in rows], kind)
            for k, (heading, kind) in enumerate(zip(_HEADINGS, kinds, strict=True))
        }

    def to_dict(self) -> dict[str, Any]:
        """Return the links and the scores, for programs."""
        rows = zip(*(column.tolist() for column in self.columns().values()), strict=True)
        return {
            "signals": self.layout.signal_names,
            "inputs": self.layout.input_names,
            "unit": self.layout.unit,
            "links": [dict(zip(_HEADINGS, row, strict=True)) for row in rows],
            "scores": self.scores,
        }

    def __repr__(self) -> str:
        once = [f for f in self.findings if f.directed or f.link.source < f.link.target]
        shown = sorted(once, key=lambda finding: -np.nan_to_num(finding.strength, nan=1))
        lines = [*map(self._sentence, shown[:_MOST_PRINTED])] or ["No link was found."]
        if len(once) > _MOST_PRINTED:
            lines.append(f"The table has {len(once) - _MOST_PRINTED} weaker links too.")
        return "\n".join(lines)

    def _sentence(self, finding: Finding) -> str:
        link, layout = finding.link, self.layout
        source, target = layout.names[link.source], layout.names[link.target]
        time = layout.duration(link.delay, link.error) if finding.directed else ""
        whom = "itself" if source == target else target
        text = f"{source} {_VERBS[finding.sign]} {whom} after {time}"
        if not finding.directed:
            way = "together" if finding.sign > 0 else "against each other"
            text = f"{source} and {target} move {way} within one sample"
        if math.isnan(finding.surprise):
            return text
        chance = "< 1e-12" if finding.surprise > 27.7 else f"= {math.exp(-finding.surprise):.1g}"
        return f"{text} (strength {finding.strength:.2f}, p {chance})"

    def plot(self, ax: Any = None) -> Any:
        """Draw the network, with each link's delay."""
        return draw_network(plotting.axes(ax), self.layout, self.findings)
