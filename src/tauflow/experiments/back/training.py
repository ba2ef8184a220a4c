"""How the experiments train: from a few random starts, keeping the lowest training cost."""

from collections.abc import Iterable

from tauflow.engine.system import Network
from tauflow.training.optimisers import minimize
from tauflow.training.window_cost import WindowCost


def best_of(costs: Iterable[WindowCost], iterations: int, method: str = "lm") -> Network:
    runs = [(minimize(cost, method=method, max_iterations=iterations), cost) for cost in costs]
    best, cost = min(runs, key=lambda run: run[0].value)
    return cost.trained(best.parameters)
