"""Find a delay that shows in the size of a signal's surprises.

Light that returns to a laser acts through its phase, which an intensity does not hold. So the past
intensity says little of which way the next step goes, and much of how far.
"""

import itertools

import numpy as np
import scipy

from tauflow.arrays import Bools, Floats
from tauflow.discovery.proposals import Link, shifted
from tauflow.discovery.scan import Profile, Scanner
from tauflow.training.samples import Samples

_MEMORY = 12  # Samples of the recent past. Half enter in pairs too, and a third in threes.
_FEWEST_ROWS, _MOST_ROWS = 500, 20_000
_DECISIVE = 25.0  # Nats.
_ALONE = 3.0  # How many times the gain of any unrelated lag an echo must have.
_WIDTH = 0.25  # Of the lag, on each side of it and of its first repeat.
_ERROR = 0.5  # Samples. A step's surprise gathers over the whole step.


def find_echo(samples: Samples, longest: int) -> tuple[Link, Profile] | None:
    """Scan one signal. An echo stands alone, where a cycle or a slow state shows at many lags."""
    samples = samples.thinned(_MOST_ROWS, max(_MOST_ROWS // 2, 4 * longest))
    usable = samples.scored(_MEMORY) & ~np.isnan(samples.measured[:, 0])
    if usable.sum() < _FEWEST_ROWS or longest < 3 * _MEMORY:
        return None
    scores = _normal_scores(samples.states[:, 0])
    base, level, remaining = _polynomials(scores), scores[:, None], np.ones(longest + 1)
    errors = _surprises(scores, base, usable)
    for target in (errors, _surprises(np.abs(errors), base, usable)):
        remaining *= Scanner(target, level[:, :0], usable, longest).remaining(level)
    lags, gains = np.arange(longest + 1), -usable.sum() / 2 * np.log(remaining)
    lag = int(np.argmax(gains * (lags > _MEMORY)))
    apart = np.minimum(np.abs(lags - lag), np.abs(lags - 2 * lag)) > _WIDTH * lag
    chance = gains[apart & (lags > _MEMORY)].max(initial=0)
    if 2 * _MEMORY < lag < (1 - _WIDTH) * longest and gains[lag] > max(_DECISIVE, _ALONE * chance):
        return Link(0, 0, float(lag), _ERROR), Profile(remaining, _MEMORY + 1, int(usable.sum()))
    return None


def _normal_scores(values: Floats) -> Floats:
    """Ranks keep a few wild values from making a peak."""
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return scipy.special.ndtri((counts.cumsum() - counts / 2) / len(values))[places]


def _polynomials(values: Floats) -> Floats:
    past = np.array([shifted(values, lag) for lag in range(1, _MEMORY + 1)])
    terms = (
        np.prod(factors, axis=0)
        for degree in (1, 2, 3)
        for factors in itertools.combinations_with_replacement(past[: _MEMORY // degree], degree)
    )
    return np.column_stack([np.ones(len(values)), *terms])


def _surprises(values: Floats, base: Floats, usable: Bools) -> Floats:
    known, result = base[usable], np.zeros(len(values))
    weights = np.linalg.lstsq(known.T @ known, values[usable] @ known)[0]
    result[usable] = _normal_scores(values[usable] - known @ weights)
    return result
