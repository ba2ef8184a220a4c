"""Choose the scale on which to search: plain, square root or logarithm.

Where noise grows with the level, as in counts, a plain fit attends to the few peaks and overlooks
what the rest of the record says about a delay.
"""

from collections.abc import Sequence

import numpy as np

from tauflow.discovery.contest import RANDOM
from tauflow.discovery.structures import Structures
from tauflow.errors import TauflowError
from tauflow.parallel import parallel_map
from tauflow.training.lag_training import common_rows, evidences, train
from tauflow.training.preparation import Prepared
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling, skewed

POWERS = {"none": 1.0, "sqrt": 0.5, "log": 0.0}
_ROWS, _ITERATIONS, _LAGS = 1000, 15, 4
_HEAD_START = 5.0  # Nats, for the scale that comes first.


def scales_to_try(prepared: Prepared, transform: str | None = None) -> list[Scaling]:
    """Return the scale that was asked for, or else the plain one and any others that may suit."""
    samples, bent = prepared.samples, skewed(prepared.samples)
    powers = list(POWERS.values()) if bent.any() else [1.0]
    if transform is not None:
        powers, bent = [POWERS[transform]], np.nanmin(samples.measured, axis=0) >= 0
        if transform != "none" and not bent.any():
            raise TauflowError(f"transform={transform!r} needs a signal that is never negative.")
    return [prepared.scaling if p == 1 else Scaling.of(samples, p, bent) for p in powers]


def likeliest_first(scalings: Sequence[Scaling], samples: Samples) -> list[Scaling]:
    """Move to the front the scale on which a short embedding makes the samples most probable.

    The order stands unless the steps are mostly noise. An exact law is simplest in its own units,
    and an input that the embedding does not read would pass for noise.
    """
    alike = [s for s in scalings if (s.season is None) == (scalings[0].season is None)]
    if len(alike) == 1 or samples.inputs.shape[1]:
        return list(scalings)
    part = samples.thinned(_ROWS, _ROWS // 4)
    network = Structures(part.states.shape[1], len(part), 1, _LAGS, ()).embedding(_LAGS, 1)
    trials = parallel_map(lambda s: train(network, s.standardised(part), _ITERATIONS), alike)
    fits = [fit for fit in trials if fit]
    if len(fits) < len(alike) or fits[0].unexplained <= RANDOM:
        return list(scalings)
    scores = evidences(fits) + [s.log_slopes(part.states) @ common_rows(fits) for s in alike]
    scores[0] += _HEAD_START
    best = alike[int(scores.argmax())]
    return [best, *(s for s in scalings if s is not best)]
