"""The shapes of network that are tried on a record, scaled to its own time scales."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.training.samples import Samples

_LONGEST_AVERAGE = 300
_MOST_WEIGHTS = 150  # In a first try. Training costs their square.


@dataclass(frozen=True)
class Structures:
    """Builds untrained networks.

    Attributes
    ----------
    response : int
        The signals' time scale, in samples.
    longest : int
        The longest lag that the record can support.
    onsets : tuple of int
        For each input, the shortest lag at which it acts.
    """

    channels: int
    rows: int
    response: int
    longest: int
    onsets: tuple[int, ...]
    hold_inputs: bool = True

    @property
    def width(self) -> int:
        """A first number of hidden units. The prior silences those that are not needed."""
        return int(np.clip(self.rows // 40, 3, 6 + 4 * self.channels))

    def _network(
        self, taps: Iterable[ColumnTap], linear: Iterable[ColumnTap], width: int
    ) -> LagNetwork:
        seen = tuple(dict.fromkeys(tap for tap in taps if self._fits(tap)))
        rest = tuple(dict.fromkeys(k for k in linear if self._fits(k) and k not in seen))
        affordable = max(_MOST_WEIGHTS // (len(seen) + self.channels + 1), 4)
        shape = self.channels, len(self.onsets), seen, rest, min(width, affordable)
        return LagNetwork(*shape, hold_inputs=self.hold_inputs)

    def _fits(self, tap: ColumnTap) -> bool:
        start = self.onsets[tap.column - self.channels] if tap.column >= self.channels else 0
        return tap.lag + tap.span - 1 <= self.longest + max(start, 0)

    def _taps(
        self, own: Iterable[tuple[int, int]], driven: Iterable[tuple[int, int]]
    ) -> list[ColumnTap]:
        """Read each channel and input at ``(lag, span)``, with inputs' lags from their onsets."""
        taps = [ColumnTap(c, lag, span=span) for lag, span in own for c in range(self.channels)]
        return taps + [
            ColumnTap(self.channels + i, start + lag, span=span)
            for lag, span in driven
            for i, start in enumerate(self.onsets)
        ]

    def linear(self, order: int) -> LagNetwork:
        lags = [(lag, 1) for lag in range(order)]
        return self._network((), self._taps(lags, lags), 0)

    def embedding(self, dimension: int, spacing: int) -> LagNetwork:
        """A map of evenly spaced lags. The lags between them, if few, enter linearly."""
        count = max(-(-dimension // self.channels), 1)
        lags = [(k * spacing, 1) for k in range(count)]
        between = [(lag, 1) for lag in range(min((count - 1) * spacing, 12 // self.channels))]
        driven = [(k * spacing, spacing) for k in range(max(count, 2))]
        return self._network(self._taps(lags, driven), self._taps(between, between), self.width)

    def embeddings(self) -> list[LagNetwork]:
        """A short, a fine and a long embedding."""
        spacings = [max(round(share * self.response), 1) for share in (0.6, 0.35)]
        shapes = [(4, spacings[0]), (7, spacings[1]), (6, round(1.3 * self.response) + 1)]
        return [self.embedding(*shape) for shape in shapes]

    def fading(self, reach: int, fine: int) -> LagNetwork:
        """A map of averages over the past that widen with age, and of ``fine`` lags linearly."""
        cells, single = _cells(reach), [(k, 1) for k in range(fine)]
        width = max(self.width // 2, 3)
        return self._network(self._taps(cells, cells), self._taps(single, single), width)

    def floating(self, reach: int, samples: Samples, width: int) -> LagNetwork:
        """A map of changes over the past: for trends, wandering levels and integrators."""
        cells = _cells(reach)
        changes = [
            ColumnTap(c, lag, span=span, change=float(1 / size))
            for lag, span in cells
            for c, size in enumerate(samples.typical_change(span))
        ]
        return self._network(changes + self._taps([], cells), self._taps([(0, 1)], []), width)

    def state_space(self, hidden_states: int) -> LagNetwork:
        """A map of the present alone, with states that are not measured."""
        hidden = [ColumnTap(-1 - state) for state in range(hidden_states)]
        seen = self._taps([(0, 1)], []) + hidden
        seen += [ColumnTap(self.channels + i, max(start, 0)) for i, start in enumerate(self.onsets)]
        feedthrough = tuple(tap for tap in self._taps([], [(0, 1)]) if tap.lag < 0)
        width = min(self.width, 4 + 2 * self.channels + hidden_states)
        shape = self.channels, len(self.onsets), tuple(seen), feedthrough, width
        return LagNetwork(*shape, hold_inputs=self.hold_inputs, hidden_states=hidden_states)

    def deeper(self, network: LagNetwork) -> LagNetwork:
        """Let a map's hidden units see half as many lags again, as far apart as its last two."""
        taps = list(network.taps)
        for column in range(self.channels + len(self.onsets)) if network.discrete else ():
            own = [tap for tap in network.taps if tap.column == column and tap.delay is None]
            if len(own) > 2:
                last, gap = own[-1], own[-1].lag - own[-2].lag
                more = (replace(last, lag=last.lag + (k + 1) * gap) for k in range(len(own) // 2))
                taps += filter(self._fits, more)
        rest = tuple(tap for tap in network.linear_taps if tap not in taps)
        return network.reshaped(taps=tuple(taps), linear_taps=rest)

    def long_linear(self) -> LagNetwork:
        columns = self.channels + len(self.onsets)
        return self.linear(max(min(self.longest, 20 * self.response + 10, 128 // columns), 1))

    def alternatives(self, samples: Samples) -> list[LagNetwork]:
        """Shapes for series that no small equation explains, the most widely useful first."""
        response, spacing = self.response, max(round(0.2 * self.response), 1)
        longest = min(self.longest, _LONGEST_AVERAGE)
        reaches = dict.fromkeys(min(k * response + 4, longest) for k in (7, 16, 3))
        fine = min(2 * response + 2, 24 // (self.channels + len(self.onsets)))
        fading = [self.fading(reach, fine) for reach in reaches]
        floating = [self.floating(reach, samples, max(self.width // 2, 3)) for reach in reaches]
        if self.onsets:
            shapes = dict.fromkeys([(3, 1), (3, spacing), (2, spacing), (10, 1)])
            width = min(self.width, 4 + 2 * self.channels)
            moving = [self.floating(order, samples, width) for order in (2, 1)]
            embeddings = [self.embedding(*shape) for shape in shapes]
            affine = map(_linear_in_inputs, (embeddings[0], moving[1]))
            return [*embeddings, *fading[::2], *moving, *affine, floating[-1].reshaped(width=0)]
        wide = [self.embedding(size, max(round(0.35 * response), 1)) for size in (20, 12)]
        bounded = [n.reshaped(bounded=True, linear_taps=(), width=self.width + 2) for n in wide]
        first = [fading[0], *bounded, floating[0], floating[0].reshaped(width=0)]
        return [*first, *fading[1:], *floating[1:], self.embedding(3, 1)]

    def flow(self, delayed: Sequence[ColumnTap]) -> LagNetwork:
        """Tokuda's network on the present values and the delayed ones."""
        timed = {tap.column for tap in delayed}
        columns = range(self.channels + len(self.onsets))
        taps = [ColumnTap(c) for c in columns if c < self.channels or c not in timed]
        network = self._network(taps, (), max(self.width, 6))
        return with_delays(replace(network, discrete=False), delayed)


def _linear_in_inputs(network: LagNetwork) -> LagNetwork:
    """Let inputs only add to the change, as forces do. Such a model bears being driven harder."""
    own = tuple(tap for tap in network.taps if tap.column < network.channels)
    rest = tuple(tap for tap in network.all_taps if tap not in own)
    return network.reshaped(taps=own, linear_taps=rest)


def _cells(reach: int) -> list[tuple[int, int]]:
    """Cover the past with ``(lag, span)`` pairs that widen with age."""
    cells, lag = [], 0
    while lag < reach:
        span = min(max(int(0.6 * lag), 1), max(reach // 7, 1))
        cells.append((lag, span))
        lag += span
    return cells


def with_delays(network: LagNetwork, delayed: Sequence[ColumnTap]) -> LagNetwork:
    """Add taps whose lags become delays of the network, which training may move."""
    taps = tuple(ColumnTap(tap.column, 0, i) for i, tap in enumerate(delayed))
    return network.reshaped(taps=network.taps + taps, delays=[tap.lag for tap in delayed])
