"""Find the lags of one signal's links between samples, with their standard errors."""

from collections.abc import Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.discovery.links.regression import Regression, Target, inflation
from tauflow.discovery.links.shaping import FADINGS, placed
from tauflow.discovery.links.terms import Term, read

_FINE_FADINGS = np.interp(np.arange(0, len(FADINGS) - 0.5, 0.5), range(len(FADINGS)), FADINGS)
_NOISE_LAGS = 4
_ROUNDS = 2
# One more of a signal's own values must gain these nats and, under noise, this share of the error.
_SECOND_ORDER, _CLEARLY = 0.4, 5.0


def timed(
    fit: Regression, links: Sequence[Term], rest: Sequence[Term], lawful: bool
) -> tuple[Regression, list[tuple[float, float]]]:
    """Return a fit of the links alone, and the middle of what each reads with its standard error.

    A signal's earlier values shift its phase just as a lag does, and a fit that uses them to tell
    it from its noise has its lags too short. So they are left out, unless its dynamics need them.
    """
    target, links = fit.target, list(links)
    reach = max(fit.reach, *(term.reach + term.width + 1 for term in links))
    fit = _simplest(target, [*links, *rest], reach, lawful)
    for _ in range(_ROUNDS):
        moved = [term if term.partner else placed(fit, term) for term in links]
        if moved == links:
            break
        links = moved
        fit = _faded(target, [*links, *rest], reach, len(fit.past))
    slopes = [_slope(fit, term) for term in links]
    noise = [np.roll(fit.errors, lag + 1)[None] for lag in range(_NOISE_LAGS)]
    return fit, [
        _refined(fit.changed(controls=[*slopes[:k], *slopes[k + 1 :], *noise]), term, slopes[k])
        for k, term in enumerate(links)
    ]


def _faded(target: Target, terms: Sequence[Term], reach: int, own_lags: int) -> Regression:
    past = target.past[:own_lags]
    fits = (Regression(target, terms, fading, (), reach, past) for fading in _FINE_FADINGS)
    return min(fits, key=lambda fit: fit.squares)


def _simplest(target: Target, terms: Sequence[Term], reach: int, lawful: bool) -> Regression:
    fit = _faded(target, terms, reach, 1)
    least = max(_SECOND_ORDER * (lawful or fit.fading > FADINGS[1]), 2 * _CLEARLY / fit.rows)
    full = min(fit.changed(past=target.past, fading=each).squares for each in (0, fit.fading))
    while np.log(fit.squares / full) > least and len(fit.past) < len(target.past):
        fit = _faded(target, terms, reach, len(fit.past) + 1)
    return fit


def _step(term: Term) -> float:
    return max(term.width / 2, 1.0)


def _slope(fit: Regression, term: Term) -> Floats:
    """Return how a term's part of the fit changes with its lag."""
    features = fit.target.features
    soonest = features.soonest(term.source)
    ends = [term._replace(lag=max(term.lag + side * _step(term), soonest)) for side in (-1, 1)]
    early, late = (read(features, each, fit.curve(term)) for each in ends)
    return (late - early) / (ends[1].middle(soonest) - ends[0].middle(soonest))


def _refined(fit: Regression, term: Term, slope: Floats) -> tuple[float, float]:
    """Take one step of Gauss-Newton."""
    (column,), soonest = fit.unexplained(slope), fit.target.features.soonest(term.source)
    size = column @ column + 1e-300
    shift = np.clip(column @ fit.errors / size, -_step(term), _step(term))
    excess = inflation(column, fit.errors, fit.errors - shift * column)
    error = np.sqrt(excess * fit.squares / max(fit.freedom - 1, 1) / size)
    # The term fitted better than its neighbours, which says more than so vague a step.
    shift *= error < _step(term) / 2
    return float(max(term.middle(soonest) + shift, soonest)), float(min(error, term.reach + 1))
