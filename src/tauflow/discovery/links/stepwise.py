"""Choose one signal's terms: add the most surprising, reshape the others, and drop the needless."""

import itertools
from collections.abc import Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.discovery.links.features import SIZE
from tauflow.discovery.links.regression import OWN_LAGS, Regression, Target, surprise
from tauflow.discovery.links.screen import SCREENED, Screen, peaks
from tauflow.discovery.links.shaping import PARAMETER, best_of, faded, placed, reweighted
from tauflow.discovery.links.terms import ORDERS, Term, read_all

# The false rate is shared among the orders and products, and among lags as 1 / (lag + _NEAR).
_SHARES, _PRODUCTS, _NEAR = np.array([0.45, 0.15, 0.15, 0.07, 0.03]), 0.15, 5
_CHANGES = 0.15  # The share of each order's that goes to changes.
_SHORTLIST, _PARTNERS, _PRESENT, _TESTED = 8, 3, 5, 5
_MOST_TERMS = 20
_MOST_SPENT = 0.25  # Functions for each row.
_OWN_DISCOUNT, _RECENT = 5.0, 2  # Nats, and time scales.
_ON_TRIAL = 2.0  # Nats that a term may lack while others are still missing.


class Stepwise:
    """A term's surprise, minus the logarithm of its p-value, must exceed its price by ``bar``.

    The price allows for all the terms of all the signals that could have been tried (Bonferroni's
    bound, with weights).
    """

    def __init__(self, target: Target, screen: Screen, bar: float, smooth: bool) -> None:
        self.target, self.screen, self.bar, self.smooth = target, screen, bar, smooth
        self.features = features = target.features
        lags, columns = np.arange(features.memory + 1.0), len(features.table)
        shares = np.tile(1 / (lags + _NEAR), (columns, 1))
        shares[np.arange(columns) != target.column, features.longest + 1 :] = 0.0
        shares[: features.signals, 0] = 0.0
        with np.errstate(divide="ignore"):
            self._by_lag = np.log(columns * shares.sum(axis=1, keepdims=True) / shares)

    def _prices(self, term: Term) -> Floats:
        """Return a term's price at each of the `ORDERS`."""
        finding = sum(self._by_lag[source, round(lag)] for source, lag in term.readings)
        shares = np.full(len(ORDERS), 2 * _PRODUCTS) if term.partner else _SHARES
        shares = shares * (_CHANGES if term.change else 1 - _CHANGES)
        return finding + np.log(self.features.signals / shares) - self.discount(term)

    def discount(self, term: Term) -> float:
        """What a signal's recent past explains is no claim, and should not be left to others."""
        own = all(source == self.target.column for source, _ in term.readings)
        recent = max(OWN_LAGS, _RECENT * self.features.responses[self.target.column])
        return _OWN_DISCOUNT * (own and max(lag for _, lag in term.readings) <= recent)

    def surprise(self, rest: Regression, term: Term) -> float:
        """Return a term's surprise beyond its price, where it is added to the ``rest``."""
        trial = rest.tried(self.target.columns(term)[None])
        price = self._prices(term)[ORDERS.index(term.order)]
        return trial.surprise(0, term.order, not term.is_plain) - float(price)

    def scores(self, fit: Regression) -> Floats:
        """Return roughly that for each column's best further term, short of the bar."""
        return np.minimum(self._merits(fit).max(axis=1) - np.log(self.features.signals), self.bar)

    def profile(self, rest: Regression, source: int) -> Floats:
        """Return roughly a source's partial correlation at each lag."""
        squares = self.screen.squares(rest.backwards, rest.fading, slice(source, source + 1))
        shares = np.maximum(*squares)[0] / rest.rows * np.isfinite(self._by_lag[source])
        return np.sqrt(np.minimum(shares, 1))

    def run(self) -> Regression:
        fit, bar, added = faded(reweighted(faded(self.target, [])), []), self.bar - _ON_TRIAL, set()
        for _ in range(_MOST_TERMS):
            new = self._next(fit, bar)
            if not new or new in added or new in fit.terms:
                break
            added.add(new)
            terms = [*fit.terms, new]
            fit = faded(reweighted(fit.changed(terms=terms)), terms)
            for term in reversed(fit.terms):
                fit = self._reshaped(fit, term, bar) if term in fit.terms else fit
        return fit

    def _next(self, fit: Regression, bar: float) -> Term | None:
        # A fading may stand in for a term that is missing, and would then blur it.
        starts = [fit, fit.changed(fading=0.0)] if fit.fading and not self.smooth else [fit]
        found = {}
        for start in starts:
            merits = self._merits(start)
            singles = self._singles(merits)
            others = (term for term in singles if term.source != self.target.column)
            changes = [term._replace(order=1, change=True) for term in others]
            if new := self._best(start, [singles, self._products(start, merits) + changes], bar):
                found[new] = start
        if len(found) < 2:
            return next(iter(found), None)
        reach = max(fit.reach, *(new.reach for new in found))
        fits = (start.changed(terms=[*fit.terms, new], reach=reach) for new, start in found.items())
        return best_of(fits).terms[-1]

    def _best(self, fit: Regression, batches: Sequence[Sequence[Term]], bar: float) -> Term | None:
        """Return the term, at any order up to its own, that gains most among those that pass.

        The terms of a batch have one order.
        """
        options, most = [], fit.freedom - (1 - _MOST_SPENT) * (fit.rows - self.features.period)
        for terms in batches:
            orders = np.array([order for order in ORDERS if order <= terms[0].order])
            trial = fit.tried(read_all(self.features, terms))
            prices = np.array([self._prices(term)[: len(orders)] for term in terms])
            gains = surprise(trial.squares[:, orders - 1], orders) - prices
            for place, k in np.argwhere((gains > bar) & (orders <= most)).tolist():
                term = terms[place]._replace(order=int(orders[k]))
                options.append((gains[place, k], term, prices[place, k], trial, place))
        for _, term, price, trial, place in sorted(options, key=lambda each: -each[0])[:_TESTED]:
            if trial.surprise(place, term.order) - price > bar:
                return term
        return None

    def _merits(self, fit: Regression) -> Floats:
        """Return roughly what each column at each lag would gain beyond its price."""
        lines, curves = self.screen.squares(fit.backwards, fit.fading)
        return np.maximum(lines, curves - 2 * SCREENED) / 2 - self._by_lag

    def _singles(self, merits: Floats) -> list[Term]:
        own = self.target.column
        # The screen underrates whatever the signal's last values nearly hold, as its earlier ones.
        places = [*peaks(merits, _SHORTLIST), (own, 1)]
        places += [(own, lag) for _, lag in peaks(merits[own, None], 2)]
        return [Term(*place, SCREENED) for place in dict.fromkeys(places)]

    def _products(self, fit: Regression, merits: Floats) -> list[Term]:
        """Find the best second factor for each of some likely first ones."""
        firsts = [(source, round(lag)) for term in fit.terms for source, lag in term.readings]
        firsts = [*dict.fromkeys([*self._factors(fit), *firsts, (self.target.column, 1)])]
        series = read_all(self.features, [Term(*each) for each in firsts])[:, 0] * fit.backwards
        lags = merits.shape[1]
        found = self.screen.products(_normalised(series), slice(0, 1))[0, ..., :lags]
        best = (found**2 / 2 - self._by_lag).reshape(len(found), -1).argmax(axis=1)
        pairs = [*zip(firsts, (divmod(k, lags) for k in best.tolist()), strict=True)]
        if self.smooth:
            # An equation multiplies values of the middle of the step, which the last two foretell.
            columns = np.argsort(-merits.max(axis=1))[:_PRESENT].tolist()
            columns = sorted({*columns, *(source for source, _ in firsts[-_PRESENT:])})
            pairs += itertools.combinations([(column, 1) for column in columns], 2)
            products = (term.readings for term in fit.terms if term.partner and term.reach == 1)
            pairs += [((one, 2), (other, 2)) for (one, _), (other, _) in products]
        return [*dict.fromkeys(Term(*max(pair))._replace(partner=min(pair)) for pair in pairs)]

    def _factors(self, fit: Regression) -> list[tuple[int, int]]:
        """A factor shows in the errors' size, even where it has no effect on their mean."""
        size = np.abs(fit.errors)
        size = (size - size.sum() / fit.rows) * (fit.weights > 0)
        hints = self.screen.products(_normalised(size[None]), slice(1, 2))[0, 0]
        hints = np.maximum(hints[:, : self._by_lag.shape[1]], 0)
        return peaks(hints**2 / 2 - self._by_lag, _PARTNERS)

    def _reshaped(self, fit: Regression, term: Term, bar: float) -> Regression:
        """Give a term the lag, width and order that suit the others, or drop it."""
        rest, shapes = fit.without([term]), [term]
        if term.partner:  # One factor may only stand in for the other.
            shapes += [
                Term(*each)._replace(partner=(each[0], round(each[1]))) for each in term.readings
            ]
        else:
            # The choice among the peaks of an oscillating source was made without the others.
            shapes, peak = [placed(fit, term, rest)], int(self.profile(rest, term.source).argmax())
            shapes += [term._replace(lag=peak, width=1)] * (peak > 0 and abs(peak - term.lag) > 1)
            order = SIZE if term.order >= SCREENED else SCREENED
            shapes = [shape._replace(order=order) for shape in shapes]
        new = self._best(rest, [shapes], bar + PARAMETER * (not shapes[0].is_plain))
        terms = dict.fromkeys([*rest.terms, *filter(None, [new])])
        return fit if new == term else Regression(fit.target, [*terms], fit.fading)


def _normalised(series: Floats) -> Floats:
    return series / (np.linalg.norm(series, axis=1, keepdims=True) + 1e-300)
