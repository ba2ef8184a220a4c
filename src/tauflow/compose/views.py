"""Forecasters that show another one the data on its own scale, or without their season."""

from dataclasses import dataclass, replace

from tauflow.arrays import Floats, Rng
from tauflow.forecasters.forecaster import Description, Forecaster, Paths
from tauflow.forecasters.network import NetworkForecaster
from tauflow.training.likelihood import Noise
from tauflow.training.samples import Samples
from tauflow.training.scaling import POWERS, Scaling, View
from tauflow.training.season import Season


@dataclass(frozen=True, eq=False)
class Transformed(Forecaster):
    inner: Forecaster
    scaling: Scaling

    @property
    def needs(self) -> int:
        return self.inner.needs

    @property
    def memory(self) -> int:
        return self.inner.memory

    @property
    def learns(self) -> bool:
        return self.inner.learns

    def learned(self, samples: Samples) -> Forecaster | None:
        if not self.learns:
            return self
        inner = self.inner.learned(self.scaling.standardised(samples))
        return inner and replace(self, inner=inner)

    def settled(self) -> Forecaster | None:
        return (inner := self.inner.settled()) and replace(self, inner=inner)

    def _inward(self, history: Samples, inputs: Floats) -> tuple[Samples, Floats]:
        scaling = self.scaling
        return scaling.standardised(history), scaling.forward(inputs, history.states.shape[1])

    def expected(self, history: Samples, inputs: Floats) -> Floats:
        return self.scaling.inverse(self.inner.expected(*self._inward(history, inputs)))

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        paths = self.inner.sample(*self._inward(history, inputs), count, rng)
        # Over a bent scale a best guess becomes a median, which erred less than the paths' mean.
        return Paths(*map(self.scaling.inverse, (paths.measured, paths.averaged)))

    def smooth(self, samples: Samples) -> Floats:
        return self.scaling.inverse(self.inner.smooth(self.scaling.standardised(samples)))

    def describe(self) -> Description:
        inner, inverse = self.inner.describe(), self.scaling.inverse
        if noise := inner.noise:  # At the signals' typical level.
            noise = Noise(
                *((inverse(x) - inverse(-x)) / 2 for x in (noise.process, noise.measurement))
            )
        name = next(name for name, power in POWERS.items() if power == self.scaling.power)
        return replace(inner, noise=noise, transform=name)


@dataclass(frozen=True, eq=False)
class Seasonal(Forecaster):
    """The season's phase is estimated from each history, and is the surer for many cycles."""

    inner: Forecaster
    season: Season

    @property
    def needs(self) -> int:
        return max(self.inner.needs, int(2 * self.season.period))

    @property
    def memory(self) -> int:
        return max(self.inner.memory, 5 * self.needs)

    def expected(self, history: Samples, inputs: Floats) -> Floats:
        past, ahead = self.season.along(history, inputs.shape[1])
        return self.inner.expected(history.less(past), inputs) + ahead

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        past, ahead = self.season.along(history, inputs.shape[1])
        paths, cycle = self.inner.sample(history.less(past), inputs, count, rng), ahead[:, None]
        clean, best = paths._replace(best=None).averaged, paths.best
        best = None if best is None else best + ahead
        return Paths(paths.measured + cycle, clean + cycle, best)

    def smooth(self, samples: Samples) -> Floats:
        cycle = self.season.along(samples)[0]
        return self.inner.smooth(samples.less(cycle)) + cycle

    def describe(self) -> Description:
        return replace(self.inner.describe(), season=self.season.period)


def through(view: View, inner: Forecaster) -> Transformed:
    """Take a forecaster of ``view.of(samples)``, and return one of the samples themselves."""
    return Transformed(Seasonal(inner, view.season) if view.season else inner, view.scaling)


def network_within(forecaster: Forecaster) -> tuple[View, NetworkForecaster] | None:
    """Undo `through`, if it was applied to a network."""
    if not isinstance(forecaster, Transformed):
        return None
    inner, view = forecaster.inner, View(forecaster.scaling)
    if isinstance(inner, Seasonal):
        view, inner = view._replace(season=inner.season), inner.inner
    return (view, inner) if isinstance(inner, NetworkForecaster) else None
