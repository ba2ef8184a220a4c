"""Ask at every lag whether a law of regulation beats the models without a delay."""

from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.discovery.populations.laws import fit_law
from tauflow.discovery.populations.rivals import MEMORY, rivals
from tauflow.discovery.proposals import Link, shifted
from tauflow.training.samples import Samples

DECISIVE = 9.0  # Nats. `benchmarks/populations.py --thresholds` shows what others would do.
_PRICE = 2.0  # Nats a parameter.
_SHORTEST, _LONGEST = 3, 40  # Lags. Shorter ones are rivals.
_FEWEST_ROWS, _MOST_ROWS = 50, 600
_SWING = 0.6  # Of the mean, which the least count must fall below.
_UNREGULATED = 0.8  # The correlation with time of what only grows or dwindles.
_FLOOR = 0.02  # Of the mean, added so that a count of zero has a logarithm.
_DOUBT = 4.0  # By which likelihoods are tempered for an interval, since no law is quite true.


class Regulation(NamedTuple):
    """The best lag, in samples, with its ``lead`` in nats over all the rivals.

    ``gain`` is its lead over its own law without a delay, which ``gains`` holds for each whole lag.
    """

    link: Link
    lead: float
    gain: float
    gains: Floats


def find_regulation(samples: Samples, longest: int) -> Regulation | None:
    """Search one signal, if it may be an abundance: never negative, wide-swinging and lasting."""
    samples = samples[-_MOST_ROWS:]
    sizes, known = samples.states[:, 0], ~np.isnan(samples.measured[:, 0])
    known &= np.roll(known, 1)
    last = min(longest - 1, int(samples.position.max()) // 4, _LONGEST)
    if last <= _SHORTEST or (samples.scored(last) & known).sum() < _FEWEST_ROWS:
        return None
    if sizes.min() < 0 or sizes.min() >= _SWING * sizes.mean():
        return None
    if (np.diff(sizes) == 0).mean() > 0.5:  # It is a state that is switched, and not a count.
        return None
    logs = np.log((sizes / sizes.mean() + _FLOOR) / (1 + _FLOOR))
    if np.diff(logs).var() > logs.var():  # Half of it does not outlast a step, as in a map.
        return None
    if abs(np.corrcoef(logs, samples.position)[0, 1]) > _UNREGULATED:
        return None
    others = list(rivals(logs, samples.scored(MEMORY) & known))
    leads, allowed = np.empty((2, last)), np.empty((2, last), dtype=bool)
    for lag in range(last):
        scored = samples.scored(max(lag + 1, MEMORY)) & known
        past = (shifted(logs, lag + 1) + shifted(logs, lag + 1 + (lag > 0))) / 2
        best = max(densities @ scored - _PRICE * count for densities, count in others)
        for births in (0, 1):
            law = fit_law(logs, past, scored, bool(births))
            # A longer lag is one of more that might have been picked.
            leads[births, lag] = law.likelihood - _PRICE * law.parameters - np.log(lag + 1.5) - best
            allowed[births, lag] = law.regulates and lag >= _SHORTEST
    padded = np.pad(leads, ((0, 0), (1, 1)), constant_values=np.inf)
    allowed &= (leads > padded[:, :-2]) & (leads > padded[:, 2:])
    if not allowed.any():
        return None
    births, lag = divmod(int(np.where(allowed, leads, -np.inf).argmax()), last)
    own, undelayed = leads[births], leads[:, :_SHORTEST]
    near = np.arange(max(2 * lag // 3, 1), min(4 * lag // 3 + 2, last))
    chances = np.exp(np.minimum(own[near] - own[lag], 0) / _DOUBT)
    mean = np.average(near, weights=chances)
    error = np.sqrt(np.average((near - mean) ** 2, weights=chances) + 1 / 12)
    # A rate belongs to the middle of its step, and the past was read between two lags.
    link, gains = Link(0, 0, float(mean + 1), float(error)), own - undelayed[births].max()
    return Regulation(link, float(own[lag] - max(undelayed.max(), 0)), float(gains[lag]), gains)
