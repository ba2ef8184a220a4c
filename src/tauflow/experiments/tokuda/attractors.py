"""Learn each attractor (Figures 3 to 5), and measure the networks' Lyapunov spectra."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tauflow.analysis.lyapunov import lyapunov
from tauflow.arrays import Floats
from tauflow.engine.program import Scheme
from tauflow.engine.system import Network
from tauflow.errors import DivergenceError
from tauflow.experiments.results import Results
from tauflow.experiments.tokuda.setting import Effort, Invariants, Problem, teacher
from tauflow.models.delay_network import DelayNetwork
from tauflow.models.free_run import free_run
from tauflow.parallel import parallel_map
from tauflow.plotting import new_figure
from tauflow.training.optimisers import Minimum, minimize
from tauflow.training.window_cost import WindowCost

_PORTRAIT_LENGTH = 5  # Times the length of the data learned from.


class Training(NamedTuple):
    name: str
    method: str
    optimiser: str
    tolerance: float


PAPER = Training("Euler, BFGS", "euler", "bfgs", 1e-4)
# Its steps land on the floor of the valley, where the paper's rule is met long before the end.
DEFAULT = Training("RK4, Levenberg-Marquardt", "rk4", "lm", 1e-7)
_TRAININGS = (PAPER, DEFAULT)


@dataclass(frozen=True)
class Run:
    """One trained network."""

    problem: Problem
    training: Training
    seed: int
    network: Network
    minimum: Minimum

    @property
    def data(self) -> Floats:
        return teacher(self.problem, self.seed).values[: self.problem.middle + 1]


class Attractor(NamedTuple):
    """What a network does when left alone. The numbers are NaN if it runs away."""

    exponent: float = math.nan
    exponent_error: float = math.nan
    dimension: float = math.nan
    chaotic: bool = False
    spectrum_converged: bool = False


def learn(problem: Problem, training: Training, seed: int, effort: Effort) -> Run:
    """Train Eq. 10 on Eq. 12, until the paper's rule stops it."""
    data = teacher(problem, seed).values[: problem.middle + 1]
    start = DelayNetwork(problem.delays, problem.width, seed)
    cost = WindowCost(start, data, problem.dt, problem.window, training.method)
    _, _, optimiser, tolerance = training
    minimum = minimize(
        cost, method=optimiser, tolerance=tolerance, max_iterations=effort.max_iterations
    )
    return Run(problem, training, seed, cost.trained(minimum.parameters), minimum)


def measure(trained: Run, effort: Effort) -> Attractor:
    # The weights make up for the error of the steps that they were trained with, so those stay.
    scheme = Scheme(trained.problem.dt, trained.training.method)
    try:
        spectrum = lyapunov(
            trained.network, trained.data, n=3, scheme=scheme, tolerance=effort.spectrum_tolerance
        )
    except DivergenceError:
        return Attractor()
    first, error = spectrum.exponents[0], spectrum.errors[0]
    return Attractor(first, error, spectrum.dimension, spectrum.chaotic, spectrum.converged)


def median_misses(attractors: Sequence[Attractor], truth: Invariants) -> Invariants:
    """Return the median relative error of the exponent, and absolute error of the dimension.

    Errors of opposite sign do not cancel, and a network without an attractor counts as the worst.
    """
    misses = [(a.exponent / truth.exponent - 1, a.dimension - truth.dimension) for a in attractors]
    return Invariants(*np.median(np.where(np.isnan(misses), np.inf, np.abs(misses)), axis=0))


def run(
    results: Results, report: Callable[[str], None], problems: Sequence[Problem], effort: Effort
) -> None:
    jobs = list(itertools.product(problems, _TRAININGS, range(effort.seeds)))

    def trial(job: tuple[Problem, Training, int]) -> tuple[Run, Attractor]:
        trained = learn(*job, effort)
        return trained, measure(trained, effort)

    def done(count: int) -> None:
        report(f"Figures 3 to 5: {count} of {len(jobs)} networks trained")

    trials = iter(parallel_map(trial, jobs, processes=effort.parallel, done=done))
    rows = []
    everything: list[Run] = []
    for problem in problems:
        shown = []
        for training in _TRAININGS:
            runs, attractors = zip(*itertools.islice(trials, effort.seeds), strict=True)
            if training is PAPER:
                _judge_paper(results, runs, attractors)
            _judge_target(results, problem, training, attractors)
            rows += [_row(*pair) for pair in zip(runs, attractors, strict=True)]
            shown.append(runs[0])
            everything.extend(runs)
        _draw_portraits(results, problem, shown)
    results.table("spectra", rows)
    _draw_learning(results, problems, everything)


