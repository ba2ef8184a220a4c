"""A model of many channels, made of one model for each small group of them."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.grouped import Grouped
from tauflow.discovery.delays import Delays
from tauflow.discovery.wide import Groups, side_by_side
from tauflow.parallel import parallel_map
from tauflow.results.model import Model
from tauflow.results.new_data import New
from tauflow.selection.validation import Validation
from tauflow.storage.schema import bind


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupedModel(Model):
    """What files of format 1 hold for many signals. `tauflow.fit` returns a `JointModel`.

    Signals in different groups do not act on each other in it.

    Attributes
    ----------
    groups : tuple of Model
        One for each group, to analyse or simulate on its own.
    channels : tuple of tuple of int
        The positions of each group's signals.
    """

    groups: tuple[Model, ...]
    channels: Groups

    _ADVICE_ON_PARTS = (
        "This model has {count} groups of signals, each with dynamics of its own. Fit only the "
        "signals that you want to analyse (signals=, or --signal). In Python, each of model.groups "
        "can also be analysed."
    )

    @classmethod
    def of(
        cls,
        groups: tuple[Model, ...],
        channels: Groups,
        notes: tuple[str, ...],
        interrupted: bool,
    ) -> Self:
        rows, found = min(len(group.recent) for group in groups), [g.validation for g in groups]
        signals = [g.recent[-rows:, : len(own)] for g, own in zip(groups, channels, strict=True)]
        return cls(
            Grouped(tuple(group.subjects.mixture for group in groups), channels),
            Delays.of_groups([group.discovery for group in groups], channels),
            Validation.averaged(found, [*map(len, channels)], min(v.origins for v in found)),
            np.c_[side_by_side(signals, channels), groups[0].recent[-rows:, len(channels[0]) :]],
            notes,
            interrupted,
            groups=groups,
            channels=channels,
        )

    @property
    def parts(self) -> tuple[Model, ...]:
        return self.groups

    def _updated(self, news: list[New], screen: bool) -> Self:
        def of_group(k: int) -> Model:
            own = [New(samples.of_channels(self.channels[k]), record) for samples, record in news]
            return self.groups[k]._updated(own, screen)

        groups = tuple(parallel_map(of_group, range(len(self.groups))))
        return self.of(groups, self.channels, self.notes, self.interrupted)

    @property
    def measurement_noise(self) -> Floats:
        return side_by_side([group.measurement_noise for group in self.groups], self.channels)

    @property
    def process_noise(self) -> Floats:
        return side_by_side([group.process_noise for group in self.groups], self.channels)

    def to_dict(self) -> dict[str, Any]:
        facts, groups = super().to_dict(), [group.to_dict() for group in self.groups]
        members = [{"group": k, **row} for k, own in enumerate(groups) for row in own["members"]]
        return facts | {"members": members, "groups": groups}

    def __repr__(self) -> str:
        title = f"Model of {len(self.layout.signal_names)} signals in {len(self.groups)} groups"
        notes = (f"Note: {note}" for note in self.notes)
        return "\n\n".join([title, *map(repr, self.groups), *notes])


bind("grouped_model", GroupedModel, GroupedModel.of)
