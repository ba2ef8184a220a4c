"""What the inputs leave of an output: an ARMA process of up to second order, with gaps."""

import math
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Bools, Floats, Ints
from tauflow.engine.compiling import kernel

_LARGEST_ANGLE = 6.0  # Its correlation lasts some 80,000 samples.
_LIVELY, _USUAL_ANGLE = 2.5, 1.5
_SETTLED = 1e-15  # Smaller changes of the variances leave the filter's gains as they are.
ORDERS = (0, 0), (1, 0), (1, 1), (2, 1), (2, 2)


class Disturbance(NamedTuple):
    """Each side holds the inverse tanh of partial correlations, so that any values are stable."""

    memory: tuple[float, ...] = ()
    averaging: tuple[float, ...] = ()

    @property
    def size(self) -> int:
        return len(self.memory) + len(self.averaging)

    @property
    def polynomials(self) -> tuple[Floats, Floats]:
        """The numerator and the denominator, in ``1 / z``."""
        return _polynomial(self.averaging), _polynomial(self.memory)

    @property
    def surprise(self) -> float:
        """Minus the log prior. In a short record, a moving average piles up at its bounds."""
        return sum(min(abs(angle), _LARGEST_ANGLE) ** 2 for angle in self.averaging) / (
            2 * _USUAL_ANGLE**2
        )

    def of_order(self, memory: int, averaging: int) -> Disturbance:
        """Cut or pad it, and bring it back from the bounds, where its slopes vanish."""
        # The padding differs on the two sides, where equal values would cancel.
        sides = (*self.memory, 0.1, -0.1)[:memory], (*self.averaging, -0.2, 0.2)[:averaging]
        return Disturbance(*(tuple(np.clip(side, -_LIVELY, _LIVELY).tolist()) for side in sides))

    def predicted(self, table: Floats, known: Bools, position: Ints) -> tuple[Floats, Floats]:
        """Predict each row of a table from its ``known`` past, as if it were this process.

        Also returns the variance of each prediction, where that of an innovation is 1.
        """
        predictions = table.copy()
        return predictions, _filter(predictions, known, position, *self.polynomials, False)

    def whiten(self, table: Floats, known: Bools, position: Ints) -> Floats:
        """Turn the rows into standardised innovations, zero in the gaps. Returns the variances."""
        return _filter(table, known, position, *self.polynomials, True)


def _polynomial(angles: tuple[float, ...]) -> Floats:
    bounded = (min(max(angle, -_LARGEST_ANGLE), _LARGEST_ANGLE) for angle in angles)
    first, second, *_ = [*map(math.tanh, bounded), 0.0, 0.0]
    return np.array([1.0, -first * (1 - second), -second])


@kernel
def _filter(
    table: Floats, known: Bools, position: Ints, above: Floats, below: Floats, whiten: bool
) -> Floats:
    """Kalman's filter in Harvey's (1989) form, from the stationary covariance, in place."""
    a1, a2, m1, m2 = -below[1], -below[2], above[1], above[2]
    fixed12, fixed22 = a1 * m2 + m1 * m2 + m1, 2 * a2 * m2 + m2 * m2 + m1 * m1
    kept = 1 - a1 * a1 - a2 * a2 - 2 * a1 * a1 * a2 / (1 - a2)
    start = max((1 + fixed22 + 2 * a1 * fixed12 / (1 - a2)) / max(kept, 1e-14), 1.0)
    p11 = p12 = p22 = 1.0
    states, variances = np.zeros((len(table), 2)), np.empty(len(known))
    first = second = scale = last11 = last12 = 0.0
    for t in range(len(known)):
        if position[t] == 0:
            p11, p12, p22 = start, (a1 * a2 * start + fixed12) / (1 - a2), a2 * a2 * start + fixed22
            states[:] = 0.0
        if abs(p11 - last11) + abs(p12 - last12) > _SETTLED:
            first, second, scale, last11, last12 = p12 / p11, m2 / p11, p11**-0.5, p11, p12
        variances[t] = p11
        for k in range(len(table)):
            expected = states[k, 0]
            value = table[k, t] if known[t] else expected
            error = value - expected
            table[k, t] = scale * error if whiten else expected
            expected = a1 * value + states[k, 1] + first * error
            states[k, 0] = expected if abs(expected) > 1e-150 else 0.0  # Denormal numbers are slow.
            states[k, 1] = a2 * value + second * error
        if known[t]:
            p11, p12, p22 = (
                max(p22 - p12 * first, 0.0) + 1,
                m1 * m2 - p12 * second + m1,
                m2 * m2 - m2 * second + m1 * m1,
            )
        else:
            p11, p12, p22 = (
                a1 * a1 * p11 + 2 * a1 * p12 + p22 + 1,
                a1 * a2 * p11 + a2 * p12 + fixed12,
                a2 * a2 * p11 + fixed22,
            )
    return variances
