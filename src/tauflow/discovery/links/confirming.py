"""From one signal's terms to its links: drop what is explained away, and describe the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy

from tauflow.arrays import Floats
from tauflow.discovery.links.findings import SHORTEST_DELAY, STRONG, Finding
from tauflow.discovery.links.regression import OWN_LAGS, Regression
from tauflow.discovery.links.screen import SCREENED
from tauflow.discovery.links.stepwise import Stepwise
from tauflow.discovery.links.terms import Term, read
from tauflow.discovery.links.timing import timed
from tauflow.discovery.proposals import Link
from tauflow.training.periods import waves

# The links alone may fall short of the whole fit by this share of a delay's gain, or by 5 %.
# Each of the signal's own lags beyond two that they need counts as a loss of that size too.
_LOST, _LEAST_LOST = 0.25, 0.05
_MONOTONIC = 0.6  # The share of a curve's ups and downs that must add up, for it to have a sign.
_CYCLE, _OVERSAMPLING = 0.25, 8  # The share of a term's variance that makes one wave count.
_MERE_COPY = 0.5  # Of a driver's use. Between closer rivals, the chain is the likelier.
_ONE_LINK = 1.5  # A source's time scales, within which its terms belong to one link.


@dataclass(frozen=True)
class Confirmation:
    """``expected`` holds each signal's predictions."""

    stepwise: Stepwise
    expected: Sequence[Floats]
    partners: Sequence[int]
    lawful: bool

    def run(self, terms: Sequence[Term], fading: float) -> tuple[list[Finding], Floats]:
        """Return the links, and for each column the surprise of its best term."""
        fit, surprises = self._pruned(Regression(self.stepwise.target, terms, fading))
        own, scores = fit.target.column, self.stepwise.scores(fit)
        groups = self._grouped(sorted(fit.terms, key=lambda term: -surprises[term]))
        groups = {k: group for k, group in groups.items() if k.source != own or k.lag > OWN_LAGS}
        delayed = {leader: self._is_delayed(fit, leader, group) for leader, group in groups.items()}
        leaders = [leader for leader in groups if leader.source != own or delayed[leader]]
        present = [t for t in fit.terms if all(k == own and lag < 2 for k, lag in t.readings)]
        simple, timings = timed(fit, leaders, present, self.lawful) if leaders else (fit, [])
        lags = dict(zip(leaders, timings, strict=True))
        # A delay takes the place of an embedding, where a mere lag of one only adds to it.
        loss = math.log(simple.squares / fit.changed(reach=simple.reach).squares)
        loss += _LOST * max(len(simple.past) - 2, 0)
        findings = []
        for leader, group in groups.items():
            link = Link(leader.source, own, *lags.get(leader, (leader.lag, leader.width)))
            rest = fit.without(group)
            strength = math.sqrt(max(1 - fit.squares / rest.squares, 0))
            if leader.source == own:
                gain = math.log(rest.squares / fit.squares)
                faint = self.lawful and strength < STRONG
                delayed[leader] &= not faint and loss < max(_LOST * gain, _LEAST_LOST)
            profile = self.stepwise.profile(rest, leader.source)
            sign, best = _sign(fit, group[0]), surprises[group[0]] - self.stepwise.discount(leader)
            findings.append(Finding(link, strength, sign, best, delayed[leader], True, profile))
            scores[leader.source] = max(scores[leader.source], best)
        longest, bar = fit.target.features.longest, self.stepwise.bar
        return [f for f in findings if f.link.delay < longest + 0.25 and f.surprise > bar], scores

    def _pruned(self, fit: Regression) -> tuple[Regression, dict[Term, float]]:
        """Noise hides part of a source, so its own sources would seem to act directly.

        They say no more than what it was expected to be, and so each term must add to that. It
        must also add to the present of the signals that move with this one within a sample.
        """
        features = fit.target.features
        present = [features.table[partner, :1].astype(float) for partner in self.partners]
        while True:
            expected = {
                t: self._as_expected(fit, t) for t in fit.terms if t.source < features.signals
            }
            surprises = {}
            for term in fit.terms:
                controls = [*present, *(column for t, column in expected.items() if t != term)]
                controls += _cycle(fit, term) + _ends(fit, term) * self.lawful
                surprises[term] = self.stepwise.surprise(fit.without([term], controls), term)
            weakest = min(surprises, key=surprises.__getitem__, default=None)
            if weakest is None or surprises[weakest] > self.stepwise.bar:
                return fit, surprises
            dropped = self._copy_of(fit, weakest, expected) or weakest
            fit = Regression(fit.target, [t for t in fit.terms if t != dropped], fit.fading)

    def _copy_of(self, fit: Regression, term: Term, expected: dict[Term, Floats]) -> Term | None:
        """Return another term that explains this one away, and is itself of far less use.

        Its source then only follows the same driver sooner, and passes nothing of its own on.
        """

        def loss(own: Term) -> float:
            return math.log(fit.without([own]).squares / fit.squares)

        if self.stepwise.surprise(fit.without([term]), term) < self.stepwise.bar:
            return None
        most = _MERE_COPY * loss(term)
        for other, column in expected.items():
            if other.source not in (term.source, fit.target.column) and loss(other) < most:
                rest = fit.without([term], [column])
                if self.stepwise.surprise(rest, term) < self.stepwise.bar:
                    return other
        return None

    def _as_expected(self, fit: Regression, term: Term) -> Floats:
        return read(fit.target.features, term, fit.curve(term, self.expected[term.source]))

    def _grouped(self, terms: Sequence[Term]) -> dict[Term, list[Term]]:
        """Gather the terms that read one source at about one lag, under the first of them."""
        groups: dict[Term, list[Term]] = {}
        for term in terms:
            for factor in term.factors:
                reach = _ONE_LINK * self.stepwise.features.responses[factor.source]
                near = (
                    leader
                    for leader in groups
                    if leader.source == factor.source
                    and abs(leader.lag - factor.lag) < max(leader.width + factor.width, reach)
                )
                groups.setdefault(next(near, factor), []).append(term)
        return groups

    def _is_delayed(self, fit: Regression, leader: Term, group: Sequence[Term]) -> bool:
        """Any smooth signal's past predicts it, and whatever it is coupled with.

        So its own lag must tell what the lags around it do not, and another's what its present
        does not.
        """
        source, response = leader.source, self.stepwise.features.responses[leader.source]
        if source == fit.target.column:
            step, lag = max(leader.width + 1, response // 2), round(leader.lag)
            rivals = [Term(source, max(lag + k * step, 1)) for k in (-2, -1, 1, 2)]
        elif self.lawful:
            factors = {fit.target.column, *(term.source for term in fit.terms)}
            rivals = [Term(source, 1, SCREENED), Term(source, 2)]
            rivals += [Term(source, 1, partner=(factor, 1)) for factor in sorted(factors)]
        else:
            return leader.lag > SHORTEST_DELAY
        shortest = response * (_ONE_LINK if source == fit.target.column else 1)
        rest = fit.changed(terms=[*(term for term in fit.terms if term not in group), *rivals])
        surprise = self.stepwise.surprise(rest, group[0]) - self.stepwise.discount(leader)
        return leader.lag > max(shortest, SHORTEST_DELAY) and surprise > self.stepwise.bar


def _ends(fit: Regression, tested: Term) -> list[Floats]:
    """Return the other terms as they are at the end of the step, where they act within it.

    A regression must foretell that from the past, and any lag that helps would seem a link.
    """
    others = (term for term in fit.terms if term != tested and term.reach <= 2)
    apart = (term for term in others if all(k != fit.target.column for k, _ in term.readings))
    return [np.roll(fit.target.columns(term), -1, axis=1) for term in apart]


def _cycle(fit: Regression, term: Term) -> list[Floats]:
    """Return the wave that makes up much of a term, if any: all cycles of one period correlate."""
    if term.source == fit.target.column or term.partner:
        return []
    (curve,) = fit.curve(term)
    size = scipy.fft.next_fast_len(_OVERSAMPLING * len(curve), real=True)
    power = np.abs(scipy.fft.rfft(curve.astype(np.float32), size)) ** 2
    if 2 * power.max() < _CYCLE * len(curve) * (curve @ curve):
        return []
    return [waves(np.arange(len(curve)), np.array([power.argmax() / size])).T]


def _sign(fit: Regression, term: Term) -> int:
    values = fit.target.features.values[:, term.source]
    rises = np.diff(fit.curve(term, np.quantile(values, np.linspace(0.03, 0.97, 12))))
    monotonic = not term.partner and abs(rises.sum()) > _MONOTONIC * np.abs(rises).sum()
    return int(np.sign(rises.sum()) * monotonic)
