"""First guesses at what changes: the ways in which short stretches of a series differ."""

from dataclasses import replace

import numpy as np
from scipy.cluster.hierarchy import cut_tree, linkage
from scipy.cluster.vq import vq
from scipy.ndimage import median_filter, uniform_filter1d

from tauflow.arrays import Floats
from tauflow.regimes.experts import Expert, Teacher, trust

_CLUSTERED_ROWS = 300


def contrasts(
    teacher: Teacher, expert: Expert, errors: Floats, shares: Floats, driver: Floats | None = None
) -> list[Floats]:
    """Return slow signals, centred on the rows with ``shares``, whose signs divide those rows.

    Each stretch pulls the expert's weights its own way, and two signals are the principal
    components of those pulls. The others are the size of the errors, the level and the driver.
    """
    past, terms = teacher.past, replace(expert.terms, order=teacher.order)
    rows = np.flatnonzero((shares > 0.5) & past.usable(terms))
    if len(rows) < 8:
        return [np.linspace(-1, 1, len(shares))]
    width = int(np.clip(np.sqrt(len(rows)) * 0.7, 5, 100))

    def slow(values: Floats) -> Floats:
        values = uniform_filter1d(values, width, axis=0)
        return values - values.mean(axis=0)

    robust = (errors * trust(errors)[:, None])[rows]
    whitened = _components(past.design(terms, rows), 120 // past.channels + 1)
    pulls = (whitened[:, :, None] * robust[:, None]).reshape(len(rows), -1)
    signals = [*_components(slow(pulls), 2).T, slow(np.log1p((errors[rows] ** 2).sum(axis=1)))]
    signals += [*_components(slow(teacher.samples.states[rows]), 2).T]
    if driver is not None:
        signals.append(driver[rows] - driver[rows].mean())
    return [np.interp(np.arange(len(shares)), rows, signal) for signal in signals]


def levels(teacher: Teacher, size: int) -> Floats:
    """Cluster the rows by their local median. Returns memberships, shape ``(size, rows)``."""
    values = median_filter(teacher.samples.states, (9, 1), mode="nearest")
    picks = np.linspace(0, len(values) - 1, min(len(values), _CLUSTERED_ROWS)).astype(int)
    clusters = cut_tree(linkage(values[picks], "ward"), size)[:, 0]
    centres = np.array([values[picks][clusters == k].mean(axis=0) for k in range(size)])
    return np.eye(size)[vq(values, centres)[0]].T


def _components(values: Floats, most: int) -> Floats:
    """Return the leading principal components, each of unit length."""
    variances, directions = np.linalg.eigh(values.T @ values)
    kept = np.flatnonzero(variances > 1e-10 * variances[-1] + 1e-200)[::-1][:most]
    return values @ (directions[:, kept] / np.sqrt(variances[kept]))
