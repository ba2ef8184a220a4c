"""The Gauss-Newton model of the squared error of windows, by forward sensitivities (RTRL).

The windows are taken a share at a time, so that memory does not grow with the record.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.simd.packs import LANES
from tauflow.engine.stepper import Stepper
from tauflow.threads import thread_count, thread_map
from tauflow.training.optimisers import ArrowQuadratic, Quadratic
from tauflow.training.windows import Windows

_JACOBIAN_ENTRIES = 500_000  # In one share.
_CORRECTIONS = 3


def residuals_of(values: Floats, targets: Floats) -> Floats:
    """Return the errors as a flat array, with zero where nothing was measured."""
    return np.where(np.isnan(targets), 0.0, values - targets).ravel()


def quadratic_of(
    stepper: Stepper,
    weights: Floats,
    windows: Windows,
    residuals_after: Callable[[Floats], Floats],
    slopes: Floats | None,
) -> Quadratic | ArrowQuadratic:
    """Model the cost by the stepper's parameters, given the residuals after any step in them.

    With ``slopes``, model it by each window's own parameters too, which move its loads by those.
    """
    count, dt = stepper.parameters, stepper.scheme.dt
    seeds = None if slopes is None else np.pad(slopes, ((count, 0), (0, 0)))[..., None]
    value, gradient, curvature, blocks = 0.0, np.zeros(count), np.zeros((count, count)), []
    for share in _shares(stepper, weights, windows, seeds):
        with np.errstate(over="ignore", invalid="ignore"):
            value += dt * share.value
            gradient += dt * share.gradient
            curvature += dt * share.curvature
        blocks += share.blocks
    if blocks:
        mixed, own, own_gradient = np.split(dt * np.concatenate(blocks), [count, -1], axis=2)
        return ArrowQuadratic(value, np.append(gradient, own_gradient), curvature, mixed, own)
    if (jacobian := share.jacobian) is None:
        return Quadratic(value, gradient, curvature)

    def bend(step: Floats) -> Floats:
        residuals = residuals_after(step)
        with np.errstate(over="ignore", invalid="ignore"):
            return dt * (jacobian @ residuals) - gradient - curvature @ step

    return Quadratic(value, gradient, curvature, bend, _CORRECTIONS)


class _Sums(NamedTuple):
    value: float
    gradient: Floats
    curvature: Floats
    jacobian: Floats | None  # Kept only if one share holds every window.
    # Each of shape (windows, own, shared + own + 1): the products of a window's own rows of the
    # Jacobian with all of its rows, and with its residuals.
    blocks: list[Floats]


def _shares(
    stepper: Stepper, weights: Floats, windows: Windows, seeds: Floats | None
) -> Iterator[_Sums]:
    (series, starts, targets), count = windows, stepper.parameters
    directions = count if seeds is None else len(seeds)
    size = LANES * math.ceil(_JACOBIAN_ENTRIES / (targets[..., 0].size * directions * LANES))

    def share_from(first: int) -> _Sums:
        own, wanted = starts[first : first + size], targets[..., first : first + size]
        values, tangents = stepper.sensitivities(weights, series, own, seeds)
        jacobian, residuals = tangents.reshape(directions, -1), residuals_of(values, wanted)
        jacobian[:, np.isnan(wanted).ravel()] = 0.0
        shared, blocks = jacobian[:count], []
        with np.errstate(over="ignore", invalid="ignore"):
            if seeds is not None:
                rows = np.vstack([jacobian, residuals]).reshape(directions + 1, -1, wanted.shape[2])
                by_window = np.ascontiguousarray(rows.transpose(2, 0, 1))
                blocks.append(by_window[:, count:-1] @ by_window.mT)
            value, kept = float(residuals @ residuals / 2), shared if size >= len(starts) else None
            return _Sums(value, shared @ residuals, shared @ shared.T, kept, blocks)

    firsts, batch = range(0, len(starts), size), thread_count()
    for i in range(0, len(firsts), batch):  # Only one matrix for each thread is alive at a time.
        yield from thread_map(share_from, firsts[i : i + batch])
