"""Models of a population by its last few counts, against which a delay must stand out."""

import itertools
from collections.abc import Iterator

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.discovery.populations.laws import FREEDOM, SIZE_INFORMATION, log_densities
from tauflow.discovery.proposals import shifted

MEMORY = 6
_CARRIES = np.array(
    [-0.6, -0.3, 0.0, 0.3]
)  # Of each error into the next. Counting makes them negative.
_ROUNDS = 6


def rivals(logs: Floats, scored: Bools) -> Iterator[tuple[Floats, int]]:
    """Yield each one's log density on every row, and its number of parameters.

    They are autoregressions, and quadratics in two lags, whose noise varies with those.
    """
    one, lags = np.ones(len(logs)), [shifted(logs, lag) for lag in range(1, MEMORY + 1)]
    now = lags[0]
    forms = [([one, *lags[:order]], [one]) for order in (1, 2, 3, 4, MEMORY)]
    forms += [([one, *lags[:order], now**2], [one, now]) for order in (1, 2, 3, 4)]
    for order, before in (2, lags[1]), *itertools.product((3, 4), lags[1:3]):
        mean = [one, *lags[:order], now**2, now * before, before**2]
        forms += [(mean, [one, now]), (mean, [one, now, before, before**2])]
    for mean, size in forms:
        densities = np.zeros(len(logs))
        densities[scored] = _fitted(np.array([logs, *mean]).T[scored], np.array(size).T[scored])
        yield densities, len(mean) + len(size) + 1


def _fitted(table: Floats, size: Floats) -> Floats:
    """Regress the first column on the rest. The errors' log variance is linear in ``size``."""
    fading = (-_CARRIES[:, None]) ** np.arange(min(len(table), 16))
    filtered = np.array(
        [[np.convolve(column, own)[: len(table)] for column in table.T] for own in fading]
    )
    target, terms, projection = filtered[:, 0], filtered[:, 1:], np.linalg.pinv(size)
    weights, variances, ridge = np.ones(target.shape), np.empty(0), 1e-6 * np.eye(terms.shape[1])
    for _ in range(_ROUNDS):
        weighted = terms * (weights / weights.mean(axis=1, keepdims=True))[:, None]
        fit = np.linalg.solve(weighted @ terms.mT + ridge, weighted @ target[..., None])
        errors = target - (fit.mT @ terms)[:, 0]
        if not variances.size:
            variances = 0.8 * (errors**2).mean(axis=1, keepdims=True) + 1e-12
        squares = errors**2 / variances
        slopes = (squares * (FREEDOM + 1) / (FREEDOM + squares) - 1) / (2 * SIZE_INFORMATION)
        variances = variances * np.exp(slopes @ projection.T @ size.T)
        weights = 1 / (FREEDOM * variances + errors**2)
    densities = log_densities(errors, variances)
    return densities[densities.sum(axis=1).argmax()]
