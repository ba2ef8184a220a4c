"""`process_model` on random and measured plants, and the loops that are tuned on it.

python -m benchmarks.dead_times [random_plants] [measured] [loops] [speed]
"""

import itertools
import sys
import time

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.signal import lfilter

import tauflow
from benchmarks import random_plants as plants
from benchmarks.common import on_each_core, print_table
from benchmarks.tasks import MEASURED

FIRST_SEED = 100  # The method was developed on those below.


def drawn(experiment, kind, seed):
    rng = np.random.default_rng(
        [seed, plants.KINDS.index(kind), plants.EXPERIMENTS.index(experiment)]
    )
    plant = plants.plant(kind, rng)
    return plant, *plants.logged(plant, experiment, rng)


def _errors(experiment, kind, seed):
    """A refusal is an infinite error. An integrator's gain does not count: no peer has one."""
    from benchmarks.peers.dead_times import METHODS

    plant, y, u, _ = drawn(experiment, kind, seed)
    try:
        row = tauflow.process_model(y, inputs=u).table().iloc[0]
        own, spreads = row[["dead_time", "gain"]], row[["dead_time_error", "gain_error"]]
    except tauflow.DataError:
        own = spreads = np.full(2, np.nan)
    found = np.array([own, *(method(y, u) for method in METHODS.values())], dtype=float)
    errors = np.abs(found - [plant.dead_time, plant.gain])
    covered = np.where(np.isnan(errors[0]), np.nan, errors[0] < 2 * np.array(spreads, dtype=float))
    errors = np.nan_to_num(errors, nan=np.inf) / [
        1,
        np.nan if plant.integrates else abs(plant.gain),
    ]
    return np.vstack([errors, covered])


def random_plants(runs=10):
    from benchmarks.peers.dead_times import METHODS

    rows, seeds = [], range(FIRST_SEED, FIRST_SEED + runs)
    for experiment in plants.EXPERIMENTS:
        each = np.array(
            on_each_core(_errors, [*itertools.product([experiment], plants.KINDS, seeds)])
        )
        cells = [f"{d:.2f}, {g:.1%}" for d, g in np.nanmedian(each[:, :-1], axis=0)]
        covered = "{:.0%}, {:.0%}".format(*np.nanmean(each[:, -1], axis=0))
        rows.append([experiment, *cells, covered, np.isnan(each[:, -1, 0]).sum()])
    headings = ["Experiment", "tauflow", *METHODS, "Within two errors", "No answer"]
    print_table(
        f"Median errors of the dead time and the gain, of {5 * runs} plants", headings, rows
    )


def measured():
    transit, rows = {"a": 67.4, "b": 142.5, "c": 51.9, "d": 336.6}, []
    pipe, hand = (pd.read_csv(MEASURED / f"{name}.csv") for name in ("pipe", "hand_tracking"))
    cases = [
        (f"Pipe, run {k}", own, "outlet_c", "inlet_c", transit[k]) for k, own in pipe.groupby("run")
    ]
    cases += [
        (f"Hand, trial {k}", own, "cursor_px", "target_px", "0.17 to 0.33")
        for k, own in hand.groupby("trial")
    ]
    for name, table, output, source, expected in cases:
        row = (
            tauflow.process_model(table, time="time_s", signals=output, inputs=source)
            .table()
            .iloc[0]
        )
        rows.append([name, row.form, f"{row.dead_time:.3g}", expected, f"{row.gain:.2f}"])
    print_table("Measured plants", ["Log", "Form", "Dead time, s", "Expected", "Gain"], rows)


def _loop(plant, settings, steps=1500):
    """Return the absolute error after steps in the set point and the load, and the peak."""
    step, none = np.ones(steps), np.zeros(steps)
    size = 1 / abs(plant.gain) / (plant.lag if plant.integrates else 1)
    with np.errstate(all="ignore"):
        following = 1 - plants.closed_loop(plant, settings, step, none, none)[0]
        loaded = plants.closed_loop(plant, settings, none, size * step, none)[0]
        sensed = plants.closed_loop(plant, settings, none, none, np.eye(1, steps)[0])[0]
        stable = np.abs(sensed[-100:]).max() < np.abs(sensed[100:200]).max() + 1e-9
        peak = np.abs(np.fft.rfft(sensed, 4 * steps)).max()
    return (np.abs([following, loaded]).sum(), peak) if stable else (np.inf, np.inf)


def _against_the_truth(experiment, kind, seed):
    plant, y, u, _ = drawn(experiment, kind, seed)
    try:
        tuned = tauflow.process_model(y, inputs=u).tune()
    except tauflow.TauflowError:
        return np.nan

    def cost(logs):
        error, peak = _loop(plant, (np.sign(plant.gain) * np.exp(logs[0]), np.exp(logs[1]), 0))
        return min(np.log(error) + 30 * max(peak - 1.6, 0), 1e9)

    if (error := _loop(plant, (tuned.gain, tuned.integral_time, 0))[0]) == np.inf:
        return error
    start = np.log([abs(tuned.gain), tuned.integral_time])
    best = min(
        minimize(cost, start - [k, 0], method="Nelder-Mead", tol=0.005).fun for k in (0.1, 0.7)
    )
    return error / np.exp(best)


def loops(runs=5):
    jobs = itertools.product(plants.EXPERIMENTS, plants.KINDS, range(FIRST_SEED, FIRST_SEED + runs))
    ratios = np.array(on_each_core(_against_the_truth, [*jobs]))
    tuned = ratios[~np.isnan(ratios)]
    cells = (
        len(tuned),
        np.isfinite(tuned).sum(),
        *(f"{v:.2f}" for v in np.quantile(tuned, [0.5, 0.9], method="higher")),
    )
    headings = ["Plants", "Tuned", "Stable", "Median error over the best", "Ninth decile"]
    print_table("PI loops on the true plant", headings, [[len(ratios), *cells]])


def speed():
    rng, rows = np.random.default_rng(FIRST_SEED), []
    for samples, size in ((100, 1), (1000, 1), (10_000, 1), (100_000, 1), (100_000, 4)):
        u = np.repeat(rng.choice([-1.0, 1.0], (samples // 20, size)), 20, axis=0)
        u[:20] = 0
        pairs = [[plants.plant("second order", rng) for _ in range(size)] for _ in range(size)]
        y = np.transpose(
            [sum(lfilter(*p.filter(), v) for p, v in zip(row, u.T, strict=True)) for row in pairs]
        )
        start = time.perf_counter()
        model = tauflow.process_model(y + 0.1 * rng.standard_normal(y.shape), inputs=u)
        seconds, truth = time.perf_counter() - start, [p.dead_time for row in pairs for p in row]
        worst = (model.table().dead_time - truth).abs().max(skipna=False)
        rows.append([f"{samples:,}", f"{size} x {size}", f"{seconds:.2g} s", f"{worst:.2g}"])
    print_table(
        "Time", ["Samples", "Inputs and outputs", "Time", "Worst dead time's error"], rows[1:]
    )


if __name__ == "__main__":
    for section in (random_plants, *[measured] * MEASURED.is_dir(), loops, speed):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
