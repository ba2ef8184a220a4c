"""Readings that only equations need."""

from dataclasses import dataclass

import numpy as np

from tauflow.engine.taps import Quadrature, Reading


@dataclass(frozen=True)
class Tied:
    """A reading whose own constants are combinations of delays, as in ``x(t - 2*tau - lag)``.

    They are ``constants + factors @ values``.
    """

    reading: Reading
    constants: tuple[float, ...]
    factors: tuple[tuple[float, ...], ...]
    parameters: tuple[int, ...]

    def quadrature(self, values: tuple[float, ...], dt: float) -> Quadrature:
        constants, factors = np.array(self.constants), np.array(self.factors)
        own = self.reading.quadrature(tuple((constants + factors @ values).tolist()), dt)
        return Quadrature(*own[:2], factors.T @ own.lag_slopes, factors.T @ own.mass_slopes)


@dataclass(frozen=True)
class DelayAsFactor:
    """The present times a delay. On a signal that is always 1, it hands a field that delay."""

    parameters: tuple[int, ...]

    def quadrature(self, values: tuple[float, ...], dt: float) -> Quadrature:
        return Quadrature(np.zeros(1), np.array(values), np.zeros((1, 1)), np.ones((1, 1)))
