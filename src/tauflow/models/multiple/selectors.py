"""Selectors, which say from a signal's recent past which mode applies: Back (1997), section 6."""

from abc import ABC, abstractmethod
from dataclasses import InitVar, dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count, as_weights, check_positive
from tauflow.engine.system import MAX_CHANNELS, BareNetwork, Part
from tauflow.engine.taps import SamplesBack, Source, Tap, recent
from tauflow.errors import TauflowError
from tauflow.models.free_run import respond
from tauflow.models.multiple.selector_fields import gate, match_margin, power_margins
from tauflow.models.multiple.wiring import as_finite, emitting_map
from tauflow.models.perceptron import Perceptron

MAX_MODES = 256
MAX_WINDOW = 10_000
MAX_SPECTRUM_WINDOW = 512  # The work grows with its square.
MAX_PATTERN = 100
_SOURCES = {"input": Source.HELD_INPUT, "state": Source.STATE}


@dataclass(eq=False, kw_only=True)
class Selector(ABC):
    """What every selector takes by keyword. Modes are numbered from 0.

    Parameters
    ----------
    source : {"input", "state"}
    channel : int
        Which input or state is watched.
    softness : float
        With 0, one mode applies at a time, and training leaves the selector as it is. Otherwise
        the modes blend over a margin of about this size, and the selector's weights are learned.
    """

    source: str = "input"
    channel: int = 0
    softness: float = 0.0
    of_data: ClassVar[bool] = False  # Whether its constants are in the data's own units.

    def __post_init__(self) -> None:
        if self.source not in tuple(_SOURCES):
            raise TauflowError(f"source must be 'input' or 'state', not {self.source!r}.")
        self.channel = as_count(self.channel, "channel", 0, MAX_CHANNELS)
        if self.softness != 0:
            check_positive(self.softness, "A softness other than 0")
        as_count(self.modes, "The number of modes", 2, MAX_MODES)

    @property
    @abstractmethod
    def modes(self) -> int:
        """How many modes it chooses among."""

    @abstractmethod
    def emitters(self, first_weight: int) -> tuple[Part, Part]:
        """Return a system's first emitters. They end with each mode's share and the mean mode."""

    @property
    def parameters(self) -> Floats:
        """What training may change."""
        return np.zeros(0)

    def with_parameters(self, parameters: Floats) -> Self:
        as_weights(parameters, 0)
        return self

    def shares(self, values: Any) -> Floats:
        """Return each mode's share, shape ``(n, modes)``, along a signal that was 0 before."""
        margins, chooser = replace(self, source="input", channel=0).emitters(0)
        shares = range(margins.outputs, margins.outputs + self.modes)
        system = emitting_map(chooser, (margins, chooser), len(self.parameters), 1, shares)
        return respond(BareNetwork(system, self.parameters), values)

    def _recent(self, samples: int) -> tuple[Tap, ...]:
        return recent(_SOURCES[self.source], [self.channel], samples)

    def _filtered(self, age: int, gains: Any) -> Tap:
        return Tap(_SOURCES[self.source], self.channel, SamplesBack(age, tuple(gains)))

    def _gated(self, margins: Part) -> tuple[Part, Part]:
        taps = recent(Source.SIGNAL, range(margins.outputs), 1)
        return margins, gate(taps, self.softness, np.zeros(len(taps)))


@dataclass(eq=False)
class PowerSelector(Selector):
    """Choose by short-term power (Eq. 27): the mode is the number of thresholds that it exceeds.

    Parameters
    ----------
    thresholds : sequence of float
        Increasing, in the signal's unit squared, as is ``softness``.
    window : int
        How many of the latest samples the square is averaged over.

    Examples
    --------
    >>> PowerSelector([0.6], window=2).shares([1, 1, 0]).argmax(axis=1)
    array([0, 1, 0])
    """

    thresholds: Any
    window: int = 20
    of_data = True

    def __post_init__(self) -> None:
        self.thresholds = as_finite(self.thresholds, "thresholds")
        self.window = as_count(self.window, "window", 1, MAX_WINDOW)
        super().__post_init__()
        # Soft thresholds may cross in training, which only fades out the mode between them.
        if not self.softness and (np.diff(self.thresholds) <= 0).any():
            raise TauflowError(f"thresholds must increase, but are {self.thresholds.tolist()}.")

    @property
    def modes(self) -> int:
        return len(self.thresholds) + 1

    @property
    def parameters(self) -> Floats:
        # Hard thresholds have no gradient, so as weights only a prior would move them.
        return self.thresholds if self.softness else np.zeros(0)

    def with_parameters(self, parameters: Floats) -> Self:
        values = as_weights(parameters, len(self.parameters))
        return replace(self, thresholds=values) if self.softness else self

    def emitters(self, first_weight: int) -> tuple[Part, Part]:
        samples = [self._filtered(age, [self.window**-0.5]) for age in range(self.window)]
        power = (Tap(Source.SIGNAL, 0),) * len(self.thresholds)
        first = first_weight if self.softness else None
        return power_margins([[], samples]), gate(power, self.softness, self.thresholds, first)


