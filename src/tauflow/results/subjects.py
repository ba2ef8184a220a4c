"""Hand a fitted model's networks to the analyses, with the user's names and units."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats
from tauflow.compose.member import Member
from tauflow.compose.mixture import Mixture
from tauflow.data.layout import Layout
from tauflow.errors import TauflowError
from tauflow.families.process import members_of
from tauflow.models.given import Sampled, in_order, input_count, uses_time
from tauflow.models.joint_network import JointNetwork
from tauflow.models.lag_network import LagNetwork
from tauflow.models.simulation import as_history, as_inputs, as_times
from tauflow.plants.plant import Plant
from tauflow.results.reducing import reduced
from tauflow.results.summary import caveats
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling


@dataclass(eq=False)
class Subjects:
    """The members of one mixture. Their histories are their own estimates of ``recent``.

    A slow plant still remembers the row at which it was ``resting`` before that.
    """

    mixture: Mixture
    layout: Layout
    recent: Samples
    resting: Floats | None = None

    @functools.cached_property
    def leader(self) -> Subject:
        return self.of(self.mixture.members[0])

    @property
    def plant(self) -> Plant | None:
        return self.mixture.plant

    def low_order(self, inputs: Any) -> Plant:
        """Return the `plant`, or else the leader's reduced linearisation at steady ``inputs``."""
        return self.plant or reduced(self.leader, self.layout, inputs)

    @functools.cached_property
    def stepped(self) -> Member:
        """The member to run sample by sample: the `plant` as a network, or else the leader."""
        leader = self.mixture.members[0]
        self.check_dead_times()
        if uses_time(leader.network):
            raise TauflowError(
                "The equations use t, so they cannot be run from any sample. Make it an input."
            )
        return (
            members_of(self.plant, Member(self.mixture.filler).scaling)[0] if self.plant else leader
        )

    def check_dead_times(self) -> None:
        if self.plant and self.plant.carriers:
            raise TauflowError(
                f"A dead time varies with {self.layout.input_names[self.plant.carriers[0]]!r}, and "
                "no network does that. Use forecast, with the inputs that you want to try."
            )

    def of(self, member: Member) -> Subject:
        layout, network, seen = self.layout, member.network, member.dynamics.observation
        channels, states = len(layout.signal_names), network.system.states
        inputs, own, extent = input_count(network), member.scaling, self.mixture.extent

        def by_state(values: Floats, hidden: Floats | float) -> Floats:
            result = np.full(states, hidden, dtype=float)
            result[seen.visible] = values[seen.columns]
            return result

        centre, spread, shift = (
            np.r_[by_state(values, hidden), values[channels : channels + inputs]]
            for values, hidden in ((own.centre, 0.0), (own.spread, 1.0), (own.shift, 0.0))
        )
        scaling = Scaling(centre, spread, shift, own.power)
        past = self.recent
        if self.resting is not None:
            rows = np.vstack([np.tile(self.resting, (self.mixture.settling, 1)), past.series])
            past = Samples.of(*np.hsplit(rows, [channels]))
        smoothed = scaling.inverse(member.dynamics.states(member.view.of(past)))[
            -len(self.recent) :
        ]
        found = isinstance(network, LagNetwork | JointNetwork)
        first = 1 - channels if found else 0
        names = [f"hidden{first + i}" for i in range(states)]
        for state, column in zip(seen.visible, seen.columns, strict=True):
            names[state] = layout.signal_names[column]
        low, high = by_state(extent.low, smoothed.min(0)), by_state(extent.high, smoothed.max(0))
        return Subject(
            network,
            variables=getattr(network, "variables", tuple(names)),
            input_names=getattr(network, "input_names", layout.input_names),
            scaling=scaling,
            scheme=member.dynamics.scheme,
            unit=layout.dt / member.dynamics.scheme.dt,
            recent=np.hstack([smoothed, self.recent.inputs[:, :inputs]]),
            extent=np.array([low, high]),
            lead=layout.dt if found and network.system.discrete else 0.0,
            seasonal=member.view.season is not None,
            plant=self.plant,
            draws=member.dynamics.draws,
            caveats=caveats(self.mixture.members),
            emitted=tuple(n for i, n in enumerate(layout.signal_names) if i not in seen.columns),
        )

    def simulate(self, history: Any, times: Any, inputs: Any, **options: Any) -> Floats:
        """Run the leader, and put its season back. See `Model.simulate`."""
        self.check_dead_times()
        scaling, season = self.mixture.members[0].view
        if season and (history is not None or options.get("start") is not None):
            raise TauflowError(
                "A model with a season is simulated from the end of its training data only. Leave "
                "the history out, use forecast, or fit with seasonal=False."
            )
        if getattr(self.leader.network, "hidden_states", 0) and history is not None:
            history = self._with_hidden_states(history, times, inputs)
        states = self.leader.simulate(history, times, inputs, **options)
        if not season:
            return states
        now = season.phase(scaling.forward(self.recent.states)) + len(self.recent) - 1
        cycle = season.at(now + as_times(times) / self.layout.dt)
        return scaling.inverse(scaling.forward(states) + cycle)

    def _with_hidden_states(self, history: Any, times: Any, inputs: Any) -> Floats:
        """Wash them in over a history of the signals, with the inputs as they start."""
        member, names, layout = self.mixture.members[0], self.layout.signal_names, self.layout
        past = as_history(in_order(history, names, {}, "history"), len(names), layout.dt)
        if callable(past):
            raise TauflowError("A model with hidden states needs a constant history, or samples.")
        named = in_order(inputs, layout.input_names, {}, "inputs")
        driven = as_inputs(member.network, named, as_times(times))
        driven = driven(0.0) if callable(driven) else driven
        signals = past.values if isinstance(past, Sampled) else np.atleast_2d(past)
        level = driven.values[0] if isinstance(driven, Sampled) else driven
        samples = Samples.of(signals, np.tile(level, (len(signals), 1)))
        samples = member.view.of(samples.extended(member.forecaster.memory))
        return self.leader.scaling.inverse(member.dynamics.washed(samples).states)
