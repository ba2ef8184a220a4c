"""The Gauss-Newton model of the squared error of windows, by forward sensitivities (RTRL).

The windows are taken a share at a time, so that memory does not grow with the record.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.simd.packs import LANES
from tauflow.engine.stepper import Stepper
from tauflow.threads import thread_count, thread_map
from tauflow.training.optimisers import Quadratic, damping_scale
from tauflow.training.windows import Windows

_JACOBIAN_ENTRIES = 500_000  # In one share.
_CORRECTIONS = 3


@dataclass(frozen=True)
class ArrowQuadratic:
    """A Gauss-Newton model whose windows share some parameters, and each have some of their own.

    Eliminating each window's own keeps the work linear in the number of windows.
    """

    value: float
    gradient: Floats
    shared: Floats  # (shared, shared)
    mixed: Floats  # (windows, own, shared)
    own: Floats  # (windows, own, own)

    def step(self, damping: float) -> tuple[Floats, float] | None:
        count, (windows, size, _) = len(self.shared), self.own.shape
        own_diagonal = self.own.diagonal(axis1=1, axis2=2).ravel()
        scale = damping_scale(np.concatenate([self.shared.diagonal(), own_diagonal]), damping)
        own = self.own + scale[count:].reshape(windows, size, 1) * np.eye(size)
        right = np.concatenate([self.mixed, self.gradient[count:].reshape(windows, size, 1)], 2)
        try:
            solved = np.linalg.solve(own, right).reshape(-1, count + 1)
            eliminated = self.mixed.reshape(-1, count).T @ solved
            shared = np.linalg.solve(
                self.shared + np.diag(scale[:count]) - eliminated[:, :-1],
                eliminated[:, -1] - self.gradient[:count],
            )
        except np.linalg.LinAlgError:
            return None
        step = np.concatenate([shared, -solved @ np.append(shared, 1.0)])
        return np.asarray(step, float), float(step @ (scale * step - self.gradient)) / 2


def residuals_of(values: Floats, targets: Floats) -> Floats:
    """Return the errors as a flat array, with zero where nothing was measured."""
    return np.where(np.isnan(targets), 0.0, values - targets).ravel()


def dense_quadratic(
    stepper: Stepper, weights: Floats, windows: Windows, residuals_after: Callable[[Floats], Floats]
) -> Quadratic:
    """Model the cost by the stepper's parameters, given the residuals after any step in them."""
    value, gradient, curvature, jacobian, _ = _summed(stepper, weights, windows, None)
    if jacobian is None:
        return Quadratic(value, gradient, curvature)

    def bend(step: Floats) -> Floats:
        residuals = residuals_after(step)
        with np.errstate(over="ignore", invalid="ignore"):
            return stepper.scheme.dt * (jacobian @ residuals) - gradient - curvature @ step

    return Quadratic(value, gradient, curvature, bend, _CORRECTIONS)


def arrow_quadratic(
    stepper: Stepper, weights: Floats, windows: Windows, slopes: Floats
) -> ArrowQuadratic:
    """Model it by each window's own parameters too, which move its loads by ``slopes``."""
    count = stepper.parameters
    seeds = np.pad(slopes, ((count, 0), (0, 0)))[..., None]
    value, gradient, curvature, _, blocks = _summed(stepper, weights, windows, seeds)
    by_window = stepper.scheme.dt * np.concatenate(blocks)
    mixed, own, own_gradient = np.split(by_window, [count, -1], axis=2)
    return ArrowQuadratic(value, np.append(gradient, own_gradient), curvature, mixed, own)


class _Sums(NamedTuple):
    value: float
    gradient: Floats
    curvature: Floats
    jacobian: Floats | None  # Kept only if one share holds every window.
    # Each of shape (windows, own, shared + own + 1): the products of a window's own rows of the
    # Jacobian with all of its rows, and with its residuals.
    blocks: list[Floats]


def _summed(stepper: Stepper, weights: Floats, windows: Windows, seeds: Floats | None) -> _Sums:
    count, dt = stepper.parameters, stepper.scheme.dt
    value, gradient, curvature = 0.0, np.zeros(count), np.zeros((count, count))
    blocks: list[Floats] = []
    for share in _shares(stepper, weights, windows, seeds):
        with np.errstate(over="ignore", invalid="ignore"):
            value += dt * share.value
            gradient += dt * share.gradient
            curvature += dt * share.curvature
        blocks += share.blocks
    return _Sums(value, gradient, curvature, share.jacobian, blocks)


def _shares(
    stepper: Stepper, weights: Floats, windows: Windows, seeds: Floats | None
) -> Iterator[_Sums]:
    (series, starts, targets), count = windows, stepper.parameters
    directions = count if seeds is None else len(seeds)
    size = LANES * math.ceil(_JACOBIAN_ENTRIES / (targets[..., 0].size * directions * LANES))

    def share_from(first: int) -> _Sums:
        wanted = targets[..., first : first + size]
        values, tangents = stepper.sensitivities(
            weights, series, starts[first : first + size], seeds
        )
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
