"""Free simulation of measured plants, beside SysIdentPy and published results."""

import time

import numpy as np
import pandas as pd

import tauflow
from benchmarks.common import print_table
from benchmarks.tasks import MEASURED


def plant(name):
    """Return the training ``(y, u)``, the tests, the samples that set the state, and the unit."""
    table = pd.read_csv(MEASURED / f"{name}.csv")
    pair = table.iloc[:, [-1, -2]].to_numpy(float)
    if name == "silverbox":
        tests = pair[105712:127400], pair[100:40575], pair[100:32100]
        return pair[40650:105712], tests, 50, (1e3, "mV"), "0.30 / 0.60 / 0.26"
    training, test = pair[table.split == "train"], pair[table.split == "test"]
    if name == "emps":
        return training, [test], 20, (1e3, "mm"), "2.64"
    return training, [test], 50, (1.0, "V"), "0.306"


def free_simulation(name, **options):
    training, tests, given, (factor, unit), _ = plant(name)
    start = time.perf_counter()
    model = tauflow.fit(training[:, 0], inputs=training[:, 1], **options)
    seconds, errors = time.perf_counter() - start, []
    for test in tests:
        try:
            mean = model.forecast(test[:given, 0], len(test) - given, test[:, 1]).mean
            errors.append(f"{factor * np.sqrt(np.mean((mean - test[given:, 0]) ** 2)):.3g}")
        except tauflow.DivergenceError:
            errors.append("ran away")
    return model, f"{' / '.join(errors)} {unit}", seconds


def plants(seeds=3):
    from benchmarks.peers.narx import polynomial_narx

    rows = []
    for name in ("silverbox", "cascaded_tanks", "emps"):
        _, errors, seconds = free_simulation(name)
        others = [free_simulation(name, seed=seed)[1] for seed in range(1, seeds)]
        training, tests, given, (factor, _), published = plant(name)
        peer, peer_seconds = polynomial_narx(training, tests, given)
        peer = " / ".join(f"{factor * error:.3g}" for error in peer)
        own = [errors, "; ".join(others), f"{seconds:.0f} s"]
        rows.append([name, *own, published, peer, f"{peer_seconds:.0f} s"])
    headings = ["Plant", "tauflow", "Other seeds", "Fit", "Published black box"]
    headings += ["SysIdentPy", "Its search"]
    print_table("Free simulation of plants (RMS error)", headings, rows)


if __name__ == "__main__":
    if MEASURED.is_dir():
        plants()
    else:
        print(f"Skipped: the measured series are not in {MEASURED}.")
