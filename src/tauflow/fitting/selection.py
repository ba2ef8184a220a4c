"""Validate candidates on the held-out samples, and choose the ensemble."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.fitting import validation
from tauflow.fitting.futures import Extent, Origins, pool, simulate
from tauflow.fitting.member import Member
from tauflow.fitting.validation import Split, Validation
from tauflow.threads import thread_map

_ORIGINS = 48
_PATHS = 24
_HOPELESS = 0.85  # Standard deviations. Leads beyond the first with this error are not scored.
_LONG_RUN = 400


class Selection(NamedTuple):
    """``shares`` has one entry for each candidate, and then the baseline's."""

    shares: Floats
    validation: Validation
    widening: float


def select(
    candidates: Sequence[Member],
    baseline: Member,
    split: Split,
    extent: Extent,
    horizon: int,
    seed: int,
    contaminated: bool,
) -> Selection:
    """Forecast up to ``horizon`` held-out samples with each candidate, and weight them."""
    members = [*candidates, baseline]
    origins, truth = split.origins(horizon, _ORIGINS, max(member.needs for member in members))
    futures = thread_map(
        lambda m: simulate(m, origins, extent, _PATHS, seed, contaminated), members
    )
    spread = np.nanstd(split.samples.measured, axis=0)
    errors = validation.errors_of(futures, truth, spread)
    hopeless = np.append(validation.by_lead(errors, truth).min(axis=0) > _HOPELESS, True)
    steps = min(max(int(hopeless.argmax()) + 1, 10), horizon)
    errors, scored = errors[:, :, :steps], truth[:, :steps]

    eligible = np.array(
        thread_map(lambda member: _stays_in_range(member, origins, extent), members)
    )
    eligible[-1] &= baseline.share > 0
    if not eligible.any():
        eligible = np.array([member.share > 0 for member in members])
    shares = np.zeros(len(members))
    shares[eligible] = validation.choose_shares(errors[eligible], seed)

    chosen = np.flatnonzero(shares)
    *band, _ = pool([futures[i] for i in chosen], shares[chosen], 0.9)
    last = origins.samples.states[origins.rows][:, None]
    compared = (
        validation.honest_errors(errors[eligible], seed),
        errors[-1],
        np.nan_to_num((last - scored) / spread),
    )
    model, linear, persistence = validation.by_lead(np.array(compared), scored)
    return Selection(
        shares,
        Validation(model, linear, persistence, len(truth)),
        validation.widening(np.array(band)[:, :, :steps], scored, 0.9),
    )


def _stays_in_range(member: Member, origins: Origins, extent: Extent) -> bool:
    """Say whether a long free run stays near the data. Driven models are judged by their errors."""
    if origins.future.shape[2]:
        return True
    rows = origins.rows[:: max(len(origins.rows) // 3, 1)]
    far = Origins(origins.samples, rows, np.empty((len(rows), min(_LONG_RUN, extent.rows), 0)))
    return bool(simulate(member, far, extent, 8, 0, False).sound.all())
