"""Operational maps, which join a selector to any model: Back (1997), Theorems 1 to 3."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.system import Network, Part, System, WeightUnits, weight_units
from tauflow.engine.taps import Source, Tap, Varying, recent
from tauflow.errors import TauflowError
from tauflow.models.given import system_of, uses_time
from tauflow.models.multiple.blended_field import blended
from tauflow.models.multiple.selectors import Selector


@dataclass(eq=False)
class OperationalMap:
    """A model whose weights a selector supplies, moment by moment (Theorems 1 and 2).

    ::

        weights(t) = sum over modes h of share_h(t) * models[h].weights

    The modes share their states and delays, and a switch leaves the states as they are. The map's
    own ``weights`` are each model's in turn, and then the selector's.

    Parameters
    ----------
    models : sequence of models
        One for each mode. They may differ only in their weights.
    selector : Selector
        It may watch an input that the models do not have, which the map then gains.

    Examples
    --------
    >>> from tauflow import AmplitudeSelector, PoleZero, respond
    >>> gains = OperationalMap([PoleZero(gain=1), PoleZero(gain=10)], AmplitudeSelector([4.0]))
    >>> respond(gains, [1, 3, 2])
    array([ 1., 30.,  2.])
    """

    models: Sequence[Network]
    selector: Selector

    def __post_init__(self) -> None:
        if not isinstance(self.models, list | tuple) or not self.models:
            raise TauflowError("models must be a list with one model for each mode.")
        self.models = tuple(self.models)
        first, *others = (_checked_system(model, self.selector) for model in self.models)
        if len(self.models) != self.selector.modes:
            raise TauflowError(
                f"The selector has {self.selector.modes} modes, but there are {len(self.models)} "
                "models. Give one for each."
            )
        if any(other != first for other in others):
            raise TauflowError(
                "The models differ in more than their weights. Give them the same kind, sizes and "
                "delays; each can list the delays of all."
            )

    @property
    def weights(self) -> Floats:
        return np.concatenate([*(model.weights for model in self.models), self.selector.parameters])

    @property
    def system(self) -> System:
        inner, modes = self.models[0].system, self.selector.modes
        joined = _joined(inner, self.selector, modes * inner.weights, inner.inputs)
        margins, chooser, *emitters = joined.emitters
        shares = recent(Source.SIGNAL, range(margins.outputs, margins.outputs + modes), 1)
        parts = joined.dynamics, *emitters
        dynamics, *emitters = (blended(part, shares, inner.weights) for part in parts)
        return replace(joined, dynamics=dynamics, emitters=(margins, chooser, *emitters))

    @property
    def weight_units(self) -> WeightUnits:
        return WeightUnits(of_data=self.selector.of_data or weight_units(self.models[0]).of_data)

    def with_parameters(self, parameters: Floats) -> Self:
        """Return a copy with these weights, then (if there are more) the shared delays."""
        ends = np.cumsum([*(len(m.weights) for m in self.models), len(self.selector.parameters)])
        *weights, own, delays = np.split(parameters, ends)
        pairs = zip(self.models, weights, strict=True)
        models = [model.with_parameters(np.append(part, delays)) for model, part in pairs]
        return replace(self, models=models, selector=self.selector.with_parameters(own))


@dataclass(eq=False)
class ContextMap:
    """A model whose last input, the context, comes from a selector (Theorem 3).

    The context is the mode's number, from 0; under a soft selector, its mean. The map has the
    model's other inputs, and its ``weights`` are the model's and then the selector's.

    Parameters
    ----------
    model : any model with an input
    selector : Selector

    Examples
    --------
    >>> from tauflow import AmplitudeSelector, PoleZero, respond
    >>> respond(ContextMap(PoleZero(), AmplitudeSelector([1.0, 4.0])), [0.5, 3.0, 1.5])
    array([0., 2., 1.])
    """

    model: Network
    selector: Selector

    def __post_init__(self) -> None:
        if not _checked_system(self.model, self.selector).inputs:
            raise TauflowError("The model has no input to take the context. Give it one more.")

    @property
    def weights(self) -> Floats:
        return np.concatenate([self.model.weights, self.selector.parameters])

    @property
    def system(self) -> System:
        inner = self.model.system
        return _joined(inner, self.selector, inner.weights, inner.inputs - 1)

    @property
    def weight_units(self) -> WeightUnits:
        return WeightUnits(of_data=self.selector.of_data or weight_units(self.model).of_data)

    def with_parameters(self, parameters: Floats) -> Self:
        """Return a copy with these weights, then (if there are more) the model's delays."""
        weights, own, delays = np.split(parameters, [len(self.model.weights), len(self.weights)])
        model = self.model.with_parameters(np.append(weights, delays))
        return replace(self, model=model, selector=self.selector.with_parameters(own))


def _checked_system(model: Network, selector: Selector) -> System:
    if not isinstance(selector, Selector):
        raise TauflowError(f"selector must be a selector, such as PowerSelector, not {selector!r}.")
    system = system_of(model)
    if uses_time(model):
        raise TauflowError("A selector cannot join equations that use t. Make the time an input.")
    if selector.source == "state" and selector.channel >= system.states:
        raise TauflowError(
            f"The selector watches state {selector.channel}, but the model's states are numbered "
            f"0 to {system.states - 1}."
        )
    return system


def _joined(inner: System, selector: Selector, first_weight: int, kept_inputs: int) -> System:
    """Put the selector's signals first. An input past those kept becomes the context."""
    choosing = selector.emitters(first_weight)
    added = sum(part.outputs for part in choosing)

    def moved(source: Source, channel: int) -> tuple[Source, int]:
        if source is Source.SIGNAL:
            return source, channel + added
        is_context = source is not Source.STATE and channel >= kept_inputs
        return (Source.SIGNAL, added - 1) if is_context else (source, channel)

    def rewired(part: Part) -> Part:
        taps = []
        for source, channel, reading in part.taps:
            if isinstance(reading, Varying):
                reading = Varying(reading.signal + added)
            taps.append(Tap(*moved(source, channel), reading))
        return replace(part, taps=tuple(taps))

    return replace(
        inner,
        dynamics=rewired(inner.dynamics),
        weights=first_weight + len(selector.parameters),
        inputs=max(kept_inputs, (selector.channel + 1) * (selector.source == "input")),
        emitters=(*choosing, *map(rewired, inner.emitters)),
        observed=inner.observed and tuple(moved(*item) for item in inner.observed),
    )
