"""One view of equations, bare networks and fitted models, in the user's own units."""

import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.adaptive.integration import ShortHistoryError
from tauflow.engine.program import Scheme
from tauflow.engine.system import Network
from tauflow.errors import DataError, DivergenceError, StiffnessError, TauflowError
from tauflow.models import given
from tauflow.models.given import Given, Sampled
from tauflow.models.simulation import as_history, as_inputs, as_times, simulate
from tauflow.plants.plant import Plant
from tauflow.training.scaling import Scaling


@dataclass(frozen=True, eq=False)
class Subject:
    """A network with the names and units that its user knows it by.

    Attributes
    ----------
    scaling : Scaling
        From the user's units to the network's, for each state and then each input.
    scheme : Scheme or None
        The steps of a map, or those that a fitted network was trained with.
    unit : float
        The network's unit of time, in the user's.
    recent : ndarray, shape (rows, states + inputs), or None
        For a fitted model, the smoothed end of its data, in the user's units.
    extent : ndarray, shape (2, states), or None
        For a fitted model, the range of its data.
    lead : float
        By how much the user's delays exceed the network's: a fitted map's count from the sample
        that it computes.
    seasonal : bool
        Whether the network, and so `recent`, is of what is left when a season is taken off.
    emitted : tuple of str
        The measured signals that the network computes from its states, and that are not among them.
    context : float or None
        The value at which a drifting model is held.
    draws : ndarray, shape (draws, weights), or None
        Errors of a fitted model's weights, from their posterior.
    plant : Plant or None
        A low-order model that describes the same data, and so gives the responses.
    """

    network: Network
    variables: tuple[str, ...]
    input_names: tuple[str, ...]
    scaling: Scaling
    scheme: Scheme | None = None
    unit: float = 1.0
    recent: Floats | None = None
    extent: Floats | None = None
    lead: float = 0.0
    seasonal: bool = False
    emitted: tuple[str, ...] = ()
    context: float | None = None
    caveats: tuple[str, ...] = ()
    plant: Plant | None = None
    draws: Floats | None = None

    @classmethod
    def of(cls, model: Any, dt: float | None = None, along: str | None = None) -> Subject:
        """View any model. ``dt`` is the time between the samples of a bare map.

        ``along`` names what will be varied. If it is a learned context, that becomes an input.
        """
        if along is not None and along == getattr(model, "context_name", None):
            model = model.driven
        if dt is not None and not (hasattr(model, "system") and model.system.discrete):
            raise TauflowError("dt is only for a bare network in discrete time. Leave it out.")
        subject = getattr(model, "subject", model)
        if isinstance(subject, Subject):
            return subject
        if not hasattr(model, "system"):
            raise TauflowError(
                f"Expected equations, a network or a fitted model, not {type(model).__name__}."
            )
        states, inputs = model.system.states, given.input_count(model)
        return cls(
            model,
            getattr(model, "variables", tuple(f"x{i}" for i in range(states))),
            getattr(model, "input_names", tuple(f"u{i}" for i in range(inputs))),
            Scaling.identity(states + inputs),
            Scheme(1.0 if dt is None else dt) if model.system.discrete else None,
        )

    @property
    def states(self) -> int:
        return len(self.variables)

    @property
    def notes(self) -> tuple[str, ...]:
        notes = ["This is of the signals with their season taken off."] * self.seasonal
        if self.emitted:
            notes.append(f"This is of the network's states, not of {', '.join(self.emitted)}.")
        if self.context is not None:
            notes.append(f"The context is held at its last value, {self.context:.3g}.")
        return (*notes, *self.caveats)

    def check_signals(self) -> None:
        """Refuse to pass the states off as the measured signals."""
        if self.emitted:
            raise TauflowError(
                f"This {type(self.network).__name__} computes {', '.join(self.emitted)} from "
                "hidden states, and simulations and responses follow only states. Use forecast, "
                "with the inputs that you want to try, or fit the default model."
            )

    @property
    def grid(self) -> float:
        """The time between samples, in the network's unit."""
        return self.scheme.dt if self.scheme else 1.0

    @property
    def step(self) -> float | None:
        """The time between a map's samples, in the user's unit. None in continuous time."""
        return self.unit * self.grid if self.network.system.discrete else None

    @property
    def parameters(self) -> dict[str, float]:
        """What can be varied, besides the inputs: the named parameters, or else the delays."""
        weights = self.network.weights
        delays = self.unit * np.array(self.network.system.delays) + self.lead
        if names := getattr(self.network, "parameter_names", None):
            return dict(zip(names, np.r_[weights, delays].tolist(), strict=True))
        names = ["delay"] if len(delays) == 1 else [f"delay{i + 1}" for i in range(len(delays))]
        return dict(zip(names, delays.tolist(), strict=True))

    def varied(self, name: str, value: float, levels: Floats) -> tuple[Self, Floats]:
        """Set a parameter, or one of the constant inputs ``levels``. Returns both."""
        if name in self.input_names:
            return self, np.where([name == other for other in self.input_names], value, levels)
        names = list(self.parameters)
        if name not in names:
            raise TauflowError(
                f"{name!r} is neither a parameter nor an input. Choose one of "
                f"{[*self.input_names, *names]}{', or the context' * (self.context is not None)}."
            )
        values = np.r_[self.network.weights, self.network.system.delays]
        place = len(values) - len(names) + names.index(name)
        if place >= len(self.network.weights):
            if value < self.lead:
                raise TauflowError(
                    f"{name} is a delay and must be at least {self.lead:g}, not {value:g}."
                )
            value = (value - self.lead) / self.unit
        values[place] = value
        return replace(self, network=self.network.with_parameters(values)), levels

    def levels(self, inputs: Any) -> Floats:
        """Return constant inputs: those given, or else their recent mean, or else zero."""
        count = len(self.input_names)
        if not count:
            given.check_inputs(self.network, inputs)
        usual = np.zeros(count) if self.recent is None else self.recent[:, self.states :].mean(0)
        defaults = dict(zip(self.input_names, usual.tolist(), strict=True))
        named = given.in_order(inputs, self.input_names, defaults, "inputs")
        return given.as_row(named, count, "inputs") if count else usual

    def history(self, history: Any) -> Any:
        """Fill in the default history, and put one that is given by name in order."""
        if history is None and self.recent is not None:
            return self._sampled(self.recent[:, : self.states])
        defaults = getattr(self.network, "default_history", {})
        return given.in_order(history, self.variables, defaults, "history")

    def _sampled(self, rows: Floats) -> Sampled:
        return Sampled(self.unit * self.grid * np.arange(1.0 - len(rows), 1), rows)

    def inward(self, value: Given, first: int = 0) -> Any:
        """Convert states, or with ``first=states`` inputs, to the network's units."""
        if callable(value):
            return lambda time: self.scaling.forward(value(time * self.unit), first)
        if isinstance(value, Sampled):
            return Sampled(value.times / self.unit, self.scaling.forward(value.values, first))
        return self.scaling.forward(value, first)

    def simulate(self, history: Any, times: Any, inputs: Any = None, **options: Any) -> Floats:
        """Do `tauflow.simulate` in the user's units. Plain samples are one step apart."""
        self.check_signals()
        times = as_times(times)
        if history is None and self.recent is not None and given.uses_time(self.network):
            raise DataError(
                "The equations use t, and a simulation starts at t = 0, not at the end of the "
                "data. Pass the history up to time 0."
            )
        step = self.scheme.dt if self.scheme else None
        dt = options.pop("dt", step and self.unit * step)
        past = as_history(self.history(history), self.states, dt)
        named = given.in_order(inputs, self.input_names, {}, "inputs")
        driven = as_inputs(self.network, named, times)
        if history is None and self.recent is not None and len(self.input_names):
            driven = _continuing(self._sampled(self.recent[:, self.states :]), driven)
        if options.get("start") is not None:
            start = given.in_order(options["start"], self.variables, {}, "start")
            options["start"] = self.inward(given.as_row(start, self.states, "start"))
        jumps = options.pop("jumps", ())
        if isinstance(longest := options.pop("max_step", math.inf), Real):
            longest = float(longest) / self.unit
        if isinstance(options.get("atol"), Real):
            options["atol"] /= self.scaling.slope(np.zeros(self.states)).max()
        options |= {
            "inputs": self.inward(driven, self.states) if self.input_names else None,
            "jumps": given.as_row(jumps, np.size(jumps), "jumps") / self.unit,
            "max_step": longest,
        }
        past, times = self.inward(past), times / self.unit
        try:
            states = simulate(self.network, past, times, dt=step, **options)
        except ShortHistoryError as error:
            raise DataError(
                f"The history is too short: the model reads it at the time "
                f"{error.asked * self.unit:.6g}. Pass a longer one."
            ) from None
        except (DivergenceError, StiffnessError) as error:
            if self.unit == 1:
                raise
            raise type(error)(f"{error} Here t counts steps of {self.unit:g}.") from None
        return self.scaling.inverse(states)


def _continuing(past: Sampled, inputs: Given) -> Given:
    """Put the inputs that go with a history before those that were given."""
    if callable(inputs):
        return inputs
    times, values = inputs if isinstance(inputs, Sampled) else (np.zeros(1), inputs[None])
    earlier = past.times < times[0]
    return Sampled(np.r_[past.times[earlier], times], np.vstack([past.values[earlier], values]))


def position(name: str | None, names: tuple[str, ...], what: str) -> int:
    """Return where a name stands. None stands for the first."""
    if name is not None and name not in names:
        raise TauflowError(f"{what} must be one of {list(names)}, not {name!r}.")
    return 0 if name is None else names.index(name)
