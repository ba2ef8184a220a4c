"""What the engine needs to know about a model: fields, and the taps that feed them."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Protocol, Self

from tauflow.arrays import Floats
from tauflow.engine.taps import Reading, Source, Tap

MAX_CHANNELS = 1000
"""The most channels, and the most inputs, that a network may be built with."""


@dataclass(frozen=True)
class Field:
    """A function from taps and weights to outputs, with its derivatives.

    The three functions are plain Python over spans of packs, compiled on first use. They find
    their arguments with `tauflow.engine.simd.calls.split_frame`.

    Attributes
    ----------
    evaluate : ``(shape, weights, frame)``
        Writes ``out`` from ``taps``. It may keep intermediate values in ``memo``.
    pull_back : ``(shape, weights, frame)``
        Writes ``taps_bar`` from ``out_bar``. It may be called repeatedly after one ``evaluate``.
    accumulate : ``(shape, weights, frames, count, stride, gradient)``
        Adds to ``gradient``, one pack for each weight, the adjoint of the weights over ``count``
        frames that were pulled back and lie ``stride`` apart.
    """

    evaluate: Callable[..., None]
    pull_back: Callable[..., None]
    accumulate: Callable[..., None]


@dataclass(frozen=True)
class Part:
    """A field wired into a system.

    ``shape`` follows the numbers of taps and outputs in what the field is told. ``memo`` is the
    number of packs it keeps. Its weights start at ``first_weight`` in the system's.
    """

    field: Field
    taps: tuple[Tap, ...]
    outputs: int
    shape: tuple[int, ...] = ()
    memo: int = 0
    first_weight: int = 0

    @property
    def frame_size(self) -> int:
        """The packs of one evaluation: taps and outputs, their adjoints, and the memo."""
        return 2 * (len(self.taps) + self.outputs) + self.memo


@dataclass(frozen=True)
class System:
    """A retarded equation or a delayed map.

    Attributes
    ----------
    dynamics : Part
        Gives the rate of every state or, if ``discrete``, its value one sample later.
    weights, inputs : int
        How many there are.
    delays : tuple of float
        The learnable constants of the taps, in time units.
    emitters : tuple of Part
        Give the signals, numbered in order across the emitters. Each may tap states, inputs and
        the signals of earlier emitters, so a signal's past follows from the states' past.
    observed : tuple of (Source, channel), optional
        What a run returns and a cost compares with data. The default is every state.
    kicked : bool
        Whether the last inputs, one for each state, are added to the states at every sample.
        This is how a run is given process noise.
    clamped : tuple of int
        The states that those last inputs replace instead. This is how a run follows data.
    beside : tuple of Part
        They do as ``dynamics`` does, for the states after its own. So a large system stays sparse.
    """

    dynamics: Part
    weights: int
    inputs: int = 0
    delays: tuple[float, ...] = ()
    emitters: tuple[Part, ...] = ()
    observed: tuple[tuple[Source, int], ...] | None = None
    discrete: bool = False
    kicked: bool = False
    clamped: tuple[int, ...] = ()
    beside: tuple[Part, ...] = ()

    @property
    def parts(self) -> tuple[Part, ...]:
        """Those that advance the states, in their order."""
        return self.dynamics, *self.beside

    @functools.cached_property
    def states(self) -> int:
        return sum(part.outputs for part in self.parts)

    @property
    def longest_chain(self) -> int:
        """The most emitters through which a signal may have passed."""
        reading = sum(any(t.source is Source.SIGNAL for t in part.taps) for part in self.emitters)
        return min(reading + 1, len(self.emitters))

    @property
    def taps(self) -> tuple[Tap, ...]:
        """Those of the dynamics, and then those of the emitters."""
        return tuple(tap for part in (*self.parts, *self.emitters) for tap in part.taps)

    @property
    def signals(self) -> list[tuple[Part, int]]:
        """For each signal, its emitter and its place among that emitter's outputs."""
        return [(part, output) for part in self.emitters for output in range(part.outputs)]

    def delays_of(self, reading: Reading) -> tuple[float, ...]:
        """Return the values of a reading's parameters."""
        return tuple(self.delays[index] for index in reading.parameters)


class Network(Protocol):
    """A system together with values for its weights."""

    @property
    def system(self) -> System: ...

    @property
    def weights(self) -> Floats: ...

    def with_parameters(self, parameters: Floats) -> Self:
        """Return a copy with these weights, followed (if there are more) by these delays."""


class WeightUnits(NamedTuple):
    """What a network may say of its weights, as its ``weight_units``, so that any data suit it."""

    rates: slice = slice(None)  # In continuous time, those that are per unit of time,
    leaks: slice = slice(0)  # and those of them that make hidden states forget.
    of_data: bool = False  # Whether standardising the data would change what they mean.


def weight_units(network: Network) -> WeightUnits:
    return getattr(network, "weight_units", WeightUnits())


class WeightsOnly:
    """The base of a dataclass that learns its ``weights`` and has no delays."""

    def with_parameters(self, parameters: Floats) -> Self:
        """Return a copy with these weights."""
        return replace(self, weights=parameters)  # type: ignore[type-var]


@dataclass(frozen=True)
class BareNetwork(WeightsOnly):
    """A system that was put together for one run, with its weights."""

    system: System
    weights: Floats
