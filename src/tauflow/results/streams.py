"""Follow the regime or the context as samples arrive, with no look ahead."""

import abc
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.data.layout import Layout
from tauflow.errors import DataError
from tauflow.regimes.drift import START, Drift, smoothed
from tauflow.regimes.experts import as_normal
from tauflow.regimes.switching import Switching
from tauflow.results.alarms import Alarm
from tauflow.training.samples import Samples

_SPARE_ROWS = 8  # So that a short gap at the far end of the memory can still be bridged.


class Reading(NamedTuple):
    """What the samples so far say about the latest. The first fields are as in `Segmentation`."""

    label: int
    probabilities: Floats
    context: float | None = None
    context_error: float | None = None
    expected: Any = None  # These three are as in `Watched`.
    score: float = np.nan
    alarm: bool = False


class Stream(abc.ABC):
    """Takes samples one step of the model apart, in constant time and memory."""

    def __init__(self, layout: Layout, reach: int, false_rate: float) -> None:
        self._layout, self._alarm = layout, Alarm(false_rate)
        self._rows: deque[Floats] = deque(maxlen=reach + _SPARE_ROWS)

    def update(self, sample: Any, inputs: Any = ()) -> Reading:
        """Take a number for each signal, and for each input. NaN marks a missing one."""
        self._rows.append(as_sample(sample, inputs, self._layout))
        channels, rows = len(self._layout.signal_names), np.array(self._rows)
        reading, expected, errors = self._read(Samples.of(rows[:, :channels], rows[:, channels:]))
        shaped = float(expected[0]) if np.ndim(sample) == 0 else expected
        score, alarm = self._alarm.judged(as_normal(errors).tolist())
        return reading._replace(expected=shaped, score=score, alarm=alarm)

    @abc.abstractmethod
    def _read(self, recent: Samples) -> tuple[Reading, Floats, Floats]:
        """Return the regime or the context, the signals expected, and the errors to judge."""


class RegimeStream(Stream):
    """A change to a regime that it knows raises no alarm."""

    def __init__(self, layout: Layout, switching: Switching, false_rate: float) -> None:
        super().__init__(layout, switching.reach, false_rate)
        self._switching, size = switching, len(switching.experts)
        self._probabilities = np.full(size, 1 / size)

    def _read(self, recent: Samples) -> tuple[Reading, Floats, Floats]:
        switching, before = self._switching, self._probabilities
        scores, predictions, errors = switching.latest(recent)
        now = self._probabilities = switching.chain.advanced(
            before, scores, switching.drive(recent.inputs[-1:])
        )
        label = int(now.argmax())
        return Reading(label, now.copy()), before @ predictions, errors[label]


class DriftStream(Stream):
    """A context beyond those that were ``seen`` in training explains nothing away."""

    def __init__(self, layout: Layout, drift: Drift, seen: Floats, false_rate: float) -> None:
        super().__init__(layout, drift.reach, false_rate)
        self._drift, self._belief, self._range = drift, START, (seen.min(), seen.max())

    def _read(self, recent: Samples) -> tuple[Reading, Floats, Floats]:
        drift, before, (low, high) = self._drift, self._belief[0], self._range
        clues, errors, effect = drift.latest(recent)
        path = smoothed(clues, recent.position[:1], drift.step, self._belief)
        self._belief = mean, variance = float(path.mean[0]), float(path.variance[0])
        missed = (errors - before * effect) * drift.noise * drift.scaling.spread[: len(errors)]
        judged = errors - min(max(mean, low), high) * effect
        return Reading(0, np.ones(1), mean, variance**0.5), recent.states[-1] - missed, judged


def as_sample(signals: Any, inputs: Any, layout: Layout) -> Floats:
    parts = _row(signals, layout.signal_names, "sample"), _row(inputs, layout.input_names, "inputs")
    return np.concatenate(parts)


def _row(values: Any, names: tuple[str, ...], what: str) -> Floats:
    try:
        row = np.asarray(values, dtype=float).reshape(len(names))
        if not np.isinf(row).any():
            return row
    except TypeError, ValueError:
        pass
    raise DataError(
        f"{what} must hold a finite number or NaN for each of {list(names)}, not {values!r}."
    )
