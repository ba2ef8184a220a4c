"""A vector autoregression with inputs and seasons, shrunk as far as the evidence asks."""

from dataclasses import dataclass, replace

import numpy as np

from tauflow.arrays import Floats, Ints, Rng
from tauflow.forecasters.forecaster import Description, Forecaster, Paths
from tauflow.forecasters.innovations import Innovations, by_origin, recursion
from tauflow.forecasters.learner import FEWEST_ROWS, Learner, averages, cells, spread_of
from tauflow.forecasters.seasonal_means import SeasonalMeans
from tauflow.training.periods import harmonics, waves
from tauflow.training.ridge import FREE, Prior, Ridge, ridge
from tauflow.training.samples import Samples

_ORDER = 24  # Single lags, of each column.
_DISTANT_REACH = 12 * _ORDER
_FREEDOM = 4  # Of the Student's t that weights the rows.
_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Autoregression(Learner):
    """Of the levels or, if ``integrating``, of their changes.

    Attributes
    ----------
    periods : tuple of float
        Of the seasons, in samples. Each brings its harmonics, and lags around its multiples.
    distant : bool
        Whether it also reads averages over the distant past.
    fading : float
        How many times a row's weight falls by a factor of e, from the last to the first.
    scales : tuple of ndarray
        For each channel, the factors of its prior, once they are settled.
    by_phase : bool
        Whether it also reads the `SeasonalMeans`.
    """

    periods: tuple[float, ...] = ()
    integrating: bool = False
    distant: bool = True
    fading: float = 0.0
    scales: tuple[Floats, ...] = ()
    by_phase: bool = False

    def describe(self) -> Description:
        season = max(self.periods, default=None)
        return Description(
            "autoregression", linear=True, integrating=self.integrating, season=season
        )

    def learned(self, samples: Samples) -> Forecaster | None:
        longest, channels = int(samples.position.max()) + 1, samples.states.shape[1]
        pairs, lag_priors = self._lags(longest, channels)
        values = _changes(samples.series) if self.integrating else samples.series
        centre = np.zeros(values.shape[1]) if self.integrating else values.mean(axis=0)
        inputs, seasons = samples.inputs.shape[1], harmonics(self.periods, longest)
        input_lags = int(np.clip(longest // (8 * max(inputs, 1)), 1, _ORDER + 1))
        terms = _Terms(
            self.integrating, centre, spread_of(values - centre), pairs, input_lags, seasons[0]
        )
        rows = np.flatnonzero(samples.scored(terms.needs - 1))
        if len(rows) < FEWEST_ROWS:
            return None
        values = terms.standardised(samples.series)
        past = averages(values[:, :channels], rows - 1, pairs).swapaxes(1, 2)
        forced = terms.forcing(values[:, channels:], rows, samples.clock[rows])
        known, periods = ~np.isnan(samples.measured), self.periods * self.by_phase
        means = SeasonalMeans.of(values[:, :channels], known, samples.clock, periods)
        by_phase = means.before(rows) if means else forced[:, :0]
        table = np.hstack([past.reshape(len(rows), -1), forced, by_phase, values[rows, :1]])
        others = [np.array([4.0 if self.integrating else FREE]), *seasons[1]]
        others += [4 / np.arange(1, input_lags + 1)] * inputs
        others += [np.ones(by_phase.shape[1])] * bool(means)

        fits, recency = [], np.exp(self.fading * (rows / len(samples) - 1))
        for channel in range(channels):
            blocks = [block.copy() for _ in range(channels) for block in lag_priors]
            if not self.integrating:
                blocks[channel * len(lag_priors)][0] = FREE
            if (own := known[rows, channel]).sum() < FEWEST_ROWS:
                return None
            table[:, -1] = values[rows, channel]
            scales = self.scales[channel] if self.scales else None
            fits.append(_robust(table, Prior.of(*blocks, *others), recency * own, scales))
        matrix, split = np.transpose([fit.weights for fit in fits]), channels * len(pairs)
        errors = values[rows, :channels] - table[:, :-1] @ matrix
        bias = np.average(errors, axis=0, weights=recency)
        if not self.integrating:  # Weighting finds the mode of skewed noise, and not its mean.
            matrix[split] += bias
        coefficients = np.zeros((pairs.sum(axis=1).max(), channels, channels))
        by_pair = matrix[:split].reshape(channels, len(pairs), channels).swapaxes(0, 1)
        for (lag, span), weights in zip(pairs, by_pair, strict=True):
            coefficients[lag : lag + span] += weights / span
        measured = known[rows].any(axis=1)
        innovations = Innovations.of(errors[measured] - bias)
        settled = replace(self, scales=tuple(fit.scales for fit in fits))
        return _Fitted(terms, means, coefficients, matrix[split:], innovations, settled)

    def _lags(self, rows: int, channels: int) -> tuple[Ints, list[Floats]]:
        """Return ``(lag, span)`` pairs, and the prior variances of each kind of them."""
        order = int(np.clip(rows // (3 + 3 * channels), 1, _ORDER))
        # The prior of levels fades with the lag, as Litterman's (1986) does.
        near = {(lag, 1): (1.0 + lag) ** (0 if self.integrating else -2) for lag in range(order)}
        reach = min(rows // 6, _DISTANT_REACH) * self.distant
        distant = {(lag, span): span / (1 + lag) for lag, span in cells(order, reach, 0.25)}
        seasonal = {
            (round(cycles * period) + offset, 1): 1 / cycles / (1 if offset in (-1, 0) else 5)
            for period in self.periods
            for cycles in (1, 2, 3)
            for offset in (range(-2, 2) if cycles == 1 else (-1, 0))
            if cycles * period <= rows / (2.4 if cycles == 1 else 4)
        }
        kinds = near, distant, seasonal
        pairs = np.array([pair for kind in kinds for pair in kind])
        return pairs, [4 * np.array([*kind.values()]) for kind in kinds]


def _changes(values: Floats) -> Floats:
    return np.diff(values, axis=0, prepend=values[:1])


def _robust(table: Floats, prior: Prior, recency: Floats, scales: Floats | None) -> Ridge:
    """Regress twice, the second time with less weight on the rows that were far off."""
    rounds, count = _ROUNDS * (scales is None), recency.sum()
    first = ridge(weighted := table * np.sqrt(recency)[:, None], prior, rounds, count, scales)
    squares = (table @ np.append(-first.weights, 1)) ** 2
    usual = 0.7 * squares[recency > 0].mean() + 1e-300
    weighted *= np.sqrt((_FREEDOM + 1) / (_FREEDOM + squares / usual))[:, None]
    return ridge(weighted, prior, rounds, count, scales)


@dataclass(frozen=True, eq=False)
class _Terms:
    """What the regression reads."""

    integrating: bool
    centre: Floats
    spread: Floats
    pairs: Ints
    input_lags: int
    frequencies: Floats

    @property
    def needs(self) -> int:
        return max(int(self.pairs.sum(axis=1).max()), self.input_lags - 1) + self.integrating

    def standardised(self, series: Floats) -> Floats:
        return ((_changes(series) if self.integrating else series) - self.centre) / self.spread

    def forcing(self, inputs: Floats, rows: Ints, clock: Ints) -> Floats:
        """Return a constant, the seasons' waves, and the inputs up to each row's own."""
        lagged = inputs[rows[:, None] - np.arange(self.input_lags)].swapaxes(1, 2)
        seasons = waves(clock, self.frequencies)
        return np.column_stack([np.ones(len(rows)), seasons, lagged.reshape(len(rows), -1)])


@dataclass(frozen=True, eq=False)
class _Fitted(Forecaster):
    terms: _Terms
    means: SeasonalMeans | None
    coefficients: Floats  # (lags, sources, targets)
    forced: Floats  # (terms of the forcing and then of the means, targets)
    innovations: Innovations
    learner: Autoregression

    def settled(self) -> Autoregression:
        return self.learner

    @property
    def needs(self) -> int:
        return self.terms.needs

    def expected(self, history: Samples, inputs: Floats) -> Floats:
        terms, needs, channels = self.terms, self.needs, history.states.shape[1]
        ahead, starts = np.arange(inputs.shape[1]), []
        for end, future in zip(history.ends, inputs, strict=True):
            coming = np.hstack([np.zeros((len(future), channels)), future])
            own = terms.standardised(np.vstack([history.series[end + 1 - needs : end + 1], coming]))
            clock = history.clock[end] + 1 + ahead
            forcing = terms.forcing(own[:, channels:], needs + ahead, clock)
            forcing = np.hstack([forcing, self.means.at(clock)]) if self.means else forcing
            starts.append(np.vstack([own[:needs, :channels], forcing @ self.forced]))
        runs = recursion(np.stack(starts, axis=2), self.coefficients, needs)[needs:]
        level = history.states[history.ends, None] if terms.integrating else terms.centre[:channels]
        return level + self._unscaled(runs, len(inputs))[:, 0]

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        (origins, steps, _), mean = inputs.shape, self.expected(history, inputs)
        noise = recursion(self.innovations.drawn(steps, origins * count, rng), self.coefficients)
        return Paths(mean[:, None] + self._unscaled(noise, origins), best=mean)

    def _unscaled(self, runs: Floats, origins: int) -> Floats:
        runs = by_origin(runs, origins) * self.terms.spread[: runs.shape[1]]
        return runs.cumsum(axis=2) if self.terms.integrating else runs
