"""The three networks of Figures 6 and 7, each with its own view of one signal (Appendix E)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from tauflow.analysis.prediction import prediction_error
from tauflow.arrays import Floats
from tauflow.discovery.embedding import embed
from tauflow.engine.system import Network, System
from tauflow.engine.taps import Source
from tauflow.experiments.tokuda.setting import Problem
from tauflow.models.delay_network import DelayNetwork
from tauflow.models.ornn import ORNN
from tauflow.models.tdnn import TDNN
from tauflow.training.optimisers import Minimum, minimize
from tauflow.training.window_cost import WindowCost

NAMES = ("DRNN", "ORNN", "TDNN")
_ORNN_UNITS, _ORNN_WIDTH = 3, 10


@dataclass(frozen=True)
class _FirstState:
    """A network scored on the signal alone: the ORNN's other states only repeat the past."""

    network: Network

    @property
    def weights(self) -> Floats:
        return self.network.weights

    @property
    def system(self) -> System:
        return replace(self.network.system, observed=((Source.STATE, 0),))

    def with_parameters(self, parameters: Floats) -> Any:
        return _FirstState(self.network.with_parameters(parameters))


@dataclass(frozen=True)
class Contender:
    """An untrained network. Signals given to it are laid out like the problem's teacher."""

    problem: Problem
    start: Network
    reach: int  # Samples of the past that a prediction starts from.
    states: Callable[[Floats], list[Floats]]  # Turns a signal into recordings, (rows, states).
    stride: int = 1  # Samples in one of its steps.

    def learn(self, signal: Floats, max_iterations: int) -> tuple[Network, Minimum]:
        """Train on the first half, by the paper's method."""
        problem = self.problem
        recordings = self.states(signal[problem.lead - self.reach : problem.middle + 1])
        window = max(problem.window // self.stride, 1)
        cost = WindowCost(self.start, recordings, problem.dt * self.stride, window, "euler")
        minimum = minimize(cost, method="bfgs", max_iterations=max_iterations)
        return cost.trained(minimum.parameters), minimum

    def error(self, network: Network, clean: Floats, initial: Floats) -> float:
        """Return Eq. 16 over the second half, for predictions that start from ``initial``."""
        problem = self.problem
        first = problem.middle - self.reach
        return prediction_error(
            _FirstState(network),
            [states[:, 0] for states in self.states(clean[first:])],
            problem.samples(problem.horizon) // self.stride,
            problem.dt * self.stride,
            "euler",
            history=self.states(initial[first:]),
        )


def contenders(problem: Problem, seed: int) -> dict[str, Contender]:
    stride = problem.samples(problem.tdnn_step)
    drnn = Contender(
        problem,
        DelayNetwork(problem.delays, problem.width, seed),
        reach=problem.lead,
        states=lambda signal: [signal[:, None]],
    )
    ornn = Contender(
        problem,
        ORNN(_ORNN_UNITS, _ORNN_WIDTH, seed),
        reach=(_ORNN_UNITS - 1) * problem.samples(problem.ornn_lag),
        states=lambda signal: [embed(signal, _ORNN_UNITS, problem.ornn_lag, problem.dt)],
    )
    tdnn = Contender(
        problem,
        TDNN(problem.tdnn_order, problem.tdnn_width, seed),
        reach=(problem.tdnn_order - 1) * stride,
        stride=stride,
        # Every phase of the thinned signal, so that it sees as many samples as the others.
        states=lambda signal: [signal[phase::stride, None] for phase in range(stride)],
    )
    return dict(zip(NAMES, (drnn, ornn, tdnn), strict=True))
