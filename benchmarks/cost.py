"""Time the windowed cost with its gradient, and the paper's fit, against JAX, PyTorch and torchdde.

Run ``python -m benchmarks.cost``. Everything is in float64, and each library has a process of its
own, pinned to one core. Times are the best of repeated calls, without compilation or set-up.
"""

import functools
import itertools
import math
import pkgutil
import statistics
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

import tauflow
from benchmarks import assembly
from benchmarks.common import against_target, best_time, isolated, milliseconds, print_table
from benchmarks.peers.windows import Problem, ValueAndGradient, history_depth
from tauflow.training.optimisers import levenberg_marquardt
from tests.oracles import mackey_glass

DT = 0.1
METHODS = ("euler", "rk4")
ROUNDING = 1e-10
SEEDS = range(8)
TWO_THREAD_TARGET, FIT_TARGET = 1.7, 10
# Imported by name, so that no process loads another's library.
LIBRARIES = {
    "tauflow": "benchmarks.cost:tauflow_variants",
    "JAX": "benchmarks.peers.jax_cost:variants",
    "PyTorch": "benchmarks.peers.torch_cost:loop_variants",
    "torchdde": "benchmarks.peers.torch_cost:torchdde_variants",
}


class Size(NamedTuple):
    windows: int
    steps: int
    width: int
    lags: tuple[int, ...]  # In samples. Those below `steps` read the window's own run.
    target: float

    def __str__(self) -> str:
        return f"{self.windows:,} x {self.steps}, {self.width}, {len(self.lags)}"


SIZES = (
    Size(100, 20, 5, (170,), 10),
    Size(1024, 50, 16, (15, 40, 170), 4),
    Size(4096, 100, 64, (15, 30, 45, 60, 90, 130, 170), 3),
)


class Measurement(NamedTuple):
    seconds: float
    value: float
    gradient: np.ndarray


def make_problem(size: Size, method: str, seed: int = 0) -> Problem:
    samples = history_depth(size.lags, method) + 1 + size.windows * size.steps
    weights = tauflow.DelayNetwork(DT * np.array(size.lags), size.width, seed).weights
    series = mackey_glass(samples, dt=DT)
    return Problem(series, DT, size.steps, size.width, size.lags, method, weights)


def _window_cost(problem: Problem) -> tauflow.WindowCost:
    network = tauflow.DelayNetwork(problem.dt * np.array(problem.lags), problem.width)
    return tauflow.WindowCost(network, problem.series, problem.dt, problem.steps, problem.method)


def tauflow_variants(problem: Problem) -> list[ValueAndGradient]:
    return [_window_cost(problem).value_and_gradient]


def _fastest(library: str, problem: Problem) -> tuple[Measurement, ValueAndGradient]:
    results = []
    for variant in pkgutil.resolve_name(LIBRARIES[library])(problem):
        call = functools.partial(variant, problem.weights)
        value, gradient = call()
        results.append((Measurement(best_time(call), value, gradient), variant))
    return min(results, key=lambda result: result[0].seconds)


def measure(library: str, problems: list[Problem]) -> list[Measurement]:
    return [_fastest(library, problem)[0] for problem in problems]


def _difference(ours: Measurement, theirs: Measurement) -> float:
    gradient = np.abs(theirs.gradient - ours.gradient).max() / np.abs(ours.gradient).max()
    return float(np.max([abs(theirs.value / ours.value - 1), gradient]))


