"""A model of many channels, made of one model for each small group of them."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NoReturn

import numpy as np

from tauflow.arrays import Floats
from tauflow.data.record import Record
from tauflow.discovery.delays import Delays
from tauflow.discovery.finding import longest_lag
from tauflow.discovery.grouping import Grouping, Groups
from tauflow.errors import TauflowError
from tauflow.fitting.assembly import INTERRUPTED
from tauflow.fitting.ensemble import Ensemble
from tauflow.fitting.futures import Origins
from tauflow.fitting.model import Model
from tauflow.fitting.stopgap import stopgap
from tauflow.fitting.validation import Split, Validation
from tauflow.parallel import parallel_map
from tauflow.training.preparation import checked_samples
from tauflow.training.samples import Samples


def _side_by_side(parts: Sequence[np.ndarray], channels: Groups) -> np.ndarray:
    """Put the groups' values, with their channels last, in the order of the data."""
    return np.concatenate(parts, axis=-1)[..., np.argsort(np.concatenate(channels))]


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupedEnsemble(Ensemble):
    """Hands each of ``parts`` its own ``channels``."""

    parts: tuple[Ensemble, ...]
    channels: Groups

    @property
    def memory(self) -> int:
        return max(part.memory for part in self.parts)

    def _split(self, samples: Samples) -> Iterator[tuple[Ensemble, Samples]]:
        by_channel = "measured", "states", "counts", "offsets"
        for part, group in zip(self.parts, self.channels, strict=True):
            own = {name: getattr(samples, name).take(group, axis=1) for name in by_channel}
            yield part, replace(samples, **own)

    def _each(self, samples: Samples, work: Callable[[Ensemble, Samples], Floats]) -> Floats:
        results = parallel_map(lambda job: work(*job), list(self._split(samples)))
        return _side_by_side(results, self.channels)

    def check_range(self, signals: Floats, names: Sequence[str]) -> None:
        for part, own in zip(self.parts, self.channels, strict=True):
            part.check_range(signals[:, list(own)], [names[channel] for channel in own])

    def filled(self, samples: Samples) -> Samples:
        if samples.complete:
            return samples
        return samples.with_states(self._each(samples, lambda part, own: part.filled(own).states))

    def forecast(self, origins: Origins, level: float) -> Floats:
        return self._each(
            origins.samples, lambda part, own: part.forecast(origins._replace(samples=own), level)
        )

    def linear_forecast(self, origins: Origins) -> Floats:
        return self._each(
            origins.samples, lambda part, own: part.linear_forecast(origins._replace(samples=own))
        )

    def smooth(self, samples: Samples) -> Floats:
        return self._each(samples, Ensemble.smooth)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupedModel(Model):
    """What `tauflow.fit` returns for more than ``jointly`` signals.

    Signals in different groups do not act on each other in it.

    Attributes
    ----------
    groups : tuple of Model
        One for each group, to analyse or simulate on its own.
    channels : tuple of tuple of int
        The positions of each group's signals.
    """

    ensemble: Ensemble = field(init=False)
    discovery: Delays = field(init=False)
    validation: Validation = field(init=False)
    recent: Floats = field(init=False)
    groups: tuple[Model, ...]
    channels: Groups

    def __post_init__(self) -> None:
        groups, channels = self.groups, self.channels
        parts = tuple(group.ensemble for group in groups)
        members = tuple(member for part in parts for member in part.members)
        ensemble = GroupedEnsemble(
            members,
            parts[0].filler,
            None,
            parts[0].extent,
            contaminated=any(part.contaminated for part in parts),
            parts=parts,
            channels=channels,
        )
        rows = min(len(group.recent) for group in groups)
        signals = [g.recent[-rows:, : len(own)] for g, own in zip(groups, channels, strict=True)]
        inputs = groups[0].recent[-rows:, len(channels[0]) :]
        vars(self).update(
            ensemble=ensemble,
            discovery=Delays.of_groups([group.discovery for group in groups], channels),
            validation=self._validation(),
            recent=np.hstack([_side_by_side(signals, channels), inputs]),
        )

    def _validation(self) -> Validation:
        found = [group.validation for group in self.groups]
        horizon = min(each.horizon for each in found)
        errors = [np.array([v.model, v.linear, v.persistence])[:, :horizon] ** 2 for v in found]
        model, linear, persistence = np.average(errors, 0, [*map(len, self.channels)]) ** 0.5
        return Validation(model, linear, persistence, min(each.origins for each in found))

    @property
    def measurement_noise(self) -> Floats:
        return _side_by_side([group.measurement_noise for group in self.groups], self.channels)

    @property
    def process_noise(self) -> Floats:
        return _side_by_side([group.process_noise for group in self.groups], self.channels)

    def _use_a_group(self, *arguments: Any, **options: Any) -> NoReturn:
        raise TauflowError(
            f"This model has {len(self.groups)} groups of signals, each with dynamics of its own. "
            "Fit only the signals that you want to analyse (signals=, or --signal). In Python, "
            "each of model.groups can also be analysed."
        )

    lyapunov = simulate = _use_a_group
    subject = property(_use_a_group)

    def to_dict(self) -> dict[str, Any]:
        facts, groups = super().to_dict(), [group.to_dict() for group in self.groups]
        members = [{"group": k, **row} for k, own in enumerate(groups) for row in own["members"]]
        return facts | {"members": members, "groups": groups}

    def __repr__(self) -> str:
        title = f"Model of {len(self.layout.signal_names)} signals in {len(self.groups)} groups"
        notes = (f"Note: {note}" for note in self.notes)
        return "\n\n".join([title, *map(repr, self.groups), *notes])


def fit_groups(
    records: Sequence[Record],
    fit_one: Callable[..., Model],
    jointly: int,
    max_delay: float | None,
    effort: float,
    report: Callable[[str], None],
) -> GroupedModel:
    """Find the groups on the samples that validation leaves, and fit each with ``fit_one``.

    After an interrupt, the groups that have a model keep it, and the others get a `stopgap`.
    """
    samples, dt = checked_samples(records)
    training = Split.of(samples).training
    report("scanning for couplings")
    grouping = Grouping.of(training, longest_lag(training, dt, max_delay), jointly)
    effort = max(effort * grouping.thrift, 0.1)
    kept: dict[int, Model] = {}

    def keep(index: int, model: Model) -> None:
        kept[index] = model
        if INTERRUPTED in model.notes:  # That fit took the interrupt for its own.
            raise KeyboardInterrupt

    notes: tuple[str, ...] = (grouping.describe(records[0].signal_names),)
    try:
        models = grouping.each(lambda own: fit_one(own, effort=effort), records, report, keep)
    except KeyboardInterrupt:
        notes += (INTERRUPTED,)
        parts = grouping.split(records)
        if left := len(parts) - len(kept):
            notes += (f"Of {len(parts)} groups, {left} got only a plain autoregression.",)
            warnings.warn(f"{INTERRUPTED} {notes[-1]} Interrupt again to abandon it.", stacklevel=2)
        models = parallel_map(lambda k: kept.get(k) or stopgap(parts[k]), range(len(parts)))
    return GroupedModel(groups=tuple(models), channels=grouping.groups, notes=notes)
