"""The windowed cost of Tokuda, Tokunaga and Aihara (2003), Eq. 12."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count, as_weights, check_at_least, check_second_order
from tauflow.data.checks import as_columns
from tauflow.data.record import Record
from tauflow.engine.observation import Observation
from tauflow.engine.program import MAX_DEPTH, Scheme
from tauflow.engine.squared_error import SquaredError
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network, System
from tauflow.engine.taps import STENCIL
from tauflow.errors import DataError, TauflowError
from tauflow.models.given import system_of
from tauflow.training.gauss_newton import quadratic_of, residuals_of
from tauflow.training.hidden_history import HiddenHistory
from tauflow.training.optimisers import ArrowQuadratic, Quadratic
from tauflow.training.windows import cut_windows, even_records, series_of

MAX_WINDOW = 1_000_000


class WindowCost:
    """The squared error of a network that is restarted from the data every ``window`` samples.

    ::

        E = dt / 2 * sum over windows and their samples of |x(t) - y(t)|**2

    The first window starts at the first sample with a whole history, and the last may be short.
    A missing value adds nothing, and a window whose history has one is left out. Every derivative
    is exact for the discrete steps. A run that diverges has an infinite or NaN cost.

    The data hold what the network observes. States that they do not give are hidden: each window
    starts those from a history of its own, which is learned along with the weights.

    Parameters
    ----------
    network : DelayNetwork or another model
    data : array of shape (n,) or (n, channels), table, Record, or a list of these
    dt : float, optional
        The time between samples.
    window : int
        In samples.
    method : {"rk4", "euler"}
    substeps : int
        Steps for each sample.
    inputs : array of shape (n,) or (n, inputs), optional
    learn_delays : bool
        Whether the delays, dead times, and kernels' means and widths are learned too. The cost is
        infinite where one is impossible, or reads further back than ``max_delay``.
    max_delay : float, optional
        By default a quarter more than the longest lag, a kernel's tail included, plus one sample.
    hidden : array of shape (n, hidden states), or a list of these, optional
        A first guess at the hidden states, zero by default.
    history_knots : int
        Each window learns a piecewise linear correction to that guess, with this many knots over
        its history, and at most one for each sample. With 0 the guess stands.

    Attributes
    ----------
    parameters : ndarray
        A starting point: the network's weights, then any delays, then any corrections.

    Examples
    --------
    >>> from tauflow import DelayNetwork
    >>> network = DelayNetwork(delays=[1.5], width=5)
    >>> cost = WindowCost(network, np.sin(np.arange(200) / 10), dt=0.1, window=20)
    >>> value, gradient = cost.value_and_gradient(network.weights)
    >>> gradient.shape
    (20,)
    """

    def __init__(
        self,
        network: Network,
        data: Any,
        dt: float | None = None,
        window: int = 20,
        method: str = "rk4",
        *,
        substeps: int = 1,
        inputs: Any = None,
        learn_delays: bool = False,
        max_delay: float | None = None,
        hidden: Any = None,
        history_knots: int = 2,
    ) -> None:
        records = even_records(data, dt, inputs)
        self.network, self.learn_delays = network, learn_delays
        self.scheme = Scheme(records[0].dt, method, substeps)
        self._system = system = system_of(network)
        observation = Observation.of(system)
        steps = min(as_count(window, "window", 1, MAX_WINDOW), max(map(len, records)))
        self._stepper = Stepper(system, self.scheme, steps, learn_delays=learn_delays)
        self._max_delay, self._depth = math.inf, self._stepper.depth
        if learn_delays:
            self._leave_room(max_delay)
        series, measured = _series(network, records, hidden), [record.signals for record in records]
        self.windows = cut_windows(
            self._stepper, series, measured, depth=self._depth, unbroken=learn_delays
        )
        self._history, corrections = None, np.zeros(0)
        if as_count(history_knots, "history_knots", 0, MAX_WINDOW) and len(observation.hidden):
            history = HiddenHistory(self.windows, self._depth, observation.hidden, history_knots)
            self._history, self.windows = history, history.windows
            corrections = np.zeros(math.prod(history.shape))
        delays = system.delays if learn_delays else ()
        self.parameters = np.concatenate([network.weights, delays, corrections])
        self._error_at = functools.lru_cache(maxsize=2)(self._make_error)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_error_at"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _error_at=functools.lru_cache(maxsize=2)(self._make_error))

    def _leave_room(self, max_delay: float | None) -> None:
        """Deepen the windows' histories by as much as the delays may grow."""
        dt = self.scheme.dt
        longest = _longest_lag(self._system, dt)
        if max_delay is not None:
            check_at_least(max_delay, "max_delay", 0)
        self._max_delay = 1.25 * longest + dt if max_delay is None else max_delay
        if not longest <= self._max_delay <= MAX_DEPTH * dt:
            raise TauflowError(
                f"max_delay={self._max_delay} must lie between the longest lag, {longest:g}, and "
                f"{MAX_DEPTH} samples."
            )
        self._depth += math.ceil((self._max_delay - longest) / dt) + STENCIL // 2

    def _make_error(self, delays: tuple[float, ...]) -> SquaredError | None:
        if not delays:
            return SquaredError(self._stepper, *self.windows)
        system = dataclasses.replace(self._system, delays=delays)
        try:
            if min(delays) < 0 or not _longest_lag(system, self.scheme.dt) <= self._max_delay:
                return None
            stepper = Stepper(system, self.scheme, self._stepper.steps, learn_delays=True)
        except TauflowError:  # A kernel's mean and width have moved out of their range.
            return None
        return SquaredError(stepper, *self.windows) if stepper.depth <= self._depth else None

    def _split(self, parameters: Floats) -> tuple[Floats, Floats, SquaredError | None]:
        """Return the weights, the series to start from, and the error at these delays."""
        count, shared = self._system.weights, self._stepper.parameters
        if len(self.parameters) == count:
            return parameters, self.windows.series, self._error_at(())
        if np.shape(parameters) != self.parameters.shape:
            raise TauflowError(
                f"The parameters have shape {np.shape(parameters)}, but the cost has {count} "
                f"weights, {shared - count} delays and {len(self.parameters) - shared} values of "
                "hidden history, in a flat array. Start from cost.parameters."
            )
        parameters = np.asarray(parameters, dtype=np.float64)
        series = self._history.series(parameters[shared:]) if self._history else self.windows.series
        return parameters[:count], series, self._error_at(tuple(parameters[count:shared].tolist()))

    def trained(self, parameters: Floats) -> Network:
        """Return the network with these parameters' weights and delays."""
        shared = as_weights(parameters, len(self.parameters))[: self._stepper.parameters]
        return self.network.with_parameters(shared)

    def histories(self, parameters: Floats) -> Floats:
        """Return the states that each window starts from, shape ``(windows, samples, states)``."""
        rows = self.windows.starts[:, None] + np.arange(-self._depth, 1)
        return self._split(parameters)[1][rows, : self._system.states]

    def _residuals_at(self, parameters: Floats) -> Floats:
        weights, series, error = self._split(parameters)
        _, starts, targets = self.windows
        if error is None:
            return np.full(targets.size, math.inf)
        return residuals_of(error.stepper.run(weights, series, starts), targets)

    def value(self, parameters: Floats) -> float:
        """Return the cost alone."""
        residuals = self._residuals_at(parameters)
        with np.errstate(over="ignore"):
            return self.scheme.dt / 2 * float(residuals @ residuals)

    def value_and_gradient(
        self, parameters: Floats, algorithm: str = "tdrl"
    ) -> tuple[float, Floats]:
        """Return the cost and its gradient.

        ``algorithm`` is ``"tdrl"``, the adjoint, or ``"rtrl"``, forward sensitivities. They give
        the same gradient, and the first is much faster.
        """
        if algorithm == "rtrl":
            quadratic = self.linearise(parameters)
            return quadratic.value, quadratic.gradient
        if algorithm != "tdrl":
            raise TauflowError(f"algorithm must be 'tdrl' or 'rtrl', not {algorithm!r}.")
        weights, series, error = self._split(parameters)
        if error is None:
            return math.inf, np.zeros(len(self.parameters))
        if self._history is None:
            value, gradient = error.value_and_gradient(weights)
        else:
            value, gradient, by_load = error.with_history(weights, series)
            with np.errstate(over="ignore", invalid="ignore"):
                gradient = np.append(gradient, by_load.T @ self._history.slopes(error.stepper).T)
        gradient *= self.scheme.dt
        return value * self.scheme.dt, gradient

    def linearise(self, parameters: Floats) -> Quadratic | ArrowQuadratic:
        """Return the cost, its gradient and the Gauss-Newton matrix, by forward sensitivities."""
        weights, series, error = self._split(parameters)
        check_second_order(self._stepper.parameters)
        if error is None:
            return Quadratic(math.inf, np.zeros(len(parameters)), np.eye(len(parameters)))
        stepper, windows = error.stepper, self.windows._replace(series=series)
        slopes = self._history.slopes(stepper) if self._history else None
        return quadratic_of(
            stepper, weights, windows, lambda step: self._residuals_at(parameters + step), slopes
        )


def _series(network: Network, records: list[Record], hidden: Any) -> list[Floats]:
    if hidden is None:
        return [series_of(network, record) for record in records]
    parts = hidden if isinstance(hidden, list) else [hidden]
    guesses = [as_columns(part, "hidden") for part in parts]
    needed = [(len(record), len(Observation.of(network.system).hidden)) for record in records]
    if (shapes := [guess.shape for guess in guesses]) != needed:
        raise DataError(
            f"hidden has the shapes {shapes}, but needs {needed}: an array for each recording, "
            "with a row for each sample and a column for each hidden state."
        )
    return [series_of(network, *pair) for pair in zip(records, guesses, strict=True)]


def _longest_lag(system: System, dt: float) -> float:
    """Return how far back the learnable readings reach, in time units."""
    readings = {tap.reading for tap in system.taps if tap.reading.parameters}
    lags = [reading.quadrature(system.delays_of(reading), dt).lags.max() for reading in readings]
    return float(np.max(lags, initial=0.0))
