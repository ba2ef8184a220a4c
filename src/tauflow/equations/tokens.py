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
    source: str  # The whole text, in which ``place`` counts.

    def __str__(self) -> str:
        return "the end of the line" if self.kind == "end" else repr(self.text[:_CONTEXT])

    def mistake(self, message: str) -> EquationError:
        """Return an error that quotes the line, with a mark under the token."""
        *above, before = self.source[: self.place].split("\n")
        column = len(before)
        first = max(column - _CONTEXT, 0)
        quoted = self.source.split("\n")[len(above)][first : column + _CONTEXT]
        shown = "".join(character if character.isprintable() else " " for character in quoted)
        where, mark = f"Line {len(above) + 1}, column {column + 1}", " " * (column - first) + "^"
        return EquationError(f"{where}: {message}\n    {shown}\n    {mark}")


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
        token, current = Token(kind, piece, match.start(), text), found[-1]
        continues = piece == "\n" and (opened or (current and current[-1].kind in "+-*/^,"))
        if kind == "space" or continues:
            continue
        if kind == "(":
            opened.append(token)
        elif kind == ")" and opened:
            opened.pop()
        elif kind == ")":
            raise token.mistake("This bracket closes nothing.")
        current.append(token)
        if kind == "end":
            found.append([])
    if opened:
        raise opened[-1].mistake("This bracket is never closed.")
    found[-1].append(Token("end", "", len(text), text))
    return [tokens for tokens in found if len(tokens) > 1]
