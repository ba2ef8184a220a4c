"""Read the statements of equations. The text is data: nothing in it is ever run.

The statements may come in any order, but a definition uses only values and earlier definitions::

    x' = expression     or     dx/dt = expression
    name = expression          a definition or, if it is a number, a parameter's value
    x(0) = number              the default history
    input u, v                 interpolated input u, v                 hidden y, z
"""

from dataclasses import dataclass

from tauflow.equations.expressions import ExpressionReader, Scope
from tauflow.equations.graph import Graph
from tauflow.equations.tokens import MAX_CHARACTERS, Token, statements
from tauflow.errors import EquationError

MAX_VARIABLES = 256
_DECLARATIONS = ("input", "interpolated", "hidden")


@dataclass(frozen=True)
class Parsed:
    graph: Graph
    rates: dict[str, int]  # By variable.
    inputs: dict[str, bool]  # Whether each is held between samples.
    hidden: tuple[str, ...]
    history: dict[str, float]
    values: dict[str, float]  # Of the parameters that the text itself sets.
    mentions: dict[str, Token]  # Where each of the others first appears.


def parse(text: str) -> Parsed:
    if len(text) > MAX_CHARACTERS:
        raise EquationError(
            f"The equations have {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}."
        )
    return _StatementReader().read(text)


class _StatementReader:
    def __init__(self) -> None:
        self.scope = Scope()
        self.inputs: dict[str, bool] = {}
        self.hidden: list[Token] = []
        self.rates: dict[str, list[Token]] = {}
        self.definitions: dict[str, list[Token]] = {}
        self.starts: list[tuple[Token, list[Token]]] = []

    def read(self, text: str) -> Parsed:
        for tokens in statements(text):
            self._sort(tokens)
        if not self.rates:
            raise EquationError("There is no equation. Write one such as x' = -x(t - 1).")
        scope = self.scope
        scope.signals, scope.undefined = {*self.rates, *self.inputs}, set(self.definitions)
        # Plain values come first, so that a definition may use one from a later line.
        for name, tokens in sorted(self.definitions.items(), key=lambda item: _has_names(item[1])):
            scope.define(name, self._expression(tokens))
        rates = {name: self._expression(tokens) for name, tokens in self.rates.items()}
        history = {self._variable(name): self._number(tokens) for name, tokens in self.starts}
        hidden = tuple(map(self._variable, self.hidden))
        if set(hidden) == set(rates):
            raise self.hidden[-1].mistake("At least one variable must be observed.")
        return Parsed(
            scope.graph, rates, self.inputs, hidden, history, scope.values, scope.mentions
        )

    def _sort(self, tokens: list[Token]) -> None:
        first = tokens[0]
        match [token.kind for token in tokens[:5]]:
            case ["name", "'", "=", *_]:
                self.rates[self._new(first)] = tokens[3:]
            case ["name", "'", "(", "name", ")"] if _spelled(tokens[3:6]) == "t)=":
                self.rates[self._new(first)] = tokens[6:]
            case ["name", "/", "name", "=", *_] if _is_derivative(tokens):
                self.rates[self._new(first._replace(text=first.text[1:]))] = tokens[4:]
            case ["name", "(", "number", ")", "="] if float(tokens[2].text) == 0:
                self.starts.append((first, tokens[5:]))
            case ["name", "=", *_]:
                self.definitions[self._new(first)] = tokens[2:]
            case ["name", "name", *_] if first.text in _DECLARATIONS:
                self._declare(tokens)
            case ["name", "'", "'", *_]:
                advice = "Write a second derivative as two equations: x' = v and v' = ..."
                raise tokens[2].mistake(advice)
            case _:
                raise first.mistake("A line starts with x' =, name =, x(0) =, input or hidden.")
        if len(self.rates) + len(self.inputs) > MAX_VARIABLES:
            raise first.mistake(f"There are over {MAX_VARIABLES} variables and inputs, the limit.")

    def _declare(self, tokens: list[Token]) -> None:
        word, *rest = tokens
        if word.text == "interpolated" and rest.pop(0).text != "input":
            raise tokens[1].mistake("Expected 'input'.")
        for position, token in enumerate(rest):
            if token.kind not in ((",", "end") if position % 2 else ("name",)):
                raise token.mistake(f"Expected names between commas, not {token}.")
        for name in rest[::2]:
            if word.text == "hidden":
                self.hidden.append(name)
            else:
                self.inputs[self._new(name)] = word.text == "input"

    def _new(self, name: Token) -> str:
        if name.text == "t":
            raise name.mistake("t is the time. Choose another name.")
        if any(name.text in known for known in (self.rates, self.inputs, self.definitions)):
            raise name.mistake(f"{name} is defined twice.")
        return name.text

    def _variable(self, name: Token) -> str:
        if name.text not in self.rates:
            raise name.mistake(f"{name} is not a variable: it has no equation.")
        return name.text

    def _expression(self, tokens: list[Token]) -> int:
        return ExpressionReader(tokens, self.scope).read()

    def _number(self, tokens: list[Token]) -> float:
        value = self.scope.graph.constant(self._expression(tokens))
        if value is None:
            raise tokens[0].mistake("The history of a variable must be a number here.")
        return value


def _has_names(tokens: list[Token]) -> bool:
    return any(token.kind == "name" for token in tokens)


def _spelled(tokens: list[Token]) -> str:
    return "".join(token.text for token in tokens)


def _is_derivative(tokens: list[Token]) -> bool:
    top = tokens[0].text
    return top[0] == "d" and top[1:].isidentifier() and tokens[2].text == "dt"
