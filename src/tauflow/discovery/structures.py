"""The shapes of network that are tried on a record, scaled to its own time scales."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tauflow.models.lag_network import LagNetwork, Link
from tauflow.training.samples import Samples

_LONGEST_AVERAGE = 300
_MOST_WEIGHTS = 150  # In a first try. Training costs their square.

Arc = tuple[int, float]
"""A column, and how many samples it is delayed by."""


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

    def _network(self, links: Iterable[Link], linear: Iterable[Link], width: int) -> LagNetwork:
        seen = tuple(dict.fromkeys(link for link in links if self._fits(link)))
        rest = tuple(dict.fromkeys(k for k in linear if self._fits(k) and k not in seen))
        affordable = max(_MOST_WEIGHTS // (len(seen) + self.channels + 1), 4)
        width = min(width, affordable)
        return LagNetwork(
            self.channels, len(self.onsets), seen, rest, width, hold_inputs=self.hold_inputs
        )

    def _fits(self, link: Link) -> bool:
        start = self.onsets[link.column - self.channels] if link.column >= self.channels else 0
        return link.lag + link.span - 1 <= self.longest + max(start, 0)

    def _links(
        self, own: Iterable[tuple[int, int]], driven: Iterable[tuple[int, int]]
    ) -> list[Link]:
        """Read each channel and input at ``(lag, span)``, with inputs' lags from their onsets."""
        links = [Link(c, lag, span=span) for lag, span in own for c in range(self.channels)]
        return links + [
            Link(self.channels + i, start + lag, span=span)
            for lag, span in driven
            for i, start in enumerate(self.onsets)
        ]

    def linear(self, order: int) -> LagNetwork:
        lags = [(lag, 1) for lag in range(order)]
        return self._network((), self._links(lags, lags), 0)

    def embedding(self, dimension: int, spacing: int) -> LagNetwork:
        """A map of evenly spaced lags. The lags between them, if few, enter linearly."""
        count = max(-(-dimension // self.channels), 1)
        lags = [(k * spacing, 1) for k in range(count)]
        between = [(lag, 1) for lag in range(min((count - 1) * spacing, 12 // self.channels))]
        driven = [(k * spacing, spacing) for k in range(max(count, 2))]
        return self._network(self._links(lags, driven), self._links(between, between), self.width)

    def embeddings(self) -> list[LagNetwork]:
        """A short, a fine and a long embedding."""
        spacings = [max(round(share * self.response), 1) for share in (0.6, 0.35)]
        shapes = [(4, spacings[0]), (7, spacings[1]), (6, round(1.3 * self.response) + 1)]
        return [self.embedding(*shape) for shape in shapes]

    def fading(self, reach: int, fine: int = 0) -> LagNetwork:
        """A map of averages over the past that widen with age, and of ``fine`` lags linearly."""
        cells, single = _cells(reach), [(k, 1) for k in range(fine)]
        width = max(self.width // 2, 3)
        return self._network(self._links(cells, cells), self._links(single, single), width)

    def floating(
        self, cells: Sequence[tuple[int, int]], samples: Samples, width: int
    ) -> LagNetwork:
        """A map of changes over ``(lag, span)``: for trends, wandering levels and integrators."""
        changes = [
            Link(c, lag, span=span, change=float(1 / size))
            for lag, span in cells
            for c, size in enumerate(samples.typical_change(span))
        ]
        return self._network(changes + self._links([], cells), self._links([(0, 1)], []), width)

    def state_space(self, hidden_states: int) -> LagNetwork:
        """A map of the present alone, with states that are not measured."""
        hidden = [Link(-1 - state) for state in range(hidden_states)]
        seen = self._links([(0, 1)], []) + hidden
        seen += [Link(self.channels + i, max(start, 0)) for i, start in enumerate(self.onsets)]
        feedthrough = [link for link in self._links([], [(0, 1)]) if link.lag < 0]
        return LagNetwork(
            self.channels,
            len(self.onsets),
            tuple(seen),
            tuple(feedthrough),
            min(self.width, 4 + 2 * self.channels + hidden_states),
            hold_inputs=self.hold_inputs,
            hidden_states=hidden_states,
        )

    def deeper(self, network: LagNetwork) -> LagNetwork:
        """Let a map's hidden units see half as many lags again, as far apart as its last two."""
        links = list(network.links)
        for column in range(self.channels + len(self.onsets)) if network.discrete else ():
            own = [link for link in network.links if link.column == column and link.delay is None]
            if len(own) > 2:
                last, gap = own[-1], own[-1].lag - own[-2].lag
                more = (replace(last, lag=last.lag + (k + 1) * gap) for k in range(len(own) // 2))
                links += filter(self._fits, more)
        rest = tuple(link for link in network.linear_links if link not in links)
        return network.reshaped(links=tuple(links), linear_links=rest)

    def long_linear(self) -> LagNetwork:
        columns = self.channels + len(self.onsets)
        return self.linear(max(min(self.longest, 20 * self.response + 10, 128 // columns), 1))

    def alternatives(self, samples: Samples) -> list[LagNetwork]:
        """Shapes for series that no small equation explains, the most widely useful first."""
        response, spacing = self.response, max(round(0.2 * self.response), 1)
        reaches = [min(k * response + 4, self.longest, _LONGEST_AVERAGE) for k in (7, 16, 3)]
        fine = min(2 * response + 2, 24 // (self.channels + len(self.onsets)))
        fading = [self.fading(reach, fine) for reach in dict.fromkeys(reaches)]
        narrow = max(self.width // 2, 3)
        floating = [
            self.floating(_cells(reach), samples, narrow) for reach in dict.fromkeys(reaches)
        ]
        if self.onsets:
            shapes = dict.fromkeys([(3, 1), (3, spacing), (2, spacing), (10, 1)])
            width = min(self.width, 4 + 2 * self.channels)
            moving = [self.floating(_cells(order), samples, width) for order in (2, 1)]
            embeddings = [self.embedding(*shape) for shape in shapes]
            affine = map(_linear_in_inputs, (embeddings[0], moving[0]))
            return [*embeddings, *fading[::2], *moving, *affine, floating[-1].reshaped(width=0)]
        wide = [self.embedding(size, max(round(0.35 * response), 1)) for size in (20, 12)]
        bounded = [n.reshaped(bounded=True, linear_links=(), width=self.width + 2) for n in wide]
        first = [fading[0], *bounded, floating[0], floating[0].reshaped(width=0)]
        return [*first, *fading[1:], *floating[1:], self.embedding(3, 1)]

    def flow(self, arcs: Sequence[Arc]) -> LagNetwork:
        """Tokuda's network on the present values and the delayed ones."""
        delayed = {column for column, _ in arcs}
        columns = range(self.channels + len(self.onsets))
        links = [Link(c) for c in columns if c < self.channels or c not in delayed]
        network = self._network(links, (), max(self.width, 6))
        return with_arcs(replace(network, discrete=False), arcs)


def _linear_in_inputs(network: LagNetwork) -> LagNetwork:
    """Let inputs only add to the change, as forces do. Such a model bears being driven harder."""
    own = tuple(link for link in network.links if link.column < network.channels)
    rest = tuple(link for link in network.all_links if link not in own)
    return network.reshaped(links=own, linear_links=rest)


def _cells(reach: int) -> list[tuple[int, int]]:
    """Cover the past with ``(lag, span)`` pairs that widen with age."""
    cells, lag = [], 0
    while lag < reach:
        span = min(max(int(0.6 * lag), 1), max(reach // 7, 1))
        cells.append((lag, span))
        lag += span
    return cells


def with_arcs(network: LagNetwork, arcs: Sequence[Arc]) -> LagNetwork:
    """Add a link, with a delay of its own, for each arc."""
    links = tuple(Link(column, 0, i) for i, (column, _) in enumerate(arcs))
    return network.reshaped(links=network.links + links, delays=[lag for _, lag in arcs])
