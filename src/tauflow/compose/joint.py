"""Forecast many signals: by one network of them all, and each by its own past alone."""

import functools
from dataclasses import dataclass

import numpy as np

from tauflow.arrays import Floats, Rng
from tauflow.compose.extent import Extent
from tauflow.compose.grouped import Grouped
from tauflow.compose.member import Member
from tauflow.compose.mixture import LATEST_ROWS, Ensemble, Mixture
from tauflow.compose.pooling import pool, threaded
from tauflow.compose.weights import at_leads
from tauflow.forecasters.forecaster import Forecaster, Paths
from tauflow.forecasters.recorded import Recorded, drawn
from tauflow.threads import thread_map
from tauflow.training.samples import Samples
from tauflow.tuning import TUNING


@dataclass(frozen=True, eq=False, kw_only=True)
class Coupled(Mixture):
    """The joint network as a mixture of one. A signal that runs away takes no other with it.

    Each has its gaps filled and its paths guarded by its own mixture among those ``alone``.
    """

    alone: tuple[Mixture, ...]
    widenings: Floats  # Shape (channels, leads).

    def filled(self, samples: Samples) -> Samples:
        if samples.complete:
            return samples
        each = [own.filled(samples.of_channels([k])).states for k, own in enumerate(self.alone)]
        return samples.with_states(np.hstack(each))

    def sample(
        self, history: Samples, inputs: Floats, count: int, rng: Rng, joint: bool = True
    ) -> Paths:
        history, weights = self.filled(history), np.ones((1, *inputs.shape[:2]))
        paths = drawn(self.members[0].forecaster, history, history.ends, inputs, count, rng)
        ending = history.histories(history.ends, LATEST_ROWS)

        def of_channel(k: int) -> Paths:
            last = ending.of_channels([k])
            extent = self.alone[k].extent.given(last.states)
            sound = extent.guarded(Recorded.of(paths, k), last, last.ends, inputs, count, rng)
            pooled = extent.widened(
                pool([sound], weights, count, extent.positive), self.widenings[k]
            )
            return threaded(pooled, [sound], np.ones(1)) if joint else pooled

        each = thread_map(of_channel, range(len(self.alone)))
        measured = np.concatenate([own.measured for own in each], axis=3)
        return Paths(measured, best=np.concatenate([own.mean for own in each], axis=2))


@dataclass(frozen=True, eq=False)
class Joint(Ensemble):
    """For each signal and lead, it averages the quantiles of the network and of those ``alone``.

    ``shares`` and ``widenings`` are the network's, with shape ``(channels, leads)``.
    """

    network: Forecaster
    alone: tuple[Mixture, ...]
    shares: Floats
    widenings: Floats

    @functools.cached_property
    def coupled(self) -> Coupled:
        member = Member(self.network, float(self.shares.mean()))
        extent = Extent.side_by_side([own.extent for own in self.alone])
        return Coupled(
            (member,), self.network, None, extent, alone=self.alone, widenings=self.widenings
        )

    @functools.cached_property
    def _apart(self) -> Grouped:
        return Grouped(self.alone, tuple((k,) for k in range(len(self.alone))))

    @property
    def mixtures(self) -> list[tuple[Mixture, list[int]]]:
        return self.coupled.mixtures + self._apart.mixtures

    def linear(self) -> Ensemble:
        return self._apart.linear()

    @property
    def memory(self) -> int:
        return max(self.coupled.memory, self._apart.memory)

    def _averaged(self, together: Floats, apart: Floats) -> Floats:
        """Their last axes are the steps and the channels. Where one ran away, the other stands."""
        shares = at_leads(self.shares.T, together.shape[-2])
        mean = shares * together + (1 - shares) * apart
        return np.where(np.isnan(mean), np.fmin(together, apart), mean)

    def forecast(
        self, history: Samples, inputs: Floats, level: float, share: float = 1.0
    ) -> Floats:
        """Those alone are run only as far as they count, and in full where they must stand in."""
        band = self.coupled.forecast(history, inputs, level, share)
        theirs, lost = 1 - self.shares.min(axis=0), np.isnan(band).any(axis=(0, 1, 3))
        counting = (at_leads(theirs, len(lost)) > TUNING.negligible) & ~lost
        for marked, part in ((counting, theirs.max()), (lost, 1.0)):
            if len(leads := np.flatnonzero(marked)):
                end = leads[-1] + 1
                apart = self._apart.forecast(history, inputs[:, :end], level, share * part)
                band[:, :, leads] = self._averaged(band[:, :, :end], apart)[:, :, leads]
        return band

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        """The paths take the ranks of the network's, so the signals move together as in those."""
        together = self.coupled.sample(history, inputs, count, rng)
        apart = self._apart.sample(history, inputs, count, rng)
        order = np.where(np.isnan(together.measured), apart.measured, together.measured)
        ranks = order.argsort(axis=1).argsort(axis=1)
        alike = np.take_along_axis(np.sort(apart.measured, axis=1), ranks, 1)
        measured = self._averaged(together.measured, alike)
        return Paths(measured, best=self._averaged(together.mean, apart.mean))

    def smooth(self, samples: Samples) -> Floats:
        together, gaps = self.coupled.smooth(samples), np.isnan(samples.measured)
        if not gaps.any():
            return together
        apart = self._apart.smooth(samples) - together
        return together + gaps * (1 - self.shares.mean(axis=1)) * apart
