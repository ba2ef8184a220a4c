"""A model that tauflow exported. It needs NumPy alone.

    model = load()            # At the end of the data that it was fitted to.
    values = model.step(u)    # Hold the inputs u for one step, and get the VARIABLES.

The equations and the constants are at the end of this file.
"""

import bisect
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.polynomial import legendre

# They all but reach the ends, so that no kink escapes, but miss a jump that is at an end.
_NODES = (1 - 1e-7) * np.cos(np.linspace(np.pi, 0, 9))
_TO_SERIES = np.linalg.inv(legendre.legvander(_NODES, len(_NODES) - 1))
_TOLERANCE = 1e-13  # Of each variable's size, in one piece.
_SHORTEST, _SWEEPS = 1e-11, 30  # A piece's share of a step, and its iterations.


class Model:
    """Steps ``law(t, x, u)``: the rates or, if ``discrete``, the next values.

    ``history`` and ``inputs`` have a row for each step up to time 0. The inputs that are
    ``interpolated`` are not held between steps. The others take effect at the ``cuts`` within one.
    """

    def __init__(
        self,
        law: Callable[..., Any],
        dt: float,
        discrete: bool,
        interpolated: Sequence[int],
        cuts: Sequence[float],
        history: Any,
        inputs: Any,
    ) -> None:
        self._law, self._dt, self._discrete, self._interpolated = law, dt, discrete, interpolated
        self._edges = sorted({0.0, *cuts, 1.0})
        self._values = np.array(history, dtype=float).reshape(len(history), -1)
        self._inputs = np.array(inputs, dtype=float).reshape(
            len(history), np.size(inputs) // len(history)
        )
        self._steps, self._size = 0, np.abs(self._values).max(axis=0) + 1e-300
        # In continuous time the past is a Legendre series on each piece, timed in steps from now.
        self._starts = list(np.arange(1.0 - len(history), 0))
        self._pieces = [] if discrete else [(1.0, own) for own in _spline(self._values)]

    def step(self, inputs: Any = (), following: Any = None) -> Any:
        """Return the next sample. ``following`` are the inputs at its time, if they differ."""
        self._inputs[-1] = inputs
        self._inputs = np.vstack(
            [self._inputs, np.reshape(inputs if following is None else following, -1)]
        )
        now = self._steps * self._dt
        if self._discrete:
            values = np.array(self._law(now, self._sample, self._input), dtype=float)
        else:
            values = self._values[-1]
            for start, end in itertools.pairwise(self._edges):
                values = self._advanced(start, end - start, values)
            self._starts = [start - 1 for start in self._starts]
            old = max(bisect.bisect(self._starts, 1 - len(self._values)) - 1, 0)
            del self._starts[:old], self._pieces[:old]
        if not np.isfinite(values).all():
            raise FloatingPointError(f"The model ran away after the time {now:g}.")
        self._values, self._inputs = np.vstack([self._values[1:], values]), self._inputs[1:]
        self._steps += 1
        return values

    def _sample(self, variable: int, time: float) -> Any:
        return self._values[round(time / self._dt) - self._steps - 1, variable]

    def _input(self, number: int, time: Any) -> Any:
        column = self._inputs[:, number]
        place = time / self._dt - self._steps + len(column) - 2
        if number in self._interpolated:
            return np.interp(place, np.arange(len(column)), column)
        return column[np.floor(place + 1e-6 * self._discrete).astype(int).clip(0, len(column) - 1)]

    def _past(self, variable: int, time: Any) -> Any:
        places = np.broadcast_to(time / self._dt - self._steps, _NODES.shape)
        result = np.empty(len(places))
        owners = np.array([max(bisect.bisect(self._starts, place) - 1, 0) for place in places])
        for owner in set(owners.tolist()):
            (length, series), own = self._pieces[owner], owners == owner
            within = 2 * (places[own] - self._starts[owner]) / length - 1
            result[own] = legendre.legval(within, series[:, variable])
        return result

    def _advanced(self, start: float, length: float, first: Any) -> Any:
        """Solve by collocation, and halve any piece over which the rates are not smooth."""
        times = (self._steps + start + length * (_NODES + 1) / 2) * self._dt
        last, allowed = first, _TOLERANCE * np.maximum(self._size, np.abs(first))
        self._starts.append(start)
        self._pieces.append((length, first[None]))
        for _ in range(_SWEEPS):
            with np.errstate(all="ignore"):
                rates = np.transpose(
                    np.broadcast_arrays(times, *self._law(times, self._past, self._input))[1:]
                )
            slopes = _TO_SERIES @ rates * (length * self._dt / 2)
            series = legendre.legint(slopes, lbnd=-1)
            series[0] += first
            self._pieces[-1], before, last = (length, series), last, series.sum(axis=0)
            if settled := (np.abs(last - before) <= allowed).all():
                break
        if length < _SHORTEST or (settled and (np.abs(slopes[-2:]) <= 1e3 * allowed).all()):
            return last
        del self._starts[-1], self._pieces[-1]
        middle = self._advanced(start, length / 2, first)
        return (
            self._advanced(start + length / 2, length / 2, middle)
            if np.isfinite(middle).all()
            else middle
        )


def _spline(values: Any) -> Any:
    """Return the Legendre series of each piece of the not-a-knot cubic spline."""
    count, steps = len(values), np.diff(values, axis=0)
    matrix = 4 * np.eye(count) + np.eye(count, k=1) + np.eye(count, k=-1)
    matrix[0, :3] = matrix[-1, -3:] = 1, -2, 1
    bends = np.linalg.solve(matrix, np.pad(6 * np.diff(steps, axis=0), ((1, 1), (0, 0))))
    means, turns = (bends[1:] + bends[:-1]) / 2, np.diff(bends, axis=0)
    terms = values[:-1] + steps / 2 - means / 12, steps / 2 - turns / 120, means / 12, turns / 120
    return np.stack(terms, axis=1)
