"""A forecasting task and its score, the same for tauflow and for its peers."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import tauflow

MEASURED = Path(__file__).resolve().parents[2] / "shared" / "data" / "real"


@dataclass(frozen=True)
class Task:
    """Fit on ``seen[:training]``; from each origin, forecast ``horizon`` samples of ``truth``.

    Arrays are ``(rows, channels)``. An origin is the number of samples given as history.
    """

    seen: np.ndarray
    truth: np.ndarray
    training: int
    horizon: int
    count: int = 40
    inputs: np.ndarray | None = None
    last_lead_only: bool = False

    @property
    def origins(self):
        return np.linspace(self.training, len(self.truth) - self.horizon, self.count).astype(int)

    def ahead(self, values):
        """Return ``(origins, horizon, channels)``."""
        return values[self.origins[:, None] + np.arange(self.horizon)]

    def score(self, forecasts):
        """Return the RMS error in standard deviations of the whole series."""
        errors = (forecasts - self.ahead(self.truth)) / self.truth.std(axis=0)
        with np.errstate(over="ignore"):
            score = np.sqrt(np.mean((errors[:, -1] if self.last_lead_only else errors) ** 2))
        return float(np.nan_to_num(score, nan=np.inf))

    def drive(self, rows):
        return None if self.inputs is None else self.inputs[:rows]

    def run(self, **options):
        start = time.perf_counter()
        model = tauflow.fit(self.seen[: self.training], inputs=self.drive(self.training), **options)
        seconds = time.perf_counter() - start
        forecasts = [
            model.forecast(self.seen[:origin], self.horizon, self.drive(origin + self.horizon))
            for origin in self.origins
        ]
        mean, lower, upper = np.array([(f.mean, f.lower, f.upper) for f in forecasts]).swapaxes(
            0, 1
        )
        measured = self.ahead(self.seen)
        covered = np.ma.masked_array((lower <= measured) & (measured <= upper), np.isnan(measured))
        return Outcome(model, self.score(mean), covered, seconds)


@dataclass(frozen=True)
class Outcome:
    model: tauflow.Model
    score: float
    covered: np.ndarray  # (origins, horizon, channels)
    seconds: float


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))
