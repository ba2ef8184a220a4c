"""Choose an expert's terms, and fit their weights."""

import functools
import itertools
from dataclasses import replace

import numpy as np
from scipy import linalg

from tauflow.arrays import Floats
from tauflow.discovery.proposals import response_time
from tauflow.discovery.scan import Profile, Scanner, curves
from tauflow.regimes.experts import FEWEST_ROWS, Expert
from tauflow.regimes.terms import GROUPS, UNITS, Embedding, Past, Terms
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling, skewed

# Noise that is added, as a share of a typical step. Without it a constant stretch would be
# infinitely likely, and the errors of approximation in clean data would pass for regimes.
_DITHER = 0.05
_MOST_ORDER, _MOST_LAGGED_VALUES, _ROWS_A_LAG = 16, 24, 25  # Each limits the linear lags.
_PLAIN_ORDER = 3
_LEAST_SHARE = 0.02  # A row that belongs to a regime by less is left out of its fit.
_MOST_ROWS = 15_000
_MOST_TAPS = 3
_ROWS_A_UNIT = 10
_ROWS_FOR_CURVES = 60
_SCANNED_CURVES = 6  # Splines of each column.
_SCANNED_COLUMNS = 6


def solve(gram: Floats, right: Floats) -> Floats:
    """Solve normal equations, with a ridge that is just enough for repeated terms."""
    return linalg.cho_solve((_root(gram), True), right, check_finite=False)


def _root(gram: Floats) -> Floats:
    return np.linalg.cholesky(gram + 1e-10 * (gram.diagonal().max() + 1) * np.eye(len(gram)))


