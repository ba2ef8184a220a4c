"""Delay embeddings, with their lag and dimension, for signals that no delay equation generated."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.spatial import KDTree

from tauflow import plotting
from tauflow.arrays import Floats, Ints
from tauflow.checks import as_count, check_positive
from tauflow.data.conversion import as_records
from tauflow.data.record import on_grid
from tauflow.discovery.columns import Column, Columns, even_columns, read_back, thinned
from tauflow.display import Tabulated
from tauflow.engine.system import MAX_CHANNELS
from tauflow.engine.taps import AT_SAMPLE, Lag, Source, stencils
from tauflow.errors import DataError
from tauflow.spectra import lagged_products

_FEWEST_POINTS, _MOST_POINTS = 30, 10_000


def autocorrelation_zero(data: Any, dt: float | None = None, *, signal: Column = 0) -> float:
    """Return the lag at which a signal's autocorrelation first crosses zero.

    Each lag averages over the pairs of samples that were both measured, in one recording. Each
    recording is taken about its own mean.

    Parameters
    ----------
    data : array of shape (n,) or (n, channels), table, Record, or a list of these
    dt : float, optional
        The time between samples.
    signal : str or int
        Its name or position.

    Returns
    -------
    float
        In time units, interpolated between samples.

    Examples
    --------
    >>> round(autocorrelation_zero(np.sin(np.arange(5000) / 10), dt=0.1), 1)
    1.6
    """
    columns = even_columns(data, dt)
    return columns.dt * _first_zero(columns, columns.find(signal, "signal"))


def _first_zero(columns: Columns, column: int) -> float:
    products, pairs = np.zeros((2, columns.longest))
    for part in columns.parts:
        measured = ~np.isnan(values := part[:, column])
        if measured.any():
            centred = np.where(measured, values - values[measured].mean(), 0.0)
            products[: len(part)] += lagged_products(centred)
            pairs[: len(part)] += lagged_products(measured.astype(np.float64)).round()
    lags = np.flatnonzero(pairs)
    covariance = products[lags] / pairs[lags]
    # About their own mean the products sum to zero, so a signal that varies has a crossing.
    after = int(np.argmax(covariance <= 0))
    if after == 0:
        raise DataError(
            f"{columns.names[column]!r} is constant within each recording. Choose a signal that "
            "varies."
        )
    return float(np.interp(0.0, covariance[[after, after - 1]], lags[[after, after - 1]]))


@dataclass(frozen=True, eq=False, repr=False)
class FalseNeighbours(Tabulated):
    """The result of `false_neighbours`.

    Attributes
    ----------
    lag : float
        Between coordinates, in time units.
    fractions : ndarray
        The share of false neighbours in dimensions 1, 2, ... It ends where the data run out.
    dimension : int or None
        The first whose share is within the tolerance. None if there is none, as for noise.
    """

    lag: float
    fractions: Floats
    dimension: int | None

    def columns(self) -> dict[str, Any]:
        return {"dimension": np.arange(1, len(self.fractions) + 1), "false_share": self.fractions}

    def __repr__(self) -> str:
        found = f"Dimension {self.dimension}" if self.dimension else "No dimension tried"
        shares = ", ".join(f"{share:.1%}" for share in self.fractions)
        return (
            f"{found} unfolds the signal, at a lag of {self.lag:.4g}.\n"
            f"False neighbours from dimension 1 on: {shares}"
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the share of false neighbours against the dimension."""
        ax = plotting.axes(ax)
        ax.plot(*self.columns().values(), "o-")
        if self.dimension:
            ax.axvline(self.dimension, color="grey", linestyle=":")
        ax.set(xlabel="dimension", ylabel="share of false neighbours")
        ax.locator_params(axis="x", integer=True)
        return ax


def false_neighbours(
    data: Any,
    dt: float | None = None,
    lag: float | None = None,
    *,
    signal: Column = 0,
    max_dimension: int = 8,
    tolerance: float = 0.005,
    stretch: float = 15.0,
    spread: float = 2.0,
    exclude: int = 10,
) -> FalseNeighbours:
    """Find how many delayed copies of a signal unfold its attractor (Kennel et al., 1992).

    A point is ``[x(t), x(t + lag), ...]``. Its nearest neighbour is false if the next coordinate
    pulls the two apart. Points that would read a gap, or another recording, are left out, and at
    most 10,000 are used.

    Parameters
    ----------
    data, dt, signal
        As for `autocorrelation_zero`.
    lag : float, optional
        In time units. By default `autocorrelation_zero`, rounded to whole samples.
    max_dimension : int
    tolerance : float
        The share of false neighbours that counts as none.
    stretch : float
        A pair is false if the next coordinate differs by this many times their distance,
    spread : float
        or if it takes their distance beyond this many standard deviations of the signal.
    exclude : int
        Points within this many samples of each other are not neighbours (Theiler's window).

    Examples
    --------
    >>> false_neighbours(np.sin(np.arange(2000) / 10), max_dimension=3).dimension
    2
    """
    columns = even_columns(data, dt)
    column = columns.find(signal, "signal")
    max_dimension = as_count(max_dimension, "max_dimension", 1, 50)
    exclude = as_count(exclude, "exclude", 0, 1000)
    if lag is None:
        lag = columns.dt * max(1, round(_first_zero(columns, column)))
    settings = {"lag": lag, "tolerance": tolerance, "stretch": stretch, "spread": spread}
    for name, value in settings.items():
        check_positive(value, name)

    step = min(lag / columns.dt, columns.longest)
    # A point that reaches into a gap is dropped before it can reach across it.
    values = columns.spaced(max(math.ceil(step) + 3, exclude))[:, column]
    values = values / columns.measured(column).std()
    rows = np.flatnonzero(~np.isnan(values))
    needed, fractions = _FEWEST_POINTS + 2 * exclude, []
    for dimension in range(1, max_dimension + 1):
        rows = rows[~np.isnan(read_back(values, rows, -dimension * step))]
        if len(rows) < needed:
            break
        kept = thinned(rows, _MOST_POINTS)
        *known, following = (read_back(values, kept, -k * step) for k in range(dimension + 1))
        distance, neighbour = _nearest(np.column_stack(known), kept, exclude)
        parting = np.abs(following - following[neighbour])
        # The floor keeps rounding from parting the repeats of an exactly periodic signal.
        false = (parting > stretch * distance + 1e-9) | (np.hypot(distance, parting) > spread)
        fractions.append(false.mean())
    if not fractions:
        raise DataError(
            f"A lag of {lag:g} leaves {len(rows)} pairs of samples, but {needed} are needed. Pass "
            "a longer series, or a shorter lag."
        )
    unfolded = (number for number, share in enumerate(fractions, 1) if share <= tolerance)
    return FalseNeighbours(float(lag), np.array(fractions), next(unfolded, None))


def _nearest(points: Floats, rows: Ints, exclude: int) -> tuple[Floats, Ints]:
    """Return each point's distance to its nearest neighbour in another stretch, and which it is."""
    distances, found = KDTree(points).query(points, 2 * exclude + 2)
    first = np.argmax(np.abs(rows[found] - rows[:, None]) > exclude, axis=1)
    each = np.arange(len(points))
    return distances[each, first], found[each, first]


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
    columns = [
        sum(weight * record.signals[rows - age] for age, weight in stencil.items())
        for stencil in coordinates
    ]
    return np.hstack(columns)
