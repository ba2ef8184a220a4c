"""The rightmost roots of a linear delay equation or delayed map.

A root ``s`` belongs to a solution that goes as ``exp(s t)``. An equation's are the eigenvalues of
its history on Chebyshev nodes (Breda, Maset and Vermiglio), confirmed by Newton's method.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigvals
lazy from scipy.interpolate import BarycentricInterpolator

from tauflow.arrays import Floats
from tauflow.errors import TauflowError

Complexes = NDArray[np.complex128]

MAX_ORDER = 3000
"""The largest matrix whose eigenvalues are taken."""

_FEWEST_NODES = 16
_NODES_A_RADIAN = 0.6  # Of a root's phase across the delay. Chebyshev nodes need over 0.5.
_SPARE_ORDER = 600  # The largest that is used for roots after the first.


def delayed_sum(s: Complexes, matrices: Floats, delays: Floats) -> Complexes:
    """Return ``sum_k matrices[k] exp(-s delays[k])`` for each ``s``."""
    factors = np.exp(-np.multiply.outer(s, delays))
    return np.einsum("...k,kij->...ij", factors, matrices)


def characteristic_matrix(
    s: Complexes, matrices: Floats, delays: Floats, dt: float | None
) -> Complexes:
    """Return the matrices that are singular at a root. ``dt`` is a map's step."""
    ahead = s if dt is None else np.exp(s * dt)
    return np.multiply.outer(ahead, np.eye(matrices.shape[1])) - delayed_sum(s, matrices, delays)


def rightmost_roots(matrices: Floats, delays: Floats, dt: float | None, n: int) -> Complexes:
    """Return up to ``n`` roots by falling real part, with the upper one of a pair first."""
    if dt is not None:
        roots = _of_map(matrices, np.rint(delays / dt).astype(int)) / dt
    elif not delays.any():
        roots = np.linalg.eigvals(matrices.sum(axis=0)).astype(complex)
    else:
        roots = _of_equation(matrices, delays, n)
    return _ordered(roots)[:n]


def _ordered(roots: Complexes) -> Complexes:
    return roots[np.lexsort((-roots.imag, -roots.real))]


def _check_order(order: float) -> None:
    if order > MAX_ORDER:
        raise TauflowError(
            f"The delay is so long against the model's own pace that its roots need a matrix of "
            f"order {order:.0f}, over the limit of {MAX_ORDER}. Use lyapunov, or a shorter delay."
        )


def _of_map(matrices: Floats, ages: np.ndarray) -> Complexes:
    """Return the logarithms of the multipliers, keeping only as much past as each state needs."""
    states = matrices.shape[1]
    read = np.zeros((ages.max(initial=0) + 1, states), dtype=bool)
    read[ages], read[0] = matrices.any(axis=1), True
    kept = np.flatnonzero(np.logical_or.accumulate(read[::-1])[::-1])
    _check_order(len(kept))
    top = np.zeros((states, len(read), states))
    top[:, ages] = matrices.transpose(1, 0, 2)
    companion = np.vstack([top.reshape(states, -1)[:, kept], kept[states:, None] - states == kept])
    multipliers = np.linalg.eigvals(companion).astype(complex)
    return np.log(multipliers[multipliers != 0])


def _of_equation(matrices: Floats, delays: Floats, n: int) -> Complexes:
    longest, states = delays.max(), matrices.shape[1]
    delayed = np.flatnonzero(matrices[delays > 0].any(axis=(0, 1)))
    instant = matrices[delays == 0].sum(axis=0)
    sizes = np.abs(matrices[delays > 0])

    def nodes_for(real: float) -> float:
        """Count the nodes that resolve every root to the right of ``real``.

        Such a root lies in a Gershgorin disc about a diagonal entry. Mere decay only moves a disc
        to the left, so that stiffness costs nothing.
        """
        growth = np.exp(np.minimum(-real * delays[delays > 0], 200.0))
        coupling = np.tensordot(growth, sizes, axes=1) + np.abs(instant)
        np.fill_diagonal(coupling, coupling.diagonal() - np.abs(instant.diagonal()))
        radius = np.abs(np.linalg.eigvals(coupling)).max()
        gap = max(real - instant.diagonal().max(), 0.0)
        return _FEWEST_NODES + _NODES_A_RADIAN * longest * math.sqrt(max(radius**2 - gap**2, 0.0))

    nodes = _FEWEST_NODES + 2 * n
    while True:
        _check_order(states + nodes * len(delayed))
        guesses = np.linalg.eigvals(_generator(matrices, delays, delayed, nodes))
        roots = _confirmed(guesses, matrices, delays)
        reals = roots.real[:n] if len(roots) else np.zeros(1)
        spare = _SPARE_ORDER // len(delayed)
        # Stability must be right at any cost; the roots further left are sought within reason.
        wanted = max(nodes_for(max(reals[0], 0.0)), min(nodes_for(reals[-1]), spare))
        if wanted <= nodes and len(roots):
            return roots
        nodes = math.ceil(min(max(wanted, 1.5 * nodes), 3 * nodes))


def _generator(matrices: Floats, delays: Floats, delayed: np.ndarray, nodes: int) -> Floats:
    """Return the rate of the present states, followed by the past of those that are delayed."""
    times = delays.max() * (np.cos(np.pi * np.arange(nodes + 1) / nodes) - 1) / 2
    weights = (-1.0) ** np.arange(nodes + 1) * np.r_[0.5, np.ones(nodes - 1), 0.5]
    slopes = weights / weights[:, None] / (times[:, None] - times + np.eye(nodes + 1))
    slopes -= np.diag(slopes.sum(axis=1))
    basis = BarycentricInterpolator(times, np.eye(nodes + 1), wi=weights)(-delays)
    reads = np.einsum("kn,kij->inj", basis, matrices)
    picked = np.eye(matrices.shape[1])[delayed]
    present = [reads[:, 0], reads[:, 1:, delayed].reshape(len(reads), -1)]
    past = [np.kron(slopes[1:, :1], picked), np.kron(slopes[1:, 1:], np.eye(len(delayed)))]
    return np.block([present, past])


def _confirmed(guesses: np.ndarray, matrices: Floats, delays: Floats) -> Complexes:
    """Polish the eigenvalues that are near a root, and drop those that the nodes made up."""
    roots, longest = [], delays.max()
    for guess in guesses[(guesses.imag >= 0) & (guesses.real * longest > -600)].astype(complex):
        s, near = guess, 1e-3 / longest
        # Far to the right the past hardly matters, so nothing is made up, but guesses are rough.
        for _ in range(5 if guess.real * longest > 10 else 1):
            s -= (step := _newton_step(s, matrices, delays))
        if abs(step) < near + 1e-12 * abs(s):
            roots += [s, np.conj(s)] if guess.imag else [complex(s.real)]
    return _ordered(np.array(roots, dtype=complex))


def _newton_step(s: Any, matrices: Floats, delays: Floats) -> complex:
    """Return the least change of ``s`` that makes the linearised characteristic matrix singular."""
    slope = np.eye(matrices.shape[1]) + delayed_sum(s, matrices * delays[:, None, None], delays)
    steps = eigvals(characteristic_matrix(s, matrices, delays, None), slope)
    return steps[np.nan_to_num(np.abs(steps), nan=np.inf).argmin()]
