"""Hold some samples out of training."""

from typing import NamedTuple, Self

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.training.samples import Samples

_HELD_OUT = 0.25
_MOST_HELD_OUT = 20_000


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

    def origins(self, horizon: int, count: int, history: int) -> tuple[Ints, Floats, Floats]:
        """Return evenly spread rows with held-out futures, and the inputs and signals of those."""
        samples = self.samples
        rows = np.arange(len(samples) - horizon)
        fits = self.held_out[rows + 1] & (samples.position[rows + horizon] >= horizon)
        position = samples.position[rows]
        rows = rows[fits & (position >= min(history, position[fits].max()))]
        rows = np.unique(rows[np.linspace(0, len(rows) - 1, count).astype(int)])
        ahead = rows[:, None] + np.arange(1, horizon + 1)
        return rows, samples.inputs[ahead], samples.aligned()[ahead]
