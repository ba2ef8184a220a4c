"""Logs from control loops, in which the outputs act back on the inputs.

A fit of the prediction errors still gives the plant, since no input may act within its own sample
and the disturbance has a model (Forssell and Ljung, 1999). But something must stir the loop.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy

from tauflow.arrays import Floats
from tauflow.plants.likelihood import Fit
from tauflow.plants.residuals import lagged, standard, unexplained

_LAGS = 6
_CHANCE, _LEAST_SHARE = 1e-5, 0.05  # Of an input's surprises, which feedback must explain.
_SURE = 3.0  # Standard errors.
_DECISIVE = 8.0  # Nats. Chance gives so many lags 3, and more than this once in a hundred.
_OBEDIENT = 1e-3  # Of an input's changes. If the output leaves less, nothing else moves it.
_FEWEST_LEVELS = 4  # With fewer, an input is switched, and not rounded.
_LONGEST_MEMORY = 200


def fed_back(fit: Fit, setpoints: Floats) -> list[int]:
    """List the inputs that answer the output's surprises, beyond what their own past tells.

    A controller also answers the ``setpoints``, shape ``(loops, rows)``, which would hide that.
    """
    log, found = fit.log, []
    rows, surprises = log.known & (log.position >= _LAGS), lagged(fit.solution.errors, _LAGS)
    for k, moves in enumerate(log.moves):
        changes = np.diff(np.vstack([moves, setpoints]), prepend=0)
        design = standard(lagged(changes, _LAGS))
        own, freedom = design[:, 0], rows.sum() - design.shape[1] - _LAGS
        if freedom < _LAGS or not own[rows].any():
            continue
        both = np.hstack([design[:, 1:], standard(surprises)])
        kept = unexplained(own, both, rows) / unexplained(own, design[:, 1:], rows)
        chance = scipy.special.betainc(freedom / 2, _LAGS / 2, min(kept, 1.0))
        # A controller opposes a surprise. An input that acts within its sample goes along with it.
        along = (
            np.sign(fit.pairs[k].gain) * (own[rows] @ both[rows, -_LAGS])
            > _SURE * rows.sum() ** 0.5
        )
        found += [k] * bool(chance < _CHANCE and kept < 1 - _LEAST_SHARE and not along)
    return found


def is_stirred(fit: Fit, inputs: Sequence[int]) -> bool:
    """Say whether some ``inputs`` do more than answer the output, and whether that shows in it.

    If not, they hold nothing but its past, and any number of plants would give the same log.
    """
    log, reach = fit.log, max(pair.dead_time for pair in fit.timed)
    order = int(min(2 * reach + 20, _LONGEST_MEMORY, log.position.max() / 6))
    rows = lagged(1.0 * log.known * (log.position > 0), order + 1).all(axis=1)
    if (count := int(rows.sum())) < 3 * order or order < _LAGS:
        return True
    past = standard(lagged(log.centred, order + 1))
    for changes in np.diff(log.moves[inputs], prepend=0):
        own = standard(lagged(changes, _LAGS))
        if unexplained(own[:, 0], np.hstack([own[:, 1:], past[:, :_LAGS]]), rows) < count * max(
            _OBEDIENT, _rounding(changes)
        ):
            return False
    driven = log.responses(fit.pairs)[inputs].sum(axis=0)
    both = np.hstack([past[:, 1:], standard(lagged(driven, _LAGS))])
    gain = math.log(
        unexplained(past[:, 0], past[:, 1:], rows) / unexplained(past[:, 0], both, rows)
    )
    return (count - order) / 2 * gain > _DECISIVE


def _rounding(changes: Floats) -> float:
    """Return about the most of the changes' variance that can be due to the log's last digit."""
    sizes = np.abs(changes[changes != 0])
    relay = np.ptp(changes.cumsum()) < _FEWEST_LEVELS * sizes.min()
    return 0.0 if relay else float(sizes.min() ** 2 / 4 / changes.var())
