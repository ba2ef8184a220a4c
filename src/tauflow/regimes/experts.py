"""One regime's prediction of the next sample."""

from dataclasses import dataclass

import numpy as np
import scipy

from tauflow.arrays import Floats
from tauflow.regimes.terms import Past, Terms

FEWEST_ROWS = 8  # From which anything but a constant is learned.
_FREEDOM = 5.0  # Degrees of Student's t. Heavy tails keep an outlier from passing for a regime.
_PRICE_OF_A_SWITCH = 2.0  # Nats. A few odd rows in a row are more often a misfit than a regime.


@dataclass(frozen=True, eq=False)
class Expert:
    """``weights``, shape ``(terms, channels)``, predict a row to within ``noise``.

    ``level`` and ``spread`` are each channel's mean and standard deviation in the regime.
    """

    terms: Terms
    weights: Floats
    noise: Floats
    level: Floats
    spread: Floats

    def errors(self, past: Past) -> Floats:
        """Return every row's errors, in units of the noise."""
        design = past.design(self.terms, past.rows)
        return (past.samples.states - design @ self.weights) / self.noise

    def scores(self, past: Past, errors: Floats) -> Floats:
        """Return each row's log likelihood, shape ``(rows, 2)``: within the regime, and on entry.

        At a switch each channel may carry on, or may jump to where the new regime usually is.
        """
        within = _log_student(errors) - np.log(self.noise)
        departures = (past.samples.states - self.level) / self.spread
        jumped = _log_student(departures) - np.log(self.spread)
        entering = np.logaddexp(within, jumped) - np.log(2)
        return np.column_stack([within.sum(axis=1), entering.sum(axis=1) - _PRICE_OF_A_SWITCH])

    def price(self, rows: float) -> float:
        """Return what its parameters cost, in nats (Schwarz, 1978)."""
        count = self.weights.size + self.noise.size + 2 * len(self.terms.taps)
        return count / 2 * np.log(max(rows, FEWEST_ROWS))


def _log_student(errors: Floats) -> Floats:
    constant = -np.log(_FREEDOM) / 2 - scipy.special.betaln(0.5, _FREEDOM / 2)
    return constant - (_FREEDOM + 1) / 2 * np.log1p(errors**2 / _FREEDOM)


def as_normal(errors: Floats) -> Floats:
    """Return the standard normal values that are as rare as these errors are."""
    return np.asarray(scipy.special.ndtri(scipy.special.stdtr(_FREEDOM, -np.abs(errors))))


def trust(errors: Floats) -> Floats:
    """Return the weight that Student's t gives to each row."""
    return (_FREEDOM + errors.shape[1]) / (_FREEDOM + (errors**2).sum(axis=1))
