"""Who drives whom: `find_links` beside PCMCI and Granger's test, all told the longest lag.

python -m benchmarks.links [random_networks] [nonlinear_peer] [no_links] [rivers] [largest]
"""

import ast
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.stats import mannwhitneyu

import tauflow
from benchmarks import networks
from benchmarks.common import on_each_core, print_table
from benchmarks.peers.causal import granger, pcmci
from benchmarks.plants import MEASURED
from benchmarks.series import SYSTEMS, mackey_glass, with_noise
from benchmarks.speed import Bench

LONGEST = networks.LONGEST
SIZES = (5, 300, 12), (10, 1000, 5), (20, 3000, 1)  # Signals, samples and networks.
FIRST_SEED = 2000  # Lower ones served in development.


def between(found):
    return [f.link for f in found.findings if f.directed and f.link.source != f.link.target]


def tally(pairs, truth):
    return [len(pairs & truth), len(pairs - truth), len(truth - pairs)]


def f1(right, false, missed, *_):
    return 2 * right / (2 * right + false + missed)


def compared(kind, size, samples, seed):
    """Return each method's right, false and missed links and its time, and tauflow's lags."""
    values, links = networks.network(kind, size, samples, seed)
    lags, start = {link[:2]: link[2] for link in links}, time.process_time()
    found = between(tauflow.find_links(values, max_delay=LONGEST + 1))
    rows = [[*tally({link[:2] for link in found}, set(lags)), time.process_time() - start]]
    for peer in (pcmci, granger):
        start = time.process_time()
        pairs = {*map(tuple, np.argwhere(peer(values, LONGEST + 1)[1] < 0.05).tolist())}
        rows.append([*tally(pairs, set(lags)), time.process_time() - start])
    return rows, [abs(k.delay - lags[k[:2]]) < 2 * k.error for k in found if k[:2] in lags]


def random_networks():
    rows, times = [], np.zeros((len(SIZES), 3))
    for kind in networks.KINDS:
        jobs = [(kind, *size, FIRST_SEED + k) for *size, count in SIZES for k in range(count)]
        results = iter(on_each_core(compared, jobs, warm_up=(kind, 5, 200, 0)))
        by_size = [[next(results) for _ in range(count)] for *_, count in SIZES]
        totals = np.array([np.sum([own for own, _ in each], axis=0) for each in by_size])
        times += totals[..., 3] / [[count * len(networks.KINDS)] for *_, count in SIZES]
        covered = np.mean([hit for each in by_size for _, own in each for hit in own])
        scores = [f"{f1(*own):.2f} ({own[1]:.0f}, {own[2]:.0f})" for own in totals.sum(axis=0)]
        each_size = " / ".join(f"{f1(*own):.2f}" for own in totals[:, 0])
        rows.append([kind, *scores, each_size, f"{covered:.0%}"])
    headings = ["Networks", "tauflow", "PCMCI", "Granger", "tauflow by size"]
    print_table("F1 (false, missed)", [*headings, "Lags within two standard errors"], rows)
    rows = [
        [f"{size} x {samples:,}", *(f"{seconds:.2g} s" for seconds in own)]
        for (size, samples, _), own in zip(SIZES, times, strict=True)
    ]
    print_table("Processor time", ["Signals x samples", *headings[1:4]], rows)


def against_curves(kind, seed):
    values, links = networks.network(kind, 5, 300, seed)
    truth, start = {link[:2] for link in links}, time.process_time()
    pairs = {*map(tuple, np.argwhere(pcmci(values, LONGEST + 1, curved=True)[1] < 0.05).tolist())}
    peer = [*tally(pairs, truth), time.process_time() - start]
    return compared(kind, 5, 300, seed)[0][0], peer


def nonlinear_peer(count=2):
    rows = []
    for kind in ("nonlinear", "products"):
        totals = np.sum(
            on_each_core(against_curves, [(kind, FIRST_SEED + k) for k in range(count)]), 0
        )
        rows.append([kind, *(f"{f1(*own):.2f}, {own[3] / count:.3g} s" for own in totals)])
    print_table("F1 and time, at 5 x 300", ["Networks", "tauflow", "PCMCI with GPDC"], rows)


def _lagging(noise, pole=0.6):
    return lfilter([1], [1, -pole], noise, axis=0)


def _apart(systems, rng, samples):
    return with_noise(np.hstack([s.sample(samples, int(rng.integers(1e6))) for s in systems]), 0.05)


def _cycles(rng, shape, period):
    return np.sin(2 * np.pi * np.arange(shape[0])[:, None] / period + rng.uniform(0, 7, shape[1]))


