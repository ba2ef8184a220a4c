"""Time simulation and Lyapunov spectra against JiTCDDE at equal error, and check known spectra.

Run ``python -m benchmarks.simulation``. Each library has a process of its own on one core. Times
are the best of repeated calls, without compilation. JiTCDDE needs a C compiler.
"""

import functools
import os
import subprocess
import sys
import tempfile
from typing import NamedTuple

import numpy as np

from benchmarks.common import against_target, best_time, isolated, milliseconds, print_table
from tauflow import Equations, systems

TARGET, READY_TARGET = 10, 3.0
SAMPLES, EXPONENTS = 100_000, 4
PEER_RTOL, PEER_DEFAULT_RTOL, REFERENCE_RTOL = 1e-8, 1e-5, 1e-13
COMPARED = 300  # The samples over which errors are taken, before chaos has magnified them.
RING = "\n".join(
    f"x{i}' = 0.2*x{i}(t - 17)/(1 + x{i}(t - 17)^10) - 0.1*x{i} + 0.005*(x{(i + 1) % 20} - x{i})"
    for i in range(20)
)


class Case(NamedTuple):
    name: str
    system: Equations
    history: np.ndarray
    delay: float
    dt: float
    duration: float  # Of the peer's spectrum.

    @property
    def times(self) -> np.ndarray:
        return 3 * self.delay + self.dt * np.arange(1, SAMPLES + 1)


CASES = (
    Case("Mackey-Glass", systems.mackey_glass(), np.array([1.2]), 17, 1.0, 1e5),
    Case("Ikeda", systems.ikeda(), np.array([1.0]), 3, 0.1, 2e4),
    Case("Ring of 20", Equations(RING), 0.9 + 0.3 * np.sin(np.arange(20)), 17, 1.0, 2e4),
)

# From long runs of an independent integrator: exponents, then the dimension, and their errors.
KNOWN = {
    "Mackey-Glass, tau = 17": (
        systems.mackey_glass(),
        [0.00513, 0, -0.03870, -0.05277, -0.06951, -0.08585, 2.1326],
        [2e-5, 0, 4e-5, 4e-5, 5e-5, 4e-5, 4e-4],
    ),
    "Mackey-Glass, tau = 30": (
        systems.mackey_glass(tau=30),
        [0.00711, 0.00205, 0, -0.01626, -0.02441, -0.03254, 3.563],
        [5e-5, 5e-5, 0, 5e-5, 5e-5, 5e-5, 5e-3],
    ),
    "Rössler, a = 0.4": (systems.rossler(0.4), [0, -0.05809, -3.12071, 1], [0, 1e-5, 1e-5, 0]),
    "Rössler, a = 0.398": (
        systems.rossler(0.398),
        [0.058, 0, -3.2342, 2.018],
        [1e-4, 0, 1e-4, 1e-4],
    ),
    "Rössler, a = 0.42": (
        systems.rossler(0.42),
        [0.0817, 0, -3.2307, 2.0253],
        [2e-4, 0, 2e-4, 1e-4],
    ),
    "Ikeda": (
        systems.ikeda(),
        [0.1110, 0.0261, 0, -0.1532, -0.2745, -0.3342, 3.894],
        [2e-4, 3e-4, 0, 4e-4, 5e-4, 4e-4, 5e-3],
    ),
}


def peer_simulation(case: Case) -> tuple[float, float, np.ndarray]:
    """Return the time, the error, and the reference, which is the peer's own at a tight setting."""
    from benchmarks.peers.jitcdde_runs import simulator

    simulate, early = simulator(case.name, case.history), case.times[:COMPARED]
    reference = simulate(early, REFERENCE_RTOL)
    error = np.abs(simulate(early, PEER_RTOL) - reference).max()
    return best_time(lambda: simulate(case.times, PEER_RTOL), least=2), error, reference


def own_simulation(case: Case, goal: float, reference: np.ndarray) -> tuple[float, float, float]:
    """Return the time, the error and the tolerance, which is the loosest that meets ``goal``."""
    simulate = functools.partial(case.system.simulate, case.history)
    for rtol in np.geomspace(1e-5, 1e-12, 22):
        error = np.abs(simulate(case.times[:COMPARED], rtol=rtol) - reference).max()
        if error <= goal:
            return best_time(lambda: simulate(case.times, rtol=rtol)), error, rtol  # noqa: B023
    return np.inf, error, rtol


