"""Wire parsed equations into a system for the engine.

Time, where it appears, is the last input. A delay that varies is the signal of an emitter of its
own. A parameter that is a delay reaches the field, if the field needs it too, through a tap.
"""

import functools
from collections.abc import Sequence

from tauflow.engine.distributed import Distributed
from tauflow.engine.system import Part, System
from tauflow.engine.taps import Delay, Lag, Reading, Source, Tap, Varying
from tauflow.equations.fields import part_of
from tauflow.equations.graph import Node, Sum
from tauflow.equations.listing import Listing
from tauflow.equations.parser import Parsed
from tauflow.equations.readings import DelayAsFactor, Tied
from tauflow.errors import EquationError

MAX_VARYING_DELAYS = 64


class Wiring:
    """Parsed equations, with their parameters sorted into weights and delays.

    Attributes
    ----------
    used : list of int
        The places in the graph that some rate depends on.
    lags : dict
        By its place, each lag or kernel's constant that is a sum of numbers and parameters.
    weights, delays : list of str
        The parameters' names. A delay is one that occurs in ``lags``.
    """

    def __init__(self, parsed: Parsed) -> None:
        self.parsed, self.graph = parsed, parsed.graph
        nodes, rates = self.graph.nodes, parsed.rates.values()
        self.used = self.graph.reachable(rates, into_reads=True)
        lags = {lag for i in self.used if nodes[i].kind == "read" for lag in nodes[i].operands}
        sums = {lag: self.graph.as_sum(lag) for lag in sorted(lags)}
        self.lags = {lag: s for lag, s in sums.items() if self.graph.is_linear_in_parameters(s)}
        varying = [lag for lag in sums if lag not in self.lags]
        if len(varying) > MAX_VARYING_DELAYS:
            raise EquationError(
                f"{len(varying)} delays depend on time or on the state, over the limit of "
                f"{MAX_VARYING_DELAYS}."
            )

        timing = {place for terms in self.lags.values() for place in terms.factors}
        parameters = [place for place in self.used if nodes[place].kind == "parameter"]
        self.weights = [nodes[place].value for place in parameters if place not in timing]
        self.delays = [nodes[place].value for place in parameters if place in timing]
        computed = self.graph.reachable([*rates, *varying], into_reads=False)
        self.uses_time = self.graph.time in computed
        self._emits_one = not timing.isdisjoint(computed)
        self._signals = {lag: self._emits_one + k for k, lag in enumerate(varying)}

    @functools.cached_property
    def system(self) -> System:
        """The system, with no values for its delays yet."""
        parsed = self.parsed
        emitters = [self._part([lag]) for lag in self._signals]
        if self._emits_one:
            one = Listing((Node("number", value=1.0),), (0,), taps=1, weights=0)
            emitters.insert(0, part_of(one, (Tap(Source.STATE, 0),)))
        seen = [i for i, name in enumerate(parsed.rates) if name not in parsed.hidden]
        return System(
            self._part(list(parsed.rates.values())),
            len(self.weights),
            len(parsed.inputs) + self.uses_time,
            emitters=tuple(emitters),
            observed=tuple((Source.STATE, i) for i in seen) if parsed.hidden else None,
        )

    def _part(self, outputs: Sequence[int]) -> Part:
        places = self.graph.reachable(outputs, into_reads=False)
        renumbered = {place: i for i, place in enumerate(places)}
        steps: list[Node] = []
        taps: list[Tap] = []
        for node in (self.graph.nodes[place] for place in places):
            if node.kind == "parameter" and node.value not in self.delays:
                steps.append(Node("weight", value=self.weights.index(node.value)))
            elif node.kind in ("parameter", "time", "read"):
                steps.append(Node("tap", value=len(taps)))
                taps.append(self._tap(node))
            else:
                steps.append(node._replace(operands=tuple(renumbered[i] for i in node.operands)))
        taps = taps or [Tap(Source.STATE, 0)]  # The engine expects every field to read something.
        ends = tuple(renumbered[place] for place in outputs)
        return part_of(Listing(tuple(steps), ends, len(taps), len(self.weights)), tuple(taps))

    def _tap(self, node: Node) -> Tap:
        inputs = self.parsed.inputs
        if node.kind == "time":
            return Tap(Source.INPUT, len(inputs))
        if node.kind == "parameter":
            return Tap(Source.SIGNAL, 0, DelayAsFactor((self.delays.index(node.value),)))
        name, reading = node.value[0], self._reading(node)
        if name in inputs:
            source = Source.HELD_INPUT if inputs[name] else Source.INPUT
            return Tap(source, list(inputs).index(name), reading)
        return Tap(Source.STATE, list(self.parsed.rates).index(name), reading)

    def _reading(self, read: Node) -> Reading:
        if read.operands[0] in self._signals:
            return Varying(self._signals[read.operands[0]])
        sums, kernel = [self.lags[place] for place in read.operands], read.value[1]
        places = sorted({place for terms in sums for place in terms.factors})
        indices = tuple(self.delays.index(self.graph.nodes[place].value) for place in places)
        if not kernel and not places:
            return Lag(sums[0].constant)
        if not kernel and list(sums[0].factors.values()) == [1.0]:
            return Delay(indices[0], sums[0].constant)
        constants = tuple(terms.constant for terms in sums)
        factors = tuple(tuple(terms.factors.get(place, 0.0) for place in places) for terms in sums)
        own = Distributed(kernel, tuple(range(len(sums)))) if kernel else Delay(0)
        return Tied(own, constants, factors, indices)

    def value(self, terms: Sum, parameters: dict[str, float]) -> float:
        """Evaluate a sum of parameters."""
        nodes = self.graph.nodes
        products = (factor * parameters[nodes[i].value] for i, factor in terms.factors.items())
        return terms.constant + sum(products)

    def switching_times(self, parameters: dict[str, float]) -> list[float]:
        """Find when terms such as ``step(t - 5)`` switch, so that no pulse is stepped over."""
        times = []
        for node in (self.graph.nodes[place] for place in self.used):
            if node.kind == "step":
                terms = self.graph.as_sum(node.operands[0])
                slope = terms.factors.pop(self.graph.time, 0.0)
                if slope and self.graph.is_linear_in_parameters(terms):
                    times.append(-self.value(terms, parameters) / slope)
        return times
