"""The exact likelihood of one output's model, after Box and Jenkins (1970).

The gains and the levels enter linearly, so they are solved for at each value of the others.
"""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack
lazy from scipy.optimize import leastsq

from tauflow.arrays import Floats
from tauflow.plants.disturbance import Disturbance
from tauflow.plants.log import Log
from tauflow.plants.pair import Pair

_PRICE_OF_A_PLACE = 3.0  # Nats, for a dead time that was picked as the best of many.
_COINCIDENCE = 9.0  # Nats for each factor of e in what a free run leaves, between these shares:
_AS_GOOD, _REMARKABLE = 0.003, 0.03
_SOON = 0.02  # Of the record. Shorter dead times are all as likely.
ALIASING = 12.0  # Nats, for a dead time that outlasts a swing of its input. Few tests are so hasty.
_RARITY = 4.0  # Nats, of an inverse response, a dead time that varies and a ramp.
_ENDLESSNESS = 3.0  # The power of a prior's tail. A lag longer than the record is an integrator.
_USUAL_DAMPING = 0.7  # The spread of its logarithm, below 1.
_SHORTEST_LAG, _LONGEST_LAG = 0.05, 3.0  # Samples, and lengths of the record.
_DAMPINGS = 0.01, 100.0
_QUICKEST_RINGING = 0.35  # Any quicker, and the samples would show a slower one.
_EXACT = 1e-7  # Of the output's spread, below which errors are rounding.
_EVALUATIONS = 25  # For each parameter.


class _Solution(NamedTuple):
    """``weights`` are the pairs' gains, then the levels, then those of any transients."""

    weights: Floats
    errors: Floats  # Scaled so that their squares give the likelihood.
    spread: float  # Of an innovation.
    gram: Floats


