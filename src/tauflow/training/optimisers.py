"""Levenberg-Marquardt, and the two optimisers of Tokuda, Tokunaga and Aihara (2003)."""

import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from scipy.linalg import lapack
lazy from scipy.optimize import line_search

from tauflow import plotting
from tauflow.arrays import Floats
from tauflow.checks import check_at_least, check_positive, check_second_order
from tauflow.display import Tabulated
from tauflow.errors import DivergenceError, TauflowError

_CRAWL = 100  # Iterations that gain under 1 %.
_LEAST_DAMPING, _MOST_DAMPING = 1e-18, 1e10  # Beyond these, steps change only by rounding.


def _damping_scale(diagonal: Floats, damping: float) -> Floats:
    """Return what damping adds to the diagonal of a Gauss-Newton matrix."""
    # Marquardt's scaling makes the step independent of units. Its floor keeps a saturated unit,
    # which has almost no curvature, from being thrown far away.
    return damping * (diagonal + 0.1 * (diagonal.sum() / len(diagonal)))


@dataclass(frozen=True)
class Quadratic:
    """A Gauss-Newton model with a dense matrix.

    ``bend(step)``, if given, is ``J.T`` times the part of the residuals at ``step`` that the model
    misses. Steps then follow curved valleys (geodesic acceleration; Transtrum and Sethna 2012).
    Each is bent up to ``corrections`` times, for as long as that converges.
    """

    value: float
    gradient: Floats
    curvature: Floats
    bend: Callable[[Floats], Floats] | None = None
    corrections: int = 1

    def step(self, damping: float) -> tuple[Floats, float] | None:
        """Return the damped step and the fall that it predicts, or None if there is none."""
        scale = _damping_scale(self.curvature.diagonal(), damping)
        factor, step, failed = lapack.dposv(self.curvature + np.diag(scale), -self.gradient)
        if failed:
            return None
        predicted = step @ (scale * step - self.gradient) / 2
        if self.bend is None:
            return step, predicted
        straight, change = step, np.abs(step).max()
        for _ in range(self.corrections):
            bent = straight - lapack.dpotrs(factor, self.bend(step))[0]
            previous, change = change, np.abs(bent - step).max()
            if not change < previous:
                break
            step = bent
        return step, predicted


@dataclass(frozen=True)
class ArrowQuadratic:
    """A Gauss-Newton model whose windows share some parameters, and each have some of their own.

    Eliminating each window's own keeps the work linear in the number of windows.
    """

    value: float
    gradient: Floats
    shared: Floats  # (shared, shared)
    mixed: Floats  # (windows, own, shared)
    own: Floats  # (windows, own, own)

    def step(self, damping: float) -> tuple[Floats, float] | None:
        count, (windows, size, _) = len(self.shared), self.own.shape
        own_diagonal = self.own.diagonal(axis1=1, axis2=2).ravel()
        scale = _damping_scale(np.concatenate([self.shared.diagonal(), own_diagonal]), damping)
        own = self.own + scale[count:].reshape(windows, size, 1) * np.eye(size)
        right = np.concatenate([self.mixed, self.gradient[count:].reshape(windows, size, 1)], 2)
        try:
            solved = np.linalg.solve(own, right).reshape(-1, count + 1)
            eliminated = self.mixed.reshape(-1, count).T @ solved
            shared = np.linalg.solve(
                self.shared + np.diag(scale[:count]) - eliminated[:, :-1],
                eliminated[:, -1] - self.gradient[:count],
            )
        except np.linalg.LinAlgError:
            return None
        step = np.concatenate([shared, -solved @ np.append(shared, 1.0)])
        return np.asarray(step, float), float(step @ (scale * step - self.gradient)) / 2


class LeastSquares(Protocol):
    def value(self, parameters: Floats) -> float: ...

    def linearise(self, parameters: Floats) -> Quadratic | ArrowQuadratic: ...


