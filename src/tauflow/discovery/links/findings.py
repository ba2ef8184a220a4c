"""A link with what speaks for it, and the links that others explain."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from tauflow.arrays import Floats
from tauflow.discovery.proposals import Link

SHORTEST_DELAY = 1.75  # Samples. Lags that differ by less cannot be told apart.
STRONG = 0.4  # A smooth signal's fainter lags of its own only mend the flaws of the other terms.
_HIDDEN = 0.5  # The most of a path's strength that shows through, if a third of it is hidden.


class Finding(NamedTuple):
    """A link, and what speaks for it.

    ``surprise`` is minus the logarithm of its corrected p-value. It is ``delayed`` if its lag
    stands out from the present, and from the lags that any embedding would hold. ``profile`` is
    roughly the partial correlation that the source would have at each whole lag instead.
    """

    link: Link
    strength: float = math.nan
    sign: int = 0
    surprise: float = math.nan
    delayed: bool = True
    directed: bool = True
    profile: Floats | None = None


def without_echoes(findings: Sequence[Finding]) -> list[Finding]:
    """Drop the faint links that are just what two strong ones would leave, in a chain or a fork.

    Where noise or gaps hide part of a source, what drives it tells of it, and so does what it
    drives sooner.
    """
    into: dict[int, list[Finding]] = {}
    for finding in findings:
        into.setdefault(finding.link.target, []).append(finding)

    def is_an_echo(finding: Finding) -> bool:
        source, target, lag, _ = finding.link
        for last in into[target]:
            hidden = last.link.source
            ways = [(f, f.link.delay) for f in into.get(hidden, ()) if f.link.source == source]
            ways += [(f, -f.link.delay) for f in into.get(source, ()) if f.link.source == hidden]
            if any(
                abs(last.link.delay + more - lag) < SHORTEST_DELAY
                and finding.strength < _HIDDEN * first.strength * last.strength
                for first, more in ways
            ):
                return True
        return False

    return [finding for finding in findings if not is_an_echo(finding)]
