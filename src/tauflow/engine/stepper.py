"""The one fixed-step stepper: runs any system from many starting points, with derivatives."""

import functools
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.checks import as_weights
from tauflow.engine import entry_points
from tauflow.engine.program import TAPS, Scheme, built, column_of
from tauflow.engine.simd.packs import LANES, allocate
from tauflow.engine.system import System
from tauflow.errors import TauflowError

MAX_WORKSPACE_BYTES = 8 * 2**30


class Linearisation(NamedTuple):
    """Observed values and their derivatives, with the windows on the last axis."""

    values: Floats  # (steps, observed, windows)
    by_parameter: Floats  # (steps * observed, parameters, windows)
    by_history: Floats  # (steps * observed, loads, windows)


class Stepper:
    """Advance a system by ``steps`` samples from any number of starting points.

    A *series* is an array of shape ``(rows, states + inputs)``. A window starts at a row: the
    states up to that row are its history, and inputs are read from later rows too. Results have
    the windows on their last axis. A run that diverges gives NaN or infinity; callers check.

    The *parameters* are the weights, followed by the system's delays if ``learn_delays``.

    Attributes
    ----------
    depth : int
        How many rows before its start a window reads.
    parameters, observed : int
        How many there are.
    load_times, load_columns : ndarray, shape (loads,)
        The entries of the series that a window reads: rows from its start, and columns.
    """

    def __init__(
        self, system: System, scheme: Scheme, steps: int, *, learn_delays: bool = False
    ) -> None:
        self.system, self.scheme, self.steps = system, scheme, steps
        self.parameters = system.weights + learn_delays * len(system.delays)
        self._learns_delays = self.parameters > system.weights
        self._built = built(system, scheme, learn_delays)
        self.program = self._built.program
        width, columns = self.program.width, system.states + system.inputs
        self._origin = self.program.scratch + self.program.depth * width
        self._tape_rows = self._origin + (steps + 1) * width
        _check_size(self._tape_rows)

        replayed, loaded = self._trace(*self._built.rows)
        self.load_times, self.load_columns = np.divmod(loaded, width)
        self.depth = -int(self.load_times.min(initial=0))
        self._ahead = int(self.load_times.max(initial=0))
        observed = np.arange(system.states)
        if system.observed is not None:
            observed = np.array([column_of(system, *item) for item in system.observed])
        self.observed = len(observed)
        times = np.arange(1, steps + 1)
        self.route = entry_points.Route(
            np.concatenate([replayed, times]),
            self._origin + loaded,
            self.load_times * columns + self.load_columns,
            (self._origin + times[:, None] * width + observed).ravel(),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        """Build a copy afresh, since the program holds addresses within this process."""
        build = functools.partial(Stepper, learn_delays=self._learns_delays)
        return build, (self.system, self.scheme, self.steps)

    def with_delays(self, delays: tuple[float, ...]) -> Stepper:
        """Most steps of training move a delay so little that only the coefficients change."""
        system = replace(self.system, delays=delays)
        if (program := self._built.retimed(system)) is None:
            return Stepper(system, self.scheme, self.steps, learn_delays=self._learns_delays)
        moved = object.__new__(Stepper)
        vars(moved).update(vars(self), system=system, program=program)
        return moved

    def _trace(self, by_step: Ints, by_emitters: Ints) -> tuple[Ints, Ints]:
        """Find the history frames whose signals are read, and the rows to load from the series."""
        system, width = self.system, self.program.width
        needed = np.zeros(self._tape_rows, dtype=bool)
        for offset in by_step + self._origin:
            needed[offset + width : offset + (self.steps + 1) * width : width] = True
        frames = needed[self.program.scratch :].reshape(-1, width)
        depth, first_signal = self.program.depth, system.states + system.inputs
        replayed = np.empty(0, dtype=np.int64)
        for _ in range(system.longest_chain):
            replayed = np.flatnonzero(frames[: depth + 1, first_signal:].any(axis=1)) - depth
            needed[self._origin + replayed[:, None] * width + by_emitters] = True
        frames[depth + 1 :, : system.states] = False
        frames[:, first_signal:] = False
        return replayed, np.flatnonzero(needed) - self._origin

    def arguments(self, weights: Floats, series: Floats, starts: Ints) -> tuple:
        """Check a request, and return the leading arguments of every kernel."""
        series = np.ascontiguousarray(series, np.float64)
        series = series if series.flags.writeable else series.copy()
        starts = np.asarray(starts, dtype=np.int64)
        columns = self.system.states + self.system.inputs
        if series.ndim != 2 or series.shape[1] != columns:
            raise TauflowError(f"The series has shape {series.shape}, but needs {columns} columns.")
        if starts.min() < self.depth or starts.max() + self._ahead >= len(series):
            raise TauflowError(
                f"Windows start at rows {starts.min()} to {starts.max()} of {len(series)}, but "
                f"each needs {self.depth} rows before its start and {self._ahead} after it."
            )
        padded = starts.take(np.arange(len(starts) + -len(starts) % LANES), mode="clip")
        return self.program, self.route, as_weights(weights, self.system.weights), series, padded

    def adjoint_workspace(self) -> tuple[Floats, ...]:
        """Return the tape, its adjoint, every step's frames, and each lane's gradient."""
        frames = self.program.frame_size * len(self.route.schedule)
        _check_size(frames)
        return tuple(map(allocate, (self._tape_rows, self._tape_rows, frames, self.parameters)))

    def run(self, weights: Floats, series: Floats, starts: Ints) -> Floats:
        """Return the observed values, shape ``(steps, observed, windows)``."""
        arguments = self.arguments(weights, series, starts)
        out = np.empty((self.steps, self.observed, len(arguments[-1])))
        entry_points.run(
            *arguments, allocate(self._tape_rows), allocate(self.program.frame_size), out
        )
        return out[..., : len(starts)]

    def linearise(
        self, weights: Floats, series: Floats, starts: Ints, nudges: Floats | None = None
    ) -> Linearisation:
        """Differentiate by parameters and history, at one adjoint sweep for each observed value.

        ``nudges``, shaped like ``by_history``, moves the history at which each value is taken.
        """
        arguments = self.arguments(weights, series, starts)
        values, windows = self.steps * self.observed, len(arguments[-1])
        results = (
            np.empty((self.steps, self.observed, windows)),
            np.empty((values, self.parameters, windows)),
            np.empty((values, len(self.load_times), windows)),
        )
        padded = np.zeros((0, 0, 0) if nudges is None else results[2].shape)
        if nudges is not None:
            padded[..., : len(starts)] = nudges
        entry_points.linearise(*arguments, padded, *self.adjoint_workspace(), *results)
        return Linearisation(*(result[..., : len(starts)] for result in results))

    def sensitivities(
        self,
        weights: Floats,
        series: Floats,
        starts: Ints,
        seeds: Floats | None = None,
        *,
        by_parameter: bool = True,
    ) -> tuple[Floats, Floats]:
        """Return the observed values and their tangents (RTRL).

        Parameters
        ----------
        seeds : ndarray, shape (directions, loads, windows), optional
            The tangents of the history. Without them the history is fixed.
        by_parameter : bool
            Whether the first directions are derivatives by the parameters. If not, every
            direction is only a perturbation of the history, and delays must not be learned.

        Returns
        -------
        values : ndarray, shape (steps, observed, windows)
        tangents : ndarray, shape (directions, steps, observed, windows)
        """
        arguments = self.arguments(weights, series, starts)
        windows, loads = len(arguments[-1]), len(self.load_times)
        directions = self.parameters if seeds is None else len(seeds)
        # The kernel writes to a direction for each parameter that the program differentiates by.
        if (by_parameter and directions < self.parameters) or (
            self._learns_delays and not by_parameter
        ):
            raise TauflowError(f"The {self.parameters} parameters need a direction each.")
        padded = np.zeros((0 if seeds is None else directions, loads, windows))
        live = np.ones(self._tape_rows, dtype=np.int64)
        live[self.route.loaded_rows] = seeds is not None and seeds.any(axis=(0, 2))
        if seeds is not None:
            padded[..., : len(starts)] = seeds
        tangent_rows = self._tape_rows * directions
        _check_size(tangent_rows)
        taps = int(self.program.operations[:, TAPS].max())
        sizes = self._tape_rows, self.program.frame_size, tangent_rows, taps * directions
        first_delay = self.system.weights if by_parameter else 0
        values = np.empty((self.steps, self.observed, windows))
        tangents = np.empty((directions, *values.shape))
        entry_points.sensitivities(
            *arguments, padded, first_delay, live, *map(allocate, sizes), values, tangents
        )
        return values[..., : len(starts)], tangents[..., : len(starts)]


def _check_size(packs: int) -> None:
    if packs * LANES * 8 > MAX_WORKSPACE_BYTES:
        raise TauflowError(
            f"This run needs {packs * LANES * 8 / 2**30:.0f} GB of working memory, over the limit "
            f"of {MAX_WORKSPACE_BYTES // 2**30} GB. Use shorter windows or a smaller model."
        )
