"""The hidden Markov chain of the regimes."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy
lazy from scipy.optimize import minimize

from tauflow.arrays import Floats, Ints
from tauflow.engine.compiling import kernel

_LEAST_CHANCE = 1e-12  # Of any switch, so that no evidence is impossible.
_LEAST_SCORE = -300.0  # Nats below a row's best. It keeps products from vanishing.
_ODDS_VARIANCE = 400.0  # The prior on log odds, which keeps them finite if a driver decides alone.
_STICKINESS = 20.0  # The prior: rows spent in a regime, with half a switch out of it.


class Beliefs(NamedTuple):
    """What all the rows together say about each row's regime."""

    probabilities: Floats  # (rows, regimes)
    changes: Floats  # (rows,): the probability that the row's regime differs from the one before
    counts: Floats  # (regimes, regimes): the expected number of each transition
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class Chain:
    """``transitions[j, k]`` is the probability that regime ``j`` is followed by ``k``.

    With a ``gate``, shape ``(2, regimes)``, the log odds of ``k`` move by
    ``gate[0, k] * z + gate[1, k] * z**2``, where ``z`` is the driver on the new row.
    """

    transitions: Floats
    gate: Floats | None = None

    @classmethod
    def counted(cls, counts: Floats) -> Self:
        size = len(counts)
        counts = counts + np.where(np.eye(size), _STICKINESS, 0.5 / max(size - 1, 1))
        return cls(counts / counts.sum(axis=1, keepdims=True))

    @classmethod
    def driven(cls, labels: Ints, driver: Floats, position: Ints, size: int) -> Self:
        """Regress each row's label on the label before it and on the driver."""
        rows = np.flatnonzero(position > 0)
        design = np.hstack([np.eye(size)[labels[rows - 1]], _powers(driver[rows])])
        wanted = np.eye(size)[labels[rows]]

        def cost(flat: Floats) -> tuple[float, Floats]:
            logs = scipy.special.log_softmax(design @ flat.reshape(-1, size), axis=1)
            slope = design.T @ (np.exp(logs) - wanted)
            value = flat @ flat / (2 * _ODDS_VARIANCE) - (logs * wanted).sum()
            return value, flat / _ODDS_VARIANCE + slope.ravel()

        best = minimize(cost, np.zeros((size + 2) * size), jac=True, method="L-BFGS-B").x
        odds, gate = np.split(best.reshape(-1, size), [size])
        return cls(scipy.special.softmax(odds, axis=1), gate)

    def steps(self, driver: Floats | None) -> Floats:
        """Return the transitions into each row, or one matrix for all: ``(rows or 1, j, k)``."""
        steps = self.transitions[None]
        if self.gate is not None and driver is not None:
            steps = scipy.special.softmax(
                np.log(steps + 1e-300) + (_powers(driver) @ self.gate)[:, None], axis=2
            )
        return np.maximum(steps, _LEAST_CHANCE)

    def beliefs(self, scores: Floats, position: Ints, driver: Floats | None = None) -> Beliefs:
        """Run forward and backward over log likelihoods.

        ``scores`` has shape ``(rows, regimes, 2)``: if the regime goes on, and if it just began.
        """
        peaks, (rows, size, _) = scores.max(axis=(1, 2)), scores.shape
        results = np.zeros((rows, size)), np.zeros(rows), np.zeros((size, size))
        likelihoods = np.exp(np.maximum(scores - peaks[:, None, None], _LEAST_SCORE))
        total = _forward_backward(likelihoods, self.steps(driver), position, *results)
        return Beliefs(*results, total + peaks.sum())

    def advanced(self, probabilities: Floats, scores: Floats, driver: Floats | None) -> Floats:
        """Take one more row, with ``scores`` of shape ``(regimes, 2)``, into the probabilities."""
        likelihoods = np.exp(np.maximum(scores - scores.max(), _LEAST_SCORE))
        weights = np.where(np.eye(len(scores)), likelihoods[:, 0], likelihoods[:, 1])
        arrivals = probabilities @ (self.steps(driver)[0] * weights)
        return arrivals / arrivals.sum()

    def futures(
        self, first: Ints, steps: int, driver: Floats | None, rng: np.random.Generator
    ) -> Ints:
        """Draw the regimes that follow those in ``first``. Returns shape ``(paths, steps)``."""
        edges, paths = self.steps(driver).cumsum(axis=2)[..., :-1], len(first)
        regimes = np.empty((paths, steps), dtype=int)
        for t in range(steps):
            # Evenly spread draws give each step nearly its expected number of switches.
            draws = (rng.permutation(paths) + rng.random()) / paths
            first = (draws[:, None] > edges[min(t, len(edges) - 1), first]).sum(axis=1)
            regimes[:, t] = first
        return regimes

    def labels(self, scores: Floats, position: Ints, driver: Floats | None = None) -> Ints:
        """Return the most probable sequence of regimes (Viterbi)."""
        labels = np.empty(len(scores), dtype=np.int64)
        _viterbi(scores, np.log(self.steps(driver)), position, labels)
        return labels


def pin(scores: Floats, known: Ints | None) -> None:
    """Rule out every other regime on the rows whose regime is known. Elsewhere ``known`` is -1."""
    if known is not None:
        scores[(known[:, None] >= 0) & (known[:, None] != np.arange(scores.shape[1]))] = -1e30


def _powers(driver: Floats) -> Floats:
    driver = np.clip(driver, -4, 4)  # Standard deviations. A parabola must not turn far outside.
    return np.column_stack([driver, driver**2])


@kernel
def _forward_backward(
    likelihoods: Floats, steps: Floats, position: Ints, out: Floats, changes: Floats, counts: Floats
) -> float:
    rows, size, _ = likelihoods.shape
    total, arrivals = 0.0, np.zeros((rows, size))
    for t in range(rows):
        step = steps[min(t, len(steps) - 1)]
        for k in range(size):
            for j in range(size):
                if position[t]:
                    arrivals[t, k] += out[t - 1, j] * step[j, k] * likelihoods[t, k, int(j != k)]
                else:
                    arrivals[t, k] = likelihoods[t, k, 0] / size
        mass = arrivals[t].sum()
        for k in range(size):
            out[t, k] = arrivals[t, k] / mass
        total += np.log(mass)
    for t in range(rows - 1, 0, -1):
        step = steps[min(t, len(steps) - 1)]
        for j in range(size if position[t] else 0):
            filtered, out[t - 1, j] = out[t - 1, j], 0.0
            for k in range(size):
                both = filtered * step[j, k] * likelihoods[t, k, int(j != k)] / arrivals[t, k]
                both *= out[t, k]
                out[t - 1, j] += both
                counts[j, k] += both
                changes[t] += both * (j != k)
    return total


@kernel
def _viterbi(scores: Floats, steps: Floats, position: Ints, labels: Ints) -> None:
    rows, size, _ = scores.shape
    best, before = np.full((rows, size), -np.inf), np.zeros((rows, size), dtype=np.int64)
    for t in range(rows):
        step = steps[min(t, len(steps) - 1)]
        for k in range(size):
            for j in range(size):
                value = scores[t, k, 0]
                if position[t]:
                    value = best[t - 1, j] + step[j, k] + scores[t, k, int(j != k)]
                if value > best[t, k]:
                    best[t, k], before[t, k] = value, j
    for t in range(rows - 1, -1, -1):
        last = t == rows - 1 or position[t + 1] == 0
        labels[t] = best[t].argmax() if last else before[t + 1, labels[t + 1]]
