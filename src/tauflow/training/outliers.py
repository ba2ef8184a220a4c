"""Find the outliers in training data, before there is a model of them."""

import numpy as np
lazy from scipy.ndimage import median_filter, percentile_filter
lazy from scipy.signal import correlate

from tauflow.arrays import Bools, Floats
from tauflow.training.gaps import LATENT_ITERATIONS, pieces, train_filler
from tauflow.training.samples import Samples
from tauflow.training.smoothing import estimate_states

_FEWEST_VALUES = 30
_MEDIAN_WINDOW, _YARDSTICK_WINDOW = 5, 41
_SPIKE = 4  # Yardsticks from the local median.


def find_spikes(samples: Samples) -> Bools:
    """Mark lone values that stand far from their neighbours, without a model.

    The yardstick is a high quantile of the steps nearby, so that a signal made of sharp
    peaks keeps them. So does one whose spikes recur, or are all that it has.
    """
    spikes = np.zeros(samples.measured.shape, dtype=bool)
    for values, marks in zip(samples.measured.T, spikes.T, strict=True):
        rows = np.flatnonzero(~np.isnan(values))
        if len(rows) < _FEWEST_VALUES:
            continue
        known = values[rows]
        distance = np.abs(known - median_filter(known, _MEDIAN_WINDOW, mode="mirror"))
        steps = np.abs(np.diff(known, prepend=known[1]))
        nearby = percentile_filter(steps, 80, _YARDSTICK_WINDOW, mode="mirror")
        yardstick = np.maximum(nearby, np.quantile(steps, 0.8))
        inside = (samples.position[rows] > 1) & (np.roll(samples.position[rows], -2) > 1)
        marks[rows] = (distance > _SPIKE * yardstick) & (distance > known.std()) & inside
        # Where most values repeat, whatever moves is the signal.
        marks &= np.quantile(steps, 0.6) > 0
        if marks.any() and (_is_featureless(known[~marks[rows]]) or _recur(marks, samples.inputs)):
            marks[:] = False
    return spikes


def _is_featureless(values: Floats) -> bool:
    """Say whether values are constant or white, so that any spikes were the whole signal."""
    centred = values - values.mean()
    lags = range(1, min(len(values) // 10, 50))
    largest = max((abs(centred[lag:] @ centred[:-lag]) for lag in lags), default=0.0)
    return bool(largest <= 4 * (centred @ centred) / np.sqrt(len(values)))


def _recur(marks: Bools, inputs: Floats) -> bool:
    """Say whether most spikes follow one another, or an input's jumps, at one lag."""
    jumps = np.abs(np.diff(inputs, axis=0, prepend=inputs[:1]))
    for cause in (marks, *(jumps > 4 * jumps.mean(axis=0)).T):
        # Neighbouring lags count together, since a period need not be whole.
        near = np.convolve(cause, [1.0, 1.0])[: len(cause)] > 0
        matches = correlate(marks * 1.0, near * 1.0)[len(marks) - 1 + 3 * (cause is marks) :]
        if matches.max(initial=0) > max(3.5, (0.5 + near.mean()) * marks.sum()):
            return True
    return False


def lesser_outliers(samples: Samples) -> Bools:
    """Mark the outliers that only stand out against an autoregression, in standardised samples."""
    for _ in range(2):  # The first pass overestimates the noise, because of those very outliers.
        fit = train_filler(samples)
        fit = fit if fit is None or fit.is_latent else fit.latent(LATENT_ITERATIONS)
        if fit is None:
            break
        setting, noise = fit.likelihood.setting, fit.likelihood.noise
        found = [
            estimate_states(setting, fit.network.weights, part, noise, screen=True).samples.measured
            for part in pieces(samples)
        ]
        samples = samples.without(np.isnan(np.vstack(found)))
    return np.isnan(samples.measured)
