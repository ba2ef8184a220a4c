"""Join what the regressions found with what the contest of networks found, into one answer.

The regressions say which signal drives which. The contest is surer of a signal's own delays, of
dead times and of a smooth equation's delays, but only a few signals can afford it.
"""

import math
from collections.abc import Sequence

from tauflow.discovery.links.findings import STRONG, Finding
from tauflow.discovery.links.search import Survey
from tauflow.discovery.proposals import Link

_AGREEMENT = 3.0  # Standard errors.


def needs_a_contest(survey: Survey, columns: int) -> bool:
    """Say whether a contest could change the links."""
    own, signals = any(f.link.source == f.link.target for f in survey.findings), len(survey.scores)
    return own or survey.lawful or signals == 1 or columns > signals


def doubtful(survey: Survey) -> list[int]:
    """List the signals with a strong lag of their own that may be a delay or an embedding's."""
    own = [f for f in survey.findings if f.link.source == f.link.target]
    sure = {f.link.source for f in own if f.delayed}
    return sorted({f.link.source for f in own if f.strength > STRONG} - sure)


def isolated(survey: Survey) -> set[int]:
    """Return those of several signals that have lags of their own, and no other link.

    A contest of them all would force one kind of model on signals that may be of different kinds.
    """
    pairs = {finding.link[:2] for finding in survey.findings}
    linked = {column for pair in pairs if pair[0] != pair[1] for column in pair}
    return {source for source, _ in pairs if len(survey.scores) > 1} - linked


def with_own_delays(survey: Survey, links: Sequence[Link], replaced: set[int]) -> Survey:
    """Add the delays that contests found for signals alone. Some lose all their other lags."""
    upheld = filter(None, (_upheld(survey, link) for link in links))
    kept = (finding for finding in survey.findings if finding.link.source not in replaced)
    return survey._replace(findings=[*kept, *upheld], settled=frozenset(replaced))


def only_among(survey: Survey, links: Sequence[Link]) -> Survey:
    """Drop the directed findings of any other pairs."""
    pairs = {link[:2] for link in links}
    return survey._replace(
        findings=[f for f in survey.findings if f.link[:2] in pairs or not f.directed]
    )


def agreed(survey: Survey, contested: Sequence[Link], decisive: bool) -> list[Finding]:
    """Return the links. A ``decisive`` contest saw all the signals, and others only refine."""
    signals = len(survey.scores)
    contested = [k for k in contested if k.source >= signals or k.target not in survey.settled]
    result = [*filter(None, (_upheld(survey, link) for link in contested if decisive))]
    settled, judged = {finding.link[:2] for finding in result}, decisive and survey.lawful
    ordinary = judged and not any(link.source < signals for link in contested)
    for finding in sorted(survey.findings, key=lambda finding: -finding.strength):
        link = finding.link
        if not finding.directed or link.source in survey.settled:
            result.append(finding)
            continue
        own = link.source == link.target
        if link[:2] in settled or (own and (decisive or not finding.delayed)):
            continue
        if judged and (ordinary or link.source < signals):
            settled.add(link[:2])  # What the contest did not need can have one lag at most.
            if ordinary or finding.strength < STRONG:  # That lag is an embedding's.
                present = link._replace(delay=0.0, error=math.hypot(link.delay, link.error))
                result.append(finding._replace(link=present, delayed=False))
                continue
        same = [other for other in contested if survey.lawful and _is_same(link, other)]
        result.append(finding._replace(link=min([link, *same], key=lambda each: each.error)))
    return sorted(result, key=lambda finding: finding.link[:3])


def _upheld(survey: Survey, link: Link) -> Finding | None:
    """Return a link of the contest with what the regressions say for it, if it is to stand."""
    signals, own = len(survey.scores), link.source == link.target
    alike = [f for f in survey.findings if f.directed and f.link[:2] == link[:2]]
    unopposed = link.source >= signals or signals == 1 or (own and survey.lawful)
    if not (unopposed or (alike and (own or survey.lawful))):
        return None
    nearest = min(alike, key=lambda f: abs(f.link.delay - link.delay), default=Finding(link))
    return nearest._replace(link=link, delayed=True)


def _is_same(link: Link, other: Link) -> bool:
    near = abs(link.delay - other.delay) < _AGREEMENT * math.hypot(link.error, other.error)
    return link[:2] == other[:2] and near
