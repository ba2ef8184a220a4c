"""Regress one signal on its own last values and on some terms, and try further columns."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import scipy
from scipy.linalg import lapack

from tauflow.arrays import Floats
from tauflow.discovery.links.features import Features
from tauflow.discovery.links.terms import Term, read
from tauflow.engine.compiling import kernel

OWN_LAGS = 4
_RIDGE = 1e-8  # For each row, where a column has a mean square of 1.
_CORRELATED_LAGS = 40


@dataclass(frozen=True, eq=False)
class Target:
    """A signal that is to be explained. It keeps the columns that have been read for it.

    ``weights`` are one over the size that each row's error was expected to have.
    """

    features: Features
    column: int
    weights: Floats | float = 1.0
    _columns: dict[Term, Floats] = field(default_factory=dict)

    def columns(self, term: Term) -> Floats:
        if term not in self._columns:
            self._columns[term] = read(self.features, term)
        return self._columns[term]

    @property
    def past(self) -> list[Term]:
        return [Term(self.column, lag) for lag in range(1, OWN_LAGS + 1)]


class Regression:
    """Its errors are a moving average: each holds minus ``fading`` times the last innovation.

    That is what noise on the measurements makes of them. Without it, anything that helps to tell
    the signal from its noise would seem to drive it. ``controls`` are further columns, and the
    first ``reach`` rows of each recording are left out.
    """

    def __init__(
        self,
        target: Target,
        terms: Sequence[Term],
        fading: float,
        controls: Sequence[Floats] = (),
        reach: int = OWN_LAGS,
        past: Sequence[Term] | None = None,
    ) -> None:
        features, past = target.features, target.past if past is None else past
        self.target, self.terms, self.fading, self.past = target, [*terms], fading, past
        self.reach = max([reach, *(term.reach for term in terms)])
        self.live = (features.position >= self.reach) * 1.0
        self.weights = self.live * features.known[:, target.column] * target.weights
        parts = *map(target.columns, terms), *controls, *map(target.columns, past), self.live
        self._raw = np.vstack([*parts, features.background, features.table[target.column, 0]])
        table = self.summed(self._raw)
        self._design, gram = table[:-1], table @ table.T
        gram.flat[:: len(gram) + 1] += _RIDGE * len(self.live)
        whitening = lapack.dtrtri(lapack.dpotrf(gram[:-1, :-1], lower=True)[0], lower=True)[0]
        self.inverse = whitening.T @ whitening
        self.coefficients = self.inverse @ gram[-1, :-1]
        self.errors = table[-1] - self.coefficients @ self._design
        self.rows = int(np.count_nonzero(self.weights))
        self.freedom = self.rows - len(self._design) - features.period
        self.squares = max(float(self.errors @ self.errors), 1e-300)

    def summed(self, series: Floats) -> Floats:
        return summed(series, self.fading, self.live, self.weights)

    def changed(self, **changes: Any) -> Regression:
        """Fit again on the same rows, with other arguments."""
        same = {name: getattr(self, name) for name in ("terms", "fading", "reach", "past")}
        return Regression(self.target, **same | changes)

    def without(self, terms: Sequence[Term], controls: Sequence[Floats] = ()) -> Regression:
        return self.changed(terms=[t for t in self.terms if t not in terms], controls=controls)

    def curve(self, term: Term, values: Floats | None = None) -> Floats:
        """Return a term's fitted function at some values, by default its source's, as one row."""
        features = self.target.features
        first = sum(each.order for each in self.terms[: self.terms.index(term)])
        table = features.table[term.source] if values is None else features.of(term.source, values)
        return self.coefficients[None, first : first + term.order] @ table[: term.order]

    def predictions(self) -> Floats:
        """Return each row's value as it was expected a step before."""
        misses = self._raw[-1:] - self.coefficients @ self._raw[:-1]
        return self._raw[-1] - summed(misses, self.fading, self.live, self.live)[0]

    def unexplained(self, series: Floats) -> Floats:
        """Return the part of each series, once `summed`, that the regression does not hold."""
        series = self.summed(series)
        series -= (series @ self._design.T @ self.inverse) @ self._design
        return series

    def tried(self, columns: Floats) -> Trial:
        """Try each of some sets of columns alone: shape ``(sets, columns, rows)``."""
        size, rows = columns.shape[1:]
        parts = self.unexplained(columns.reshape(-1, rows)).reshape(columns.shape)
        grams = parts @ parts.transpose(0, 2, 1) + 10 * _RIDGE * rows * np.eye(size)
        whitening = np.linalg.inv(np.linalg.cholesky(grams))
        pulls = (whitening @ (parts @ self.errors)[..., None])[..., 0]
        shares = np.minimum((pulls**2).cumsum(axis=1) / self.squares, 1 - 1e-12)
        # Bartlett's factor makes the likelihood ratio chi-square in short records too.
        squares = -np.log1p(-shares) * np.maximum(self.freedom - np.arange(size) / 2 - 1, 0)
        return Trial(self, parts, (pulls[..., None] * whitening).cumsum(axis=1), squares)

    @functools.cached_property
    def backwards(self) -> Floats:
        """The errors as a column meets them before it is `summed`, in standard deviations."""
        errors, live = (self.errors * self.weights)[None, ::-1].copy(), self.live[::-1].copy()
        return summed(errors, self.fading, live, live)[0, ::-1] * np.sqrt(self.rows / self.squares)


