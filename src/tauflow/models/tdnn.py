"""The time-delay neural network: Tokuda, Tokunaga and Aihara (2003), Appendix E."""

from dataclasses import InitVar, dataclass, field
from typing import Any

from tauflow.arrays import Floats
from tauflow.checks import as_count
from tauflow.engine.system import MAX_CHANNELS, System, WeightsOnly
from tauflow.engine.taps import Source, recent
from tauflow.models.perceptron import Perceptron

MAX_ORDER = 10_000


@dataclass(eq=False)
class TDNN(WeightsOnly):
    """A map from the latest ``order`` samples to the next one.

    With ``G(a) = tanh(a / 2)``::

        x[n + 1] = readout @ G(hidden @ [x[n], x[n - 1], ..., x[n - order + 1]] + bias)

    Its step is the data's: for a longer one, thin the data.

    Parameters
    ----------
    order : int
        In samples.
    width, seed, channels, weights
        As for `DelayNetwork`.

    Examples
    --------
    >>> TDNN(order=5, width=5).weights.shape
    (35,)
    """

    order: int = 5
    width: int = 5
    seed: InitVar[int] = 0
    channels: int = 1
    weights: Floats = field(default=None, repr=False)  # type: ignore[arg-type]

    def __post_init__(self, seed: Any) -> None:
        self.order = as_count(self.order, "order", 1, MAX_ORDER)
        self.channels = as_count(self.channels, "channels", 1, MAX_CHANNELS)
        self.weights = self._perceptron.initial_weights(self.weights, seed)

    @property
    def _perceptron(self) -> Perceptron:
        taps = self.order * self.channels
        return Perceptron(taps, self.channels, self.width, taps)

    @property
    def system(self) -> System:
        taps = recent(Source.STATE, range(self.channels), self.order)
        return System(self._perceptron.part(taps), len(self.weights), discrete=True)
