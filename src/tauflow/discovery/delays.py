"""What `find_delays` returns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self, get_args

import numpy as np
lazy import pandas as pd

from tauflow import plotting
from tauflow.arrays import Floats
from tauflow.checks import as_delays
from tauflow.data.layout import Layout
from tauflow.discovery.links.agreement import agreed
from tauflow.discovery.links.search import Survey
from tauflow.discovery.proposals import Link
from tauflow.discovery.search import Discovery
from tauflow.discovery.wide import Groups
from tauflow.display import Displayed
from tauflow.training.trainer import Trained

_MOST_DRAWN_LAGS = 2000
_HEADINGS = "source", "target", "delay", "standard_error"
_WITHOUT_A_DELAY = {
    "none": "No delay was found: the recent past explains the signal just as well.",
    "not searched": "The search for delays was not finished.",
    "periodic": "No delay can be pinned down: the signal is periodic, so many fit equally.",
}

Verdict = Literal["given", "found", "periodic", "not searched", "none"]  # The weightiest first.


@dataclass(frozen=True, eq=False)
class Evidence:
    """How well a column, at each of ``lags``, explains what is left of a channel's change."""

    source: int
    target: int
    lags: Floats
    correlation: Floats

    @classmethod
    def around(
        cls, link: Link, correlation: Floats, first: int, dt: float, response: int = 1
    ) -> Self:
        """Keep the part of a scan that shows a link, whose delay is in samples."""
        lag = min(round(link.delay), len(correlation) - 1)
        end = min(max(4 * lag, 20 * response, 40), len(correlation))
        lags = np.arange(first, end, end // _MOST_DRAWN_LAGS + 1)
        lags = np.union1d(lags, [lag] * (lag >= first)).astype(int)
        return cls(link.source, link.target, lags.astype(float) * dt, correlation[lags])


@dataclass(frozen=True, eq=False, repr=False)
class Delays(Displayed):
    """The delays of a series, in its own unit of time.

    Attributes
    ----------
    delays, errors : ndarray
        The signals' delays, sorted, and their standard errors. Empty if the data show none.
    input_delays, input_errors : ndarray
        The same for the inputs' dead times.
    couplings : pandas.DataFrame
        Which column drives which: ``source``, ``target``, ``delay``, ``standard_error``.
    verdict : str
        ``"found"``, ``"given"``, ``"none"``, or ``"periodic"`` where a cycle hides any delay.
        An interrupted fit may leave ``"not searched"``.
    notes : tuple of str
        Where no delay was found, they tell of one that came close, and why it was not accepted.
    """

    layout: Layout
    links: tuple[Link, ...]
    verdict: Verdict
    evidence: tuple[Evidence, ...] = ()
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, discovery: Discovery, delayed: Trained | None, layout: Layout) -> Self:
        dt, links = layout.dt, _in_time_units(discovery.links(delayed), layout)
        if discovery.ruling and discovery.ruling.doubt:
            links = tuple(link for link in links if link.source >= len(layout.signal_names))
        contest = discovery.contest
        verdict: Verdict = "periodic" if contest.periodic or contest.steady else "none"
        if any(link.source < len(layout.signal_names) for link in links):
            verdict = "found"
        evidence = [
            Evidence.around(
                link, np.sqrt(1 - own.remaining), own.first, dt, discovery.structures.response
            )
            for link, own in discovery.profiles.items()
        ]
        notes = () if verdict == "found" else _near_miss(discovery, layout)
        return cls(layout, links, verdict, tuple(evidence), notes)

    @classmethod
    def of_groups(cls, parts: Sequence[Delays], groups: Groups) -> Self:
        """Unite what was found in separate groups of the signals, each with all the inputs."""
        names: dict[int, str] = {}
        links, evidence = [], []
        channels, first = sum(map(len, groups)), parts[0].layout
        for part, group in zip(parts, groups, strict=True):
            names.update(zip(group, part.layout.signal_names, strict=True))
            at = (*group, *range(channels, channels + len(first.input_names)))
            links += [c._replace(source=at[c.source], target=at[c.target]) for c in part.links]
            for curve in part.evidence:
                evidence.append(replace(curve, source=at[curve.source], target=at[curve.target]))
        layout = replace(first, signal_names=tuple(names[c] for c in range(channels)))
        verdict = min((part.verdict for part in parts), key=get_args(Verdict).index)
        notes = tuple(note for part in parts for note in part.notes)
        return cls(layout, tuple(links), verdict, tuple(evidence), notes)

    def with_survey(self, survey: Survey, decisive: bool) -> Self:
        """Put the delays among a survey's links in place of these. See `agreed`."""
        signals, dt = len(self.layout.signal_names), self.layout.dt
        found = agreed(survey, self.links, decisive)
        found = [each for each in found if each.delayed or each.link.source >= signals]
        links, shown = tuple(each.link for each in found), {each.link[:2] for each in found}
        timed = {link[:2] for link in links if link in self.links}
        evidence = [curve for curve in self.evidence if (curve.source, curve.target) in timed]
        shown -= {(curve.source, curve.target) for curve in evidence}
        evidence += [
            Evidence.around(each.link.in_unit(1 / dt), each.profile, 1, dt)
            for each in found
            if each.link[:2] in shown and each.profile is not None
        ]
        result = self._holding(links, tuple(evidence))
        return replace(result, notes=result.notes + survey.notes)

    def _holding(self, links: tuple[Link, ...], evidence: tuple[Evidence, ...]) -> Self:
        if any(link.source < len(self.layout.signal_names) for link in links):
            return type(self)(self.layout, links, "found", evidence)
        verdict = "none" if self.verdict == "found" else self.verdict
        return type(self)(self.layout, links, verdict, evidence or self.evidence, self.notes)

    def with_given(
        self, delays: Sequence[float] | None, input_delays: Sequence[float] | None
    ) -> Self:
        """Put what the user gave in place of what was estimated."""
        channels, links = len(self.layout.signal_names), list(self.links)
        for given, sources in (
            (delays, range(channels)),
            (input_delays, range(channels, len(self.layout.names))),
        ):
            if given is None:
                continue
            estimated = [link for link in links if link.source in sources]
            links = [link for link in links if link.source not in sources]
            usual = [(source, source if source < channels else 0) for source in sources]
            for delay in np.unique(as_delays(given)).tolist():
                near = {k[:2] for k in estimated if abs(k.delay - delay) < 1e-6 * self.layout.dt}
                links += [Link(*pair, delay) for pair in sorted(near or usual)]
        verdict = self.verdict if delays is None else "given"
        return replace(self, links=tuple(links), verdict=verdict)

    def _distinct(self, of_inputs: bool) -> Floats:
        """Return rows of delays and errors. Estimates that agree are one delay."""
        channels, dt = len(self.layout.signal_names), self.layout.dt
        found = {(c.delay, c.error) for c in self.links if (c.source >= channels) == of_inputs}
        groups: list[list[tuple[float, float]]] = []
        for delay, error in sorted(found):
            last, last_error = groups[-1][-1] if groups else (-np.inf, 0.0)
            close = max(min(3 * np.hypot(error, last_error), dt), 0.02 * dt)
            if delay - last < close and error and last_error:
                groups[-1].append((delay, error))
            else:
                groups.append([(delay, error)])
        return np.array([min(group, key=lambda pair: pair[1]) for group in groups]).reshape(-1, 2).T

    @property
    def delays(self) -> Floats:
        return self._distinct(False)[0]

    @property
    def errors(self) -> Floats:
        return self._distinct(False)[1]

    @property
    def input_delays(self) -> Floats:
        return self._distinct(True)[0]

    @property
    def input_errors(self) -> Floats:
        return self._distinct(True)[1]

    def _rows(self) -> list[tuple[str, str, float, float]]:
        names, links = self.layout.names, sorted(self.links, key=lambda link: link[:3])
        return [(names[c.source], names[c.target], c.delay, c.error) for c in links]

    def table(self) -> Any:
        """Return the couplings as a pandas table."""
        return pd.DataFrame(self._rows(), columns=_HEADINGS)

    couplings = property(table)

    def to_dict(self) -> dict[str, Any]:
        names = "verdict", "delays", "errors", "input_delays", "input_errors"
        couplings = [dict(zip(_HEADINGS, row, strict=True)) for row in self._rows()]
        return {name: getattr(self, name) for name in names} | {"couplings": couplings}

    def __repr__(self) -> str:
        layout = self.layout
        lines = [_WITHOUT_A_DELAY[self.verdict]] if self.verdict in _WITHOUT_A_DELAY else []
        for source, target, delay, error in self._rows():
            kind = "Dead time" if source in layout.input_names else "Delay"
            time = layout.duration(delay, error) + " (given)" * (not error)
            lines.append(f"{kind} from {source} to {target}: {time}")
        timed = {layout.names[link.source] for link in self.links}
        untimed = [name for name in layout.input_names if name not in timed]
        lines += [f"No dead time was found for {name}." for name in untimed]
        return "\n".join(lines + [f"Note: {note}" for note in self.notes])

    def plot(self, ax: Any = None) -> Any:
        """Draw the scans that the delays came from, each given the other delays."""
        ax, names = plotting.axes(ax), self.layout.names
        for curve in self.evidence:
            label = plotting.literal(f"{names[curve.source]} → {names[curve.target]}")
            ax.plot(curve.lags, curve.correlation, label=label)
        for delay in (*self.delays, *self.input_delays):
            ax.axvline(delay, color="0.3", linestyle=":")
        unit = f" ({self.layout.unit})" * bool(self.layout.unit)
        ax.set(xlabel=f"lag{unit}", ylabel="correlation with the unexplained change")
        ax.set_ylim(0, 1.02)
        if not self.links:
            ax.set_title("No delay: no peak here beat the models without one", fontsize="medium")
        if self.evidence:
            ax.legend()
        return ax


def _in_time_units(links: Sequence[Link], layout: Layout) -> tuple[Link, ...]:
    return tuple(link.in_unit(layout.dt) for link in links)


def _near_miss(discovery: Discovery, layout: Layout) -> tuple[str, ...]:
    ruling, names, channels = discovery.ruling, layout.names, len(layout.signal_names)
    if ruling is None or not (ruling.close and (ruling.objection or ruling.doubt)):
        return ()
    lags = dict.fromkeys(
        layout.duration(c.delay, c.error) + f" from {names[c.source]}" * (len(names) > 1)
        for c in _in_time_units(discovery.links(ruling.entry.fit), layout)
        if c.source < channels
    )
    reason = ruling.objection or ruling.doubt
    note = f"A delay of {' with one of '.join(lags)} came closest, but {reason}."
    return (note,) if lags else ()
