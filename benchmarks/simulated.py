"""Default fits of simulated series. tauflow is told no delay and no noise level."""

import sys
from dataclasses import replace

import numpy as np

import tauflow
from benchmarks.common import print_table
from benchmarks.series import HELD_OUT, SYSTEMS, mackey_glass, with_noise
from benchmarks.tasks import Task, geometric_mean

TEST_SAMPLES = 5000
SEEDS = range(5)


def task_for(system, noise, seed=0, training=3000, **settings):
    truth = system.sample(training + TEST_SAMPLES, seed)
    return Task(with_noise(truth, noise, seed), truth, training, system.horizon, 50, **settings)


def nrmse84(noise, seed=0, training=3000):
    return task_for(mackey_glass(), noise, seed, training, last_lead_only=True)


def spread(values, form=".2g"):
    return f"{np.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def mackey_glass_errors():
    from benchmarks.peers.reservoir import reservoir_score

    rows = []
    for training, noise, target, leak in (
        (3000, 0, 1.5e-5, 0.5),
        (200, 0, 2e-4, 0.5),
        (3000, 0.05, 0.015, 0.3),
    ):
        tasks = [nrmse84(noise, seed, training) for seed in SEEDS]
        outcomes = [task.run() for task in tasks]
        peer = [reservoir_score(task, 1.25, leak, 0.2) for task in tasks]
        misses = [
            abs(o.model.delays - 17).max() if len(o.model.delays) else np.inf for o in outcomes
        ]
        cells = (
            spread([o.score for o in outcomes]),
            f"{target:g}",
            spread(peer),
            f"{max(misses):.1g}",
        )
        rows.append([training, f"{noise:.0%}", *cells, f"{max(o.seconds for o in outcomes):.1f} s"])
    headings = [
        "Samples",
        "Noise",
        "NRMSE84",
        "Target",
        "Reservoir",
        "Worst delay error",
        "Slowest fit",
    ]
    print_table(f"Mackey-Glass: median and range over {len(SEEDS)} series", headings, rows)


def neurobench(offsets=30):
    """Train on ten Lyapunov times and forecast ten more, from offsets half of one apart."""
    y = mackey_glass(dt=197 / 75).sample(1500 + 38 * offsets, substeps=50)[:, 0]
    scores = []
    for first in (np.arange(offsets) * 37.5).astype(int):
        past, truth = y[first : first + 750], y[first + 750 : first + 1500]
        mean = tauflow.fit(past).forecast(past, 750).mean
        scores.append(200 * np.mean(np.abs(mean - truth) / (np.abs(mean) + np.abs(truth))))
    rows = [[f"{np.mean(scores):.2f}", f"{max(scores):.2f}", "6.5", "13.37 and 14.79"]]
    print_table(
        "NeuroBench's protocol", ["sMAPE", "Worst offset", "Target", "Its LSTM and reservoir"], rows
    )


def other_systems():
    from benchmarks.peers.reservoir import tuned_reservoir

    rows, ratios = [], []
    unseen = HELD_OUT.keys() - {"Two delayed neurons", "Chen, x and z"}  # These two set a rule.
    for name, system in (SYSTEMS | HELD_OUT).items():
        task = task_for(system, 0.05)
        outcome, peer = task.run(), tuned_reservoir(task)
        ratios.append(outcome.score / peer)
        delays = (
            ", ".join(f"{d:.3g}" for d in ds) or "none"
            for ds in (sorted(system.delays), outcome.model.delays * system.dt)
        )
        cells = (
            f"{outcome.score:.4f}",
            f"{peer:.4f}",
            f"{ratios[-1]:.2f}",
            *delays,
            f"{outcome.covered.mean():.0%}",
        )
        rows.append([name + " (held out)" * (name in unseen), *cells, f"{outcome.seconds:.1f} s"])
    headings = [
        "System",
        "tauflow",
        "Reservoir",
        "Ratio",
        "True delays",
        "Found",
        "Band covers",
        "Fit",
    ]
    print_table("Other chaotic systems at 5 % noise", headings, rows)
    held_out = geometric_mean(
        [r for r, name in zip(ratios, SYSTEMS | HELD_OUT, strict=True) if name in unseen]
    )
    print(f"\nGeometric mean: {geometric_mean(ratios):.2f}; held out alone: {held_out:.2f}.")


