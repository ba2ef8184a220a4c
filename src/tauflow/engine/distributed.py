"""Distributed delays: taps that average the past under a step, exponential or gamma kernel.

A kernel becomes point readings by Gauss quadrature. Its panels end at every sample and at fixed
fractions of its support, so a reading is continuous in the mean and the width, and is as accurate
for a kernel much narrower than a sample as for a wide one.
"""

import abc
import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_delays
from tauflow.engine.taps import Delay, Quadrature, Reading
from tauflow.errors import TauflowError

MAX_SPAN = 20_000
"""The most samples that one kernel may cover."""

_NODES, _MASSES = np.polynomial.legendre.leggauss(3)
_PANELS = 24  # Across the support, before the samples divide them further.
_COMPLEX_STEP = 1e-30  # As a share of the mean. Nothing is subtracted, so it can be this small.


@dataclass(frozen=True)
class Kernel(abc.ABC):
    """A distribution of delays, which may stand wherever a model takes a delay.

    ``float(kernel)`` is its mean. Subclasses must be analytic in the mean and the width, which are
    differentiated by a complex step.
    """

    mean: float
    width: float | None = None

    _WIDEST: ClassVar[float] = 1.0  # As a fraction of the mean. Such a kernel starts at lag 0.

    def __post_init__(self) -> None:
        name = type(self).__name__
        for label, value in zip(("mean", "width"), self.values, strict=False):
            if not isinstance(value, numbers.Real) or not 0 < float(value) < math.inf:
                raise TauflowError(f"{name} needs a positive {label}, not {value!r}.")
            object.__setattr__(self, label, float(value))
        if self.width is not None and self.width > self._WIDEST * self.mean:
            raise TauflowError(
                f"{name} with mean {self.mean:g} can have a width of at most "
                f"{self._WIDEST * self.mean:g}, not {self.width:g}. Leave it out for the widest."
            )

    def __float__(self) -> float:
        return self.mean

    @property
    def values(self) -> tuple[float, ...]:
        """What can be learned: the mean, then the width if one was given."""
        return (self.mean,) if self.width is None else (self.mean, self.width)

    @staticmethod
    @abc.abstractmethod
    def support(mean: Any, width: Any) -> tuple[Any, Any]:
        """Return the shortest and the longest lag that are read."""

    @staticmethod
    @abc.abstractmethod
    def density(lags: Any, mean: Any, width: Any) -> Any:
        """Return the kernel up to a factor."""


class Step(Kernel):
    """A uniform average of the past, over lags within ``sqrt(3) * width`` of ``mean``.

    Parameters
    ----------
    mean : float
        In time units.
    width : float, optional
        The standard deviation. Without it the lags run from 0 to ``2 * mean``, as in Kleinfeld's
        network, and only the mean is learned.

    Examples
    --------
    >>> Step(mean=4, width=1)
    Step(mean=4.0, width=1.0)
    """

    _WIDEST = 1 / math.sqrt(3)

    @staticmethod
    def support(mean: Any, width: Any) -> tuple[Any, Any]:
        return mean - math.sqrt(3) * width, mean + math.sqrt(3) * width

    @staticmethod
    def density(lags: Any, mean: Any, width: Any) -> Any:
        return np.ones_like(lags)


class Exponential(Kernel):
    """A fading average, ``exp(-lag / width)``, from a dead time of ``mean - width``.

    It is cut off after 12 widths, where 6e-6 of it remains.

    Parameters
    ----------
    mean : float
        In time units.
    width : float, optional
        The time constant, which is also the standard deviation. Without it there is no dead time,
        as in Kleinfeld's network, and only the mean is learned.

    Examples
    --------
    >>> float(Exponential(mean=2.5))
    2.5
    """

    @staticmethod
    def support(mean: Any, width: Any) -> tuple[Any, Any]:
        return mean - width, mean + 11 * width

    @staticmethod
    def density(lags: Any, mean: Any, width: Any) -> Any:
        return np.exp((mean - lags) / width)


