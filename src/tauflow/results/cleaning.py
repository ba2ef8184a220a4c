"""Smooth one recording with a fitted ensemble, at the recording's own times."""

import numpy as np
lazy from scipy.interpolate import CubicSpline, PchipInterpolator

from tauflow.arrays import Floats
from tauflow.compose.bridging import bridged
from tauflow.compose.mixture import Ensemble
from tauflow.data.record import Record
from tauflow.training.preparation import grid_steps
from tauflow.training.samples import Samples


def cleaned(ensemble: Ensemble, record: Record, samples: Samples, dt: float) -> Floats:
    """Return the signals without noise or gaps. ``samples`` is the record on a grid of ``dt``."""
    steps = grid_steps(record, dt)
    result = _at_rows(ensemble.smooth(samples), steps - np.rint(steps[0]))
    # The first samples have too little past for the model to fill a gap among them.
    head = int(np.searchsorted(steps, steps[0] + ensemble.needs))
    if not samples[: int(steps[head - 1] - steps[0]) + 1].complete:
        result[:head] = _interpolated_head(steps, record.signals, result, head)
    # Before a channel's first value nothing can be interpolated, so a forecast runs backwards.
    missing = np.isnan(record.signals)
    leading, rough = missing.cumprod(axis=0), np.where(missing, result, record.signals)
    return np.where(leading, bridged(np.where(leading, np.nan, rough), rough, 1, ()), result)


def _at_rows(states: Floats, rows: Floats) -> Floats:
    if not (rows % 1).any():
        return states[rows.astype(int)]
    return CubicSpline(np.arange(len(states)), states)(rows)


def _interpolated_head(steps: Floats, measured: Floats, smooth: Floats, head: int) -> Floats:
    """Return the first ``head`` samples as measured, with their gaps interpolated."""
    known, result = np.vstack([measured[:head], smooth[head : head + 2]]), smooth[:head].copy()
    for column, values in zip(result.T, known.T, strict=True):
        given = ~np.isnan(values)
        times = steps[: len(values)][given]
        if len(times) > 1:
            within = np.clip(steps[:head], times[0], times[-1])
            column[:] = PchipInterpolator(times, values[given])(within)
    return result
