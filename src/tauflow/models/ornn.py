"""The recurrent network without delays: Tokuda, Tokunaga and Aihara (2003), Appendix E."""

from dataclasses import InitVar, dataclass, field, replace
from typing import Any, Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count
from tauflow.data.record import as_records, on_grid
from tauflow.engine.checks import check_positive
from tauflow.engine.system import MAX_CHANNELS, System
from tauflow.engine.taps import AT_SAMPLE, Lag, Source, stencils
from tauflow.errors import DataError
from tauflow.models.delay_network import DelayNetwork


@dataclass(eq=False)
class ORNN:
    """An ordinary differential equation whose right-hand side is a perceptron.

    With ``G(a) = tanh(a / 2)``::

        x'(t) = readout @ G(hidden @ x(t) + bias)

    To teach it a single series, make that into ``channels`` coordinates with `embed`.

    Parameters
    ----------
    channels : int
        The number of components of ``x``.
    width : int
        The number of middle units.
    weights : ndarray, optional
        ``readout``, ``hidden`` and ``bias``, flattened in that order. Random by default.
    seed : int
        For the random weights.

    Examples
    --------
    >>> ORNN(channels=3, width=10).weights.shape
    (70,)
    """

    channels: int = 3
    width: int = 10
    seed: InitVar[int] = 0
    weights: Floats = field(default=None, repr=False)  # type: ignore[arg-type]

    def __post_init__(self, seed: Any) -> None:
        self.weights = DelayNetwork(
            (), self.width, seed, self.channels, weights=self.weights
        ).weights

    @property
    def system(self) -> System:
        return DelayNetwork((), self.width, channels=self.channels, weights=self.weights).system

    def with_parameters(self, parameters: Floats) -> Self:
        """Return a copy with these weights."""
        return replace(self, weights=parameters)


def embed(data: Any, dimension: int, lag: float, dt: float | None = None) -> Floats:
    """Return the delay coordinates ``y(t), y(t - lag), ..., y(t - (dimension - 1) * lag)``.

    Parameters
    ----------
    data : array of shape (n,) or (n, channels), table or Record
    dimension : int
    lag : float
        In time units. Between samples, the series is interpolated as a model's delays are.
    dt : float, optional
        The time between samples.

    Returns
    -------
    ndarray, shape (rows, dimension * channels)
        One row for each sample that has a long enough past. The last is the last sample's.

    Examples
    --------
    >>> embed([0.0, 1.0, 2.0, 3.0, 4.0], dimension=2, lag=1.5, dt=0.5)
    array([[3., 0.],
           [4., 1.]])
    """
    record, *others = as_records(data, dt=dt)
    if others:
        raise DataError(f"embed takes one recording, not {1 + len(others)}. Embed each in turn.")
    check_positive(lag, "lag")
    record = on_grid(record)
    coordinates = [
        stencils(Source.STATE, Lag(k * lag), (), record.dt, AT_SAMPLE)[0]
        for k in range(as_count(dimension, "dimension", 1, MAX_CHANNELS))
    ]
    depth = max(map(max, coordinates))
    if depth >= len(record):
        raise DataError(
            f"The series has {len(record)} samples, but this embedding needs {depth + 1}. Use a "
            "shorter lag or a smaller dimension."
        )
    rows = np.arange(depth, len(record))
    return np.hstack(
        [
            sum(weight * record.signals[rows - age] for age, weight in stencil.items())
            for stencil in coordinates
        ]
    )
