"""Fit wide records: twenty channels, or ten inputs.

    python -m benchmarks.many_channels ring|rings|separate|inputs [SAMPLES] [COLUMNS]

The data are made here by Euler steps and a filter, which share no code with tauflow.
"""

import sys
import time

import numpy as np
from scipy.signal import lfilter

import tauflow


def rings(
    samples: int, channels: int, size: int, noise: float = 0.02
) -> tuple[np.ndarray, set[tuple[int, int, int]]]:
    """Return Mackey-Glass units in shuffled rings of ``size`` with noise, and their links."""
    rng, fine, settling = np.random.default_rng(0), 20, 500
    order = rng.permutation(channels).reshape(-1, size)
    sources = np.empty(channels, dtype=int)
    sources[order] = np.roll(order, 1, axis=1)
    delays = rng.integers(17, 31, channels)
    x = np.tile(rng.uniform(0.5, 1.3, channels), ((samples + settling) * fine, 1))
    for t in range(31 * fine, len(x) - 1):
        past = x[t - delays * fine, sources]
        x[t + 1] = x[t] + (0.2 * past / (1 + past**10) - 0.1 * x[t]) / fine
    x = x[settling * fine :: fine]
    links = set(zip(sources.tolist(), range(channels), delays.tolist(), strict=True))
    return x + noise * x.std(axis=0) * rng.standard_normal(x.shape), links


def plant(samples: int, inputs: int) -> tuple[np.ndarray, np.ndarray, set[tuple[int, int, int]]]:
    """Return a first-order plant's output, its inputs (half of them idle), and their links."""
    rng = np.random.default_rng(0)
    u = lfilter([0.6], [1, -0.8], rng.standard_normal((samples, inputs)), axis=0)
    delays = rng.integers(2, 30, inputs // 2).tolist()
    drive = sum(np.roll(np.tanh(u[:, k]), delay + 1) for k, delay in enumerate(delays))
    y = lfilter([0.2], [1, -0.8], drive) + 0.02 * rng.standard_normal(samples)
    return y[:, None], u, {(k + 1, 0, delay) for k, delay in enumerate(delays)}


def main(case: str, samples: int = 10_000, columns: int = 0) -> None:
    u = None
    if case == "inputs":
        y, u, links = plant(samples + 1000, columns or 10)
    else:
        size, noise = {"ring": (columns or 20, 0.05), "rings": (4, 0.02), "separate": (1, 0.02)}[
            case
        ]
        y, links = rings(samples + 1000, columns or 20, size, noise)
    wall, cpu = time.perf_counter(), time.process_time()
    model = tauflow.fit(y[:samples], inputs=None if u is None else u[:samples], progress=True)
    print(f"{time.perf_counter() - wall:.0f} s; {time.process_time() - cpu:.0f} s of this process")
    found = model.discovery.links
    hits = sum(
        any((c.source, c.target) == link[:2] and abs(c.delay - link[2]) <= 1 for c in found)
        for link in links
    )
    print(f"{hits} of {len(links)} links found within a sample, and {len(found) - hits} others")
    print(model.backtest(y, 50, u, start=samples, origins=20).scores)


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
