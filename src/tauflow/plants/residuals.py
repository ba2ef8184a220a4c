"""What a fit's errors still hold, by plain regressions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tauflow.arrays import Bools, Floats
from tauflow.plants.likelihood import Fit

FAITHFUL = 0.05  # The greatest `flaw` of a model that is taken to be right.
NEARLY_ALL = 0.998  # Of the variance. What a free run leaves beyond that is of no account.
_LAGS = 20


def lagged(series: Floats, lags: int) -> Floats:
    """Return shape ``(rows, series times lags)``, with each row's own value first."""
    padded = np.pad(np.atleast_2d(series), ((0, 0), (lags - 1, 0)))
    return np.hstack(list(sliding_window_view(padded, lags, axis=1)[..., ::-1]))


def unexplained(target: Floats, design: Floats, rows: Bools) -> float:
    """Return the sum of squares that a regression with a constant leaves."""
    table = np.column_stack([design[rows], target[rows]])
    table -= table.mean(axis=0)
    gram = table.T @ table
    weights = np.linalg.lstsq(gram[:-1, :-1], gram[:-1, -1], rcond=1e-13)[0]
    return float(((table[:, -1] - table[:, :-1] @ weights) ** 2).sum()) + 1e-300


def standard(columns: Floats) -> Floats:
    centred = columns - columns.mean(axis=0)
    spreads = centred.std(axis=0)
    return centred / np.where(spreads > 0, spreads, 1.0)


def flaw(fit: Fit) -> float:
    """Return the nats a sample that a longer memory and curved terms would gain, beyond chance."""
    log, errors = fit.log, fit.solution.errors
    lags = min(_LAGS, log.count // 10)
    driven = log.responses(fit.pairs)
    levels = standard(np.vstack([log.centred, *log.moves, np.sum(driven, axis=0)]).T)
    # Each input is read when it begins to act, too.
    onsets = [
        np.roll(own, int(max(p.dead_time, 0))) for p, own in zip(fit.pairs, log.moves, strict=True)
    ]
    levels = np.hstack([levels, standard(np.transpose(onsets))])
    curves = np.hstack([levels**2, levels**3, np.diff(levels, axis=0, prepend=0) ** 2])
    design = standard(np.hstack([lagged(errors, lags), curves]))
    rows = log.known & np.roll(log.known, 1) & (log.position > 0)
    if (count := int(rows.sum())) < 2 * design.shape[1]:
        return 0.0
    left = unexplained(errors, np.roll(design, 1, axis=0), rows) / (count - design.shape[1])
    return float(np.log((errors[rows].var() + 1e-300) / left) / 2)