def compare_gradients() -> None:
    cases = list(itertools.product(SIZES, METHODS))
    problems = [make_problem(*case) for case in cases]
    columns = [isolated(measure, library, problems) for library in LIBRARIES]
    rows, notes = [], []
    for (size, method), ours, *peers in zip(cases, *columns, strict=True):
        alike = []
        for library, theirs in zip(list(LIBRARIES)[1:], peers, strict=True):
            difference = _difference(ours, theirs)
            if (library, method) == ("torchdde", "rk4") and difference < 1e-3:
                notes.append(f"{difference:.0e} at {size}")
            elif difference < ROUNDING:
                alike.append(difference)
            else:
                raise SystemExit(f"{library} differs by {difference:.1e} at {size}, {method}.")
        ratio = min(peer.seconds for peer in peers) / ours.seconds
        times = [milliseconds(result.seconds) for result in (ours, *peers)]
        rows.append([size, method, *times, against_target(ratio, size.target), f"{max(alike):.0e}"])
    headings = ["Windows x steps, width, delays", "Method", *LIBRARIES]
    print_table("Cost and gradient", [*headings, "Against the fastest", "Differ by"], rows)
    print(
        "\nThe last column is the largest relative difference from tauflow in value or gradient. "
        "It leaves out torchdde's RK4, which is a different discretisation: its tableau is rounded "
        "to float32, and it reads between steps with a cubic of its own. That differs by "
        f"{'; '.join(notes)}."
    )

    largest = len(METHODS)
    doubled = isolated(measure, "tauflow", problems[-largest:], cores=2)
    rows = []
    for method, one, two in zip(METHODS, columns[0][-largest:], doubled, strict=True):
        ratio = against_target(one.seconds / two.seconds, TWO_THREAD_TARGET)
        rows.append([method, milliseconds(one.seconds), milliseconds(two.seconds), ratio])
    print_table(f"Threads, at {SIZES[-1]}", ["Method", "One", "Two", "Speed-up"], rows)


class Fit(NamedTuple):
    seconds: float
    value: float
    iterations: int


def fit_with_jax(problems: list[Problem]) -> list[Fit]:
    """Run SciPy's BFGS until no entry of the gradient exceeds 1e-4, the paper's rule."""
    _, cost = _fastest("JAX", problems[0])  # The problems differ only in their weights.
    fits = []
    for problem in problems:
        run = functools.partial(minimize, cost, problem.weights, method="BFGS", jac=True, tol=1e-4)
        result = run()
        fits.append(Fit(best_time(run, 0.2), result.fun, result.nit))
    return fits


def fit_with_tauflow(problems: list[Problem], goals: list[float]) -> list[Fit]:
    """Run Levenberg-Marquardt down to each goal. The time is infinite if it is not reached."""
    cost = _window_cost(problems[0])

    def descend(weights: np.ndarray, goal: float) -> tuple[float, int]:
        for iteration, (_, value, _) in enumerate(levenberg_marquardt(cost, weights)):
            if value <= goal or iteration == 10_000:
                break
        return value, iteration

    fits = []
    for problem, goal in zip(problems, goals, strict=True):
        run = functools.partial(descend, problem.weights, goal)
        value, iterations = run()
        fits.append(Fit(best_time(run, 0.2) if value <= goal else math.inf, value, iterations))
    return fits


def compare_fits() -> None:
    problems = [make_problem(SIZES[0], "euler", seed) for seed in SEEDS]
    theirs = isolated(fit_with_jax, problems)
    ours = isolated(fit_with_tauflow, problems, [fit.value for fit in theirs])
    rows, ratios = [], []
    for seed, peer, own in zip(SEEDS, theirs, ours, strict=True):
        ratios.append(peer.seconds / own.seconds)
        cells = [f"{milliseconds(f.seconds)}, {f.iterations}, {f.value:.1e}" for f in (peer, own)]
        rows.append([seed, *cells, f"{ratios[-1]:.2f}x"])
    rows.append(["Median", "", "", against_target(statistics.median(ratios), FIT_TARGET)])
    headings = ["Seed", "JAX and BFGS", "tauflow, to the same cost", "Speed-up"]
    print_table("The paper's Mackey-Glass fit: time, iterations, cost", headings, rows)


def main() -> None:
    compare_gradients()
    compare_fits()
    assembly.main()


if __name__ == "__main__":
    main()
