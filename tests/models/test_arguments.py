"""Arguments of the wrong kind get a message that names them, and NumPy's numbers are numbers."""

import numpy as np
import pytest

import tauflow
from tauflow import DelayNetwork, Equations, TauflowError, WindowCost
from tauflow.models.lag_network import ColumnTap, LagNetwork

Y = np.sin(np.arange(60) / 3)
NETWORK = DelayNetwork([2.0])
DECAY = Equations("x' = a - x; x(0) = 1", a=1.0)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: tauflow.free_run("x' = -x", Y, 5), "A str is not a network"),
        (lambda: tauflow.respond(None, Y), "not a network"),
        (lambda: tauflow.OnlineLearner(Y), "not a network"),
        (lambda: tauflow.prediction_error(Y, Y, 5), "not a network"),
        (lambda: WindowCost(tauflow.fit(Y, width=0, effort=0.1), Y), "A fitted model has its own"),
        (lambda: tauflow.free_run(NETWORK, Y, 5, dt="1"), "dt must be a positive number"),
        (lambda: tauflow.free_run(NETWORK, Y, 5, substeps=2.0), "substeps must be a whole"),
        (lambda: DelayNetwork([2.0], seed=-1), "seed must be"),
        (lambda: tauflow.KleinfeldNetwork(2, seed=0.5), "seed must be"),
        (lambda: tauflow.OnlineLearner(NETWORK, memory=None), "memory, which"),
        (lambda: WindowCost(NETWORK, Y, learn_delays=True, max_delay="9"), "max_delay must be"),
        (lambda: tauflow.minimize(NETWORK), "takes a cost"),
        (lambda: tauflow.minimize(WindowCost(NETWORK, Y), max_iterations=None), "max_iterations"),
        (lambda: tauflow.minimize(WindowCost(Equations("x' = -x"), Y)), "no parameters to learn"),
        (lambda: tauflow.embed(Y, 2, [1.0]), "lag must be"),
        (lambda: tauflow.bifurcation_diagram(DECAY, "a", [1, 2], duration=[9.0]), "duration must"),
        (lambda: tauflow.fit(Y, model=DECAY, bounds={"a": np.array(1.0)}), "bounds of a"),
        (lambda: LagNetwork(1, 0, (ColumnTap(0),) * 3000, (), 4000), "weights are over the limit"),
    ],
)
def test_the_wrong_kind_of_argument_is_named(call, words):
    with pytest.raises(TauflowError, match=words):
        call()


def test_numpy_numbers_are_accepted():
    assert DECAY.simulate(times=[1.0], max_steps=np.int64(10_000))[0, 0] == pytest.approx(1.0)
    assert tauflow.merge([tauflow.MLP(width=3)], limit=np.float32(3)).width == 4
    assert tauflow.PowerSelector([1.0], softness=np.int64(1)).modes == 2