def damaged(task, kind, seed):
    rng, seen = np.random.default_rng(seed), task.seen.copy()
    if kind == "30 % missing, singly":
        seen[rng.random(len(seen)) < 0.3] = np.nan
    elif kind == "30 % missing, in blocks of 20":
        seen[np.repeat(rng.random(len(seen) // 20) < 0.3, 20)] = np.nan
    elif kind == "1 % outliers":
        wild = rng.random(len(seen)) < 0.01
        seen[wild] += 5 * task.truth.std() * rng.standard_normal((wild.sum(), 1))
    return replace(task, seen=seen)


def robustness():
    rows, whole = [], None
    for kind in ("none", "30 % missing, singly", "30 % missing, in blocks of 20", "1 % outliers"):
        tasks = [damaged(nrmse84(0.05, seed), kind, seed) for seed in SEEDS]
        outcomes = [task.run() for task in tasks]
        error = geometric_mean([outcome.score for outcome in outcomes])
        whole = whole or error
        left = [
            (o.model.smooth(t.seen[3000:]) - t.truth[3000:]).std() / (0.05 * t.truth.std())
            for t, o in zip(tasks, outcomes, strict=True)
        ]
        covered = np.ma.concatenate([outcome.covered for outcome in outcomes])
        cover = f"{covered[:, :5].mean():.0%}, {covered[:, -5:].mean():.0%}"
        rows.append([kind, f"{error:.4f}", f"{error / whole:.2f}", f"{np.mean(left):.2f}", cover])
    headings = [
        "Damage",
        "NRMSE84",
        "Growth",
        "Noise left by smooth",
        "Band covers, first and last leads",
    ]
    print_table(f"Damaged Mackey-Glass at 5 % noise, over {len(SEEDS)} series", headings, rows)


def intervals_and_exponents():
    covered, exponents = [], []
    for seed in SEEDS:
        outcome = replace(nrmse84(0.05, seed), horizon=1000).run()
        covered.append(outcome.covered)
        exponents.append(outcome.model.lyapunov(1).exponents[0] / 0.00513 - 1)
    covered = np.ma.concatenate(covered)
    leads = (1, 10), (75, 100), (300, 400), (900, 1000)
    cells = [f"{covered[:, first - 1 : last].mean():.0%}" for first, last in leads]
    headings = [f"Band covers, leads {first} to {last}" for first, last in leads]
    rows = [[*cells, spread(exponents, "+.0%")]]
    print_table("Mackey-Glass at 5 % noise", [*headings, "Error of the first exponent"], rows)


def delays(runs=20):
    rows = []
    for name, system, noise in (
        ("Mackey-Glass, delay 23.37", mackey_glass(23.37), 0.05),
        ("Mackey-Glass, delay 23.37", mackey_glass(23.37), 0.2),
        ("Two delays", SYSTEMS["Two delays"], 0.05),
        *(
            (name, SYSTEMS[name], noise)
            for name in ("Lorenz, x", "Rössler, x")
            for noise in (0, 0.05)
        ),
        ("Lorenz, 3 channels", SYSTEMS["Lorenz, 3 channels"], 0.05),
        ("White noise", None, 1),
    ):
        true, errors, scores = np.array(system.delays if system else ()), [], []
        for seed in range(runs):
            y = np.random.default_rng(seed).standard_normal(3000)
            if system:
                y = with_noise(system.sample(3000, seed), noise, seed)
            found = tauflow.find_delays(y, system.dt if system else 1)
            if len(found.delays) == len(true):
                errors.append(np.abs(found.delays / true - 1).max(initial=0))
                scores += list(np.abs(found.delays - true) < 2 * found.errors)
        cells = (f"{max(errors):.2%}", f"{np.mean(scores):.0%}") if scores else ("", "")
        rows.append([name, f"{noise:.0%}", f"{len(errors)} of {runs}", *cells])
    headings = [
        "Series",
        "Noise",
        "Right number of delays",
        "Worst error",
        "Within two standard errors",
    ]
    print_table("Finding delays in 3,000 samples", headings, rows)


SECTIONS = (
    mackey_glass_errors,
    neurobench,
    other_systems,
    robustness,
    intervals_and_exponents,
    delays,
)


def main(sections=()):
    for section in SECTIONS:
        if not sections or section.__name__ in sections:
            section()


if __name__ == "__main__":
    main(sys.argv[1:])
