"""The teacher signals' own spectra, and the choice of delays (Figure 2)."""

import numpy as np

from tauflow import systems
from tauflow.discovery.correlation import MaximalCorrelation, maximal_correlation
from tauflow.discovery.embedding import autocorrelation_zero, false_neighbours
from tauflow.engine.program import Scheme
from tauflow.experiments.results import Results
from tauflow.experiments.tokuda.setting import MACKEY_GLASS, ROSSLER, Effort, Problem, teacher
from tauflow.plotting import new_figure

_COARSE_STEP = 0.025


def run(results: Results, effort: Effort) -> None:
    _judge_spectra(results, effort)
    _scan_delays(results)
    _judge_embedding(results)


def _judge_spectra(results: Results, effort: Effort) -> None:
    tolerance = effort.spectrum_tolerance
    for label, equations, printed in (
        ("Mackey-Glass", systems.mackey_glass(), MACKEY_GLASS.printed_truth),
        ("Rössler with a = 0.4", systems.rossler(a=0.4), ROSSLER.printed_truth),
    ):
        spectrum = equations.lyapunov(n=3, tolerance=tolerance)
        exponent, dimension = spectrum.exponents[0], spectrum.dimension
        measured = f"{exponent:.5f} +/- {spectrum.errors[0]:.1g} and {dimension:.3f}"
        if not spectrum.chaotic:
            coarse = equations.lyapunov(
                1, scheme=Scheme(_COARSE_STEP, "euler"), tolerance=tolerance
            )
            measured += (
                f": a cycle, though Euler steps of {_COARSE_STEP} give {coarse.exponents[0]:.3f}. "
                "The runs below use a = 0.42, which is chaotic"
            )
        results.judge(
            f"{label} has a first exponent of {printed.exponent} and a dimension of "
            f"{printed.dimension}",
            measured,
            abs(exponent / printed.exponent - 1) < 0.05
            and abs(dimension - printed.dimension) < 0.01,
        )


def _scan(problem: Problem, shortest: float, longest: float) -> MaximalCorrelation:
    signal = teacher(problem, 0).values[problem.lead : problem.middle + 1]
    lags = np.arange(problem.samples(shortest), problem.samples(longest) + 1)
    return maximal_correlation(signal, problem.dt, np.round(lags * problem.dt, 9))


def _scan_delays(results: Results) -> None:
    scan, control = _scan(MACKEY_GLASS, 4, 20), _scan(ROSSLER, 0.4, 8)
    figure = new_figure()
    scan.plot(figure.subplots()).set_title("Figure 2. Maximal correlation of Mackey-Glass")
    columns = {"delay": scan.delays, "maximal_correlation": scan.correlation}
    results.picture("figure2", figure, columns)
    gap, control_gap = 1 - scan.correlation.max(), 1 - control.correlation.max()
    results.judge(
        "Figure 2: the maximal correlation of Mackey-Glass reaches about 1 at the delay, 17",
        f"the peak is at {scan.best:g}, where 1 - R = {gap:.1g}",
        abs(scan.best - MACKEY_GLASS.delays[0]) < MACKEY_GLASS.dt / 2 and gap < 0.01,
    )
    results.judge(
        "No delay stands out like that for Rössler",
        f"1 - R is at least {control_gap:.1g} for delays from 0.4 to 8",
        control_gap > 10 * gap,
    )


def _judge_embedding(results: Results) -> None:
    dt, lag = 0.2, ROSSLER.delays[0]
    signal = ROSSLER.signal(10_000, dt)
    zero = autocorrelation_zero(signal, dt)
    results.judge(
        f"Rössler's autocorrelation first crosses zero at the lag used, {lag}",
        f"it crosses at {zero:.2f}",
        abs(zero - lag) < dt,
    )
    dimension = false_neighbours(signal, dt, lag, max_dimension=4).dimension
    results.judge(
        "False neighbours give Rössler an embedding dimension of 3",
        f"they give {dimension}",
        dimension == 3,
    )
