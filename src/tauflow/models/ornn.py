"""The recurrent network without delays: Tokuda, Tokunaga and Aihara (2003), Appendix E."""

from dataclasses import InitVar, dataclass, field
from typing import Any

from tauflow.arrays import Floats
from tauflow.engine.system import System, WeightsOnly, WeightUnits
from tauflow.models.delay_network import DelayNetwork


@dataclass(eq=False)
class ORNN(WeightsOnly):
    """An ordinary differential equation whose right-hand side is a perceptron.

    With ``G(a) = tanh(a / 2)``::

        x'(t) = readout @ G(hidden @ x(t) + bias)

    To teach it a single series, make that into ``channels`` coordinates with `embed`. The
    arguments are those of `DelayNetwork`.

    Examples
    --------
    >>> ORNN(channels=3, width=10).weights.shape
    (70,)
    """

    channels: int = 3
    width: int = 10
    seed: InitVar[int] = 0
    weights: Floats = field(default=None, repr=False)  # type: ignore[arg-type]

    def __post_init__(self, seed: Any) -> None:
        same = DelayNetwork((), self.width, seed, self.channels, weights=self.weights)
        self.weights = same.weights

    @property
    def system(self) -> System:
        return DelayNetwork((), self.width, channels=self.channels, weights=self.weights).system

    @property
    def weight_units(self) -> WeightUnits:
        return WeightUnits(rates=slice(self.channels * self.width))
