"""The ordinary networks of Back (1997): the recurrent one of Definition 2, and the MLP (Eq. 15)."""

from dataclasses import InitVar, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count, as_weights, check_size, seeded
from tauflow.engine.simd import dense
from tauflow.engine.simd.calls import split_frame
from tauflow.engine.simd.spans import Span
from tauflow.engine.system import MAX_CHANNELS, Field, Part, System, WeightsOnly
from tauflow.engine.taps import Source, recent
from tauflow.models.multiple.wiring import emitting_map
from tauflow.models.perceptron import MAX_WIDTH, Layers, Perceptron

MAX_LAGS = 1000
# Both loops, through the states and through the output, start weak enough to be stable.
_RANDOM_GAINS = {"A": 0.5, "B": 1.0, "E": 0.2, "bias": 0.3, "C": 0.5}


class Matrices(NamedTuple):
    """Views of a recurrent network's flat weights. A middle axis is the age in samples."""

    A: Floats  # (units, state_lags + 1, units)
    B: Floats  # (units, input_lags + 1, inputs)
    E: Floats  # (units, output_lags, outputs)
    bias: Floats  # (units,)
    C: Floats  # (outputs, state_lags + 1, units)
    D: Floats  # (outputs, input_lags + 1, inputs); empty without feedthrough
    offset: Floats  # (outputs,); empty without feedthrough


@dataclass(eq=False)
class RecurrentNetwork(WeightsOnly):
    """A recurrent network in discrete time that hears its own output.

    Each of ``x``, ``u`` and ``y`` on the right stands for its latest few samples::

        x[t + 1] = tanh(A x[t] + B u[t] + E y[t] + bias)
        y[t] = C x[t] + D u[t] + offset

    Only ``y`` is measured.

    Parameters
    ----------
    units, inputs, outputs : int
        The numbers of components of ``x``, ``u`` and ``y``.
    state_lags, input_lags : int
        How many samples before the present one are read too.
    output_lags : int
        How many samples of ``y`` are fed back, counting the present one.
    feedthrough : bool
        Whether there are ``D`` and ``offset``.
    weights : ndarray, optional
        The rows of ``[A, B, E]``, the bias, the rows of ``[C, D]``, and the offset. Random by
        default. Read and set them through `matrices`.
    seed : int
        For the random weights.

    Examples
    --------
    >>> RecurrentNetwork(units=4, state_lags=1).matrices.A.shape
    (4, 2, 4)
    """

    units: int
    inputs: int = 1
    outputs: int = 1
    seed: InitVar[int] = 0
    state_lags: int = 0
    input_lags: int = 0
    output_lags: int = 1
    feedthrough: bool = True
    weights: Floats = field(default=None, repr=False)  # type: ignore[arg-type]

    def __post_init__(self, seed: Any) -> None:
        self.units = as_count(self.units, "units", 1, MAX_WIDTH)
        self.inputs = as_count(self.inputs, "inputs", 0, MAX_CHANNELS)
        self.outputs = as_count(self.outputs, "outputs", 1, MAX_CHANNELS)
        for name in ("state_lags", "input_lags", "output_lags"):
            setattr(self, name, as_count(getattr(self, name), name, 0, MAX_LAGS))
        self.feedthrough = bool(self.feedthrough)
        heard, read = self._fan_ins
        size = self.units * (heard + 1) + self.outputs * (read + self.feedthrough)
        check_size(size)
        if self.weights is None:
            self.weights, rng = np.zeros(size), seeded(seed)
            for name, gain in _RANDOM_GAINS.items():
                matrix = getattr(self.matrices, name)
                matrix[:] = rng.normal(0, gain, matrix.shape) / np.sqrt(max(matrix[0].size, 1))
        self.weights = as_weights(self.weights, size)

    @property
    def _fan_ins(self) -> tuple[int, int]:
        """How many values a unit hears, and how many an output reads."""
        states, inputs = self.units * (self.state_lags + 1), self.inputs * (self.input_lags + 1)
        return states + inputs + self.outputs * self.output_lags, states + inputs * self.feedthrough

    @property
    def matrices(self) -> Matrices:
        """The weights as writable arrays, named as in the equations."""
        units, outputs, (heard, read) = self.units, self.outputs, self._fan_ins
        ends = np.cumsum([units * heard, units, outputs * read])
        recurrence, bias, readout, offset = np.split(self.weights, ends)
        x, u = (self.state_lags + 1, units), (self.input_lags + 1, self.inputs)
        a, b, e = _blocks(recurrence.reshape(units, heard), x, u, (self.output_lags, outputs))
        c, d = _blocks(readout.reshape(outputs, read), x, (u[0] * self.feedthrough, u[1]))
        return Matrices(a, b, e, bias, c, d, offset)

    @property
    def system(self) -> System:
        x = recent(Source.STATE, range(self.units), self.state_lags + 1)
        u = recent(Source.HELD_INPUT, range(self.inputs), self.input_lags + 1)
        y = recent(Source.SIGNAL, range(self.outputs), self.output_lags)
        through, first = int(self.feedthrough), self.units * (self._fan_ins[0] + 1)
        output = Part(_LAYER, x + u * through, self.outputs, (through, 0), self.outputs, first)
        units = Part(_LAYER, x + u + y, self.units, (1, 1), self.units)
        return emitting_map(units, (output,), len(self.weights), self.inputs, range(self.outputs))


