"""Bring a mixture's members and weights up to the end of one history."""

import functools
from dataclasses import dataclass
from operator import call
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.archive import Archive, overlaid
from tauflow.compose.extent import Extent
from tauflow.compose.levels import far_apart, is_new, shifts
from tauflow.compose.member import Member
from tauflow.compose.weights import refreshed, squares_of
from tauflow.forecasters.forecaster import Forecaster
from tauflow.threads import thread_map, threads_for
from tauflow.training.outliers import find_spikes
from tauflow.training.samples import Samples

_ORIGINS = 6
_FEW_NEW = 0.5  # Of the training rows. Fewer new ones would hardly change the best settings.
_MOST_LEADS = 200

Start = tuple[Forecaster, Samples]
"""A member as it now is, and the history that it is to go on from."""


@dataclass(frozen=True, eq=False)
class Current:
    members: tuple[Member, ...]
    archive: Archive
    extent: Extent

    @functools.cached_property
    def _as_fitted(self) -> list[Forecaster | None]:
        return [member.forecaster.learned(self.archive.samples) for member in self.members]

    def at(self, history: Samples, weights: Floats) -> tuple[dict[int, Start], Floats]:
        """Return the members that can start, by their places, and the present ``weights``.

        Further recordings go on from the first, as their clocks tell, and share what it teaches.
        """
        known, new = self.archive.joined(history[: history.ends[0] + 1], self.members[0].noise)
        if new and self.members[0].description.screens:
            spikes = find_spikes(known)
            spikes[-1] = self.extent.wild(known.states)
            known = known.without(spikes)
        lesson, elsewhere = self._levelled(known)
        same = lesson is known and not new and known.clock[-1] == self.archive.samples.clock[-1]
        past = lesson[-lesson.position[-1] - 1 :]
        rows, later = len(past), history.clock[history.ends] - history.clock[history.ends[0]]
        past = overlaid(past, history[len(history) - later[-1] :], rows)
        past = past.histories(rows - 1 + later, len(past))

        def start(member: Member, fitted: Forecaster | None) -> Start | None:
            if not (learner := member.forecaster).learns:
                return (
                    None if elsewhere and not member.description.integrating else (learner, history)
                )
            if fitted and new < _FEW_NEW * len(self.archive.series):
                learner = fitted.settled() or learner
            taught = fitted if same else learner.learned(lesson)
            return (taught, past) if taught and taught.needs <= rows else None

        # The weighing takes longest, so it goes first.
        jobs: list[functools.partial[Any]] = [
            functools.partial(self.reweighed, weights, known, new)
        ]
        pairs = zip(self.members, self._as_fitted, strict=True)
        jobs += [functools.partial(start, *pair) for pair in pairs]
        with threads_for(known.states.size):
            present, *starts = thread_map(call, jobs)
        return {k: own for k, own in enumerate(starts) if own}, present

    def _levelled(self, known: Samples) -> tuple[Samples, bool]:
        """Also say whether the present level is one that the trained members do not know."""
        if known.inputs.size:
            return known, False
        apart = far_apart(known, self.extent)
        moves = shifts(known, apart)
        elsewhere = bool(apart.any()) or is_new(moves, len(self.archive.series))
        return known.less(-moves) if moves.any() or elsewhere else known, elsewhere

    def reweighed(self, weights: Floats, known: Samples, new: int) -> Floats:
        """Try the members as they were fitted on the ``new`` rows that end the ``known`` ones."""
        length = known.position[-1] + 1
        able = {k: f for k, f in enumerate(self._as_fitted) if f and 2 * f.needs <= length}
        if len(able) < 2 or not new:
            return weights
        span = min(new, length - max(each.needs for each in able.values()))
        # The latest errors say most, so origins thin out with age.
        ages = np.unique(np.rint(1 + (span - 1) * np.linspace(0, 1, _ORIGINS) ** 2).astype(int))
        rows = len(known) - 1 - ages
        inputs, truth = known.futures(rows, min(span, weights.shape[1], _MOST_LEADS))
        means = np.array([self.extent.expected(f, known, rows, inputs) for f in able.values()])
        squares = squares_of(means, truth, known.states.std(axis=0) + 1e-300)
        tried, result = list(able), weights.copy()
        fresh = refreshed(weights[tried], squares, span, len(self.archive.series))
        result[tried] = fresh * weights[tried].sum(axis=0)
        return result
