"""A low-order model of a plant, as members of a mixture."""

import numpy as np

from tauflow.compose.member import Member
from tauflow.compose.views import through
from tauflow.compose.weights import LEAST_WEIGHT
from tauflow.data.layout import Layout
from tauflow.discovery.delays import Delays
from tauflow.discovery.proposals import Link
from tauflow.engine.program import Scheme
from tauflow.forecasters.dynamics import Dynamics
from tauflow.forecasters.forecaster import Training
from tauflow.forecasters.network import NetworkForecaster
from tauflow.forecasters.process import Process
from tauflow.plants.plant import Plant
from tauflow.plants.realisation import as_network
from tauflow.training.likelihood import Noise
from tauflow.training.scaling import Scaling, View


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


def dead_times(plant: Plant, layout: Layout) -> Delays:
    links = tuple(
        Link(
            len(plant.outputs) + k,
            channel,
            plant.in_time(pair, layout.dt).dead_time,
            layout.dt * float(output.errors[k, 2]),
        )
        for channel, output in enumerate(plant.outputs)
        for k, pair in enumerate(output.pairs)
        if pair.form.gains
    )
    return Delays(layout, links, "none")
