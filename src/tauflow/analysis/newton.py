"""Newton's method for the states at which a model stands still, from many starts at once."""

import numpy as np

from tauflow.analysis.slopes import SteadyField
from tauflow.arrays import Bools, Floats

_ITERATIONS = 80
_CONVERGED = 1e-11  # A step, as a share of the state and its usual size.


def newton_steps(
    field: SteadyField, states: Floats, driven: Floats, sizes: Floats
) -> tuple[Floats, Bools, Bools]:
    """Return Newton's steps, whether each would cancel the rate, and whether it is unique."""
    rates, slopes = field.imbalance(states, driven)
    with np.errstate(all="ignore"):
        scales = np.abs(states) + sizes
        slopes = slopes * scales[:, None]
        norms = np.abs(slopes).max(axis=2)
        norms = np.where(norms > 0, norms, 1.0)
        slopes, scaled = slopes / norms[..., None], rates / norms
    finite = np.isfinite(slopes).all(axis=(1, 2)) & np.isfinite(scaled).all(axis=1)
    slopes[~finite], scaled[~finite] = 0.0, 0.0
    inverse = _pseudo_inverses(slopes)
    steps = -np.einsum("nij,nj->ni", inverse, scaled)
    left = np.abs(scaled + np.einsum("nij,nj->ni", slopes, steps))
    cancels = finite & (left <= 1e-9 * slopes.any(axis=2)).all(axis=1) | ~rates.any(axis=1)
    rank = np.einsum("nij,nji->n", inverse, slopes)
    return steps * scales, cancels, rank > len(sizes) - 0.5


def _pseudo_inverses(matrices: Floats) -> Floats:
    """Invert matrices whose rows are at most 1 in size. Only the nearly singular need an SVD."""
    inverses = np.full_like(matrices, np.inf)
    with np.errstate(all="ignore"):
        regular = np.linalg.slogdet(matrices).sign != 0
        inverses[regular] = np.linalg.inv(matrices[regular])
    doubtful = ~(np.abs(inverses).max(axis=(1, 2)) < 1e6)
    inverses[doubtful] = np.linalg.pinv(matrices[doubtful], 1e-12)
    return inverses


def resting_states(
    field: SteadyField, starts: Floats, driven: Floats, sizes: Floats
) -> tuple[Floats, Bools]:
    """Return where the starts converged, and which of those points are isolated."""
    states, active = starts.copy(), np.arange(len(starts))
    settled, isolated = np.zeros((2, len(starts)), dtype=bool)
    for _ in range(_ITERATIONS):
        steps, cancels, unique = newton_steps(field, states[active], driven, sizes)
        lengths = np.abs(steps / (np.abs(states[active]) + sizes)).max(axis=1)
        states[active] += steps / np.maximum(lengths / 2, 1.0)[:, None]
        settled[active], isolated[active] = cancels & (lengths < _CONVERGED), unique
        if not len(active := active[lengths >= _CONVERGED]):
            break
    # Far out, a rate such as exp(-x) vanishes by underflow alone.
    settled &= isolated | (np.abs(states) <= 10 * sizes).all(axis=1)
    states, isolated = states[settled], isolated[settled]
    if len(states):  # A multiple root, as of x^3, is only approached. A round value may be exact.
        rounded = states.round(9) + 0.0
        exact = ~field.imbalance(rounded, driven)[0].any(axis=1)
        exact &= (np.abs(rounded - states) < 1e-10 * sizes).all(axis=1)
        states[exact] = rounded[exact]
    return np.where(np.abs(states) < 1e-20 * sizes, 0.0, states), isolated
