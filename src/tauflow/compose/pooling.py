"""Pool the paths of several forecasters, whose weights change with the lead.

No step depends on a later one, so a longer forecast starts as a shorter one does.
"""

from collections.abc import Sequence

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.compose.weights import normalised
from tauflow.forecasters.forecaster import Paths
from tauflow.tuning import TUNING

_ROUNDS = 3
_IMPOSSIBLE = 1e-9  # The mass of a path that counts only where no other is left.


def growth(each: Sequence[Paths], leads: int) -> Floats:
    """Return by how much each member's paths have spread since the ``leads`` that were validated.

    Nothing else tells its errors beyond those. The shape is ``(members, origins, steps)``.
    """
    origins, _, steps, _ = each[0].measured.shape
    if steps <= leads:
        return np.ones((len(each), origins, steps))
    squares = [(np.nan_to_num(p.measured - p.mean[:, None]) ** 2).mean(axis=1) for p in each]
    means = np.cumsum(squares, axis=2) / np.arange(1, steps + 1)[:, None] + 1e-300
    with np.errstate(over="ignore"):
        ratios = (means / means[:, :, leads - 1, None]).mean(axis=3)
    ratios = np.where(np.arange(steps) < leads, 1.0, np.clip(ratios, 1, 1e9))
    # A random walk's growth may well be the truth, so up to that it counts for half.
    return ratios / np.sqrt(np.minimum(ratios, np.arange(1, steps + 1) / leads).clip(1))


def robust_mean(means: Floats, weights: Floats) -> Floats:
    """Average the members, and discount any that strays from the rest, as Cauchy errors would."""
    means, result = np.nan_to_num(means), weights
    for _ in range(_ROUNDS * (len(means) > 1)):
        squares = ((means - _weighted_mean(means, result)) ** 2).cumsum(axis=2) + 1e-300
        typical = np.exp(_weighted_mean(np.log(squares), result))
        with np.errstate(over="ignore"):
            result = normalised(weights / (1 + (squares / typical).mean(axis=3) / TUNING.straying))
    return _weighted_mean(means, result)


def _weighted_mean(means: Floats, weights: Floats) -> Floats:
    return np.einsum("mos,mosc->osc", weights, means)


def pool(
    each: Sequence[Paths], weights: Floats, shares: Floats, count: int, positive: Bools
) -> Paths:
    """Return ``count`` paths that have the mixture's quantiles at every lead.

    They keep the ranks of as many paths picked by the overall ``shares``, and so hang together as
    those do (Schefzik, Thorarinsdottir and Gneiting, 2013). One that runs away is handed over,
    as is one at zero in a ``positive`` channel.
    """
    means = np.array([paths.mean for paths in each])
    weights = normalised(weights * np.isfinite(means).all(axis=3))
    mean = robust_mean(means, weights)
    values = np.hstack([paths.measured for paths in each]).transpose(0, 2, 3, 1)
    masses = np.where(positive[:, None] & (values <= 0), _IMPOSSIBLE, ~np.isnan(values))
    sizes = [paths.measured.shape[1] for paths in each]
    for own, weight in zip(np.split(masses, np.cumsum(sizes)[:-1], 3), weights, strict=True):
        own *= weight[..., None, None] / np.maximum(own.sum(axis=3, keepdims=True), 1)
    picks = _spaced(np.repeat(shares / sizes, sizes), count)
    template = np.where(np.isnan(values[..., picks]), mean[..., None], values[..., picks])
    order = np.argsort(values)
    places = np.take_along_axis(order, _spaced(np.take_along_axis(masses, order, 3), count), 3)
    measured = np.empty_like(template)
    np.put_along_axis(measured, template.argsort(), np.take_along_axis(values, places, 3), 3)
    lost = np.maximum.accumulate(weights.sum(axis=0) == 0, axis=1)
    measured[lost] = mean[lost] = np.nan
    return Paths(measured.transpose(0, 3, 1, 2), best=mean)


def _spaced(masses: Floats, count: int) -> np.ndarray:
    """Pick places along the last axis by their masses. Even picks add less noise than chance."""
    totals = masses.cumsum(axis=-1)
    reached = (count * totals / (totals[..., -1:] + 1e-300) + 0.5).astype(int)
    reached[..., -1] = count
    times = np.diff(reached, prepend=0).ravel()
    places = np.broadcast_to(np.arange(masses.shape[-1]), masses.shape).ravel()
    return places.repeat(times).reshape(*masses.shape[:-1], count)
