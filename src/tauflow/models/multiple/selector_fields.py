"""The fields that selectors are made of.

A selector first works out *margins*: by how much each mode is preferred to the one before it. The
gate turns them into each mode's share, and the mean of the modes' numbers.
"""

from collections.abc import Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.simd import dense
from tauflow.engine.simd.calls import accumulate_memo, split_frame
from tauflow.engine.simd.elementary import absolute, exp, if_equal, if_less
from tauflow.engine.simd.packs import at_least, splat
from tauflow.engine.simd.spans import Span
from tauflow.engine.system import Field, Part
from tauflow.engine.taps import Tap


def gate(
    margins: tuple[Tap, ...], softness: float, thresholds: Floats, first_weight: int | None = None
) -> Part:
    """Give a softmax of the summed margins, less the thresholds; with no softness, an argmax.

    Given ``first_weight``, the thresholds are read from the system's weights instead.
    """
    learned = 0 if first_weight is None else len(margins)
    constants = np.append(float(softness), thresholds[learned:])
    shape = (learned, *constants.view(np.int64).tolist())  # A shape holds only integers.
    field = Field(_share, _pull_back_share, accumulate_memo)
    return Part(field, margins, len(margins) + 2, shape, learned, first_weight or 0)


def power_margins(groups: Sequence[Sequence[Tap]]) -> Part:
    """Give by how much each group's sum of squares exceeds that of the group before."""
    taps = tuple(tap for group in groups for tap in group)
    owners = (number for number, group in enumerate(groups) for _ in group)
    field = Field(_contrast, _pull_back_contrast, accumulate_memo)
    return Part(field, taps, len(groups) - 1, (0, *owners))


def match_margin(taps: tuple[Tap, ...], symbols: Sequence[int]) -> Part:
    """Give 1 if some run of the taps rounds to the symbols, and otherwise 0."""
    field = Field(_match, _pull_back_match, accumulate_memo)
    return Part(field, taps, 1, (0, len(symbols), *symbols))


# shape[2] counts the learned thresholds. Then come the bits of the softness and of any fixed ones.
def _share(shape: Span, weights: Span, frame: Span) -> None:
    modes, softness = shape[0] + 1, np.int64(shape[3]).view(np.float64)
    margins, out, _, _, _ = split_frame(shape, frame)
    best = winner = total = mean = splat(0.0)
    out[0] = 0.0
    for h in range(1, modes):
        threshold = weights[h - 1] if shape[2] else np.int64(shape[3 + h]).view(np.float64)
        out[h] = out[h - 1] + (margins[h - 1] - threshold)
        winner = if_less(best, out[h], splat(h), winner)
        best = at_least(best, out[h])
    for h in range(modes):
        out[h] = exp((out[h] - best) / softness) if softness else if_equal(winner, h, 1.0, 0.0)
        total += out[h]
    for h in range(modes):
        out[h] /= total
        mean += h * out[h]
    out[modes] = mean


def _pull_back_share(shape: Span, weights: Span, frame: Span) -> None:
    modes, softness = shape[0] + 1, np.int64(shape[3]).view(np.float64)
    _, out, margins_bar, out_bar, thresholds_bar = split_frame(shape, frame)
    slope = 1 / softness if softness else 0.0
    mean_bar = later = splat(0.0)
    for h in range(modes):
        mean_bar += out[h] * (out_bar[h] + h * out_bar[modes])
    for h in range(modes - 1, 0, -1):
        later += slope * out[h] * (out_bar[h] + h * out_bar[modes] - mean_bar)
        margins_bar[h - 1] = later
    for h in range(shape[2]):
        thresholds_bar[h] = -margins_bar[h]


# shape[3:] is the group of each tap.
def _contrast(shape: Span, weights: Span, frame: Span) -> None:
    taps, out, _, _, _ = split_frame(shape, frame)
    dense.clear(out, shape[1])
    for i in range(shape[0]):
        group, square = shape[3 + i], taps[i] * taps[i]
        if group > 0:
            out[group - 1] += square
        if group < shape[1]:
            out[group] -= square


def _pull_back_contrast(shape: Span, weights: Span, frame: Span) -> None:
    taps, _, taps_bar, out_bar, _ = split_frame(shape, frame)
    for i in range(shape[0]):
        group = shape[3 + i]
        gain = out_bar[group - 1] if group > 0 else splat(0.0)
        loss = out_bar[group] if group < shape[1] else splat(0.0)
        taps_bar[i] = 2.0 * taps[i] * (gain - loss)


# shape[3] counts the symbols, which follow it.
def _match(shape: Span, weights: Span, frame: Span) -> None:
    taps, out, _, _, _ = split_frame(shape, frame)
    out[0] = 0.0
    for first in range(shape[0] - shape[3] + 1):
        worst = splat(0.0)
        for k in range(shape[3]):
            worst = at_least(worst, absolute(taps[first + k] - shape[4 + k]))
        out[0] = if_less(worst, 0.5, 1.0, out[0])


def _pull_back_match(shape: Span, weights: Span, frame: Span) -> None:
    dense.clear(split_frame(shape, frame)[2], shape[0])