class Gamma(Kernel):
    """A gamma distribution of delays, of shape ``(mean / width)**2``.

    Each tail is cut off where less than 4e-6 remains.

    Parameters
    ----------
    mean : float
        In time units.
    width : float, optional
        The standard deviation: at most the mean, which is the default.

    Examples
    --------
    >>> from tauflow import DelayNetwork
    >>> DelayNetwork(delays=[5.0, Gamma(mean=17, width=3)]).system.delays
    (5.0, 17.0, 3.0)
    """

    @staticmethod
    def support(mean: Any, width: Any) -> tuple[Any, Any]:
        # The cube root of a gamma variable is nearly normal (Wilson and Hilferty, 1931).
        spread = width / mean / 3
        low, high = (mean * (1 - spread**2 + z * spread) ** 3 for z in (-4.5, 4.5))
        return (low if low.real > 0 else 0 * low), high

    @staticmethod
    def density(lags: Any, mean: Any, width: Any) -> Any:
        shape, ratio = (mean / width) ** 2, lags / mean
        return np.exp((shape - 1) * np.log(ratio) - shape * (ratio - 1))


@dataclass(frozen=True)
class Distributed:
    """A reading under a kernel, whose mean (and width) stand at ``parameters`` in the delays."""

    kind: type[Kernel]
    parameters: tuple[int, ...]

    def quadrature(self, values: tuple[float, ...], dt: float) -> Quadrature:
        self.kind(*values)  # An optimiser may have moved them out of range.
        step = _COMPLEX_STEP * values[0]
        shifted = [self._nodes(values + 1j * step * row, dt) for row in np.eye(len(values))]
        lags, masses = np.stack(shifted, axis=1)
        return Quadrature(lags[0].real, masses[0].real, lags.imag / step, masses.imag / step)

    def _nodes(self, values: Any, dt: float) -> Any:
        mean, width = values if len(values) == 2 else (values[0], self.kind._WIDEST * values[0])
        low, high = self.kind.support(mean, width)
        low -= min(low.real, 0.0)  # Rounding may put the widest kernel's start in the future.
        if (span := (high - low).real / dt) > MAX_SPAN:
            raise TauflowError(
                f"A kernel covers {span:.0f} samples, over the limit of {MAX_SPAN}. Check that it "
                "and dt are in the same unit, or use a narrower kernel."
            )
        samples = dt * np.arange(math.floor(low.real / dt) + 1, math.ceil(high.real / dt))
        edges = np.concatenate([low + (high - low) * np.linspace(0, 1, _PANELS + 1), samples])
        edges = edges[np.argsort(edges.real, kind="stable")]
        halves = np.diff(edges)[:, None] / 2
        lags = edges[:-1, None] + halves * (1 + _NODES)
        masses = halves * _MASSES * self.kind.density(lags, mean, width)
        return np.array([lags.ravel(), masses.ravel() / masses.sum()])


DelaysOrKernels = Floats | Sequence[float | Kernel]
"""A model's delays, each a time or a kernel."""


def as_delays_or_kernels(delays: Any, name: str = "delays") -> DelaysOrKernels:
    """Return an array if every delay is a time, and otherwise a tuple of times and kernels."""
    delays = [delays] if isinstance(delays, Kernel) else delays
    means = as_delays(delays, name)
    if not isinstance(delays, Sequence) or not any(isinstance(item, Kernel) for item in delays):
        return means
    return tuple(item if isinstance(item, Kernel) else float(item) for item in delays)


def readings_of(delays: Sequence[float | Kernel]) -> tuple[list[Reading], tuple[float, ...]]:
    """Return a reading for each delay, and the values for `System.delays` that they refer to."""
    readings: list[Reading] = []
    values: list[float] = []
    for delay in delays:
        first = len(values)
        if isinstance(delay, Kernel):
            values += delay.values
            readings.append(Distributed(type(delay), tuple(range(first, len(values)))))
        else:
            values.append(float(delay))
            readings.append(Delay(first))
    return readings, tuple(values)


def with_values(delays: Sequence[float | Kernel], values: Floats) -> list[float | Kernel]:
    """Return ``delays`` with new values in the order of `readings_of`, or unchanged for none."""
    readings, old = readings_of(delays)
    if len(values) not in (0, len(old)):
        raise TauflowError(
            f"{len(values)} parameters follow the weights, but the delays have {len(old)}."
        )
    new = values.tolist() or old
    return [
        (type(delay) if isinstance(delay, Kernel) else float)(*(new[i] for i in reading.parameters))
        for delay, reading in zip(delays, readings, strict=True)
    ]