class ExpertFitter:
    """Fits experts to weighted rows, with delays up to ``longest``.

    Attributes
    ----------
    samples : Samples
        Standardised by ``scaling``, and thinned to ``rows`` of those that were given.
    """

    def __init__(self, samples: Samples, longest: int, seed: int) -> None:
        # The noise of counts grows with their level, which is no change of regime.
        self.scaling = Scaling.of(samples, 0.5, skewed(samples))
        thinning = _MOST_ROWS, max(_MOST_ROWS // 6, 4 * longest)
        numbers = Samples.of(np.arange(len(samples), dtype=float)[:, None])
        self.rows = numbers.thinned(*thinning).states[:, 0].astype(int)
        samples = self.scaling.standardised(samples.thinned(*thinning))
        rng, columns = np.random.default_rng(seed), samples.series.shape[1]
        self.longest, self.response = longest, response_time(samples)
        dither = np.maximum(_DITHER * samples.steps.std(axis=0), 1e-5)
        self.least_noise = dither / 2
        noise = dither * rng.standard_normal(samples.states.shape)
        self.samples = samples.with_states(samples.states + noise)
        self.past = Past(self.samples, Embedding.drawn(columns, self.response, rng))
        supported = int(samples.position.max()) // _ROWS_A_LAG
        self.order = max(min(_MOST_ORDER, _MOST_LAGGED_VALUES // columns, supported), 1)

    def _rows(self, terms: Terms, shares: Floats) -> np.ndarray:
        return np.flatnonzero(self.past.usable(terms) & (shares > _LEAST_SHARE))

    def fit(self, terms: Terms, shares: Floats, trusts: Floats) -> Expert:
        """Fit the rows that belong to a regime by ``shares``, and are no outliers by ``trusts``."""
        rows = self._rows(terms, shares)
        root = np.sqrt(shares * trusts)[rows, None]
        design, target = self.past.design(terms, rows) * root, self.samples.states[rows] * root
        weights = solve(design.T @ design, design.T @ target)
        left = max(shares[rows].sum() - len(weights), 1.0)
        noise = np.sqrt(((target - design @ weights) ** 2).sum(axis=0) / left)
        level = np.average(self.samples.states, 0, shares + 1e-12)
        spread = np.sqrt(np.average((self.samples.states - level) ** 2, 0, shares + 1e-12))
        noise, spread = np.maximum([noise, spread], self.least_noise)
        return Expert(terms, weights, noise, level, spread)

    def choose(self, shares: Floats, trusts: Floats, like: Terms, plain: bool = False) -> Terms:
        """Return the terms with the best Schwarz criterion, adding taps one at a time.

        The taps of ``like`` and their neighbours are tried beside those that a scan finds.
        ``plain`` allows only one tap and a few lags.
        """
        every = Terms(min(self.order, _PLAIN_ORDER) if plain else self.order)
        if shares.sum() > _ROWS_FOR_CURVES:
            groups = min(int(shares.sum() / (_ROWS_A_UNIT * UNITS)), GROUPS)
            nearby = [(c, max(lag + shift, 2)) for c, lag in like.taps for shift in (-1, 1)]
            taps = tuple(dict.fromkeys([*like.taps, *nearby, *self._scan(shares)]))
            every = Terms(every.order, 0 if plain else groups, taps)
        rows = self._rows(every, shares)
        if len(rows) < FEWEST_ROWS:
            return Terms()
        blocks = self.past.blocks(every, rows)
        ends = np.cumsum([block.shape[1] for block in blocks])
        places = np.split(np.arange(ends[-1]), ends)
        table = np.hstack([*blocks, self.samples.states[rows]])
        table *= np.sqrt(shares * trusts)[rows, None]
        gram, count, channels = table.T @ table, shares[rows].sum(), self.past.channels
        first_group, first_lag = 1 + len(every.taps), 1 + len(every.taps) + every.groups

        def best_order(terms: Terms) -> tuple[float, Terms]:
            # The lags come last, so that one factorisation gives the errors at every order.
            chosen = [0, *(1 + every.taps.index(tap) for tap in terms.taps)]
            chosen += [*range(first_group, first_group + terms.groups)]
            index = np.concatenate([places[i] for i in (*chosen, *range(first_lag, len(blocks)))])
            root = _root(gram[np.ix_(index, index)])
            parts = linalg.solve_triangular(root, gram[index, -channels:], lower=True)
            sizes = len(index) - self.past.columns * np.arange(every.order, -1, -1)
            left = gram.diagonal()[-channels:] - np.cumsum(parts**2, axis=0)[sizes - 1]
            costs = count * np.log(np.maximum(left / count, self.least_noise**2)).sum(axis=1)
            costs += (channels * sizes + 2 * len(terms.taps)) * np.log(max(count, FEWEST_ROWS))
            costs[sizes > max(count / 4, 1)] = np.inf
            return costs.min(), replace(terms, order=int(costs.argmin()))

        best = np.inf, Terms()
        options: list[tuple[tuple[int, int], ...]] = [()]
        for _ in range(2 if plain else _MOST_TAPS + 1):
            tried = itertools.product(options, range(every.groups + 1))
            found = [best_order(Terms(0, groups, option)) for option, groups in tried]
            winner = min([best, *found], key=lambda entry: entry[0])
            if winner is best:
                break
            best, taken = winner, winner[1].taps
            options = [(*taken, tap) for tap in every.taps if tap not in taken]
        return best[1]

    @functools.cached_property
    def _curves(self) -> list[Floats]:
        return [curves(column, _SCANNED_CURVES) for column in self.samples.series.T]

    def _scan(self, shares: Floats) -> list[tuple[int, int]]:
        """Return the lags that add most to a short and to a longer autoregression."""
        past, found = self.past, []
        for order in dict.fromkeys([1, min(self.order, 4)]):
            usable = past.usable(Terms(order)) & (shares > 0.5)
            if usable.sum() <= _ROWS_FOR_CURVES or self.longest < 3:
                break
            base, dips = past.design(Terms(order), past.rows)[:, 1:], []
            for target in range(min(past.channels, _SCANNED_COLUMNS)):
                scanner = Scanner(self.samples.states[:, target], base, usable, self.longest)
                for source in range(past.columns):
                    if past.columns <= _SCANNED_COLUMNS or source in (target, past.channels):
                        first = 2 if source < past.channels else 1
                        profile = Profile(scanner.remaining(self._curves[source]), first, 0)
                        dips += [(profile.remaining[k], source, k) for k in profile.dips(2)]
            # Chance alone explains about this share at the best of many lags.
            chance = 30 / usable.sum()
            found += [(source, lag) for left, source, lag in sorted(dips)[:2] if left < 1 - chance]
        return found
