"""The one rule for weights: they fall with a power of the square error, lead by lead.

Square errors have shape ``(members, origins, leads)``, with NaN where one was not tried.
"""

import numpy as np

from tauflow.arrays import Floats
from tauflow.tuning import TUNING

RUNAWAY = 2.0  # Standard deviations, by which a forecast that runs away is taken to err.
LEAST_WEIGHT = 1e-12
_BLUR = 0.8  # In the logarithm of the lead. Neighbouring leads share their errors.
_KNOTS = 40


def at_leads(values: Floats, steps: int, axis: int = 0) -> Floats:
    """Cut values by lead to so many steps, or repeat the last of them."""
    return values.take(np.arange(steps), axis, mode="clip")


def normalised(weights: Floats) -> Floats:
    total = weights.sum(axis=0)
    return weights / np.where(total > 0, total, 1.0)


def squares_of(means: Floats, truth: Floats, spread: Floats) -> Floats:
    """Average the square errors over the channels that were measured."""
    errors, known = np.nan_to_num((means - truth) / spread, nan=RUNAWAY), ~np.isnan(truth)
    with np.errstate(invalid="ignore"):
        return (errors**2 * known).sum(axis=-1) / known.sum(axis=-1)


def relative(squares: Floats, reference: Floats) -> Floats:
    """Return each member's square error over a ``reference``'s at the same origins, by lead."""
    tried, leads = ~np.isnan(squares + reference), np.log(np.arange(1, squares.shape[2] + 1))
    own, theirs = (np.where(tried, each, 0.0).sum(axis=1) for each in (squares, reference))
    usual = np.nansum(reference, axis=0) / np.maximum((~np.isnan(reference)).sum(axis=0), 1)
    knots = np.linspace(0, leads[-1], min(len(leads), _KNOTS))
    kernel = np.exp(-0.5 * ((leads[:, None] - knots) / _BLUR) ** 2 - leads[:, None] / 2)
    kernel /= (usual + 1e-30)[:, None]
    own, theirs = (each @ kernel + 1e-30 for each in (own, theirs))
    logs = np.where(tried.sum(axis=(1, 2))[:, None] > 0, np.log(own / theirs), 700.0)
    return np.exp([np.interp(leads, knots, each) for each in logs])


def weighed(errors: Floats, prior: Floats, origins: Floats) -> Floats:
    """Take `relative` errors, and how many independent ``origins`` each lead had."""
    power = TUNING.sharpness * origins / (origins + TUNING.doubt)
    weights = normalised(prior[:, None] * (errors.min(axis=0) / errors) ** power)
    return np.maximum(weights, LEAST_WEIGHT)


def refreshed(weights: Floats, squares: Floats, new: int, old: int) -> Floats:
    """Carry weights from ``old`` rows on, by the errors at some origins among ``new`` ones."""
    (_, origins, tried), leads = squares.shape, np.arange(1, weights.shape[1] + 1)
    reference = np.einsum("ml,mol->ol", normalised(weights[:, :tried]), squares)
    lately = at_leads(relative(squares, reference), len(leads), axis=1)
    trust = new / (new + old / TUNING.freshness + leads) * origins / (origins + TUNING.doubt)
    # The old weights hold priors too, so they are never wholly forgotten.
    kept = weights ** (1 - trust / 2)
    return normalised(kept * (lately.min(axis=0) / lately) ** (TUNING.sharpness * trust))
