"""One output's finished model, with its errors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.plants.disturbance import Disturbance
from tauflow.plants.likelihood import Fit
from tauflow.plants.pair import Form, Pair
from tauflow.plants.posterior import Posterior
from tauflow.plants.search import Choice, leftover

_DRAWS = 24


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
        fit, posterior = choice.fit, Posterior(choice.fit)
        normal = np.random.default_rng(seed).standard_normal((_DRAWS // 2, len(posterior.root)))
        normal /= np.sqrt((normal**2).mean(axis=0))
        errors = np.hypot(plain := posterior.errors(), choice.doubts)
        # A pair's values spread together, and so still fit the samples, as far as its gain's error.
        factors = np.divide(errors, plain, out=np.ones(plain.shape), where=plain > 0)[:, 0]
        drawn = [
            [posterior.pairs(factor * own)[k] for k, factor in enumerate(factors)]
            for own in (0 * normal[0], *normal, *-normal)
        ]
        background = leftover(fit) if fit.ramp.any() else fit
        return cls(
            tuple(pair.form for pair in fit.timed),
            np.array([[pair[1:-1] for pair in pairs] for pairs in drawn]),
            errors,
            *background.disturbance,
            Posterior(background).noise if background is not fit else posterior.noise,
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


def _rest(fit: Fit, usual: Floats, posterior: Posterior) -> tuple[float, float]:
    """Average over the recordings, and count their differences as doubt. A ramp has ended."""
    log, first = fit.log, fit.gain_count
    count, integrates = len(log.before), fit.integrates
    gains = [pair.gain * (pair.form.integrates == integrates) for pair in fit.pairs]
    each, error = (usual - log.before) @ gains, 0.0
    if fit.drifts or not integrates:
        own = slice(first + count * integrates, first + count * (1 + integrates))
        each += fit.solution.weights[own] + log.means * (not integrates)
        spreads = np.linalg.norm(posterior.root[:, -len(fit.solution.weights) :][:, own], axis=0)
        error = float(np.median(spreads))
    floor = posterior.noise / (log.count if integrates else 1)
    doubts = each.std(), error, floor, fit.ramp.std()
    return float(each.mean() + fit.ramp[-1]), float(np.linalg.norm(doubts))
