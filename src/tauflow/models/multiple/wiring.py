"""What the multiple models share: taps on recent samples, and lists of signals and numbers."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tauflow.engine.taps import SamplesBack, Source, Tap
from tauflow.errors import TauflowError


def recent(source: Source, channels: Iterable[int], samples: int) -> tuple[Tap, ...]:
    """Tap the latest samples of some channels: by age, newest first, and then by channel."""
    return tuple(Tap(source, i, SamplesBack(age)) for age in range(samples) for i in channels)


def signals(channels: Iterable[int]) -> tuple[tuple[Source, int], ...]:
    """List some signals, as `System.observed` does."""
    return tuple((Source.SIGNAL, channel) for channel in channels)


def as_finite(values: Any, name: str, kind: type = float) -> Any:
    """Return one number or several as a 1-D array."""
    try:
        numbers: Any = np.array(values, dtype=kind, ndmin=1)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if numbers.ndim != 1 or not np.isfinite(numbers).all():
        raise TauflowError(f"{name} must be a flat list of finite numbers, not {values!r:.80}.")
    return numbers
