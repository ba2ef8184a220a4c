"""Split many channels into small groups that keep the strongest couplings.

A joint search costs about the fourth power of its channels. Finding the links costs little, and
in most wide systems each channel has only a few strong drivers.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count
from tauflow.data.record import Record
from tauflow.discovery.links.findings import Finding
from tauflow.parallel import parallel_map
from tauflow.training.preparation import MAX_FITTED_COLUMNS

Groups = tuple[tuple[int, ...], ...]

JOINTLY = 4
_VALUES_FOR_PROCESSES = 10_000  # Fewer are fitted before a process would have started.


def is_wide(records: Sequence[Record], jointly: int) -> bool:
    return records[0].signals.shape[1] > as_count(jointly, "jointly", 1, MAX_FITTED_COLUMNS)


def repays_processes(records: Sequence[Record]) -> bool:
    return sum(record.signals.size for record in records) >= _VALUES_FOR_PROCESSES


@dataclass(frozen=True, eq=False)
class Grouping:
    """``strengths[source, target]`` is in nats a sample, and zero where chance explains it."""

    groups: Groups
    strengths: Floats

    @classmethod
    def of(cls, findings: Sequence[Finding], signals: int, jointly: int) -> Self:
        strengths = np.zeros((signals, signals))
        for finding in findings:
            source, target = finding.link[:2]
            if finding.directed and signals > source != target:
                strengths[source, target] -= math.log1p(1e-12 - finding.strength**2) / 2
        return cls(grouped(strengths, jointly), strengths)

    @property
    def cut(self) -> list[tuple[int, int]]:
        """The sources and targets of the couplings between groups, the strongest first."""
        between = self.strengths.copy()
        for group in self.groups:
            between[np.ix_(group, group)] = 0.0
        pairs = [(a, b) for a, b in np.argwhere(between).tolist()]
        return sorted(pairs, key=lambda pair: -between[pair])

    def describe(self, names: Sequence[str]) -> str:
        text = (
            f"The {len(self.strengths)} signals were split into {len(self.groups)} groups. "
            "Couplings between groups are not modelled"
        )
        if not (cut := self.cut):
            return f"{text}, and none was found."
        strongest = ", ".join(f"{names[source]} to {names[target]}" for source, target in cut[:3])
        return (
            f"{text}; there are {len(cut)}, led by {strongest}. To include them, raise "
            "jointly, which takes much longer."
        )

    def split(self, records: Sequence[Record]) -> list[list[Record]]:
        """Return the recordings of each group's signals, with all the inputs."""
        return [[narrowed(record, group) for record in records] for group in self.groups]

    def each[Result](
        self,
        function: Callable[[list[Record]], Result],
        records: Sequence[Record],
        report: Callable[[str], None],
        keep: Callable[[int, Result], None] = lambda index, result: None,
    ) -> list[Result]:
        """Call a function on each group's recordings. ``keep`` is as for `parallel_map`."""
        report(f"working on {len(self.groups)} groups of signals")
        return parallel_map(
            function,
            self.split(records),
            processes=repays_processes(records),
            done=lambda count: report(f"{count} of {len(self.groups)} groups done"),
            keep=keep,
        )

    @property
    def thrift(self) -> float:
        """The share of the usual effort that each group gets, so that the whole stays quick."""
        return float(np.clip((10 / sum(len(group) ** 2 for group in self.groups)) ** 2, 0.1, 1))


def narrowed(record: Record, group: tuple[int, ...]) -> Record:
    names = tuple(record.signal_names[channel] for channel in group)
    return replace(record, signals=record.signals[:, list(group)], signal_names=names)


def grouped(strengths: Floats, most: int) -> Groups:
    """Join the two most strongly coupled groups that fit in one, until there are none.

    Examples
    --------
    >>> grouped(np.array([[0, 1, 5], [0, 0, 2], [0, 0, 0]]), 2)
    ((0, 2), (1,))
    """
    groups: list[tuple[int, ...]] = [(channel,) for channel in range(len(strengths))]
    ties = (strengths + strengths.T).astype(float)
    while True:
        sizes = np.array([len(group) for group in groups])
        allowed = np.triu(ties * (sizes + sizes[:, None] <= most), 1)
        if not allowed.any():
            return tuple(sorted(groups, key=lambda group: (-len(group), group)))
        kept, joined = np.unravel_index(allowed.argmax(), allowed.shape)
        groups[kept] = tuple(sorted(groups[kept] + groups.pop(joined)))
        ties[kept] += ties[joined]
        ties[:, kept] += ties[:, joined]
        ties = np.delete(np.delete(ties, joined, 0), joined, 1)
