"""The interface by which a kind of forecaster enters the search."""

import abc
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.families.problem import Problem
from tauflow.forecasters.forecaster import Forecaster
from tauflow.parallel import parallel_map
from tauflow.training.samples import Samples

Merits = Callable[[Sequence["Candidate"]], Floats]
"""Rates candidates by their shares of a mixture with the other families' candidates."""


class Family(abc.ABC):
    """Proposes, fits and refits. The other methods have defaults that suit a simple family.

    A *fit* is whatever the family needs to remember, by default a `Forecaster`. It must be
    hashable. `fit` and `refit` may run in another process, so they change nothing in place.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem, self.options = problem, problem.options
        self.found: list[Any] = []

    @abc.abstractmethod
    def propose(self) -> Iterable[Any]:
        """Return the settings that are worth a try."""

    @abc.abstractmethod
    def fit(self, proposal: Any, samples: Samples) -> Any:
        """Return a fit to samples in the user's units, or None if there is none."""

    @abc.abstractmethod
    def refit(self, fit: Any, samples: Samples) -> Any:
        """Return a fit that has learned from the held-out samples too, or None to keep this one."""

    def search(self, merits: Merits) -> None:
        """Fit the training samples. After an interrupt, `shortlist` is asked all the same."""
        self.found += self.fit_each(self.propose(), self.problem.split.training)

    def fit_each(self, proposals: Iterable[Any], samples: Samples) -> list[Any]:
        fits = parallel_map(lambda proposal: self.fit(proposal, samples), list(proposals))
        return [fit for fit in fits if fit is not None]

    def shortlist(self) -> list[Any]:
        """Return the fits that are worth validating."""
        return self.found

    def forecaster(self, fit: Any) -> Forecaster:
        return fit

    def priors(self, fits: Sequence[Any]) -> Floats:
        """Return their weights before any forecast is seen."""
        return np.ones(len(fits))

    def size(self, fit: Any) -> int:
        """Return how many weights `refit` has to train, by which the dearest are left out."""
        return 0

    def twins(self, fits: Sequence[Any], samples: Samples) -> dict[Any, Any]:
        """Fit some of them again from scratch, where luck decides much of a fit."""
        return {}


class Candidate(NamedTuple):
    family: Family
    fit: Any

    def forecaster(self) -> Forecaster:
        return self.family.forecaster(self.fit)


def priors(candidates: Sequence[Candidate]) -> Floats:
    weights = np.ones(len(candidates))
    for family in {candidate.family for candidate in candidates}:
        own = [k for k, candidate in enumerate(candidates) if candidate.family is family]
        weights[own] = family.priors([candidates[k].fit for k in own])
    return weights
