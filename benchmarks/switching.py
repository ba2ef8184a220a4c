"""Series that switch or drift, from an integrator that shares no code with tauflow."""

import numpy as np
from numba import njit
from scipy.optimize import linear_sum_assignment

from benchmarks.series import with_noise

STEP = 2.0
_SUBSTEPS = 40
_SKIPPED = 300


def schedule(rows, count, seed, shortest=80, longest=220):
    """Return labels that jump to another of ``count`` regimes every so many rows."""
    rng = np.random.default_rng(seed)
    stays = rows // shortest + 1
    regimes = np.cumsum(rng.integers(1, count, stays)) % count
    return np.repeat(regimes, rng.integers(shortest, longest + 1, stays))[:rows]


@njit(cache=True)
def _heun(delays, gains, start):
    h = STEP / _SUBSTEPS
    x = np.full(len(delays) * _SUBSTEPS + 1, start)
    for n in range(len(x) - 1):
        row = min(n // _SUBSTEPS + 1, len(delays) - 1)
        back = n - round(delays[row] / h)
        early, late = x[max(back, 0)], x[max(back + 1, 0)]
        first = gains[row] * early / (1 + early**10) - 0.1 * x[n]
        second = gains[row] * late / (1 + late**10) - 0.1 * (x[n] + h * first)
        x[n + 1] = x[n] + h * (first + second) / 2
    return x[:-1:_SUBSTEPS]


def mackey_glass(delays, gains, noise, seed=0):
    """Sample Mackey-Glass, where each row gives the delay and gain of the step that ends on it."""
    delays, gains = (np.pad(v, (_SKIPPED, 0), "edge") for v in np.broadcast_arrays(delays, gains))
    start = np.random.default_rng(seed).uniform(0.8, 1.3)
    return with_noise(_heun(1.0 * delays, gains, start)[_SKIPPED:], noise, seed)


def plant(dead_times, gains, seed=0):
    """Return the output and input of a first-order plant, with a dead time and gain on each row."""
    rng, rows = np.random.default_rng(seed), len(gains)
    u, y = np.repeat(rng.standard_normal(rows), 4)[:rows], np.zeros(rows)
    for t in range(1, rows):
        y[t] = 0.8 * y[t - 1] + 0.2 * gains[t] * u[max(t - 1 - dead_times[t], 0)]
    return with_noise(y, 0.05, seed), u


def matched(found, true):
    """Return the share of right labels under the best pairing, and each true regime's partner."""
    table = np.zeros((true.max() + 1, found.max() + 1))
    np.add.at(table, (true, found), 1)
    pairs = linear_sum_assignment(-table)
    return table[pairs].sum() / len(true), dict(zip(*pairs, strict=True))