UNLINKED = {
    "Autoregressions": lambda rng, shape: _lagging(rng.normal(size=shape), 0.9),
    "Random walks": lambda rng, shape: rng.normal(size=shape).cumsum(axis=0),
    "Heavy tails": lambda rng, shape: _lagging(rng.standard_t(2, shape)),
    "Shared volatility": lambda rng, shape: _lagging(
        rng.normal(size=shape) * np.exp(0.2 * _lagging(rng.normal(size=(shape[0], 1)), 0.97))
    ),
    "Shared shocks": lambda rng, shape: _lagging(
        rng.normal(size=shape) + rng.normal(size=(shape[0], 1))
    ),
    "A shared cycle": lambda rng, shape: (
        _lagging(rng.normal(size=shape)) + 2 * _cycles(rng, shape, rng.uniform(10, 50))
    ),
    "Counts": lambda rng, shape: rng.poisson(np.exp(_lagging(rng.normal(size=shape), 0.8) / 2)),
    "Mackey-Glass": lambda rng, shape: _apart(
        map(mackey_glass, rng.uniform(17, 30, shape[1])), rng, shape[0]
    ),
    "Lorenz, x": lambda rng, shape: _apart([SYSTEMS["Lorenz, x"]] * shape[1], rng, shape[0]),
}


def gets_a_link(kind, samples, seed):
    values = UNLINKED[kind](np.random.default_rng(seed), (samples, 5)).astype(float)
    return bool(between(tauflow.find_links(values)))


def no_links(runs=40):
    jobs = [
        (kind, n, FIRST_SEED + k) for kind in UNLINKED for n in (300, 1500) for k in range(runs)
    ]
    counts = np.reshape(on_each_core(gets_a_link, jobs), (-1, 2, runs)).sum(axis=2)
    rows = [[kind, *own] for kind, own in zip(UNLINKED, counts, strict=True)]
    title = f"Of {runs} sets of five signals with no link, those that get one"
    print_table(title, ["Signals", "300 samples", "1,500 samples"], rows)


def areas(values, truth):
    whole = pd.DataFrame(values).interpolate(limit_direction="both").to_numpy()
    scores = [tauflow.find_links(values, max_delay=LONGEST).scores]
    scores += [-peer(whole, LONGEST)[0] for peer in (pcmci, granger)]
    absent = ~truth & ~np.eye(len(truth), dtype=bool)
    return [mannwhitneyu(s[truth], s[absent])[0] / truth.sum() / absent.sum() for s in scores]


def rivers(count=60):
    flows = pd.read_csv(MEASURED / "river_gauges.csv", index_col=0)
    links = {*map(tuple, pd.read_csv(MEASURED / "river_gauges_links.csv").to_numpy())}
    rng, sets = np.random.default_rng(FIRST_SEED), set()
    while len(sets) < count:
        own = {rng.choice(flows.columns)}
        while len(own) < 5 and (near := sorted({g for k in links if own & {*k} for g in k} - own)):
            own.add(rng.choice(near))
        sets |= {tuple(sorted(own))} if len(own) == 5 else set()
    jobs = [
        (flows[list(own)].to_numpy(), np.array([[(a, b) in links for b in own] for a in own]))
        for own in sorted(sets)
    ]
    means = [f"{area:.2f}" for area in np.mean(on_each_core(areas, jobs), axis=0)]
    title = f"River gauges: area under the ROC curve, over {count} connected sets of five"
    print_table(title, ["tauflow", "PCMCI", "Granger"], [means])


def largest():
    rows, call = [], "str([f.link[:2] for f in tauflow.find_links(y).findings if f.directed])"
    for kind in ("nonlinear", "chaotic equations"):
        values, links = networks.network(kind, 200, 10_000, FIRST_SEED)
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(Path(folder))
            (cost,) = bench.python(call, [{"y": values}])
        pairs = {pair for pair in ast.literal_eval(cost["text"]) if pair[0] != pair[1]}
        rows.append([kind, f"{f1(*tally(pairs, {k[:2] for k in links})):.2f}", bench.cell(cost)])
    print_table("200 signals of 10,000 samples, told nothing", ["Network", "F1", "Cost"], rows)


if __name__ == "__main__":
    for section in (
        random_networks,
        nonlinear_peer,
        no_links,
        *[rivers] * MEASURED.is_dir(),
        largest,
    ):
        if section.__name__ in sys.argv[1:] or not sys.argv[1:]:
            section()
