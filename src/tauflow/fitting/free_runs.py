"""Train on ever longer free runs. Long ones alone have many poor minima."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.parallel import parallel_map
from tauflow.training.lag_training import Trained
from tauflow.training.regression import Regression
from tauflow.training.scaling import Scaling

SMALL = 110  # Weights. A network with fewer is cheap to train.
_LONGER = 5  # Each stage's runs are this many times as long as the last's.
_ITERATIONS = 20
_HOPELESS = 10  # Times the error of the last model that leads.


class Candidate(NamedTuple):
    fit: Trained
    scaling: Scaling

    @property
    def last_errors(self) -> Floats:
        """Each standardised channel's error at the end of the runs that it was trained on."""
        assert isinstance(self.fit.likelihood, Regression)
        return self.fit.likelihood.spread[-1, :, 0]

    def over_runs(self, steps: int) -> "Candidate | None":
        if steps <= self.fit.likelihood.setting.steps:
            return self
        longer = self.fit.over_windows(steps, _ITERATIONS)
        return self._replace(fit=longer) if longer else None


def lengthened(candidate: Candidate, steps: int) -> Candidate:
    """Go through the stages up to runs of ``steps``, as far as the record allows."""
    for length in _stages(steps):
        candidate = candidate.over_runs(length) or candidate
    return candidate


def race(racing: Sequence[Candidate], steps: int, kept: int) -> list[Candidate]:
    """Return the results of the last ``kept`` stages. Large models go on only while they lead."""
    stages, results = _stages(steps), []
    for length in stages:
        longer = parallel_map(operator.methodcaller("over_runs", length), racing)
        racing = sorted(filter(None, longer), key=_run_error)
        results += racing * (length in stages[-kept:])
        if len(racing) > 4:
            # Short runs flatter large networks, and small ones are cheap to keep.
            half = len(racing) // 2
            hopeless = _run_error(racing[half - 1]) + np.log(_HOPELESS) * len(racing[0].last_errors)
            racing[half:] = [
                c
                for c in racing[half:]
                if len(c.fit.network.weights) < SMALL and _run_error(c) < hopeless
            ]
    return list(dict.fromkeys(results))


def _stages(steps: int) -> list[int]:
    count = round(np.log(steps) / np.log(_LONGER) + 0.4)
    return np.rint(steps ** (np.arange(1, count + 1) / max(count, 1))).astype(int).tolist()


def _run_error(candidate: Candidate) -> float:
    """Return the error at the end of its training runs, in units of the plain signals."""
    spread, scaling = candidate.last_errors, candidate.scaling
    return float(np.log(scaling.inverse(spread) - scaling.inverse(-spread)).sum())
