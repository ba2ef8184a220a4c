"""Kleinfeld's network with delayed synapses: Tokuda, Tokunaga and Aihara (2003), Eq. 1."""

from dataclasses import InitVar, dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count, as_weights, check_size, seeded
from tauflow.engine.distributed import (
    DelaysOrKernels,
    as_delays_or_kernels,
    readings_of,
    with_values,
)
from tauflow.engine.simd import dense
from tauflow.engine.simd.calls import split_frame
from tauflow.engine.simd.packs import splat
from tauflow.engine.simd.spans import Span
from tauflow.engine.system import Field, Part, System, WeightUnits
from tauflow.engine.taps import Source, Tap, taps_on
from tauflow.errors import TauflowError

MAX_UNITS = 2048


class Synapses(NamedTuple):
    """Views of a Kleinfeld network's flat weights. Unit ``i`` receives from unit ``j``."""

    leak: Floats  # (units,), the paper's 1 / R
    instant: Floats  # (i, j)
    delayed: Floats  # (i, delays of a unit, j)
    input: Floats  # (i, inputs)


@dataclass(eq=False)
class KleinfeldNetwork:
    """Leaky units that hear each other's outputs at once, and again after delays.

    With ``V = tanh(x / 2)``, and ``V_k`` its past read at delay ``k``::

        x'(t) = -leak * x + instant @ V + sum_k delayed[:, k] @ V_k + input @ u

    Parameters
    ----------
    units : int
    delays : sequence of float, Step, Exponential or Gamma
        In time units. Every unit's output is read at each of them.
    visible : int, optional
        The first ``visible`` units are measured, and the rest are hidden. By default, all.
    inputs : int
        The number of components of ``u``.
    per_unit : bool
        Whether each unit has delays of its own. ``delays`` then lists every unit's first delay,
        then every unit's second, and so on.
    weights : ndarray, optional
        The leaks, then the rows of ``[instant, delayed, input]``. By default the leaks are 1 and
        the rest are random. Read and set them through `synapses`.
    hold_inputs, seed
        As for `DelayNetwork`.

    Examples
    --------
    >>> from tauflow import Exponential
    >>> network = KleinfeldNetwork(4, delays=[2.0, Exponential(mean=3)], visible=2, inputs=1)
    >>> network.synapses.delayed.shape
    (4, 2, 4)
    """

    units: int
    delays: DelaysOrKernels = ()
    seed: InitVar[int] = 0
    visible: int = field(default=None)  # type: ignore[assignment]
    inputs: int = 0
    per_unit: bool = False
    hold_inputs: bool = True
    weights: Floats = field(default=None, repr=False)  # type: ignore[arg-type]

    def __post_init__(self, seed: Any) -> None:
        self.units = units = as_count(self.units, "units", 1, MAX_UNITS)
        visible = units if self.visible is None else self.visible
        self.visible = as_count(visible, "visible", 1, units)
        self.inputs = as_count(self.inputs, "inputs", 0, MAX_UNITS)
        self.delays = as_delays_or_kernels(self.delays)
        if self.per_unit and len(self.delays) % units:
            raise TauflowError(
                f"With per_unit=True, {units} units need a multiple of {units} delays, not "
                f"{len(self.delays)}."
            )
        heard = units + self._delayed_taps + self.inputs
        check_size(size := units * (1 + heard))
        if self.weights is None:
            synapses = seeded(seed).normal(0, heard**-0.5, units * heard)
            self.weights = np.concatenate([np.ones(units), synapses])
        self.weights = as_weights(self.weights, size)

    @property
    def _delayed_taps(self) -> int:
        return len(self.delays) * (1 if self.per_unit else self.units)

    @property
    def synapses(self) -> Synapses:
        """The weights as writable arrays: ``leak``, ``instant``, ``delayed`` and ``input``."""
        units = self.units
        matrix = self.weights[units:].reshape(units, -1)
        instant, delayed, driven = np.split(matrix, [units, units + self._delayed_taps], axis=1)
        return Synapses(self.weights[:units], instant, delayed.reshape(units, -1, units), driven)

    @property
    def system(self) -> System:
        units = self.units
        readings, delays = readings_of([*self.delays])
        if not self.per_unit:
            readings = [reading for reading in readings for _ in range(units)]
        states = taps_on(Source.STATE, range(units))
        driven = Source.HELD_INPUT if self.hold_inputs else Source.INPUT
        taps = (
            *states,
            *taps_on(Source.SIGNAL, range(units)),
            *(Tap(Source.SIGNAL, i % units, reading) for i, reading in enumerate(readings)),
            *taps_on(driven, range(self.inputs)),
        )
        return System(
            Part(_SYNAPSES, taps, units),
            len(self.weights),
            self.inputs,
            delays,
            emitters=(Part(_SIGMOID, states, units),),
            observed=tuple((Source.STATE, unit) for unit in range(self.visible)),
        )

    @property
    def weight_units(self) -> WeightUnits:
        return WeightUnits(leaks=slice(self.visible, self.units))

    def with_parameters(self, parameters: Floats) -> Self:
        """Return a copy with these weights, then (if there are more) delays."""
        weights, values = np.split(parameters, [len(self.weights)])
        return replace(self, weights=weights, delays=with_values([*self.delays], values))


# The taps are the states, which only leak, and then everything that the units hear.
def _evaluate(shape: Span, weights: Span, frame: Span) -> None:
    units, heard = shape[1], shape[0] - shape[1]
    taps, out, _, _, _ = split_frame(shape, frame)
    for i in range(units):
        out[i] = -weights[i] * taps[i]
    dense.add_product(weights[units:], units, heard, taps[units:], out)


def _pull_back(shape: Span, weights: Span, frame: Span) -> None:
    units, heard = shape[1], shape[0] - shape[1]
    _, _, taps_bar, out_bar, _ = split_frame(shape, frame)
    for i in range(units):
        taps_bar[i] = -weights[i] * out_bar[i]
    dense.clear(taps_bar[units:], heard)
    dense.add_transposed_product(weights[units:], units, heard, out_bar, taps_bar[units:])


def _accumulate(
    shape: Span, weights: Span, frames: Span, batch: int, stride: int, gradient: Span
) -> None:
    units, heard = shape[1], shape[0] - shape[1]
    taps, _, _, out_bar, _ = split_frame(shape, frames)
    for i in range(units):
        total = splat(0.0)
        for frame in range(batch):
            total += taps[frame * stride + i] * out_bar[frame * stride + i]
        gradient[i] -= total
    dense.add_outer_sums(out_bar, units, taps[units:], heard, batch, stride, gradient[units:])


def _squash(shape: Span, weights: Span, frame: Span) -> None:
    taps, out, _, _, _ = split_frame(shape, frame)
    for i in range(shape[0]):
        out[i] = dense.tanh(0.5 * taps[i])


def _pull_back_squash(shape: Span, weights: Span, frame: Span) -> None:
    _, out, taps_bar, out_bar, _ = split_frame(shape, frame)
    for i in range(shape[0]):
        taps_bar[i] = out_bar[i] * (0.5 - 0.5 * out[i] * out[i])


def _no_weights(
    shape: Span, weights: Span, frames: Span, batch: int, stride: int, gradient: Span
) -> None:
    pass


_SYNAPSES = Field(_evaluate, _pull_back, _accumulate)
_SIGMOID = Field(_squash, _pull_back_squash, _no_weights)
