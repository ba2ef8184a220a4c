"""Step a trained network one sample at a time, in constant memory."""

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.stepper import Stepper
from tauflow.forecasters.dynamics import Dynamics
from tauflow.training.scaling import Scaling

_SPARE_ROWS = 256  # So that the past is seldom moved back.


class Runner:
    """Takes and gives the data's own units. It starts as if the ``past`` had always been so.

    ``past`` holds the states and then the inputs, in the network's units.
    """

    def __init__(self, dynamics: Dynamics, scaling: Scaling, past: Floats) -> None:
        self._seen, self._scaling, self._needs = dynamics.observation, scaling, dynamics.needs
        self._stepper = Stepper(self._seen.with_states(), dynamics.scheme, 1)
        self._weights, self._states = dynamics.network.weights, self._seen.system.states
        past = past[-self._needs :]
        self._series = np.pad(
            past, ((self._needs - len(past), self._needs + _SPARE_ROWS), (0, 0)), "edge"
        )
        self._now = np.array([self._needs - 1])

    def advanced(self, inputs: Floats) -> Floats:
        """Return the next signals, given the inputs at their own time."""
        series, states, now = self._series, self._states, int(self._now[0])
        if now + 1 == len(series):
            series[: self._needs], now = series[-self._needs :], self._needs - 1
        self._now[0] = now
        series[now + 1, states:] = self._scaling.forward(inputs, len(self._seen.channels))
        values = self._stepper.run(self._weights, series, self._now)[0, :, 0]
        self._now[0] = now + 1
        series[now + 1, :states] = values[:states]
        return self._scaling.inverse(values[states:])

    def set_inputs(self, inputs: Floats) -> None:
        """Replace the latest inputs, as a controller does once it has seen the signals."""
        self._series[self._now[0], self._states :] = self._scaling.forward(
            inputs, len(self._seen.channels)
        )

    def measure(self, signals: Floats) -> None:
        """Replace the latest states that were measured. Any that ran away start again."""
        row, seen = self._series[self._now[0]], self._seen
        values = self._scaling.forward(signals)[seen.columns]
        row[seen.visible] = np.where(values == values, values, row[seen.visible])
        if not np.abs(row).max() < 1e100:
            row[~(np.abs(row) < 1e100)] = 0.0
