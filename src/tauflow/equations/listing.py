"""The listing: what one field computes, free of the user's names."""

from typing import NamedTuple

from tauflow.equations.graph import Node


class Listing(NamedTuple):
    """Steps in order. Each is an operation, a "number", or a "tap" or "weight" by its index."""

    steps: tuple[Node, ...]
    outputs: tuple[int, ...]
    taps: int
    weights: int
