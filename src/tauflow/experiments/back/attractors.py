"""The closing question of Tokuda, Tokunaga and Aihara (2003): several attractors in one network.

The three teachers have the same mean and spread, so only the shape of a history tells them apart.
"""

import numpy as np
from scipy.spatial import KDTree

from tauflow import systems
from tauflow.arrays import Floats
from tauflow.discovery.embedding import embed
from tauflow.experiments.back.training import best_of
from tauflow.experiments.results import Results
from tauflow.models.delay_network import DelayNetwork
from tauflow.models.free_run import free_run
from tauflow.plotting import new_figure
from tauflow.training.window_cost import WindowCost

_NOISE = 0.1  # Starting slightly off each attractor teaches the network to return to it.
_TRAINING, _STEPS, _HISTORIES = 1500, 10_000, 10


def _teachers() -> dict[str, Floats]:
    chaos = systems.mackey_glass().generate(6000)
    time = np.arange(len(chaos))
    cycles = {f"cycle of period {p}": 2**0.5 * np.sin(2 * np.pi * time / p) for p in (23.3, 13.1)}
    return {"Mackey-Glass": (chaos - chaos.mean()) / chaos.std(), **cycles}


def _distance(run: Floats, teacher: Floats) -> float:
    """Return the mean distance between two sets in delay coordinates, the worse way round."""
    a, b = (embed(series, dimension=4, lag=5) for series in (run, teacher))
    return max(KDTree(a).query(b)[0].mean(), KDTree(b).query(a)[0].mean())


def run(results: Results, iterations: int) -> None:
    rng, teachers = np.random.default_rng(0), _teachers()
    data = [rng.normal(series[:_TRAINING], _NOISE) for series in teachers.values()]
    starts = (DelayNetwork([4.0, 9.0, 17.0], 20, seed) for seed in range(3))
    rough = (best_of([WindowCost(start, data, window=3)], iterations // 2) for start in starts)
    network = best_of((WindowCost(start, data, window=40) for start in rough), iterations // 2)

    figure, columns, distances = new_figure(10, 3.7), {}, []
    for ax, (name, teacher) in zip(figure.subplots(1, 3), teachers.items(), strict=True):
        for end in rng.integers(_TRAINING + 30, len(teacher), _HISTORIES):
            y = free_run(network, rng.normal(teacher[end - 30 : end], _NOISE), _STEPS)[-3000:]
            distances.append(_distance(y, teacher))
        ax.plot(teacher[:-5], teacher[5:], color="0.8", label="teacher")
        ax.plot(y[:-5], y[5:], ".", markersize=1.5, label="network")
        ax.set(title=f"From a history of\n{name}", xlabel="x(t - 5)", ylabel="x(t)")
        columns[name] = y
    figure.legend(handles=figure.axes[0].lines, loc="outside lower center", ncols=2, markerscale=5)
    results.picture("attractors", figure, columns)
    series = list(teachers.values())
    apart = min(_distance(series[i - 1], series[i]) for i in range(len(series)))
    kept = np.less(distances, apart / 10)
    results.judge(
        "One delayed network can hold several attractors, chosen by its history",
        f"{kept.sum()} of {len(kept)} new histories with {_NOISE:.0%} noise are on their own "
        f"attractor after {_STEPS:,} steps: at a median distance of {np.median(distances):.2g}, "
        f"where the teachers lie {apart:.2g} apart",
        kept.all(),
    )
