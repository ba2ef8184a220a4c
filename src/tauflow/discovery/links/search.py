"""Search every signal for its links."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.discovery.links.background import Timetable, background_of
from tauflow.discovery.links.confirming import Confirmation
from tauflow.discovery.links.features import Features
from tauflow.discovery.links.findings import Finding, without_echoes
from tauflow.discovery.links.lags import as_delays, is_smooth, rough
from tauflow.discovery.links.regression import Target
from tauflow.discovery.links.screen import Screen
from tauflow.discovery.links.stepwise import Stepwise
from tauflow.discovery.links.terms import Term
from tauflow.discovery.links.undirected import partners
from tauflow.discovery.proposals import Link
from tauflow.threads import thread_map
from tauflow.training.samples import Samples

FALSE_RATE = 0.05
_UNDIRECTED = 0.15  # The share of the false rate that goes to links within one sample.
# Without noise, a term's least flaw would seem a link. It is a share of the spread, or of a step.
_DITHER, _STEP_DITHER = 0.01, 0.05
_LAWFUL = 0.7  # The most that a law's curves leave of what its straight terms do.


class Survey(NamedTuple):
    """The links, and ``scores[source, target]`` for all the pairs of signals.

    ``lawful`` signals are smooth and nonlinear, as those of an equation are. Their pasts tell so
    much of any variable that is hidden that a regression's lags need not be delays. The ``settled``
    signals have had a contest of their own, which has the last word.
    """

    findings: list[Finding]
    scores: Floats
    lawful: bool
    notes: tuple[str, ...] = ()
    settled: frozenset[int] = frozenset()


class _Choice(NamedTuple):
    """What the stepwise search leaves of one signal."""

    terms: list[Term]
    fading: float
    weights: Floats | float
    predictions: Floats
    errors: Floats
    curved: bool  # Whether terms that are not linear explain much.


def search_links(
    samples: Samples,
    longest: int,
    periods: Sequence[float] = (),
    false_rate: float = FALSE_RATE,
    hold_inputs: bool = True,
) -> Survey:
    """Look back ``longest`` samples. Seasons of the given ``periods`` are no signal's doing."""
    signals, (values, known) = samples.states.shape[1], _standardised(samples)
    smooth, bar = is_smooth(samples), -math.log(false_rate * (1 - _UNDIRECTED))
    if timetable := Timetable.of(samples, values, periods):
        values = values - timetable.means
        values /= values.std(axis=0)
    period = timetable.period if timetable else 0
    background = background_of(samples, values, periods, smooth)
    for last in [True] if known.all() else [False, True]:
        features = Features(values, known, samples.position, signals, longest, background, period)
        screen = Screen(features.table, features.memory)
        stepwise = functools.partial(_stepwise, features, screen, bar, smooth)
        choices = thread_map(functools.partial(_chosen, stepwise), range(signals))
        expected = [choice.predictions for choice in choices]
        if not last:
            values = _refilled(values, known, np.column_stack(expected))
    errors = np.array([choice.errors for choice in choices])
    together = partners(errors, -math.log(false_rate * _UNDIRECTED))
    lawful = smooth and 2 * sum(choice.curved for choice in choices) >= signals

    def confirmed(k: int) -> tuple[list[Finding], Floats]:
        terms, fading, weights = choices[k][:3]
        confirmation = Confirmation(stepwise(k, weights), expected, [*together[k]], lawful)
        return confirmation.run(terms, fading)

    each = thread_map(confirmed, range(signals))
    directed = without_echoes([finding for findings, _ in each for finding in findings])
    links = as_delays([f.link for f in directed], rough(samples) & smooth, lawful, hold_inputs)
    findings = [
        finding._replace(link=link, surprise=finding.surprise + math.log(1 - _UNDIRECTED))
        for finding, link in zip(directed, links, strict=True)
    ]
    for target, own in enumerate(together):
        for source, (correlation, surprise) in own.items():
            size, sign = abs(correlation), int(np.sign(correlation))
            link, surprise = Link(source, target, 0.0, math.nan), surprise + math.log(_UNDIRECTED)
            findings.append(Finding(link, size, sign, surprise, delayed=False, directed=False))
    scores = np.column_stack([scores for _, scores in each])[:signals]
    return Survey(findings, scores, lawful)


def _stepwise(
    features: Features,
    screen: Screen,
    bar: float,
    smooth: bool,
    column: int,
    weights: Floats | float = 1.0,
) -> Stepwise:
    return Stepwise(Target(features, column, weights), screen, bar, smooth)


def _chosen(stepwise: Callable[[int], Stepwise], column: int) -> _Choice:
    fit = stepwise(column).run()
    straight = fit.without([term for term in fit.terms if term.order > 1 or term.partner])
    curved = fit.squares < _LAWFUL * straight.squares
    return _Choice(fit.terms, fit.fading, fit.target.weights, fit.predictions(), fit.errors, curved)


def _standardised(samples: Samples) -> tuple[Floats, Bools]:
    """Fill each gap with the value before it. One from after it would hold the future."""
    measured = np.hstack([samples.aligned(), samples.inputs])
    known, spread = ~np.isnan(measured), np.nanstd(measured, axis=0)
    values = (measured - np.nanmean(measured, axis=0)) / np.where(spread > 0, spread, 1)
    latest = np.maximum.accumulate(known * np.arange(len(known))[:, None])
    values = np.nan_to_num(np.take_along_axis(values, latest, axis=0))
    steps = np.diff(values, axis=0).std(axis=0)
    dither = np.minimum(_DITHER, _STEP_DITHER * np.where(steps > 0, steps, 1))
    return values + dither * np.random.default_rng(0).standard_normal(values.shape), known


def _refilled(values: Floats, known: Bools, expected: Floats) -> Floats:
    """Through a gap that is filled from its own past alone, a signal's sources would show."""
    values = values.copy()
    own = values[:, : expected.shape[1]]
    clipped = expected.clip(own.min(axis=0), own.max(axis=0))
    np.copyto(own, clipped, where=~known[:, : expected.shape[1]])
    return values
