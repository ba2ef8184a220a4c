"""The two laws by which a population's past size ``w`` regulates it, fitted at one lag.

With ``g = c0 + c1 log w + c2 w``, either it sets the growth of each individual (Hutchinson, 1948),
or it sets the births while a share of the adults survives (Gurney, Blythe and Nisbet, 1980)::

    x[t + 1] = x[t] exp(g)        x[t + 1] = survival x[t] + exp(g)

Births and deaths are random in proportion to their number, and so is each count. A network would
have to learn all that from a few cycles.
"""

import math
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.engine.compiling import kernel

FREEDOM = 8  # Of the errors, which follow Student's law.
MEAN_INFORMATION, SIZE_INFORMATION = (FREEDOM + 1) / (FREEDOM + 3), FREEDOM / (2 * FREEDOM + 6)
# The parameters are c0, c1 and c2; the logarithms of the steps' and the counts' noise; and, for
# births alone, the logit of survival and the logarithm of their noise.
_PRECISIONS = np.array([0.1, 0.3, 0.3, 0.3, 0.3, 0.5, 0.5])
_ITERATIONS, _SETTLED, _NUDGE = 40, 0.01, 1e-5


class Law(NamedTuple):
    """It ``regulates`` if more than the mean number now makes for less growth later."""

    likelihood: float
    parameters: int
    regulates: bool


def log_densities(errors: Floats, variances: Floats) -> Floats:
    """Return them but for a constant."""
    return -np.log(variances) / 2 - (FREEDOM + 1) / 2 * np.log1p(errors**2 / (FREEDOM * variances))


def fit_law(logs: Floats, past: Floats, scored: Bools, births: bool) -> Law:
    """Fit by Fisher's scoring. ``logs`` are of the sizes over their mean, and so is ``past``."""
    step = np.log(np.diff(logs).std())
    start = np.array(
        [-1.2, 0, 0, step - 1, step - 1.5, 1, -0.5] if births else [0, 0, 0, step - 0.5, step - 1]
    )
    precisions, nudges = _PRECISIONS[: len(start)], _NUDGE * np.eye(len(start) + 1, len(start), -1)

    def evaluated(values: Floats) -> tuple[float, float, Floats, Floats]:
        errors, variances = np.empty((2, len(nudges), scored.sum()))
        _filter(values + nudges, logs, past, np.exp(past), scored, errors, variances)
        likelihood = float(log_densities(errors[0], variances[0]).sum())
        return likelihood - precisions @ (values - start) ** 2 / 2, likelihood, errors, variances

    values, damping, best = start, 1.0, evaluated(start)
    for _ in range(_ITERATIONS):
        score, _, errors, variances = best
        by_mean = (errors[1:] - errors[0]) / (_NUDGE * np.sqrt(variances[0]))
        by_size = (variances[1:] / variances[0] - 1) / _NUDGE
        surprises = errors[0] / np.sqrt(variances[0])
        pulls = surprises * (FREEDOM + 1) / (FREEDOM + surprises**2)
        slope = (
            by_size @ (pulls * surprises - 1) / 2 - by_mean @ pulls - precisions * (values - start)
        )
        bend = MEAN_INFORMATION * by_mean @ by_mean.T + SIZE_INFORMATION * by_size @ by_size.T
        moved = values + np.linalg.solve(bend + np.diag(precisions + damping), slope)
        if not (trial := evaluated(moved))[0] > score:
            damping *= 6
            continue
        values, damping, best = moved, damping / 4, trial
        if trial[0] - score < _SETTLED:
            break
    return Law(best[1], len(values), bool(values[1] + values[2] < 0))


@kernel
def _filter(
    trials: Floats,
    logs: Floats,
    past: Floats,
    sizes: Floats,
    scored: Bools,
    errors: Floats,
    variances: Floats,
) -> None:
    """Run an extended Kalman filter for each of the ``trials``. A row not scored restarts it."""
    for k, p in enumerate(trials):
        disturbance, sensor, births = math.exp(2 * p[3]), math.exp(2 * p[4]), len(p) > 5
        survival, luck = (1 / (1 + math.exp(-p[5])), math.exp(2 * p[6])) if births else (1.0, 0.0)
        mean, doubt, row = 0.0, 0.0, 0
        for t in range(len(logs)):
            if not scored[t]:
                mean, doubt = logs[t], sensor
                continue
            growth, share = p[0] + p[1] * past[t] + p[2] * sizes[t], 0.0
            if births:
                born = math.exp(min(growth - mean, 20.0))
                growth, share = math.log(survival + born), born / (survival + born)
            doubt = (doubt + disturbance) * (1 - share) ** 2 + luck * share**2
            error, variance = logs[t] - mean - growth, doubt + sensor + 1e-12
            mean += growth + doubt / variance * error
            doubt *= sensor / variance
            errors[k, row], variances[k, row] = error, variance
            row += 1
