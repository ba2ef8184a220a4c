"""One slowly changing context ``c``, learned beside the dynamics.

::

    x[t] = f(past) + c[t] * g(past) + noise,    c[t] = c[t - 1] + a small random step

Given ``c`` this is a linear regression, and given ``f`` and ``g`` a Kalman smoother finds ``c``.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.compiling import kernel
from tauflow.parallel import parallel_map
from tauflow.regimes.expert_fitter import ExpertFitter, solve
from tauflow.regimes.experts import trust
from tauflow.regimes.first_guesses import contrasts
from tauflow.regimes.search import RegimeSearch
from tauflow.regimes.terms import Embedding, Past, Terms, in_pieces
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

_FASTEST = 0.1  # The largest step of the context, whose own spread is 1.
START = 0.0, 4.0  # The mean and variance of the context before any sample.
_ITERATIONS = 25
_SETTLED = 0.05  # Nats gained by an iteration.


class Path(NamedTuple):
    mean: Floats
    variance: Floats
    gain: float  # The log likelihood, above that of a context which stays at zero.


@dataclass(frozen=True, eq=False)
class Drift:
    """Its methods take samples in the user's units.

    Attributes
    ----------
    weights : ndarray, shape (2, terms, channels)
        Those of ``f`` and of ``g``.
    step : float
        The standard deviation of the context's change from one row to the next.
    evidence : float
        The nats by which it beat a model without drift.
    """

    terms: Terms
    weights: Floats
    noise: Floats
    step: float
    embedding: Embedding
    scaling: Scaling
    evidence: float = 0.0

    @staticmethod
    def learned(samples: Samples, longest: int, seed: int) -> Drift:
        """Find a context of mean 0 and spread 1, which rises on the whole."""
        fitter = ExpertFitter(samples, longest, seed)
        search, ramp = RegimeSearch(fitter), np.linspace(-1, 1, len(fitter.samples))
        rich, plain = search.single().fits[0], search.fresh(search.everywhere, plain=True)
        guesses = [ramp, *contrasts(fitter, plain.expert, plain.errors, search.everywhere)[:3]]
        kinds = list(dict.fromkeys([plain.expert.terms, rich.expert.terms]))
        # Only the rows that all the kinds can predict, so that evidences compare.
        rows = np.flatnonzero(fitter.past.usable(*kinds))
        starts = [(terms, guess) for terms in kinds for guess in guesses]
        found = parallel_map(lambda start: _learn(fitter, rows, *start), starts)
        best, path = max(found, key=lambda pair: pair[0].evidence)
        still = max(_learn(fitter, rows, terms, None)[0].evidence for terms in kinds)
        weights = best.weights * np.array([1, np.copysign(1, path.mean @ ramp)])[:, None, None]
        return replace(best, weights=weights, evidence=best.evidence - still)

    @property
    def found(self) -> bool:
        return self.evidence > 0

    @property
    def reach(self) -> int:
        return self.embedding.reach(self.terms)

    def without_effect(self) -> Drift:
        """Return a copy with ``g`` at zero, so that no sample tells anything of the context."""
        return replace(self, weights=self.weights * [[[1.0]], [[0.0]]])

    def clues(self, samples: Samples) -> Floats:
        """Return what each row tells of its context: the precision, and that times the value."""

        return self._by_row(samples, lambda past: _clues(*self._errors(past)))

    def latest(self, samples: Samples) -> tuple[Floats, Floats, Floats]:
        """Return the last row's `clues`, and its errors with no context and their fall with one."""
        errors, effect = self._by_row(samples, lambda past: np.stack(self._errors(past), 1))[-1]
        return (
            _clues(errors[None], effect[None]),
            errors if errors.any() else errors * np.nan,
            effect,
        )

    def _errors(self, past: Past) -> tuple[Floats, Floats]:
        usual, effect = past.design(self.terms, past.rows) @ self.weights / self.noise
        usable = past.usable(self.terms)[:, None]
        return (past.samples.states / self.noise - usual) * usable, effect * usable

    def _by_row(self, samples: Samples, work: Callable[[Past], Floats]) -> Floats:
        return in_pieces(work, self.scaling.standardised(samples), self.embedding, [self.terms])

    def infer(self, samples: Samples) -> Path:
        return smoothed(self.clues(samples), samples.position, self.step)


