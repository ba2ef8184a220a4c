"""Learn each window's history of the hidden states: Tokuda, Tokunaga and Aihara (2003), 2.6."""

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.stepper import Stepper
from tauflow.training.windows import Windows


class HiddenHistory:
    """Piecewise linear corrections to the hidden states, over the ``depth`` samples before a start.

    Windows that overlap need histories of their own, so each gets its own stretch of the series.
    The corrections have ``shape``, which is ``(windows, knots, hidden states)``.
    """

    def __init__(self, windows: Windows, depth: int, hidden: Ints, knots: int) -> None:
        series, starts, targets = windows
        self._depth, self._hidden = depth, hidden
        self._stretches = series[starts[:, None] + np.arange(-depth, len(targets) + 1)]
        starts = depth + np.arange(len(starts)) * self._stretches.shape[1]
        self.windows = Windows(self._stretches.reshape(-1, series.shape[1]), starts, targets)
        ages = np.linspace(0, depth, min(knots, depth + 1))
        rows = np.arange(depth, -1, -1)
        self._basis = np.transpose([np.interp(rows, ages, knot) for knot in np.eye(len(ages))])
        self.shape = (len(starts), len(ages), len(hidden))

    def series(self, corrections: Floats) -> Floats:
        stretches = self._stretches.copy()
        changes = self._basis @ corrections.reshape(self.shape)
        stretches[:, : self._depth + 1, self._hidden] += changes
        return stretches.reshape(self.windows.series.shape)

    def slopes(self, stepper: Stepper) -> Floats:
        """Differentiate what a window loads by its corrections; shape ``(corrections, loads)``."""
        # Only inputs are loaded from after the start, and no correction reaches an input.
        heights = self._basis[self._depth + np.minimum(stepper.load_times, 0)].T
        reached = stepper.load_columns == self._hidden[:, None]
        return (heights[:, None] * reached).reshape(-1, len(stepper.load_times))
