"""Decide whether sample times lie on an even grid, up to rounding, jitter and absent samples."""

import numpy as np

# All in units of the step, so that no decision depends on the unit of time.
_WORST_JITTER = 0.25
_RMS_JITTER = 0.08
_CLOCK_RATE_ERROR = 0.01
_MOST_ROWS_PER_SAMPLE = 20


def grid_rows(time: np.ndarray, dt: float) -> np.ndarray | None:
    """Return each sample's row on a grid of step ``dt``, or None where the times do not fit it."""
    steps = np.diff(time) / dt
    if steps.size == 0:
        return np.zeros(1, dtype=np.int64)
    counts = np.rint(steps)
    if counts.min() < 1 or counts.sum() > _MOST_ROWS_PER_SAMPLE * len(time):
        return None
    jitter = steps - counts
    if np.abs(jitter).max() > _WORST_JITTER or np.sqrt(np.mean(jitter**2)) > _RMS_JITTER:
        return None
    if abs(jitter.sum()) > _WORST_JITTER + _CLOCK_RATE_ERROR * counts.sum():
        return None
    # Jitter may add up as a random walk does; a change of sampling rate adds up faster.
    drift = np.cumsum(jitter - jitter.sum() * counts / counts.sum())
    if np.abs(drift).max() > 0.5 + 0.03 * np.sqrt(len(time)):
        return None
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.int64)


def typical_step(time: np.ndarray) -> float:
    """Return the step of the grid that increasing times lie on, or else their median step."""
    steps = np.diff(time)
    if steps.size == 0:
        return 1.0
    if np.ptp(steps) < 1e-6 * steps[0]:  # The usual case, at a fraction of the cost.
        return float(f"{(time[-1] - time[0]) / steps.size:.12g}")
    median = float(np.quantile(steps, 0.5, method="lower"))
    # Where most samples are absent, the median is a multiple of the step.
    for guess in (median, steps.min()):
        rows = grid_rows(time, steps[np.abs(steps / guess - 1) < 0.4].mean())
        if rows is not None:
            span = time[-1] - time[0]
            # A logger's jitter should not turn a step of 1 into 1.00002.
            nominal = rows[-1] >= 100 and 1e-4 < abs(span / median - rows[-1]) < 0.1
            return float(f"{median if nominal else span / rows[-1]:.12g}")
    return median
