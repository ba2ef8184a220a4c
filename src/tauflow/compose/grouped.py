"""Forecast groups of the channels side by side. They do not act on each other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

from tauflow.arrays import Floats, Rng
from tauflow.compose.mixture import Ensemble, Mixture
from tauflow.discovery.wide import Groups, side_by_side
from tauflow.forecasters.forecaster import Paths
from tauflow.parallel import parallel_map
from tauflow.training.samples import Samples


@dataclass(frozen=True, eq=False)
class Grouped(Ensemble):
    groups: tuple[Mixture, ...]
    channels: Groups

    @property
    def mixtures(self) -> list[tuple[Mixture, list[int]]]:
        return list(zip(self.groups, map(list, self.channels), strict=True))

    def linear(self) -> Self:
        return replace(self, groups=tuple(group.linear() for group in self.groups))

    @property
    def memory(self) -> int:
        return max(group.memory for group in self.groups)

    def _each[Result](
        self, samples: Samples, work: Callable[[int, Samples], Result]
    ) -> list[Result]:
        """Hand each group's number and its own channels to a function."""
        parts = [samples.of_channels(own) for own in self.channels]
        return parallel_map(lambda job: work(*job), list(enumerate(parts)))

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        rngs = rng.spawn(len(self.groups))
        each = self._each(
            history, lambda k, own: self.groups[k].sample(own, inputs, count, rngs[k])
        )
        # A mixture lists its paths by member, which would tie one group's members to another's.
        measured = [rng.permutation(paths.measured, axis=1) for paths in each]
        mean = side_by_side([paths.mean for paths in each], self.channels)
        return Paths(side_by_side(measured, self.channels), best=mean)

    def forecast(
        self, history: Samples, inputs: Floats, level: float, share: float = 1.0
    ) -> Floats:
        """A band needs no joint paths, so each group can afford as many as it would alone."""
        bands = self._each(
            history, lambda k, own: self.groups[k].forecast(own, inputs, level, share)
        )
        return side_by_side(bands, self.channels)

    def smooth(self, samples: Samples) -> Floats:
        parts = self._each(samples, lambda k, own: self.groups[k].smooth(own))
        return side_by_side(parts, self.channels)
