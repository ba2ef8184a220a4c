import numpy as np
import pytest
from gradients import smooth_series
from oracles import general_mackey_glass
from scipy import stats

from tauflow import DelayNetwork, Exponential, Gamma, Step, WindowCost, minimize


@pytest.mark.parametrize(
    ("kind", "truth"),
    [
        (Gamma, stats.gamma(a=(20 / 3) ** 2, scale=9 / 20)),
        (Step, stats.uniform(14.85, 10.3)),
        (Exponential, stats.expon(17.05, 3)),
    ],
)
def test_a_distributed_delay_is_recovered_from_noisy_data(kind, truth):
    y = general_mackey_glass(1000, kernel=truth.pdf)
    y = (y - y.mean()) / y.std() + np.random.default_rng(0).normal(0, 0.01, len(y))
    cost = WindowCost(DelayNetwork([kind(18, 2)], 8), y, 1.0, 10, learn_delays=True, max_delay=70)
    (kernel,) = cost.trained(minimize(cost, max_iterations=30).parameters).delays
    assert kernel.mean == pytest.approx(truth.mean(), rel=0.02)
    assert kernel.width == pytest.approx(truth.std(), rel=0.1)


def test_impossible_kernels_cost_infinity():
    network = DelayNetwork([Gamma(4, 1)])
    cost = WindowCost(network, smooth_series(60, 1, 0), learn_delays=True)
    trials = [(4.2, 1.1), (4, -1), (1, 1.1), (4, 3), (np.nan, 1)]
    values = [cost.value(np.append(network.weights, trial)) for trial in trials]
    assert np.isfinite(values).tolist() == [True, False, False, False, False]


def test_a_moving_delay_never_reads_a_gap():
    y = smooth_series(200, 1, 0)
    y[[60, 133]] = np.nan
    cost = WindowCost(DelayNetwork([10.0]), y, window=2, method="euler", learn_delays=True)
    for delay in (0.5, 7.0, 13.3):
        assert np.isfinite(cost.value(np.append(cost.parameters[:-1], delay)))
