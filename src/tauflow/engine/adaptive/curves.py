"""Piecewise quartics, the one form in which the integrator holds histories, inputs and its past."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
lazy from scipy.interpolate import CubicSpline

from tauflow.arrays import Floats
from tauflow.errors import TauflowError

TERMS = 5  # The coefficients of a quartic.
_FIRST_PIECES, _MAX_PIECES = 256, 300_000
# `approximate` fits each piece at Chebyshev nodes, and checks it at two places between them.
_NODES = (1 - np.cos(np.linspace(0, np.pi, TERMS))) / 2
_CHECKS = np.array([0.31, 0.67])


class Curve(NamedTuple):
    """From ``edges[i]`` on, ``sum(coefficients[i, channel, k] * (t - edges[i])**k)``.

    The first piece also reaches back as far as ``earliest``.
    """

    edges: Floats
    coefficients: Floats
    earliest: float = -math.inf


def _pieces(*terms: Floats) -> Floats:
    return np.stack([*terms, *[np.zeros_like(terms[0])] * (TERMS - len(terms))], axis=-1)


def constant(values: Floats) -> Curve:
    return Curve(np.zeros(1), _pieces(values[None]))


def spline(times: Floats, values: Floats) -> Curve:
    if len(times) == 1:
        return constant(values[0])._replace(earliest=float(times[0]))
    return Curve(times[:-1].copy(), _pieces(*CubicSpline(times, values).c[::-1]), float(times[0]))


def held_and_linear(times: Floats, values: Floats, linear: list[int]) -> Curve:
    """Hold each sample until the next, or join them in the ``linear`` channels. Both ends stay."""
    values = np.vstack([values[:1], values])
    slopes = np.zeros_like(values)
    slopes[1:-1, linear] = np.diff(values[1:, linear], axis=0) / np.diff(times)[:, None]
    pieces = _pieces(values, slopes)
    new = np.r_[True, (pieces[1:] != pieces[:-1]).any(axis=(1, 2))]
    return Curve(np.r_[times[0] - 1 - abs(times[0]), times][new], pieces[new])


def with_clock(curve: Curve) -> Curve:
    """Add the time as a last channel."""
    clock = _pieces(curve.edges[:, None], np.ones((len(curve.edges), 1)))
    return curve._replace(coefficients=np.concatenate([curve.coefficients, clock], axis=1))


def approximate(
    function: Callable[[float], Floats], start: float, end: float, tolerance: float
) -> Curve:
    """Follow a function by halving pieces, which also corners its jumps. It stays level after."""
    fit = np.linalg.inv(np.vander(_NODES, increasing=True))
    predict = np.vander(_CHECKS, TERMS, increasing=True)
    last, tolerance = function(end), max(tolerance, 1e-12)  # Rounding must not look like a jump.
    edges, pieces, size = [np.array([end])], [_pieces(last[None])], np.abs(last)
    width, narrowest = (end - start) / _FIRST_PIECES, 1e-13 * max(abs(start), abs(end))
    lefts = start + width * np.arange(_FIRST_PIECES if width else 0)
    while len(lefts):
        if len(lefts) > _MAX_PIECES:
            raise TauflowError(
                f"A function varies too quickly near t = {lefts[0]:g} to follow in {_MAX_PIECES:,} "
                "pieces. Give samples instead, or write it into the equations."
            )
        times = np.minimum(lefts[:, None] + width * np.r_[_NODES, _CHECKS], end)
        values = np.array([[function(time) for time in row] for row in times.tolist()])
        size = np.maximum(size, np.abs(values).max(axis=(0, 1)))
        changes = values - values[:, :1]
        terms = fit @ changes[:, :TERMS]
        good = (np.abs(predict @ terms - changes[:, TERMS:]) <= tolerance * size).all(axis=(1, 2))
        if width <= narrowest:
            terms[~good], good = 0.0, np.ones_like(good)
        terms[:, 0] = values[:, 0]
        edges.append(lefts[good])
        pieces.append(terms[good].transpose(0, 2, 1) / width ** np.arange(TERMS))
        width /= 2
        lefts = np.r_[lefts[~good], lefts[~good] + width]
    order = np.argsort(np.concatenate(edges))
    return Curve(np.concatenate(edges)[order], np.concatenate(pieces)[order].copy(), start)
