"""Random plants and their logs. They are discretised by SciPy, and share no code with tauflow."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import expm
from scipy.signal import lfilter, ss2tf, tf2ss

KINDS = "first order", "second order", "integrating", "underdamped", "inverse response"
EXPERIMENTS = "step", "sequence", "sequence, slow disturbance", "closed loop"
SAMPLES = 600


class Plant(NamedTuple):
    """``gain above(s) / below(s) exp(-dead_time s)``, with time in samples."""

    gain: float
    above: list[float]
    below: list[float]
    dead_time: float
    lag: float

    @property
    def integrates(self):
        return self.below[-1] == 0

    def filter(self):
        """Return the exact filter for held inputs (Åström and Wittenmark, 1997, section 2.3)."""
        a, b, c, _ = tf2ss(self.gain * np.array(self.above), self.below)
        whole, part = divmod(self.dead_time, 1)
        both, size = np.block([[a, b], [np.zeros((1, len(a) + 1))]]), len(a)
        late, step = expm(both * (1 - part)), expm(both)
        drives = late[:size, size:], step[:size, size:] - late[:size, size:]
        (first, below), (second, _) = (ss2tf(step[:size, :size], own, c, 0) for own in drives)
        return np.r_[np.zeros(int(whole)), np.append(first, 0) + np.append(0, second)], below


def plant(kind, rng):
    gain = rng.choice([-1, 1]) * np.exp(rng.uniform(-1, 1.5))
    lag, dead_time = np.exp(rng.uniform(np.log(5), np.log(30))), rng.uniform(1, 25)
    second = np.polymul([lag, 1], [lag * rng.uniform(0.2, 0.7), 1]).tolist()
    above, below = {
        "first order": ([1], [lag, 1]),
        "second order": ([1], second),
        "integrating": ([1], [1, 0]),
        "underdamped": ([1], [(lag / 2) ** 2, lag * rng.uniform(0.2, 0.7), 1]),
        "inverse response": ([-lag * rng.uniform(0.3, 1), 1], second),
    }[kind]
    return Plant(gain / (lag if kind == "integrating" else 1), above, below, dead_time, lag)


def closed_loop(own, settings, setpoint, load, noise):
    """Run a PID controller whose derivative is smoothed over a tenth of its time. Returns y and u.

    ``load`` adds to the plant's input, and ``noise`` to its output.
    """
    (gain, integral, derivative), (above, below) = settings, own.filter()
    memory = derivative / (derivative + 10)
    common = np.convolve([1, -1], [1, -memory])
    on_error = gain * np.convolve([1 + 1 / integral, -1], [1, -memory])
    on_output = on_error + 10 * gain * memory * np.convolve([1, -1], [1, -1])
    loop = np.convolve(above, on_output)
    loop[: len(below) + 2] += np.convolve(below, common)
    disturbed = noise + lfilter(above, below, load)
    u = lfilter(np.convolve(below, on_error), loop, setpoint)
    u -= lfilter(np.convolve(below, on_output), loop, disturbed)
    return lfilter(above, below, u) + disturbed, u


def logged(own, experiment, rng, samples=SAMPLES):
    """Return the output, the input and any set point. Noise is 5 % of a unit step's effect."""
    size = abs(own.gain) * (own.lag if own.integrates else 1)
    white = 0.05 * size * rng.standard_normal(samples)
    slow = 0.04 * size * lfilter([1], [1, -0.97], rng.standard_normal(samples))
    hold = round(own.lag if experiment != "closed loop" else 3 * (own.lag + own.dead_time))
    turns = np.repeat(rng.choice([-1.0, 1.0], samples // hold + 1), hold)
    if experiment == "closed loop":
        turns = np.repeat((-1.0) ** np.arange(samples // hold + 1), hold)
    u = np.r_[np.zeros(20), turns if experiment != "step" else np.ones(samples)][:samples]
    if experiment != "closed loop":
        return 20 + lfilter(*own.filter(), u) + white + slow * ("slow" in experiment), 50 + u, None
    # Skogestad's rule, and cautious about all the lags.
    delay = own.dead_time + own.lag * (len(own.below) > 2)
    integral = 12 * delay if own.integrates else min(own.lag, 8 * delay)
    gain = 0.3 / (own.gain * delay) * (1 if own.integrates else own.lag)
    gain *= 0.3 if len(own.below) > 2 and own.below[1] ** 2 < 4 * own.below[0] else 1
    y, moves = closed_loop(own, (gain, integral, 0), size * u, 0 * u, white + slow)
    return 20 + y, 50 + moves, 20 + size * u
