"""The paper's two problems, and the choices that it leaves open."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from tauflow import systems
from tauflow.arrays import Floats

WINDOWS = 100  # The paper's S.


class Invariants(NamedTuple):
    """An attractor's first Lyapunov exponent, per unit time, and its Kaplan-Yorke dimension."""

    exponent: float
    dimension: float


@dataclass(frozen=True)
class Problem:
    """One teacher signal. Times are in its own unit, and all are whole numbers of samples."""

    name: str
    equations: Callable[[], systems.Example]
    figure: int  # The number of the figure that shows its attractor.
    dt: float  # Between samples, and the step of integration. The paper states neither.
    duration: float
    delays: tuple[float, ...]
    width: int
    ornn_lag: float
    tdnn_order: int
    tdnn_width: int
    tdnn_step: float
    horizon: float
    reference: Invariants  # From long runs of the equations, as in benchmarks/simulation.py.
    printed_truth: Invariants
    printed_network: Invariants
    printed_iterations: int
    exponent_target: float  # A share of the reference.
    dimension_target: float | None

    def samples(self, time: float) -> int:
        return round(time / self.dt)

    def signal(self, count: int, dt: float, seed: int = 0) -> Floats:
        """Return samples of the equations' first variable."""
        return self.equations().generate(count, dt, seed=seed).reshape(count, -1)[:, 0]

    @property
    def lead(self) -> int:
        """The row of `teacher` at time 0. Those before it are the first window's history."""
        return self.samples(max(self.delays))

    @property
    def middle(self) -> int:
        """The last row of `teacher` that is learned from."""
        return self.lead + self.samples(self.duration)

    @property
    def window(self) -> int:
        return self.samples(self.duration / WINDOWS)


MACKEY_GLASS = Problem(
    "Mackey-Glass",
    systems.mackey_glass,
    figure=4,
    dt=0.1,
    duration=200.0,
    delays=(17.0,),
    width=5,
    ornn_lag=7.5,  # Appendix E swaps the two problems' lags.
    tdnn_order=5,
    tdnn_width=5,
    tdnn_step=4.1,
    horizon=4.1,
    reference=Invariants(0.00513, 2.1326),
    printed_truth=Invariants(0.0052, 2.14),
    printed_network=Invariants(0.0057, 2.15),
    printed_iterations=1068,
    exponent_target=0.04,
    dimension_target=0.01,
)
ROSSLER = Problem(
    "Rössler",
    systems.rossler,  # With a = 0.42, since the paper's 0.4 is periodic.
    figure=5,
    dt=0.04,
    duration=80.0,
    delays=(0.8, 1.6),
    width=8,
    ornn_lag=0.8,
    tdnn_order=4,
    tdnn_width=10,
    tdnn_step=0.52,
    horizon=5.2,
    reference=Invariants(0.0817, 2.0253),
    printed_truth=Invariants(0.089, 2.022),
    printed_network=Invariants(0.072, 2.035),
    printed_iterations=2250,
    exponent_target=0.09,
    dimension_target=None,
)
PROBLEMS = (MACKEY_GLASS, ROSSLER)


@dataclass(frozen=True)
class Effort:
    """How much work a run does."""

    seeds: int
    max_iterations: int  # For the networks whose attractors are measured.
    noise_iterations: int  # For the many networks of Figures 6 and 7.
    noise_levels: tuple[float, ...]  # Shares of the signal's standard deviation, from zero up.
    spectrum_tolerance: float
    sizes: int  # Points in each sweep of Table 1.
    parallel: bool  # Whether there is enough work to repay starting processes.


FULL = Effort(10, 10_000, 5000, (0.0, 0.01, 0.03, 0.1), 0.01, sizes=6, parallel=True)
QUICK = Effort(1, 1000, 200, (0.0, 0.1), 0.03, sizes=2, parallel=False)


class Teacher(NamedTuple):
    """A signal, standardised by the part that is learned from, and how to undo that."""

    values: Floats
    mean: float
    spread: float

    def in_own_units(self, values: Floats) -> Floats:
        return self.mean + self.spread * values


@functools.cache
def teacher(problem: Problem, seed: int) -> Teacher:
    """Return a history, the paper's amount of data, and as much again to test on."""
    count = problem.middle + problem.samples(problem.duration) + 1
    signal = problem.signal(count, problem.dt, seed)
    learned = signal[: problem.middle + 1]
    return Teacher((signal - learned.mean()) / learned.std(), learned.mean(), learned.std())
