"""Foretell a signal from the time alone, by two steady rhythms and their combination tones.

Any few lags unfold such a torus, so a delay equation can be fitted to it with any delays.
"""

import itertools

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from tauflow.arrays import Floats
from tauflow.training.periods import waves
from tauflow.training.ridge import FREE, Prior, ridge

_RHYTHMS = 2
_HIGHEST_ORDER = 5  # Of a tone: how many times it holds the rhythms in all.
_REFINEMENTS = 4
_FEWEST_ROWS, _MOST_ROWS = 80, 1000
_ORDER = 12  # Of the autoregression.
_AS_GOOD, _POOR = 0.001, 0.1  # Shares of the variance. Tones of higher orders leave the first.


def is_steady(values: Floats) -> bool:
    """Say whether the time alone foretells the last quarter as well as the past does one step."""
    values = values[-_MOST_ROWS:]
    table = sliding_window_view(values - np.nanmean(values), min(_ORDER + 1, len(values)))
    table = table[~np.isnan(table).any(axis=1)]
    earlier, later = np.split(values, [3 * len(values) // 4])
    if len(table) < _FEWEST_ROWS or np.isnan(earlier).all() or np.isnan(later).all():
        return False
    step = table[:, -1] - table[:, :-1] @ np.linalg.lstsq(table[:, :-1], table[:, -1])[0]
    allowed = np.clip(step.var(), *np.nanvar(values) * np.array([_AS_GOOD, _POOR]))
    return bool(np.nanmean((later - foretold(earlier, len(later))) ** 2) < allowed)


def foretold(values: Floats, steps: int) -> Floats:
    """Continue one signal, which may have gaps, for so many ``steps``."""
    time = np.arange(len(values) + steps) - len(values) / 2
    known = np.flatnonzero(~np.isnan(values))
    run, rhythms = np.full(len(time), values[known].mean()), np.empty(0)
    for count in range(1, _RHYTHMS + 1):
        size = scipy.fft.next_fast_len(16 * len(values), real=True)
        power = np.abs(scipy.fft.rfft(np.nan_to_num(values - run[: len(values)]), size))
        rhythms, tones = np.append(rhythms, power.argmax() / size), _tones(count)
        orders = np.repeat(np.abs(tones).sum(axis=1), 2)
        prior = Prior.of(np.full(1, FREE), *(np.ones(n) for n in np.bincount(orders)[1:]))
        for _ in range(_REFINEMENTS):
            design = np.column_stack([np.ones(len(time)), waves(time, tones @ rhythms)])
            weights = ridge(np.column_stack([design[known], values[known]]), prior, 2).weights
            run = design @ weights
            # Gauss and Newton's step for the frequencies, with the amplitudes free to follow.
            turned = design[:, 2::2] * weights[1::2] - design[:, 1::2] * weights[2::2]
            slopes = -2 * np.pi * time[:, None] * (turned @ tones)
            both = np.hstack([slopes, design[:, : 1 + 2 * count]])[known]
            rhythms += np.linalg.lstsq(both, values[known] - run[known])[0][:count]
    return run[len(values) :]


def _tones(rhythms: int) -> np.ndarray:
    """Return how many times each tone holds each rhythm, the lowest orders first."""
    every = itertools.product(range(-_HIGHEST_ORDER, _HIGHEST_ORDER + 1), repeat=rhythms)
    ranked = sorted((sum(map(abs, own)), own) for own in every if own > (0,) * rhythms)
    return np.array([own for order, own in ranked if order <= _HIGHEST_ORDER])
