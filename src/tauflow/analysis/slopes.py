"""Evaluate a system's fields, and their derivatives, on a past that is constant."""

import functools
from collections import defaultdict
from dataclasses import replace

import numpy as np

from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats
from tauflow.engine.adaptive.plan import point_delays
from tauflow.engine.program import Scheme, column_of
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Part, System
from tauflow.engine.taps import AT_SAMPLE, Source, Tap, stencils
from tauflow.errors import TauflowError
from tauflow.models.given import uses_time

_PANELS = 64  # Across each delay kernel.


@functools.lru_cache(maxsize=256)
def field_probe(part: Part, weights: int) -> Stepper:
    """Return one step of a map that feeds each input straight into one of the field's taps."""
    taps = tuple(Tap(Source.INPUT, i) for i in range(len(part.taps)))
    return Stepper(System(replace(part, taps=taps), weights, len(taps), discrete=True), Scheme(), 1)


def as_point_delays(system: System, tap: Tap, step: float, panels: int) -> tuple[Floats, Floats]:
    """Return the lags and masses of a tap. A map's lie on its grid of ``step``."""
    if not system.discrete:
        return point_delays(system, tap.reading, panels)
    values = system.delays_of(tap.reading)
    stencil = stencils(tap.source, tap.reading, values, step, AT_SAMPLE)[0]
    return step * np.array(list(stencil)), np.array(list(stencil.values()))


class SteadyField:
    """A network's right-hand side where states and inputs stand still, in the network's units.

    *Points* have shape ``(n, states + inputs)``.
    """

    def __init__(self, subject: Subject) -> None:
        network, step = subject.network, subject.grid
        if uses_time(network):
            raise TauflowError(
                "The equations depend on the time t, so they have no equilibria. Declare the "
                "forcing as an input, which can be held constant."
            )
        system = self.system = network.system
        self._weights = network.weights
        self._parts = (*system.emitters, *system.parts)

        def read(tap: Tap) -> tuple[int, Floats, Floats]:
            return column_of(system, *tap[:2]), *as_point_delays(system, tap, step, _PANELS)

        self._reads = [list(map(read, part.taps)) for part in self._parts]

    @property
    def has_kernels(self) -> bool:
        counts = [len(lags) for reads in self._reads for _, lags, _ in reads]
        return not self.system.discrete and max(counts) > _PANELS

    def _evaluate(self, points: Floats) -> tuple[Floats, list[Floats]]:
        """Return the right-hand side, and each part's slopes, shape ``(n, outputs, taps)``."""
        values, slopes = points, []
        for part, reads in zip(self._parts, self._reads, strict=True):
            probe = field_probe(part, self.system.weights)
            series = np.zeros((len(points) + 1, part.outputs + len(reads)))
            for i, (column, _, masses) in enumerate(reads, part.outputs):
                series[:-1, i] = values[:, column] * masses.sum()
            result = probe.linearise(self._weights, series, np.arange(len(points)))
            values = np.hstack([values, result.values[0].T])
            slopes.append(result.by_history.transpose(2, 0, 1))
        return values[:, -self.system.states :], slopes

    @np.errstate(all="ignore")
    def imbalance(self, at: Floats, driven: Floats) -> tuple[Floats, Floats]:
        """Return the rate, or a map's change, and its Jacobian, at states that share inputs."""
        points = np.hstack([at, np.tile(driven, (len(at), 1))])
        states, (rates, slopes) = self.system.states, self._evaluate(points)
        chain = np.tile(np.eye(points.shape[1], states), (len(points), 1, 1))
        for slope, reads in zip(slopes, self._reads, strict=True):
            taps = np.stack([chain[:, column] * masses.sum() for column, _, masses in reads], 1)
            # An infinite slope by an input, as of sqrt(u) at zero, must not spoil those by states.
            moved = np.expand_dims(taps.any(axis=2), 1)
            chain = np.hstack([chain, np.where(moved, slope, 0.0) @ taps])
        if self.system.discrete:
            return rates - at, chain[:, -states:] - np.eye(states)
        return rates, chain[:, -states:]

    def by_lag(self, point: Floats) -> tuple[Floats, Floats]:
        """Return the lags, and the slopes at each, shape ``(lags, states, states + inputs)``."""
        width = len(point)
        columns: list[dict[float, Floats]] = [{0.0: row} for row in np.eye(width)]
        for slopes, reads in zip(self._evaluate(point[None])[1], self._reads, strict=True):
            outputs = slopes.shape[1]
            sums: dict[float, Floats] = defaultdict(functools.partial(np.zeros, (outputs, width)))
            for slope, (column, lags, masses) in zip(slopes[0].T, reads, strict=True):
                for lag, mass in zip(lags.tolist(), masses.tolist(), strict=True):
                    for earlier, row in columns[column].items():
                        sums[lag + earlier] += mass * np.outer(slope, row)
            columns += [{lag: rows[i] for lag, rows in sums.items()} for i in range(outputs)]
        rates, none = columns[-self.system.states :], np.zeros(width)
        used = sorted(set().union(*rates))
        return np.array(used), np.array([[rate.get(lag, none) for rate in rates] for lag in used])
