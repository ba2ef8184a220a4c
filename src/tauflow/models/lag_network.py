"""The network that `tauflow.fit` chooses: a linear delay model plus a perceptron."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count, as_delays, as_weights
from tauflow.engine.program import MAX_DEPTH
from tauflow.engine.system import System
from tauflow.engine.taps import Quadrature, Source, Tap
from tauflow.models.perceptron import Layers, Perceptron

MAX_COLUMNS = 2000


@dataclass(frozen=True)
class ColumnTap:
    """A tap on one column (channels first, then inputs), ``lag`` samples before the present.

    Columns below zero are the network's hidden states, from -1 down.
    If ``delay`` is set, the network's delay of that number is added to the lag. The reading is the
    mean of ``span`` samples from there back or, if ``change`` is set, that gain times the rise
    over those samples. A sample is one unit of time, whatever step the network is run with.
    """

    column: int
    lag: float = 0.0
    delay: int | None = None
    span: int = 1
    change: float = 0.0

    def __post_init__(self) -> None:
        as_count(self.span, "a tap's span", 1, MAX_DEPTH)

    @property
    def parameters(self) -> tuple[int, ...]:
        return () if self.delay is None else (self.delay,)

    def quadrature(self, values: tuple[float, ...], dt: float) -> Quadrature:
        back, masses = np.arange(self.span), np.full(self.span, 1 / self.span)
        if self.change:
            back, masses = np.array([0, self.span]), np.array([self.change, -self.change])
        slopes = np.ones((len(values), len(back)))
        return Quadrature(sum(values) + self.lag + back.astype(float), masses, slopes, 0 * slopes)


@dataclass(frozen=True, eq=False)
class LagNetwork:
    """Tokuda's network with a linear term, in continuous or discrete time.

    The hidden units read ``taps``; the linear term reads ``taps`` and then ``linear_taps``.
    The result is the rate of the channels or, if ``discrete``, their next value. With no hidden
    units it is a linear delay model. A ``bounded`` one has no linear term, so as a map it cannot
    run away. Its ``hidden_states`` follow the channels, and are not measured. Its first
    ``smooth_inputs`` are other signals, which are read between their samples as its own are.
    """

    channels: int
    inputs: int
    taps: tuple[ColumnTap, ...]
    linear_taps: tuple[ColumnTap, ...]
    width: int
    discrete: bool = True
    delays: Floats = field(default_factory=lambda: np.empty(0))
    weights: Floats = field(default=None, repr=False)  # type: ignore[arg-type]
    hold_inputs: bool = True
    bounded: bool = False
    hidden_states: int = 0
    smooth_inputs: int = 0

    def __post_init__(self) -> None:
        columns = as_count(self.channels, "channels", 1, MAX_COLUMNS)
        columns += as_count(self.inputs, "inputs", 0, MAX_COLUMNS)
        as_count(self.hidden_states, "hidden_states", 0, MAX_COLUMNS)
        object.__setattr__(self, "delays", as_delays(self.delays))
        size = self.perceptron.size
        weights = np.zeros(size) if self.weights is None else as_weights(self.weights, size)
        object.__setattr__(self, "weights", weights)
        for tap in self.all_taps:
            as_count(tap.column, "a tap's column", -self.hidden_states, columns - 1)
            if tap.delay is not None:
                as_count(tap.delay, "a tap's delay", 0, len(self.delays) - 1)

    @property
    def all_taps(self) -> tuple[ColumnTap, ...]:
        return (*self.taps, *self.linear_taps)

    @property
    def integrates(self) -> bool:
        """Whether it models changes only, and so prefers no level."""
        return any(tap.change for tap in self.all_taps)

    @property
    def state_columns(self) -> tuple[int, ...]:
        """The column by which a tap reads each state."""
        return (*range(self.channels), *range(-1, -1 - self.hidden_states, -1))

    @property
    def perceptron(self) -> Perceptron:
        taps, seen = len(self.all_taps), len(self.taps)
        return Perceptron(taps, len(self.state_columns), self.width, seen, linear=not self.bounded)

    @property
    def layers(self) -> Layers:
        return self.perceptron.layers(self.weights)

    @property
    def system(self) -> System:
        part = self.perceptron.part(tuple(map(self._for_engine, self.all_taps)))
        delays = tuple(self.delays.tolist())
        system = System(part, len(self.weights), self.inputs, delays, discrete=self.discrete)
        measured = tuple((Source.STATE, channel) for channel in range(self.channels))
        return replace(system, observed=measured) if self.hidden_states else system

    def _for_engine(self, tap: ColumnTap) -> Tap:
        if tap.column < self.channels:
            return Tap(Source.STATE, self.state_columns.index(tap.column), tap)
        source = Source.HELD_INPUT if self.hold_inputs else Source.INPUT
        if tap.column < self.channels + self.smooth_inputs:
            source = Source.SMOOTH_INPUT
        return Tap(source, tap.column - self.channels, tap)

    def reshaped(self, **changes: Any) -> Self:
        """Return a copy with other taps, delays or width, and its weights at zero."""
        changes.setdefault("weights", None)
        return replace(self, **changes)

    def with_parameters(self, parameters: Floats) -> Self:
        weights, delays = np.split(parameters, [len(self.weights)])
        return replace(self, weights=weights, delays=delays if len(delays) else self.delays)
