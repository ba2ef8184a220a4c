"""The delayed recurrent network of Tokuda, Tokunaga and Aihara (2003), Eq. 10."""

from dataclasses import InitVar, dataclass, field, replace
from typing import Any, Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count
from tauflow.engine.distributed import (
    DelaysOrKernels,
    as_delays_or_kernels,
    readings_of,
    with_values,
)
from tauflow.engine.system import MAX_CHANNELS, System, WeightUnits
from tauflow.engine.taps import Lag, Source, taps_on
from tauflow.models.perceptron import Layers, Perceptron


@dataclass(eq=False)
class DelayNetwork:
    """A delay equation whose right-hand side is a perceptron.

    With ``G(a) = tanh(a / 2)``::

        x'(t) = readout @ G(hidden @ [x(t), x(t - tau_1), ..., u(t - theta_1), ...] + bias)

    Parameters
    ----------
    delays : sequence of float, Step, Exponential or Gamma
        The ``tau``, in time units. They may be zero, or fall between samples.
    width : int
        The number of middle units.
    channels : int
        The number of components of ``x``.
    inputs : int, optional
        The number of components of ``u``: by default 1 if there are ``input_delays``, else 0.
    input_delays : sequence of float, Step, Exponential or Gamma
        The dead times ``theta``. The default is a single zero.
    hold_inputs : bool
        Whether inputs are constant between samples. If not, they are interpolated linearly.
    weights : ndarray, optional
        ``readout``, ``hidden`` and ``bias``, flattened in that order. Random by default.
    seed : int
        For the random weights.

    Examples
    --------
    >>> DelayNetwork(delays=[17.0], width=5).weights.shape
    (20,)
    """

    delays: DelaysOrKernels
    width: int = 5
    seed: InitVar[int] = 0
    channels: int = 1
    inputs: int = field(default=None)  # type: ignore[assignment]
    input_delays: DelaysOrKernels = ()
    hold_inputs: bool = True
    weights: Floats = field(default=None, repr=False)  # type: ignore[arg-type]

    def __post_init__(self, seed: Any) -> None:
        self.delays = as_delays_or_kernels(self.delays)
        dead_times = as_delays_or_kernels(self.input_delays, "input_delays")
        self.channels = as_count(self.channels, "channels", 1, MAX_CHANNELS)
        fewest = 1 if len(dead_times) else 0
        inputs = fewest if self.inputs is None else self.inputs
        self.inputs = as_count(inputs, "inputs", fewest, MAX_CHANNELS)
        self.input_delays = dead_times if len(dead_times) else np.zeros(1 if self.inputs else 0)
        self.weights = self._perceptron.initial_weights(self.weights, seed)

    @property
    def _perceptron(self) -> Perceptron:
        taps = self.channels * (1 + len(self.delays)) + self.inputs * len(self.input_delays)
        return Perceptron(taps, self.channels, self.width, taps)

    @property
    def layers(self) -> Layers:
        """The weights as matrices: ``readout``, ``hidden`` and ``bias``."""
        return self._perceptron.layers(self.weights)

    @property
    def system(self) -> System:
        readings, delays = readings_of([*self.delays, *self.input_delays])
        count = len(self.delays)
        driven = Source.HELD_INPUT if self.hold_inputs else Source.INPUT
        taps = taps_on(Source.STATE, range(self.channels), [Lag(), *readings[:count]])
        taps += taps_on(driven, range(self.inputs), readings[count:])
        perceptron = self._perceptron
        return System(perceptron.part(taps), perceptron.size, self.inputs, delays)

    @property
    def weight_units(self) -> WeightUnits:
        return WeightUnits(rates=slice(self.channels * self.width))

    def with_parameters(self, parameters: Floats) -> Self:
        """Return a copy with these weights, then (if there are more) delays and dead times."""
        weights, values = np.split(parameters, [len(self.weights)])
        times, count = with_values([*self.delays, *self.input_delays], values), len(self.delays)
        return replace(self, weights=weights, delays=times[:count], input_delays=times[count:])
