"""A forecaster's place in a mixture."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.views import network_within
from tauflow.engine.system import Network
from tauflow.errors import TauflowError
from tauflow.forecasters.dynamics import Dynamics
from tauflow.forecasters.forecaster import Description, Forecaster
from tauflow.forecasters.network import NetworkForecaster
from tauflow.training.scaling import Scaling, View


@dataclass(frozen=True, eq=False)
class Member:
    """Its weight at each lead is its ``share`` times ``by_lead``, whose last value goes on.

    Only a ``steady`` one, whose long runs stay near the data, takes part in analyses.
    """

    forecaster: Forecaster
    share: float = 1.0
    steady: bool = True
    by_lead: Floats = field(default_factory=lambda: np.ones(1))

    @functools.cached_property
    def description(self) -> Description:
        return self.forecaster.describe()

    @property
    def noise(self) -> Floats | float:
        """Each channel's error in one step, or infinity if it cannot say."""
        own = self.description.noise
        return np.hypot(own.process, own.measurement) if own else np.inf

    @property
    def adapts(self) -> bool:
        """Whether it expects the system to change."""
        return self.forecaster.learns or (self.dynamical and bool(self.within[1].pace))

    @property
    def dynamical(self) -> bool:
        """Whether it runs a network. Only then does it have the attributes below."""
        return network_within(self.forecaster) is not None

    @property
    def within(self) -> tuple[View, NetworkForecaster]:
        if (found := network_within(self.forecaster)) is None:
            raise TauflowError(f"This member, of the kind {self.description.kind}, has no network.")
        return found

    @property
    def view(self) -> View:
        return self.within[0]

    @property
    def scaling(self) -> Scaling:
        return self.view.scaling

    @property
    def dynamics(self) -> Dynamics:
        return self.within[1].dynamics

    @property
    def network(self) -> Network:
        return self.dynamics.network


def weighted(members: Sequence[Member], weights: Floats) -> tuple[Member, ...]:
    """Take weights by member and lead. The first stays first, and the others follow by share."""
    means = weights.mean(axis=1)
    leader, *others = (
        replace(member, share=float(mean / means.sum()), by_lead=own / mean)
        for member, own, mean in zip(members, weights, means, strict=True)
    )
    return leader, *sorted(others, key=lambda member: -member.share)
