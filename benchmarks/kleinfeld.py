"""A 64-unit Kleinfeld network's cost and gradient against JAX, and the rate of online learning.

Run ``python -m benchmarks.kleinfeld``. Every timing is made in its own process, on one core.
"""

import functools

import numpy as np

import tauflow
from benchmarks.common import against_target, best_time, isolated, milliseconds, print_table

UNITS, DT = 64, 0.1
SPEED_UP, SAMPLES_A_SECOND = 3, 50_000
LAGS = {  # In samples.
    "one for each unit (Eq. 1)": np.random.default_rng(0).integers(10, 31, UNITS),
    "one for all": np.full(UNITS, 10),
}
LAYOUTS = [(100, 20), (256, 50), (1, 2000)]  # Windows and steps. The first is the paper's.


def problem(lags, windows, steps):
    rng = np.random.default_rng(0)
    time = DT * np.arange(lags.max() + 1 + windows * steps)[:, None]
    data = np.sin(time * rng.uniform(0.5, 2, UNITS) + rng.uniform(0, 6, UNITS))
    return tauflow.KleinfeldNetwork(UNITS, DT * lags, per_unit=True), data


def time_tauflow(lags, windows, steps):
    network, data = problem(lags, windows, steps)
    cost = tauflow.WindowCost(network, data, DT, steps, "euler")
    result = np.hstack(cost.value_and_gradient(network.weights))
    return best_time(lambda: cost.value_and_gradient(network.weights)), result


def time_jax(lags, windows, steps, expected):
    """Return the time of the fastest way of writing the cost, having checked every one."""
    from benchmarks.peers.jax_kleinfeld import variants

    network, data = problem(lags, windows, steps)
    times = []
    for function in variants(data, lags, steps, DT):
        np.testing.assert_allclose(function(network.weights), expected, rtol=1e-9, atol=1e-9)
        times.append(best_time(functools.partial(function, network.weights)))
    return min(times)


def online_rate(method, chunk):
    """Return the samples a second that the paper's network learns from, at the paper's step."""
    stream = 0.9 + 0.3 * np.sin(np.arange(20_000) / 80) + 0.1 * np.sin(np.arange(20_000) / 27)
    pieces = stream.tolist() if chunk == 1 else stream.reshape(-1, chunk)
    learner = tauflow.OnlineLearner(tauflow.DelayNetwork([17.0], 5), 0.1, 20, method)
    return len(stream) / best_time(lambda: [learner.feed(piece) for piece in pieces])


def main():
    rows = []
    for name, lags in LAGS.items():
        for windows, steps in LAYOUTS:
            ours, expected = isolated(time_tauflow, lags, windows, steps)
            theirs = isolated(time_jax, lags, windows, steps, expected)
            times = *map(milliseconds, (theirs, ours)), against_target(theirs / ours, SPEED_UP)
            rows.append([name, f"{windows} x {steps}", *times])
    print_table(
        f"Kleinfeld cost and gradient: {UNITS} units, Euler",
        ["Delays", "Windows x steps", "JAX", "tauflow", "Speed-up"],
        rows,
    )
    rows = []
    for method in ("euler", "rk4"):
        for chunk in (1, 1000):
            rate = isolated(online_rate, method, chunk)
            rows.append([method, chunk, f"{rate:,.0f}", against_target(rate / SAMPLES_A_SECOND, 1)])
    print_table(
        "Online learning: the paper's network, windows of 20 samples",
        ["Method", "Samples a call", "Samples a second", f"Against {SAMPLES_A_SECOND:,}"],
        rows,
    )


if __name__ == "__main__":
    main()
