"""Hold a model's last input at one value, by folding it into the biases (Back, 1997)."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.member import Member
from tauflow.compose.mixture import Mixture
from tauflow.compose.views import through
from tauflow.forecasters.dynamics import Dynamics
from tauflow.forecasters.forecaster import Forecaster
from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.results.model import Model
from tauflow.training.scaling import Scaling


def frozen(model: Model, value: float) -> Model:
    """Return an ordinary model with one input less."""
    found, layout, last = model.discovery, model.layout, len(model.layout.names) - 1
    mixture = _reshaped(model, functools.partial(_folded, value), lambda values, _: values[:-1])
    found = replace(
        found,
        layout=replace(layout, input_names=layout.input_names[:-1]),
        links=tuple(link for link in found.links if link.source != last),
        evidence=tuple(curve for curve in found.evidence if curve.source != last),
    )
    return replace(model, forecaster=mixture, discovery=found, recent=model.recent[:, :-1])


def with_idle_input(model: Model, name: str) -> Model:
    """Return the same model with one more input, which it never reads."""

    def widened(dynamics: Dynamics, _: Scaling) -> Dynamics:
        network = dynamics.network
        assert isinstance(network, LagNetwork)
        return replace(dynamics, network=replace(network, inputs=network.inputs + 1))

    layout = replace(model.layout, input_names=(*model.layout.input_names, name))
    mixture, found = _reshaped(model, widened, np.append), replace(model.discovery, layout=layout)
    recent, archive = np.pad(model.recent, ((0, 0), (0, 1))), model.subjects.mixture.archive
    if archive:
        archive = replace(archive, series=np.pad(archive.series, ((0, 0), (0, 1))))
    mixture = replace(mixture, archive=archive)
    return replace(model, forecaster=mixture, discovery=found, recent=recent)


def _reshaped(
    model: Model,
    change: Callable[[Dynamics, Scaling], Dynamics],
    columns: Callable[[Floats, float], Floats],
) -> Mixture:
    """``change`` every network. ``columns`` adapts values by column, given one for a new column."""

    def changed(forecaster: Forecaster) -> Forecaster:
        view, inner = Member(forecaster).within
        own = view.scaling
        centre, spread, shift = map(
            columns, (own.centre, own.spread, own.shift), (0, 1, 0), strict=True
        )
        view = view._replace(scaling=Scaling(centre, spread, shift, own.power))
        return through(view, replace(inner, dynamics=change(inner.dynamics, own)))

    mixture = model.subjects.mixture
    extent = mixture.extent
    return replace(
        mixture,
        members=tuple(replace(m, forecaster=changed(m.forecaster)) for m in mixture.members),
        filler=changed(mixture.filler),
        fallback=mixture.fallback and changed(mixture.fallback),
        archive=None,
        extent=replace(extent, low=columns(extent.low, -1), high=columns(extent.high, 1)),
    )


def _folded(value: float, dynamics: Dynamics, own: Scaling) -> Dynamics:
    """Drop the taps that read the last input, and add what they read to the biases."""
    network = dynamics.network
    assert isinstance(network, LagNetwork)
    last, seen = len(own.centre) - 1, len(network.taps)
    kept = np.array([tap.column != last for tap in network.all_taps], dtype=bool)
    readings = own.forward(np.array([value]), last) * [not k.change for k in network.all_taps]
    readings[kept] = 0.0
    timed = sorted({k.delay for k in network.all_taps if k.column != last and k.delay is not None})
    numbers: dict[int | None, int] = {delay: number for number, delay in enumerate(timed)}

    def remaining(taps: tuple[ColumnTap, ...]) -> tuple[ColumnTap, ...]:
        others = (tap for tap in taps if tap.column != last)
        return tuple(replace(tap, delay=numbers.get(tap.delay)) for tap in others)

    smaller = network.reshaped(
        inputs=network.inputs - 1,
        taps=remaining(network.taps),
        linear_taps=remaining(network.linear_taps),
        delays=network.delays[timed],
    )

    def folded(weights: Floats) -> Floats:
        result = np.zeros(len(smaller.weights))
        old, new = network.perceptron.layers(weights), smaller.perceptron.layers(result)
        new.readout[:], new.hidden[:] = old.readout, old.hidden[:, kept[:seen]]
        new.bias[:] = old.bias + old.hidden @ readings[:seen]
        new.linear[:], new.offset[:] = old.linear[:, kept], old.offset + old.linear @ readings
        return result

    draws = np.array([folded(draw) for draw in dynamics.draws])
    return replace(dynamics, network=replace(smaller, weights=folded(network.weights)), draws=draws)
