"""The inputs that bring a model's signals to a target."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.optimize import lsq_linear

from tauflow import plotting
from tauflow.arrays import Floats
from tauflow.checks import as_count, check_positive
from tauflow.compose.member import Member
from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.display import Tabulated, unused_heading
from tauflow.engine.stepper import Stepper
from tauflow.errors import DataError, DivergenceError
from tauflow.models.given import as_row
from tauflow.results.forecast import Forecast
from tauflow.results.histories import Grid
from tauflow.results.subjects import Subjects
from tauflow.training.samples import Samples

MAX_PLANNED = 2000  # Steps times the greater of the signals and the inputs.
_ITERATIONS, _HALVINGS = 20, 8
_CORRECTIONS = 2
_SETTLED = 1e-3  # Of the cost.


@dataclass(frozen=True, eq=False, repr=False)
class Plan(Tabulated):
    """Future ``inputs``, shaped as the past ones were, and the ``forecast`` under them.

    ``target`` has a row for each step and a column for each signal.
    """

    inputs: Floats
    forecast: Forecast
    target: Floats

    @property
    def reached(self) -> bool:
        """Whether the last step's band holds the target."""
        lower, upper = (
            np.atleast_1d(edge[-1]) for edge in (self.forecast.lower, self.forecast.upper)
        )
        return not ((self.target[-1] < lower) | (self.target[-1] > upper)).any()

    def columns(self) -> dict[str, Any]:
        columns = self.forecast.columns()
        for name, values in zip(
            self.forecast.history.input_names,
            self.inputs.reshape(len(self.inputs), -1).T,
            strict=True,
        ):
            columns[unused_heading(name, columns)] = values
        return columns

    def to_dict(self) -> dict[str, Any]:
        return {"reached": self.reached, "columns": self.columns()}

    def __repr__(self) -> str:
        verdict = "reaches" if self.reached else "does not reach"
        title = f"Plan of {len(self.inputs)} steps, which {verdict} the target within the bounds"
        return f"{title}\n{self.table().to_string(max_rows=12, index=False)}"

    def plot(self, ax: Any = None) -> Any:
        """Draw the forecast, the target and, on a second scale, the inputs."""
        ax, time = self.forecast.plot(ax), self.forecast.time
        ax.plot(time, self.target, "--", color="0.3", linewidth=1)
        twin = ax.twinx()
        for k, own in enumerate(self.inputs.reshape(len(time), -1).T):
            twin.plot(time, own, drawstyle="steps-post", linewidth=1, color=f"C{(9 - k) % 10}")
        twin.set_ylabel(plotting.literal(", ".join(self.forecast.history.input_names)))
        return ax


