"""First guesses at what changes: the ways in which short stretches of a series differ."""

from dataclasses import replace

import numpy as np
import scipy

from tauflow.arrays import Floats
from tauflow.discovery.whitening import whitener
from tauflow.regimes.expert_fitter import ExpertFitter
from tauflow.regimes.experts import FEWEST_ROWS, Expert, trust

_CLUSTERED_ROWS = 300  # Clustering costs their square.
_MOST_PULLS = 120  # Directions in the weights, over all the channels.
_MEDIAN_WINDOW = 9


def contrasts(
    fitter: ExpertFitter,
    expert: Expert,
    errors: Floats,
    shares: Floats,
    driver: Floats | None = None,
) -> list[Floats]:
    """Return slow signals, centred on the rows with ``shares``, whose signs divide those rows.

    Each stretch pulls the expert's weights its own way, and two signals are the principal
    components of those pulls. The others are the size of the errors, the level and the driver.
    """
    past, terms = fitter.past, replace(expert.terms, order=fitter.order)
    rows = np.flatnonzero((shares > 0.5) & past.usable(terms))
    if len(rows) < FEWEST_ROWS:
        return [np.linspace(-1, 1, len(shares))]
    width = int(np.clip(np.sqrt(len(rows)) * 0.7, 5, 100))

    def slow(values: Floats) -> Floats:
        values = scipy.ndimage.uniform_filter1d(values, width, axis=0)
        return values - values.mean(axis=0)

    robust = (errors * trust(errors)[:, None])[rows]
    whitened = _components(past.design(terms, rows), _MOST_PULLS // past.channels + 1)
    pulls = (whitened[:, :, None] * robust[:, None]).reshape(len(rows), -1)
    signals = [*_components(slow(pulls), 2).T, slow(np.log1p((errors[rows] ** 2).sum(axis=1)))]
    signals += [*_components(slow(fitter.samples.states[rows]), 2).T]
    if driver is not None:
        signals.append(driver[rows] - driver[rows].mean())
    return [np.interp(np.arange(len(shares)), rows, signal) for signal in signals]


def levels(fitter: ExpertFitter, size: int) -> Floats:
    """Cluster the rows by their local median. Returns memberships, shape ``(size, rows)``."""
    values = scipy.ndimage.median_filter(fitter.samples.states, (_MEDIAN_WINDOW, 1), mode="nearest")
    picks = np.linspace(0, len(values) - 1, min(len(values), _CLUSTERED_ROWS)).astype(int)
    clusters = scipy.cluster.hierarchy.cut_tree(
        scipy.cluster.hierarchy.linkage(values[picks], "ward"), size
    )[:, 0]
    centres = np.array([values[picks][clusters == k].mean(axis=0) for k in range(size)])
    return np.eye(size)[scipy.cluster.vq.vq(values, centres)[0]].T


def _components(values: Floats, most: int) -> Floats:
    """Return the leading principal components, each of unit length."""
    return values @ whitener(values.T @ values, 1e-10, 1e-200)[:, ::-1][:, :most].copy()
