"""Default fits of measured series, beside tuned peers and published results."""

import sys
import time

import numpy as np
import pandas as pd

import tauflow
from benchmarks.common import print_table
from benchmarks.tasks import MEASURED, Task, geometric_mean

# File, signal, input, horizon.
SERIES = (
    ("santafe_a_laser", "intensity", None, 25),
    ("sunspots_monthly", "sunspot_number", None, 48),
    ("nino34_monthly", "sst_anomaly_c", None, 12),
    ("nicholson_blowflies", "adults", None, 10),
    ("measles_england_wales", "cases", None, 26),
    ("gas_furnace", "co2_percent", "gas_rate", 20),
    ("heat_exchanger", "outlet_temp", "flow_rate", 100),
)
# The better peer's score in an earlier run of the same grids, with other random weights.
REFERENCE = (0.316, 0.605, 0.833, 1.163, 0.412, 0.317, 0.050)


def forecasting_task(file, signal, drive, horizon):
    table = pd.read_csv(MEASURED / f"{file}.csv")
    if "culture" in table:
        table = table[table.culture == 4]
    y = table[[signal]].interpolate().to_numpy(float)
    training = 1000 if "laser" in file else int(0.7 * len(y))
    return Task(y, y, training, horizon, inputs=table[[drive]].to_numpy(float) if drive else None)


def forecasts(seeds=3):
    from benchmarks.peers.reservoir import tuned_linear, tuned_reservoir

    rows, ratios, competition = [], [], []
    for series, reference in zip(SERIES, REFERENCE, strict=True):
        task = forecasting_task(*series)
        outcomes = [task.run(seed=seed) for seed in range(seeds)]
        peers, scores = (tuned_reservoir(task), tuned_linear(task)), [o.score for o in outcomes]
        ratios.append(scores[0] / min(*peers, reference))
        cells = [f"{scores[0]:.3f}", f"{min(scores):.3f} to {max(scores):.3f}"]
        cells += [f"{score:.3f}" for score in (*peers, reference)]
        covered, seconds = outcomes[0].covered.mean(), outcomes[0].seconds
        rows.append([series[0], *cells, f"{ratios[-1]:.2f}", f"{covered:.0%}", f"{seconds:.1f} s"])
        if "laser" in series[0]:
            truth = task.truth[1000:1100]
            means = [o.model.forecast(task.seen[:1000], 100).mean for o in outcomes]
            competition = [f"{np.mean((mean - truth) ** 2) / truth.var():.3f}" for mean in means]
    headings = [
        "Series",
        "tauflow",
        f"{seeds} seeds",
        "Reservoir",
        "Linear",
        "Reference",
        "Over the best",
    ]
    print_table("Forecasts of measured series", [*headings, "90 % band covers", "Fit"], rows)
    print(f"\nGeometric mean over the best peer: {geometric_mean(ratios):.2f}.")
    print(f"Santa Fe NMSE on samples 1000 to 1099, by seed: {', '.join(competition)}.")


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


def main(sections=()):
    if not MEASURED.is_dir():
        print(f"Skipped: the measured series are not in {MEASURED}.")
        return
    for section in (forecasts, plants):
        if not sections or section.__name__ in sections:
            section()


if __name__ == "__main__":
    main(sys.argv[1:])
