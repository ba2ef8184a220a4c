"""Split the text of equations into statements and tokens, and point at mistakes in it."""

import re
from typing import NamedTuple

from tauflow.errors import EquationError

MAX_CHARACTERS = 100_000

_TOKEN = re.compile(
    r"(?P<space>[^\S\n]+|\#[^\n]*)"
    r"|(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<name>[^\W\d]\w*)"
    r"|(?P<end>[\n;])"
    r"|(?P<symbol>\*\*|.)"
)
# What text pasted from a paper has in place of the keyboard's signs.
_SPELLINGS = {
    "**": "^",
    "\N{MINUS SIGN}": "-",
    "\N{PRIME}": "'",
    "\N{RIGHT SINGLE QUOTATION MARK}": "'",
    "\N{MIDDLE DOT}": "*",
    "\N{MULTIPLICATION SIGN}": "*",
}
_CONTEXT = 40  # Characters shown on each side of a mistake.


class Token(NamedTuple):
    kind: str  # "number", "name", "end", or the symbol itself.
    text: str
    place: int

    def __str__(self) -> str:
        return "the end of the line" if self.kind == "end" else repr(self.text[:_CONTEXT])


def mistake(text: str, token: Token, message: str) -> EquationError:
    """Return an error that quotes the line, with a mark under the token."""
    line, column = text.count("\n", 0, token.place) + 1, token.place
    column -= text.rfind("\n", 0, token.place) + 1
    first = max(column - _CONTEXT, 0)
    quoted = text.split("\n")[line - 1][first : column + _CONTEXT]
    shown = "".join(character if character.isprintable() else " " for character in quoted)
    mark = " " * (column - first) + "^"
    return EquationError(f"Line {line}, column {column + 1}: {message}\n    {shown}\n    {mark}")


def statements(text: str) -> list[list[Token]]:
    """Return the tokens of each statement, the last of which is its "end".

    A statement goes on to the next line inside brackets, and after an operator.
    """
    found: list[list[Token]] = [[]]
    opened: list[Token] = []
    for match in _TOKEN.finditer(text):
        kind, piece = str(match.lastgroup), match.group()
        if kind == "symbol":
            kind = _SPELLINGS.get(piece, piece)
        token, current = Token(kind, piece, match.start()), found[-1]
        continues = piece == "\n" and (opened or (current and current[-1].kind in "+-*/^,"))
        if kind == "space" or continues:
            continue
        if kind == "(":
            opened.append(token)
        elif kind == ")" and opened:
            opened.pop()
        elif kind == ")":
            raise mistake(text, token, "This bracket closes nothing.")
        current.append(token)
        if kind == "end":
            found.append([])
    if opened:
        raise mistake(text, opened[-1], "This bracket is never closed.")
    found[-1].append(Token("end", "", len(text)))
    return [tokens for tokens in found if len(tokens) > 1]
