"""Logs from control loops, in which the outputs act back on the inputs.

A fit of the prediction errors still gives the plant, since no input may act within its own sample
and the disturbance has a model (Forssell and Ljung, 1999). But something must stir the loop.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from tauflow.arrays import Bools, Floats
from tauflow.plants.likelihood import Fit

_LAGS = 6
_CHANCE, _LEAST_SHARE = 1e-5, 0.05  # Of an input's surprises, which feedback must explain.
_DECISIVE = 8.0  # Nats. Chance gives so many lags 3, and more than this once in a hundred.
_OBEDIENT = 1e-3  # Of an input's changes. If the output leaves less, nothing else moves it.
_FEWEST_LEVELS = 4  # With fewer, an input is switched, and not rounded.
_LONGEST_MEMORY = 200


def _lagged(series: Floats, lags: int) -> Floats:
    """Return shape ``(rows, series times lags)``, with each row's own value first."""
    padded = np.pad(np.atleast_2d(series), ((0, 0), (lags - 1, 0)))
    return np.hstack(list(sliding_window_view(padded, lags, axis=1)[..., ::-1]))


def _left(target: Floats, design: Floats, rows: Bools) -> float:
    """Return the sum of squares that a regression with a constant leaves."""
    table = np.column_stack([design[rows], target[rows]])
    table -= table.mean(axis=0)
    gram = table.T @ table
    weights = np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1], rcond=1e-13)[0]
    return float(((table[:, -1] - table[:, :-1] @ weights) ** 2).sum()) + 1e-300


def fed_back(fit: Fit, setpoints: Floats) -> list[int]:
    """List the inputs that answer the output's surprises, beyond what their own past tells.

    A controller also answers the ``setpoints``, shape ``(loops, rows)``, which would hide that.
    """
    log, found = fit.log, []
    rows, surprises = log.known & (log.position >= _LAGS), _lagged(fit.solution.errors, _LAGS)
    for k, moves in enumerate(log.moves):
        changes = np.diff(np.vstack([moves, setpoints]), prepend=0)
        design = _standard(_lagged(changes, _LAGS))
        own, freedom = design[:, 0], rows.sum() - design.shape[1] - _LAGS
        if freedom < _LAGS or not own[rows].any():
            continue
        both = np.hstack([design[:, 1:], _standard(surprises)])
        kept = _left(own, both, rows) / _left(own, design[:, 1:], rows)
        chance = scipy.special.betainc(freedom / 2, _LAGS / 2, min(kept, 1.0))
        found += [k] * bool(chance < _CHANCE and kept < 1 - _LEAST_SHARE)
    return found


def is_stirred(fit: Fit, inputs: Sequence[int]) -> bool:
    """Say whether some ``inputs`` do more than answer the output, and whether that shows in it.

    If not, they hold nothing but its past, and any number of plants would give the same log.
    """
    log, reach = fit.log, max(pair.dead_time for pair in fit.timed)
    order = int(min(2 * reach + 20, _LONGEST_MEMORY, log.position.max() / 6))
    rows = _lagged(1.0 * log.known * (log.position > 0), order + 1).all(axis=1)
    if (count := int(rows.sum())) < 3 * order or order < _LAGS:
        return True
    past = _standard(_lagged(log.centred, order + 1))
    for changes in np.diff(log.moves[inputs], prepend=0):
        own = _standard(_lagged(changes, _LAGS))
        if _left(own[:, 0], np.hstack([own[:, 1:], past[:, :_LAGS]]), rows) < count * max(
            _OBEDIENT, _rounding(changes)
        ):
            return False
    driven = sum(fit.pairs[k].response(log.moves[k], log.position) for k in inputs)
    both = np.hstack([past[:, 1:], _standard(_lagged(np.asarray(driven), _LAGS))])
    gain = math.log(_left(past[:, 0], past[:, 1:], rows) / _left(past[:, 0], both, rows))
    return (count - order) / 2 * gain > _DECISIVE


def _rounding(changes: Floats) -> float:
    """Return about the most of the changes' variance that can be due to the log's last digit."""
    sizes = np.abs(changes[changes != 0])
    relay = np.ptp(changes.cumsum()) < _FEWEST_LEVELS * sizes.min()
    return 0.0 if relay else float(sizes.min() ** 2 / 4 / changes.var())


def _standard(columns: Floats) -> Floats:
    return columns / (columns.std(axis=0) + 1e-300)
