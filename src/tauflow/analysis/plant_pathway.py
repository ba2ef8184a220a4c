"""One input and one output of a low-order model, whose responses have closed forms."""

import numpy as np

from tauflow.analysis.response_bands import BAND
from tauflow.analysis.roots import Complexes
from tauflow.analysis.subject import Subject, position
from tauflow.arrays import Floats
from tauflow.errors import TauflowError
from tauflow.plants.pair import Form


class PlantPathway:
    """It is alike at every operating point. Times are in the data's unit."""

    def __init__(self, subject: Subject, input: str | None, output: str | None) -> None:
        plant = subject.plant
        assert plant is not None
        source, names = position(input, subject.input_names, "input"), subject.variables
        target = position(output, names[: len(plant.outputs)], "output")
        own, self.labels = (
            plant.outputs[target],
            (subject.input_names[source], names[target], "any level"),
        )
        drawn = (own.drawn(number)[source] for number in range(len(own.values)))
        self.pair, *self._others = (plant.in_time(pair, subject.unit) for pair in drawn)
        pair, self.step = self.pair, subject.unit
        if pair.form is Form.UNTESTED:
            raise TauflowError(f"{self.labels[0]!r} never moved, so its effect is not known.")
        self.gain = pair.gain * (np.inf if pair.form.integrates else 1)
        self.delay, self.slowest = (
            pair.dead_time,
            max((pair.settling - pair.dead_time) / 7, self.step),
        )

    def transfer(self, frequencies: Floats) -> Complexes:
        return self.pair.transfer(2j * np.pi * np.maximum(frequencies, 1e-12 / self.slowest))

    @property
    def roots(self) -> Complexes:
        return np.array(self.pair.poles, dtype=complex)

    def stepped(self, time: Floats) -> Floats:
        """Return the response to a unit step, and the edges of its band."""
        response = self.pair.step(time)
        squares = [(own.step(time) - response) ** 2 for own in self._others]
        return response + BAND * np.outer([0, -1, 1], np.sqrt(np.mean(squares, axis=0)))
