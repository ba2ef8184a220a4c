"""The squared error of many windows and its gradient by the adjoint (TDRL), on several threads."""

import queue
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.checks import as_weights
from tauflow.engine import entry_points
from tauflow.engine.program import CALL_WORK
from tauflow.engine.simd.packs import LANES
from tauflow.engine.stepper import Stepper
from tauflow.threads import thread_map

# A share of about a millisecond repays the start of a thread. Shares depend on the job alone, so
# the sums do not depend on the number of threads.
_WORK_IN_A_SHARE = 2e7
_NO_HISTORY = np.empty((0, 0))  # Tells the kernel to skip the gradient by the history.


class _Share(NamedTuple):
    starts: Ints
    targets: Floats


class SquaredError:
    """Half the sum of squared differences between a stepper's runs and their targets.

    ``targets`` has shape ``(steps, observed, windows)``, with NaN where nothing was measured.
    """

    def __init__(self, stepper: Stepper, series: Floats, starts: Ints, targets: Floats) -> None:
        self.stepper, self._starts = stepper, starts
        *_, self._series, padded = stepper.arguments(
            np.zeros(stepper.system.weights), series, starts
        )
        wanted = np.full((stepper.steps * stepper.observed, len(padded)), np.nan)
        wanted[:, : len(starts)] = targets.reshape(len(wanted), -1)
        blocks = wanted.reshape(len(wanted), -1, LANES).transpose(1, 0, 2).copy()
        calls = stepper.steps * len(stepper.program.operations)
        work = calls * (stepper.parameters + CALL_WORK) * LANES
        size = int(np.ceil(_WORK_IN_A_SHARE / work))
        self._shares = [
            _Share(padded[first * LANES : (first + size) * LANES], blocks[first : first + size])
            for first in range(0, len(blocks), size)
        ]
        self._workspaces: queue.SimpleQueue[tuple[Floats, ...]] = queue.SimpleQueue()

    def value_and_gradient(self, weights: Floats) -> tuple[float, Floats]:
        """Return the error, and its gradient by the stepper's parameters."""
        weights = as_weights(weights, self.stepper.system.weights)

        def evaluate(share: _Share) -> tuple[float, Floats]:
            return self._evaluate(weights, self._series, share, _NO_HISTORY)

        if len(self._shares) == 1:
            return evaluate(self._shares[0])
        return _total(thread_map(evaluate, self._shares))

    def with_history(self, weights: Floats, series: Floats) -> tuple[float, Floats, Floats]:
        """Start from other values of the series, and differentiate by them too.

        Returns the error, and its gradients by the parameters and by what each window loads. The
        last has shape ``(loads, windows)``.
        """
        *_, weights, series, _ = self.stepper.arguments(weights, series, self._starts)
        jobs = [(s, np.empty((len(self.stepper.load_times), len(s.starts)))) for s in self._shares]
        results = thread_map(lambda job: self._evaluate(weights, series, *job), jobs)
        return *_total(results), np.hstack([part for _, part in jobs])[:, : len(self._starts)]

    def _evaluate(
        self, weights: Floats, series: Floats, share: _Share, history: Floats
    ) -> tuple[float, Floats]:
        stepper = self.stepper
        try:
            workspace = self._workspaces.get_nowait()
        except queue.Empty:
            workspace = stepper.adjoint_workspace()
        gradient = np.empty(stepper.parameters)
        value = entry_points.squared_error(
            stepper.program,
            stepper.route,
            weights,
            series,
            *share,
            *workspace,
            history,
            gradient,
        )
        self._workspaces.put(workspace)
        return value, gradient


def _total(results: list[tuple[float, Floats]]) -> tuple[float, Floats]:
    return sum(value for value, _ in results), np.sum([part for _, part in results], axis=0)
