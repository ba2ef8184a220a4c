"""Pool the paths of several forecasters, whose weights change with the lead.

No step depends on a later one, so a longer forecast starts as a shorter one does.
"""

from collections.abc import Sequence

import numpy as np

from tauflow.arrays import Bools, Floats, Ints
from tauflow.compose.weights import normalised
from tauflow.engine.compiling import kernel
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


def pool(each: Sequence[Paths], weights: Floats, count: int, positive: Bools) -> Paths:
    """Return ``count`` evenly spaced quantiles of the mixture at every lead.

    A path that runs away hands its weight over, as does one at zero in a ``positive`` channel.
    """
    means = np.array([paths.mean for paths in each])
    weights = normalised(weights * np.isfinite(means).all(axis=3))
    mean, values = robust_mean(means, weights), _side_by_side(each)
    if (
        len(each) == 1
        and values.shape[3] == count
        and (values > np.where(positive, 0.0, -np.inf)[:, None]).all()
    ):
        values.sort()  # No path has any weight to hand over.
        quantiles = values
    else:
        owners = np.repeat(np.arange(len(each)), [paths.measured.shape[1] for paths in each])
        quantiles, weights = np.empty((*values.shape[:3], count)), np.ascontiguousarray(weights)
        _quantiles(values, values.argsort(), owners, weights, positive, quantiles)
    lost = np.maximum.accumulate(weights.sum(axis=0) == 0, axis=1)
    quantiles[lost] = mean[lost] = np.nan
    return Paths(quantiles.transpose(0, 3, 1, 2), best=mean)


def threaded(quantiles: Paths, each: Sequence[Paths], shares: Floats) -> Paths:
    """Give a `pool` the ranks of paths picked by their ``shares``, so it hangs together as they do.

    This is ensemble copula coupling (Schefzik, Thorarinsdottir and Gneiting, 2013).
    """
    ordered, mean = quantiles.measured.transpose(0, 2, 3, 1), quantiles.mean
    sizes, count = [paths.measured.shape[1] for paths in each], ordered.shape[3]
    totals = np.repeat(shares / sizes, sizes).cumsum()
    picked = _side_by_side(each)[..., totals.searchsorted((np.arange(count) + 0.5) / count)]
    ranks = np.where(np.isnan(picked), mean[..., None], picked).argsort()
    measured = np.empty(ordered.shape)
    np.put_along_axis(measured, ranks, ordered, 3)
    return Paths(measured.transpose(0, 3, 1, 2), best=mean)


def _side_by_side(each: Sequence[Paths]) -> Floats:
    """Return shape ``(origins, steps, channels, paths)``."""
    turned = [paths.measured.transpose(0, 2, 3, 1) for paths in each]
    out = np.empty((*turned[0].shape[:3], sum(own.shape[3] for own in turned)))
    return np.concatenate(turned, axis=3, out=out)


@kernel
def _quantiles(
    values: Floats, order: Ints, owners: Ints, weights: Floats, positive: Bools, out: Floats
) -> None:
    masses, totals, count = np.empty(len(owners)), np.empty(len(weights)), out.shape[3]
    for origin, step, channel in np.ndindex(values.shape[:3]):
        own, total = values[origin, step, channel], 1e-300
        totals[:] = 0.0
        for path, value in enumerate(own):
            masses[path] = _IMPOSSIBLE if positive[channel] and value <= 0 else value == value
            totals[owners[path]] += masses[path]
        for path, owner in enumerate(owners):
            masses[path] *= weights[owner, origin, step] / max(totals[owner], 1.0)
            total += masses[path]
        rank, reached = -1, 0.0
        for place in range(count):
            while reached * count < (place + 0.5) * total and rank + 1 < len(own):
                rank += 1
                reached += masses[order[origin, step, channel, rank]]
            out[origin, step, channel, place] = own[order[origin, step, channel, rank]]
