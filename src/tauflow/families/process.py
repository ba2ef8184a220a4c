"""A low-order model of a plant, as members of a mixture."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tauflow.compose.member import Member
from tauflow.compose.views import through
from tauflow.compose.weights import LEAST_WEIGHT
from tauflow.discovery.low_order import LowOrder
from tauflow.engine.program import Scheme
from tauflow.errors import DataError
from tauflow.families.family import Family
from tauflow.families.problem import Problem
from tauflow.forecasters.dynamics import Dynamics
from tauflow.forecasters.forecaster import Training
from tauflow.forecasters.network import NetworkForecaster
from tauflow.forecasters.process import Process
from tauflow.plants.identifying import Findings
from tauflow.plants.log import Log
from tauflow.plants.plant import Plant
from tauflow.plants.realisation import as_network
from tauflow.training.likelihood import Noise
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling, View

_SHORT = 600  # Rows.


def members_of(plant: Plant, scaling: Scaling) -> tuple[Member, Member]:
    """Return a leader that is the same plant without its noise, and the one that forecasts."""
    network = as_network(plant, scaling)
    none, channels = np.zeros(network.system.states), len(plant.outputs)
    noise = none.copy()
    noise[:channels] = [output.noise for output in plant.outputs] / scaling.spread[:channels]
    dynamics = Dynamics(
        network,
        Scheme(),
        Noise(noise, none),
        scale=none + 1,
        rest=none,
        draws=0 * network.weights[None],
        training=Training.WASHED,
        steps=1,
        output_noise=0.0,
        screens=False,
        standardised=True,
    )
    leader = Member(through(View(scaling), NetworkForecaster(dynamics)), LEAST_WEIGHT)
    return leader, Member(Process(plant), 1 - LEAST_WEIGHT)


class Processes(Family):
    """The one model that was ``found`` in all the samples, and its like in fewer."""

    def __init__(self, problem: Problem, found: LowOrder) -> None:
        super().__init__(problem)
        self._low_order = found

    def propose(self) -> list[None]:
        return [None]

    def fit(self, proposal: None, samples: Samples) -> Process | None:
        """In a short record the forms are chosen anew, or they would know the held-out samples."""
        findings, request = (
            self._low_order.findings,
            self._low_order.request._replace(setpoints=None),
        )
        if not Log.of(samples, 0, request.before).moves.any():
            return None
        try:
            short = len(samples) < _SHORT
            own = Findings.of(samples, request) if short else findings.on(samples, request.before)
        except DataError:
            return None
        return Process(own.plant(samples, request))

    def refit(self, fit: Process, samples: Samples) -> Process:
        return Process(self._low_order.plant)

    def joined(self, members: Sequence[Member]) -> tuple[Member, ...]:
        """Keep it among some members whatever its weight, since it gives the responses."""
        whole = Process(self._low_order.plant)
        if not any(own := [isinstance(member.forecaster, Process) for member in members]):
            return *members, Member(whole, LEAST_WEIGHT)
        return tuple(
            replace(m, forecaster=whole) if k else m for m, k in zip(members, own, strict=True)
        )
