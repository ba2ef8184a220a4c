"""What both sections share: a series to forecast, tauflow as a method, and running the jobs."""

import time
import warnings
from dataclasses import dataclass

import numpy as np

import tauflow
from benchmarks.common import on_each_core

LEVEL = 0.9


@dataclass(frozen=True)
class Series:
    """A method may learn from ``y[:training]``. An origin is the number of samples it is given.

    ``u`` has shape ``(rows, inputs)``. Only the statistical peers are told the ``period``.
    """

    name: str
    y: np.ndarray
    u: np.ndarray
    training: int
    origins: np.ndarray
    horizon: int
    period: int = 1

    @property
    def truth(self):
        return self.y[self.origins[:, None] + np.arange(self.horizon)]

    def inputs(self, rows):
        return self.u[:rows] if self.u.size else None


def tauflow_method(series, seed):
    """Every method returns the mean and the band's edges, shape ``(3, origins, horizon)``."""
    rows = series.training
    return forecasts_of(tauflow.fit(series.y[:rows], inputs=series.inputs(rows), seed=seed), series)


def forecasts_of(model, series):
    y, steps = series.y, series.horizon
    forecasts = [
        model.forecast(y[:origin], steps, series.inputs(origin + steps), level=LEVEL)
        for origin in series.origins
    ]
    return np.array([(f.mean, f.lower, f.upper) for f in forecasts]).swapaxes(0, 1)


def chosen(names, options):
    if options.series:
        return [name for name in names if name in options.series]
    return names[:: 3 if options.quick else 1]


def timed(method, problems, seed):
    """Return each series' forecasts, and the processor time that they took on one thread."""
    jobs = [(method, series, seed) for series in problems]
    return on_each_core(_run, jobs, warm_up=(method, WARM_UP, seed))


_WAVE = np.sin(np.arange(120) / 3) + 0.1 * np.random.default_rng(0).standard_normal(120)
WARM_UP = Series("loads the code", _WAVE, np.empty((120, 0)), 100, np.array([100]), 5)


def _run(method, series, seed):
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        forecasts = method(series, seed)
    return forecasts, time.process_time() - start
