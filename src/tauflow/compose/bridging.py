"""Fill long gaps by forecasts that run into them from both sides."""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.archive import ARCHIVE_ROWS
from tauflow.forecasters.autoregression import Autoregression
from tauflow.forecasters.forecaster import Forecaster
from tauflow.forecasters.kernel_regression import KernelRegression
from tauflow.training.samples import Samples

_REACH, _WIDTH = 40, 0.7  # Of the kernel regression.
_ORIGINS = 50


def bridged(
    measured: Floats, estimate: Floats, shortest: int, periods: tuple[float, ...]
) -> Floats:
    """Replace the ``estimate`` of one recording in each gap of at least ``shortest`` rows."""
    result = estimate.copy()
    for values, guess, column in zip(measured.T, estimate.T, result.T, strict=True):
        edges = np.diff(np.isnan(values), prepend=False, append=False)
        gaps = np.flatnonzero(edges).reshape(-1, 2)
        if not len(gaps := gaps[gaps[:, 1] - gaps[:, 0] >= shortest]):
            continue
        onward = _runs(values, guess, gaps, periods)
        back = _runs(values[::-1], guess[::-1], len(values) - gaps[:, ::-1], periods)
        for (first, end), early, late in zip(gaps, onward, back, strict=True):
            if early is not None and late is not None:
                share = np.linspace(0, 1, end - first + 2)[1:-1]
                column[first:end] = early + share * (late[::-1] - early)
            elif early is not None:
                column[first:end] = early
            elif late is not None:
                column[first:end] = late[::-1]
    return result


def _runs(
    values: Floats, guess: Floats, gaps: np.ndarray, periods: tuple[float, ...]
) -> list[Floats | None]:
    """Forecast through each gap that has enough before it."""
    samples = replace(Samples.of(guess[:, None]), measured=values[:, None])
    known, leads = samples[-ARCHIVE_ROWS:], int(np.diff(gaps).max())
    # A kernel would learn the guess by heart, so it is not shown the gaps.
    apart = replace(known, unknown=np.isnan(known.measured[:, 0]))
    kernel = KernelRegression(_REACH, leads, True, periods, _WIDTH)
    rivals = (Autoregression(periods), known), (kernel, apart)
    learner, lesson = min(rivals, key=lambda each: _error(each[0], each[1], leads))
    learned = learner.learned(lesson)

    def run(first: int, end: int) -> Floats | None:
        if learned is None or first < learned.needs:
            return None
        past = samples[first - learned.needs : first]
        mean = learned.expected(past, np.empty((1, end - first, 0))).ravel()
        return mean if (np.abs(mean - guess.mean()) <= 2 * np.ptp(guess)).all() else None

    return [run(*gap) for gap in gaps]


def _error(learner: Forecaster, samples: Samples, leads: int) -> float:
    """Return the square error in the last quarter, after learning from the rest."""
    first = 3 * len(samples) // 4
    if first + leads >= len(samples) or not (learned := learner.learned(samples[:first])):
        return np.inf
    rows = np.linspace(first, len(samples) - leads - 1, _ORIGINS).astype(int)
    inputs, truth = samples.futures(rows, leads)
    means = learned.expected(samples.histories(rows, learned.needs), inputs)
    return float(np.nansum((means - truth) ** 2))
