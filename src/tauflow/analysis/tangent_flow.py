"""Carry orthonormal perturbations of the history along several trajectories at once."""

import functools
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.program import CALL_WORK, OUTPUTS, TAPS, Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.errors import DivergenceError, TauflowError

TRAJECTORIES = 16
_LONGEST = 1024  # Steps between orthonormalisations.
_SCATTER = 1e-3  # The trajectories start this far apart, as a share of the history.
_RUNAWAY = 1e100
# Orthonormalising cancels digits. These are limits on the logarithm of what it cancels: below the
# first the stretches lengthen, and above the others they shorten, are redone, or lose a direction.
_LENGTHEN, _SHORTEN, _REDO, _COLLAPSED = 9.0, 20.0, 25.0, 34.0
_RETURN_WORK = 150_000  # What a return to Python costs, in operations on packs.

Drive = Callable[[Ints], Floats]
"""Gives the inputs at some sample numbers, with shape (trajectories or 1, samples, inputs)."""


class RunawayError(DivergenceError):
    """The trajectory left the range of numbers, perhaps only because the step was too long."""


class TangentFlow:
    """The state of a delay system is its recent history, and so is each perturbation.

    Attributes
    ----------
    size : int
        How many numbers make up the state, and so how many exponents there are.
    elapsed, work : int
        The samples taken, and a count of the operations spent on them.
    motion : ndarray, shape (states,)
        The furthest that each state moved in the last `advance`.
    """

    def __init__(self, network: Network, scheme: Scheme, drive: Drive) -> None:
        self._weights, self._drive, self.dt = network.weights, drive, scheme.dt
        self._system = system = replace(network.system, observed=None)
        self._stepper = functools.cache(functools.partial(Stepper, system, scheme))
        single = self._stepper(1)
        self.depth, self._steps, self.elapsed, self.work = single.depth, 1, 0, 0
        oldest, own = np.zeros(system.states, dtype=np.int64), single.load_columns < system.states
        np.minimum.at(oldest, single.load_columns[own], single.load_times[own])
        self._live = np.arange(-self.depth, 1)[:, None] >= oldest
        self.size = int(self._live.sum())
        # The work of one step: in the fields, and in the reads of each direction.
        taps, outputs = single.program.operations[:, TAPS], single.program.operations[:, OUTPUTS]
        each = system.weights // len(system.parts)
        self._field_work = (each + CALL_WORK) * int((outputs + 1).sum())
        self._read_work = len(single.program.entries) + int(taps @ outputs)

    def start(self, history: Floats, n: int, rng: np.random.Generator) -> None:
        """Scatter the trajectories around ``history``, shape ``(depth + 1, states)``."""
        shifts = rng.uniform(-_SCATTER, _SCATTER, (TRAJECTORIES, 1, self._system.states))
        self._history = history * (1 + shifts)
        self._basis = np.linalg.qr(rng.standard_normal((TRAJECTORIES, self.size, n)))[0]

    @property
    def directions(self) -> int:
        """How many perturbations have not collapsed."""
        return self._basis.shape[2]

    def advance(self) -> tuple[Floats, Floats]:
        """Take as many steps as precision allows.

        Returns the logarithm of each direction's growth, shape ``(trajectories, directions)``, and
        the largest magnitude of each state.
        """
        while True:
            values, history, carried = self._carry(self._steps)
            with np.errstate(all="ignore"):
                basis, triangle = np.linalg.qr(carried)
                growth = np.log(np.abs(np.diagonal(triangle, axis1=1, axis2=2)))
                cancelled = np.log(np.abs(triangle).max(axis=1)) - growth
            # Growth itself is harmless until it nears the range of floating-point numbers.
            strain = np.nan_to_num(np.maximum(cancelled, np.abs(growth) / 20), nan=np.inf)
            if (worst := strain.max()) < _REDO or self._steps == 1:
                break
            self._steps //= 2
        if not np.isfinite(carried).all():
            raise TauflowError(
                f"The model has no finite derivative at t = {self.elapsed * self.dt:.6g}, so it "
                "has no exponents. Look for a root or a logarithm at zero."
            )
        kept = int((strain.max(axis=0) < _COLLAPSED).sum())
        self.motion = np.abs(values - self._history[:, -1].T).max(axis=(0, 2))
        self._history, self._basis = history, basis[..., :kept]
        self.elapsed += self._steps
        if worst > _SHORTEN:
            self._steps = max(self._steps // 2, 1)
        elif worst < _LENGTHEN and self._steps < min(_LONGEST, 8 + self.elapsed // 32):
            self._steps *= 2
        return growth[:, :kept], np.abs(values[-1]).max(axis=1)

    def _carry(self, steps: int) -> tuple[Floats, Floats, Floats]:
        stepper, states, rows = self._stepper(steps), self._system.states, self.depth + 1
        series = np.empty((TRAJECTORIES, rows + steps, states + self._system.inputs))
        series[:, :rows, :states] = self._history
        series[..., states:] = self._drive(self.elapsed + np.arange(-self.depth, steps + 1))
        past = np.zeros((self.directions, rows, series.shape[2], TRAJECTORIES))
        past[:, :, :states][:, self._live] = self._basis.T
        # Only inputs are loaded from after the start, and their rows of `past` are all zero.
        seeds = past[:, self.depth + np.minimum(stepper.load_times, 0), stepper.load_columns]
        values, tangents = stepper.sensitivities(
            self._weights,
            series.reshape(-1, series.shape[2]),
            self.depth + (rows + steps) * np.arange(TRAJECTORIES),
            seeds,
            by_parameter=False,
        )
        step_work = self._field_work + self._read_work * (self.directions + 1)
        self.work += _RETURN_WORK + steps * step_work + 20 * self._basis[0].size * self.directions
        if not np.abs(values[-1]).max() < _RUNAWAY:
            first = (np.abs(values) < _RUNAWAY).all(axis=(1, 2)).argmin()
            raise RunawayError(
                f"The trajectory runs away at t = {(self.elapsed + first + 1) * self.dt:.6g}, with "
                f"steps of {self.dt:.3g}, so there is no attractor to measure. Start from another "
                "history, or check the model."
            )
        history = np.concatenate([self._history, values[-rows:].transpose(2, 0, 1)], axis=1)
        carried = np.concatenate([past[:, :, :states], tangents[:, -rows:]], axis=1)
        return values, history[:, -rows:], carried[:, -rows:][:, self._live].T
