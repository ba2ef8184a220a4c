"""Linear regression whose shrinkage is set by the evidence (MacKay, 1992)."""

from typing import NamedTuple, Self

import numpy as np
from scipy.linalg import lapack

from tauflow.arrays import Floats, Ints

FREE = 1e4  # The prior variance of a weight that is not to be shrunk.
_EXACT = 1e-13  # Of the target's sum of squares, below which rounding decides.
_INERTIA = 0.01  # Weights' worth of belief in the first prior, which keeps a scale above zero.


class Prior(NamedTuple):
    """Each weight's variance over the noise's. A group shares a factor; group 0 is not rescaled."""

    variances: Floats
    groups: Ints

    @classmethod
    def of(cls, *blocks: Floats) -> Self:
        """Make each block of variances a group."""
        variances = np.concatenate(blocks)
        groups = np.repeat(np.arange(1, len(blocks) + 1), [*map(len, blocks)])
        return cls(variances, groups * (variances < FREE))


class Ridge(NamedTuple):
    weights: Floats
    evidence: float
    scales: Floats


def ridge(
    table: Floats,
    prior: Prior,
    rounds: int,
    count: float | None = None,
    scales: Floats | None = None,
) -> Ridge:
    """Regress the last column on the others, after so many ``rounds`` of rescaling the prior.

    ``count`` is what the rows are worth, if they are weighted. The groups start from ``scales``.
    """
    products, count = table.T @ table, count or len(table)
    gram, moments, total = products[:-1, :-1], products[:-1, -1], products[-1, -1] + 1e-300
    first, groups = prior
    scales = np.ones(groups.max() + 1) if scales is None else np.resize(scales, groups.max() + 1)
    for remaining in range(rounds, -1, -1):
        spreads = np.sqrt(first * scales[groups])
        precision = gram * np.outer(spreads, spreads)
        precision.flat[:: len(gram) + 1] += 1 + _EXACT * precision.diagonal()
        root = lapack.dpotrf(precision, lower=True)[0]
        weights = spreads * lapack.dpotrs(root, spreads * moments, lower=True)[0]
        noise = max(total - weights @ moments, _EXACT * total) / count
        if remaining:
            determined = 1 - (lapack.dtrtri(root, lower=True)[0] ** 2).sum(axis=0)
            sizes, used = (np.bincount(groups, x) for x in (weights**2 / first / noise, determined))
            scales[1:] = np.clip((sizes + _INERTIA) / (used + _INERTIA), 1e-6, 1e8)[1:]
    evidence = -count / 2 * np.log(noise) - np.log(root.diagonal()).sum()
    return Ridge(weights, float(evidence), scales)
