"""Choose the views to search: a plain, square-root or log scale, with or without a season.

Where noise grows with the level, as in counts, a plain fit attends to the few peaks and overlooks
what the rest of the record says about a delay.
"""

import numpy as np

from tauflow.discovery.contest import RANDOM
from tauflow.discovery.structures import Structures
from tauflow.errors import TauflowError
from tauflow.parallel import parallel_map
from tauflow.training.lag_training import train
from tauflow.training.preparation import Prepared
from tauflow.training.samples import Samples
from tauflow.training.scaling import POWERS, Scaling, View, skewed
from tauflow.training.season import Season
from tauflow.training.trainer import common_rows, evidences

_SEASON_ROWS = 100_000
_ROWS, _ITERATIONS, _LAGS = 1000, 15, 4
_HEAD_START = 5.0  # Nats, for the scale that comes first.


def views_to_try(
    prepared: Prepared,
    training: Samples,
    transform: str | None,
    seasonal: bool | None,
    periods: tuple[float, ...] = (),
) -> list[View]:
    """Return the likeliest first. It has no season unless one is demanded."""
    views = plain = [View(scaling) for scaling in scalings_to_try(prepared, transform)]
    if seasonal or (periods and not training.inputs.shape[1]):
        longest = max(training.recordings(), key=len)[-_SEASON_ROWS:]
        seasons = [Season.strongest(view.of(longest).states, periods) for view in plain]
        adjusted = [View(v.scaling, s) for v, s in zip(plain, seasons, strict=True) if s]
        if seasonal and not adjusted:
            raise TauflowError(
                "seasonal=True, but the data show no sharp cycle that repeats four times."
            )
        views = adjusted if seasonal else plain + adjusted[-2:]
    return _likeliest_first(views, training)


def scalings_to_try(prepared: Prepared, transform: str | None) -> list[Scaling]:
    """Return the scale that was asked for, or else the plain one and any others that may suit."""
    samples, bent = prepared.samples, skewed(prepared.samples)
    powers = list(POWERS.values()) if bent.any() else [1.0]
    if transform is not None:
        powers, bent = [POWERS[transform]], np.nanmin(samples.measured, axis=0) >= 0
        if transform != "none" and not bent.any():
            raise TauflowError(f"transform={transform!r} needs a signal that is never negative.")
    return [prepared.scaling if p == 1 else Scaling.of(samples, p, bent) for p in powers]


def _likeliest_first(views: list[View], samples: Samples) -> list[View]:
    """Move to the front the scale on which a short embedding makes the samples most probable.

    The order stands unless the steps are mostly noise. An exact law is simplest in its own units,
    and an input that the embedding does not read would pass for noise.
    """
    alike = [view for view in views if (view.season is None) == (views[0].season is None)]
    if len(alike) == 1 or samples.inputs.shape[1]:
        return views
    part = samples.thinned(_ROWS, _ROWS // 4)
    network = Structures(part.states.shape[1], len(part), 1, _LAGS, ()).embedding(_LAGS, 1)
    trials = parallel_map(lambda view: train(network, view.of(part), _ITERATIONS), alike)
    fits = [fit for fit in trials if fit]
    if len(fits) < len(alike) or fits[0].unexplained <= RANDOM:
        return views
    common = common_rows(fits)
    scores = evidences(fits) + [view.scaling.log_slopes(part.states) @ common for view in alike]
    scores[0] += _HEAD_START
    best = alike[int(scores.argmax())]
    return [best, *(view for view in views if view is not best)]
