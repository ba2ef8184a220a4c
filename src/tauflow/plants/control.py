"""A PID controller around one pair: its run, its margins, and its best settings. In samples."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
lazy from scipy.optimize import minimize

from tauflow.arrays import Floats
from tauflow.engine.compiling import kernel
from tauflow.plants.pair import Pair

FILTER = 10.0  # The derivative is smoothed over its own time divided by this.
_FINEST = 100  # Samples of a dead time, beyond which the search takes longer steps.
_QUICKEST = 0.03  # Of the lag: the least dead time that a loop is tuned for.
_DOUBTFUL = 0.6  # By how much the peak may grow for a plant that the data leave possible.
_PENALTY = 30.0


class Margins(NamedTuple):
    """By what factor the ``gain`` may grow, how many degrees of ``phase`` may be lost, and how much
    dead time (``delay``) may be added, before the loop is unstable. ``peak`` is the sensitivity's.
    """

    gain: float
    phase: float
    delay: float
    peak: float


class Controller(NamedTuple):
    """``gain (error + integral of error / integral_time - derivative_time output')``."""

    gain: float
    integral_time: float
    derivative_time: float = 0.0

    @property
    def weights(self) -> Floats:
        """The gain, that of the summed errors, the derivative's memory, and its gain."""
        memory = self.derivative_time / (self.derivative_time + FILTER)
        return np.array(
            [self.gain, self.gain / self.integral_time, memory, self.gain * FILTER * memory]
        )

    def around(self, pair: Pair, angles: Floats) -> np.ndarray:
        """Return the open loop's response at some radians a sample."""
        (whole, above, below), back = pair.sampled(), np.exp(-1j * angles)
        plant = np.polyval(above[::-1], back) / np.polyval(below[::-1], back)
        gain, summing, memory, quick = self.weights
        own = gain + summing / (1 - back) + quick * (1 - back) / (1 - memory * back)
        return plant * own * np.exp(-1j * angles * whole)

    def run(self, pair: Pair, steps: int, target: float, load: float) -> Floats:
        """Step the set point, and a load on the input. Returns the output and the input."""
        out = np.zeros((2, steps))
        _run(*pair.sampled(), self.weights, target, load, out)
        return out

    def margins(self, pair: Pair) -> Margins:
        loop = self.around(pair, angles := _angles(pair, 4000))
        size, turn = np.abs(loop), np.unwrap(np.angle(loop))
        turn -= 2 * np.pi * (turn[0] > np.pi / 2)
        opposed = np.flatnonzero(np.diff(np.floor(turn / (2 * np.pi) + 0.5)) < 0)
        gain = 1 / size[np.append(opposed[size[opposed] < 1], -1)].max()
        crossings = np.flatnonzero(np.diff(size > 1))
        spare = (turn[crossings] + np.pi) % (2 * np.pi)
        phase, delay = (
            np.degrees(spare.min(initial=np.pi)),
            (spare / angles[crossings]).min(initial=np.inf),
        )
        return Margins(*map(float, (gain, phase, delay, 1 / np.abs(1 + loop).min())))


@kernel
def _run(
    whole: int,
    above: Floats,
    below: Floats,
    weights: Floats,
    target: float,
    load: float,
    out: Floats,
) -> None:
    last = before = total = braking = 0.0
    for t in range(out.shape[1]):
        now = -below[1] * last - below[2] * before
        for lag in range(1, min(4, t - whole + 1)):
            now += above[lag] * (out[1, t - whole - lag] + load)
        total += weights[1] * (target - now)
        braking = weights[2] * braking + weights[3] * (now - last)
        out[0, t], out[1, t] = now, weights[0] * (target - now) + total - braking
        last, before = now, last


def _angles(pair: Pair, count: int) -> Floats:
    return np.geomspace(0.01 / (1 + pair.settling), np.pi, count)


def pace(pair: Pair) -> float:
    """Return the time within which no controller can make the output answer (Skogestad, 2003)."""
    longer, shorter = np.nan_to_num(pair.time_constants).tolist()
    inverse = abs(pair.kick * pair.lag / pair.gain)
    lagging = longer if pair.form.integrates or pair.damping < 1 else shorter / 2
    return pair.dead_time + inverse + lagging + 0.5


def best_controller(pairs: Sequence[Pair], derivative: bool, peak: float) -> Controller:
    """Minimise the first pair's absolute error after a step in the load and in the set point.

    Its sensitivity may reach ``peak``, and that of nine in ten of the others a little more.
    """
    slowest = np.nan_to_num(pairs[0].time_constants[0])
    # Where the dead time is next to nothing, what the model leaves out would set the limit.
    added = max(_QUICKEST * slowest - pairs[0].dead_time - 0.5, 0.0)
    unit = max((pairs[0].dead_time + added) / _FINEST, 1.0)
    best, *others = (_counted(p._replace(dead_time=p.dead_time + added), unit) for p in pairs)
    delay, slowest = pace(best), max(slowest / unit, 0.3)
    rate = best.gain / (1 if best.form.integrates else slowest)
    integral_time = 8 * delay if best.form.integrates else min(slowest, 8 * delay)
    gain = 0.3 * min(best.damping, 1) / (rate * delay)
    steps, angles = int(min(40 * delay + 3 * best.settling, 400 * delay)) + 50, _angles(best, 400)
    size = 1 / abs(best.gain) * (1 / delay if best.form.integrates else max(slowest / delay, 1))
    drawn = np.array([Controller(1, np.inf).around(pair, angles) for pair in (best, *others)])

    def controller(logs: Floats) -> Controller:
        own = np.exp(np.clip(logs, -20, 20)).tolist()
        return Controller(gain * own[0], integral_time * own[1], 0.2 * delay * sum(own[2:]))

    def cost(logs: Floats) -> float:
        own = controller(logs)
        errors = 1 - own.run(best, steps, 1.0, 0.0)[0], own.run(best, steps, 0.0, size)[0]
        peaks = 1 / np.abs(1 + own.around(best, angles) / drawn[0] * drawn).min(axis=1)
        excess = max(peaks[0] - peak, np.sort(peaks)[9 * len(peaks) // 10] - peak - _DOUBTFUL, 0)
        with np.errstate(all="ignore"):
            total = np.abs(errors).sum()
        return math.log(total) + _PENALTY * excess if total < np.inf else 1e9

    start = min((np.array([-k, 0.0, 0.0][: 2 + derivative]) for k in range(5)), key=cost)
    for _ in range(2):  # A simplex shrinks too soon along the edge of what is allowed.
        options = {
            "initial_simplex": start + np.eye(len(start) + 1, len(start), -1) / 2,
            "xatol": 3e-3,
            "fatol": 1e-3,
        }
        start = minimize(cost, start, method="Nelder-Mead", options=options).x
    found = controller(start)
    return Controller(found.gain, unit * found.integral_time, unit * found.derivative_time)


def _counted(pair: Pair, unit: float) -> Pair:
    gain = pair.gain * (unit if pair.form.integrates else 1)
    return pair._replace(dead_time=pair.dead_time / unit, lag=pair.lag / unit, gain=gain)
