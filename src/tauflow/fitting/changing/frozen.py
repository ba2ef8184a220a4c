"""Hold a model's last input at one value, by folding it into the biases (Back, 1997)."""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats
from tauflow.fitting.member import Member
from tauflow.fitting.model import Model
from tauflow.models.lag_network import LagNetwork, Link


def frozen(model: Model, value: float) -> Model:
    """Return an ordinary model with one input less."""
    ensemble, discovery, layout = model.ensemble, model.discovery, model.layout
    extent, last = ensemble.extent, len(layout.names) - 1
    ensemble = replace(
        ensemble,
        members=tuple(_frozen_member(member, value) for member in ensemble.members),
        filler=_frozen_member(ensemble.filler, value),
        fallback=ensemble.fallback and _frozen_member(ensemble.fallback, value),
        extent=replace(extent, low=extent.low[:-1], high=extent.high[:-1]),
    )
    discovery = replace(
        discovery,
        layout=replace(layout, input_names=layout.input_names[:-1]),
        links=tuple(link for link in discovery.links if link.source != last),
        evidence=tuple(curve for curve in discovery.evidence if curve.source != last),
    )
    return replace(model, ensemble=ensemble, discovery=discovery, recent=model.recent[:, :-1])


def with_idle_input(model: Model, name: str) -> Model:
    """Return the same model with one more input, which it never reads."""

    def widened(member: Member) -> Member:
        network, own = member.network, member.scaling
        assert isinstance(network, LagNetwork)
        centre, spread, shift = np.c_[[own.centre, own.spread, own.shift], [0.0, 1.0, 0.0]]
        return replace(
            member,
            network=replace(network, inputs=network.inputs + 1),
            scaling=replace(own, centre=centre, spread=spread, shift=shift),
        )

    ensemble, extent = model.ensemble, model.ensemble.extent
    ensemble = replace(
        ensemble,
        members=tuple(map(widened, ensemble.members)),
        filler=widened(ensemble.filler),
        fallback=ensemble.fallback and widened(ensemble.fallback),
        extent=replace(extent, low=np.r_[extent.low, -1.0], high=np.r_[extent.high, 1.0]),
    )
    layout = replace(model.layout, input_names=(*model.layout.input_names, name))
    return replace(
        model,
        ensemble=ensemble,
        discovery=replace(model.discovery, layout=layout),
        recent=np.pad(model.recent, ((0, 0), (0, 1))),
    )


def _frozen_member(member: Member, value: float) -> Member:
    """Drop the links that read the last input, and add what they read to the biases."""
    network, own = member.network, member.scaling
    assert isinstance(network, LagNetwork)
    last, seen = len(own.centre) - 1, len(network.links)
    kept = np.array([link.column != last for link in network.all_links], dtype=bool)
    readings = own.forward(np.array([value]), last) * [not k.change for k in network.all_links]
    readings[kept] = 0.0
    timed = sorted({k.delay for k in network.all_links if k.column != last and k.delay is not None})

    def remaining(links: tuple[Link, ...]) -> tuple[Link, ...]:
        return tuple(
            link if link.delay is None else replace(link, delay=timed.index(link.delay))
            for link in links
            if link.column != last
        )

    smaller = network.reshaped(
        inputs=network.inputs - 1,
        links=remaining(network.links),
        linear_links=remaining(network.linear_links),
        delays=network.delays[timed],
    )

    def folded(weights: Floats) -> Floats:
        result = np.zeros(len(smaller.weights))
        old, new = network.perceptron.layers(weights), smaller.perceptron.layers(result)
        new.readout[:], new.hidden[:] = old.readout, old.hidden[:, kept[:seen]]
        new.bias[:] = old.bias + old.hidden @ readings[:seen]
        new.linear[:], new.offset[:] = old.linear[:, kept], old.offset + old.linear @ readings
        return result

    return replace(
        member,
        network=replace(smaller, weights=folded(network.weights)),
        scaling=replace(own, centre=own.centre[:-1], spread=own.spread[:-1], shift=own.shift[:-1]),
        draws=np.array([folded(draw) for draw in member.draws]),
    )
