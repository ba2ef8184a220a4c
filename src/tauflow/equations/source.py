"""Write the Python source of a field over packs, with its reverse-mode derivatives.

SymPy differentiates each operation and the chain rule joins them, so the source grows only in
proportion to the equations. It holds numbers and names of its own making, and none of the text.
"""

import functools
import re
from typing import Any

import sympy

from tauflow.equations.listing import Listing
from tauflow.equations.operations import OPERATIONS

_HEAD = """\
from tauflow.engine.simd import elementary as e
from tauflow.engine.simd.dense import tanh
from tauflow.engine.simd.packs import splat
"""
_SIGN = "e.if_less(0.0, {0}, 1.0, e.if_less({0}, 0.0, -1.0, 0.0))"


def write_source(listing: Listing) -> str:
    """Return a module that defines ``evaluate``, ``pull_back`` and ``MEMO``.

    The memo holds the adjoint of each weight, then the values that the derivatives need.
    """
    steps, half = listing.steps, listing.taps + len(listing.outputs)
    names = [f"({s.value!r})" if s.kind == "number" else f"v{i}" for i, s in enumerate(steps)]
    values = {}
    for name, (kind, operands, value) in zip(names, steps, strict=True):
        if kind in OPERATIONS:
            values[name] = OPERATIONS[kind].code.format(*(names[i] for i in operands))
        elif kind != "number":
            values[name] = f"frame[{value}]" if kind == "tap" else f"splat(weights[{value}])"

    backward = _backward(listing, names)
    needed = dict.fromkeys(re.findall(r"\bv\d+", " ".join(backward)))
    kept = [name for name in needed if steps[int(name[1:])].kind in OPERATIONS]
    memo = {name: f"frame[{2 * half + listing.weights + i}]" for i, name in enumerate(kept)}
    forward = [
        *(f"{name} = {code}" for name, code in values.items()),
        *(f"frame[{listing.taps + k}] = {names[i]}" for k, i in enumerate(listing.outputs)),
        *(f"{slot} = {name}" for name, slot in memo.items()),
    ]
    loads = [f"{name} = {memo.get(name, values[name])}" for name in needed]
    functions = {"evaluate": forward, "pull_back": loads + backward}
    bodies = [
        "\n    ".join([f"def {name}(shape, weights, frame):", *lines])
        for name, lines in functions.items()
    ]
    return "\n\n".join([_HEAD, f"MEMO = {listing.weights + len(kept)}", *bodies]) + "\n"


def _backward(listing: Listing, names: list[str]) -> list[str]:
    """Return the lines of the reverse sweep. ``b3`` is the adjoint of ``v3``."""
    steps, half = listing.steps, listing.taps + len(listing.outputs)
    terms: list[list[str]] = [[] for _ in steps]
    for k, place in enumerate(listing.outputs):
        terms[place].append(f"frame[{half + listing.taps + k}]")
    slots = [*range(half, half + listing.taps), *range(2 * half, 2 * half + listing.weights)]
    results, lines = dict.fromkeys(slots, "0.0"), []
    for place, (kind, operands, value) in reversed(list(enumerate(steps))):
        if kind == "number" or not terms[place]:
            continue
        # Each name is assigned once, since Numba is slow to untangle the others.
        total = terms[place][0]
        for k, term in enumerate(terms[place][1:]):
            lines.append(f"b{place}_{k} = {total}")
            total = f"b{place}_{k} + {term}"
        lines.append(f"b{place} = {total}")
        if kind in OPERATIONS:
            arguments = [names[i] for i in operands]
            for operand, code in zip(operands, _adjoints(kind), strict=True):
                if code:
                    terms[operand].append(code.format(*arguments, v=names[place], b=f"b{place}"))
        else:
            results[value + half * (1 if kind == "tap" else 2)] = f"b{place}"
    return lines + [f"frame[{slot}] = {name}" for slot, name in results.items()]


@functools.cache
def _adjoints(kind: str) -> list[str | None]:
    """Return code for each operand's share of the adjoint ``{b}`` of the result ``{v}``."""
    operation = OPERATIONS[kind]
    operands = [sympy.Symbol(f"{{{i}}}", real=True) for i in range(operation.arity)]
    result = operation.symbolic(sympy, *operands)
    # A clipped operand, as in sqrt(max(x, 0)), multiplies an infinite slope by zero.
    product = "({} * {})" if kind in "+-*/" else "e.times({}, {})"
    codes: list[str | None] = []
    for operand in operands:
        slope = sympy.powsimp(result.diff(operand)).xreplace({result: sympy.Symbol("{v}")})
        code = "{b}" if slope == 1 else product.format("{b}", _code(slope, product))
        codes.append(None if slope == 0 else code)
    return codes


def _code(expression: Any, product: str) -> str:
    if expression.is_Atom:
        return expression.name if expression.is_Symbol else f"({float(expression)!r})"
    parts = [_code(argument, product) for argument in expression.args]
    if expression.is_Add:
        return f"({' + '.join(parts)})"
    if expression.is_Mul:
        return functools.reduce(product.format, parts)
    if expression.is_Pow and expression.exp.is_Integer:
        whole = f"({' * '.join(parts[:1] * abs(int(expression.exp)))})"
        return whole if expression.exp > 0 else f"(splat(1.0) / {whole})"
    if expression.is_Pow:
        root = expression.exp == -sympy.S.Half
        return "(1.0 / e.sqrt({}))".format(*parts) if root else "e.power({}, {})".format(*parts)
    if expression.func is sympy.sign:
        return _SIGN.format(*parts)
    if expression.func is sympy.Heaviside:
        return f"(0.5 + 0.5 * {_SIGN.format(*parts)})"
    return OPERATIONS[expression.func.__name__].code.format(*parts)