def _labels(trained: Run) -> dict[str, object]:
    return {"system": trained.problem.name, "training": trained.training.name, "seed": trained.seed}


def _row(trained: Run, attractor: Attractor) -> dict[str, object]:
    minimum = trained.minimum
    learning = {"iterations": minimum.iterations, "met_rule": minimum.converged}
    return _labels(trained) | learning | {"cost": minimum.value} | attractor._asdict()


def _judge_paper(results: Results, runs: Sequence[Run], attractors: Sequence[Attractor]) -> None:
    problem, counts = runs[0].problem, [trained.minimum.iterations for trained in runs]
    chaotic = sum(attractor.chaotic for attractor in attractors)
    results.judge(
        f"Figures 3 and {problem.figure}: the network learns {problem.name}'s chaos, in the paper "
        f"after {problem.printed_iterations} iterations",
        f"{chaotic} of {len(runs)} are chaotic; {sum(r.minimum.converged for r in runs)} met the "
        f"stopping rule; {min(counts)} to {max(counts)} iterations, median {np.median(counts):.0f}",
        chaotic > len(runs) / 2,
    )
    network, truth = problem.printed_network, problem.printed_truth
    printed = median_misses([Attractor(network.exponent, dimension=network.dimension)], truth)
    misses = median_misses(attractors, problem.reference)
    results.judge(
        f"{problem.name}: the network's first exponent is right to {printed.exponent:.0%}",
        f"the median error is {misses.exponent:.1%}",
        misses.exponent <= printed.exponent,
    )
    results.judge(
        f"{problem.name}: the network's dimension is right to {printed.dimension:.3f}",
        f"the median error is {misses.dimension:.4f}",
        misses.dimension <= printed.dimension,
    )


def _judge_target(
    results: Results, problem: Problem, training: Training, attractors: Sequence[Attractor]
) -> None:
    truth, misses = problem.reference, median_misses(attractors, problem.reference)
    target = f"first exponent within {problem.exponent_target:.0%} of {truth.exponent}"
    if problem.dimension_target:
        target += f", dimension within {problem.dimension_target} of {truth.dimension}"
    results.judge(
        f"tauflow's target for {problem.name} ({training.name}): {target}",
        f"median errors {misses.exponent:.1%} and {misses.dimension:.4f}; "
        f"{sum(attractor.chaotic for attractor in attractors)} of {len(attractors)} are chaotic",
        misses.exponent <= problem.exponent_target
        and misses.dimension <= (problem.dimension_target or math.inf),
    )


def _draw_learning(results: Results, problems: Sequence[Problem], runs: list[Run]) -> None:
    figure = new_figure(10)
    figure.suptitle("Figure 3. The cost during learning, one line for each seed")
    panels = dict(zip(problems, figure.subplots(1, len(problems)), strict=True))
    rows = []
    for trained in runs:
        history, colour = trained.minimum.history, f"C{_TRAININGS.index(trained.training)}"
        label = None if trained.seed else trained.training.name
        panels[trained.problem].plot(history, color=colour, linewidth=0.8, label=label)
        rows += [_labels(trained) | {"iteration": i, "cost": e} for i, e in enumerate(history)]
    for problem, ax in panels.items():
        ax.set(title=problem.name, xlabel="iteration", ylabel="cost E", yscale="log")
        ax.set_xscale("symlog", linthresh=1, linscale=0.3)
        ax.set_xlim(left=0)
        ax.legend(loc="lower left")
    results.picture("figure3", figure, rows)


def _draw_portraits(results: Results, problem: Problem, runs: list[Run]) -> None:
    count = _PORTRAIT_LENGTH * problem.samples(problem.duration)
    curves = {"equations": problem.signal(count, problem.dt)}
    for trained in runs:
        # The first half is left out, so that the picture shows the network's own attractor.
        method = trained.training.method
        free = free_run(trained.network, trained.data, 2 * count, problem.dt, method)
        curves[trained.training.name] = teacher(problem, trained.seed).in_own_units(free[count:])
    figure, delay = new_figure(12, 4.4), problem.delays[0]
    figure.suptitle(f"Figure {problem.figure}. {problem.name}, and the networks of the first seed")
    panels = figure.subplots(1, len(curves), sharex=True, sharey=True)
    lag = problem.samples(delay)
    for ax, (name, curve) in zip(panels, curves.items(), strict=True):
        ax.plot(curve[lag:], curve[:-lag], linewidth=0.4)
        ax.set(title=name, xlabel="x(t)", ylabel=f"x(t - {delay:g})")
    time = np.round(np.arange(count) * problem.dt, 9)
    results.picture(f"figure{problem.figure}", figure, {"time": time, **curves})
