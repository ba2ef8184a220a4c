"""Try forecasters from rolling origins, weight them, and calibrate their mixture."""

import functools
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from tauflow.arrays import Bools, Floats, Ints
from tauflow.compose.archive import ARCHIVE_ROWS
from tauflow.compose.extent import Extent
from tauflow.compose.pooling import pool
from tauflow.compose.weights import relative, squares_of, weighed
from tauflow.forecasters.forecaster import Forecaster, Paths
from tauflow.forecasters.recorded import Recorded
from tauflow.parallel import parallel_map
from tauflow.selection import validation
from tauflow.selection.validation import Validation
from tauflow.training.scaling import mostly_zero
from tauflow.training.split import Split

_ORIGINS = 32  # Among the held-out samples, and as many before them.
_ROWS = 40_000  # Of history and future together, over those origins. Long ones make them fewer.
_LESSONS = 6  # How often a learner learns again along the origins.
PATHS = 16
_HOPELESS = 0.85  # Standard deviations. Leads beyond the first with this error are not reported.
_LONG_RUN = 400


class Trial(NamedTuple):
    """What forecasts from which origins, and its means there. NaN where it does not."""

    lessons: list[tuple[Forecaster, Ints]]
    means: Floats
    tried: Bools


def origins_for(
    typical: Sequence[Forecaster], split: Split, horizon: int, channels: int
) -> tuple[Ints, Ints]:
    """Return `Split.origins` with the history that those in ``typical`` need."""
    length = (horizon + max(each.memory for each in typical)) * channels
    count, needs = int(np.clip(_ROWS // length, 8, _ORIGINS)), max(e.needs for e in typical)
    return split.origins(count, needs, ARCHIVE_ROWS)


class Judge:
    """Forecasts up to ``horizon`` samples with each forecaster, from origins that it has not seen.

    Those are the held-out ones. One that learns as it goes is tried on the earlier ones too.
    """

    def __init__(
        self, origins: tuple[Ints, Ints], split: Split, extent: Extent, horizon: int, seed: int
    ) -> None:
        self.samples, self.extent, self.seed = split.samples, extent, seed
        earlier, held_out = origins
        self.rows = np.union1d(earlier, held_out)
        self.held_out = np.isin(self.rows, held_out)
        self.inputs, self.truth = self.samples.futures(self.rows, horizon)
        self.spread = np.nanstd(split.samples.measured, axis=0)
        self._trials: dict[tuple[Forecaster, bool], Trial] = {}

    @classmethod
    def of(
        cls, typical: Sequence[Forecaster], split: Split, extent: Extent, horizon: int, seed: int
    ) -> Self:
        origins = origins_for(typical, split, horizon, len(extent.step))
        return cls(origins, split, extent, horizon, seed)

    def _trial(self, forecaster: Forecaster, rolling: bool) -> Trial:
        samples, rows = self.samples, self.rows
        means, tried = np.full(self.truth.shape, np.nan), np.zeros(len(rows), dtype=bool)
        groups, lessons = [np.flatnonzero(self.held_out)], []
        if rolling:
            groups = np.array_split(np.arange(len(rows)), min(_LESSONS, len(rows)))
        for own in groups:
            end = rows[own[0]] + 1
            if (taught := forecaster.learned(samples[max(end - ARCHIVE_ROWS, 0) : end])) is None:
                continue
            if forecaster.learns:
                own = own[samples.position[rows[own]] >= taught.needs - 1]
            if len(own):
                means[own] = self.extent.expected(taught, samples, rows[own], self.inputs[own])
                tried[own] = True
                lessons.append((taught, own))
        return Trial(lessons, means, tried)

    def trials(self, forecasters: Sequence[Forecaster], rolling: bool = True) -> list[Trial]:
        jobs = [(each, rolling and each.learns) for each in forecasters]
        new = [job for job in dict.fromkeys(jobs) if job not in self._trials]
        self._trials.update(zip(new, parallel_map(lambda job: self._trial(*job), new), strict=True))
        return [self._trials[job] for job in jobs]

    def weights(
        self, forecasters: Sequence[Forecaster], prior: Floats, rolling: bool = True
    ) -> Floats:
        """Return shape ``(forecasters, leads)``. Unless ``rolling``, it is a first look."""
        return self._weights(self.trials(forecasters, rolling), prior, np.True_)

    @functools.cached_property
    def _luck(self) -> float:
        """The square error that all are spared, if rare events happened to miss the held-out rows.

        Without it, whoever forecasts no event at all would be infinitely better than the rest.
        """
        rare = mostly_zero(self.samples)
        seen = np.ma.masked_invalid(self.truth[self.held_out]).var(axis=(0, 1)).filled(0.0)
        return float(np.mean(rare * np.maximum(1 - 2 * seen / (self.spread**2 + 1e-300), 0)))

    def _weights(self, trials: Sequence[Trial], prior: Floats, origins: Bools | np.bool_) -> Floats:
        tried = np.array([trial.tried & origins for trial in trials])
        squares = squares_of(np.array([trial.means for trial in trials]), self.truth, self.spread)
        squares += self._luck
        squares[~tried] = np.nan
        # Origins differ in how hard they are. Those tried most widely say by how much.
        widest = squares[tried.sum(axis=1) >= 0.8 * tried.sum(axis=1).max()]
        reference = np.ma.median(np.ma.masked_invalid(widest), axis=0).filled(np.nan)
        rows, leads = self.rows[tried.any(axis=0)], np.arange(1, squares.shape[2] + 1)
        span = np.ptp(rows) + 1 if len(rows) else 0
        return weighed(relative(squares, reference), prior, np.minimum(span / leads, len(rows)))

    def steady(self, forecaster: Forecaster) -> bool:
        """Say whether its long free runs stay near the data."""
        if self.inputs.shape[2]:  # Nothing says what inputs a longer run would have.
            return True
        rows, rng = self.rows[self.held_out], np.random.default_rng(0)
        rows = rows[:: len(rows) // 2 + 1]
        far = np.empty((len(rows), min(_LONG_RUN, self.extent.rows), 0))
        return bool(self.extent.guarded(forecaster, self.samples, rows, far, 8, rng).sound.all())

    def _pooled(self, trials: Sequence[Trial], prior: Floats, count: int) -> tuple[Paths, Floats]:
        """Return their mixture and its weights. Each half of the origins weights the other half."""
        each, held = parallel_map(self._paths, trials), self.held_out
        late = self.rows > np.median(self.rows[held])
        before, after = (self._weights(trials, prior, half) for half in (~late, late))
        weights = np.where((late | ~held)[:, None], before[:, None], after[:, None])
        return pool(each, weights, count, self.extent.positive), weights

    def mixed(self, forecasters: Sequence[Forecaster], prior: Floats) -> Forecaster:
        """Return their mixture, to be judged here as one."""
        paths = self._pooled(self.trials(forecasters), prior, PATHS)[0]
        return Recorded(Paths(paths.measured[self.held_out], best=paths.mean[self.held_out]))

    def verdict(
        self, forecasters: Sequence[Forecaster], prior: Floats, baseline: Forecaster
    ) -> tuple[Validation, Floats]:
        """Score their mixture beside a ``baseline``, and return how far to widen its band."""
        *trials, linear = self.trials([*forecasters, baseline])
        pooled, weights = self._pooled(trials, prior, 100)
        band, truth, held = pooled.band(0.9), self.truth, self.held_out
        # An origin that most of the mixture sat out says little of the mixture's band.
        present = np.einsum("mol,mo->ol", weights, np.array([trial.tried for trial in trials]))
        widening = validation.widening(band, truth, present, int(np.ptp(self.rows)) + 1)
        last = np.broadcast_to(self.samples.states[self.rows][:, None], truth.shape)
        squares = squares_of(np.array([band[0], linear.means, last]), truth, self.spread)[:, held]
        scores = validation.by_lead(squares)
        leads = max(int(np.append(scores.min(axis=0) > _HOPELESS, True).argmax()) + 1, 10)
        leads = min(leads, max((np.isnan(squares[0]).mean(axis=0) < 0.5).sum(), 1))
        band, truth = band[:, held, :leads], truth[held, :leads]
        seen = validation.examples(self.samples, self.rows[held], band, truth)
        covered = validation.coverage(band, truth)
        model, rival, persistence = scores[:, :leads]
        found = Validation(model, rival, persistence, len(truth), seen, covered)
        return found, widening

    def _paths(self, trial: Trial) -> Paths:
        origins, leads, channels = self.truth.shape
        measured, best = np.full((origins, PATHS, leads, channels), np.nan), trial.means.copy()
        for taught, own in trial.lessons:
            arguments = self.rows[own], self.inputs[own], PATHS, np.random.default_rng(self.seed)
            paths = self.extent.guarded(taught, self.samples, *arguments)
            measured[own], best[own] = paths.measured, paths.mean
        return Paths(measured, best=best)
