"""Simulated series for the benchmarks, from an integrator that shares no code with tauflow."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba import njit, types


@dataclass(frozen=True)
class Chaotic:
    """``rate(x, past, out)`` sees ``past[k] = x(t - delays[k])``.

    ``horizon`` is about half a Lyapunov time, in samples.
    """

    rate: Callable
    start: tuple[float, ...]
    dt: float
    horizon: int
    delays: tuple[float, ...] = ()
    observed: tuple[int, ...] = (0,)

    def sample(self, count, seed=0, substeps=20):
        """Return ``(count, channels)`` samples on the attractor."""
        rng = np.random.default_rng(seed)
        start = np.array(self.start) * (1 + 0.05 * rng.standard_normal(len(self.start)))
        skipped = 1000 + int(10 * max(self.delays, default=0) / self.dt)
        steps = (skipped + count) * substeps
        x = _integrate(self.rate, start, np.array(self.delays, float), self.dt / substeps, steps)
        return x[skipped * substeps :: substeps][:count, list(self.observed)]


def _integrate(rate, start, delays, h, steps):
    return _runge_kutta(njit(_RATE, cache=True)(rate), start, delays, h, steps)


_VECTOR, _MATRIX = types.float64[::1], types.float64[:, ::1]
_RATE = types.void(_VECTOR, _MATRIX, _VECTOR)


@njit(_MATRIX(types.FunctionType(_RATE), _VECTOR, _VECTOR, types.float64, types.int64), cache=True)
def _runge_kutta(rate, start, delays, h, steps):
    """RK4 with a cubic Hermite history. Every delay must be at least one step."""
    size = len(start)
    x, slopes = np.empty((steps + 1, size)), np.zeros((steps + 1, size))
    k, past, stage = np.zeros((4, size)), np.empty((len(delays), size)), np.empty(size)
    x[0] = start
    for n in range(steps):
        for s, c in enumerate((0.0, 0.5, 0.5, 1.0)):
            for j in range(size):
                stage[j] = x[n, j] + c * h * k[s - 1, j]
                for d in range(len(delays)):
                    at = max(n + c - delays[d] / h, 0.0)
                    i, u = int(at), at - int(at)
                    past[d, j] = x[i, j]
                    if u:
                        past[d, j] += u * u * (3 - 2 * u) * (x[i + 1, j] - x[i, j])
                        past[d, j] += (
                            h * u * (1 - u) * ((1 - u) * slopes[i, j] - u * slopes[i + 1, j])
                        )
            rate(stage, past, k[s])
        for j in range(size):
            slopes[n, j] = k[0, j]
            x[n + 1, j] = x[n, j] + h / 6 * (k[0, j] + 2 * k[1, j] + 2 * k[2, j] + k[3, j])
    return x


def _mackey_glass(x, past, out):
    out[0] = 0.2 * past[0, 0] / (1 + past[0, 0] ** 10) - 0.1 * x[0]


def _two_delays(x, past, out):
    out[0] = 2.2 * np.sin(past[0, 0]) + 1.8 * np.cos(past[1, 0]) - x[0]


def ikeda_rate(x, past, out):
    out[0] = 4 * np.sin(past[0, 0]) - x[0]


def _nicholson(x, past, out):
    out[0] = 9 * past[0, 0] * np.exp(-past[0, 0]) - 0.45 * x[0]


def _coupled(x, past, out):
    out[0] = 0.2 * past[0, 0] / (1 + past[0, 0] ** 10) - 0.1 * x[0]
    out[1] = 0.3 * np.sin(5 * past[1, 0]) - 0.2 * x[1]


def _lorenz(x, past, out):
    out[0] = 10 * (x[1] - x[0])
    out[1] = x[0] * (28 - x[2]) - x[1]
    out[2] = x[0] * x[1] - 8 / 3 * x[2]


def _rossler(x, past, out):
    out[0] = -x[1] - x[2]
    out[1] = x[0] + 0.42 * x[1]
    out[2] = 2 + x[2] * (x[0] - 4)


def _cubic(x, past, out):
    out[0] = past[0, 0] - past[0, 0] ** 3


def chen_rate(x, past, out):
    out[0] = 35 * (x[1] - x[0])
    out[1] = -7 * x[0] - x[0] * x[2] + 28 * x[1]
    out[2] = x[0] * x[1] - 3 * x[2]


def _thomas(x, past, out):
    for i in range(3):
        out[i] = np.sin(x[(i + 1) % 3]) - 0.18 * x[i]


def _two_neurons(x, past, out):
    a, b, c, d = np.tanh(x[0]), np.tanh(x[1]), np.tanh(past[0, 0]), np.tanh(past[0, 1])
    out[0] = -x[0] + 2 * a - 0.1 * b - 1.5 * c - 0.1 * d
    out[1] = -x[1] - 5 * a + 3 * b - 0.2 * c - 2.5 * d


def _jerk(x, past, out):
    out[0], out[1], out[2] = x[1], x[2], -0.6 * x[2] - x[1] + abs(x[0]) - 1


def mackey_glass(delay=17.0, dt=1.0, horizon=84):
    return Chaotic(_mackey_glass, (1.2,), dt, horizon, (delay,))


SYSTEMS = {
    "Mackey-Glass, delay 30": mackey_glass(30.0, horizon=65),
    "Two delays": Chaotic(_two_delays, (1.2,), 0.15, 36, (2.3, 5.2)),
    "Ikeda": Chaotic(ikeda_rate, (1.0,), 0.13, 33, (3.0,)),
    "Nicholson": Chaotic(_nicholson, (1.0,), 0.7, 60, (15.0,)),
    "Driven pair, 2 channels": Chaotic(_coupled, (1.2, 0.1), 1.0, 56, (22.0, 9.5), (0, 1)),
    "Lorenz, 3 channels": Chaotic(_lorenz, (1.0, 1.0, 20.0), 0.025, 22, (), (0, 1, 2)),
    "Lorenz, x": Chaotic(_lorenz, (1.0, 1.0, 20.0), 0.025, 22),
    "Rössler, x": Chaotic(_rossler, (1.0, 1.0, 1.0), 0.2, 30),
}
HELD_OUT = {
    "Cubic feedback": Chaotic(_cubic, (0.5,), 0.1, 50, (1.6,)),
    "Two delayed neurons": Chaotic(_two_neurons, (0.4, 0.6), 0.1, 42, (1.0,), (0, 1)),
    "Chen, x and z": Chaotic(chen_rate, (-3.0, 2.0, 20.0), 0.015, 17, (), (0, 2)),
    "Thomas, 3 channels": Chaotic(_thomas, (1.0, 0.2, -0.5), 0.5, 36, (), (0, 1, 2)),
    "Jerk circuit, x": Chaotic(_jerk, (0.1, 0.1, 0.1), 0.3, 39),
}


def with_noise(clean, share, seed=0):
    rng = np.random.default_rng(1000 + seed)
    return clean + share * clean.std(axis=0) * rng.standard_normal(clean.shape)
