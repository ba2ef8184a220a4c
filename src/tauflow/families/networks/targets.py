"""One signal among many, or a few that are tightly coupled, and the search for their network."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tauflow.checks import as_delays
from tauflow.data.layout import Layout
from tauflow.discovery.contest import EXACT
from tauflow.discovery.links.findings import SHORTEST_DELAY, Finding
from tauflow.discovery.proposals import response_time
from tauflow.discovery.structures import Structures, with_delays
from tauflow.errors import DataError
from tauflow.families.options import Options
from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.training.lag_training import train_both_ways
from tauflow.training.samples import Samples
from tauflow.training.trainer import Trained, evidences

_ITERATIONS = 44
_LEEWAY = 2.0  # Samples, by which training may move a link's delay.
_NEIGHBOURS = 2  # The lags on each side of a link's, which a map reads linearly.


class Driver(NamedTuple):
    """A column that acts after a ``delay`` in samples. Training may move one that is ``free``."""

    column: int
    delay: float
    free: bool = False


@dataclass(frozen=True, eq=False)
class Target:
    """Its network is a differential equation if ``continuous``, and else a map.

    The columns from ``first_input`` on are inputs.
    """

    signals: tuple[int, ...]
    first_input: int
    drivers: tuple[Driver, ...]
    continuous: bool
    options: Options

    @classmethod
    def of(
        cls,
        signals: tuple[int, ...],
        findings: Sequence[Finding],
        layout: Layout,
        continuous: bool,
        options: Options,
    ) -> Self:
        """Delays that were given take the place of those that were found."""
        first_input, drivers = len(layout.signal_names), []
        for finding in findings:
            source, target, delay, _ = finding.link
            if not finding.directed or target not in signals:
                continue
            at_once = continuous and not finding.delayed and source < first_input
            drivers += [Driver(source, 0.0)] * at_once
            if not at_once or (source != target and delay > SHORTEST_DELAY * layout.dt):
                drivers.append(Driver(source, delay / layout.dt, True))
        linked = {*signals, *(driver.column for driver in drivers if driver.column < first_input)}
        for given, columns in (
            (options.delays, sorted(linked)),
            (options.input_delays, range(first_input, len(layout.names))),
        ):
            if given is not None:
                lags = np.round(np.unique(as_delays(given)) / layout.dt, 9).tolist()
                drivers = [driver for driver in drivers if driver.column not in columns]
                drivers += [Driver(column, lag) for column in columns for lag in lags or [0.0]]
        kept = dict.fromkeys(k for k in drivers if k.delay or k.column not in signals)
        return cls(signals, first_input, tuple(kept), continuous, options)

    @property
    def sources(self) -> tuple[int, ...]:
        return tuple(sorted({driver.column for driver in self.drivers} - {*self.signals}))

    def search(self, samples: Samples, enough: float, linear: bool = False) -> Trained:
        """Try its shapes in turn, until one leaves less than ``enough`` of each step."""
        options, fits = self.options, list[Trained]()
        iterations = round(_ITERATIONS * options.effort**0.5)
        for network in list(self._shapes(samples))[-1 if linear else 0 :]:
            leeway = np.array([_LEEWAY * driver.free for driver in self.drivers])
            settings = options.seed, leeway if len(network.delays) else None, options.latent
            if fit := train_both_ways(network, samples, iterations, *settings):
                fits.append(fit)
                if fit.unexplained < enough:
                    break
        if not fits:
            raise DataError(
                "Too few samples in a row to train on. Pass longer recordings, or shorter delays."
            )
        best = fits[int(evidences(fits).argmax())]
        if (options.free_run or 1) > 1:
            return best.over_runs(options.free_run or 1, iterations) or best
        if not best.is_latent and best.unexplained <= EXACT:
            return [best, *best.refinements(iterations)][-1]
        return best

    def _shapes(self, samples: Samples) -> Iterator[LagNetwork]:
        """Yield a delay equation if it may be one, an embedding, and last a linear model."""
        options, longest = self.options, int(samples.position.max()) // 5
        response = min(response_time(samples), max(longest // 4, 1))
        own = Structures(
            len(self.signals), len(samples), response, longest, (), options.hold_inputs
        )
        order = min(4 * response + 4, 24 // len(self.signals))
        curved, straight = own.embeddings()[0], own.linear(order)
        if options.integrating:
            curved, straight = (own.floating(order, samples, n) for n in (own.width, 0))
        elif self.continuous:
            taps = [ColumnTap(self._column(driver), driver.delay) for driver in self.drivers]
            yield self._imposed(with_delays(self._widened(own.flow(())), taps))
        near = tuple(tap for driver in self.drivers for tap in self._near(driver, 0))
        around = [tap for driver in self.drivers for tap in self._near(driver, _NEIGHBOURS)]
        if options.width != 0:
            taps = list(dict.fromkeys([*curved.taps, *near]))
            rest = (tap for tap in dict.fromkeys([*curved.linear_taps, *around]) if tap not in taps)
            yield self._imposed(self._widened(curved).reshaped(taps=(*taps,), linear_taps=(*rest,)))
        rest = (tap for tap in dict.fromkeys([*straight.all_taps, *around]))
        yield self._imposed(self._widened(straight).reshaped(taps=(), linear_taps=(*rest,)))

    def _column(self, driver: Driver) -> int:
        return (*self.signals, *self.sources).index(driver.column)

    def _near(self, driver: Driver, more: int) -> list[ColumnTap]:
        """Return the whole lags that hold a driver's delay, and so many ``more`` on each side."""
        is_input, options = driver.column >= self.first_input, self.options
        lag, soonest = driver.delay, 0
        if not self.continuous:
            # A map reads one sample before the one that it sets, and a rate half a sample.
            lag -= 0.0 if is_input and options.hold_inputs else 0.5 if lag % 1 else 1.0
            soonest = -int(is_input and options.feedthrough is not False and driver.free)
        more *= driver.free or not driver.delay
        first, last = math.floor(lag) - more, max(math.ceil(lag), 0) + more
        lags = range(max(first, soonest if more else 0), last + 1)
        return [ColumnTap(self._column(driver), lag) for lag in lags]

    def _widened(self, network: LagNetwork) -> LagNetwork:
        signals = sum(source < self.first_input for source in self.sources)
        return network.reshaped(inputs=len(self.sources), smooth_inputs=signals)

    def _imposed(self, network: LagNetwork) -> LagNetwork:
        return replace(self.options, continuous=self.continuous).imposed(network)
