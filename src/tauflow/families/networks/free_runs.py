"""Train on ever longer free runs. Long ones alone have many poor minima."""

import operator
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.models.lag_network import LagNetwork
from tauflow.parallel import parallel_map
from tauflow.training.regression import Regression
from tauflow.training.scaling import View
from tauflow.training.trainer import Trained

SMALL = 110  # Weights. A network with fewer is cheap to train.
_LONGER = 5  # Each stage's runs are this many times as long as the last's.
_ITERATIONS = 20
_HOPELESS = 10  # Times the error of the last model that leads.


class NetworkFit(NamedTuple):
    trained: Trained[LagNetwork]
    view: View

    @property
    def network(self) -> LagNetwork:
        return self.trained.network

    @property
    def last_errors(self) -> Floats:
        """Each standardised channel's error at the end of the runs that it was trained on."""
        assert isinstance(self.trained.likelihood, Regression)
        return self.trained.likelihood.spread[-1, :, 0]

    def over_runs(self, steps: int) -> NetworkFit | None:
        if steps <= self.trained.steps:
            return self
        longer = self.trained.over_runs(steps, _ITERATIONS)
        return self._replace(trained=longer) if longer else None


def lengthened(fit: NetworkFit, steps: int) -> NetworkFit:
    """Go through the stages up to runs of ``steps``, as far as the record allows."""
    for length in _stages(steps):
        fit = fit.over_runs(length) or fit
    return fit


def race(racing: Sequence[NetworkFit], steps: int, kept: int) -> list[NetworkFit]:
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
                if len(c.network.weights) < SMALL and _run_error(c) < hopeless
            ]
    return list(dict.fromkeys(results))


def _stages(steps: int) -> list[int]:
    count = round(np.log(steps) / np.log(_LONGER) + 0.4)
    return np.rint(steps ** (np.arange(1, count + 1) / max(count, 1))).astype(int).tolist()


def _run_error(fit: NetworkFit) -> float:
    """Return the error at the end of its training runs, in units of the plain signals."""
    spread, scaling = fit.last_errors, fit.view.scaling
    return float(np.log(scaling.inverse(spread) - scaling.inverse(-spread)).sum())