def planned(
    subjects: Subjects,
    grid: Grid,
    history: Record,
    target: Any,
    steps: int,
    bounds: Any,
    smoothness: float,
) -> tuple[Floats, Floats]:
    """Take the arguments of `Model.plan`. Returns the inputs and the target, with a row a step."""
    mixture, layout, channels = subjects.mixture, grid.layout, len(grid.layout.signal_names)
    steps = as_count(steps, "steps", 1, MAX_PLANNED // max(len(layout.input_names), channels))
    check_positive(smoothness, "smoothness")
    target = _as_target(target, layout, steps)
    limits = _as_bounds(bounds, mixture.extent.low[channels:], mixture.extent.high[channels:])
    samples = grid.origin(history, steps, np.tile(limits[0], (steps, 1)))[1]
    planner = _Planner(subjects.stepped, mixture.filled(samples), steps, limits, smoothness)
    inputs = planner.inputs(target, lambda own: mixture.expected(samples, own[None])[0])
    return inputs.clip(*limits), target


def _as_target(target: Any, layout: Layout, steps: int) -> Floats:
    """Return a row for each step. NaN leaves a signal free."""
    names = layout.signal_names
    if isinstance(target, dict):
        if unknown := target.keys() - set(names):
            raise DataError(
                f"target names {sorted(map(str, unknown))}, but the signals are {list(names)}."
            )
        target = np.transpose([np.broadcast_to(target.get(name, np.nan), steps) for name in names])
    try:
        values = np.asarray(target, dtype=float)
        values = np.broadcast_to(
            values.reshape(-1, len(names) if values.size > 1 else 1), (steps, len(names))
        )
        if not np.isinf(values).any() and not np.isnan(values).all():
            return values
    except TypeError, ValueError:
        pass
    raise DataError(f"target must be a number for each of {list(names)}, or {steps} rows of them.")


def _as_bounds(bounds: Any, low: Floats, high: Floats) -> Floats:
    """By default they are the ``low`` and ``high`` of the training data."""
    if bounds is None:
        return np.array([low, high])
    if not isinstance(bounds, tuple | list) or len(bounds) != 2:
        raise DataError("bounds must be (low, high), each a number or one for each input.")
    given = np.array([as_row(side, len(low), "bounds") for side in bounds])
    if (given[0] > given[1]).any():
        raise DataError("A lower bound lies above its upper bound. Give bounds as (low, high).")
    return given


class _Planner:
    """Gauss-Newton on one member's free run, in its network's units."""

    def __init__(
        self, member: Member, history: Samples, steps: int, bounds: Floats, smoothness: float
    ) -> None:
        dynamics, self._scaling = member.dynamics, member.scaling
        shortest = dynamics.memory if len(dynamics.observation.hidden) else dynamics.needs
        history = history.histories(history.ends, dynamics.memory, shortest)
        samples = dynamics.washed(member.view.of(history))
        past = np.hstack(
            [dynamics.start(samples, dynamics.last_rows(samples)).states, samples.inputs]
        )
        self._series = np.pad(past[-dynamics.needs :], ((0, steps), (0, 0)), "edge")
        self._stepper = Stepper(dynamics.network.system, dynamics.scheme, steps)
        self._weights, self._start = dynamics.network.weights, np.array([dynamics.needs - 1])
        self._channels, self._states = history.states.shape[1], samples.states.shape[1]
        self._planned = self._series[dynamics.needs :, self._states :]
        self._bounds = np.tile(self._scaling.forward(bounds, self._channels), steps)
        self._bounds[1] += 1e-12  # The solver needs some room.
        width, size = bounds.shape[1], self._planned.size
        self._moves = smoothness * (np.eye(size) - np.eye(size, k=-width))
        self._last_move = smoothness * np.pad(past[-1, self._states :], (0, size - width))
        self._planned[:] = self._planned.ravel().clip(*self._bounds).reshape(steps, -1)

    def inputs(self, target: Floats, expected: Callable[[Floats], Floats]) -> Floats:
        """Aim off by the difference between this member's run and what is ``expected`` of all."""
        aim = self._scaling.forward(target)
        self._improve(aim)
        for _ in range(_CORRECTIONS):
            self._improve(
                aim - self._scaling.forward(expected(self._in_data_units())) + self._run()
            )
        return self._in_data_units()

    def _in_data_units(self) -> Floats:
        own = slice(self._channels, self._channels + self._planned.shape[1])
        return self._planned * self._scaling.spread[own] + self._scaling.centre[own]

    def _run(self) -> Floats:
        return self._stepper.run(self._weights, self._series, self._start)[..., 0]

    def _misses(self, aim: Floats) -> Floats:
        misses = np.where(np.isnan(aim), 0.0, self._run() - aim)
        return np.append(misses, self._moves @ self._planned.ravel() - self._last_move)

    def _slopes(self, aim: Floats) -> Floats:
        stepper, width = self._stepper, self._planned.shape[1]
        by_load = stepper.linearise(self._weights, self._series, self._start).by_history[..., 0]
        free = (stepper.load_times > 0) & (stepper.load_columns >= self._states)
        places = (stepper.load_times - 1) * width + stepper.load_columns - self._states
        slopes = np.zeros((len(by_load), self._planned.size))
        slopes[:, places[free]] = by_load[:, free]
        return np.vstack([slopes * ~np.isnan(aim).reshape(-1, 1), self._moves])

    def _improve(self, aim: Floats) -> None:
        misses = self._misses(aim)
        for _ in range(_ITERATIONS):
            now, cost, slopes = self._planned.ravel().copy(), misses @ misses, self._slopes(aim)
            if not np.isfinite(cost + slopes.sum()):
                raise DivergenceError("The model runs away within the plan. Ask for fewer steps.")
            step = lsq_linear(slopes, -misses, self._bounds - now, method="bvls").x
            promised = misses + slopes @ step
            if promised @ promised > (1 - _SETTLED) * cost:
                return
            for share in 0.5 ** np.arange(_HALVINGS):
                self._planned[:] = (now + share * step).reshape(self._planned.shape)
                if (misses := self._misses(aim)) @ misses < cost:
                    break
            else:
                self._planned[:] = now.reshape(self._planned.shape)
                return
