"""Kernel ridge regression of all the leads, on Nyström's features (Williams and Seeger, 2001)."""

from dataclasses import dataclass, replace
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
    odds: Floats | None = None  # Of each penalty for each target, once they are settled.

    def describe(self) -> Description:
        return self.described("kernel regression")

    def fitted(self, examples: Examples) -> FittedDirect:
        pasts, futures = examples.pasts, examples.futures
        centres = pasts[np.linspace(0, len(pasts) - 1, min(_CENTRES, len(pasts))).astype(int)]
        gram = _gaussian(centres, centres, self.width) + 1e-6 * np.eye(len(centres))
        whitening = lapack.dtrtri(cholesky(gram, lower=True), lower=True)[0].T
        features = _Features(centres, whitening, self.width, self.centred)
        design, mean = features.of(pasts), futures.mean(axis=0) * (not self.centred)
        gram, moments = design.T @ design, design.T @ futures - np.outer(design.sum(axis=0), mean)
        odds = self.odds
        if odds is None:
            odds = _cross_validated(design, futures - mean, gram, moments, examples.leads)
        values, vectors = np.linalg.eigh(gram)
        weights = vectors @ ((vectors.T @ moments) * ((1 / (values[:, None] + _PENALTIES)) @ odds))
        return _Fitted(examples, features, design, weights, mean, replace(self, odds=odds))


def _gaussian(points: Floats, centres: Floats, width: float) -> Floats:
    # A matrix product is several times as quick as `cdist`.
    near = points @ centres.T
    near -= (points**2).sum(axis=1, keepdims=True) / 2
    near -= (centres**2).sum(axis=1) / 2
    return np.exp(near / width**2, out=near)


class _Features(NamedTuple):
    centres: Floats
    whitening: Floats
    width: float
    linear: bool

    def of(self, points: Floats) -> Floats:
        curved = _gaussian(points, self.centres, self.width) @ self.whitening
        return np.column_stack([curved, np.ones(len(points)), *[points] * self.linear])


def _cross_validated(
    design: Floats, targets: Floats, gram: Floats, all_moments: Floats, leads: int
) -> Floats:
    """Return the odds of the penalties for each target, by their errors."""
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
    return odds[:, columns[nearest].ravel()]


@dataclass(frozen=True, eq=False)
class _Fitted(FittedDirect):
    features: _Features
    design: Floats
    weights: Floats
    mean: Floats
    learner: KernelRegression

    def settled(self) -> KernelRegression:
        return self.learner

    def predicted(self, point: Floats) -> Floats:
        return self.mean + self.features.of(point[None])[0] @ self.weights

    def misses(self, point: Floats) -> Floats:
        (places,), _ = self.examples.nearest(point[None], _NEIGHBOURS)
        return self.examples.futures[places] - self.mean - self.design[places] @ self.weights