class Trial(NamedTuple):
    """What the first one, two and more columns of each set add, as ``squares`` of chi-square."""

    fit: Regression
    parts: Floats
    coefficients: Floats  # (sets, sizes, columns)
    squares: Floats  # (sets, sizes)

    def surprise(self, place: int, size: int, more: int = 0) -> float:
        """Allow for errors that are uneven or correlated, and for ``more`` fitted parameters."""
        fitted = self.coefficients[place, size - 1] @ self.parts[place]
        excess = inflation(fitted, self.fit.errors, self.fit.errors - fitted)
        return float(surprise(self.squares[place, size - 1] / excess, size + more))


def surprise(squares: Floats, freedom: Floats | int) -> Floats:
    """Return minus the logarithm of the tail of chi-square, also where that underflows."""
    near = np.minimum(squares, 1000.0)
    return (squares - near) / 2 - np.log(scipy.special.chdtrc(freedom, near))


def inflation(column: Floats, before: Floats, after: Floats) -> float:
    """Return how much more a column's coefficient varies than even, white errors would make it.

    ``before`` and ``after`` are the errors without it and with it, and zero in unscored rows.
    """
    shares, rows = column**2 / (column @ column + 1e-300), int(np.count_nonzero(before))
    # Each row's error is that of a fit without it, so that one coincidence proves nothing.
    uneven = shares @ (after / np.maximum(1 - shares, 1e-6)) ** 2 / (after @ after + 1e-300)
    correlated = _correlated(column, before, min(_CORRELATED_LAGS, rows // 15))
    return max(rows * float(uneven), 1.0) * max(correlated, 1.0)


@kernel
def _correlated(first: Floats, second: Floats, lags: int) -> float:
    """Return Bartlett's (1935) factor on the variance of a correlation between two series."""
    one, two = np.zeros(lags + 1), np.zeros(lags + 1)
    for row in range(len(first) - lags):
        for lag in range(lags + 1):
            one[lag] += first[row] * first[row + lag]
            two[lag] += second[row] * second[row + lag]
    total = 1.0
    for lag in range(1, lags + 1):
        total += 2 * (1 - lag / (lags + 1)) * one[lag] * two[lag] / (one[0] * two[0] + 1e-300)
    return total


@kernel
def summed(series: Floats, fading: float, live: Floats, weights: Floats) -> Floats:
    """Sum each series' past with a ``fading``, from zero wherever a row is not ``live``."""
    result = np.empty(series.shape)
    for k in range(len(series)):
        total = 0.0
        if fading == 0:
            for row in range(series.shape[1]):
                result[k, row] = weights[row] * series[k, row]
            continue
        for row in range(series.shape[1]):
            total = live[row] * series[k, row] + (live[row] * fading) * total
            result[k, row] = weights[row] * total
    return result
