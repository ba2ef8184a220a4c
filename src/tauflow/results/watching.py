"""Watch samples as they arrive, and raise an alarm where they leave the model.

It learns nothing from them, so no fault can pass for a new normal.
"""

from typing import Any, NamedTuple

import numpy as np
import scipy

from tauflow.arrays import Floats
from tauflow.compose.member import Member
from tauflow.errors import TauflowError
from tauflow.forecasters.runner import Runner
from tauflow.results.alarms import Alarm
from tauflow.results.streams import as_sample
from tauflow.results.subjects import Subjects
from tauflow.training.ridge import Prior, ridge
from tauflow.training.samples import Samples

_MOST_FITTED = 0.25  # Weights for each sample. The prior holds any more.
_ORDER = 16  # Of the autoregression that whitens the errors.
_CALIBRATING_ROWS, _FEWEST_ROWS = 3000, 20


class Watched(NamedTuple):
    """``expected`` comes from the samples before.

    ``score`` is minus the base-10 logarithm of the chance of errors as large as the latest ones,
    or NaN while the stream settles.
    """

    expected: Any
    score: float
    alarm: bool


class _Predictor:
    """A member's network, started at the first sample that it is given."""

    def __init__(self, member: Member, usual: Floats) -> None:
        self._member, self._last = member, usual
        self._channels = len(member.dynamics.observation.channels)
        self._runner: Runner | None = None

    def errors(self, row: Floats) -> tuple[Floats, Floats]:
        """Return the signals that it expected, and its errors. A missing input stays as it was."""
        signals = row[: self._channels]
        self._last = last = np.where(row == row, row, self._last)
        if self._runner is None:
            dynamics, scaling = self._member.dynamics, self._member.scaling
            steady = Samples.of(*np.hsplit(last[None], [self._channels])).extended(dynamics.memory)
            self._runner = Runner(
                dynamics, scaling, dynamics.washed(scaling.standardised(steady)).series
            )
        expected = self._runner.advanced(last[self._channels :])
        self._runner.measure(signals)
        return expected, signals - expected


class Watch:
    """Its errors are whitened, and scaled so that those of the training data were normal."""

    def __init__(self, subjects: Subjects, false_rate: float) -> None:
        self._layout = subjects.layout
        member, archive, channels = (
            subjects.stepped,
            subjects.mixture.archive,
            len(subjects.layout.signal_names),
        )
        known = (archive.samples if archive else subjects.recent)[-_CALIBRATING_ROWS:]
        settling = member.dynamics.needs + int(subjects.plant.settling if subjects.plant else 0)
        self._predictor = _Predictor(member, usual := known.series.mean(axis=0))
        errors = np.vstack([_errors(member, own, usual) for own in known.recordings()])
        order = min(_ORDER, len(known) // 15)
        kept = known.position >= min(settling, int(known.position.max()) // 2) + order
        if (kept[:, None] & np.isfinite(errors)).sum(axis=0).min() < _FEWEST_ROWS:
            raise TauflowError(
                "The model holds too few samples to calibrate an alarm. Fit it to more."
            )
        self._centre = np.nanmean(errors[kept], axis=0)
        fits = [_whitening(own, kept, order) for own in (errors - self._centre).T]
        self._weights = np.array([weights for weights, _ in fits])
        # Errors on new data are larger than those that training saw (Akaike, 1970).
        fitted = min(np.count_nonzero(member.network.weights) / channels / len(known), _MOST_FITTED)
        self._sizes = [np.sort(np.abs(left)) * (1 + fitted) for _, left in fits]
        self._scores = [
            scipy.special.ndtri((1 + (np.arange(len(own)) + 0.5) / len(own)) / 2)
            for own in self._sizes
        ]
        self._past, self._waiting = np.zeros((channels, order)), settling + order
        self._alarm = Alarm(false_rate, sum(map(len, self._sizes)))

    def update(self, sample: Any, inputs: Any = ()) -> Watched:
        """Take a number for each signal, and for each input. NaN marks a missing one."""
        expected, errors = self._predictor.errors(as_sample(sample, inputs, self._layout))
        carried = (self._weights * self._past).sum(axis=1)
        surprises, expected = errors - self._centre - carried, expected + self._centre + carried
        self._past[:, 1:] = self._past[:, :-1]
        self._past[:, :1] = np.where(surprises == surprises, surprises + carried, carried)[:, None]
        shaped = float(expected[0]) if np.ndim(sample) == 0 else expected
        self._waiting = max(self._waiting - 1, -1)
        if self._waiting >= 0:
            return Watched(shaped, np.nan, False)
        normals = [
            self._normal(k, abs(own)) for k, own in enumerate(surprises.tolist()) if own == own
        ]
        return Watched(shaped, *self._alarm.judged(normals))

    def _normal(self, channel: int, size: float) -> float:
        """Beyond the largest error of the training data, the score grows in proportion."""
        sizes, scores = self._sizes[channel], self._scores[channel]
        if size > sizes[-1]:
            return min(scores[-1] * size / max(sizes[-1], 1e-100), 1e100)
        return float(scores[sizes.searchsorted(size)])


def _errors(member: Member, recording: Samples, usual: Floats) -> Floats:
    predictor = _Predictor(member, usual)
    return np.array(
        [predictor.errors(row)[1] for row in np.hstack([recording.measured, recording.inputs])]
    )


def _whitening(errors: Floats, kept: np.ndarray, order: int) -> tuple[Floats, Floats]:
    """Return an autoregression's weights, and the errors that it leaves."""
    rows = np.flatnonzero(kept & np.isfinite(errors))
    table = np.nan_to_num(errors[rows[:, None] - np.r_[1 : order + 1, 0]])
    weights = ridge(table, Prior.of(1 / np.arange(1, order + 1)), 3).weights
    return weights, table @ np.append(-weights, 1)
