"""The one interface through which every model forecasts."""

import abc
import enum
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Bools, Floats, Rng
from tauflow.training.likelihood import Noise
from tauflow.training.samples import Samples

FEWEST_PATHS, _PATHS = 8, 320
_PATH_VALUES = 4_000_000  # Held at once.


class Paths(NamedTuple):
    """Equally likely futures, shape ``(origins, paths, steps, channels)``.

    NaN marks a path that has run away, or leads that a forecaster does not serve.

    Attributes
    ----------
    measured : ndarray
        What might be measured.
    clean : ndarray, optional
        Paths without measurement noise, which are the better ones to average.
    best : ndarray of shape (origins, steps, channels), optional
        A still better estimate of the mean.
    """

    measured: Floats
    clean: Floats | None = None
    best: Floats | None = None

    @property
    def averaged(self) -> Floats:
        """The paths that give the mean."""
        if self.best is not None:
            return self.best[:, None]
        return self.measured if self.clean is None else self.clean

    @property
    def mean(self) -> Floats:
        return self.averaged.mean(axis=1)

    @property
    def sound(self) -> Bools:
        """Mark the origins that have a mean."""
        return np.asarray(np.isfinite(self.mean).all(axis=(1, 2)))

    def band(self, level: float) -> Floats:
        """Return the mean and the band's edges, shape ``(3, origins, steps, channels)``."""
        # Weibull's rule covers rightly however few the paths. Sorting beats `np.quantile` fivefold.
        ordered, mean = np.sort(self.measured, axis=1), self.mean
        place, part = divmod(max((ordered.shape[1] + 1) * (1 - level) / 2 - 1, 0), 1)
        lower, upper = (
            own[:, int(place)] + part * (own[:, int(place) + 1] - own[:, int(place)])
            for own in (ordered, ordered[:, ::-1])
        )
        return np.array([mean, np.minimum(lower, mean), np.maximum(upper, mean)])


class Training(enum.StrEnum):
    """How the samples were taken."""

    EXACT = "exact"  # As the states themselves.
    LATENT = "latent"  # As noisy measurements of a latent trajectory.
    WASHED = "washed"  # As exact, beside hidden states that are washed in.


@dataclass(frozen=True)
class Description:
    """What a summary says of a forecaster, and what a mixture goes by. Times are in samples."""

    kind: str
    noise: Noise | None = None  # Of each channel.
    training: Training = Training.EXACT
    steps: int = 1  # Of the runs that it was trained on.
    continuous: bool = False
    linear: bool = False
    units: int = 0
    hidden_states: int = 0
    lags: tuple[float, ...] = ()  # Those that are not delays.
    feedthrough: bool = False
    local: bool = False  # Whether it has learned a shape that holds only near its data.
    integrating: bool = False  # Whether it knows changes only, and so holds at any level.
    screens: bool = False  # Whether it sets a history's outliers aside.
    smooths: bool = False  # Whether it tells noise from signal, though it has no network.
    transform: str = "none"
    season: float | None = None
    leads: int | None = None  # The most that it forecasts.


class Forecaster(abc.ABC):
    """Draws the futures of histories.

    A ``history`` holds one recording for each origin, and ``inputs`` are those that follow each,
    shape ``(origins, steps, inputs)``.
    """

    @property
    def learns(self) -> bool:
        """Whether `learned` gives another forecaster."""
        return False

    def learned(self, samples: Samples) -> Forecaster | None:
        """Return it as it is after learning from these samples, or None if they are too few."""
        return self

    def settled(self) -> Forecaster | None:
        """Return its learner with the settings that it chose, which then learns the sooner."""
        return None

    @property
    @abc.abstractmethod
    def needs(self) -> int:
        """The fewest samples that a forecast can start from."""

    @property
    def memory(self) -> int:
        """How many samples of a history can matter."""
        return self.needs

    @abc.abstractmethod
    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        """Draw an even ``count`` of paths from each origin."""

    def margins(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        """Do as `sample` does, but the steps of a path need not hang together."""
        return self.sample(history, inputs, count, rng)

    def expected(self, history: Samples, inputs: Floats) -> Floats:
        """Return a quick estimate of the mean, by which it is weighted."""
        return self.sample(history, inputs, 2 * FEWEST_PATHS, np.random.default_rng(0)).mean

    def smooth(self, samples: Samples) -> Floats:
        """Estimate the signals behind one recording."""
        return samples.states

    def describe(self) -> Description:
        return Description(type(self).__name__)

    def forecast(
        self, history: Samples, inputs: Floats, level: float, share: float = 1.0
    ) -> Floats:
        """Return `Paths.band`, from as many paths as a bounded memory holds.

        One that has only a ``share`` in an average needs only that share of the paths.
        """
        length = (inputs.shape[1] + self.needs) * history.series.shape[1]
        count = int(max(min(_PATH_VALUES // length, share * _PATHS), FEWEST_PATHS)) // 2 * 2
        together, bands = max(_PATH_VALUES // (length * count), 1), []
        for first in range(0, len(inputs), together):
            own, rng = slice(first, first + together), np.random.default_rng(0)
            histories = history.histories(history.ends[own], self.memory)
            bands.append(self.margins(histories, inputs[own], count, rng).band(level))
        return np.concatenate(bands, axis=1)
