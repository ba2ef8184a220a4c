"""How one input reaches one output. Times are in samples, and inputs are held between them."""

import cmath
import enum
import math
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.compiling import kernel

_QUICK, _ENDLESS = 0.3, 1000.0  # Lags that stand for none, and for an integrator.


class Form(enum.StrEnum):
    UNTESTED = "not tested"  # The input never moved.
    NONE = "no effect"
    FIRST = "first order"
    SECOND = "second order"
    INVERSE = "inverse response"
    INTEGRATING = "integrating"
    LAGGING = "integrating with a lag"

    @property
    def integrates(self) -> bool:
        return self in (Form.INTEGRATING, Form.LAGGING)

    @property
    def timings(self) -> int:
        """How many it has of the dead time, the lag and the damping."""
        return _SIZES.get(self, (0, 0))[0]

    @property
    def gains(self) -> int:
        """How many it has of the gain and the kick."""
        return _SIZES.get(self, (0, 0))[1]


_SIZES = {
    Form.FIRST: (2, 1),
    Form.SECOND: (3, 1),
    Form.INVERSE: (3, 2),
    Form.INTEGRATING: (1, 1),
    Form.LAGGING: (2, 1),
}


class Pair(NamedTuple):
    """At most ``(gain + kick lag s) exp(-dead_time s) / ((lag s)^2 + 2 damping lag s + 1)``.

    If an input is its ``carrier``, the dead time is that at this ``flow``, and falls as it rises.
    A dead time down to -1 lets the input act on the sample at its own time.
    """

    form: Form
    dead_time: float = 0.0
    lag: float = 1.0
    damping: float = 1.0
    gain: float = 0.0
    kick: float = 0.0
    flow: float = 1.0
    carrier: int | None = None

    @property
    def kind(self) -> str:
        return "underdamped" if self.form is Form.SECOND and self.damping < 1 else str(self.form)

    @property
    def poles(self) -> tuple[complex, ...]:
        """The slowest comes first."""
        if self.form.timings == 3:
            # Equal poles would need formulas of their own.
            spread = cmath.sqrt(self.damping**2 - 1) or 1e-6
            return -1 / (self.damping + spread) / self.lag, -(self.damping + spread) / self.lag
        return (0.0,) * self.form.integrates + (-1 / self.lag,) * (self.form.timings == 2)

    @property
    def time_constants(self) -> tuple[float, float]:
        """The longer and the shorter. An oscillation's is one over its natural frequency."""
        if self.form.timings == 3 and self.damping < 1:
            return self.lag, math.nan
        longer, shorter, *_ = [*(1 / abs(pole) for pole in self.poles if pole), math.nan, math.nan]
        return longer, shorter

    @property
    def reported(self) -> Floats:
        """What gets a standard error: the gain, the longer time constant and the dead time."""
        return np.array([self.gain, np.nan_to_num(self.time_constants[0]), self.dead_time])

    @property
    def settling(self) -> float:
        """The time after which all but a thousandth of a transient has died away."""
        return self.dead_time + max((-7 / p.real for p in self.poles if p), default=0.0)

    @property
    def polynomials(self) -> tuple[Floats, Floats]:
        """The numerator and the denominator in ``s``, with the highest power first."""
        below = np.atleast_1d(np.poly(self.poles).real)
        below = below / np.trim_zeros(below, "b")[-1]
        return np.array([self.kick * self.lag, self.gain][not self.kick :]), below

    def with_less_dead_time(self, form: Form, moved: float) -> Pair:
        """Return one of a richer ``form`` that answers about as soon.

        A second lag takes the place of the dead time, and an inverse response of as much again.
        """
        longer, shorter = np.nan_to_num(self.time_constants).tolist()
        longer, shorter = (_ENDLESS, longer) if self.form.integrates else (longer, shorter)
        second = max(shorter + moved / form.gains, _QUICK)
        lag = second if form.integrates else (longer * second) ** 0.5
        damping = 1.0 if form.integrates else (longer + second) / (2 * lag)
        if self.damping < 1:
            lag, damping = self.lag, self.damping
        return self._replace(form=form, dead_time=self.dead_time - moved, lag=lag, damping=damping)

    def transfer(self, s: np.ndarray) -> np.ndarray:
        above, below = self.polynomials
        return np.polyval(above, s) / np.polyval(below, s) * np.exp(-self.dead_time * s)

    def step(self, time: Floats) -> Floats:
        """Return the response to a unit step at time 0."""
        return self.coefficients @ self._shapes(time - self.dead_time)

    @property
    def coefficients(self) -> Floats:
        return np.array([self.gain, self.kick][: self.form.gains])

    def _shapes(self, time: Floats) -> Floats:
        """Return a step response for each of the `Form.gains`, without the dead time."""
        time = np.maximum(time, 0.0)
        if not self.form.gains:
            return np.empty((0, len(time)))
        if self.form is Form.INTEGRATING:
            return time[None]
        if self.form.timings == 2:
            rise = -np.expm1(-time / self.lag)
            return (time - self.lag * rise if self.form.integrates else rise)[None]
        slow, fast = self.poles
        first, second = np.expm1(slow * time), np.expm1(fast * time)
        shapes = fast * first - slow * second, self.lag * slow * fast * (first - second)
        return (np.array(shapes[: self.form.gains]) / (slow - fast)).real

    def _filters(self) -> tuple[int, Floats, Floats]:
        whole, part = divmod(self.dead_time, 1)
        first, second, *_ = [*map(cmath.exp, self.poles), 0, 0]
        below = np.array([1, -(first + second).real, (first * second).real])
        steps = self._shapes(np.array([0.0, 1, 2, 3]) - part)
        above = steps.copy()
        for lag, weight in enumerate((below[1] - 1, below[2] - below[1], -below[2]), 1):
            above[:, lag:] += weight * steps[:, :-lag]
        return (0, np.roll(above, -1, axis=1), below) if whole < 0 else (int(whole), above, below)

    def sampled(self) -> tuple[int, Floats, Floats]:
        """Return the whole samples of dead time, and the exact filter after them, in ``1 / z``."""
        whole, above, below = self._filters()
        return whole, self.coefficients @ above, below

    def columns(self, moves: Floats, position: Ints) -> Floats:
        """Return a response for each of the `Form.gains`, from rest at each recording's start."""
        whole, above, below = self._filters()
        out = np.empty((len(above), len(moves)))
        _respond(moves, position, whole, np.ascontiguousarray(above), below, out)
        return out

    def transients(self, position: Ints) -> Floats:
        """Return what is left of two earlier steps: one made at the start, and one felt then."""
        ones, final = np.ones(len(position)), position if self.form.integrates else 1.0
        both = self, self._replace(dead_time=0.0)
        return np.array([each.columns(ones, position)[0] - final for each in both])


@kernel
def _respond(
    moves: Floats, position: Ints, whole: int, above: Floats, below: Floats, out: Floats
) -> None:
    for k in range(len(above)):
        last = before = first = second = third = 0.0
        for t in range(len(moves)):
            if position[t] == 0:
                last = before = first = second = third = 0.0
            now = moves[t - whole] if position[t] >= whole else 0.0
            drive = (
                above[k, 0] * now + above[k, 1] * first + above[k, 2] * second + above[k, 3] * third
            )
            last, before = drive - below[2] * before - below[1] * last, last
            first, second, third = now, first, second
            out[k, t] = last = last if abs(last) > 1e-150 else 0.0  # Denormal numbers are slow.
