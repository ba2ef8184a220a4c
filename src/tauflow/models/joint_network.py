"""Many signals, each with a small network on its own few sources, stepped together."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.system import System
from tauflow.engine.taps import Source, Tap
from tauflow.models.lag_network import ColumnTap, LagNetwork

Columns = tuple[tuple[int, ...], ...]
"""Some columns for each part. The signals come first among the columns, and then the inputs."""


@dataclass(frozen=True, eq=False)
class JointNetwork:
    """Each of the ``parts`` advances its ``targets``, and takes its ``sources`` as inputs.

    They are all maps, or all differential equations. Each signal is stepped by a field of its own,
    so `weights` repeats the hidden units that several targets share.
    """

    parts: tuple[LagNetwork, ...]
    targets: Columns
    sources: Columns
    inputs: int

    @property
    def discrete(self) -> bool:
        return self.parts[0].discrete

    @property
    def hold_inputs(self) -> bool:
        return self.parts[0].hold_inputs

    @functools.cached_property
    def owners(self) -> list[tuple[int, int]]:
        """For each signal, its part and its channel there."""
        places = (
            (signal, k, c) for k, own in enumerate(self.targets) for c, signal in enumerate(own)
        )
        return [(part, channel) for _, part, channel in sorted(places)]

    @functools.cached_property
    def places(self) -> Ints:
        """Where each of `weights` stands among those of the parts, end to end."""
        firsts, places = np.cumsum([0, *(len(part.weights) for part in self.parts)]), list[Floats]()
        for k, channel in self.owners:
            numbers = np.arange(firsts[k], firsts[k + 1], dtype=float)
            readout, hidden, bias, linear, offset = self.parts[k].perceptron.layers(numbers)
            own = slice(channel, channel + 1)
            places += map(np.ravel, (readout[own], hidden, bias, linear[own], offset[own]))
        return np.concatenate(places).astype(int)

    @functools.cached_property
    def weights(self) -> Floats:
        return np.concatenate([part.weights for part in self.parts])[self.places]

    @functools.cached_property
    def system(self) -> System:
        delays, wired, weights = [part.delays for part in self.parts], [], 0
        first_delays = np.cumsum([0, *map(len, delays)]).tolist()
        for k, _ in self.owners:
            field, columns = (
                replace(self.parts[k].perceptron, outputs=1),
                self.targets[k] + self.sources[k],
            )
            taps = (
                self._for_engine(tap, columns, first_delays[k]) for tap in self.parts[k].all_taps
            )
            wired.append(field.part(tuple(taps), weights))
            weights += field.size
        (first, *others), lags = wired, tuple(np.concatenate(delays).tolist())
        return System(
            first, weights, self.inputs, lags, discrete=self.discrete, beside=tuple(others)
        )

    def _for_engine(self, tap: ColumnTap, columns: tuple[int, ...], first_delay: int) -> Tap:
        column, signals = columns[tap.column], len(self.owners)
        delay = None if tap.delay is None else first_delay + tap.delay
        reading = replace(tap, column=0, delay=delay)
        if column < signals:
            return Tap(Source.STATE, column, reading)
        source = Source.HELD_INPUT if self.hold_inputs else Source.INPUT
        return Tap(source, column - signals, reading)

    def with_parameters(self, parameters: Floats) -> Self:
        weights, parts = np.zeros(self.places.max() + 1), []
        weights[self.places], delays = np.split(parameters, [len(self.weights)])
        for part in self.parts:
            own, weights = np.split(weights, [len(part.weights)])
            lags, delays = np.split(delays, [len(part.delays)])
            parts.append(part.with_parameters(np.r_[own, lags]))
        return replace(self, parts=tuple(parts))
