"""The maximal correlation function (Voss and Kurths, 1997; Tokuda et al., 2003, Appendix D)."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.arrays import Floats, Ints
from tauflow.checks import as_count, as_delays
from tauflow.discovery.ace import first_canonical_correlation, spline_basis
from tauflow.discovery.columns import Column, Columns, even_columns, read_back, thinned
from tauflow.display import Tabulated
from tauflow.errors import DataError, TauflowError

MAX_CANDIDATES = 100_000
MAX_TERMS = 40
_MOST_ROWS = 20_000
_DEFAULT_REACH = 500  # Samples.
_FEWEST_SPLINES, _MOST_SPLINES = 4, 12
_ROWS_FOR_A_SPLINE = 4


@dataclass(frozen=True, eq=False, repr=False)
class MaximalCorrelation(Tabulated):
    """The result of `maximal_correlation`.

    Attributes
    ----------
    delays : ndarray, shape (candidates,) or (candidates, delays in each)
        In time units.
    correlation : ndarray, shape (candidates,)
        From 0 to 1; NaN where gaps left too few samples.
    samples : ndarray, shape (candidates,)
        How many samples each value rests on.
    baseline : float
        The correlation without any candidate.
    peaks : ndarray of int
        The positions of the local maxima, highest first; for tuples, of all candidates. Any smooth
        signal's rate follows from its very recent past, so that rise towards zero is not a peak.
    """

    delays: Floats
    correlation: Floats
    samples: Ints
    baseline: float
    peaks: Ints

    @property
    def best(self) -> Any:
        """The delay, or tuple of delays, at the highest peak; without one, at the highest value."""
        best = self.delays[self.peaks[0] if len(self.peaks) else np.nanargmax(self.correlation)]
        return tuple(best.tolist()) if best.ndim else float(best)

    def columns(self) -> dict[str, Any]:
        delays = self.delays.reshape(len(self.delays), -1).T
        columns = {f"delay{k}" if len(delays) > 1 else "delay": d for k, d in enumerate(delays, 1)}
        return columns | {"correlation": self.correlation, "samples": self.samples}

    def __repr__(self) -> str:
        title = f"Maximal correlation at {len(self.delays)} candidates; {self.baseline:.3g} without"
        if not len(self.peaks):
            return f"{title}. It has no peak."
        peaks = self.table().iloc[self.peaks[:5]].to_string(index=False)
        return f"{title}. The highest peaks:\n{peaks}"

    def plot(self, ax: Any = None) -> Any:
        """Draw the function, or for pairs a map of it, and return the Matplotlib axes."""
        delays = self.delays.reshape(len(self.delays), -1)
        if delays.shape[1] > 2:
            raise TauflowError(
                f"Candidates of {delays.shape[1]} delays cannot be drawn. Scan one or two, and "
                "pass the others as given=."
            )
        ax = plotting.axes(ax)
        if delays.shape[1] == 2:
            dots = ax.scatter(*delays.T, c=self.correlation, marker="s")
            ax.figure.colorbar(dots, ax=ax, label="maximal correlation")
            ax.plot(*self.best, "r+")
            ax.set(xlabel="first delay", ylabel="second delay")
        else:
            order = np.argsort(delays[:, 0])
            ax.plot(delays[order, 0], self.correlation[order])
            ax.axvline(np.squeeze(self.best), color="grey", linestyle=":")
            ax.set(xlabel="delay", ylabel="maximal correlation")
        return ax


def maximal_correlation(
    data: Any,
    dt: float | None = None,
    delays: Any = None,
    *,
    given: Any = (),
    max_delay: float | None = None,
    inputs: Any = None,
    signal: Column = 0,
    source: Column | None = None,
    span: int = 1,
    hold_inputs: bool = True,
) -> MaximalCorrelation:
    """Measure, for each candidate, how well delayed values explain a signal's rate of change.

    The result is the highest correlation, over all ``h`` and ``f``, between the sides of::

        h(x'(t)) = f_0(x(t)) + f_1(x(t - tau_1)) + ... + f_d(x(t - tau_d))

    It is near 1 at the delays of an equation of that form. Every signal's present value has a term.
    Samples that would read a gap, or another recording, are left out, and at most 20,000 are used.

    Parameters
    ----------
    data, dt
        As for `tauflow.fit`.
    delays : array of shape (candidates,) or (candidates, d), optional
        In time units. They may fall between samples, but interpolation averages noise, which
        favours such candidates slightly. By default every whole number of samples beyond ``span``
        (from zero, for another column than ``signal``).
    given : sequence of float, or dict from column to sequence of float
        Delays that every candidate includes: of ``source``, or of the columns named.
    max_delay : float, optional
        Where the default candidates end: a quarter of the longest recording, at most 500 samples.
    inputs : array of shape (n,) or (n, inputs), optional
        An input has a term only as ``source`` or in ``given``.
    signal : str or int
        The signal whose rate is explained.
    source : str or int, optional
        The column that is delayed, by default ``signal``. An input gives a scan of its dead time.
        Positions count the signals and then the inputs; an array's single input is named ``"u"``.
    span : int
        The rate is the slope of a line through this many samples on either side. Raise it for
        noisy, finely sampled data.
    hold_inputs : bool
        Whether inputs are constant between samples, which shortens a dead time by half a sample.

    Examples
    --------
    >>> x = list(np.linspace(0.5, 1.5, 171))
    >>> for _ in range(5000):
    ...     x.append(x[-1] + 0.1 * (0.2 * x[-171] / (1 + x[-171] ** 10) - 0.1 * x[-1]))
    >>> maximal_correlation(x[::10], dt=1.0, max_delay=40).best
    17.0
    """
    columns = even_columns(data, dt, inputs)
    explained = columns.find(signal, "signal")
    scanned = explained if source is None else columns.find(source, "source", inputs=True)
    span = as_count(span, "span", 1, 1000)
    if delays is None:
        delays = _whole_delays(columns, span + 1 if scanned == explained else 0, max_delay)
    elif max_delay is not None:
        raise TauflowError("max_delay only ends the default candidates. Leave it or delays out.")
    candidates = _as_candidates(delays)
    fixed = [(column, 0.0) for column in range(columns.signals) if columns.varies(column)]
    for column, known in (given if isinstance(given, Mapping) else {scanned: given}).items():
        position = columns.find(column, "A key of given", inputs=True)
        fixed += [(position, delay) for delay in as_delays(known, "given").tolist()]

    tuples = candidates.reshape(len(candidates), -1)
    reach = max(tuples.max(), *(delay for _, delay in fixed))
    regression = _Regression(columns, explained, fixed, tuples.shape[1], reach, span, hold_inputs)
    scores = [regression.score([(scanned, delay) for delay in row]) for row in tuples.tolist()]
    correlation, samples = map(np.array, zip(*scores, strict=True))
    if np.isnan(correlation).all():
        raise DataError(
            f"Gaps leave at most {samples.max()} samples for a candidate, but {regression.needed} "
            "are needed. Pass a longer series, or fill the shortest gaps."
        )
    trivial = regression.time_scale if scanned == explained else -1.0
    peaks = _peaks(tuples, correlation, trivial)
    return MaximalCorrelation(candidates, correlation, samples, regression.score([])[0], peaks)


def _whole_delays(columns: Columns, first: int, max_delay: float | None) -> Floats:
    if max_delay is None:
        last = max(first, min(columns.longest // 4, _DEFAULT_REACH))
    elif isinstance(max_delay, Real) and first <= max_delay / columns.dt + 1e-9 < columns.longest:
        last = math.floor(max_delay / columns.dt + 1e-9)
    else:
        raise TauflowError(
            f"max_delay must be at least {first * columns.dt:g} and below the longest recording's "
            f"{columns.longest * columns.dt:g}, not {max_delay!r}."
        )
    return columns.dt * np.arange(first, last + 1.0)


def _as_candidates(delays: Any) -> Floats:
    table = np.array(delays, dtype=object, ndmin=1)
    if table.ndim > 2 or not table.size or len(table) > MAX_CANDIDATES:
        raise TauflowError(
            f"delays must list 1 to {MAX_CANDIDATES:,} delays, or tuples of one length, but has "
            f"shape {table.shape}."
        )
    return as_delays(table.ravel()).reshape(table.shape)


def _peaks(tuples: Floats, correlation: Floats, trivial: float) -> Ints:
    order = np.argsort(tuples[:, 0], kind="stable")
    order = order[~np.isnan(correlation[order])]
    if tuples.shape[1] == 1:
        heights = correlation[order]
        before = np.inf if tuples[order[0], 0] <= trivial else -np.inf
        rises = np.diff(heights, prepend=before, append=-np.inf) > 0
        order = order[rises[:-1] & ~rises[1:]]
    return order[np.argsort(-correlation[order], kind="stable")]


class _Regression:
    """A signal's rate and the fixed terms as splines, to which each candidate adds its own."""

    def __init__(
        self,
        columns: Columns,
        explained: int,
        fixed: list[tuple[int, float]],
        scanned_terms: int,
        reach: float,
        span: int,
        hold_inputs: bool,
    ) -> None:
        self._columns, self._hold_inputs = columns, hold_inputs
        terms = 1 + len(fixed) + scanned_terms
        as_count(terms - 1, "The number of signals and delays together", 1, MAX_TERMS)
        depth = math.ceil(min(reach / columns.dt, columns.longest))
        gap = max(depth, span) + 3
        self._values = columns.spaced(gap)
        values = self._values[:, explained]
        # The slope of the least-squares line. Noise at its centre does not enter.
        offsets = np.arange(-span, span + 1.0)
        rate = np.correlate(values, offsets / (offsets @ offsets), "same")
        # Candidates are compared on the same stretch, but a short recording still serves those
        # that fit into it.
        usable = ~np.isnan(rate)
        first = gap
        for part in columns.parts:
            usable[first : first + (depth if len(part) > 2 * depth else 0)] = False
            first += len(part) + gap
        self._rows = thinned(np.flatnonzero(usable), _MOST_ROWS)
        self.needed = terms * _FEWEST_SPLINES * _ROWS_FOR_A_SPLINE
        available = min(len(self._rows), sum(max(len(part) - depth, 0) for part in columns.parts))
        if available < self.needed:
            raise DataError(
                f"Delays up to {reach:g} leave {available} usable samples, but {self.needed} are "
                "needed. Pass a longer series, or use fewer or shorter delays."
            )
        rate = rate[self._rows]
        if np.ptp(rate) <= 1e-12 * np.abs(values[self._rows]).max():
            raise DataError(
                f"{columns.names[explained]!r} changes at a constant rate, so no delay can show. "
                "Choose a signal that fluctuates."
            )
        self.time_scale = float(columns.dt * values[self._rows].std() / rate.std())
        size = int(np.clip(available // (10 * terms), _FEWEST_SPLINES, _MOST_SPLINES))
        self._basis = functools.cache(lambda column: spline_basis(columns.measured(column), size))
        self._splines = functools.lru_cache(maxsize=64)(self._make_splines)
        response = spline_basis(rate, size)(rate)
        self._responses = response.shape[1]
        self._fixed = np.hstack([response, *(self._splines(*term) for term in fixed)])
        self._complete = ~np.isnan(self._fixed).any(axis=1)

    def _make_splines(self, column: int, delay: float) -> Floats:
        # On average a held value is half a sample old.
        held = self._hold_inputs and column >= self._columns.signals
        lag = delay / self._columns.dt + 0.5 * held
        return self._basis(column)(read_back(self._values[:, column], self._rows, lag))

    def score(self, terms: list[tuple[int, float]]) -> tuple[float, int]:
        """Return the maximal correlation, and the number of samples behind it."""
        blocks = [self._splines(*term) for term in terms]
        complete = np.all([self._complete, *(~np.isnan(block[:, 0]) for block in blocks)], axis=0)
        count = int(complete.sum())
        if count < self.needed:
            return math.nan, count
        table = np.hstack([self._fixed, *blocks])[complete]
        return first_canonical_correlation(table, self._responses), count
