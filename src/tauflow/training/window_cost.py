"""The windowed cost of Tokuda, Tokunaga and Aihara (2003), Eq. 12."""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count, as_weights
from tauflow.data.record import as_records, on_grid
from tauflow.engine.program import Scheme
from tauflow.engine.simd.packs import LANES
from tauflow.engine.squared_error import SquaredError
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.engine.taps import STENCIL
from tauflow.errors import DataError, TauflowError
from tauflow.threads import thread_map
from tauflow.training.optimisers import Quadratic
from tauflow.training.windows import cut_windows

MAX_WINDOW = 1_000_000
_JACOBIAN_ENTRIES = 500_000  # Handled at once, so that memory does not grow with the record.


class WindowCost:
    """The squared error of a network that is restarted from the data every ``window`` samples.

    ::

        E = dt / 2 * sum over windows and their samples of |x(t) - y(t)|**2

    The first window starts at the first sample with a whole history, and the last may be short.
    A missing value adds nothing, and a window whose history has one is left out. Every derivative
    is exact for the discrete steps. A run that diverges has an infinite or NaN cost.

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
        Whether the parameters are the weights followed by the delays (and dead times), or the
        weights alone. The cost is infinite where a delay is below 0 or above ``max_delay``.
    max_delay : float, optional
        By default a quarter more than the longest delay, plus one sample.

    Attributes
    ----------
    parameters : ndarray
        The network's own, as a starting point.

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
    ) -> None:
        records = [on_grid(record) for record in as_records(data, dt=dt, inputs=inputs)]
        self.network, self.learn_delays = network, learn_delays
        self.scheme = Scheme(records[0].dt, method, substeps)
        self._system = system = network.system
        if not all(math.isclose(record.dt, self.scheme.dt, rel_tol=1e-3) for record in records):
            raise DataError("The recordings differ in their steps. Make a cost for each.")
        found = records[0].signals.shape[1], records[0].inputs.shape[1]
        if found != (system.states, system.inputs):
            raise DataError(
                f"The data have {found[0]} channels and {found[1]} inputs, but the network has "
                f"{system.states} and {system.inputs}. Set its channels= and inputs= to match."
            )
        steps = min(as_count(window, "window", 1, MAX_WINDOW), max(map(len, records)))
        self._stepper = widest = Stepper(system, self.scheme, steps, learn_delays=learn_delays)
        self.parameters = np.concatenate([network.weights, system.delays if learn_delays else []])
        self._max_delay, depth = 0.0, None
        if learn_delays:
            longest = max(system.delays, default=0.0)
            self._max_delay = 1.25 * longest + self.scheme.dt if max_delay is None else max_delay
            if not longest <= self._max_delay:
                raise TauflowError(f"max_delay={max_delay} is below the delay {longest:g}.")
            widest = self._stepper_at((self._max_delay,) * len(system.delays))
            depth = widest.depth + STENCIL // 2
        self.windows = cut_windows(
            self._stepper,
            [np.hstack([record.signals, record.inputs]) for record in records],
            [record.signals for record in records],
            depth=depth,
        )
        self._error_at = functools.lru_cache(maxsize=2)(self._make_error)

    def _stepper_at(self, delays: tuple[float, ...]) -> Stepper:
        system = dataclasses.replace(self._system, delays=delays)
        return Stepper(system, self.scheme, self._stepper.steps, learn_delays=True)

    def _make_error(self, delays: tuple[float, ...]) -> SquaredError | None:
        if not all(0 <= delay <= self._max_delay for delay in delays):
            return None
        return SquaredError(self._stepper_at(delays) if delays else self._stepper, *self.windows)

    def _split(self, parameters: Floats) -> tuple[Floats, SquaredError | None]:
        if not self.learn_delays:
            return parameters, self._error_at(())
        parameters, count = as_weights(parameters, len(self.parameters)), self._system.weights
        return parameters[:count], self._error_at(tuple(parameters[count:].tolist()))

    def value(self, parameters: Floats) -> float:
        """Return the cost alone."""
        weights, error = self._split(parameters)
        if error is None:
            return math.inf
        series, starts, targets = self.windows
        residuals = _residuals(error.stepper.run(weights, series, starts), targets)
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
        weights, error = self._split(parameters)
        if error is None:
            return math.inf, np.zeros(len(self.parameters))
        value, gradient = error.value_and_gradient(weights)
        gradient *= self.scheme.dt
        return value * self.scheme.dt, gradient

    def linearise(self, parameters: Floats) -> Quadratic:
        """Return the cost, its gradient and the Gauss-Newton matrix, by forward sensitivities."""
        weights, error = self._split(parameters)
        count, (series, starts, targets) = len(self.parameters), self.windows
        if error is None:
            return Quadratic(math.inf, np.zeros(count), np.eye(count))
        size = LANES * math.ceil(_JACOBIAN_ENTRIES / (targets[..., 0].size * count * LANES))

        def sums(first: int) -> tuple[Floats, Floats, Floats]:
            wanted = targets[..., first : first + size]
            values, tangents = error.stepper.sensitivities(
                weights, series, starts[first : first + size]
            )
            jacobian, residuals = tangents.reshape(count, -1), _residuals(values, wanted)
            jacobian[:, np.isnan(wanted).ravel()] = 0.0
            with np.errstate(over="ignore", invalid="ignore"):
                return residuals @ residuals / 2, jacobian @ residuals, jacobian @ jacobian.T

        parts = thread_map(sums, range(0, len(starts), size))
        value, gradient, curvature = (
            self.scheme.dt * np.sum(terms, axis=0) for terms in zip(*parts, strict=True)
        )
        return Quadratic(float(value), gradient, curvature)


def _residuals(values: Floats, targets: Floats) -> Floats:
    return np.where(np.isnan(targets), 0.0, values - targets).ravel()
