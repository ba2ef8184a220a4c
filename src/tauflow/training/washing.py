"""Hidden states, washed in: they run freely while the measured states follow the data.

On a latent trajectory, a network learns hidden states that carry noise back from the future, and
it cannot forecast. So it is trained on the very runs that its forecasts make. This also covers
outputs that are emitted signals, and not states.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Bools, Floats, Ints
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import System
from tauflow.models.free_run import RUNAWAY
from tauflow.training.likelihood import Setting
from tauflow.training.regression import Regression
from tauflow.training.samples import Samples

_UNSCORED = 30  # Samples at the start of a long recording.
_BLOCK = 64  # Steps taken in one call.


class Wash:
    """Washes in the ``hidden`` states of a system, through all recordings at once."""

    def __init__(self, system: System, scheme: Scheme, hidden: Ints) -> None:
        self.hidden = hidden
        clamped = tuple(np.setdiff1d(np.arange(system.states), hidden).tolist())
        inputs = system.inputs + system.states
        following = replace(system, inputs=inputs, observed=None, kicked=True, clamped=clamped)
        self._stepper = Stepper(following, scheme, _BLOCK)

    def states(self, weights: Floats, samples: Samples, rest: Floats) -> Samples:
        """Run the hidden states from ``rest``. One that runs away starts again."""
        if not len(self.hidden):
            return samples
        series, resting = self._series(samples), rest[self.hidden]
        series[:, self.hidden] = resting
        limit = RUNAWAY * max(np.abs(series).max(), 1.0)
        for starts, rows, inside in self._blocks(samples):
            run = self._stepper.run(weights, series, starts).transpose(0, 2, 1)[inside]
            run = run[:, self.hidden]
            series[rows[:, None], self.hidden] = np.where(np.abs(run) < limit, run, resting)
        return replace(samples, states=series[: len(samples), : len(rest)])

    def slopes(self, weights: Floats, samples: Samples) -> Floats:
        """Differentiate washed-in states by the weights; shape ``(weights, rows, states)``."""
        series = self._series(samples)
        slopes = np.zeros((len(weights), len(series), samples.states.shape[1]))
        for starts, rows, inside in self._blocks(samples) if len(self.hidden) else ():
            seeds = _seeds(self._stepper, slopes, starts)
            tangents = self._stepper.sensitivities(weights, series, starts, seeds)[1]
            slopes[:, rows] = tangents.transpose(0, 1, 3, 2)[:, inside]
        return slopes

    def _series(self, samples: Samples) -> Floats:
        """Append the states to follow, and rows for the last block to run over."""
        followed = samples.states.copy()
        followed[:, self.hidden] = 0.0
        return np.pad(np.hstack([samples.series, followed]), ((0, _BLOCK), (0, 0)))

    def _blocks(self, samples: Samples) -> Iterator[tuple[Ints, Ints, Bools]]:
        """Yield where runs start, the rows that they set, and which of their steps those are."""
        ends, ahead = samples.ends, np.arange(1, _BLOCK + 1)[:, None]
        lengths = samples.position[ends]
        for position in range(self._stepper.depth, lengths.max(), _BLOCK):
            going = lengths > position
            starts = (ends - lengths)[going] + position
            inside = starts + ahead <= ends[going]
            yield starts, (starts + ahead)[inside], inside


def _seeds(stepper: Stepper, slopes: Floats, starts: Ints) -> Floats:
    """Pick from the states' slopes those that windows load. Inputs have none."""
    times, columns = stepper.load_times, stepper.load_columns
    seeds, states = np.zeros((len(slopes), len(times), len(starts))), columns < slopes.shape[2]
    seeds[:, states] = slopes[:, starts + times[states, None], columns[states, None]]
    return seeds


@dataclass(frozen=True, eq=False)
class WashedRegression(Regression):
    """Errors of free runs from washed-in ``states``, with ``samples`` of the measured channels."""

    wash: Wash
    states: Samples

    @staticmethod
    def lead_in(setting: Setting, samples: Samples) -> int:
        depth = Stepper(replace(setting.system, observed=None), setting.scheme, 1).depth
        return max(depth, setting.reach) + min(_UNSCORED, int(samples.position.max()) // 10)

    @classmethod
    def at(cls, setting: Setting, parameters: Floats, samples: Samples, stride: int = 1) -> Self:
        observation = Observation.of(setting.system)
        wash = Wash(setting.system, setting.scheme, observation.hidden)
        states = samples.as_states(observation)
        start = cls._unscaled(setting, parameters, samples, stride, wash, states)
        return start.moved(0 * parameters, 1.0).renoised(0.0)

    def moved(self, step: Floats, boldness: float) -> Self:
        weights = self.setting.clip(self.parameters + step)
        states = self.wash.states(weights, self.states, np.zeros(self.setting.system.states))
        windows = self.windows._replace(series=states.series)
        return replace(self, parameters=weights, states=states, windows=windows)

    def _errors_at(self, parameters: Floats) -> Floats:
        if parameters is self.parameters:
            return super()._errors_at(parameters)
        return self.moved(parameters - self.parameters, 1.0).errors

    def _history_slopes(self) -> Floats:
        slopes = self.wash.slopes(self.parameters, self.states)
        return _seeds(self.setting.stepper(self.parameters), slopes, self.windows.starts)
