"""The families that learn in closed form. They cost little, and stay current."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.views import Transformed
from tauflow.families.family import Family
from tauflow.forecasters.analogues import Analogues
from tauflow.forecasters.autoregression import Autoregression
from tauflow.forecasters.forecaster import Forecaster
from tauflow.forecasters.gaussian_process import GaussianProcess
from tauflow.forecasters.kernel_regression import KernelRegression
from tauflow.forecasters.moving_level import MovingLevel
from tauflow.forecasters.rare_events import RareEvents
from tauflow.training.periods import HARMONICS
from tauflow.training.samples import Samples
from tauflow.training.scaling import HEAP

_FADING = 6.0  # The autoregression that follows a system as it changes.
_SHORT = 3000  # Rows. With more, a Gaussian process would leave most of them unused.
# The lags, their spacing in quarters of the time scale, and the noise.
_PROCESSES = (4, 2, 1e-8), (6, 1, 1e-8), (6, 3, 1e-8), (6, 3, 1e-4), (10, 2, 1e-8), (16, 1, 1e-4)


class Learners(Family):
    """A proposal needs no fitting, since it learns whenever it forecasts."""

    def fit(self, proposal: Forecaster, samples: Samples) -> Forecaster:
        return proposal

    def refit(self, fit: Forecaster, samples: Samples) -> None:
        return None


class Autoregressions(Learners):
    def propose(self) -> Iterator[Forecaster]:
        periods, (plain, root, log) = self.problem.periods, self.problem.scales
        yield Transformed(Autoregression(periods), plain)
        yield Transformed(Autoregression(periods, fading=_FADING), plain)
        near = Autoregression(periods, distant=False)
        if max(periods, default=0) > 2 * HARMONICS:  # The harmonics leave something out.
            near = replace(near, fading=_FADING, by_phase=True)
        yield Transformed(near, root)
        for scale in dict.fromkeys([log, plain if self.problem.driven else log]):
            yield Transformed(Autoregression(periods, integrating=True), scale)


class MovingLevels(Learners):
    def propose(self) -> Iterator[Forecaster]:
        for damped in (False, True):
            yield Transformed(MovingLevel(self.problem.periods, damped), self.problem.scales.log)


class Kernels(Learners):
    """Each reads some multiple of the time scale."""

    def propose(self) -> Iterator[Forecaster]:
        problem = self.problem
        if problem.driven:
            return
        pace, leads, periods = problem.response + 1, problem.horizon, problem.periods
        for learner in (
            KernelRegression(10 * pace, leads, True, periods, width=0.7),
            KernelRegression(25 * pace, leads, True, periods, width=1.5),
            KernelRegression(10 * pace, leads, False, periods, width=0.7),
            Analogues(4 * pace, leads, False, periods, neighbours=0.7, linear=False),
            Analogues(10 * pace, leads, False, periods, neighbours=2.0, linear=True),
            Analogues(4 * pace, leads, True, periods, neighbours=4.0, linear=True),
        ):
            yield Transformed(learner, problem.scales.root)


class GaussianProcesses(Learners):
    """Their errors differ enough that the middle of several beats the best."""

    def propose(self) -> Iterator[Forecaster]:
        problem = self.problem
        if problem.driven or len(problem.split.samples) > _SHORT or not problem.deterministic:
            return
        pace, channels = problem.response / 4, len(problem.layout.signal_names)
        for dimension, spacing, noise in _PROCESSES:
            shape = max(dimension // channels, 1), max(round(spacing * pace), 1)
            yield Transformed(GaussianProcess(*shape, 0.5, noise), problem.scales.plain)


class Counts(Learners):
    def propose(self) -> Iterator[Forecaster]:
        if np.mean(self.problem.split.samples.measured == 0) >= HEAP:
            yield RareEvents()

    def priors(self, fits: Sequence[Forecaster]) -> Floats:
        """It is the one that knows the heap, and rare events tell its rivals apart so slowly."""
        return np.full(len(fits), 10.0)
