"""Flatten a system into the calls of fields that give its rate at one moment.

Every tap becomes a sum of *terms*. A term reads a curve at a lag, or a *slot*: the first slots
hold the present state, and later ones the outputs of earlier calls. A signal's past is not stored.
Its emitter is called again on the states' past, so that it is as accurate as they are.
"""

from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.compiling import address_of
from tauflow.engine.simd.calls import PASS_SIGNATURE
from tauflow.engine.system import Network, Part, System
from tauflow.engine.taps import OFF_GRID, Reading, Source, Tap, Varying

# The columns of Plan.calls and of Plan.terms (CALL and TERM count them), and what a term reads.
ADDRESS, SHAPE, FIRST_WEIGHT, FIRST_TAP, FIRST_SLOT, CALL = range(6)
READS, CHANNEL, LAG_SLOT, TERM = range(4)
SLOT, PAST, DRIVE = range(3)


class Plan(NamedTuple):
    calls: Ints  # The last outputs of the last ones are the rate.
    shapes: Ints
    first_terms: Ints  # Of each tap, and one more for the end.
    terms: Ints  # A LAG_SLOT that is not negative holds an addition to the lag.
    lags: Floats
    masses: Floats
    weights: Floats


class _Term(NamedTuple):
    reads: int
    channel: int
    lag_slot: int
    lag: float
    mass: float


def point_delays(system: System, reading: Reading, panels: int) -> tuple[Floats, Floats]:
    """Return the lags and masses of a reading off any grid, with ``panels`` across a kernel."""
    values = system.delays_of(reading)
    lags, masses, *_ = reading.quadrature(values, OFF_GRID)
    if len(lags) > 1:
        lags, masses, *_ = reading.quadrature(values, np.ptp(lags) / panels)
    return lags, masses


class PlanBuilder:
    """Builds `plan`, with ``panels`` panels of quadrature across each delay kernel.

    Attributes
    ----------
    point_lags : dict
        For PAST and for DRIVE, the constant point delays, along which jumps travel.
    """

    def __init__(self, system: System, weights: Floats, panels: int) -> None:
        self.system, self.panels = system, panels
        self.slots, self.frame_size = system.states, 0
        self.point_lags: dict[int, set[float]] = {PAST: set(), DRIVE: set()}
        self._calls: list[list[int]] = []
        self._shapes: list[int] = []
        self._taps: list[list[_Term]] = []
        self._emitted: dict[tuple[int, float], int] = {}
        self._signals = system.signals
        # Any emitters are called first, so that the rates lie together.
        taps = [[self._terms(tap, 0.0, sharp=True) for tap in part.taps] for part in system.parts]
        for part, own in zip(system.parts, taps, strict=True):
            self._call(part, own)
        terms = [term for tap in self._taps for term in tap]
        self.plan = Plan(
            np.array(self._calls, dtype=np.int64),
            np.array(self._shapes, dtype=np.int64),
            np.cumsum([0, *map(len, self._taps)], dtype=np.int64),
            np.array([term[:TERM] for term in terms], dtype=np.int64),
            np.array([term.lag for term in terms], dtype=np.float64),
            np.array([term.mass for term in terms], dtype=np.float64),
            np.array(weights, dtype=np.float64),
        )

    def reach(self, reads: int) -> float:
        """Return the longest lag at which a curve is read, leaving out the part that varies."""
        return float(self.plan.lags[self.plan.terms[:, READS] == reads].max(initial=0))

    @property
    def varies(self) -> bool:
        return bool((self.plan.terms[:, LAG_SLOT] >= 0).any())

    def _call(self, part: Part, taps: list[list[_Term]]) -> int:
        """Add a call of a part, and return the first slot of its outputs."""
        address, first = address_of(part.field.evaluate, PASS_SIGNATURE), self.slots
        self._calls.append([address, len(self._shapes), part.first_weight, len(self._taps), first])
        self._shapes += [len(taps), part.outputs, *part.shape]
        self._taps += taps
        self.slots += part.outputs
        self.frame_size = max(self.frame_size, part.frame_size)
        return first

    def _signal(self, channel: int, lag: float, sharp: bool) -> int:
        emitter, output = self._signals[channel]
        if (key := (id(emitter), lag)) not in self._emitted:
            self._emitted[key] = self._call(
                emitter, [self._terms(t, lag, sharp) for t in emitter.taps]
            )
        return self._emitted[key] + output

    def _terms(self, tap: Tap, offset: float, sharp: bool) -> list[_Term]:
        """Read a tap as it was ``offset`` ago.

        ``sharp`` says that no kernel lies on the way to the rate, so that a jump arrives as one.
        """
        reads = PAST if tap.source is Source.STATE else DRIVE
        if isinstance(tap.reading, Varying):
            lag_slot = self._signal(tap.reading.signal, offset, sharp)
            return [_Term(reads, tap.channel, lag_slot, offset, 1.0)]
        lags, masses = point_delays(self.system, tap.reading, self.panels)
        sharp = sharp and len(lags) == 1
        terms = []
        for lag, mass in zip((offset + lags).tolist(), masses.tolist(), strict=True):
            if tap.source is Source.SIGNAL:
                terms.append(_Term(SLOT, self._signal(tap.channel, lag, sharp), -1, 0.0, mass))
            elif reads == PAST and lag == 0:
                terms.append(_Term(SLOT, tap.channel, -1, 0.0, mass))
            else:
                terms.append(_Term(reads, tap.channel, -1, lag, mass))
                if sharp:
                    self.point_lags[reads].add(lag)
        return terms


def longest_delay(network: Network) -> float:
    """Return how far back the rate reads the states, leaving out any part that varies."""
    return PlanBuilder(network.system, network.weights, panels=1).reach(PAST)
