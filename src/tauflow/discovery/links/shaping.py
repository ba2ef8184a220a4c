"""Fit what a regression is not linear in: its fading, and its terms' lags and widths."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.discovery.links.regression import Regression, Target, summed
from tauflow.discovery.links.terms import Term, read

FADINGS = 0.0, 0.3, 0.55, 0.75, 0.87, 0.94
PARAMETER = 2.5  # Nats that a fading, or a term that is not plain, must gain.
_MEMORIES, _SHARES = (0.7, 0.93), (0.5, 0.9)  # Of the recent errors, in a row's variance.
_WILD = 3.0  # Standard deviations. A larger error counts as one of this size.
_NORMAL_SQUARE = 1.642  # Four fifths of normal errors have a smaller square.


def faded(target: Target, terms: Sequence[Term]) -> Regression:
    """Fit with the fading that suits."""
    return best_of(Regression(target, terms, fading) for fading in FADINGS)


def best_of(fits: Iterable[Regression]) -> Regression:
    """Choose among fits to the same rows, each of whose parameters must earn its place."""

    def loss(fit: Regression) -> float:
        parameters = sum(term.order for term in fit.terms) + (fit.fading > 0)
        return fit.rows / 2 * math.log(fit.squares) + PARAMETER * parameters

    return min(fits, key=loss)


def reweighted(fit: Regression) -> Target:
    """Let the rows count less whose errors are wild, or follow large ones."""
    scored = fit.weights > 0
    squares = (fit.errors / np.where(scored, fit.weights, 1.0)) ** 2
    variances = _volatility(squares, scored)
    usual = np.quantile((squares / variances)[scored], 0.8) / _NORMAL_SQUARE + 1e-300
    weights = np.maximum(variances, squares / (_WILD**2 * usual)) ** -0.5
    return replace(fit.target, weights=weights / np.sqrt(np.mean(weights**2)))


def _volatility(squares: Floats, scored: Bools) -> Floats:
    """Return each row's variance as the errors before it foretell it, if they do."""
    ones = np.ones(len(squares))
    squares = np.where(scored, squares / (squares[scored].mean() + 1e-300), 1.0) + 1e-12
    excess = np.append(0.0, squares[:-1] - 1)[None]
    recent = np.vstack([(1 - memory) * summed(excess, memory, ones, ones) for memory in _MEMORIES])
    options = np.vstack([ones, *(1 + share * recent for share in _SHARES)])
    # Laplace's likelihood, since a few wild errors would decide Gauss's.
    sizes = np.sqrt(options[:, scored])
    losses = np.log((np.sqrt(squares[scored]) / sizes).mean(axis=1)) * scored.sum() + np.log(
        sizes
    ).sum(axis=1)
    losses[0] -= PARAMETER
    return options[losses.argmin()]


def placed(fit: Regression, term: Term, rest: Regression | None = None) -> Term:
    """Climb to the lag and width at which a term's present curve adds most to the ``rest``."""
    features, curve, rest = fit.target.features, fit.curve(term), rest or fit.without([term])
    soonest, gains = features.soonest(term.source), dict[Term, float]()
    longest = features.memory if term.source == fit.target.column else features.longest
    while True:
        new = [
            each
            for each in dict.fromkeys(_near(term))
            if each not in gains
            and each.lag >= soonest + (each.width - 1) / 2
            and (each.reach <= longest or each == term)
        ]
        if new:
            trial = rest.tried(np.array([read(features, each, curve) for each in new]))
            for each, squares in zip(new, trial.squares[:, 0].tolist(), strict=True):
                gains[each] = squares / 2 - PARAMETER * (not each.is_plain)
        if (best := max(gains, key=gains.__getitem__, default=term)) == term:
            return term
        term = best


def _near(term: Term) -> Iterator[Term]:
    for step in (0, -1, -0.5, -0.25, 0.25, 0.5, 1):
        yield term._replace(lag=term.lag + step * term.width)
    for width in (2 * term.width, max(term.width // 2, 1)):
        yield term._replace(width=width)
    yield term._replace(lag=round(term.lag), width=1)
