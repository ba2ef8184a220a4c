"""Maximise a likelihood under a prior whose strength is learned too (MacKay 1992).

The parameters fall into groups with a Gaussian prior each. Between Levenberg-Marquardt steps,
each group's spread and the noise levels move to where the data are most probable. Groups that the
data do not need shrink away, so a network that is not needed leaves a linear model.
"""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack

from tauflow.arrays import Bools, Floats, Ints
from tauflow.training.likelihood import Likelihood
from tauflow.training.optimisers import Quadratic, levenberg_marquardt

_LARGEST_CHANGE = 1.5
_PATIENCE = 6
_PINNED = 1e25  # A prior precision above this holds a parameter still.


@dataclass(frozen=True, eq=False)
class Prior:
    """Independent Gaussians. ``spread`` and ``learned`` have one entry for each group."""

    mean: Floats
    groups: Ints
    spread: Floats
    learned: Bools

    @functools.cached_property
    def precision(self) -> Floats:
        return self.spread[self.groups] ** -2.0

    def penalty(self, parameters: Floats) -> float:
        return float(self.precision @ (parameters - self.mean) ** 2) / 2

    def adapted(self, parameters: Floats, determined: Floats) -> Self:
        """``determined`` is the share of each parameter that the data, not the prior, decide."""
        size = len(self.spread)
        squares = np.bincount(self.groups, (parameters - self.mean) ** 2, size)
        wanted = np.sqrt(squares / np.maximum(np.bincount(self.groups, determined, size), 1e-12))
        spread = np.clip(wanted, self.spread / _LARGEST_CHANGE, self.spread * _LARGEST_CHANGE)
        return replace(self, spread=np.where(self.learned, np.maximum(spread, 1e-9), self.spread))

    def recalled(self, parameters: Floats, errors: Floats) -> Self:
        """Return the spreads that a fit ended with, from draws of its parameters' ``errors``.

        Where `adapted` comes to rest, each is the root mean square of its group's posterior.
        """
        size, squares = len(self.spread), (parameters - self.mean) ** 2 + (errors**2).mean(axis=0)
        counts = np.maximum(np.bincount(self.groups, minlength=size), 1)
        spread = np.sqrt(np.bincount(self.groups, squares, size) / counts)
        return replace(self, spread=np.where(self.learned, np.maximum(spread, 1e-9), self.spread))


@dataclass(frozen=True, eq=False)
class Posterior:
    """The most probable parameters, with Laplace's approximation around them.

    Attributes
    ----------
    root : ndarray, shape (parameters, parameters)
        ``root @ root.T`` is their covariance.
    complexity : float
        What the parameters cost, in nats: the evidence is ``-(likelihood.value + complexity)``.
    """

    likelihood: Likelihood
    prior: Prior
    root: Floats
    complexity: float

    @property
    def evidence(self) -> float:
        return -self.likelihood.value - self.complexity

    @property
    def errors(self) -> Floats:
        return np.sqrt((self.root**2).sum(axis=1))

    @property
    def determined(self) -> Floats:
        return np.maximum(1 - self.prior.precision * self.errors**2, 0.0)


class _Cost:
    """Minus the log posterior, for the optimiser. Each accepted step also adapts the cost."""

    def __init__(self, likelihood: Likelihood, prior: Prior, settle: int) -> None:
        self.trial, self.prior, self.wait = likelihood, prior, settle
        self.posterior: Posterior | None = None

    def value(self, parameters: Floats) -> float:
        self.trial = self.current.moved(parameters - self.origin, self.boldness)
        self.boldness /= 2
        return self.trial.value + self.prior.penalty(self.trial.parameters)

    def linearise(self, parameters: Floats) -> Quadratic:
        self.origin, self.boldness, self.current = parameters, 1.0, self.trial
        if self.posterior is not None:
            determined = self.posterior.determined
            self.current = self.trial.renoised(determined.sum())
            self.wait -= 1
            if self.wait < 0:
                self.prior = self.prior.adapted(self.current.parameters, determined)
        likelihood, prior = self.current, self.prior
        data, point, precision = likelihood.quadratic(), likelihood.parameters, prior.precision
        gradient = data.gradient + precision * (point - prior.mean)
        # The floor keeps the matrix definite through the rounding of very precise fits.
        curvature = data.curvature + np.diag(precision + 1e-15 * data.curvature.diagonal())
        factor, failed = lapack.dpotrf(curvature, clean=True)
        if not failed:
            spread = np.log(factor.diagonal()).sum() - np.log(precision).sum() / 2
            root = lapack.dtrtri(factor)[0]
            self.posterior = Posterior(likelihood, prior, root, prior.penalty(point) + spread)
        held = precision > _PINNED
        if (bounds := likelihood.setting.bounds) is not None:
            held |= np.where(gradient > 0, point <= bounds[0], point >= bounds[1])
        value, free, bend = data.value + prior.penalty(point), ~held, data.bend
        if free.all():
            return Quadratic(value, gradient, curvature, bend)
        # Keep the held parameters out of every step.
        curvature = np.where(np.outer(free, free), curvature, np.diag(held * 1.0))
        return Quadratic(value, gradient * free, curvature, bend and (lambda s: bend(s) * free))


def maximise(
    likelihood: Likelihood, prior: Prior, iterations: int, settle: int, gain: float
) -> Posterior | None:
    """Iterate until the evidence rises by less than ``gain`` over several steps.

    The prior is left as it is for the first ``settle`` steps, so that a new network can find its
    use before it is judged. Returns None if the likelihood is not finite at the start.
    """
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        if not np.isfinite(likelihood.value):
            return None
        cost, evidence = _Cost(likelihood, prior, settle), []
        while True:
            for _ in levenberg_marquardt(cost, cost.trial.parameters):
                if cost.posterior is None:
                    return None
                evidence.append(cost.posterior.evidence)
                recent = evidence[settle:][-_PATIENCE - 1 :]
                stalled = len(recent) > _PATIENCE and not max(recent) - recent[0] >= gain
                if stalled or len(evidence) > iterations:
                    return cost.posterior
            # No step helps under this prior and noise, but they may still be moving.
            cost.trial = cost.current
