"""Split many channels into small groups that keep the strongest couplings.

A joint search costs about the fourth power of its channels. Scanning each pair costs little, and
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
from tauflow.discovery.proposals import shifted
from tauflow.discovery.scan import Scanner, curves
from tauflow.parallel import parallel_map
from tauflow.training.preparation import MAX_FITTED_COLUMNS
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

Groups = tuple[tuple[int, ...], ...]

JOINTLY = 4
_CURVES = 5
_OWN_LAGS = 8
_SCANNED = 3_000_000  # Rows, times pairs of channels.
_ROWS = 1000, 10_000
_LEAST_SHARE = 0.01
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
    def of(cls, samples: Samples, longest: int, jointly: int) -> Self:
        strengths = coupling_strengths(Scaling.of(samples).standardised(samples), longest)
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
            return f"{text}, and a scan found none."
        strongest = ", ".join(f"{names[source]} to {names[target]}" for source, target in cut[:3])
        return (
            f"{text}; a scan suggests {len(cut)}, led by {strongest}. To include them, raise "
            "jointly, which takes much longer."
        )

    def split(self, records: Sequence[Record]) -> list[list[Record]]:
        """Return the recordings of each group's signals, with all the inputs."""
        return [[_narrowed(record, group) for record in records] for group in self.groups]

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


def _narrowed(record: Record, group: tuple[int, ...]) -> Record:
    names = tuple(record.signal_names[channel] for channel in group)
    return replace(record, signals=record.signals[:, list(group)], signal_names=names)


def coupling_strengths(samples: Samples, longest: int) -> Floats:
    """Return what each channel's past, at its best lag, adds to each other's own past."""
    channels = samples.states.shape[1]
    rows = int(np.clip(_SCANNED // channels**2, *_ROWS))
    samples = samples.thinned(rows, rows)
    longest = min(longest, int(samples.position.max()) // 3)
    lags, size = min(_OWN_LAGS, len(samples) // 20), _CURVES if len(samples) > 150 else 4
    features = [curves(column, size) for column in samples.series.T]
    # The best of this many tries gains up to their logarithm by chance, and more for its curves.
    chance = math.log(channels**2 * (longest + 1)) + 3 * size

    def drivers(target: int) -> Floats:
        own = samples.states[:, [target]]
        usable = np.roll(samples.scored(lags) & ~np.isnan(samples.measured[:, target]), -1)
        base = [features[target], *(shifted(own, lag) for lag in range(lags + 1))]

        def scanner() -> Scanner:
            return Scanner(np.roll(own[:, 0], -1), np.hstack(base), usable, longest)

        # Its own delay and the inputs come first, or whatever shares them would seem a driver.
        for column in (*range(channels, len(features)), target):
            lag = int(scanner().remaining(features[column]).argmin())
            base.append(shifted(features[column], lag))
        scan = scanner()
        left = np.array([scan.remaining(source).min() for source in features[:channels]])
        nats, free = -np.log(left) / 2, scan.rows - sum(part.shape[1] for part in base)
        real = (nats * free > chance) & (left < 1 - _LEAST_SHARE)
        return nats * (real & (np.arange(channels) != target))

    return np.column_stack(parallel_map(drivers, range(channels)))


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
