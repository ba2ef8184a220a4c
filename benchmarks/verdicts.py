"""How often default fits are called chaotic: ``python -m benchmarks.verdicts [--seeds 10]``."""

import argparse
from collections import Counter
from collections.abc import Callable

import numpy as np
from scipy.signal import lfilter

import tauflow
from benchmarks.common import print_table
from tauflow import systems
from tauflow.arrays import Floats

FIRST_SEED = 100  # The method was developed on those below.
VERDICTS = ("chaotic", "not chaotic", "cannot tell")
LINEAR: dict[str, Callable[[Floats], Floats]] = {
    "White noise": lambda shocks: shocks,
    "AR(1)": lambda shocks: lfilter([1], [1, -0.9], shocks),
    "AR(2)": lambda shocks: lfilter([1], [1, -1.6, 0.9], shocks),
    "Random walk": np.cumsum,
    "Noisy sine": lambda shocks: np.sin(0.31 * np.arange(len(shocks))) + 0.2 * shocks,
}
# Each with its step and its true first exponent.
NONLINEAR = {
    "Mackey-Glass": (systems.mackey_glass(), 1.0, 0.00513),
    "Mackey-Glass, delay 12 (a cycle)": (systems.mackey_glass(tau=12), 1.0, 0.0),
    "Rössler": (systems.rossler(), 0.25, 0.0817),
}


def row(name: str, series: list[Floats], dt: float = 1.0, truth: float = 0.0) -> list[object]:
    counts: Counter[str] = Counter()
    misses, covered = [], 0
    for seed, y in enumerate(series):
        spectrum = tauflow.fit(y, dt=dt, seed=seed).lyapunov(1)
        counts[spectrum.verdict] += 1
        misses.append(abs(spectrum.exponents[0] - truth))
        covered += misses[-1] <= 2 * spectrum.errors[0]
    scores = ["", ""]
    if truth:
        scores = [f"{np.median(misses) / truth:.1%}, {max(misses) / truth:.1%}", str(covered)]
    return [name, *(counts[verdict] for verdict in VERDICTS), *scores]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().seeds)
    shocks = [np.random.default_rng(seed).standard_normal(500) for seed in seeds]
    headings = ["Series", *VERDICTS, "Exponent's error: median, worst", "Within two errors"]
    linear = (row(name, list(map(make, shocks))) for name, make in LINEAR.items())
    print_table("Linear series of 500 samples", headings, linear)
    nonlinear = (
        row(name, [system.generate(1500, dt, noise=0.05, seed=seed) for seed in seeds], dt, truth)
        for name, (system, dt, truth) in NONLINEAR.items()
    )
    print_table("1,500 samples at 5 % noise", headings, nonlinear)


if __name__ == "__main__":
    main()
