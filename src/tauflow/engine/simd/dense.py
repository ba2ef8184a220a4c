"""The pieces that fields are made of: products with weight matrices, and ``tanh``."""

import math

from tauflow.engine.compiling import inlined, routine
from tauflow.engine.simd.packs import ROUNDER, Pack, at_least, at_most, low_bits_as_exponent, splat
from tauflow.engine.simd.spans import Span

_HALF_LOG_2 = math.log(2.0) / 2


@inlined
def tanh(x: Pack) -> Pack:
    """Evaluate ``tanh`` to rounding, without a branch or a library call.

    With ``x = k log(2) / 2 + r`` and ``tanh(r) = odd / even`` (Lambert's continued fraction),
    the addition theorem needs only ``2**k`` and one division.
    """
    x = at_least(at_most(x, 20.0), -20.0)
    shifted = x * (1 / _HALF_LOG_2) + ROUNDER
    r = x - (shifted - ROUNDER) * _HALF_LOG_2
    square = r * r
    even = 10395.0 + square * (4725.0 + square * (210.0 + square))
    odd = r * (10395.0 + square * (1260.0 + square * 21.0))
    power = low_bits_as_exponent(shifted)
    less, more = power - 1.0, power + 1.0
    return (less * even + more * odd) / (more * even + less * odd)


@inlined
def clear(out: Span, count: int) -> None:
    for i in range(count):
        out[i] = 0.0


@inlined
def copy(source: Span, count: int, out: Span) -> None:
    """Copy packs, or spread numbers over the lanes."""
    for i in range(count):
        out[i] = source[i]


@inlined
def _add_strided_product(
    matrix: Span, rows: int, down: int, columns: int, across: int, x: Span, out: Span
) -> None:
    # Four rows at a time share each load of x and keep the multipliers busy.
    whole = rows - rows % 4
    for i in range(0, whole, 4):
        a, b, c, d = out[i], out[i + 1], out[i + 2], out[i + 3]
        for j in range(columns):
            value, at = x[j], i * down + j * across
            a += matrix[at] * value
            b += matrix[at + down] * value
            c += matrix[at + 2 * down] * value
            d += matrix[at + 3 * down] * value
        out[i], out[i + 1], out[i + 2], out[i + 3] = a, b, c, d
    for i in range(whole, rows):
        a = out[i]
        for j in range(columns):
            a += matrix[i * down + j * across] * x[j]
        out[i] = a


@inlined
def add_product(matrix: Span, rows: int, columns: int, x: Span, out: Span) -> None:
    """``out += matrix @ x`` for a C-ordered matrix of numbers."""
    _add_strided_product(matrix, rows, columns, columns, 1, x, out)


@inlined
def add_transposed_product(matrix: Span, rows: int, columns: int, x: Span, out: Span) -> None:
    """``out += matrix.T @ x`` for a C-ordered matrix of numbers."""
    _add_strided_product(matrix, columns, 1, rows, columns, x, out)


@routine
def add_outer_sums(
    left: Span, rows: int, right: Span, columns: int, count: int, stride: int, out: Span
) -> None:
    """``out += outer(left, right)``, summed over ``count`` frames that lie ``stride`` apart."""
    end = count * stride
    whole_rows, whole_columns = rows - rows % 4, columns - columns % 2
    for i in range(0, whole_rows, 4):
        for j in range(0, whole_columns, 2):
            a = b = c = d = e = f = g = h = splat(0.0)
            at = 0
            while at < end:
                x, y = right[at + j], right[at + j + 1]
                a, b = a + left[at + i] * x, b + left[at + i] * y
                c, d = c + left[at + i + 1] * x, d + left[at + i + 1] * y
                e, f = e + left[at + i + 2] * x, f + left[at + i + 2] * y
                g, h = g + left[at + i + 3] * x, h + left[at + i + 3] * y
                at += stride
            _add_pair(a, b, out[i * columns + j :])
            _add_pair(c, d, out[(i + 1) * columns + j :])
            _add_pair(e, f, out[(i + 2) * columns + j :])
            _add_pair(g, h, out[(i + 3) * columns + j :])
    for i in range(rows):
        for j in range(whole_columns if i < whole_rows else 0, columns):
            a, at = out[i * columns + j], 0
            while at < end:
                a += left[at + i] * right[at + j]
                at += stride
            out[i * columns + j] = a


@inlined
def _add_pair(first: Pack, second: Pack, out: Span) -> None:
    out[0] += first
    out[1] += second


@inlined
def add_sums(values: Span, rows: int, count: int, stride: int, out: Span) -> None:
    """``out += values``, summed over ``count`` frames that lie ``stride`` apart."""
    for i in range(rows):
        total = out[i]
        for frame in range(count):
            total += values[frame * stride + i]
        out[i] = total
