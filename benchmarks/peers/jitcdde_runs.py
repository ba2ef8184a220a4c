"""Simulations and spectra by JiTCDDE, compiled with its default flags. Nothing here is timed."""

import warnings
from collections.abc import Callable

import numpy as np
from jitcdde import jitcdde, jitcdde_lyap, t, y
from symengine import sin

warnings.filterwarnings(
    "ignore", "The target time is smaller"
)  # Samples come from its interpolant.
RING = 20
BLOCKS = 40


def _blood(past):
    return 0.2 * past / (1 + past**10)


RATES = {
    "Mackey-Glass": [_blood(y(0, t - 17)) - 0.1 * y(0)],
    "Ikeda": [-y(0) + 4 * sin(y(0, t - 3))],
    "Ring of 20": [
        _blood(y(i, t - 17)) - 0.1 * y(i) + 0.005 * (y((i + 1) % RING) - y(i)) for i in range(RING)
    ],
}


def _restart(solver, history: np.ndarray, rtol: float) -> None:
    solver.purge_past()
    solver.constant_past(history)
    solver.set_integration_parameters(
        rtol=rtol,
        atol=rtol / 100,
        first_step=0.01,
        min_step=1e-17,  # The kink at the start needs very short steps at tight tolerances.
        max_step=min(10.0, solver.max_delay),  # Its spectra allow no more than the delay.
    )


def simulator(name: str, history: np.ndarray) -> Callable[[np.ndarray, float], np.ndarray]:
    """Compile a system. The result samples it from three delays on, past the first kinks."""
    solver = jitcdde(RATES[name], verbose=False, automatic_anchor_helpers=True)
    solver.compile_C(simplify=False)

    def simulate(times: np.ndarray, rtol: float) -> np.ndarray:
        _restart(solver, history, rtol)
        solver.step_on_discontinuities(propagations=2)
        return np.array([solver.integrate(time) for time in times.tolist()])

    return simulate


def spectrometer(name: str, history: np.ndarray, n: int) -> Callable[[float, float], tuple]:
    """Compile a system with its tangents. The result gives exponents and standard errors."""
    solver = jitcdde_lyap(RATES[name], n_lyap=n, verbose=False, simplify=False)
    solver.compile_C(simplify=False)
    interval = 5 * float(solver.max_delay)  # Rare enough to cost little.

    def measure(duration: float, rtol: float) -> tuple[np.ndarray, np.ndarray]:
        _restart(solver, history, rtol)
        solver.step_on_discontinuities()
        ends = solver.t + interval * np.arange(1, 11 + int(duration / interval))
        _, rates, spans = zip(*(solver.integrate(end) for end in ends.tolist()), strict=True)
        blocks = np.array_split(np.c_[spans, rates][10:], BLOCKS)
        means = np.array([np.average(block[:, 1:], 0, block[:, 0]) for block in blocks])
        return means.mean(axis=0), means.std(axis=0, ddof=1) / np.sqrt(BLOCKS)

    return measure
