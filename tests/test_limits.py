import tracemalloc

import numpy as np
import pytest

import tauflow

Y = np.random.default_rng(0).standard_normal(200)
HUGE = 10**10
REQUESTS = {
    "width": lambda: tauflow.fit(Y, width=HUGE),
    "delay": lambda: tauflow.fit(Y, delays=[HUGE]),
    "delays": lambda: tauflow.fit(Y, delays=np.linspace(1, 30, 5000)),
    "gap": lambda: tauflow.fit(Y, time=np.r_[np.arange(199.0), HUGE]),
    "backtest": lambda: tauflow.backtest(Y, HUGE),
    "samples": lambda: tauflow.systems.lorenz().generate(HUGE),
    "window": lambda: tauflow.WindowCost(tauflow.ORNN(1), Y, window=HUGE),
    "delay network": lambda: tauflow.DelayNetwork(np.arange(1.0, 1000), 4096, channels=1000),
    "tdnn": lambda: tauflow.TDNN(10_000, 4096, channels=1000),
    "kleinfeld": lambda: tauflow.KleinfeldNetwork(2048, np.arange(1.0, 1000)),
    "selector": lambda: tauflow.LearnedSelector(256, window=10_000, width=4096),
    "free run": lambda: tauflow.free_run(tauflow.ORNN(256), np.ones((3, 256)), 10**7),
    "simulation": lambda: tauflow.simulate(tauflow.ORNN(1000), 0.0, np.arange(3e5)),
    "gauss-newton": lambda: tauflow.minimize(tauflow.WindowCost(tauflow.TDNN(30, 1000), Y)),
    "bfgs": lambda: tauflow.minimize(tauflow.WindowCost(tauflow.TDNN(30, 1000), Y), method="bfgs"),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_past_a_limit_is_refused_before_memory_is_taken(name):
    tracemalloc.start()
    try:
        with pytest.raises(tauflow.TauflowError, match=r"limit|whole number|at most|steps of"):
            REQUESTS[name]()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 200e6  # Leaves room for imports. Each request would take 300 MB or far more.