def compare_simulations() -> None:
    rows = []
    for case in CASES:
        seconds, goal, reference = isolated(peer_simulation, case)
        own, error, rtol = isolated(own_simulation, case, goal, reference)
        cells = f"{milliseconds(seconds)}, {goal:.1e}", f"{milliseconds(own)}, {error:.1e}"
        rows.append([case.name, *cells, f"{rtol:.1e}", against_target(seconds / own, TARGET)])
    headings = ["System", "JiTCDDE at rtol 1e-8", "tauflow", "Its rtol", "Speed-up"]
    print_table(f"{SAMPLES:,} samples: time, largest error in the first {COMPARED}", headings, rows)


def peer_spectrum(case: Case, rtol: float) -> tuple[float, np.ndarray, np.ndarray]:
    from benchmarks.peers.jitcdde_runs import spectrometer

    measure, results = spectrometer(case.name, case.history, EXPONENTS), []
    seconds = best_time(lambda: results.append(measure(case.duration, rtol)), least=1)
    return seconds, *results[0]


def own_spectrum(case: Case, goal: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
    """Tighten the tolerance until the first error and the largest are within the peer's.

    The time includes transients and the search for a step.
    """
    for tolerance in np.geomspace(0.2, 0.001, 24):
        measure = functools.partial(
            case.system.lyapunov, EXPONENTS, case.history, tolerance=tolerance
        )
        found = measure()
        if found.errors[0] <= goal[0] and found.errors.max() <= goal.max():
            return best_time(measure, least=2), found.exponents, found.errors
    return np.inf, found.exponents, found.errors


def compare_spectra() -> None:
    rows = []
    for case in CASES:
        for rtol in (PEER_RTOL, PEER_DEFAULT_RTOL):
            theirs = isolated(peer_spectrum, case, rtol)
            ours = isolated(own_spectrum, case, theirs[2])
            cells = [
                f"{milliseconds(seconds)}, {values[0]:.5f} +/- {errors[0]:.5f}"
                for seconds, values, errors in (theirs, ours)
            ]
            ratio = against_target(theirs[0] / ours[0], TARGET)
            rows.append([case.name, f"{case.duration:,.0f}, {rtol:g}", *cells, ratio])
    headings = ["System", "JiTCDDE's duration, rtol", "JiTCDDE", "tauflow", "Speed-up"]
    print_table(f"{EXPONENTS} exponents: time, first exponent", headings, rows)


def check_spectra() -> None:
    rows = []
    for name, (system, values, errors) in KNOWN.items():
        found = system.lyapunov(len(values) - 1)
        combined = np.hypot([*found.errors, found.dimension_error], errors)
        gaps = np.abs(np.r_[found.exponents, found.dimension] - values)
        worst = (gaps[gaps > 0] / combined[gaps > 0]).max()
        exponents = ", ".join(f"{value:.5f}" for value in found.exponents)
        verdict = f"{worst:.1f} ({'meets' if worst <= 3 else 'MISSES'} 3)"
        rows.append([name, exponents, f"{found.dimension:.4f}", verdict])
    headings = ["System", "Exponents", "Dimension", "Largest gap, in combined standard errors"]
    print_table("Spectra at the default settings, against reference values", headings, rows)


def time_first_use() -> None:
    script = "import tauflow; tauflow.systems.mackey_glass().simulate(1.2, [100.0])"

    def run(cache: str) -> None:
        environment = os.environ | {"TAUFLOW_CACHE_DIR": cache}
        subprocess.run(
            [sys.executable, "-c", script], env=environment, check=True, capture_output=True
        )

    with tempfile.TemporaryDirectory() as folder:
        new = best_time(lambda: run(tempfile.mkdtemp(dir=folder)))
        cached = best_time(lambda: run(folder))
    verdict = f"{new:.2f} s ({'meets' if new <= READY_TARGET else 'MISSES'} {READY_TARGET:g} s)"
    title = "From starting Python to a simulation of Mackey-Glass"
    print_table(title, ["New equation", "Cached"], [[verdict, f"{cached:.2f} s"]])


def main() -> None:
    compare_simulations()
    compare_spectra()
    check_spectra()
    time_first_use()


if __name__ == "__main__":
    main()
