"""Regimes and drift, learned with default settings, beside statsmodels and ruptures."""

import sys
import time

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import mannwhitneyu

import tauflow
from benchmarks.common import print_table
from benchmarks.series import HELD_OUT, SYSTEMS, with_noise
from benchmarks.switching import STEP, mackey_glass, matched, plant, schedule
from benchmarks.tasks import MEASURED

DELAYS = np.array([17.0, 23.0, 30.0])
RUN_LOG_CHANGES = np.array([60, 96, 114, 174, 204, 240, 258, 317])


def _timed_fit(*arguments, **options):
    start = time.perf_counter()
    return tauflow.fit(*arguments, **options), f"{time.perf_counter() - start:.0f} s"


def _listed(values, digits=2):
    return ", ".join(f"{value:.{digits}f}" for value in values) or "none"


def switching():
    from benchmarks.peers.segmenters import markov_regression

    three, two = schedule(6000, 3, 11), schedule(3000, 2, 12)
    response, drive = plant(np.array([3, 8])[two], np.array([1.0, 0.6])[two], 11)
    cases = {
        "Mackey-Glass, delay 17, 23 or 30": (mackey_glass(DELAYS[three], 0.2, 0.02, 11), three),
        "Gain 0.20 or 0.24": (mackey_glass(17, np.array([0.2, 0.24])[two], 0.02, 11), two),
        "Noise 2 or 6 %": (mackey_glass(17 + 0 * two, 0.2, np.array([0.02, 0.06])[two], 11), two),
        "Plant, dead time 6 or 16 and gain 1 or 0.6": (response, two, drive),
    }
    rows = []
    for name, (y, true, *u) in cases.items():
        model, seconds = _timed_fit(y, STEP, *u, regimes="auto")
        right, partners = matched(model.segment(y, *u).labels, true)
        regimes = [model.regimes[k] for k in partners.values()]
        delays = "; ".join(_listed(m.input_delays if u else m.delays) for m in regimes)
        peer = markov_regression(y, true.max() + 1, 17 if true is three else 10, *u)[0]
        count = f"{len(model.regimes)} of {true.max() + 1}"
        rows.append([name, count, f"{right:.1%}", delays, seconds, f"{matched(peer, true)[0]:.1%}"])
    headings = [
        "Series",
        "Regimes",
        "Labels right",
        "Delays",
        "Time",
        "statsmodels, told the count",
    ]
    print_table("Switching series (targets: 97 %, delays within 2 %, 60 s)", headings, rows)


def forecasts(horizon=20):
    """Score later samples, from origins whose regime began 30 rows before and lasts the horizon."""
    three, two = schedule(9000, 3, 13), schedule(6000, 2, 14)
    cases = {
        "Delay 17, 23 or 30": (DELAYS[three], 0.2, three, 6000),
        "Gain 0.20 or 0.24": (17, np.array([0.2, 0.24])[two], two, 3000),
    }
    rows = []
    for name, (delays, gains, true, training) in cases.items():
        clean, y = (mackey_glass(delays, gains, noise, 13) for noise in (0.0, 0.02))
        every = np.arange(training, len(y) - horizon, 25)
        within = np.array([np.ptp(true[k - 30 : k + horizon]) == 0 for k in every])
        ahead, errors, covered = every[:, None] + np.arange(horizon), [], []
        for options in ({"regimes": "auto"}, {}):
            model = tauflow.fit(y[:training], STEP, **options)
            made = [model.forecast(y[:k], horizon) for k in every]
            mean, lower, upper = np.array([[f.mean, f.lower, f.upper] for f in made]).swapaxes(0, 1)
            squares = (mean - clean[ahead]) ** 2 / clean.var()
            errors.append(np.sqrt([squares[within].mean(), squares.mean()]))
            covered.append(f"{((lower <= y[ahead]) & (y[ahead] <= upper)).mean():.0%}")
        inside, overall = np.transpose(errors)
        ratio = f"{inside[0] / inside[1]:.2f}"
        rows.append([name, _listed(inside, 3), ratio, _listed(overall, 3), ", ".join(covered)])
    headings = ["Series", "Error within a regime", "Ratio (target 0.5)", "Error from any origin"]
    title = f"Forecasts of {horizon} steps: with regimes, then with a single regime"
    print_table(title, [*headings, "Cover of the 90 % band"], rows)


def _stationary_series():
    systems = list((SYSTEMS | HELD_OUT).items())
    for seed, (name, system) in enumerate(systems, 100):
        yield name, with_noise(system.sample(1500, seed), (0.0, 0.02, 0.05, 0.1)[seed % 4], seed)
    rng = np.random.default_rng(100)
    yield "White noise", rng.standard_normal(200)
    yield "Heavy-tailed noise", rng.standard_t(3, 1000)
    yield "Slow autoregression", lfilter([1], [1, -0.95], rng.standard_normal(500))
    yield "Resonance", lfilter([1], [1, -1.8, 0.9], rng.standard_normal(1500))
    yield "Sine", with_noise(np.sin(np.arange(1000) / 7), 0.2, 100)
    yield "Counts", rng.poisson(3, 1000)
    yield "Mackey-Glass, delay 17", mackey_glass(np.full(3000, 17), 0.2, 0.02, 100)


