"""How measured channels relate to a system's states."""

import dataclasses
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.system import System
from tauflow.engine.taps import Source
from tauflow.errors import DataError


class Observation(NamedTuple):
    """Which states the data give, and which they leave hidden."""

    system: System
    channels: tuple[tuple[Source, int], ...]  # What each column of the data measures.
    visible: Ints  # The states that are measured,
    columns: Ints  # and their columns in the data.
    hidden: Ints

    @classmethod
    def of(cls, system: System) -> Observation:
        channels = system.observed or _every_state(system)
        columns = [i for i, (source, _) in enumerate(channels) if source is Source.STATE]
        visible = np.array([channels[i][1] for i in columns], dtype=np.int64)
        hidden = np.array(sorted({*range(system.states)} - {*visible.tolist()}), dtype=np.int64)
        return cls(system, channels, visible, np.array(columns, dtype=np.int64), hidden)

    @property
    def whole(self) -> bool:
        """Whether the channels are the states, and no state is hidden."""
        return len(self.visible) == len(self.channels) == self.system.states

    def with_states(self) -> System:
        """Return the system whose runs give every state, followed by the measured channels."""
        return dataclasses.replace(self.system, observed=_every_state(self.system) + self.channels)

    def series(self, signals: Floats, inputs: Floats, hidden: Floats | float = 0.0) -> Floats:
        """Lay data out as a stepper's series, shape ``(n, states + inputs)``."""
        system, found = self.system, (signals.shape[1], inputs.shape[1])
        if found != (len(self.channels), system.inputs):
            raise DataError(
                f"The data have {found[0]} channels and {found[1]} inputs, but the network has "
                f"{len(self.channels)} and {system.inputs}. Build it with sizes that match."
            )
        series = np.empty((len(signals), system.states + system.inputs))
        series[:, self.visible] = signals[:, self.columns]
        series[:, self.hidden] = hidden
        series[:, system.states :] = inputs
        return series


def _every_state(system: System) -> tuple[tuple[Source, int], ...]:
    return tuple((Source.STATE, state) for state in range(system.states))
