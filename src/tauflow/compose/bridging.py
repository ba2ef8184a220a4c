"""Fill long gaps by autoregressions that run into them from both sides."""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.archive import ARCHIVE_ROWS
from tauflow.forecasters.autoregression import Autoregression
from tauflow.training.samples import Samples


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
    learned = Autoregression(periods).learned(samples[-ARCHIVE_ROWS:])

    def run(first: int, end: int) -> Floats | None:
        if learned is None or first < learned.needs:
            return None
        past = samples[first - learned.needs : first]
        mean = learned.expected(past, np.empty((1, end - first, 0))).ravel()
        return mean if (np.abs(mean - guess.mean()) <= 2 * np.ptp(guess)).all() else None

    return [run(*gap) for gap in gaps]