def stationary():
    # The count is settled before any regime is fitted, so those fits are kept small.
    quick = {"regimes": "auto", "width": 0, "delays": [], "latent": False, "effort": 0.1}
    counts = {name: len(tauflow.fit(y, **quick).regimes) for name, y in _stationary_series()}
    split = [f"{name} ({count})" for name, count in counts.items() if count > 1]
    rows = [
        ["Stationary series with one regime (target 19)", f"{20 - len(split)} of {len(counts)}"]
    ]
    rows.append(["Those with more", ", ".join(split) or "none"])
    y = lfilter([1], [1, -0.7], np.random.default_rng(0).standard_normal(1_000_000))
    y[500:900] = 0.3
    result = tauflow.fit(y[:1500], regimes="auto").segment(y)
    finite = "yes" if np.isfinite(result.probabilities).all() else "NO"
    rows.append(["Finite probabilities: rows 500 to 900 constant, of a million", finite])
    rows.append(["Changes found there", _listed(result.changes, 0)])
    print_table("No regimes where there are none", ["Check", "Result"], rows)


def drift():
    t, rows = np.linspace(0, 1, 3000), []
    walk = np.random.default_rng(11).standard_normal(len(t)).cumsum()
    for name, gains in (
        ("Ramp from 0.18 to 0.25", 0.18 + 0.07 * t),
        ("Sine, 0.21 ± 0.02", 0.21 + 0.02 * np.sin(6 * np.pi * t)),
        ("Random walk, 0.21 ± 0.015", 0.21 + 0.015 * (walk - walk.mean()) / walk.std()),
    ):
        model, seconds = _timed_fit(mackey_glass(17, gains, 0.02, 11), STEP, regimes="drift")
        correlation = abs(np.corrcoef(model.context, gains)[0, 1])
        rows.append([name, f"{correlation:.4f}", _listed(model.delays), seconds])
    headings = ["Gain", "Correlation with the context (target 0.98)", "Delay (17)", "Time"]
    print_table("Drifting Mackey-Glass", headings, rows)


def _hits(found):
    distances = np.abs(np.subtract.outer(RUN_LOG_CHANGES, found))
    hits = int((distances.min(axis=1, initial=99) <= 5).sum())
    return f"{hits} of 8, {len(found) - hits} extra"


def _area(scores, marks):
    scores, marks = np.concatenate(scores), np.concatenate(marks) == 1
    statistic = mannwhitneyu(scores[marks], scores[~marks]).statistic
    return f"{statistic / (marks.sum() * (~marks).sum()):.3f}"


def measured():
    from benchmarks.peers.segmenters import markov_regression, pelt, window_scores

    def own(data):
        return tauflow.fit(data, regimes="auto").segment(data).changes

    def markov(y):
        return np.flatnonzero(np.diff(markov_regression(y.to_numpy(float), 2, 0)[0])) + 1

    run, nile = (pd.read_csv(MEASURED / f"{name}.csv") for name in ("run_log", "nile"))
    rows = []
    for name, columns in (("pace and distance", ["pace", "distance"]), ("pace", ["pace"])):
        found = own(run[["time_s", *columns]]), markov(run.pace), pelt(run[columns])
        rows.append([f"run_log, {name}", "8 of 8 within 5 rows, 2 extra", *map(_hits, found)])
    found = own(nile), markov(nile.volume), pelt(nile[["volume"]])
    rows.append(["nile", "one change, rows 26 to 30", *(_listed(each, 0) for each in found)])

    table = pd.read_csv(MEASURED / "bee_dance.csv")
    bees = [bee[["x", "y", "angle_change"]].to_numpy() for _, bee in table.groupby("bee")]
    training = [bee[: int(0.6 * len(bee))] for bee in bees]
    model = tauflow.fit(training, regimes="auto")
    turns = [np.concatenate(parts)[:, 2] for parts in (training, bees)]
    joined = markov_regression(turns[0], 3, 1, later=turns[1])[1]
    scores = (
        [result.change_probabilities for result in model.segment(bees)],
        np.split(joined, np.cumsum([len(bee) for bee in bees])[:-1]),
        [window_scores(bee) for bee in bees],
    )
    marks = [bee.change_point.to_numpy() for _, bee in table.groupby("bee")]
    *tested, truth = ([v[int(0.8 * len(v)) :] for v in each] for each in (*scores, marks))
    rows.append(["bee_dance, last 20 %", "area above 0.677", *(_area(s, truth) for s in tested)])
    headings = ["Series", "Target", "tauflow", "statsmodels, told the count", "ruptures"]
    print_table("Measured series", headings, rows)
    print("\nstatsmodels takes one signal: the pace of the run, and the bees' change of angle.")


SECTIONS = {f.__name__: f for f in (switching, forecasts, stationary, drift, measured)}


def main(sections=()):
    if unknown := set(sections) - set(SECTIONS):
        raise SystemExit(f"No section {sorted(unknown)}. Choose from {list(SECTIONS)}.")
    for name in sections or SECTIONS:
        SECTIONS[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
