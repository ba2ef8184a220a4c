"""Lyapunov exponents along a measured trajectory (Eckmann and others, 1986).

The slopes are a network's, but it never runs free, so it need be right only where the data are.
"""

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.stepper import Stepper

BLOCKS = 6  # Stretches of the record, whose scatter tells what its length leaves open.
_NUDGE = 1e-5  # The share of a draw of the weights by which its effect on the slopes is found.
_SETTLING = 0.05  # Of the record, over which the perturbations find their directions.


def growth_along(step: Stepper, weights: Floats, draws: Floats, series: Floats, n: int) -> Floats:
    """Return the exponents per sample, shape ``(1 + draws, BLOCKS, at most n)``.

    The first are of the ``weights`` themselves, and the others of those moved by each draw.
    """
    states, starts = step.system.states, np.arange(step.depth, len(series) - 1)
    own = step.load_columns < states
    moved = weights + _NUDGE * np.vstack([0 * weights, draws])
    slopes = np.array([step.linearise(each, series, starts).by_history[:, own] for each in moved])
    slopes[1:] = slopes[0] + (slopes[1:] - slopes[0]) / _NUDGE
    read = (step.depth + step.load_times[own]) * states + step.load_columns[own]
    size = (step.depth + 1) * states
    basis = np.random.default_rng(0).standard_normal((len(moved), size, min(n, size)))
    logs = np.empty((len(starts), len(moved), basis.shape[2]))
    for row, slope in enumerate(slopes.transpose(3, 0, 1, 2)):
        basis, triangle = np.linalg.qr(np.hstack([basis[:, states:], slope @ basis[:, read]]))
        logs[row] = np.log(np.abs(np.diagonal(triangle, axis1=1, axis2=2)) + 1e-300)
    blocks = np.array_split(logs[int(_SETTLING * len(logs)) :], BLOCKS)
    return np.stack([block.mean(axis=0) for block in blocks], axis=1)
