"""Find the regimes of a series: split one in two, settle by EM, and drop those not needed."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.parallel import parallel_map
from tauflow.regimes.chain import Beliefs, Chain, pin
from tauflow.regimes.expert_fitter import ExpertFitter
from tauflow.regimes.experts import Expert, trust
from tauflow.regimes.first_guesses import contrasts, levels
from tauflow.regimes.terms import Terms

MOST_FOUND = 8
_STEPS = 5  # Of EM, between two choices of the terms.
_SMALLEST_REGIME = 12  # Rows.
_FIRST_STAY = 30  # Rows that each regime is credited with, so that a new chain seldom switches.
_MARGIN = 2.0  # Nats by which a move must pay.


class Fitted(NamedTuple):
    """An expert, with what it makes of every row."""

    expert: Expert
    errors: Floats
    scores: Floats


@dataclass(frozen=True, eq=False)
class Division:
    """Regimes with their beliefs about the rows.

    ``merit`` is the log likelihood less the price of the parameters. ``evidence`` also charges for
    regimes that pass too quickly to be anything but phases of one motion.
    """

    fits: tuple[Fitted, ...]
    chain: Chain
    beliefs: Beliefs
    merit: float
    evidence: float


class RegimeSearch:
    """``known`` holds each row's regime, or -1. ``driver`` suggests where to split."""

    def __init__(
        self, fitter: ExpertFitter, known: Ints | None = None, driver: Floats | None = None
    ) -> None:
        self.fitter, self.past, self.known, self.driver = fitter, fitter.past, known, driver
        self.position = fitter.samples.position
        self.everywhere = np.ones(len(self.position))
        self.shortest_stay = 10 + 2 * fitter.response if driver is None else 1
        # Where some expert cannot see far enough back, this one stands in for all.
        self._fallback = self._robust(Terms(fitter.order), self.everywhere)

    def _fit(self, terms: Terms, shares: Floats, trusts: Floats) -> Fitted:
        expert = self.fitter.fit(terms, shares, trusts)
        errors = expert.errors(self.past)
        return Fitted(expert, errors, expert.scores(self.past, errors))

    def _robust(self, terms: Terms, shares: Floats) -> Fitted:
        fit = self._fit(terms, shares, self.everywhere)
        return self._fit(terms, shares, trust(fit.errors))

    def fresh(self, shares: Floats, like: Terms | None = None, plain: bool = False) -> Fitted:
        """Choose terms for some rows, and fit them."""
        terms = self.fitter.choose(shares, self.everywhere, like or Terms(), plain)
        return self._robust(terms, shares)

    def _weighed(self, fits: Sequence[Fitted], chain: Chain) -> Division:
        """Share the rows among the experts, and update the chain: the E step."""
        past, size = self.past, len(fits)
        seen = past.scored(*(fit.expert.terms for fit in fits))
        scores = np.stack([fit.scores for fit in fits], axis=1)
        scores[~seen] = self._fallback.scores[~seen, :1, None]
        scores[~past.scored(self._fallback.expert.terms)] = 0.0
        pin(scores, self.known)
        beliefs = chain.beliefs(scores, self.position)
        rows, switches = beliefs.probabilities.sum(axis=0), beliefs.changes.sum()
        price = sum(fit.expert.price(n) for fit, n in zip(fits, rows, strict=True))
        price += size * (size - 1) / 2 * np.log(1 + switches / size)
        merit = evidence = beliefs.log_likelihood - price
        if self.known is None:
            stays = rows / (beliefs.counts.sum(axis=1) - beliefs.counts.diagonal() + 1e-9)
            haste = np.maximum(1 - stays / self.shortest_stay, 0).max()
            enough = beliefs.probabilities[seen].sum(axis=0).min() >= _SMALLEST_REGIME
            evidence = merit - len(scores) * haste if enough else -np.inf
        return Division(tuple(fits), Chain.counted(beliefs.counts), beliefs, merit, evidence)

    def _begun(self, fits: Sequence[Fitted]) -> Division:
        """Weigh experts under a chain that has learned nothing yet."""
        return self._weighed(fits, Chain.counted(_FIRST_STAY * np.eye(len(fits))))

    def settled(
        self, division: Division, moving: Sequence[int], rounds: int, plain: bool = False
    ) -> Division:
        """Refit the ``moving`` regimes by EM. Each round starts by choosing their terms again."""
        best = division
        for _ in range(rounds):
            before = division.merit
            for step in range(_STEPS):
                fits, last = list(division.fits), division.merit
                for k in moving:
                    shares, terms = division.beliefs.probabilities[:, k], fits[k].expert.terms
                    trusts = trust(fits[k].errors)
                    terms = terms if step else self.fitter.choose(shares, trusts, terms, plain)
                    fits[k] = self._fit(terms, shares, trusts)
                division = self._weighed(fits, division.chain)
                best = _best([best, division])
                if step and division.merit < last + 0.5:
                    break
            if division.merit < before + 1 or division.evidence == -np.inf:
                break
        return best

    def single(self) -> Division:
        return self.settled(self._begun([self.fresh(self.everywhere)]), [0], 3)

    def labelled(self, size: int) -> Division:
        """Learn from the known labels, and from the other rows by EM."""
        fits = [self.fresh(self.everywhere * (self.known == k)) for k in range(size)]
        return self.settled(self._begun(fits), range(size), 3)

    def _split(self, division: Division) -> Division:
        """Return the best division with one regime more."""
        size, starts = len(division.fits), []
        for k, fit in enumerate(division.fits):
            shares = division.beliefs.probabilities[:, k]
            # A rich expert can tell the regimes apart by itself, which hides them in its errors.
            simple = self.fresh(shares, fit.expert.terms, plain=True)
            for plain, (expert, errors, _) in ((True, simple), (False, fit)):
                found = contrasts(self.fitter, expert, errors, shares, self.driver)
                starts += [(k, shares, side, plain) for side in (found if plain else found[:2])]

        def tried(start: tuple[int, Floats, Floats, bool]) -> Division:
            k, shares, side, plain = start
            fits, like = list(division.fits), division.fits[k].expert.terms
            fits[k] = self.fresh(shares * (side > 0), like, plain)
            fits.append(self.fresh(shares * (side <= 0), like, plain))
            return self.settled(self._begun(fits), [k, size], 1 + plain, plain)

        trials = parallel_map(tried, starts)
        leaders = [
            _best(d for d, start in zip(trials, starts, strict=True) if start[-1] == plain)
            for plain in (True, False)
        ]
        return _best(parallel_map(lambda d: self.settled(d, range(size + 1), 4), leaders))

    def _merged(self, division: Division) -> Division:
        """Return the best division with one regime less, whose rows go to the others."""
        fits = division.fits
        fewer = [self._begun(fits[:k] + fits[k + 1 :]) for k in range(len(fits))]
        return self.settled(_best(fewer), range(len(fits) - 1), 3)

    def _by_level(self, size: int) -> Division:
        """Return ``size`` regimes that are each only a level with noise."""
        fits = [self._robust(Terms(), shares) for shares in levels(self.fitter, size)]
        for _ in range(3):
            shares = self._begun(fits).beliefs.probabilities
            fits = [self._robust(Terms(), own) for own in shares.T]
        return self._begun(fits)

    def _first(self, most: int) -> Division:
        """Return one regime, unless some that start from the levels alone are better.

        Splits can miss a staircase: an autoregression explains it well until every step is found.
        """
        single, found = self.single(), [self._by_level(size) for size in range(2, most + 1)]
        starts = dict.fromkeys([found[0], _best(found)] if found else [])
        best = _best([single, *(self.settled(each, range(len(each.fits)), 3) for each in starts)])
        while len(best.fits) > 2 and (fewer := self._merged(best)).evidence > best.evidence:
            best = fewer
        return best if best.evidence > single.evidence + _MARGIN else single

    def supports(self, division: Division) -> bool:
        """Say whether a division beats both one regime less and a single one."""
        return division.evidence > max(self._merged(division).evidence, self.single().evidence)

    def run(self, count: int | None) -> Division:
        """Return the best division of ``count`` regimes, or of any number.

        It has fewer if no split leaves enough rows in each part.
        """
        most = count or MOST_FOUND
        current = self._first(most)
        for _ in range(2 * most if most > 1 else 0):
            larger = self._split(current)
            if larger.evidence == -np.inf:
                break
            # Going up and down again mends a regime that was split while two others were joined.
            back = self._merged(larger)
            mended = back.evidence > current.evidence + 2 * _MARGIN
            current = back if mended else current
            pays = count is not None or larger.evidence > current.evidence + _MARGIN
            if pays and len(current.fits) < most:
                current = larger
            elif not mended:
                break
        return current


def _best(divisions: Iterable[Division]) -> Division:
    return max(divisions, key=lambda division: division.evidence)
