"""Judge a stream's latest errors."""

import math
from collections import deque
from collections.abc import Sequence

import scipy

from tauflow.checks import check_level

FALSE_RATE = 1e-4
_WINDOW = 10  # Samples whose errors are judged together.


class Alarm:
    """``freedom`` is the number of errors from which their usual size is known."""

    def __init__(self, false_rate: float, freedom: float = 1e9) -> None:
        check_level(false_rate, "false_rate", FALSE_RATE)
        self._bar, self._freedom = -math.log10(false_rate), freedom
        self._latest = deque[tuple[float, int]](maxlen=_WINDOW)

    def judged(self, normals: Sequence[float]) -> tuple[float, bool]:
        """Take a sample's errors, which are standard normal if all is well, or NaN.

        Returns the score, and whether it raises the alarm.
        """
        known = [min(abs(own), 1e100) for own in normals if own == own]
        self._latest.append((sum(own * own for own in known), len(known)))
        squares, count = map(sum, zip(*self._latest, strict=True))
        if not count:
            return math.nan, False
        score = -math.log10(max(scipy.special.fdtrc(count, self._freedom, squares / count), 1e-300))
        return score, score > self._bar
