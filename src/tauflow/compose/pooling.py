"""Pool the paths of several forecasters, each of which has a share."""

from collections.abc import Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.forecasters.forecaster import Paths

_ROUNDS = 6
_STRAY = 3.0  # A member this many times the typical square distance away has its weight halved.


def pool(each: Sequence[Paths], shares: Floats, count: int, *, plant: bool = False) -> Paths:
    """Pick ``count`` of the sound paths, in proportion to the shares and the standings.

    Inputs can drive a ``plant`` where it has never been, and there one network may go anywhere. So
    a member that strays far from the others then counts for less in the mean.
    """
    weights = np.array([paths.sound * paths.standing for paths in each]) * shares[:, None]
    sound = weights.sum(axis=0) > 0
    weights /= np.where(sound, weights.sum(axis=0), 1.0)
    mean = _mean_of(np.nan_to_num([paths.mean for paths in each]), weights, _ROUNDS * plant)
    masses = []
    for paths, weight in zip(each, weights, strict=True):
        kept = ~np.isnan(paths.measured[:, :, 0, 0])
        masses.append(kept * (weight / np.maximum(kept.sum(axis=1), 1))[:, None])
    # Evenly spaced picks add less noise than random ones would.
    totals, places = np.hstack(masses).cumsum(axis=1), (np.arange(count) + 0.5) / count
    picks = np.array([np.searchsorted(total, places * total[-1]) for total in totals])
    measured = np.hstack([paths.measured for paths in each])[np.arange(len(picks))[:, None], picks]
    measured[~sound] = mean[~sound] = np.nan
    return Paths(measured, best=mean)


def _mean_of(means: Floats, weights: Floats, rounds: int) -> Floats:
    """Average over the members, reweighting as for Cauchy errors in so many ``rounds``."""
    trusted = weights
    for _ in range(rounds):
        squares = ((means - _mean_of(means, trusted, 0)) ** 2).mean(axis=2) + 1e-300
        typical = np.exp((trusted[..., None] * np.log(squares)).sum(axis=0))
        trusted = weights / (1 + (squares / typical).mean(axis=2) / _STRAY)
        trusted /= trusted.sum(axis=0) + 1e-300
    return np.einsum("mo,mosc->osc", trusted, means)
