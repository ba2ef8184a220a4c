"""The perceptron field, which most models here are built on.

With ``G(a) = tanh(a / 2)``, the paper's sigmoid::

    out = readout @ G(hidden @ taps[:seen] + bias) + linear @ taps + offset

The last two terms are optional. The weights are stored in the order written.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count, as_weights, check_size, seeded
from tauflow.engine.compiling import inlined
from tauflow.engine.simd import dense
from tauflow.engine.simd.calls import split_frame
from tauflow.engine.simd.spans import Span
from tauflow.engine.system import Field, Part
from tauflow.engine.taps import Tap
from tauflow.errors import TauflowError

MAX_WIDTH = 4096


class Layers(NamedTuple):
    """Views of a perceptron's flat weights. Without a linear term, the last two are empty."""

    readout: Floats  # (outputs, width)
    hidden: Floats  # (width, seen)
    bias: Floats  # (width,)
    linear: Floats  # (outputs, taps)
    offset: Floats  # (outputs,)


@dataclass(frozen=True)
class Perceptron:
    """The sizes of a perceptron, whose hidden units see the first ``seen`` of its ``taps``."""

    taps: int
    outputs: int
    width: int
    seen: int
    linear: bool = False

    def __post_init__(self) -> None:
        as_count(self.width, "width", 0 if self.linear else 1, MAX_WIDTH)
        check_size(self.size)

    @property
    def size(self) -> int:
        """The number of weights."""
        direct = self.outputs * (self.taps + 1) * self.linear
        return self.width * (self.outputs + self.seen + 1) + direct

    def layers(self, weights: Floats) -> Layers:
        direct = self.outputs * self.linear
        units = (self.outputs, self.width), (self.width, self.seen), (self.width,)
        views, first = [], 0
        for shape in (*units, (direct, self.taps), (direct,)):
            end = first + math.prod(shape)
            views.append(weights[first:end].reshape(shape))
            first = end
        return Layers(*views)

    def random_weights(self, rng: np.random.Generator) -> Floats:
        """Draw weights that bend within a standardised signal's range and give small outputs."""
        weights = np.zeros(self.size)
        layers = self.layers(weights)
        layers.readout[:] = rng.normal(0, 0.1 / np.sqrt(max(self.width, 1)), layers.readout.shape)
        layers.hidden[:] = rng.normal(0, 1.5 / np.sqrt(max(self.seen, 1)), layers.hidden.shape)
        layers.bias[:] = rng.normal(0, 1, self.width)
        return weights

    def initial_weights(self, given: Any, seed: Any) -> Floats:
        """Check the weights that were given, or else draw some."""
        if given is None:
            return self.random_weights(seeded(seed))
        return as_weights(given, self.size)

    def part(self, taps: tuple[Tap, ...], first_weight: int = 0) -> Part:
        if len(taps) != self.taps or not 0 <= self.seen <= self.taps:
            raise TauflowError(f"{len(taps)} taps do not fit {self}.")
        shape = (self.width, self.seen, int(self.linear))
        return Part(PERCEPTRON_FIELD, taps, self.outputs, shape, 2 * self.width, first_weight)


# The shape is taps, outputs, width, seen and linear. The memo holds the middle units, and then the
# adjoints of their drives.
@inlined
def _split(shape: Span, weights: Span) -> tuple[Span, Span, Span, Span, Span]:
    hidden = weights[shape[1] * shape[2] :]
    bias = hidden[shape[2] * shape[3] :]
    linear = bias[shape[2] :]
    return weights, hidden, bias, linear, linear[shape[1] * shape[0] :]


def _evaluate(shape: Span, weights: Span, frame: Span) -> None:
    count, outputs, width, seen = shape[0], shape[1], shape[2], shape[3]
    readout, hidden, bias, linear, offset = _split(shape, weights)
    taps, out, _, _, units = split_frame(shape, frame)
    dense.copy(bias, width, units)
    dense.add_product(hidden, width, seen, taps, units)
    for k in range(width):
        units[k] = dense.tanh(0.5 * units[k])
    if shape[4]:
        dense.copy(offset, outputs, out)
        dense.add_product(linear, outputs, count, taps, out)
    else:
        dense.clear(out, outputs)
    dense.add_product(readout, outputs, width, units, out)


def _pull_back(shape: Span, weights: Span, frame: Span) -> None:
    count, outputs, width, seen = shape[0], shape[1], shape[2], shape[3]
    readout, hidden, _, linear, _ = _split(shape, weights)
    _, _, taps_bar, out_bar, units = split_frame(shape, frame)
    drive_bar = units[width:]
    for k in range(width):
        unit_bar = readout[k] * out_bar[0]
        for i in range(1, outputs):
            unit_bar += readout[i * width + k] * out_bar[i]
        drive_bar[k] = unit_bar * (0.5 - 0.5 * units[k] * units[k])
    dense.clear(taps_bar, count)
    dense.add_transposed_product(hidden, width, seen, drive_bar, taps_bar)
    if shape[4]:
        dense.add_transposed_product(linear, outputs, count, out_bar, taps_bar)


def _accumulate(
    shape: Span, weights: Span, frames: Span, batch: int, stride: int, gradient: Span
) -> None:
    count, outputs, width, seen = shape[0], shape[1], shape[2], shape[3]
    readout, hidden, bias, linear, offset = _split(shape, gradient)
    taps, _, _, out_bar, units = split_frame(shape, frames)
    drive_bar = units[width:]
    dense.add_outer_sums(out_bar, outputs, units, width, batch, stride, readout)
    dense.add_outer_sums(drive_bar, width, taps, seen, batch, stride, hidden)
    dense.add_sums(drive_bar, width, batch, stride, bias)
    if shape[4]:
        dense.add_outer_sums(out_bar, outputs, taps, count, batch, stride, linear)
        dense.add_sums(out_bar, outputs, batch, stride, offset)


PERCEPTRON_FIELD = Field(_evaluate, _pull_back, _accumulate)
