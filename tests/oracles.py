"""Reference computations that share no code with tauflow."""

import functools

import numpy as np
from scipy.integrate import solve_ivp
from scipy.signal import lfilter


def central_differences(function, point, steps):
    """Differentiate a scalar or array function; the first axis of the result is the argument."""
    steps = np.broadcast_to(steps, point.shape)
    return np.array(
        [
            (function(point + shift) - function(point - shift)) / (2 * step)
            for shift, step in zip(np.diag(steps), steps, strict=True)
        ]
    )


@functools.cache
def _mackey_glass(samples, delay, dt, per_sample, start):
    h, warm_up = dt / per_sample, int(600 / dt) * per_sample
    x, rates = [start], []

    def past(time):
        if time <= 0:
            return start
        i = int(time / h)
        s = time / h - i
        ends = x[i] + s * s * (3 - 2 * s) * (x[i + 1] - x[i])
        return ends + h * s * (1 - s) * ((1 - s) * rates[i] - s * rates[i + 1])

    for n in range(warm_up + samples * per_sample):
        a, b, c = (0.2 * p / (1 + p**10) for p in (past((n + s) * h - delay) for s in (0, 0.5, 1)))
        k1 = a - 0.1 * x[n]
        k2 = b - 0.1 * (x[n] + h / 2 * k1)
        k3 = b - 0.1 * (x[n] + h / 2 * k2)
        k4 = c - 0.1 * (x[n] + h * k3)
        rates.append(k1)
        x.append(x[n] + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4))
    return np.array(x[warm_up::per_sample][:samples])


def mackey_glass(samples, delay=17.0, dt=1.0, start=1.2):
    """Samples on the attractor, by RK4 with a cubic Hermite history."""
    return _mackey_glass(samples, delay, dt, max(1, round(dt / 0.1)), start).copy()


def general_mackey_glass(samples, gain=0.2, kernel=None, dt=1.0, per_sample=10):
    """Samples by Heun's method, with a gain for each sample or a ``kernel(lags)`` of delays."""
    h, warm_up = dt / per_sample, round(500 / dt)
    lags = h * np.arange(round((17 if kernel is None else 60) / h), 0, -1)
    masses = np.eye(1, len(lags))[0] if kernel is None else kernel(lags) / kernel(lags).sum()
    gains = np.pad(np.broadcast_to(gain, samples), (warm_up, 0), "edge").repeat(per_sample)
    x = np.full(len(lags) + 1 + len(gains), 1.2)
    now, after = 1.2, 1.2
    for n, a in enumerate(gains.tolist(), len(lags)):
        before, after = after, float(masses @ x[n + 1 - len(lags) : n + 1])
        first = a * before / (1 + before**10) - 0.1 * now
        second = a * after / (1 + after**10) - 0.1 * (now + h * first)
        x[n + 1] = now = now + h * (first + second) / 2
    return x[len(lags) + warm_up * per_sample :: per_sample][:samples]


def noisy(clean, share, seed=0):
    return clean + share * clean.std(axis=0) * np.random.default_rng(seed).normal(size=clean.shape)


def lorenz(samples, dt=0.025):
    def rate(_, v):
        return [10 * (v[1] - v[0]), v[0] * (28 - v[2]) - v[1], v[0] * v[1] - 8 / 3 * v[2]]

    times = 10 + dt * np.arange(samples)
    return solve_ivp(rate, (0, times[-1]), [1, 1, 20], "DOP853", times, rtol=1e-9).y.T


def dead_time_plant(samples, dead_time, seed=0):
    """Return ``(y, u)`` for ``5 y' = 2 u(t - dead_time) - y`` with held inputs, exactly."""
    u = np.repeat(np.random.default_rng(seed).normal(size=samples), 3)[:samples]
    whole, part = divmod(dead_time, 1)
    late, decay = np.exp(-(1 - part) / 5), np.exp(-1 / 5)
    gains = [0] * (int(whole) + 1) + [2 * (1 - late), 2 * (late - decay)]
    return lfilter(gains, [1, -decay], u), u
