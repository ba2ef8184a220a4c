"""Data with too many signals for one search of them all, whose cost is about their fourth power."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count
from tauflow.data.record import Record
from tauflow.discovery.links.findings import Finding
from tauflow.training.preparation import MAX_FITTED_COLUMNS

Groups = tuple[tuple[int, ...], ...]

JOINTLY = 4
_VALUES_FOR_PROCESSES = 10_000  # Fewer are fitted before a process would have started.


def is_wide(records: Sequence[Record], jointly: int) -> bool:
    return records[0].signals.shape[1] > as_count(jointly, "jointly", 1, MAX_FITTED_COLUMNS)


def repays_processes(records: Sequence[Record]) -> bool:
    return sum(record.signals.size for record in records) >= _VALUES_FOR_PROCESSES


def narrowed(record: Record, signal: int) -> Record:
    names = (record.signal_names[signal],)
    return replace(record, signals=record.signals[:, [signal]], signal_names=names)


def side_by_side(parts: Sequence[np.ndarray], channels: Groups) -> np.ndarray:
    """Put the groups' values, with their channels last, in the order of the data."""
    return np.concatenate(parts, axis=-1)[..., np.argsort(np.concatenate(channels))]


def tightly_coupled(findings: Sequence[Finding], signals: int, most: int) -> Groups:
    """Group the signals that act on each other at once, as an ordinary equation's variables do."""
    strengths = np.zeros((signals, signals))
    for finding in findings:
        source, target = finding.link[:2]
        if finding.directed and not finding.delayed and signals > source != target:
            strengths[source, target] += finding.strength**2
    return grouped(strengths, most)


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