def _clues(errors: Floats, effect: Floats) -> Floats:
    """Return each row's precision and pull. Rows that no likely context explains count less."""
    precision, pull = (effect**2).sum(axis=1), (effect * errors).sum(axis=1)
    nearest = np.clip(pull / (precision + 1 / START[1]), -3, 3)
    weight = np.minimum(3 * trust(errors - nearest[:, None] * effect), 1.0)
    return weight[:, None] * np.column_stack([precision, pull])


def smoothed(
    clues: Floats, position: Ints, step: float, start: tuple[float, float] = START
) -> Path:
    """Estimate the context, where each recording starts with the mean and variance ``start``."""
    mean, variance = np.empty((2, len(clues)))
    return Path(mean, variance, _smooth(clues, position, step**2, *start, mean, variance))


@kernel
def _smooth(
    clues: Floats,
    position: Ints,
    added: float,
    first_mean: float,
    first_variance: float,
    mean: Floats,
    variance: Floats,
) -> float:
    gain = 0.0
    for t in range(len(clues)):
        expected = mean[t - 1] if position[t] else first_mean
        doubt = (variance[t - 1] if position[t] else first_variance) + added
        variance[t] = 1 / (1 / doubt + clues[t, 0])
        mean[t] = variance[t] * (expected / doubt + clues[t, 1])
        gain += (mean[t] ** 2 / variance[t] - expected**2 / doubt + np.log(variance[t] / doubt)) / 2
    for t in range(len(clues) - 2, -1, -1):
        if position[t + 1]:
            share = variance[t] / (variance[t] + added)
            mean[t] += share * (mean[t + 1] - mean[t])
            variance[t] += share**2 * (variance[t + 1] - variance[t] - added)
    return gain


def _learn(
    fitter: ExpertFitter, rows: Ints, terms: Terms, guess: Floats | None
) -> tuple[Drift, Path]:
    """Run EM from a guess at the context. Without one, there is no drift."""
    size = len(fitter.samples)
    design, target = fitter.past.design(terms, rows), fitter.samples.states[rows]
    path = Path(np.zeros(size) if guess is None else guess, np.zeros(size), 0.0)
    clues, step, evidence = np.zeros((size, 2)), _FASTEST / 4, -np.inf
    for _ in range(_ITERATIONS):
        spread = np.sqrt(path.mean.var() + path.variance.mean()) or 1.0
        context = ((path.mean - path.mean.mean()) / spread)[rows, None]
        doubt = path.variance[rows, None] / spread**2
        weights = _regressed(design, target, context, doubt)
        usual, effect = design @ weights
        misfit = ((target - usual - context * effect) ** 2 + doubt * effect**2).mean(axis=0)
        noise = np.maximum(np.sqrt(misfit), fitter.least_noise)
        errors = (target - usual) / noise
        clues[rows] = _clues(errors, effect / noise)
        steps = np.clip(step * np.array([0.6, 1, 1 / 0.6]), 1 / size, _FASTEST)
        paths = [smoothed(clues, fitter.samples.position, each) for each in steps]
        best = int(np.argmax([each.gain for each in paths]))
        path, step, last = paths[best], float(steps[best]), evidence
        parameters = weights[0].size if guess is None else weights.size + 1
        evidence = path.gain - (errors**2).sum() / 2 - len(rows) * np.log(noise).sum()
        evidence -= parameters / 2 * np.log(len(rows))
        if abs(evidence - last) < _SETTLED:
            break
    embedding = fitter.past.embedding
    return Drift(terms, weights, noise, step, embedding, fitter.scaling, float(evidence)), path


def _regressed(design: Floats, target: Floats, context: Floats, doubt: Floats) -> Floats:
    both, count = np.hstack([design, context * design]), design.shape[1]
    gram = both.T @ both
    gram[count:, count:] += design.T @ (doubt * design)
    return solve(gram, both.T @ target).reshape(2, count, -1)
