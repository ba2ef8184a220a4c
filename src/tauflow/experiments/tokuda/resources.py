"""Table 1: the memory and time of one gradient, by RTRL and by TDRL."""

import itertools
import timeit
import tracemalloc
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tauflow.arrays import Floats
from tauflow.engine.program import Scheme
from tauflow.engine.squared_error import SquaredError
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.experiments.results import Results
from tauflow.experiments.tokuda.setting import Effort
from tauflow.models.delay_network import DelayNetwork
from tauflow.models.ornn import ORNN
from tauflow.plotting import new_figure

_UNITS, _WINDOWS, _DT = 3, 16, 0.1
# The delay and the window are those of the Mackey-Glass runs, in steps: the paper's J1 and J2.
_BASE = {"width": 10, "delay": 170, "window": 20}
# For each sweep: the column that it is drawn against, that axis's label, and its values.
_SWEEPS = {
    "width": ("weights", "weights K", (5, 10, 20, 40, 80, 160)),
    "delay": ("delay", "steps in the delay, J1", (10, 40, 170, 640, 2560, 10240)),
    "window": ("window", "steps in a window, J2", (5, 20, 80, 160, 320, 640)),
}
_PROPORTIONAL, _FLAT = 0.8, 0.2  # Bounds on the power with which a quantity grows.

Gradient = Callable[[], Floats]


def gradient_function(network: Network, algorithm: str, steps: int) -> Gradient:
    """Return the gradient of the squared error over some windows of random data.

    `WindowCost` is bypassed because its RTRL also builds a Gauss-Newton matrix.
    """
    stepper, rng = Stepper(network.system, Scheme(_DT, "euler"), steps), np.random.default_rng(0)
    series = rng.standard_normal((stepper.depth + _WINDOWS, _UNITS))
    starts = stepper.depth + np.arange(_WINDOWS)
    targets = rng.standard_normal((steps, _UNITS, _WINDOWS))
    if algorithm == "TDRL":
        error = SquaredError(stepper, series, starts, targets)
        return lambda: error.value_and_gradient(network.weights)[1]

    def by_sensitivities() -> Floats:
        values, tangents = stepper.sensitivities(network.weights, series, starts)
        return tangents.reshape(len(tangents), -1) @ (values - targets).ravel()

    return by_sensitivities


def _measure(name: str, algorithm: str, width: int, delay: int, window: int) -> dict[str, Any]:
    network: Network = ORNN(_UNITS, width)
    if name == "DRNN":
        network = DelayNetwork([delay * _DT], width, channels=_UNITS)
    seconds = min(timeit.repeat(gradient_function(network, algorithm, window), number=1, repeat=12))
    # A new function has yet to allocate its workspace, and nothing is left to compile.
    gradient = gradient_function(network, algorithm, window)
    tracemalloc.start()
    try:
        gradient()
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    return {"weights": len(network.weights), "bytes": peak, "seconds": seconds}


def run(results: Results, effort: Effort) -> None:
    rows = []
    for sweep, (*_, values) in _SWEEPS.items():
        cases = itertools.product(("DRNN", "ORNN"), ("RTRL", "TDRL"), values[: effort.sizes])
        for name, algorithm, value in cases:
            sizes = _BASE | {sweep: value}
            labels = {"sweep": sweep, "network": name, "algorithm": algorithm}
            rows.append(labels | sizes | _measure(name, algorithm, **sizes))
    table = pd.DataFrame(rows)
    _draw(results, table)
    _judge(results, table)


def _draw(results: Results, table: pd.DataFrame) -> None:
    figure = new_figure(12, 7)
    figure.suptitle(f"Table 1. One gradient over {_WINDOWS} windows, with N = {_UNITS} units")
    grid = figure.subplots(2, len(_SWEEPS), sharex="col", sharey="row")
    for panels, (sweep, (column, label, _)) in zip(grid.T, _SWEEPS.items(), strict=True):
        swept = table[table.sweep == sweep]
        for (name, algorithm), part in swept.groupby(["network", "algorithm"]):
            style = ("C0" if algorithm == "RTRL" else "C1") + ("s-" if name == "DRNN" else "x:")
            for ax, quantity in zip(panels, ("bytes", "seconds"), strict=True):
                ax.loglog(part[column], part[quantity], style, label=f"{name}, {algorithm}")
        panels[1].set_xlabel(label)
    grid[0, 0].set_ylabel("peak memory, bytes")
    grid[1, 0].set_ylabel("time, seconds")
    grid[0, 0].legend()
    results.picture("table1", figure, table.to_dict("list"))


def _judge(results: Results, table: pd.DataFrame) -> None:
    curves = table.groupby(["network", "algorithm", "sweep"])

    def powers(name: str, algorithm: str) -> tuple[list[float], str]:
        """Return how memory grows with K, J1 and J2, between each sweep's last two points."""
        found = []
        for sweep, (column, *_) in _SWEEPS.items():
            ends = curves.get_group((name, algorithm, sweep))[[column, "bytes"]].to_numpy()[-2:]
            run, rise = np.log(ends[1] / ends[0])
            found.append(rise / run)
        return found, "it grows as K^{:z.2f}, J1^{:z.2f} and J2^{:z.2f}".format(*found)

    (weights, delay, _), text = powers("DRNN", "RTRL")
    claim = "Table 1: the DRNN's RTRL takes memory in proportion to the weights and to the delay"
    results.judge(claim, text, min(weights, delay) > _PROPORTIONAL)
    (weights, _, window), text = powers("ORNN", "RTRL")
    claim = "Table 1: the ORNN's RTRL takes memory in proportion to the weights alone"
    results.judge(claim, text, weights > _PROPORTIONAL and window < _FLAT)
    (weights, delay, window), text = powers("DRNN", "TDRL")
    claim = "Table 1: the DRNN's TDRL takes memory in proportion to the window alone"
    results.judge(claim, text, window > _PROPORTIONAL and max(weights, delay) < _FLAT)

    at_base = table[(table[list(_BASE)] == pd.Series(_BASE)).all(axis=1)]
    base = at_base.groupby(["network", "algorithm"])[["bytes", "seconds"]].min()

    def ratios(first: tuple[str, str], second: tuple[str, str]) -> tuple[float, float, str]:
        memory, time = base.loc[first] / base.loc[second]
        return memory, time, f"{memory:.1f} times the memory and {time:.1f} times the time"

    memory, time, text = ratios(("DRNN", "RTRL"), ("DRNN", "TDRL"))
    results.judge("For the DRNN, RTRL costs much more than TDRL", text, min(memory, time) > 2)
    memory, time, text = ratios(("DRNN", "RTRL"), ("ORNN", "RTRL"))
    results.judge("RTRL costs much more for the DRNN than the ORNN", text, min(memory, time) > 2)
    memory, _, text = ratios(("DRNN", "TDRL"), ("ORNN", "TDRL"))
    results.judge("TDRL takes about as much memory for the DRNN as the ORNN", text, memory < 2)
