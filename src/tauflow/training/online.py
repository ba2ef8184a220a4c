"""Learn from a stream by real-time recurrent learning (RTRL)."""

import math
from typing import Any

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.checks import as_count, check_at_least, check_positive, check_second_order
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.errors import DataError, DivergenceError
from tauflow.models.free_run import RUNAWAY
from tauflow.models.given import system_of
from tauflow.training.optimisers import Quadratic
from tauflow.training.window_cost import MAX_WINDOW

_TRIALS = 6  # Of a step, each damped ten times more than the last.
_LEAST_DAMPING = 1e-6
_MOST_SURPRISE = 0.1  # What the linear model may miss of a step's effect, over the squared error.


class OnlineLearner:
    """Adapt a network's weights to samples as they arrive, in constant memory.

    The network predicts ``window`` samples while it carries its sensitivities ``J`` forward. With
    the errors ``r``, the weights then take a Gauss-Newton step that forgets the distant past::

        H <- exp(-window / memory) * H + J' J,    weights <- weights - (H + damping)^-1 J' r

    The damping grows until a second run of the window confirms the step. Measured states restart
    from the data. Hidden states and missing values run on, and so do their sensitivities. The
    result does not depend on how the stream is cut into calls of `feed`.

    Parameters
    ----------
    network : DelayNetwork or another model
        The starting point. It is not changed.
    window : int
        Samples between updates.
    dt, method, substeps
        As for `WindowCost`.
    memory : float
        In samples. A short one follows changes sooner, and a long one averages more noise.
    rate : float, optional
        If given, take steepest descent steps instead: ``weights <- weights - rate * dt * J' r``.

    Examples
    --------
    >>> from tauflow import DelayNetwork
    >>> learner = OnlineLearner(DelayNetwork(delays=[1.5]), dt=0.1)
    >>> stream = np.sin(np.arange(8000) / 10)
    >>> predicted = np.concatenate([learner.feed(sample) for sample in stream])
    >>> errors = predicted[:, 0] - stream[: len(predicted)]
    >>> bool(np.abs(errors[-100:]).max() < 0.01)
    True
    """

    def __init__(
        self,
        network: Network,
        dt: float = 1.0,
        window: int = 20,
        method: str = "rk4",
        *,
        substeps: int = 1,
        memory: float = 2000,
        rate: float | None = None,
    ) -> None:
        self._window = as_count(window, "window", 1, MAX_WINDOW)
        check_at_least(memory, "memory, which is at least the window,", window)
        if rate is not None:
            check_positive(rate, "rate")
        self._start, self._rate, self._retained = network, rate, math.exp(-window / memory)
        self._observation = observation = Observation.of(system_of(network))
        self._stepper = Stepper(observation.with_states(), Scheme(dt, method, substeps), window)
        self._weights = self._proven = network.weights.copy()  # Proven: they did not diverge.
        self._damping, self._largest = 1.0, 1.0
        count, system = len(self._weights), observation.system
        if rate is None:
            check_second_order(count, "Pass rate= for steepest descent.")
        self._curvature = np.zeros((count, count) if rate is None else 0)
        # The newest samples: a history of `_past` rows, then the window that is filling up.
        self._past, self._filled = self._stepper.depth + 1, 0
        self._starts = np.array([self._past - 1])
        self._series = np.zeros((self._past + window, system.states + system.inputs))
        self._measured = np.zeros((len(self._series), len(observation.channels)))
        self._tangents: Floats | None = None  # Of the history, unless it is all measured.

    @property
    def network(self) -> Network:
        """The network with the latest weights."""
        return self._start.with_parameters(self._weights.copy())

    def feed(self, samples: Any, inputs: Any = None) -> Floats:
        """Take the next samples, and learn from every window that they complete.

        Parameters
        ----------
        samples : float, or array of shape (n,), (channels,) or (n, channels)
            NaN where a value is missing.
        inputs : float, or array of shape (n,), (inputs,) or (n, inputs), optional

        Returns
        -------
        ndarray, shape (rows, channels)
            The completed windows as predicted before learning from them, and NaN for samples that
            only made up the first history. Joined over the calls, the rows follow the stream's.

        Raises
        ------
        DivergenceError
            If a prediction runs away. The last update is undone, the rest of ``samples`` is
            dropped, and the next samples start a new history.
        """
        measured = _as_rows(samples, self._measured.shape[1], "samples")
        driven = self._as_inputs(inputs, len(measured))
        series = self._observation.series(measured, driven, np.nan)
        results, taken = [measured[:0]], 0
        while taken < len(series):
            end = self._past if self._filled < self._past else len(self._series)
            count = min(end - self._filled, len(series) - taken)
            rows, given = slice(self._filled, self._filled + count), slice(taken, taken + count)
            self._series[rows], self._measured[rows] = series[given], measured[given]
            self._filled, taken = rows.stop, given.stop
            if end == self._past:
                results.append(np.full_like(measured[given], np.nan))
                if self._filled == end:
                    self._open_history()
            elif self._filled == end:
                results.append(self._learn())
        return np.concatenate(results)

    def _as_inputs(self, inputs: Any, rows: int) -> Floats:
        needed = self._observation.system.inputs
        if (inputs is None) == bool(needed):
            raise DataError(f"The network has {needed} inputs. Pass inputs= only if it has some.")
        driven = _as_rows(inputs, needed, "inputs") if needed else np.empty((rows, 0))
        if len(driven) != rows or np.isnan(driven).any():
            raise DataError(f"inputs needs {rows} rows, one for each sample, with nothing missing.")
        return driven

    def _open_history(self) -> None:
        """Start the hidden states at zero, and bridge gaps with the value before them."""
        history = self._series[: self._filled]
        history[:, self._observation.hidden] = 0.0
        rows = np.where(np.isnan(history), 0, np.arange(len(history))[:, None])
        history[:] = np.take_along_axis(history, np.maximum.accumulate(rows), axis=0)
        kept = history[~np.isnan(history).any(axis=1)]
        self._series[: len(kept)], self._filled = kept, len(kept)

    def _learn(self) -> Floats:
        stepper, states = self._stepper, self._observation.system.states
        seeds = None
        if self._tangents is not None:
            rows = self._past - 1 + stepper.load_times
            seeds = self._tangents[:, rows, stepper.load_columns, None]
        values, tangents = stepper.sensitivities(self._weights, self._series, self._starts, seeds)
        values, tangents, wanted = values[..., 0], tangents[..., 0], self._measured[self._past :]
        seen = ~np.isnan(wanted)
        limit = RUNAWAY * np.abs(wanted[seen]).max(initial=self._largest)
        predicted, jacobian = values[:, states:], tangents[:, :, states:][:, seen]
        with np.errstate(over="ignore", invalid="ignore"):
            residuals = (predicted - wanted)[seen]
            gradient = jacobian @ residuals
            if not (np.abs(predicted).max() <= limit and np.isfinite(gradient).all()):
                self._weights, self._filled, self._tangents = self._proven, 0, None
                raise DivergenceError(
                    "The network diverged within a window. Try a shorter window, more substeps or "
                    "a smaller rate, and scale the data to about unit size."
                )
            self._proven, self._largest = self._weights, limit / RUNAWAY
            if self._rate is not None:
                self._weights = self._weights - self._rate * stepper.scheme.dt * gradient
            elif gradient.any():
                values = self._gauss_newton(values, seen, residuals, jacobian)
        self._advance(values[:, :states], tangents[:, :, :states])
        if not np.abs(values).max() <= limit:
            # Nothing in the data holds a hidden state back, so one that ran away starts afresh.
            self._series[:, self._observation.hidden], self._tangents = 0.0, None
        return predicted.copy()

    def _gauss_newton(
        self, values: Floats, seen: Bools, residuals: Floats, jacobian: Floats
    ) -> Floats:
        """Damp a step until the window responds as foreseen, take it, and return the new run."""
        self._curvature *= self._retained
        self._curvature += jacobian @ jacobian.T
        model = Quadratic(0.0, jacobian @ residuals, self._curvature)
        states, past = self._observation.system.states, self._past
        for _ in range(_TRIALS):
            if solved := model.step(self._damping):
                step, series = solved[0], self._series.copy()
                if self._tangents is not None:
                    series[:past] += np.tensordot(step, self._tangents[:, :past], 1)
                trial = self._stepper.run(self._weights + step, series, self._starts)[..., 0]
                surprise = (trial - values)[:, states:][seen] - step @ jacobian
                if surprise @ surprise <= _MOST_SURPRISE * (residuals @ residuals):
                    self._weights, self._series = self._weights + step, series
                    self._damping = max(0.95 * self._damping, _LEAST_DAMPING)
                    return trial
            self._damping = min(10 * self._damping, 1 / _LEAST_DAMPING)
        return values

    def _advance(self, states: Floats, tangents: Floats) -> None:
        """Fill what was not measured from the run, and make the newest rows the history."""
        past, window, count = self._past, self._window, states.shape[1]
        unknown = np.isnan(self._series[past:, :count])
        np.copyto(self._series[past:, :count], states, where=unknown)
        self._series[:past], self._filled = self._series[window:], past
        if self._tangents is None and unknown.any():
            self._tangents = np.zeros((len(tangents), *self._series.shape))
        if self._tangents is not None:
            self._tangents[:, past:, :count] = np.where(unknown, tangents, 0.0)
            self._tangents[:, :past] = self._tangents[:, window:]
            if not self._tangents[:, :past].any():
                self._tangents = None


def _as_rows(values: Any, columns: int, name: str) -> Floats:
    try:
        rows = np.asarray(values, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} must hold real numbers: {error}.") from None
    if rows.shape[1:] != (columns,) and (rows.ndim > 1 or columns not in (1, rows.size)):
        raise DataError(f"{name} has shape {rows.shape}, but the network needs {columns} columns.")
    if np.isinf(rows).any():
        raise DataError(f"{name} has an infinite value. Use NaN for a missing sample.")
    return rows.reshape(-1, columns)
