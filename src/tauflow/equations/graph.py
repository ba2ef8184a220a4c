"""Expressions as one flat list of operations, in which equal parts are stored once.

Operands come before their uses, so every pass is a loop, and takes time in proportion to the text.
"""

import heapq
import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from tauflow.equations.operations import OPERATIONS
from tauflow.errors import TauflowError

MAX_OPERATIONS = 4000
_LONGEST_SUM = 40  # Operations expanded in a sum. The rest stay whole, which keeps parsing quick.
_LONGEST_PRODUCT = 64  # Whole powers up to this one become multiplications.


class Node(NamedTuple):
    """An operation on earlier nodes, or one of four leaves.

    The ``value`` of a "number" is a float, and of a "parameter" its name. "time" has none. That of
    a "read" is a name and a kernel (None for a point), and its operands are the lag or the
    kernel's constants.
    """

    kind: str
    operands: tuple[int, ...] = ()
    value: Any = None


class Sum(NamedTuple):
    """``constant + sum(factor * node)``."""

    constant: float
    factors: dict[int, float]


class Graph:
    """Nodes refer to each other by *place*, their position in ``nodes``."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._places: dict[Node, int] = {}
        self.time = self.add(Node("time"))

    def add(self, node: Node) -> int:
        if node not in self._places:
            if len(self.nodes) >= MAX_OPERATIONS:
                raise TauflowError(
                    f"The equations hold over {MAX_OPERATIONS} terms and operations, the limit."
                )
            self._places[node] = len(self.nodes)
            self.nodes.append(node)
        return self._places[node]

    def number(self, value: float) -> int:
        if not math.isfinite(value):
            raise TauflowError(f"This comes to {value}, but must be a finite number.")
        return self.add(Node("number", value=float(value)))

    def constant(self, place: int) -> float | None:
        node = self.nodes[place]
        return node.value if node.kind == "number" else None

    def apply(self, kind: str, *operands: int) -> int:
        constants = [self.constant(operand) for operand in operands]
        if None not in constants:
            with np.errstate(all="ignore"):
                return self.number(OPERATIONS[kind].numeric(*constants))
        if kind == "^" and (exponent := constants[1]) is not None:
            if exponent == 0.5:
                return self.apply("sqrt", operands[0])
            if exponent.is_integer() and abs(exponent) <= _LONGEST_PRODUCT:
                return self._whole_power(operands[0], int(exponent))
        return self.add(Node(kind, operands))

    def _whole_power(self, base: int, exponent: int) -> int:
        if exponent < 0:
            return self.apply("/", self.number(1), self._whole_power(base, -exponent))
        if exponent < 2:
            return base if exponent else self.number(1)
        half = self._whole_power(base, exponent // 2)
        square = self.apply("*", half, half)
        return self.apply("*", square, base) if exponent % 2 else square

    def as_sum(self, root: int) -> Sum:
        """Expand additions and constant factors, so that ``t - (t - tau)`` becomes ``tau``."""
        constant, factors, expanded = 0.0, {}, 0
        pending, queue = {root: 1.0}, [-root]
        while queue:
            place = -heapq.heappop(queue)
            factor = pending.pop(place)
            terms = self._terms(place) if expanded < _LONGEST_SUM else []
            expanded += bool(terms)
            if (value := self.constant(place)) is not None:
                constant += factor * value
            elif factor and not terms:
                factors[place] = factor
            for operand, scale in terms:
                if operand not in pending:
                    heapq.heappush(queue, -operand)
                pending[operand] = pending.get(operand, 0.0) + factor * scale
        return Sum(constant, factors)

    def _terms(self, place: int) -> list[tuple[int, float]]:
        kind, operands, _ = self.nodes[place]
        if kind in ("+", "-"):
            return [(operands[0], 1.0), (operands[1], 1.0 if kind == "+" else -1.0)]
        if kind in ("*", "/") and (right := self.constant(operands[1])):
            return [(operands[0], right if kind == "*" else 1 / right)]
        if kind == "*" and (left := self.constant(operands[0])):
            return [(operands[1], left)]
        return []

    def from_sum(self, terms: Sum) -> int:
        total = self.number(terms.constant)
        for place, factor in terms.factors.items():
            term = place if factor == 1 else self.apply("*", self.number(factor), place)
            total = term if self.constant(total) == 0 else self.apply("+", total, term)
        return total

    def is_linear_in_parameters(self, terms: Sum) -> bool:
        return all(self.nodes[place].kind == "parameter" for place in terms.factors)

    def reachable(self, roots: Iterable[int], *, into_reads: bool) -> list[int]:
        """List in order what ``roots`` are computed from, with or without the lags of reads."""
        found, pending = set(), list(roots)
        while pending:
            if (place := pending.pop()) not in found:
                found.add(place)
                if into_reads or self.nodes[place].kind != "read":
                    pending += self.nodes[place].operands
        return sorted(found)
