"""Validate members on the held-out samples, and choose the ensemble."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.fitting import validation
from tauflow.fitting.futures import Extent, Futures, Origins, pool, simulate
from tauflow.fitting.member import Member
from tauflow.fitting.shares import LEAST_SHARE, Sharing, merits
from tauflow.fitting.validation import Split, Validation
from tauflow.parallel import parallel_map

_ORIGINS = 48
_ROWS = 40_000  # Of history and future together, over all origins. Long ones make origins fewer.
_PATHS = 16
_HOPELESS = 0.85  # Standard deviations. Leads beyond the first with this error are not scored.
_LONG_RUN = 400
_RESERVE = 0.15  # Of the shares, for steady members.


class Selection(NamedTuple):
    """``shares`` and ``steady`` have one entry for each candidate, and then the baseline's."""

    shares: Floats
    steady: Bools  # Whether its long runs stay near the data.
    leader: int  # The best of those without hidden states, if there are any.
    validation: Validation
    widening: float


class Judge:
    """Forecasts up to ``horizon`` held-out samples with each member, once.

    Every origin has the history that the members in ``sample`` need.
    """

    def __init__(
        self,
        sample: Sequence[Member],
        split: Split,
        extent: Extent,
        horizon: int,
        seed: int,
        contaminated: bool,
    ) -> None:
        self.extent, self.seed, self.contaminated = extent, seed, contaminated
        length = (horizon + max(member.memory for member in sample)) * len(extent.step)
        count = int(np.clip(_ROWS // length, 8, _ORIGINS))
        self.origins, self.truth = split.origins(horizon, count, max(m.needs for m in sample))
        self.spread = np.nanstd(split.samples.measured, axis=0)
        self._trials: dict[Member, tuple[Futures, bool]] = {}

    def _trial(self, member: Member) -> tuple[Futures, bool]:
        """Return its futures, and whether a long free run stays near the data."""
        origins, extent = self.origins, self.extent
        futures = simulate(member, origins, extent, _PATHS, self.seed, self.contaminated)
        if origins.future.shape[2]:  # Nothing says what inputs a longer run would have.
            return futures, True
        rows = origins.rows[:: len(origins.rows) // 2 + 1]
        far = Origins(origins.samples, rows, np.empty((len(rows), min(_LONG_RUN, extent.rows), 0)))
        return futures, bool(simulate(member, far, extent, 8, 0, False).sound.all())

    def errors(self, members: Sequence[Member]) -> Floats:
        """Return ``(members, origins, leads, channels)``, up to where all hope is lost."""
        new = [member for member in members if member not in self._trials]
        self._trials.update(zip(new, parallel_map(self._trial, new), strict=True))
        futures = [self._trials[member][0] for member in members]
        errors = validation.errors_of(futures, self.truth, self.spread)
        hopeless = np.append(validation.by_lead(errors, self.truth).min(axis=0) > _HOPELESS, True)
        return errors[:, :, : max(int(hopeless.argmax()) + 1, 10)]

    def select(
        self,
        candidates: Sequence[Member],
        baseline: Member,
        prior: Floats | None = None,
        *,
        plant: bool = False,
    ) -> Selection:
        """Weight the candidates, and the baseline too if its share is not zero."""
        members = [*candidates, baseline]
        errors = self.errors(members)
        steps = errors.shape[2]
        allowed = np.array([member.share > 0 for member in members])
        steady = allowed & [self._trials[member][1] for member in members]
        steady = steady if steady.any() else allowed
        shares, prior = np.zeros(len(members)), np.ones(len(members)) if prior is None else prior
        sharing = Sharing(prior[allowed], self.seed, plant)
        shares[allowed] = sharing.shares(errors[allowed])
        if shares[~steady].any():
            # The best forecasters may stray in the end, so long runs need members of their own.
            shares *= 1 - _RESERVE
            shares[steady] += _RESERVE * replace(sharing, prior=prior[steady]).shares(
                errors[steady]
            )
        # Analyses use the leader, whose variables should be the signals if that can be.
        plain = steady & [not len(member.observation.hidden) for member in members]
        leader = int((merits(errors, prior + 1e-300) * (plain if plain.any() else steady)).argmax())
        shares[leader] = max(shares[leader], LEAST_SHARE)
        futures = [self._trials[member][0] for member in members]
        standing = np.array([f.sound * f.standing for f in futures])

        chosen, truth = np.flatnonzero(shares), self.truth[:, :steps]
        *band, _ = pool([futures[i] for i in chosen], shares[chosen], 0.9, wary=plant)
        last = self.origins.samples.states[self.origins.rows][:, None]
        persistence = np.nan_to_num((last - truth) / self.spread)
        compared = (
            sharing.honest_errors(errors[allowed], standing[allowed]),
            errors[-1],
            persistence,
        )
        model, linear, persistence = validation.by_lead(np.array(compared), truth)
        bands = np.array(band)[:, :, :steps]
        seen = validation.examples(self.origins, bands, truth), validation.coverage(bands, truth)
        found = Validation(model, linear, persistence, len(truth), *seen)
        return Selection(
            shares / shares.sum(), steady, leader, found, validation.widening(bands, truth, 0.9)
        )
