"""Lasting changes of level, across which the past is moved before anything learns from it."""

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.compose.extent import Extent
from tauflow.training.samples import Samples

OUTSIDE = 0.3  # Widths of the training range, beyond which a history is at another level.
_CALM = 20  # Samples.
_SUDDEN = 2.5  # Times the 97th percentile of the steps. Normal ones never reach it.
_APART = 5.0  # Standard deviations of the calm stretches.


def far_apart(samples: Samples, extent: Extent) -> Bools:
    """Mark the signals of which the last recording stays far outside the training data."""
    last = samples.states[-samples.position[-1] - 1 :]
    return (extent.excess(last) > OUTSIDE) & (len(last) >= _CALM)


def shifts(samples: Samples, apart: Bools) -> Floats:
    """Return what brings each row to the level at which the last recording ends.

    A jump dwarfs nearly all other steps, and has a calm stretch on each side (Tsay, 1988). Where
    that recording lies ``apart``, the others are moved to it.
    """
    first = len(samples) - 1 - samples.position[-1]
    moves, (earlier, last) = np.zeros_like(samples.states), np.split(samples.states, [first])
    for values, move in zip(last.T, moves[first:].T, strict=True):
        steps = np.abs(np.diff(values, prepend=values[0]))
        usual = np.quantile(steps, 0.97)
        for row in np.flatnonzero(steps > _SUDDEN * usual) if usual else ():
            sides = values[max(row - _CALM, 0) : row][::-1], values[row : row + _CALM]
            jump = np.median(sides[1][:5]) - np.median(sides[0][:5])
            if all(len(side) > 1 and _APART * side.std() < abs(jump) for side in sides):
                move[:row] += jump
    if first and apart.any():
        moves[:first] = apart * (np.median(last + moves[first:], 0) - np.median(earlier, 0))
    return moves


def is_new(moves: Floats, trained: int) -> bool:
    """Say whether one change has left most of the first ``trained`` rows at another level.

    Changes that recur are part of the dynamics, which a network may have learned.
    """
    return any(len(np.unique(own)) == 2 and np.median(own[:trained]) for own in moves.T)
