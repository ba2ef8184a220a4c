"""Read the delays off a model that the user gives. A kernel's delay is its mean."""

from collections.abc import Iterator

import numpy as np

from tauflow.data.layout import Layout
from tauflow.discovery.delays import Delays
from tauflow.discovery.proposals import Link
from tauflow.engine.observation import Observation
from tauflow.engine.system import Network
from tauflow.engine.taps import Source
from tauflow.equations.equations import Equations
from tauflow.families.given.estimates import Estimates


def delays_of(network: Network, estimates: Estimates | None, layout: Layout) -> Delays:
    """A delay from or to a hidden state is listed under the first signal."""
    if isinstance(network, Equations) and estimates is not None:
        links = _of_equations(network, estimates)
    else:
        links = _of_network(network)
    return Delays(layout, tuple(dict.fromkeys(link for link in links if link.delay > 0)), "given")


def _of_network(network: Network) -> Iterator[Link]:
    system = network.system
    channels = len(Observation.of(system).channels)
    for source, channel, reading in system.taps:
        if reading.parameters:
            column = channel if channel < channels else 0
            if source in (Source.INPUT, Source.HELD_INPUT):
                column = channels + channel
            delay = system.delays[reading.parameters[0]]
            yield from (Link(column, target, delay, 0.0) for target in range(channels))


def _of_equations(equations: Equations, estimates: Estimates) -> Iterator[Link]:
    wiring, nodes = equations.wiring, equations.wiring.graph.nodes
    columns = {name: i for i, name in enumerate(equations.observed + equations.input_names)}
    for target, rate in wiring.parsed.rates.items():
        for node in (nodes[i] for i in wiring.graph.reachable([rate], into_reads=False)):
            if node.kind == "read":
                terms = wiring.lags[node.operands[0]]
                factors = {nodes[place].value: factor for place, factor in terms.factors.items()}
                slopes = np.array([factors.get(name, 0.0) for name in estimates.names])
                yield Link(
                    columns.get(node.value[0], 0),
                    columns.get(target, 0),
                    wiring.value(terms, equations.parameters),
                    float(np.sqrt(max(slopes @ estimates.covariance @ slopes, 0.0))),
                )
