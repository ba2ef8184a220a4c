import numpy as np
import pytest

import tauflow
from tauflow.analysis.along_data import growth_along
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.results.chaos_along_data import chaos_along_data


def henon(rows):
    x = [0.1, 0.1]
    for _ in range(rows + 100):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    return np.array(x[-rows:])


def test_the_exponents_of_an_autoregression_and_its_draws_are_those_of_their_roots():
    network = LagNetwork(1, 0, (), (ColumnTap(0), ColumnTap(0, 1)), 0, weights=[0.7, 0.6, 0.0])
    step, draw = Stepper(network.system, Scheme(), 1), np.array([[0.1, -0.2, 5.0]])
    found = growth_along(step, network.weights, draw, henon(600)[:, None], 3).mean(axis=1)
    roots = [np.roots([1, -0.7, -0.6]), np.roots([1, -0.8, -0.4])]
    assert found == pytest.approx(np.log(np.abs(roots)), abs=1e-6)


def test_a_fitted_model_gives_only_what_its_data_determine():
    y = henon(500) + 0.005 * np.random.default_rng(0).normal(size=500)
    subjects = tauflow.fit(y, effort=0.2).subjects
    found = chaos_along_data(subjects.mixture, subjects.recent, 4, 1.0)
    assert found.chaotic
    assert found.exponents == pytest.approx([0.419], abs=0.05)