@dataclass(frozen=True, repr=False)
class Minimum(Tabulated):
    """Where an optimiser stopped.

    Attributes
    ----------
    parameters : ndarray
    value : float
    converged : bool
        Whether the gradient fell below the tolerance.
    history : ndarray
        The cost at the start and after each iteration.
    """

    parameters: Floats
    value: float
    converged: bool
    history: Floats

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    def columns(self) -> dict[str, Any]:
        return {"iteration": np.arange(len(self.history)), "cost": self.history}

    def __repr__(self) -> str:
        return (
            f"{'Converged' if self.converged else 'Not converged'} after {self.iterations} "
            f"iterations: the cost went from {self.history[0]:.4g} to {self.value:.4g}."
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the cost against the iteration."""
        ax = plotting.axes(ax)
        ax.plot(self.history)
        scale = "log" if (self.history > 0).all() else "linear"
        ax.set(xlabel="iteration", ylabel="cost", yscale=scale)
        return ax


Iterate = tuple[Floats, float, Floats]  # The parameters, the cost and its gradient.


def minimize(
    cost: Any,
    start: Floats | None = None,
    method: str = "lm",
    *,
    tolerance: float = 1e-4,
    max_iterations: int = 10_000,
    rate: float = 1e-2,
) -> Minimum:
    """Minimise a cost until no entry of its gradient exceeds ``tolerance``, the paper's rule.

    Levenberg-Marquardt also stops once a hundred iterations have gained less than 1 %.

    Parameters
    ----------
    cost : WindowCost
    start : ndarray, optional
        By default ``cost.parameters``.
    method : {"lm", "bfgs", "steepest"}
        Levenberg-Marquardt; self-scaling BFGS (Eq. 13); steepest descent (Eq. 4).
    tolerance : float
    max_iterations : int
    rate : float
        The learning rate of steepest descent.

    Returns
    -------
    Minimum

    Examples
    --------
    >>> from tauflow import DelayNetwork, WindowCost
    >>> network = DelayNetwork(delays=[1.5], width=3)
    >>> best = minimize(WindowCost(network, np.sin(np.arange(200) / 10), dt=0.1))
    >>> best.converged, best.value < 1e-4
    (True, True)
    >>> trained = network.with_parameters(best.parameters)
    """
    if not hasattr(cost, "parameters") and start is None:
        raise TauflowError(
            f"minimize takes a cost such as WindowCost(network, y), not a {type(cost).__name__}."
        )
    start = np.array(cost.parameters if start is None else start, dtype=np.float64)
    if not start.size:
        raise TauflowError(
            "The cost has no parameters to learn. Name a constant in the equations, or pass "
            "learn_delays=True to WindowCost."
        )
    methods = {  # Generators, which do nothing until they are asked.
        "lm": levenberg_marquardt(cost, start),
        "bfgs": self_scaling_bfgs(cost, start),
        "steepest": steepest_descent(cost, start, rate),
    }
    check_at_least(tolerance, "tolerance", 0)
    check_at_least(max_iterations, "max_iterations", 0)
    if method not in tuple(methods):
        raise TauflowError(f"method must be one of {', '.join(methods)}, not {method!r}.")
    history: list[float] = []
    for iterate in methods[method]:
        parameters, value, gradient = iterate
        if not np.isfinite(value):
            remedy = "a smaller rate" if history else "smaller weights, or shorter windows"
            raise DivergenceError(
                f"The cost is {value} after {len(history)} iterations. Try {remedy}."
            )
        history.append(value)
        converged = bool(np.abs(gradient).max() < tolerance)
        # In a flat valley Levenberg-Marquardt can crawl for ever without meeting the rule.
        crawling = method == "lm" and len(history) > _CRAWL and value > 0.99 * history[-_CRAWL]
        if converged or crawling or len(history) > max_iterations:
            break
    return Minimum(parameters, float(value), converged, np.array(history))


def levenberg_marquardt(cost: LeastSquares, parameters: Floats) -> Iterator[Iterate]:
    """Yield the start and each improvement, until none is found. Damping follows Nielsen (1999)."""
    damping = 1e-3
    while True:
        model = cost.linearise(parameters)
        yield parameters, model.value, model.gradient
        growth = 2.0
        while True:
            step, predicted = model.step(damping) or (None, 0.0)
            if step is not None and predicted > 0:
                gain = (model.value - cost.value(parameters + step)) / predicted
                if gain > 0:
                    break
            damping, growth = damping * growth, 2 * growth
            if damping > _MOST_DAMPING:
                return
        parameters = parameters + step
        damping = max(damping * max(1 / 5, 1 - (2 * min(gain, 1.0) - 1) ** 3), _LEAST_DAMPING)


def self_scaling_bfgs(cost: Any, parameters: Floats) -> Iterator[Iterate]:
    """Yield the iterates of BFGS with Oren and Luenberger's scaling and a Wolfe line search."""
    check_second_order(len(parameters))
    # A failed search is handled below. The filter stays, since `catch_warnings` would swap the
    # filters of every thread, and it matches only what SciPy lays at this module's door.
    warnings.filterwarnings("ignore", "The line search", RuntimeWarning, re.escape(__name__))
    latest: dict[bytes, tuple[float, Floats]] = {}

    def evaluate(point: Floats) -> tuple[float, Floats]:
        if (key := point.tobytes()) not in latest:
            value, gradient = cost.value_and_gradient(point)
            latest.clear()
            latest[key] = (np.inf if np.isnan(value) else value), gradient
        return latest[key]

    functions = lambda x: evaluate(x)[0], lambda x: evaluate(x)[1]
    value, gradient = evaluate(parameters)
    inverse = None
    yield parameters, value, gradient
    while gradient.any():
        direction = -gradient / np.linalg.norm(gradient) if inverse is None else -inverse @ gradient
        with np.errstate(all="ignore"):
            length, *_ = line_search(*functions, parameters, direction, gradient, value, maxiter=30)
        if length is None:
            if inverse is None:
                return
            inverse = None
            continue
        step, previous = length * direction, gradient
        parameters = parameters + step
        value, gradient = evaluate(parameters)
        yield parameters, value, gradient
        change = gradient - previous
        if (curvature := step @ change) > 0:
            inverse = np.eye(len(step)) if inverse is None else inverse
            # s'Bs / s'y. The other Oren-Luenberger factor, s'y / y'Hy, stalls on these costs.
            scaling = -length * (step @ previous) / curvature
            pulled = inverse @ change / curvature
            cross, own = np.outer(step, pulled), np.outer(step, step) / curvature
            inverse = scaling * (inverse - cross - cross.T + (change @ pulled) * own) + own


def steepest_descent(cost: Any, parameters: Floats, rate: float) -> Iterator[Iterate]:
    """Yield the iterates of ``parameters -= rate * gradient``."""
    check_positive(rate, "rate")
    while True:
        value, gradient = cost.value_and_gradient(parameters)
        yield parameters, value, gradient
        parameters = parameters - rate * gradient
