"""Theorems 1 to 5: operational maps learned from data, and networks merged by bias shifting."""

from dataclasses import replace
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.system import Network
from tauflow.experiments.back.training import best_of
from tauflow.experiments.results import Results
from tauflow.models.free_run import respond
from tauflow.models.multiple.bias_shifting import extract_mode, merge
from tauflow.models.multiple.maps import ContextMap, OperationalMap
from tauflow.models.multiple.networks import MLP, RecurrentNetwork
from tauflow.models.multiple.pole_zero import PoleZero
from tauflow.models.multiple.selectors import LearnedSelector
from tauflow.plotting import new_figure
from tauflow.training.window_cost import WindowCost

_ROUNDING = 1e-12


def operational_maps(results: Results, iterations: int) -> None:
    """Learn, selector and all, a pole that moves with the power of its last two inputs."""
    x = np.random.default_rng(0).uniform(-1.5, 1.5, 5000)
    y, poles = np.zeros(len(x)), 0.8 - 0.6 * np.convolve(x**2, [0, 0.5, 0.5])
    for t in range(len(x)):
        y[t] = x[t] + poles[t] * y[t - 1]

    def error(*starts: Network) -> float:
        costs = (WindowCost(start, y[:4000], window=50, inputs=x[:4000]) for start in starts)
        return (respond(best_of(costs, iterations), x) - y)[4000:].std() / y.std()

    linear = error(PoleZero([0.0]))
    selectors = [LearnedSelector(2, window=3, width=6, seed=seed) for seed in range(2)]
    filters, network = [PoleZero([0.5]), PoleZero([-0.5])], RecurrentNetwork(8, inputs=2)
    by_weights = error(*(OperationalMap(filters, selector) for selector in selectors))
    by_input = error(*(ContextMap(network, selector) for selector in selectors))
    for claim, found in (
        ("Theorems 1 and 2: a selector that supplies a model's weights", by_weights),
        ("Theorem 3: a selector that supplies one extra input", by_input),
    ):
        results.judge(
            f"{claim} can follow a changing system",
            f"on new data its error is {found:.2%} of the output, against {linear:.0%} for a "
            "fixed pole",
            found < linear / 10,
        )


def _in_mode(network: Network, x: Floats, mode: float) -> Floats:
    return respond(network, np.column_stack([x, np.full(len(x), mode)]), before=[0, mode])


def _worst_gap(network: Network, parts: list[Any], x: Floats) -> float:
    gaps = [_in_mode(network, x, mode) - respond(part, x) for mode, part in enumerate(parts)]
    return np.abs(gaps).max()


def merged_perceptrons(results: Results) -> None:
    rng, x = np.random.default_rng(0), np.linspace(-5, 5, 201)
    parts = [MLP(5, weights=rng.normal(0, 1.5, 15)) for _ in range(3)]
    merged, soft = merge(parts), merge(parts, r=2.0)
    printed = replace(merged)
    printed.layers.readout[:, 5::6] = 0.0  # The paper has no markers.
    for name, network in (("as printed", printed), ("with a marker in each group", merged)):
        gap = _worst_gap(network, parts, x)
        results.judge(
            f"Theorem 4, {name}: one MLP equals each of three",
            f"the largest difference is {gap:.2g}",
            gap < _ROUNDING,
        )

    figure, columns = new_figure(9, 3.8), {"x": x}
    left, right = figure.subplots(1, 2, sharey=True)
    for mode, part in enumerate(parts):
        y = columns[f"merged, v = {mode}"] = _in_mode(merged, x, mode)
        left.plot(x, y, label=f"v = {mode}")
        left.plot(x[::10], respond(part, x[::10]), "k.", markersize=4)
    for v in np.linspace(0, 2, 9):
        y = columns[f"r = 2, v = {v:g}"] = _in_mode(soft, x, v)
        right.plot(x, y, color=(v / 2, 0.3, 1 - v / 2))
    left.set(title="One MLP (lines) and its three parts (dots)", xlabel="x", ylabel="output")
    right.set(title="r = 2: v from 0 (blue) to 2 (red)", xlabel="x")
    left.legend()
    results.picture("bias_shifting", figure, columns)

    def largest_step(network: Network) -> float:
        outputs = [_in_mode(network, x, v) for v in np.linspace(0, 2, 41)]
        return np.abs(np.diff(outputs, axis=0)).max() / np.ptp(outputs)

    gentle, sharp = largest_step(soft), largest_step(merged)
    results.judge(
        "Section 5: a small r gives a continuous multiple model",
        f"a step of 0.05 in v moves the output by at most {gentle:.1%} of its range at r = 2, "
        f"against {sharp:.0%} at the exact r; the modes then no longer equal the parts (off by up "
        f"to {_worst_gap(soft, parts, x):.2g})",
        gentle < 0.05,
    )


def merged_recurrent_networks(results: Results) -> None:
    lags: Any = {"state_lags": 1, "input_lags": 1, "output_lags": 2}
    parts = [RecurrentNetwork(4, seed=seed, **lags) for seed in range(3)]
    merged = merge(parts)
    gap = _worst_gap(merged, parts, np.random.default_rng(0).standard_normal(5000))
    lost = np.abs([extract_mode(merged, i).weights - p.weights for i, p in enumerate(parts)]).max()
    results.judge(
        "Theorem 5, with markers: one recurrent network equals each of three",
        f"the largest difference over 5,000 steps is {gap:.2g}; weights read out again differ by "
        f"{lost:.2g}",
        max(gap, lost) < _ROUNDING,
    )
