"""Read one expression into the graph, by recursive descent."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from tauflow.engine.distributed import Exponential, Gamma, Kernel, Step
from tauflow.equations.graph import Graph, Node
from tauflow.equations.operations import FUNCTIONS
from tauflow.equations.tokens import Token
from tauflow.errors import EquationError, TauflowError
from tauflow.models.perceptron import Perceptron

MAX_NESTING = 50
MAX_NEURAL_WIDTH = 64
_DEFAULT_NEURAL_WIDTH = 5
KERNELS: dict[str, type[Kernel]] = {
    "step_kernel": Step,
    "exponential_kernel": Exponential,
    "gamma_kernel": Gamma,
}


@dataclass
class Scope:
    """What the names mean. Any other name is a parameter."""

    graph: Graph = field(default_factory=Graph)
    signals: set[str] = field(default_factory=set)  # Variables and inputs.
    undefined: set[str] = field(default_factory=set)  # Definitions that are yet to be read.
    definitions: dict[str, int] = field(default_factory=dict)
    values: dict[str, float] = field(default_factory=dict)
    mentions: dict[str, Token] = field(default_factory=dict)
    networks: int = 0

    def define(self, name: str, place: int) -> None:
        self.undefined.remove(name)
        value = self.graph.constant(place)
        self.definitions[name] = place if value is None else self.parameter(name, value)

    def parameter(self, name: str, value: float) -> int:
        self.values[name] = value
        return self.graph.add(Node("parameter", value=name))


class ExpressionReader:
    """Its methods return *places*: the positions of nodes in the graph."""

    def __init__(self, tokens: list[Token], scope: Scope) -> None:
        self.tokens, self.scope, self.graph = tokens, scope, scope.graph
        self.position = self.nesting = 0

    def read(self) -> int:
        try:
            place = self._sum()
        except EquationError:
            raise
        except TauflowError as error:  # From the graph, which knows no places.
            raise self.tokens[self.position - 1].mistake(str(error)) from None
        self._expect("end")
        return place

    def _take(self, *kinds: str) -> Token | None:
        token = self.tokens[self.position]
        if token.kind not in kinds:
            return None
        self.position += 1
        return token

    def _expect(self, kind: str) -> None:
        if not self._take(kind):
            token = self.tokens[self.position]
            advice = " Write * to multiply." if token.kind in ("name", "number", "(") else ""
            raise token.mistake(f"Expected an operator, not {token}.{advice}")

    def _chain(self, operand: Callable[[], int], *operators: str) -> int:
        place = operand()
        while operator := self._take(*operators):
            place = self.graph.apply(operator.kind, place, operand())
        return place

    def _sum(self) -> int:
        return self._chain(self._product, "+", "-")

    def _product(self) -> int:
        return self._chain(self._signed, "*", "/")

    def _signed(self) -> int:
        self.nesting += 1
        if self.nesting > MAX_NESTING:
            limit = f"This is nested over {MAX_NESTING} deep, the limit. Give its parts names."
            raise self.tokens[self.position].mistake(limit)
        if sign := self._take("+", "-"):
            place = self._signed()
            if sign.kind == "-":
                place = self.graph.apply("*", self.graph.number(-1), place)
        else:
            place = self._atom()
            if self._take("^"):
                place = self.graph.apply("^", place, self._signed())
        self.nesting -= 1
        return place

    def _atom(self) -> int:
        if number := self._take("number"):
            return self.graph.number(float(number.text))
        if name := self._take("name"):
            return self._call(name) if self._take("(") else self._name(name)
        if self._take("("):
            place = self._sum()
            self._expect(")")
            return place
        token = self.tokens[self.position]
        raise token.mistake(f"Expected a number, a name or a bracket, not {token}.")

    def _name(self, name: Token) -> int:
        scope = self.scope
        if name.text in scope.signals:
            return self.graph.add(Node("read", (self.graph.number(0),), (name.text, None)))
        if name.text in scope.undefined:
            raise name.mistake(f"{name} must be defined before this line.")
        if name.text in scope.definitions:
            return scope.definitions[name.text]
        if name.text in ("t", "pi"):
            return self.graph.time if name.text == "t" else self.graph.number(math.pi)
        scope.mentions.setdefault(name.text, name)
        return self.graph.add(Node("parameter", value=name.text))

    def _call(self, name: Token) -> int:
        if name.text not in self.scope.signals and name.text not in _CALLABLE:
            raise name.mistake(
                f"{name} is not a variable, an input or a function. Write * to multiply, or use "
                f"one of {', '.join(_CALLABLE)}."
            )
        arguments, width = [self._sum()], _DEFAULT_NEURAL_WIDTH
        while self._take(","):
            ahead = self.tokens[self.position : self.position + 2]
            if name.text == "neural" and [token.text for token in ahead] == ["width", "="]:
                width = self._width()
                break
            arguments.append(self._sum())
        self._expect(")")
        if name.text in self.scope.signals:
            self._count(name, arguments, 1)
            return self._delayed(name, arguments[0])
        if name.text in KERNELS:
            self._count(name, arguments, 2, 3)
            return self._averaged(name, *arguments)
        if name.text == "neural":
            return self._neural(arguments, width)
        self._count(name, arguments, FUNCTIONS[name.text].arity)
        return self.graph.apply(name.text, *arguments)

    def _count(self, name: Token, arguments: list[int], *allowed: int) -> None:
        if len(arguments) not in allowed:
            wanted = " or ".join(map(str, allowed)) + " argument" + "s" * (allowed != (1,))
            raise name.mistake(f"{name} takes {wanted}, not {len(arguments)}.")

    def _delayed(self, name: Token, moment: int) -> int:
        graph = self.graph
        if graph.time not in graph.as_sum(moment).factors:
            advice = f"The bracket after {name} needs a time such as t - 1. Write * to multiply."
            raise name.mistake(advice)
        lag = graph.from_sum(graph.as_sum(graph.apply("-", graph.time, moment)))
        if (graph.constant(lag) or 0) < 0:
            raise name.mistake("This reads the future. A delay cannot be negative.")
        return graph.add(Node("read", (lag,), (name.text, None)))

    def _averaged(self, name: Token, signal: int, *constants: int) -> int:
        graph, node = self.graph, self.graph.nodes[signal]
        if node.kind != "read" or graph.constant(node.operands[0]) != 0 or node.value[1]:
            raise name.mistake(f"{name} averages a variable or an input, given by its name alone.")
        if not all(graph.is_linear_in_parameters(graph.as_sum(place)) for place in constants):
            advice = "A kernel's mean and width are numbers, parameters, or sums of them."
            raise name.mistake(advice)
        return graph.add(Node("read", constants, (node.value[0], KERNELS[name.text])))

    def _width(self) -> int:
        self.position += 2
        token = self.tokens[self.position]
        if not self._take("number") or float(token.text) not in range(1, MAX_NEURAL_WIDTH + 1):
            raise token.mistake(f"The width runs from 1 to {MAX_NEURAL_WIDTH}.")
        return int(float(token.text))

    def _neural(self, arguments: list[int], width: int) -> int:
        """Write out ``readout @ tanh((hidden @ arguments + bias) / 2)`` with new parameters."""
        scope, apply = self.scope, self.graph.apply
        perceptron = Perceptron(len(arguments), 1, width, len(arguments))
        scope.networks += 1
        values = perceptron.random_weights(np.random.default_rng(scope.networks)).tolist()
        places = [scope.parameter(f"neural{scope.networks}[{i}]", v) for i, v in enumerate(values)]
        layers = perceptron.layers(np.array(places))
        total = self.graph.number(0)
        units = layers.readout[0].tolist(), layers.hidden.tolist(), layers.bias.tolist()
        for readout, row, drive in zip(*units, strict=True):
            for weight, argument in zip(row, arguments, strict=True):
                drive = apply("+", drive, apply("*", weight, argument))
            unit = apply("tanh", apply("*", self.graph.number(0.5), drive))
            total = apply("+", total, apply("*", readout, unit))
        return total


_CALLABLE = (*FUNCTIONS, *KERNELS, "neural")
