"""Kernel ridge regression of all the leads, on Nyström's features (Williams and Seeger, 2001)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy
from scipy.linalg import cholesky, lapack

from tauflow.arrays import Floats
from tauflow.forecasters.direct import Direct, Examples, FittedDirect
from tauflow.forecasters.forecaster import Description

_CENTRES = 64
_PENALTIES = np.geomspace(1e-3, 1e3, 7)
_FOLDS, _TRIED_LEADS = 4, 10
_NEIGHBOURS = 3.0  # Whose misses make the paths, times the root of the number of pasts.


@dataclass(frozen=True, eq=False)
class KernelRegression(Direct):
    """A Gaussian kernel of this ``width``, where the pasts have a spread of 1.

    A centred one has a linear term too. Each lead's penalty is cross-validated in blocks, since
    overlapping futures would deceive the evidence.
    """

    width: float

    def describe(self) -> Description:
        return self.described("kernel regression")

    def fitted(self, examples: Examples) -> FittedDirect:
        pasts, futures = examples.pasts, examples.futures
        centres = pasts[np.linspace(0, len(pasts) - 1, min(_CENTRES, len(pasts))).astype(int)]
        gram = _gaussian(centres, centres, self.width) + 1e-6 * np.eye(len(centres))
        whitening = lapack.dtrtri(cholesky(gram, lower=True), lower=True)[0].T
        features = _Features(centres, whitening, self.width, self.centred)
        design, mean = features.of(pasts), futures.mean(axis=0) * (not self.centred)
        weights = _cross_validated(design, futures - mean, examples.leads)
        return _Fitted(examples, features, design, weights, mean)


def _gaussian(points: Floats, centres: Floats, width: float) -> Floats:
    return np.exp(scipy.spatial.distance.cdist(points, centres, "sqeuclidean") * (-0.5 / width**2))


class _Features(NamedTuple):
    centres: Floats
    whitening: Floats
    width: float
    linear: bool

    def of(self, points: Floats) -> Floats:
        curved = _gaussian(points, self.centres, self.width) @ self.whitening
        return np.column_stack([curved, np.ones(len(points)), *[points] * self.linear])


def _cross_validated(design: Floats, targets: Floats, leads: int) -> Floats:
    """Return the ridge weights, averaged over the penalties by each target's errors."""
    gram, all_moments = design.T @ design, design.T @ targets
    # Neighbouring leads want the same penalty, so a few of them stand for the others.
    marks = np.unique(np.rint(np.geomspace(1, leads, _TRIED_LEADS)).astype(int))
    columns = np.arange(targets.shape[1]).reshape(leads, -1)
    tried = columns[marks - 1].ravel()
    nearest = np.abs(np.log(np.arange(1, leads + 1)[:, None] / marks)).argmin(axis=1)
    targets, moments = targets[:, tried], all_moments[:, tried]
    errors = np.full((len(_PENALTIES), len(tried)), 1e-300)
    ridges = _PENALTIES[:, None, None] * np.eye(len(gram))
    for block in np.array_split(np.arange(len(design)), _FOLDS):
        first, end, margin = block[0], block[-1] + 1, leads // 2
        beside = np.r_[max(first - margin, 0) : first, end : min(end + margin, len(design))]
        held, truth = design[first:end], targets[first:end]
        own, agreement = held.T @ held, held.T @ truth
        rest = gram - own - design[beside].T @ design[beside]
        pulls = moments - agreement - design[beside].T @ targets[beside]
        weights = np.array([lapack.dposv(each, pulls)[1] for each in rest + ridges])
        errors += (weights * (own @ weights - 2 * agreement)).sum(axis=1) + (truth**2).sum(axis=0)
    odds = scipy.special.softmax(-np.log(np.abs(errors)) * (len(design) / leads / 2 + 5), axis=0)
    values, vectors = np.linalg.eigh(gram)
    odds = odds[:, columns[nearest].ravel()]
    return vectors @ ((vectors.T @ all_moments) * ((1 / (values[:, None] + _PENALTIES)) @ odds))


@dataclass(frozen=True, eq=False)
class _Fitted(FittedDirect):
    features: _Features
    design: Floats
    weights: Floats
    mean: Floats

    def predicted(self, point: Floats) -> Floats:
        return self.mean + self.features.of(point[None])[0] @ self.weights

    def misses(self, point: Floats) -> Floats:
        (places,), _ = self.examples.nearest(point[None], _NEIGHBOURS)
        return self.examples.futures[places] - self.mean - self.design[places] @ self.weights