@dataclass(eq=False)
class AmplitudeSelector(PowerSelector):
    """Choose by the present square (Eq. 21): the mode is the number of thresholds that it exceeds.

    Examples
    --------
    >>> AmplitudeSelector([1.0, 4.0]).shares([1.0, -1.5, 3.0]).argmax(axis=1)
    array([0, 1, 2])
    """

    window: int = field(default=1, init=False, repr=False)


@dataclass(eq=False)
class FrequencySelector(Selector):
    """Choose the band of frequencies that holds the most power (Eq. 22).

    Parameters
    ----------
    edges : sequence of float
        Where one band ends and the next begins, in cycles per sample, between 0 and 0.5.
    window : int
        How many of the latest samples are transformed, under a Hann taper.

    Examples
    --------
    >>> FrequencySelector([0.1], window=32).shares(np.sin(2.0 * np.arange(40)))[-1]
    array([0., 1.])
    """

    edges: Any
    window: int = 32

    def __post_init__(self) -> None:
        self.edges = as_finite(self.edges, "edges")
        self.window = as_count(self.window, "window", 2, MAX_SPECTRUM_WINDOW)
        super().__post_init__()
        if (np.diff(self.edges) <= 0).any() or len(set(self._bands)) < self.modes:
            raise TauflowError(
                f"edges={self.edges.tolist()} must increase from above 0 to at most 0.5, and leave "
                f"a multiple of 1/{self.window} in every band. Move them, or lengthen the window."
            )

    @property
    def modes(self) -> int:
        return len(self.edges) + 1

    @property
    def _bands(self) -> list[int]:
        return np.searchsorted(self.edges, np.fft.rfftfreq(self.window), "right").tolist()

    def emitters(self, first_weight: int) -> tuple[Part, Part]:
        taper = np.hanning(self.window + 2)[1:-1]
        # Scaled so that the bands' powers add up to the tapered mean square.
        waves = np.fft.rfft(np.diag(taper), axis=0) / np.sqrt(self.window * taper @ taper)
        waves[1 : (self.window + 1) // 2] *= np.sqrt(2)
        groups: list[list[Tap]] = [[] for _ in range(self.modes)]
        for band, wave in zip(self._bands, waves, strict=True):
            groups[band] += [self._filtered(0, wave.real), self._filtered(0, wave.imag)]
        return self._gated(power_margins(groups))


@dataclass(eq=False)
class SequenceSelector(Selector):
    """Choose mode 1 for ``hold`` samples from each end of a pattern, and otherwise mode 0.

    Parameters
    ----------
    pattern : sequence of int
        The symbols, oldest first. The signal is rounded to whole numbers.
    hold : int
        In samples.

    Examples
    --------
    >>> SequenceSelector([1, 1, 0], hold=2).shares([1, 1, 0, 0, 0]).argmax(axis=1)
    array([0, 0, 1, 1, 0])
    """

    pattern: Any
    hold: int = 1
    modes = 2
    of_data = True

    def __post_init__(self) -> None:
        symbols = as_finite(self.pattern, "pattern")
        as_count(len(symbols), "The pattern's length", 1, MAX_PATTERN)
        if (symbols != symbols.round().clip(-1e9, 1e9)).any():
            raise TauflowError(f"pattern must hold whole numbers, not {symbols.tolist()}.")
        self.pattern = tuple(map(int, symbols))
        self.hold = as_count(self.hold, "hold", 1, MAX_WINDOW)
        super().__post_init__()
        if self.softness:
            raise TauflowError("A pattern is either seen or not. Leave softness out.")

    def emitters(self, first_weight: int) -> tuple[Part, Part]:
        taps = self._recent(len(self.pattern) + self.hold - 1)
        return self._gated(match_margin(taps, self.pattern[::-1]))


@dataclass(eq=False)
class LearnedSelector(Selector):
    """Blend the modes by a softmax of a time-delay network's outputs (Theorem 2).

    Parameters
    ----------
    count : int
        The number of modes.
    window : int
        How many of the latest samples the network sees.
    width, seed, weights
        Of the network, as for `DelayNetwork`.

    Examples
    --------
    >>> LearnedSelector(3, window=4).shares(np.ones(10)).shape
    (10, 3)
    """

    count: int = 2
    window: int = 1
    width: int = 4
    seed: InitVar[int] = 0
    weights: Floats = field(default=None, repr=False)  # type: ignore[arg-type]
    softness: float = field(default=1.0, kw_only=True)

    def __post_init__(self, seed: Any) -> None:
        self.window = as_count(self.window, "window", 1, MAX_WINDOW)
        super().__post_init__()
        if not self.softness:
            raise TauflowError("A learned selector needs a gradient. Give it a softness above 0.")
        self.weights = self._perceptron.initial_weights(self.weights, seed)

    @property
    def _perceptron(self) -> Perceptron:
        return Perceptron(self.window, self.count - 1, self.width, self.window)

    @property
    def modes(self) -> int:
        return self.count

    @property
    def parameters(self) -> Floats:
        return self.weights

    def with_parameters(self, parameters: Floats) -> Self:
        return replace(self, weights=parameters)

    def emitters(self, first_weight: int) -> tuple[Part, Part]:
        return self._gated(self._perceptron.part(self._recent(self.window), first_weight))
