import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from oracles import mackey_glass

from tauflow import DelayNetwork, DivergenceError, WindowCost, minimize
from tauflow.training.optimisers import Quadratic

MATRIX = np.random.default_rng(0).normal(size=(12, 5))
TARGET = np.arange(12.0)


def value_and_gradient(x):
    residuals = MATRIX @ x - TARGET
    with np.errstate(over="ignore"):
        return residuals @ residuals / 2, MATRIX.T @ residuals


BOWL = SimpleNamespace(
    parameters=np.zeros(5),
    value=lambda x: value_and_gradient(x)[0],
    value_and_gradient=value_and_gradient,
    linearise=lambda x: Quadratic(*value_and_gradient(x), MATRIX.T @ MATRIX),
)


@pytest.mark.parametrize(("method", "most"), [("lm", 5), ("bfgs", 15), ("steepest", 3000)])
def test_least_squares_solution_is_found(method, most):
    best = minimize(BOWL, method=method, tolerance=1e-6)
    assert best.converged
    assert best.iterations <= most
    np.testing.assert_allclose(best.parameters, np.linalg.lstsq(MATRIX, TARGET)[0], atol=1e-5)


def test_running_out_of_iterations_is_not_convergence():
    best = minimize(BOWL, method="steepest", max_iterations=3)
    assert (best.converged, best.iterations) == (False, 3)


def test_too_large_a_rate_is_reported():
    with pytest.raises(DivergenceError, match="smaller rate"):
        minimize(BOWL, method="steepest", rate=10.0)


@pytest.mark.parametrize("method", ["lm", "bfgs"])
def test_the_papers_task_meets_the_papers_stopping_rule(method):
    cost = WindowCost(DelayNetwork([17.0], 5), mackey_glass(2171, dt=0.1), 0.1, 20, "euler")
    best = minimize(cost, method=method)
    assert best.converged
    assert best.value < 5e-4
    assert np.all(np.diff(best.history) <= 0)


def test_a_delay_between_samples_is_learned():
    y = mackey_glass(600, delay=17.4)
    cost = WindowCost(DelayNetwork([16.5], 8), (y - y.mean()) / y.std(), 1, 2, learn_delays=True)
    assert minimize(cost, tolerance=1e-6, max_iterations=200).parameters[-1] == pytest.approx(
        17.4, abs=0.01
    )


def test_a_failed_line_search_is_silent_and_leaves_other_threads_their_filters():
    seen = []

    def watched(x):
        seen.append(warnings.filters)
        return value_and_gradient(x)

    best = minimize(SimpleNamespace(value_and_gradient=watched), np.zeros(5), "bfgs", tolerance=0)
    assert not best.converged  # It ended when no search could go on.
    assert all(filters is warnings.filters for filters in seen)


def test_bfgs_stops_where_the_gradient_is_exactly_zero():
    flat = SimpleNamespace(value_and_gradient=lambda x: (1.0, np.zeros(2)))
    assert minimize(flat, np.zeros(2), "bfgs", tolerance=0).iterations == 0
