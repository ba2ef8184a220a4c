"""A network moved along a direction in its weights, to first order.

A network's posterior is a thin curved sheet, which a straight step of its own size leaves. What
the data leave open is ``f(w) + (df/dw) @ direction``, which two copies of the field give.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.system import Network, Part, System
from tauflow.engine.taps import Quadrature, Reading, Source, Tap, taps_on
from tauflow.models import given
from tauflow.models.perceptron import Perceptron

_STEP = 1e-4  # Of the finite difference between the copies, as a share of the direction.


@dataclass(frozen=True)
class _SampleEarlier:
    reading: Reading

    @property
    def parameters(self) -> tuple[int, ...]:
        return self.reading.parameters

    def quadrature(self, values: tuple[float, ...], dt: float) -> Quadrature:
        own = self.reading.quadrature(values, dt)
        return own._replace(lags=own.lags + dt)


@dataclass(frozen=True, eq=False)
class Nudged:
    """Both copies are emitters, which cannot look ahead, so a map gets its inputs a sample late."""

    network: Network
    direction: Floats

    @property
    def uses_time(self) -> bool:
        return given.uses_time(self.network)

    @property
    def _blend(self) -> Perceptron:
        """The linear field that joins the two copies' results of a part. All have as many."""
        states = self.network.system.dynamics.outputs
        return Perceptron(2 * states, outputs=states, width=0, seen=0, linear=True)

    @property
    def weights(self) -> Floats:
        own, blend = self.network.weights, np.zeros(self._blend.size)
        shares = [1 - 1 / _STEP, 1 / _STEP]
        self._blend.layers(blend).linear[:] = np.kron(shares, np.eye(self._blend.outputs))
        return np.r_[own, own + _STEP * self.direction, blend]

    @property
    def system(self) -> System:
        system = self.network.system
        parts = (*system.emitters, *system.parts)
        signals = sum(part.outputs for part in parts)

        def moved(tap: Tap, copy: int) -> Tap:
            if tap.source is Source.SIGNAL:
                return tap._replace(channel=tap.channel + copy * signals)
            if system.discrete and tap.source is not Source.STATE:
                return tap._replace(reading=_SampleEarlier(tap.reading))
            return tap

        def copied(part: Part, copy: int) -> Part:
            taps = tuple(moved(tap, copy) for tap in part.taps)
            return replace(part, taps=taps, first_weight=part.first_weight + copy * system.weights)

        blend = self._blend
        results = np.arange(-system.states, 0).reshape(-1, blend.outputs)
        both = np.hstack([results + signals, results + 2 * signals]).tolist()
        first, *others = (blend.part(taps_on(Source.SIGNAL, k), 2 * system.weights) for k in both)
        return replace(
            system,
            dynamics=first,
            beside=tuple(others),
            weights=2 * system.weights + self._blend.size,
            emitters=tuple(copied(part, copy) for copy in (0, 1) for part in parts),
        )

    def with_parameters(self, parameters: Floats) -> Self:
        return replace(self, network=self.network.with_parameters(parameters))
