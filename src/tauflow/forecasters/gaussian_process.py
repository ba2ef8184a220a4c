"""A Gaussian process for the next step, iterated. It suits short records with little noise."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from tauflow.arrays import Floats, Ints, Rng
from tauflow.forecasters.forecaster import Description, Forecaster, Paths
from tauflow.forecasters.innovations import Innovations
from tauflow.forecasters.learner import FEWEST_ROWS, Learner
from tauflow.training.samples import Samples

_ROWS = 600  # The latest. The cost is their cube.
_LEADS = 1000


@dataclass(frozen=True, eq=False)
class GaussianProcess(Learner):
    """Reads ``dimension`` lags that are ``spacing`` apart, with a Gaussian and a linear kernel.

    The ``width`` is in spreads of the coordinates, and the ``noise`` is a share of the variance.
    """

    dimension: int
    spacing: int
    width: float
    noise: float

    def describe(self) -> Description:
        return Description("Gaussian process", local=True, leads=_LEADS)

    def learned(self, samples: Samples) -> _Fitted | None:
        lags, states = self.spacing * np.arange(self.dimension), samples.states
        known = samples.scored(lags[-1]) & ~np.isnan(samples.measured).any(axis=1)
        if len(rows := np.flatnonzero(known)[-_ROWS:]) < FEWEST_ROWS + 2 * self.dimension:
            return None
        pasts = states[rows[:, None] - 1 - lags].reshape(len(rows), -1)
        centre, steps = pasts.mean(axis=0), states[rows] - states[rows - 1]
        # Halfway to white: the lags of a smooth signal differ little, and that little matters.
        values, vectors = np.linalg.eigh((pasts - centre).T @ (pasts - centre) / len(rows))
        values = np.maximum(values, 0) + 1e-9
        turn = vectors * values**-0.25 / (self.width * np.sqrt(np.sqrt(values).sum()))
        points = (pasts - centre) @ turn
        root, failed = lapack.dpotrf(_kernel(points, points) + self.noise * np.eye(len(rows)), True)
        if failed:
            return None
        weights = lapack.dpotrs(root, steps, lower=True)[0]
        left_out = weights / (lapack.dtrtri(root, lower=True)[0] ** 2).sum(axis=0)[:, None]
        return _Fitted(lags, centre, turn, points, weights, Innovations.of(left_out))


def _kernel(points: Floats, others: Floats) -> Floats:
    products = points @ others.T
    exponents = products - (points**2).sum(axis=1)[:, None] / 2 - (others**2).sum(axis=1) / 2
    return np.exp(exponents, out=exponents) + products


@dataclass(frozen=True, eq=False)
class _Fitted(Forecaster):
    lags: Ints
    centre: Floats
    turn: Floats
    points: Floats
    weights: Floats
    innovations: Innovations

    @property
    def needs(self) -> int:
        return int(self.lags[-1]) + 1

    def expected(self, history: Samples, inputs: Floats) -> Floats:
        quiet = np.zeros((inputs.shape[1], history.states.shape[1], len(inputs)))
        return self._run(history, quiet)[:, 0]

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        noise = self.innovations.drawn(inputs.shape[1], len(inputs) * count, rng)
        noise[..., ::count] = 0.0
        paths = self._run(history, noise)
        return Paths(paths, best=paths[:, 0])

    def _run(self, history: Samples, noise: Floats) -> Floats:
        (steps, channels, series), needs, ends = noise.shape, self.needs, history.ends
        paths = np.full((series, needs + steps, channels), np.nan)
        pasts = history.states[ends[:, None] + np.arange(1 - needs, 1)]
        paths[:, :needs] = pasts.repeat(series // len(ends), axis=0)
        for step in range(min(steps, _LEADS)):
            now = needs + step - 1
            points = (paths[:, now - self.lags].reshape(series, -1) - self.centre) @ self.turn
            change = _kernel(points, self.points) @ self.weights
            paths[:, now + 1] = paths[:, now] + change + noise[step].T
        return paths[:, needs:].reshape(len(ends), -1, steps, channels)