@dataclass(eq=False)
class MLP(WeightsOnly):
    """A function of the present inputs: ``y = readout @ tanh((hidden @ u + bias) / 2)``.

    Its states only hold the previous output, and affect nothing.

    Parameters
    ----------
    inputs, outputs : int
    width, seed, weights
        As for `DelayNetwork`.

    Examples
    --------
    >>> MLP(width=5, inputs=2).layers.hidden.shape
    (5, 2)
    """

    width: int = 5
    inputs: int = 1
    outputs: int = 1
    seed: InitVar[int] = 0
    weights: Floats = field(default=None, repr=False)  # type: ignore[arg-type]

    def __post_init__(self, seed: Any) -> None:
        self.inputs = as_count(self.inputs, "inputs", 1, MAX_CHANNELS)
        self.outputs = as_count(self.outputs, "outputs", 1, MAX_CHANNELS)
        self.weights = self._perceptron.initial_weights(self.weights, seed)

    @property
    def _perceptron(self) -> Perceptron:
        return Perceptron(self.inputs, self.outputs, self.width, self.inputs)

    @property
    def layers(self) -> Layers:
        """The weights as writable matrices: ``readout``, ``hidden`` and ``bias``."""
        return self._perceptron.layers(self.weights)

    @property
    def system(self) -> System:
        part = self._perceptron.part(recent(Source.HELD_INPUT, range(self.inputs), 1))
        return emitting_map(part, (part,), len(self.weights), self.inputs, range(self.outputs))


def _blocks(matrix: Floats, *shapes: tuple[int, int]) -> list[Floats]:
    parts = np.split(matrix, np.cumsum([ages * count for ages, count in shapes[:-1]]), axis=1)
    return [part.reshape(len(matrix), *shape) for part, shape in zip(parts, shapes, strict=True)]


# One layer, ``matrix @ taps``. shape[2] says whether a bias is added, and shape[3] whether tanh
# follows. The memo holds the adjoint of tanh's argument.
def _evaluate(shape: Span, weights: Span, frame: Span) -> None:
    count, outputs = shape[0], shape[1]
    taps, out, _, _, _ = split_frame(shape, frame)
    dense.clear(out, outputs)
    dense.copy(weights[outputs * count :], outputs * shape[2], out)
    dense.add_product(weights, outputs, count, taps, out)
    for i in range(outputs * shape[3]):
        out[i] = dense.tanh(out[i])


def _pull_back(shape: Span, weights: Span, frame: Span) -> None:
    _, out, taps_bar, out_bar, drive_bar = split_frame(shape, frame)
    dense.copy(out_bar, shape[1], drive_bar)
    for i in range(shape[1] * shape[3]):
        drive_bar[i] *= 1.0 - out[i] * out[i]
    dense.clear(taps_bar, shape[0])
    dense.add_transposed_product(weights, shape[1], shape[0], drive_bar, taps_bar)


def _accumulate(
    shape: Span, weights: Span, frames: Span, batch: int, stride: int, gradient: Span
) -> None:
    count, outputs = shape[0], shape[1]
    taps, _, _, _, drive_bar = split_frame(shape, frames)
    dense.add_outer_sums(drive_bar, outputs, taps, count, batch, stride, gradient)
    dense.add_sums(drive_bar, outputs * shape[2], batch, stride, gradient[outputs * count :])


_LAYER = Field(_evaluate, _pull_back, _accumulate)
