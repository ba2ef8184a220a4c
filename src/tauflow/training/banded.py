"""Kernels for the band matrices of a latent trajectory.

A symmetric matrix or its factor is stored by columns: ``band[i, k]`` is entry ``(i + k, i)``.
LAPACK has no selected inverse, holds the interpreter lock through SciPy, and solves one
right-hand side at a time, so these are written out.

A *sparse Jacobian* ``a[channel, load, window]`` is the derivative of one window's residual by the
sample at ``window + times[load]`` in ``columns[load]``. Its rows count channels fastest.
"""

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.compiling import kernel
from tauflow.engine.simd.packs import LANES
from tauflow.engine.simd.spans import numbers, packs


@kernel
def factorise(band: Floats) -> bool:
    """Overwrite with ``L D L.T``: ``D`` in column 0, and ``L`` beside it. Say if ``D > 0``."""
    size, width = band.shape
    for i in range(size):
        column = numbers(band)[i * width :]
        if not 0 < column[0] < np.inf:
            return False
        inverse = 1 / column[0]
        for k in range(1, min(width, size - i)):
            ratio, source, later = column[k] * inverse, column[k:], column[k * width :]
            for m in range(width - k):
                later[m] -= ratio * source[m]
            column[k] = ratio
    return True


@kernel
def solve_lower(factor: Floats, vector: Floats) -> None:
    """Overwrite ``vector`` with ``inv(L) @ vector``."""
    size, width = factor.shape
    for i in range(size):
        column, rest, value = numbers(factor)[i * width :], numbers(vector)[i:], vector[i]
        for k in range(1, min(width, size - i)):
            rest[k] -= column[k] * value


@kernel
def solve_upper(factor: Floats, vector: Floats) -> None:
    """Overwrite ``vector`` with ``inv(L.T) @ vector``."""
    size, width = factor.shape
    entries, values = numbers(factor), numbers(vector)
    for i in range(size - 1, 0, -1):
        value = values[i]
        for k in range(1, min(width, i + 1)):
            values[i - k] -= entries[(i - k) * width + k] * value


@kernel
def solve_lower_many(factor: Floats, matrix: Floats) -> None:
    """Overwrite ``matrix``, whose rows are whole packs, with ``inv(L) @ matrix``."""
    size, width = factor.shape
    entries, rows, count = numbers(factor), packs(matrix), matrix.shape[1] // LANES
    for i in range(size):
        for pack in range(count):
            total = rows[i * count + pack]
            for k in range(min(width - 1, i), 0, -1):
                total -= entries[(i - k) * width + k] * rows[(i - k) * count + pack]
            rows[i * count + pack] = total


@kernel
def invert_band(factor: Floats, out: Floats) -> None:
    """Write the entries of the inverse that lie within the band (Takahashi's recurrence)."""
    size, width = factor.shape
    # The part of the inverse still needed, kept whole so that its rows are contiguous.
    recent, row = np.zeros((width, 2 * width)), np.zeros(width)
    for i in range(size - 1, -1, -1):
        reach, new = min(width, size - i), numbers(row)
        for m in range(width):
            new[m] = 0.0
        for k in range(1, reach):
            ratio = factor[i, k]
            later = numbers(recent)[(i + k) % width * 2 * width + width - k :]
            for m in range(width):
                new[m] -= ratio * later[m]
        new[0] = 1 / factor[i, 0]
        for k in range(1, reach):
            new[0] -= factor[i, k] * new[k]
            recent[(i + k) % width, width - k] = new[k]
        for m in range(width):
            out[i, m] = recent[i % width, width + m] = new[m] if m < reach else 0.0


@kernel
def add_gram(weighted: Floats, a: Floats, pairs: Ints, out: Floats) -> None:
    """Add ``weighted @ a.T`` to a band held as ``out[channel, k, window]``.

    Each of ``pairs`` is ``(load, earlier window's load, windows between)``: two loads that read
    the same sample.
    """
    channels, _, windows = a.shape
    for n in range(len(pairs)):
        j, other, shift = pairs[n, 0], pairs[n, 1], pairs[n, 2]
        for first in range(channels):
            for second in range(channels if shift else first + 1):
                left, right = numbers(weighted[first, j])[shift:], numbers(a[second, other])
                entry = numbers(out[second, shift * channels + first - second])
                for w in range(windows - shift):
                    entry[w] += left[w] * right[w]


@kernel
def add_band_product(band: Floats, a: Floats, pairs: Ints, out: Floats) -> None:
    """Add ``band @ a`` where ``a`` has entries. The band is held as in `add_gram`."""
    channels, _, windows = a.shape
    for n in range(len(pairs)):
        j, other, shift = pairs[n, 0], pairs[n, 1], pairs[n, 2]
        for first in range(channels):
            for second in range(channels if shift else first + 1):
                entry = numbers(band[second, shift * channels + first - second])
                source, target = numbers(a[second, other]), numbers(out[first, j])[shift:]
                for w in range(windows - shift):
                    target[w] += entry[w] * source[w]
                if shift or first != second:
                    source, target = numbers(a[first, j])[shift:], numbers(out[second, other])
                    for w in range(windows - shift):
                        target[w] += entry[w] * source[w]


@kernel
def multiply(a: Floats, times: Ints, columns: Ints, x: Floats, out: Floats) -> None:
    """Add ``a @ x`` to ``out[channel, window]``, for ``x[column, sample]``."""
    for channel in range(len(a)):
        for j in range(len(times)):
            row, source = numbers(a[channel, j]), numbers(x[columns[j]])[times[j] :]
            target = numbers(out[channel])
            for w in range(a.shape[2]):
                target[w] += row[w] * source[w]


@kernel
def multiply_transposed(a: Floats, times: Ints, columns: Ints, v: Floats, out: Floats) -> None:
    """Add ``a.T @ v`` to ``out[column, sample]``, for ``v[channel, window]``."""
    for channel in range(len(a)):
        for j in range(len(times)):
            row, target = numbers(a[channel, j]), numbers(out[columns[j]])[times[j] :]
            source = numbers(v[channel])
            for w in range(a.shape[2]):
                target[w] += row[w] * source[w]
