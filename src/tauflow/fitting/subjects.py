"""Hand a fitted model's members to the analyses, with the user's names and units."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats
from tauflow.errors import TauflowError
from tauflow.fitting.member import Member
from tauflow.models.given import Sampled, in_order, input_count
from tauflow.models.lag_network import LagNetwork
from tauflow.models.simulation import as_history, as_inputs, as_times
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

if TYPE_CHECKING:
    from tauflow.fitting.model import Model


def subject_of(model: "Model", member: Member) -> Subject:
    """View one member, whose history is its own estimate of the end of the training data."""
    layout, network, seen = model.layout, member.network, member.observation
    channels, states, inputs = len(layout.signal_names), network.system.states, input_count(network)

    def by_state(values: Floats, hidden: Floats | float) -> Floats:
        result = np.full(states, hidden, dtype=float)
        result[seen.visible] = values[seen.columns]
        return result

    own = member.scaling
    centre, spread, shift = (
        np.r_[by_state(values, hidden), values[channels : channels + inputs]]
        for values, hidden in ((own.centre, 0.0), (own.spread, 1.0), (own.shift, 0.0))
    )
    scaling = Scaling(centre, spread, shift, own.power)
    samples = member.standardised(_recent(model))
    latent = member.estimate(samples, model.ensemble.contaminated)
    smoothed = scaling.inverse(samples.states if latent is None else latent.best_states())
    first = 1 - channels if isinstance(network, LagNetwork) else 0
    names = [f"hidden{first + i}" for i in range(states)]
    for state, column in zip(seen.visible, seen.columns, strict=True):
        names[state] = layout.signal_names[column]
    extent = model.ensemble.extent
    low, high = by_state(extent.low, smoothed.min(0)), by_state(extent.high, smoothed.max(0))
    return Subject(
        network,
        variables=getattr(network, "variables", tuple(names)),
        input_names=getattr(network, "input_names", layout.input_names),
        scaling=scaling,
        scheme=member.scheme,
        unit=model.dt / member.scheme.dt,
        recent=np.hstack([smoothed, model.recent[:, channels : channels + inputs]]),
        extent=np.array([low, high]),
        lead=model.dt if isinstance(network, LagNetwork) and network.discrete else 0.0,
        seasonal=own.season is not None,
        emitted=tuple(name for i, name in enumerate(layout.signal_names) if i not in seen.columns),
    )


def _recent(model: "Model") -> Samples:
    return Samples.of(*np.hsplit(model.recent, [len(model.layout.signal_names)]))


def _with_hidden_states(model: "Model", history: Any, times: Any, inputs: Any) -> Floats:
    """Wash the hidden states in over a history of the signals, with the inputs as they start."""
    member, names, layout = model.members[0], model.layout.signal_names, model.layout
    past = as_history(in_order(history, names, {}, "history"), len(names), model.dt)
    if callable(past):
        raise TauflowError("A model with hidden states needs a constant history, or samples.")
    driven = as_inputs(
        member.network, in_order(inputs, layout.input_names, {}, "inputs"), as_times(times)
    )
    driven = driven(0.0) if callable(driven) else driven
    signals = past.values if isinstance(past, Sampled) else np.atleast_2d(past)
    level = driven.values[0] if isinstance(driven, Sampled) else driven
    samples = Samples.of(signals, np.tile(level, (len(signals), 1))).extended(member.memory)
    return model.subject.scaling.inverse(member.standardised(samples).states)


def run_leader(model: "Model", history: Any, times: Any, inputs: Any, **options: Any) -> Floats:
    """Simulate the leading member, and put its season back. See `Model.simulate`."""
    scaling = model.members[0].scaling
    if scaling.season and (history is not None or options.get("start") is not None):
        raise TauflowError(
            "A model with a season is simulated from the end of its training data only. Leave the "
            "history out, use forecast, or fit with seasonal=False."
        )
    if getattr(model.network, "hidden_states", 0) and history is not None:
        history = _with_hidden_states(model, history, times, inputs)
    states = model.subject.simulate(history, times, inputs, **options)
    if not scaling.season:
        return states
    now = scaling.season.phase(scaling.forward(_recent(model).states)) + len(model.recent) - 1
    cycle = scaling.season.at(now + as_times(times) / model.dt)
    return scaling.inverse(scaling.forward(states) + cycle)
