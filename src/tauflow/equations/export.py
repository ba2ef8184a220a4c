"""Write a model's right-hand side as SymPy expressions."""

from collections.abc import Callable
from typing import Any

import numpy as np
import sympy

from tauflow.analysis.slopes import as_point_delays
from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats
from tauflow.engine.system import Part
from tauflow.engine.taps import Source, Tap, Varying
from tauflow.equations.fields import ListedField
from tauflow.equations.listing import Listing
from tauflow.equations.operations import OPERATIONS
from tauflow.errors import TauflowError
from tauflow.models.perceptron import PERCEPTRON_FIELD, Perceptron
from tauflow.training.scaling import Scaling

Signal = Callable[[int, Any], Any]


def to_sympy(
    model: Any,
    state: Signal | None = None,
    time: Any = None,
    inputs: Signal | None = None,
    *,
    dt: float | None = None,
) -> list[Any]:
    """Return each state's rate or, for a map, its value ``dt`` after the time ``t``.

    Parameters appear as numbers, and a delay kernel as a sum of point delays.

    Parameters
    ----------
    model : Equations, a fitted Model, or a network built on a perceptron
        A fitted model gives its leading member, in the units of the data.
    state, inputs : function of (index, time), optional
        How to write a state or an input at some time. By default as ``x0(t - 17)`` and ``u0(t)``,
        or by the names in the equations or the data.
    time : Symbol, optional
        For JiTCDDE, pass ``y`` and ``t`` from ``jitcdde.sympy_symbols`` as ``state`` and ``time``.
    dt : float, optional
        The time between a bare map's samples, 1 by default.

    Examples
    --------
    >>> from tauflow import Equations
    >>> to_sympy(Equations("x' = a*sin(x(t - 3)) - x", a=4))
    [-x(t) + 4*sin(x(t - 3))]
    """
    subject = Subject.of(model, dt)
    network, scaling, unit = subject.network, subject.scaling, subject.unit
    if subject.seasonal:
        raise TauflowError("A model with a season cannot be exported. Fit it with seasonal=False.")
    system = network.system
    now = sympy.Symbol("t", real=True) if time is None else time
    state_at = state or _functions(subject.variables)
    input_at = inputs or _functions(subject.input_names)
    emitted = system.signals
    known: dict[tuple[int, Any], list[Any]] = {}

    def read(source: Source, channel: int, moment: Any) -> Any:
        if source is Source.STATE:
            return _standardised(scaling, channel, state_at(channel, moment))
        if source is Source.SIGNAL:
            part, output = emitted[channel]
            return outputs(part, moment)[output]
        if channel == len(subject.input_names):
            return moment
        return _standardised(scaling, subject.states + channel, input_at(channel, moment))

    def value(tap: Tap, moment: Any) -> Any:
        source, channel, reading = tap
        if isinstance(reading, Varying):
            return read(source, channel, moment - read(Source.SIGNAL, reading.signal, moment))
        lags, masses = as_point_delays(system, tap, subject.grid, panels=1)
        pairs = zip(map(_number, unit * lags), map(_number, masses), strict=True)
        return sympy.Add(*(mass * read(source, channel, moment - lag) for lag, mass in pairs))

    def outputs(part: Part, moment: Any) -> list[Any]:
        if (key := (id(part), moment)) not in known:
            taps, weights = [value(tap, moment) for tap in part.taps], network.weights
            known[key] = _express(part, weights[part.first_weight :], taps)
        return known[key]

    results = enumerate(result for part in system.parts for result in outputs(part, now))
    if system.discrete:
        return [_restored(scaling, i, result) for i, result in results]
    return [rate * _slope(scaling, i, state_at(i, now)) / _number(unit) for i, rate in results]


def _functions(names: tuple[str, ...]) -> Signal:
    return lambda i, moment: sympy.Function(names[i])(moment)


def _standardised(scaling: Scaling, column: int, value: Any) -> Any:
    """Write `Scaling.forward`."""
    if shift := scaling.shift[column]:
        above, power = 1 + sympy.Max(value / shift, 0), _number(scaling.power)
        bent = (above**power - 1) / power if power else sympy.log(above)
        value = bent + sympy.Min(value / shift, 0)
    return (value - _number(scaling.centre[column])) / _number(scaling.spread[column])


def _restored(scaling: Scaling, column: int, value: Any) -> Any:
    """Write `Scaling.inverse`."""
    value = value * _number(scaling.spread[column]) + _number(scaling.centre[column])
    if not (shift := scaling.shift[column]):
        return value
    above, power = sympy.Max(value, 0, evaluate=False), _number(scaling.power)
    unbent = (1 + power * above) ** (1 / power) if power else sympy.exp(above)
    return _number(shift) * (unbent - 1 + value - above)


def _slope(scaling: Scaling, column: int, value: Any) -> Any:
    """Write `Scaling.slope`, at a value in the user's units."""
    slope = _number(scaling.spread[column])
    if shift := scaling.shift[column]:
        slope *= shift * (1 + sympy.Max(value / shift, 0)) ** _number(1 - scaling.power)
    return slope


def _number(value: float) -> Any:
    whole = float(value).is_integer() and abs(value) <= 1000
    return sympy.Integer(int(value)) if whole else sympy.Float(value)


def _express(part: Part, weights: Floats, taps: list[Any]) -> list[Any]:
    if isinstance(part.field, ListedField):
        return _listed(part.field.listing, weights, taps)
    if part.field is not PERCEPTRON_FIELD:
        raise TauflowError("Only equations and models built on a perceptron can be exported.")
    width, seen, linear = part.shape
    layers = Perceptron(len(taps), part.outputs, width, seen, bool(linear)).layers(weights)
    column = np.array(taps, dtype=object)
    drives = layers.hidden @ column[:seen] + layers.bias
    result = layers.readout @ np.array([sympy.tanh(drive / 2) for drive in drives], dtype=object)
    return list(result + layers.linear @ column + layers.offset if linear else result)


def _listed(listing: Listing, weights: Floats, taps: list[Any]) -> list[Any]:
    values: list[Any] = []
    for kind, operands, value in listing.steps:
        if kind in OPERATIONS:
            values.append(OPERATIONS[kind].symbolic(sympy, *(values[i] for i in operands)))
        elif kind == "tap":
            values.append(taps[value])
        else:
            values.append(_number(weights[value] if kind == "weight" else value))
    return [values[i] for i in listing.outputs]
