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
from tauflow.plants.log import Log
from tauflow.plants.residuals import lagged, standard, unexplained

_LAGS = 6
_CHANCE, _LEAST_SHARE = 1e-5, 0.05  # Of an input's surprises, which feedback must explain.
_SURE = 3.0  # Standard errors.
_DECISIVE = 8.0  # Nats. Chance gives so many lags 3, and more than this once in a hundred.
_OBEDIENT = 1e-3  # Of an input's changes. If the output leaves less, nothing else moves it.
_EXACT = 1e-12  # An input that its own past leaves less of answers nothing.
_DEPENDENT, _STEP = 0.5, 5.0  # A share of a variance, and a move in spreads that no noise makes.
_TRIMMED = 0.2
_FEWEST_LEVELS = 4  # With fewer, an input is switched, and not rounded.
_LONGEST_MEMORY = 200


def obedient(log: Log) -> list[int]:
    """List the inputs that are an exact function of the output in most rows, as a controller's is.

    An input that acts on the output at once is not, since the output has noise of its own.
    """
    found, outputs = [], standard(lagged(log.centred, _LAGS))
    whole = lagged(1.0 * log.known * (log.position > 0), _LAGS).all(axis=1)
    for k, changes in enumerate(np.diff(log.moves, prepend=0)):
        own = lagged(changes, _LAGS)
        # At its limit it answers nothing.
        free = (log.moves[k] > log.moves[k].min()) & (log.moves[k] < log.moves[k].max())
        rows = whole & own[:, :3].any(axis=1) & lagged(1.0 * free, 3).all(axis=1)
        if log.stepped[k] or rows.sum() < 10 * _LAGS:
            continue
        own, rounding = standard(own), _rounding(changes)
        alone, told = (
            _trimmed(own[rows, 0], x[rows]) for x in (own[:, 1:], np.hstack([own[:, 1:], outputs]))
        )
        found += [k] * bool(
            alone > _EXACT and told < max(_OBEDIENT * alone, min(rounding, alone / 2))
        )
    return found


def _trimmed(target: Floats, design: Floats) -> float:
    """Return a regression's mean square error, without the rows in which a set point moved."""
    # The first fit leaves out the largest moves, which would otherwise bend it to themselves.
    sizes = np.abs(np.column_stack([target, design[:, : _LAGS - 1]])).max(axis=1)
    design, kept = np.column_stack([design, np.ones(len(target))]), sizes <= np.median(sizes)
    for _ in range(3):
        weights = np.linalg.lstsq(design[kept].T @ design[kept], target[kept] @ design[kept])[0]
        squares = (target - design @ weights) ** 2
        kept = squares <= np.quantile(squares, 1 - _TRIMMED)
    return float(squares[kept].mean())


def answering(fit: Fit, setpoints: Floats) -> list[int]:
    """List the inputs that oppose the output's surprises, beyond what their own past tells.

    A controller also answers the ``setpoints``, shape ``(loops, rows)``, which would hide that.
    """
    log, found = fit.log, []
    rows = log.known & (log.position >= _LAGS)
    surprises = standard(lagged(fit.solution.errors, _LAGS))
    for k, moves in enumerate(log.moves):
        design = standard(lagged(np.diff(np.vstack([moves, setpoints]), prepend=0), _LAGS))
        own, past, freedom = design[:, 0], design[:, 1:], rows.sum() - design.shape[1] - _LAGS
        if freedom < _LAGS or not own[rows].any():
            continue
        kept = unexplained(own, np.hstack([past, surprises]), rows) / unexplained(own, past, rows)
        chance = scipy.special.betainc(freedom / 2, _LAGS / 2, min(kept, 1.0))
        # An input that acts within its sample goes along with the surprise.
        along = np.sign(fit.pairs[k].gain) * (own @ surprises[:, 0]) > _SURE * len(own) ** 0.5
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
        left = unexplained(own[:, 0], np.hstack([own[:, 1:], past[:, :_LAGS]]), rows) / count
        if left < max(_OBEDIENT, _rounding(changes)):
            return False
        # A controller that runs between the rows seems to move freely, but never to much effect.
        if left < _DEPENDENT and fit.explained < _DEPENDENT and np.abs(own[:, 0]).max() < _STEP:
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
