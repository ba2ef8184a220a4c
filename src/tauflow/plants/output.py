"""One output's finished model, with its errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.plants.disturbance import Disturbance
from tauflow.plants.likelihood import Fit, with_gains
from tauflow.plants.pair import Form, Pair
from tauflow.plants.search import Choice

_DRAWS = 24
_NUDGE = 1e-5
_VAGUE = 2.0  # The most that a logarithm, or a disturbance's parameter, is in doubt.


@dataclass(frozen=True, eq=False)
class Output:
    """Times are in samples.

    Attributes
    ----------
    values : ndarray, shape (1 + draws, inputs, 6)
        The numbers of each `Pair`: the best, and then draws from their posterior.
    errors : ndarray, shape (inputs, 3)
        The standard errors of the gain, the longer time constant and the dead time.
    noise : float
        The spread of the disturbance's innovations.
    rest, rest_error : float
        The level at the usual inputs or, if it integrates, the drift there.
    """

    forms: tuple[Form, ...]
    values: Floats
    errors: Floats
    memory: tuple[float, ...]
    averaging: tuple[float, ...]
    noise: float
    rest: float
    rest_error: float
    carriers: tuple[int | None, ...]

    @classmethod
    def of(cls, choice: Choice, usual: Floats, seed: int) -> Self:
        fit, posterior = choice.fit, _Posterior(choice.fit)
        normal = np.random.default_rng(seed).standard_normal((_DRAWS // 2, len(posterior.root)))
        normal /= np.sqrt((normal**2).mean(axis=0))
        drawn = [posterior.pairs(own) for own in (0 * normal[0], *normal, *-normal)]
        return cls(
            tuple(pair.form for pair in fit.timed),
            np.array([[pair[1:-1] for pair in pairs] for pairs in drawn]),
            np.hypot(posterior.errors(), choice.doubts),
            *fit.disturbance,
            posterior.noise,
            *_rest(fit, usual, posterior),
            tuple(pair.carrier for pair in fit.timed),
        )

    @classmethod
    def exact(cls, pairs: Sequence[Pair]) -> Self:
        """Return one with no doubt and no noise."""
        values, forms = np.array([[pair[1:-1] for pair in pairs]]), tuple(p.form for p in pairs)
        return cls(
            forms, values, np.zeros((len(pairs), 3)), (), (), 0.0, 0.0, 0.0, (None,) * len(pairs)
        )

    @property
    def disturbance(self) -> Disturbance:
        return Disturbance(self.memory, self.averaging)

    @property
    def integrates(self) -> bool:
        return any(form.integrates for form in self.forms)

    @property
    def pairs(self) -> tuple[Pair, ...]:
        return self.drawn(0)

    def drawn(self, number: int) -> tuple[Pair, ...]:
        rows = self.values[number].tolist()
        parts = zip(self.forms, rows, self.carriers, strict=True)
        return tuple(Pair._make([form, *row, carrier]) for form, row, carrier in parts)


class _Posterior:
    """Laplace's approximation. ``root`` turns normal numbers into the timings and the weights."""

    def __init__(self, fit: Fit) -> None:
        self._fit, self._inputs, best = fit, range(len(fit.timed)), fit.solution
        self._vector = vector = fit.vector(self._inputs)
        inflation = fit.log.count / max(fit.log.count - fit.size, 1)
        self.noise = max(best.spread * inflation**0.5, 1e-9 * float(fit.log.centred.std()), 1e-150)
        variance = best.errors @ best.errors / fit.log.count * inflation + 1e-300
        moved = [
            fit.at(vector + step, self._inputs).solution for step in _NUDGE * np.eye(len(vector))
        ]
        slopes = (
            np.reshape([own.errors - best.errors for own in moved], (-1, len(best.errors))) / _NUDGE
        )
        follow = (
            np.reshape([own.weights - best.weights for own in moved], (-1, len(best.weights)))
            / _NUDGE
        )
        # A dead time that nothing else pins down is known to about the lag.
        vague = [_VAGUE] * fit.disturbance.size
        for pair in fit.timed:
            vague += [2 + pair.dead_time + pair.lag, _VAGUE, _VAGUE][: pair.form.timings]
        timings = _root(slopes @ slopes.T / variance + np.diag(np.array(vague) ** -2.0))
        weights = self.noise * _root(best.gram)
        self.root = np.block([[timings, timings @ follow], [0 * weights @ follow.T, weights]])

    def pairs(self, normal: Floats) -> tuple[Pair, ...]:
        timings, weights = np.split(normal @ self.root, [len(self._vector)])
        timed = self._fit.at(self._vector + timings, self._inputs).timed
        return with_gains(timed, self._fit.solution.weights + weights)

    def errors(self) -> Floats:
        """Take differences over half a standard error, which span the kink at critical damping."""
        ends = [
            [
                [pair.reported for pair in self.pairs(sign * step)]
                for step in np.eye(len(self.root)) / 2
            ]
            for sign in (-1, 1)
        ]
        errors = np.linalg.norm(np.diff(ends, axis=0)[0], axis=0)
        # A dead time is reflected at zero, where its two differences would cancel.
        sizes = np.array([pair.form.timings for pair in self._fit.timed])
        places = self._fit.disturbance.size + sizes.cumsum() - sizes
        errors[sizes > 0, 2] = np.linalg.norm(self.root[:, places[sizes > 0]], axis=0)
        return np.asarray(errors)


def _root(precision: Floats) -> Floats:
    """Return rows whose Gram matrix is the inverse."""
    scale = np.sqrt(precision.diagonal())
    values, vectors = np.linalg.eigh(precision / np.outer(scale, scale))
    return (vectors / np.sqrt(np.maximum(values, 1e-13))).T / scale


def _rest(fit: Fit, usual: Floats, posterior: _Posterior) -> tuple[float, float]:
    """Average over the recordings, and count their differences as doubt."""
    log, first = fit.log, sum(pair.form.gains for pair in fit.timed)
    count, integrates = len(log.before), fit.integrates
    gains = [pair.gain * (pair.form.integrates == integrates) for pair in fit.pairs]
    each, error = (usual - log.before) @ gains, 0.0
    if fit.drifts or not integrates:
        own = slice(first + count * integrates, first + count * (1 + integrates))
        each += fit.solution.weights[own] + log.means * (not integrates)
        spreads = np.linalg.norm(posterior.root[:, -len(fit.solution.weights) :][:, own], axis=0)
        error = float(np.median(spreads))
    floor = posterior.noise / (log.count if integrates else 1)
    return float(each.mean()), float(np.linalg.norm([each.std(), error, floor]))
