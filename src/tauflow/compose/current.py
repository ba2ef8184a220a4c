"""Bring a mixture's members and weights up to the end of one history."""

from collections.abc import Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.extent import Extent
from tauflow.compose.weights import refreshed, squares_of
from tauflow.forecasters.forecaster import Forecaster
from tauflow.training.samples import Samples

_ORIGINS = 10
_MOST_LEADS = 200


def reweighed(
    weights: Floats,
    forecasters: Sequence[Forecaster | None],
    known: Samples,
    new: int,
    extent: Extent,
) -> Floats:
    """Try forecasters on the ``new`` rows at the end of the ``known`` ones, which none has seen."""
    needs = max(each.needs for each in forecasters if each)
    if (span := min(new, known.position[-1] + 1 - needs)) < 1:
        return weights
    # The latest errors say most, so origins thin out with age.
    ages = np.unique(np.rint(1 + (span - 1) * np.linspace(0, 1, _ORIGINS) ** 2).astype(int))
    rows = len(known) - 1 - ages
    inputs, truth = known.futures(rows, min(span, weights.shape[1], _MOST_LEADS))
    means = [extent.expected(each, known, rows, inputs) for each in forecasters]
    squares = squares_of(np.array(means), truth, known.states.std(axis=0) + 1e-300)
    return refreshed(weights, squares, span, max(len(known) - new, extent.rows // 10))