@dataclass(frozen=True, eq=False)
class Fit:
    """Unless it starts ``at_rest``, each recording opens with transients of unknown size.

    If it ``ramps``, an output that would settle drifts at a steady rate too.
    """

    log: Log
    timed: tuple[Pair, ...]  # Their gains are ignored.
    disturbance: Disturbance
    at_rest: bool = True
    ramps: bool = False

    @property
    def integrates(self) -> bool:
        return any(pair.form.integrates for pair in self.timed)

    @property
    def drifts(self) -> bool:
        """A level is seldom in balance, but only a log that opens quietly tells by how much."""
        return (self.log.opens_quietly or not self.at_rest) if self.integrates else self.ramps

    @property
    def starts(self) -> Floats:
        """The columns by which the recordings differ: levels, and then drifts and transients."""
        log, shapes = self.log, list[np.ndarray]([np.ones((1, 1))])
        shapes += [1.0 * log.position[None]] * self.drifts
        if not self.at_rest:
            shapes += [log.transients(pair) for pair in self.timed if pair.form.gains]
        if len(log.before) == 1:
            return np.concatenate([log.recordings, *shapes[1:]])
        return np.vstack([shape * log.recordings for each in shapes for shape in each])

    @functools.cached_property
    def solution(self) -> _Solution:
        log = self.log
        responses = [log.columns(k, pair) for k, pair in enumerate(self.timed)]
        white = np.concatenate([*responses, self.starts, log.centred[None]])
        variances = self.disturbance.whiten(white, log.known, log.position)
        products = white[:-1] @ white.T
        gram = products[:, :-1]
        gram.flat[:: len(gram) + 1] *= 1 + 1e-12
        gram.flat[:: len(gram) + 1] += 1e-200
        _, weights, failed = lapack.dposv(gram, products[:, -1])
        weights = 0 * products[:, -1] if failed else weights
        errors = white[-1] - weights @ white[:-1]
        spread = math.sqrt(errors @ errors / log.count)
        errors *= math.exp(np.log(variances) @ log.known / (2 * log.count))
        return _Solution(weights, errors, spread, gram)

    @property
    def pairs(self) -> tuple[Pair, ...]:
        return with_gains(self.timed, self.solution.weights)

    @property
    def ramp(self) -> Floats:
        """The part of the output that a steady drift gives, unless the plant integrates."""
        log = self.log
        if self.integrates or not self.ramps:
            return np.zeros(len(log.output))
        return self.solution.weights[self._drifts] @ log.recordings * log.position

    @property
    def _drifts(self) -> slice:
        """The places of their weights."""
        first = self.gain_count + len(self.log.before)
        return slice(first, first + self.drifts * len(self.log.before))

    @functools.cached_property
    def explained(self) -> float:
        """The share of the output's variance that a free run from the inputs gives."""
        log, pairs = self.log, self.pairs
        starts = self.solution.weights[self.gain_count :] @ self.starts
        left = log.centred - log.responses(pairs).sum(axis=0) - starts + self.ramp
        return float(1 - left[log.known].var() / (log.centred[log.known].var() + 1e-300))

    @property
    def misfit(self) -> float:
        """Minus the log likelihood, but for a constant."""
        log, errors = self.log, self.solution.errors
        squares = errors @ errors + _EXACT**2 * (log.centred @ log.centred) + 1e-300
        return log.count / 2 * math.log(squares / log.count)

    @functools.cached_property
    def cost(self) -> float:
        """Minus the log evidence, by Schwarz's (1978) criterion."""
        log, acting = self.log, [pair for pair in self.pairs if pair.form.gains]
        if any(pair.gain * pair.kick > 0 for pair in acting):  # It would only hide a dead time.
            return math.inf
        if any(pair.carrier is not None and pair.dead_time < 1 for pair in acting):
            return math.inf
        # An output that one input moves for good rarely settles after another.
        mixed = len({pair.form.integrates for pair in acting}) > 1
        each = math.log(log.count) / 2
        price = (self.size + 2 * mixed) * each + self.disturbance.surprise
        # An integrator's drift that the data do not show is as good as left out.
        price -= np.maximum(each - self._gains_of_drifts, 0).sum()
        price += _RARITY * (self.ramps and not self.integrates)
        price += ALIASING * sum(
            p.dead_time > k for p, k in zip(self.timed, log.repeats, strict=True)
        )
        price += sum(_surprise(pair, len(log.output)) for pair in acting)
        # A smooth disturbance could mimic any slow response, but would not so match one by chance.
        price += _COINCIDENCE * math.log(min(max(1 - self.explained, _AS_GOOD), _REMARKABLE))
        return float(self.misfit + price)

    @property
    def size(self) -> int:
        return len(self.vector(range(len(self.timed)))) + len(self.solution.weights)

    @property
    def gain_count(self) -> int:
        return sum(pair.form.gains for pair in self.timed)

    @property
    def variances(self) -> Floats:
        """Of the weights, with the timings held and innovations of unit variance."""
        gram = self.solution.gram
        scale = np.sqrt(gram.diagonal())
        return np.linalg.inv(gram / np.outer(scale, scale)).diagonal() / scale**2

    @property
    def _gains_of_drifts(self) -> Floats:
        """The nats by which each recording's drift raises the likelihood."""
        if not (self.drifts and self.integrates):
            return np.empty(0)
        own = self._drifts
        variances = self.variances[own] * self.solution.spread**2 + 1e-300
        return self.solution.weights[own] ** 2 / variances / 2

    def vector(self, inputs: Sequence[int]) -> Floats:
        """Return the disturbance's parameters, and the timings of some pairs."""
        values = [*self.disturbance.memory, *self.disturbance.averaging]
        for pair in (self.timed[k] for k in inputs):
            values += [pair.dead_time, math.log(pair.lag), math.log(pair.damping)][
                : pair.form.timings
            ]
        return np.array(values)

    def at(self, vector: Floats, inputs: Sequence[int]) -> Fit:
        """Undo `vector`. Values beyond their bounds are brought back."""
        values: list[float] = vector.tolist()
        timed, rows = list(self.timed), len(self.log.output)
        memory, used = len(self.disturbance.memory), self.disturbance.size
        disturbance = Disturbance(tuple(values[:memory]), tuple(values[memory:used]))
        for k in inputs:
            count = timed[k].form.timings
            dead_time, lag, damping, *_ = [*values[used : (used := used + count)], 0.0, 0.0, 0.0]
            lag, damping = (
                _within(lag, _SHORTEST_LAG, _LONGEST_LAG * rows),
                _within(damping, *_DAMPINGS),
            )
            # Only a record of several periods can show that a plant rings.
            damping = max(damping, min((4 * math.pi * lag / rows) ** 2, 1.0))
            lag = min(lag, _LONGEST_LAG * rows / max(2 * damping - 1, 1))
            lag = max(lag, _QUICKEST_RINGING * (damping < 1))
            soonest = -1.0 * self.log.stepped[k]
            dead_time = min(soonest + abs(dead_time - soonest), rows)
            timed[k] = timed[k]._replace(dead_time=dead_time, lag=lag, damping=damping)
        return Fit(self.log, tuple(timed), disturbance, self.at_rest, self.ramps)

    def refined(self, inputs: Sequence[int] | None = None, held: Sequence[int] = ()) -> Fit:
        """Maximise over the disturbance, and over the timings of some ``inputs`` or of all.

        The places of their `vector` that are ``held`` stay as they are.
        """
        inputs = range(len(self.timed)) if inputs is None else inputs
        start = self.vector(inputs)
        if not len(ways := np.delete(np.eye(len(start)), list(held), axis=0)):
            return self
        # MINPACK's differences are in proportion to each value, so all are counted from 10.
        found = leastsq(
            lambda moved: self.at(start + (moved - 10) @ ways, inputs).solution.errors,
            np.full(len(ways), 10.0),
            full_output=True,
            ftol=0.02 / self.log.count,
            maxfev=_EVALUATIONS * (len(ways) + 1),
            epsfcn=1e-13,
            factor=0.1,
        )[0]
        return self.at(start + (found - 10) @ ways, inputs)

    def is_slow(self, pair: Pair) -> bool:
        """Say whether a response takes over half of a recording."""
        return bool(pair.form.gains and pair.settling > self.log.position.max() / 2)

    def with_pair(self, k: int, pair: Pair) -> Fit:
        return replace(self, timed=(*self.timed[:k], pair, *self.timed[k + 1 :]))


def _surprise(pair: Pair, rows: int) -> float:
    """Return minus the log prior. Long dead times and odd shapes could mend any flaw of a fit."""
    ringing = (min(math.log(pair.damping), 0.0) / _USUAL_DAMPING) ** 2 / 2
    return (
        _PRICE_OF_A_PLACE
        + math.log1p(abs(pair.dead_time) / (_SOON * rows))
        + ringing
        + _ENDLESSNESS * math.log1p((max(0.0, pair.time_constants[0]) / rows) ** 2)
        + _RARITY * (bool(pair.kick) + (pair.carrier is not None))
    )


def _within(logarithm: float, low: float, high: float) -> float:
    return math.exp(min(max(logarithm, math.log(low)), math.log(high)))


def with_gains(timed: Sequence[Pair], weights: Floats) -> tuple[Pair, ...]:
    values: list[float] = weights.tolist()
    pairs = []
    for pair in timed:
        gain, kick, *_ = [*values[: pair.form.gains], 0.0, 0.0]
        pairs.append(pair._replace(gain=gain, kick=kick))
        del values[: pair.form.gains]
    return tuple(pairs)
