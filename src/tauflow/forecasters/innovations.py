"""Linear recursions, and the noise that drives them."""

from typing import NamedTuple, Self

import numpy as np

from tauflow.arrays import Floats, Rng
from tauflow.engine.compiling import kernel
from tauflow.tuning import TUNING


@kernel
def _recur(values: Floats, coefficients: Floats, first: int) -> None:
    _, channels, count = values.shape
    total = np.zeros(count)
    for row in range(first, len(values)):
        for target in range(channels):
            for lag in range(min(len(coefficients), row)):
                for source in range(channels):
                    coefficient = coefficients[lag, source, target]
                    if coefficient != 0:
                        for series in range(count):
                            total[series] += coefficient * values[row - 1 - lag, source, series]
            for series in range(count):
                values[row, target, series] += total[series]
                total[series] = 0.0


def recursion(forcing: Floats, coefficients: Floats, first: int = 0) -> Floats:
    """Solve ``x[t] = forcing[t] + sum_k x[t - 1 - k] @ coefficients[k]`` from row ``first`` on.

    ``forcing`` has shape ``(rows, channels, series)``, and ``x`` is zero before it.
    """
    values = np.array(forcing, dtype=float, order="C")
    _recur(values, np.ascontiguousarray(coefficients, dtype=float), first)
    return values


def filtered(values: Floats, forward: Floats, feedback: Floats) -> Floats:
    """Filter along the first axis as `scipy.signal.lfilter` does, whose import takes long."""
    flat = values.reshape(len(values), 1, -1)
    summed = forward[0] * flat
    for lag in range(1, len(forward)):
        summed[lag:] += forward[lag] * flat[:-lag]
    return recursion(summed, -feedback[1:, None, None]).reshape(values.shape)


class Innovations(NamedTuple):
    """Errors of single steps, each over the volatility before it (Barone-Adesi et al., 1999).

    The variances are by channel: ``present`` at the end of the samples, and ``usual`` overall.
    """

    standardised: Floats
    present: Floats
    usual: Floats

    @classmethod
    def of(cls, errors: Floats) -> Self:
        usual, gain = (errors**2).mean(axis=0) + 1e-300, 1 / TUNING.volatility_memory
        lately = filtered(errors**2 - usual, np.array([gain]), np.array([1, gain - 1]))
        variances = usual + min(TUNING.volatility_share, 0.99) * np.vstack([0 * usual, lately])
        return cls(errors / np.sqrt(variances[:-1]), variances[-1], usual)

    def drawn(self, steps: int, series: int, rng: Rng) -> Floats:
        """Return shape ``(steps, channels, series)``. The channels keep their dependence."""
        fading = np.exp(-np.arange(steps) / (10 * TUNING.volatility_memory))[:, None]
        spreads = np.sqrt(self.usual + fading * (self.present - self.usual))
        picks = (rng.random((steps, series)) * len(self.standardised)).astype(int)
        return self.standardised[picks].swapaxes(1, 2) * spreads[..., None]


def by_origin(values: Floats, origins: int) -> Floats:
    """Turn ``(steps, channels, series)`` into ``(origins, paths, steps, channels)``."""
    return values.transpose(2, 0, 1).reshape(origins, -1, *values.shape[:2])
