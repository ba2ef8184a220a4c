"""Try forecasters on the held-out samples, and choose a mixture of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.compose.extent import Extent
from tauflow.compose.member import Member
from tauflow.compose.pooling import pool
from tauflow.forecasters.forecaster import Forecaster, Paths
from tauflow.parallel import parallel_map
from tauflow.selection import validation
from tauflow.selection.shares import LEAST_SHARE, Sharing, merits
from tauflow.selection.validation import Validation
from tauflow.training.split import Split

_ORIGINS = 48
_ROWS = 40_000  # Of history and future together, over all origins. Long ones make origins fewer.
_PATHS = 16
_RUNAWAY = 2.0  # Standard deviations, by which a forecast that runs away is taken to err.
_HOPELESS = 0.85  # Standard deviations. Leads beyond the first with this error are not scored.
_LONG_RUN = 400
_RESERVE = 0.15  # Of the shares, for steady members.


class Selection(NamedTuple):
    """``shares`` and ``steady`` have one entry for each forecaster."""

    shares: Floats
    steady: Bools  # Whether its long runs stay near the data.
    leader: int  # The best of those that analyses can use.
    validation: Validation
    widening: float


class Judge:
    """Forecasts up to ``horizon`` held-out samples with each forecaster, once.

    Every origin has the history that those in ``typical`` need.
    """

    def __init__(
        self, typical: Sequence[Forecaster], split: Split, extent: Extent, horizon: int, seed: int
    ) -> None:
        self.samples, self.extent, self.seed = split.samples, extent, seed
        length = (horizon + max(each.memory for each in typical)) * len(extent.step)
        count, needs = int(np.clip(_ROWS // length, 8, _ORIGINS)), max(e.needs for e in typical)
        self.rows, self.inputs, self.truth = split.origins(horizon, count, needs)
        self.spread = np.nanstd(split.samples.measured, axis=0)
        self._trials: dict[Forecaster, tuple[Paths, bool]] = {}

    def _trial(self, forecaster: Forecaster) -> tuple[Paths, bool]:
        """Return its paths, and whether a long free run stays near the data."""
        guarded, samples, rng = self.extent.guarded, self.samples, np.random.default_rng(self.seed)
        paths = guarded(forecaster, samples, self.rows, self.inputs, _PATHS, rng)
        if self.inputs.shape[2]:  # Nothing says what inputs a longer run would have.
            return paths, True
        rows, rng = self.rows[:: len(self.rows) // 2 + 1], np.random.default_rng(0)
        far = np.empty((len(rows), min(_LONG_RUN, self.extent.rows), 0))
        return paths, bool(guarded(forecaster, samples, rows, far, 8, rng).sound.all())

    def errors(self, forecasters: Sequence[Forecaster]) -> Floats:
        """Return ``(forecasters, origins, leads, channels)``, up to where all hope is lost."""
        new = [each for each in dict.fromkeys(forecasters) if each not in self._trials]
        self._trials.update(zip(new, parallel_map(self._trial, new), strict=True))
        means = np.array([self._trials[each][0].mean for each in forecasters])
        errors = np.where(np.isnan(means), _RUNAWAY, (means - self.truth) / self.spread)
        errors = np.where(np.isnan(self.truth), 0.0, errors)
        hopeless = np.append(validation.by_lead(errors, self.truth).min(axis=0) > _HOPELESS, True)
        return errors[:, :, : max(int(hopeless.argmax()) + 1, 10)]

    def select(
        self,
        forecasters: Sequence[Forecaster],
        baseline: Forecaster,
        prior: Floats,
        *,
        plant: bool = False,
    ) -> Selection:
        """Weight the forecasters, and compare their mixture with a ``baseline``."""
        errors, (linear,) = np.split(self.errors([*forecasters, baseline]), [-1])
        paths, lasts = zip(*(self._trials[each] for each in forecasters), strict=True)
        steady, sharing = np.array(lasts) | (not any(lasts)), Sharing(prior, self.seed, plant)
        shares = sharing.shares(errors)
        if shares[~steady].any():
            # The best forecasters may stray in the end, so long runs need members of their own.
            reserve = replace(sharing, prior=prior[steady]).shares(errors[steady])
            shares *= 1 - _RESERVE
            shares[steady] += _RESERVE * reserve
        ranks = [leading(Member(each), own) for each, own in zip(forecasters, steady, strict=True)]
        able = [rank == max(ranks) for rank in ranks]
        leader = int(np.where(able, merits(errors, prior + 1e-300), -1).argmax())
        shares[leader] = max(shares[leader], LEAST_SHARE)

        chosen, truth = np.flatnonzero(shares), self.truth[:, : errors.shape[2]]
        pooled = pool([paths[i] for i in chosen], shares[chosen], _PATHS * len(chosen), plant=plant)
        band = pooled.band(0.9)[:, :, : errors.shape[2]]
        honest = sharing.honest_errors(errors, np.array([p.sound * p.standing for p in paths]))
        last = np.nan_to_num((self.samples.states[self.rows][:, None] - truth) / self.spread)
        model, linear, persistence = validation.by_lead(np.array([honest, linear, last]), truth)
        seen = validation.examples(self.samples, self.rows, band, truth)
        found = Validation(
            model, linear, persistence, len(truth), seen, validation.coverage(band, truth)
        )
        widening = validation.widening(band, truth, 0.9)
        return Selection(shares / shares.sum(), steady, leader, found, widening)


def leading(member: Member, steady: bool) -> tuple[bool, bool, bool]:
    """Rank members for the analyses, which need a network whose variables are the signals."""
    return member.dynamical, bool(steady), not member.description.hidden_states
