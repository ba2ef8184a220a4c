"""The windowed cost as plain arrays, shared by the peers that compute it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

MIDPOINT = np.array([-5, 49, -245, 1225, 1225, -245, 49, -5]) / 2048
"""Lagrange's weights for the centre of eight samples, which RK4 needs for its delayed values."""

ValueAndGradient = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Problem(NamedTuple):
    """Eq. 12 of Tokuda et al. (2003) for one channel, with delays of whole samples."""

    series: np.ndarray
    dt: float
    steps: int
    width: int
    lags: tuple[int, ...]
    method: str
    weights: np.ndarray

    @property
    def depth(self) -> int:
        """How many samples before its start a window reads."""
        return history_depth(self.lags, self.method)

    def windows(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the histories, ``(depth + 1, windows)``, and targets, ``(steps, windows)``."""
        starts = np.arange(self.depth, len(self.series) - self.steps, self.steps)
        block = self.series[np.arange(-self.depth, self.steps + 1)[:, None] + starts]
        return block[: self.depth + 1], block[self.depth + 1 :]

    def layers(self, weights: Any) -> tuple[Any, Any, Any]:
        """Split the weights, folding in the step and the half in ``tanh(a / 2)``."""
        readout, hidden, bias = (
            weights[: self.width],
            weights[self.width : -self.width].reshape(self.width, -1),
            weights[-self.width :],
        )
        return self.dt * readout, hidden / 2, bias[:, None] / 2


def history_depth(lags: tuple[int, ...], method: str) -> int:
    return max(lags) + (3 if method == "rk4" else 0)


def runge_kutta(
    change: Callable[[Any, Any], Any], x: Any, start: Any, middle: Any, end: Any
) -> Any:
    """Take one RK4 step, given the delayed values at its start, middle and end."""
    a = change(x, start)
    b = change(x + a / 2, middle)
    c = change(x + b / 2, middle)
    return x + (a + 2 * (b + c) + change(x + c, end)) / 6
