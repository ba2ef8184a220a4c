"""Learn from a stream by real-time recurrent learning (RTRL)."""

import math
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.errors import DataError, DivergenceError, TauflowError
from tauflow.training.optimisers import Quadratic
from tauflow.training.window_cost import MAX_WINDOW


class OnlineLearner:
    """Adapt a network's weights to samples as they arrive, in constant memory.

    The network predicts ``window`` samples while it carries its sensitivities ``J`` forward. With
    the errors ``r``, the weights then take a Gauss-Newton step that forgets the distant past::

        H <- exp(-window / memory) * H + J' J,    weights <- weights - (H + damping)^-1 J' r

    Measured states restart from the data. Hidden states and missing values run on, and so do their
    sensitivities. The result does not depend on how the stream is cut into calls of `feed`.

    Parameters
    ----------
    network : DelayNetwork or another model
        The starting point. It is not changed.
    dt : float
        The time between samples.
    window : int
        Samples between updates.
    method : {"rk4", "euler"}
    substeps : int
        Steps for each sample.
    memory : float
        In samples. A short one follows changes sooner, and a long one averages more noise.
    rate : float, optional
        If given, take steepest descent steps instead: ``weights <- weights - rate * dt * J' r``.

    Examples
    --------
    >>> from tauflow import DelayNetwork
    >>> learner = OnlineLearner(DelayNetwork(delays=[1.5]), dt=0.1)
    >>> stream = np.sin(np.arange(4000) / 10)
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
        if not memory >= window:
            raise TauflowError(f"memory must be at least the window, {window}, not {memory}.")
        if rate is not None and not 0 < rate < math.inf:
            raise TauflowError(f"rate must be a positive number, not {rate}.")
        self._start, self._rate, self._retained = network, rate, math.exp(-window / memory)
        self._observation = observation = Observation.of(network.system)
        self._stepper = Stepper(observation.with_states(), Scheme(dt, method, substeps), window)
        self._weights, self._updates = network.weights.copy(), 0
        count, system = len(self._weights), observation.system
        self._curvature = np.zeros((count, count) if rate is None else 0)
        # The newest samples: a history of `_past` rows, then the window that is filling up.
        self._past, self._filled = self._stepper.depth + 1, 0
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
            If a window or an update is not finite. The rest of ``samples`` is dropped, the weights
            stay as they were, and the next samples start a new history.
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
        if inputs is None:
            return np.empty((rows, 0))
        driven = _as_rows(inputs, needed, "inputs")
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
        stepper, past, states = self._stepper, self._past, self._observation.system.states
        values, tangents = stepper.sensitivities(
            self._weights, self._series, np.array([past - 1]), self._seeds()
        )
        values, tangents, wanted = values[..., 0], tangents[..., 0], self._measured[past:]
        seen = ~np.isnan(wanted)
        with np.errstate(over="ignore", invalid="ignore"):
            step = self._step((values[:, states:] - wanted)[seen], tangents[:, :, states:][:, seen])
        if not (np.isfinite(step).all() and np.isfinite(values).all()):
            self._filled, self._tangents = 0, None
            self._curvature[:], self._updates = 0.0, 0
            raise DivergenceError(
                "The network diverged within a window. Try a shorter window, more substeps or a "
                "smaller rate, and scale the data to about unit size."
            )
        self._weights += step
        self._advance(values[:, :states], tangents[:, :, :states])
        return values[:, states:].copy()

    def _seeds(self) -> Floats | None:
        if self._tangents is None:
            return None
        stepper = self._stepper
        return self._tangents[:, self._past - 1 + stepper.load_times, stepper.load_columns, None]

    def _step(self, residuals: Floats, jacobian: Floats) -> Floats:
        gradient = jacobian @ residuals
        if self._rate is not None:
            return -self._rate * self._stepper.scheme.dt * gradient
        if not len(residuals):
            return gradient
        self._curvature *= self._retained
        self._curvature += jacobian @ jacobian.T
        self._updates += 1
        # The first windows show little of the system, so the first steps are cautious.
        damping = 1e-6 + self._updates**-3.0
        solved = Quadratic(0.0, gradient, self._curvature).step(damping)
        return solved[0] if solved else 0.0 * gradient

    def _advance(self, states: Floats, tangents: Floats) -> None:
        """Fill what was not measured from the run, and make the newest rows the history."""
        past, window, count = self._past, self._window, states.shape[1]
        unknown = np.isnan(self._series[past:, :count])
        np.copyto(self._series[past:, :count], states, where=unknown)
        self._series[:past], self._filled = self._series[window:], past
        if self._tangents is None and unknown.any():
            self._tangents = np.zeros((len(tangents), *self._series.shape))
        if self._tangents is not None:
            self._tangents[:, past:, :count] = tangents * unknown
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
