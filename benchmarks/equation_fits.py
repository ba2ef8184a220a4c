"""Recover Mackey-Glass's constants and delay from noisy samples and wrong first guesses.

python -m benchmarks.equation_fits [RUNS]
"""

import itertools
import sys
import time

import numpy as np

import tauflow
from benchmarks.common import isolated, print_table
from benchmarks.series import mackey_glass, with_noise

TEXT = "x' = a*x(t - tau)/(c + x(t - tau)^n) - b*x"
TRUTH = {"a": 0.2, "b": 0.1, "c": 1.0, "n": 10.0, "tau": 17.0}
SAMPLES, NOISE, OFF = 1000, 0.1, 0.3


def measure(runs):
    """Give each run a series, a noise and a corner of first guesses of its own."""
    truth = np.array(list(TRUTH.values()))
    corners = itertools.cycle(itertools.product([1 - OFF, 1 + OFF], repeat=len(TRUTH)))
    misses, errors, seconds = [], [], []
    for run in range(runs):
        y = with_noise(mackey_glass().sample(SAMPLES, seed=run), NOISE, seed=run)
        guess = tauflow.Equations(TEXT, dict(zip(TRUTH, truth * next(corners), strict=True)))
        start = time.perf_counter()
        model = tauflow.fit(y, dt=1.0, model=guess)
        seconds.append(time.perf_counter() - start)
        misses.append([model.parameters[name] - value for name, value in TRUTH.items()])
        errors.append([model.parameter_errors[name] for name in TRUTH])
    return np.abs(misses) / truth, np.array(errors) / truth, seconds


def main(runs=64):
    misses, errors, seconds = isolated(measure, runs)
    print_table(
        f"Mackey-Glass from {SAMPLES} samples at {NOISE:.0%} noise, in {runs} runs",
        ["Parameter", "Worst error", "RMS error", "Mean standard error", "Within two of them"],
        [
            [
                name,
                f"{miss.max():.2%}",
                f"{np.sqrt(np.mean(miss**2)):.3%}",
                f"{error.mean():.3%}",
                f"{np.mean(miss < 2 * error):.0%}",
            ]
            for name, miss, error in zip(TRUTH, misses.T, errors.T, strict=True)
        ],
    )
    print(f"\nRuns with every parameter within 3 %: {(misses.max(axis=1) < 0.03).sum()} of {runs}")
    print(
        f"Seconds on one core: median {np.median(seconds):.2f}, first {seconds[0]:.2f} (it loads "
        f"the code), longest of the rest {max(seconds[1:], default=0):.2f}; the target is 3"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
