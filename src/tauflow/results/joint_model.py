"""A model of many signals that act on each other along their links."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from tauflow.arrays import Floats
from tauflow.compose.archive import Archive
from tauflow.compose.joint import Joint
from tauflow.compose.member import Member
from tauflow.compose.views import through
from tauflow.discovery.delays import Delays
from tauflow.display import listed
from tauflow.families.networks.resuming import resumed_jointly
from tauflow.forecasters.forecaster import Forecaster
from tauflow.forecasters.joint_dynamics import JointDynamics
from tauflow.parallel import parallel_map
from tauflow.results import summary
from tauflow.results.model import UPDATED, Model
from tauflow.results.new_data import Known, New
from tauflow.selection.validation import Validation
from tauflow.storage.schema import bind
from tauflow.training.periods import all_in_phase
from tauflow.training.samples import Samples

_NAMED = 8  # Signals, and four times as many delays, that a summary names.


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JointModel(Model):
    """What `tauflow.fit` returns for more than ``jointly`` signals.

    Its ``network`` steps all the signals, each from its own few sources. Simulations and analyses
    run that. Forecasts also weigh what each signal's own past says.

    Attributes
    ----------
    alone : tuple of Model
        For each signal, a model of its own past. They serve forecasts only.
    shares : ndarray, shape (signals, leads)
        The network's weight against those. The last lead's goes on.
    """

    joint: Forecaster
    alone: tuple[Model, ...]
    shares: Floats
    widenings: Floats

    @classmethod
    def of(
        cls,
        joint: Forecaster,
        alone: Sequence[Model],
        shares: Floats,
        widenings: Floats,
        discovery: Delays,
        validation: Validation,
        notes: tuple[str, ...],
        interrupted: bool,
    ) -> Self:
        mixtures = tuple(model.subjects.mixture for model in alone)
        forecaster = Joint(joint, mixtures, shares, widenings)
        recent = forecaster.coupled.recent(_kept(alone))
        own: Any = {"joint": joint, "alone": tuple(alone), "shares": shares, "widenings": widenings}
        return cls(forecaster, discovery, validation, recent, notes, interrupted, **own)

    @property
    def members(self) -> tuple[Member, ...]:
        return self.subjects.mixture.members

    def _updated(self, news: list[New], screen: bool) -> Self:
        """One decision on how the new data join the old serves all the signals."""
        last = _archive(self.alone[-1])
        archive = Archive.of(_kept(self.alone), (), last.end)
        whole = replace(self.subjects.mixture, archive=archive)
        if not (known := Known.of(whole, self.recent, news, self.dt)).changed:
            return self

        def carried(k: int) -> Model:
            own, periods = known.samples.of_channels([k]), _archive(self.alone[k]).periods
            own = all_in_phase(own, periods) if len(own.ends) > 1 else own
            return self.alone[k]._carried(known._replace(samples=own, periods=periods), screen)

        alone, (view, old) = parallel_map(carried, range(len(self.alone))), self.members[0].within
        assert isinstance(old.dynamics, JointDynamics)
        dynamics = resumed_jointly(old.dynamics, view.of(_kept(alone)))
        joint = through(view, replace(old, dynamics=dynamics))
        notes = tuple(dict.fromkeys([*self.notes, UPDATED]))
        kept = self.shares, self.widenings, self.discovery, self.validation
        return self.of(joint, alone, *kept, notes, self.interrupted)

    def to_dict(self) -> dict[str, Any]:
        """Its ``members`` are each signal's part of the network, and the models of its own past."""
        (view, inner), names, rows = self.members[0].within, self.layout.names, []
        joint: Any = inner.dynamics
        for k, (number, _) in enumerate(joint.network.owners):
            share, targets = float(self.shares[k].mean()), joint.targets[number]
            own = view._replace(scaling=view.scaling.of_columns(list(targets)))
            part = Member(through(own, replace(inner, dynamics=joint.parts[number])), share)
            reads = ", ".join(names[column] for column in targets + joint.sources[number])
            rows.append({"signal": names[k], **summary.member_facts(part), "reads": reads})
            for member in self.alone[k].members:
                facts = summary.member_facts(replace(member, share=member.share * (1 - share)))
                rows.append({"signal": names[k], **facts, "reads": names[k]})
        return super().to_dict() | {"members": rows}

    def __repr__(self) -> str:
        layout, shares, own = self.layout, self.shares.mean(axis=1), self.members[0].description
        delays, most = repr(self.discovery).splitlines(), 4 * _NAMED
        if (more := len(self.discovery.links) - most) > 1:
            delays[most : most + more] = [f"And {more} more: see couplings."]
        outdone = [name for name, share in zip(layout.names, shares, strict=False) if share < 0.25]
        lines = [
            summary.title(layout, self.network, listed(layout.signal_names, _NAMED)),
            *delays,
            f"One {'continuous-time ' * own.continuous}{'linear ' * own.linear}network steps all "
            f"the signals, each from its own sources. It has {shares.mean():.0%} of the weight"
            + ", and models of each signal's own past have the rest"
            * bool(shares.mean() < 0.995),
            repr(self.validation),
            f"Note: Their own past forecasts {listed(outdone, _NAMED)} better than the network "
            "does, from which simulations and exponents come." * bool(outdone),
            *(f"Note: {note}" for note in self.notes),
        ]
        return "\n".join(filter(None, lines))


def _archive(model: Model) -> Archive:
    archive = model.subjects.mixture.archive
    assert archive is not None
    return archive


def _kept(alone: Sequence[Model]) -> Samples:
    return Samples.side_by_side([_archive(model).samples for model in alone])


bind("joint_model", JointModel, JointModel.of)
