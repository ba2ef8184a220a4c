import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
from gradients import assert_gradients_agree, smooth_series
from oracles import central_differences

from tauflow import KleinfeldNetwork, TauflowError, WindowCost, free_run, minimize
from tauflow.engine.taps import Source


def test_weights_and_hidden_history_are_recovered_from_the_visible_unit():
    truth = KleinfeldNetwork(2, [1.0], seed=3, visible=1, inputs=1)
    truth.weights[2:] *= 4
    past = np.column_stack([np.full(11, 0.3), np.linspace(-1.0, 2.0, 11)])
    u = 2 * smooth_series(311, 3, 0).sum(axis=1)
    y = np.append(past[:, 0], free_run(truth, past, 300, 0.1, "euler", inputs=u))
    guess = truth.with_parameters(truth.weights * np.random.default_rng(0).normal(1, 0.1, 12))
    cost = WindowCost(guess, y, 0.1, 300, "euler", inputs=u)
    best = minimize(cost, tolerance=1e-12, max_iterations=300)
    np.testing.assert_allclose(cost.histories(best.parameters)[0], past, atol=1e-6)
    np.testing.assert_allclose(cost.trained(best.parameters).weights, truth.weights, atol=1e-6)


def test_eliminating_the_histories_gives_the_dense_step():
    network = KleinfeldNetwork(3, [1.0], visible=1)
    cost = WindowCost(network, smooth_series(43, 1, 0), 0.5, 10, "euler")

    def runs(parameters):
        trained = cost.trained(parameters)
        return np.ravel(
            [free_run(trained, h, 10, 0.5, "euler") for h in cost.histories(parameters)]
        )

    jacobian = central_differences(runs, cost.parameters, 1e-6)
    matrix, model = 0.5 * jacobian @ jacobian.T, cost.linearise(cost.parameters)
    damped = matrix + 0.01 * np.diag(matrix.diagonal() + 0.1 * matrix.diagonal().mean())
    np.testing.assert_allclose(
        model.step(0.01)[0], -np.linalg.solve(damped, model.gradient), atol=1e-6
    )


@pytest.mark.parametrize(
    "observed", [((Source.SIGNAL, 1),), ((Source.SIGNAL, 0), (Source.STATE, 2))]
)
def test_emitted_signals_can_be_what_is_measured(observed):
    network = KleinfeldNetwork(3, [1.0])
    system = dataclasses.replace(network.system, observed=observed)
    seen = SimpleNamespace(system=system, weights=network.weights)
    states = free_run(network, np.ones((3, 3)), 60, 0.5, "euler")
    data = np.column_stack([np.tanh(states[:, observed[0][1]] / 2), states[:, 2]])
    hidden = states[:, : 4 - len(observed)]
    exact = WindowCost(seen, data[:, : len(observed)], 0.5, 9, "euler", hidden=hidden)
    assert exact.value(exact.parameters) < 1e-28
    parts = [smooth_series(rows, len(observed), rows) for rows in (40, 25)]
    assert_gradients_agree(WindowCost(seen, parts, 0.5, 9))


def test_mistakes_name_their_cause():
    network = KleinfeldNetwork(3, [1.0], visible=1)
    with pytest.raises(TauflowError, match=r"needs \[\(30, 2\)\]"):
        WindowCost(network, np.ones(30), hidden=np.ones(30))
    with pytest.raises(TauflowError, match="hidden history"):
        WindowCost(network, np.ones(30)).value(network.weights)
