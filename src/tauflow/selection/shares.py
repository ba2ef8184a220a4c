"""Weight members into a mixture, by errors of shape ``(members, origins, leads, channels)``."""

from dataclasses import dataclass

import numpy as np

from tauflow.arrays import Floats

_MOST_MEMBERS = 20
LEAST_SHARE = 0.01
_BLOCKS, _PICKS, _RESAMPLES = 8, 6, 200  # For picking a team.
_TEAM = 0.25  # Its part of the shares.


def merits(errors: Floats, prior: Floats, power: float = 2.0) -> Floats:
    """Weight each member by its own errors and its prior, the best with 1."""
    squares = (_levelled(errors) ** 2).mean(axis=(1, 2, 3)) + 1e-300
    weights = prior * (squares.min() / squares) ** power
    return weights / weights.max()


def largest(weights: Floats, count: int = _MOST_MEMBERS) -> Floats:
    """Return shares that add up to 1, for the few weights that matter."""
    shares = weights.copy()
    shares[np.argsort(-shares, kind="stable")[count:]] = 0.0
    shares[shares < LEAST_SHARE * shares.sum()] = 0.0
    return shares / shares.sum()


@dataclass(frozen=True)
class Sharing:
    """A plant's long runs overlap so much that its held-out errors can only make a shortlist."""

    prior: Floats
    seed: int
    plant: bool

    def shares(self, errors: Floats) -> Floats:
        """Merits keep the mixture broad, which survives rare events that held-out data miss."""
        if self.plant:
            return largest(merits(errors, self.prior, 0.5))
        broad = merits(errors, self.prior)
        # A poor member can cancel the others' errors by luck, so it is not on offer for the team.
        team = self._team(errors, broad > 0.2)
        return largest(_TEAM * team + (1 - _TEAM) * largest(broad))

    def honest_errors(self, errors: Floats, standing: Floats) -> Floats:
        """Return the mixture's errors, weighting each half of the origins by the other half.

        ``standing`` holds each member's factor at each origin.
        """
        halves = np.array_split(np.arange(errors.shape[1]), min(errors.shape[1], 2))
        weights = standing + 1e-300
        for own, other in zip(halves, halves[::-1], strict=True):
            weights[:, own] *= self.shares(errors[:, other])[:, None]
        return np.einsum("mo,mosc->osc", weights / weights.sum(axis=0), errors)

    def _team(self, errors: Floats, eligible: np.ndarray) -> Floats:
        """Pick members greedily, on many resamplings of stretches of the origins."""
        blocks = np.array_split(_levelled(errors), min(_BLOCKS, errors.shape[1]), axis=1)
        grams = np.array([(flat := b.reshape(len(b), -1)) @ flat.T for b in blocks])
        emphasis = np.random.default_rng(self.seed).dirichlet(np.full(len(blocks), 0.5), _RESAMPLES)
        gram = np.tensordot(emphasis, grams, 1)
        counts, every = np.zeros(gram.shape[:2]), np.arange(_RESAMPLES)
        for _ in range(_PICKS):
            added = 2 * np.einsum("rij,rj->ri", gram, counts) + np.einsum("rii->ri", gram)
            counts[every, np.where(eligible, added, np.inf).argmin(axis=1)] += 1
        return counts.sum(axis=0) / counts.sum()


def _levelled(errors: Floats) -> Floats:
    """Scale the leads halfway between counting absolute errors and relative ones."""
    by_step = (errors**2).mean(axis=(1, 3)).min(axis=0)
    return errors / (by_step + 1e-3 * by_step.mean() + 1e-300)[:, None] ** 0.25
