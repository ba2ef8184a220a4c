"""Follow the regime or the context as samples arrive, with no look ahead."""

import abc
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.data.layout import Layout
from tauflow.errors import DataError
from tauflow.regimes.drift import START, Drift, smoothed
from tauflow.regimes.switching import Switching
from tauflow.training.samples import Samples

_SPARE_ROWS = 8  # So that a short gap at the far end of the memory can still be bridged.


class Reading(NamedTuple):
    """What the samples so far say about the latest. The fields are as in `Segmentation`."""

    label: int
    probabilities: Floats
    context: float | None = None
    context_error: float | None = None


class Stream(abc.ABC):
    """Takes samples one step of the model apart, in constant time and memory."""

    def __init__(self, layout: Layout, reach: int) -> None:
        self._layout = layout
        self._rows: deque[Floats] = deque(maxlen=reach + _SPARE_ROWS)

    def update(self, sample: Any, inputs: Any = ()) -> Reading:
        """Take a number for each signal, and for each input. NaN marks a missing one."""
        self._rows.append(as_sample(sample, inputs, self._layout))
        channels = len(self._layout.signal_names)
        return self._read(Samples.of(*np.hsplit(np.array(self._rows), [channels])))

    @abc.abstractmethod
    def _read(self, recent: Samples) -> Reading: ...


class RegimeStream(Stream):
    def __init__(self, layout: Layout, switching: Switching) -> None:
        super().__init__(layout, switching.reach)
        self._switching, size = switching, len(switching.experts)
        self._probabilities = np.full(size, 1 / size)

    def _read(self, recent: Samples) -> Reading:
        switching = self._switching
        scores, driver = switching.scores(recent)[-1], switching.drive(recent.inputs[-1:])
        self._probabilities = switching.chain.advanced(self._probabilities, scores, driver)
        return Reading(int(self._probabilities.argmax()), self._probabilities.copy())


class DriftStream(Stream):
    def __init__(self, layout: Layout, drift: Drift) -> None:
        super().__init__(layout, drift.reach)
        self._drift, self._belief = drift, START

    def _read(self, recent: Samples) -> Reading:
        drift = self._drift
        path = smoothed(drift.clues(recent)[-1:], recent.position[:1], drift.step, self._belief)
        self._belief = mean, variance = float(path.mean[0]), float(path.variance[0])
        return Reading(0, np.ones(1), mean, variance**0.5)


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
