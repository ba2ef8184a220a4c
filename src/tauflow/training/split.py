"""Hold some samples out of training."""

from typing import NamedTuple, Self

import numpy as np

from tauflow.arrays import Ints
from tauflow.training.samples import Samples

_HELD_OUT = 0.25
_MOST_HELD_OUT = 20_000
_FIRST_ORIGIN = 0.4  # Of the record.


class Split(NamedTuple):
    """The end of each recording is held out or, if they are many and short, whole recordings."""

    samples: Samples
    training: Samples
    held_out: np.ndarray  # Marks rows of ``samples``.

    @classmethod
    def of(cls, samples: Samples) -> Self:
        parts, share = samples.recordings(), min(_HELD_OUT, _MOST_HELD_OUT / len(samples))
        kept = [len(part) - round(share * len(part)) for part in parts]
        if len(parts) == 1 and samples.inputs.size:
            # Training must see the inputs move, even if that leaves less to hold out.
            moved = np.abs(np.diff(samples.inputs, axis=0)).cumsum(axis=0)
            begun = int((moved >= 0.3 * moved[-1]).argmax(axis=0).max())
            if begun > 0.6 * len(samples):
                kept = [min(begun + (len(samples) - begun) * 3 // 4, len(samples) - 6)]
        if len(parts) >= 8:
            kept = [len(part) * (i % 4 != 3) for i, part in enumerate(parts)]
        training = Samples.join([part[:k] for part, k in zip(parts, kept, strict=True)])
        return cls(samples, training, samples.position >= np.repeat(kept, list(map(len, parts))))

    @property
    def longest_horizon(self) -> int:
        lengths = np.add.reduceat(self.held_out, np.flatnonzero(self.samples.position == 0))
        return max(int(lengths.max()) // 3, 1)

    def origins(self, count: int, history: int, span: int) -> tuple[Ints, Ints]:
        """Return evenly spread rows to forecast from: among the training rows, and held out.

        The former leave something to learn from, and go back no further than ``span``.
        """
        position = self.samples.position[:-1]
        going_on, held_out = self.samples.position[1:] > 0, self.held_out[1:]
        going_on &= position >= min(history, position[going_on & held_out].max())
        first = max(_FIRST_ORIGIN * len(position), np.flatnonzero(held_out)[0] - span)
        earlier = going_on & ~held_out & (np.arange(len(position)) >= first)
        return _spread(earlier, count), _spread(going_on & held_out, count)


def _spread(marks: np.ndarray, count: int) -> Ints:
    rows = np.flatnonzero(marks)
    return rows[np.linspace(0, len(rows) - 1, min(count, len(rows))).astype(int)]
