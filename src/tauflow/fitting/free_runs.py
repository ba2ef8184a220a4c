"""Train on ever longer free runs. Long ones alone have many poor minima."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tauflow.models.lag_network import LagNetwork
from tauflow.parallel import parallel_map
from tauflow.training.lag_training import Trained
from tauflow.training.regression import Regression
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

RUNS_IN_A_STRETCH = 4  # A stretch of the record should hold this many runs end to end.
_LONGER = 5  # Each stage's runs are this many times as long as the last's.
_ITERATIONS = 20
_SMALL = 110  # Weights.


class Candidate(NamedTuple):
    fit: Trained
    scaling: Scaling


@dataclass(frozen=True)
class FreeRuns:
    """Runs of up to ``usual`` steps in ``samples``, which are in the user's units.

    A network that integrates never forgets an error, so its runs go on to ``longest``.
    """

    samples: Samples
    usual: int
    longest: int

    def lengthened(self, candidate: Candidate, steps: int) -> Candidate:
        """Go through the stages up to runs of ``steps``, as far as the record allows."""
        for length in _stages(steps):
            candidate = self._next(candidate, length) or candidate
        return candidate

    def limit(self, network: LagNetwork) -> int:
        return self.longest if network.integrates and len(network.weights) < _SMALL else self.usual

    def race(self, racing: Sequence[Candidate]) -> list[Candidate]:
        """Return the results of the last stages. Large models go on only while they lead."""
        stages, results = _stages(self.usual), []
        for length in stages:
            racing = [c for c in parallel_map(lambda c, n=length: self._next(c, n), racing) if c]
            results += racing * (length in stages[-2:])
            if len(racing := sorted(racing, key=_run_error)) > 4:
                # Short runs flatter large networks, and small ones are cheap to keep.
                half = len(racing) // 2
                racing[half:] = [c for c in racing[half:] if len(c.fit.network.weights) < _SMALL]
        unfinished = [c for c in racing if self.limit(c.fit.network) > self.usual]
        return results + parallel_map(lambda c: self.lengthened(c, self.longest), unfinished)

    def _next(self, candidate: Candidate, steps: int) -> Candidate | None:
        fit, scaling = candidate
        if steps <= fit.likelihood.setting.steps:
            return candidate
        rows, samples = RUNS_IN_A_STRETCH * steps, None
        if steps > self.usual and fit.likelihood.samples.position.max() < rows:
            samples = scaling.standardised(self.samples.thinned(2 * rows, 2 * rows))
        longer = fit.over_windows(steps, _ITERATIONS, samples)
        return longer and Candidate(longer, scaling)


def _stages(steps: int) -> list[int]:
    count = round(np.log(steps) / np.log(_LONGER) + 0.4)
    return np.rint(steps ** (np.arange(1, count + 1) / max(count, 1))).astype(int).tolist()


def _run_error(candidate: Candidate) -> float:
    """Return the error at the end of its training runs, in units of the plain signals."""
    likelihood, scaling = candidate.fit.likelihood, candidate.scaling
    assert isinstance(likelihood, Regression)
    spread = likelihood.spread[-1, :, 0]
    return float(np.log(scaling.inverse(spread) - scaling.inverse(-spread)).sum())
