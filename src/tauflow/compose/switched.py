"""Forecasts and smoothing that pass from one regime's mixture to another's."""

import functools
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Bools, Floats, Rng
from tauflow.compose.mixture import Ensemble, Mixture
from tauflow.compose.weights import at_leads
from tauflow.data.checks import MAX_ROWS
from tauflow.forecasters.forecaster import Paths
from tauflow.regimes.switching import Switching, stays_of
from tauflow.training.samples import Samples
from tauflow.tuning import TUNING

_ROWS_TO_TELL = 400  # Of a history, from which its last regime is inferred.


@dataclass(frozen=True, eq=False)
class Switched(Ensemble):
    """``shares`` are the regimes' shares of the training data."""

    regimes: tuple[Mixture, ...]
    shares: Floats
    switching: Switching

    @functools.cached_property
    def _united(self) -> Mixture:
        """The members and the ranges of all the regimes."""
        pairs = zip(self.regimes, self.shares.tolist(), strict=True)
        members = [replace(m, share=m.share * share) for part, share in pairs for m in part.members]
        leader, extents = self.regimes[self.shares.argmax()], [part.extent for part in self.regimes]
        extent = replace(
            leader.extent,
            low=np.array([extent.low for extent in extents]).min(axis=0),
            high=np.array([extent.high for extent in extents]).max(axis=0),
            step=np.array([extent.step for extent in extents]).max(axis=0),
            capped=None,
            floored=tuple(np.all([extent.floored for extent in extents], axis=0).tolist()),
        )
        each = [part.widening for part in self.regimes]
        each = [at_leads(factors, max(map(len, each))) for factors in each]
        # No regime has learned from the switches, so what it claimed for hindsight is taken back.
        widening = np.exp(self.shares @ np.log(each) + TUNING.hindsight)
        members.sort(key=lambda member: -member.share)
        return Mixture(tuple(members), leader.filler, None, extent, widening)

    @property
    def mixtures(self) -> list[tuple[Mixture, list[int]]]:
        return self._united.mixtures

    def linear(self) -> Self:
        return replace(self, regimes=tuple(regime.linear() for regime in self.regimes))

    @property
    def memory(self) -> int:
        return max(self.switching.reach + _ROWS_TO_TELL, *(part.memory for part in self.regimes))

    def smooth(self, samples: Samples) -> Floats:
        labels, pieces = self.switching.infer(samples)[0], []
        samples = self._united.filled(samples)
        for first, end in stays_of(labels, samples.position):
            regime = self.regimes[labels[first]]
            piece = samples[max(first - regime.members[0].forecaster.needs, 0) : end]
            pieces.append(regime.smooth(piece)[first - end :])
        return np.vstack(pieces)

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        united, each = self._united, []
        for own, future in zip(united.filled(history).recordings(), inputs, strict=True):
            paths = self._paths(own, future, count, rng)
            sound = paths[~np.isnan(paths).any(axis=(1, 2))]
            enough = 2 * len(sound) >= count
            each.append(np.resize(sound, paths.shape) if enough else np.full_like(paths, np.nan))
        return united.extent.widened(Paths(np.array(each)), united.widening)

    def _paths(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Floats:
        """Draw sequences of regimes, and what would be measured along each. NaN is a runaway."""
        switching, steps, pairs = self.switching, len(inputs), count // 2
        beliefs = switching.infer(history)[1].probabilities
        totals = beliefs[-1].cumsum()
        present = np.searchsorted(totals / totals[-1], (np.arange(pairs) + 0.5) / pairs).repeat(2)
        regimes = switching.chain.futures(present, steps, switching.drive(inputs), rng)
        paths = np.empty((count, steps, history.states.shape[1]))
        for k in np.unique(present):
            regime = replace(self.regimes[k], extent=self._united.extent, widening=np.ones(1))
            began = np.flatnonzero(np.append(True, beliefs[:, k] < beliefs[-1, k] / 2))[-1]
            stay, own = history[max(began - regime.needs, 0) :], present == k
            paths[own] = regime.sample(stay, inputs[None], int(own.sum()), rng).measured[0]
        stays = (np.diff(regimes, axis=1, prepend=present[:, None]) != 0).cumsum(axis=1)
        for number in range(1, stays.max() + 1):
            for k, regime in enumerate(self.regimes):
                span = (stays == number) & (regimes == k)
                if (own := span.any(axis=1)).any():
                    paths[span] = self._continued(
                        regime, history, inputs, paths[own], span[own], rng
                    )
        return paths

    def _continued(
        self,
        regime: Mixture,
        history: Samples,
        inputs: Floats,
        paths: Floats,
        span: Bools,
        rng: Rng,
    ) -> Floats:
        """Return the values in each path's ``span``, by running a regime's leader on from there."""
        firsts, lengths = span.argmax(axis=1)[:, None], span.sum(axis=1)[:, None]
        leads, drives = np.arange(lengths.max()), np.vstack([history.inputs, inputs])
        ahead = inputs[np.minimum(firsts + leads, len(inputs) - 1)]
        values = np.full((*ahead.shape[:2], paths.shape[2]), np.nan)
        # A stay that leaves the range of all the data must have ended, so the usual regime goes on.
        # One whose long runs are not known to be steady gets no room for a trend.
        usual, roomy = self._united.members[0].forecaster, self._united.extent
        own = roomy if regime.members[0].steady else replace(roomy, rows=MAX_ROWS)
        for forecaster in filter(None, (regime.members[0].forecaster, regime.fallback, usual)):
            extent = roomy if forecaster is usual else own
            # Given no more than it needs, it takes the path as it is, and spends nothing on it.
            back = firsts + np.arange(-forecaster.needs, 0)
            rows = np.maximum(len(history) + back, 0).ravel()
            states = history.states[np.minimum(rows, len(history) - 1)]
            drawn = back >= 0
            states[drawn.ravel()] = paths[drawn.nonzero()[0], back[drawn]]
            position = np.arange(len(rows)) % forecaster.needs
            pasts = replace(Samples.of(states, drives[rows]), position=position)
            run = extent.guarded(forecaster, pasts, pasts.ends, ahead, 2, rng)
            lost = (np.isnan(values) & (leads < lengths)[..., None]).any(axis=(1, 2))
            values[lost] = run.measured[lost, 0]
            if not np.isnan(values[leads < lengths]).any():
                break
        return values[leads < lengths]
