"""Simulate any network: an equation to a tolerance, a map on its grid."""

import math
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import check_run
from tauflow.data.checks import MAX_ROWS
from tauflow.engine.adaptive import curves
from tauflow.engine.adaptive.curves import Curve
from tauflow.engine.adaptive.dormand_prince import sample
from tauflow.engine.adaptive.integration import Accuracy, ShortHistoryError, integrate
from tauflow.engine.adaptive.plan import DRIVE, PAST, PlanBuilder
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.engine.taps import Source
from tauflow.errors import DataError, TauflowError
from tauflow.models import given
from tauflow.models.free_run import free_run
from tauflow.models.given import Given, Sampled

_MAX_EXTENSIONS = 60  # Times that a function's history is doubled to meet a varying delay.
_MOST_PANELS = 400  # Of quadrature across a delay kernel. A tighter rtol takes more, up to this.
_ON_GRID = 1e-6  # Steps by which a time may miss a map's sample.


def simulate(
    network: Network,
    history: Any,
    times: Any,
    *,
    inputs: Any = None,
    dt: float | None = None,
    start: Any = None,
    jumps: Any = (),
    rtol: float = 1e-8,
    atol: float | None = None,
    max_step: float = math.inf,
    max_steps: int = 20_000_000,
) -> Floats:
    """Integrate from time 0, with steps that follow the tolerance and not the output times.

    Parameters
    ----------
    network : Equations, DelayNetwork or another network
        A map steps on its grid, which ``times`` must lie on. A fitted model has `Model.simulate`.
    history : number, array of shape (states,), function of time, or (times, values)
        The states up to time 0. Samples end at time 0, and are joined by a cubic spline.
    times : array of shape (n,)
        Where to report the states, in time units.
    inputs : number, array of shape (inputs,), function of time, or (times, values), optional
        Samples are held or interpolated as the model says, and stay level beyond both ends. An
        array with ``n`` rows holds samples at ``times``.
    dt : float, optional
        With this, ``history`` may be an array of samples, this far apart. It is also a map's step.
    start : number or array of shape (states,), optional
        The states at time 0, if they jump there from the end of the history.
    jumps : array, optional
        Further times at which the rate is known to jump.
    rtol, atol : float
        Each step's error in a state ``x`` stays within ``atol + rtol * |x|``. By default ``atol``
        is ``1e-6 * rtol`` times the largest ``|x|`` so far, so that units do not matter. If a
        state grows back from below that, as a population does, troughs keep to ``rtol`` alone.
    max_step : float
        Set this below the length of a smooth pulse that the steps might pass over.
    max_steps : int

    Returns
    -------
    ndarray, shape (n, states)

    Raises
    ------
    DivergenceError, StiffnessError
        With the time at which the solution blew up, or the steps became too short.

    Examples
    --------
    >>> from tauflow import DelayNetwork
    >>> simulate(DelayNetwork(delays=[2.0]), history=0.5, times=[0, 1, 10]).shape
    (3, 1)
    """
    system, accuracy = given.system_of(network), Accuracy(rtol, atol, max_step, max_steps)
    times = as_times(times)
    check_run(len(times), system.states)
    order = np.argsort(times, kind="stable")
    past = as_history(history, system.states, dt)
    first = _first_state(past) if start is None else given.as_row(start, system.states, "start")
    driven = as_inputs(network, inputs, times)
    if system.discrete:
        return _iterate(network, past, first, driven, times, Scheme(1.0 if dt is None else dt).dt)
    switches = getattr(network, "switching_times", ())
    jumps = np.r_[given.as_row(jumps, np.size(jumps), "jumps"), switches]
    builder = PlanBuilder(system, network.weights, panels=round(min(rtol**-0.25, _MOST_PANELS)))

    extra = 0.0
    for attempt in range(_MAX_EXTENSIONS + 1):
        before = _history_curve(past, max(builder.reach(PAST), extra, -times.min()), rtol)
        span = -max(builder.reach(DRIVE), extra), max(times.max(), 0.0)
        drive = _drive_curve(network, driven, span, rtol)
        try:
            found = integrate(builder, before, first, drive, times[order], jumps, accuracy)
            break
        except ShortHistoryError as error:
            sampled = isinstance(past, Sampled) and error.asked < before.earliest
            if sampled or attempt == _MAX_EXTENSIONS:
                raise
            extra = max(-error.asked, 2 * extra)
    states = np.empty_like(found)
    states[order] = found
    return states


def _iterate(
    network: Network, past: Given, first: Floats, inputs: Given, times: Floats, dt: float
) -> Floats:
    """Simulate a map."""
    steps = np.rint(times / dt)
    if (between := np.abs(times / dt - steps) > _ON_GRID).any():
        raise TauflowError(
            f"A map has no values between its samples, but a time lies {times[between][0] / dt:g} "
            "steps from the start. Ask for whole steps."
        )
    if (most := np.abs(steps).max()) > MAX_ROWS:
        raise TauflowError(f"The times span {most:g} steps, over the limit of {MAX_ROWS:,}.")
    depth = max(Stepper(network.system, Scheme(dt), 1).depth, -int(steps.min()))
    grid = dt * np.arange(-depth, max(steps.max(), 1) + 1)
    before = _history_curve(past, max(depth, 1) * dt, 1e-12)
    if grid[0] < before.earliest - _ON_GRID * dt:
        raise ShortHistoryError(0.0, grid[0])
    history = np.empty((depth + 1, len(first)))
    sample(before, np.maximum(grid[: depth + 1], before.earliest), history)
    history[-1] = first
    driven = _sampled_inputs(network, inputs, grid, dt) if network.system.inputs else None
    run = free_run(network, history, len(grid) - len(history), dt, inputs=driven, all_states=True)
    return np.vstack([history, run])[depth + steps.astype(int)]


def _sampled_inputs(network: Network, inputs: Given, grid: Floats, dt: float) -> Floats:
    if callable(inputs):
        return np.array([inputs(time) for time in grid.tolist()])
    if not isinstance(inputs, Sampled):
        return np.tile(inputs, (len(grid), 1))
    latest = np.searchsorted(inputs.times, grid + _ON_GRID * dt) - 1
    values = inputs.values[np.maximum(latest, 0)]
    for channel in interpolated_inputs(network):
        values[:, channel] = np.interp(grid, inputs.times, inputs.values[:, channel])
    return values


def as_times(times: Any) -> Floats:
    if times is None:
        raise DataError("Say when to report the states, as with times=np.arange(100.0).")
    return given.as_rows(np.atleast_1d(times), 1, "times")[:, 0]


def as_history(history: Any, states: int, dt: float | None) -> Given:
    """Check a history. With ``dt``, it may be a plain array of samples."""
    if dt is not None and not given.is_pair(history) and np.size(history) > states:
        values = given.as_rows(history, states, "history")
        return Sampled(Scheme(dt).dt * np.arange(1.0 - len(values), 1), values)
    past = given.as_given(history, states, "history")
    if isinstance(past, Sampled) and abs(past.times[-1]) > 1e-9 * abs(past.times[0]):
        raise DataError(
            f"The history's times end at {past.times[-1]:g}, but must end at 0, where the "
            "simulation starts. Subtract the last time from them."
        )
    return past


def as_inputs(network: Network, inputs: Any, times: Floats) -> Given:
    given.check_inputs(network, inputs)
    if not (count := given.input_count(network)):
        return np.empty(0)
    if not given.is_pair(inputs) and np.size(inputs) > count:
        inputs = (times, inputs)
    return given.as_given(inputs, count, "inputs")


def _first_state(past: Given) -> Floats:
    if callable(past):
        return past(0.0)
    return past.values[-1] if isinstance(past, Sampled) else past


def _history_curve(past: Given, reach: float, rtol: float) -> Curve:
    if callable(past):
        return curves.approximate(past, -reach, 0.0, rtol)
    return curves.spline(*past) if isinstance(past, Sampled) else curves.constant(past)


def interpolated_inputs(network: Network) -> list[int]:
    """List the inputs that are joined linearly between their samples."""
    linear = {tap.channel for tap in network.system.taps if tap.source is Source.INPUT}
    return sorted(linear - {given.input_count(network)})


def _drive_curve(network: Network, inputs: Given, span: tuple[float, float], rtol: float) -> Curve:
    if callable(inputs):
        curve = curves.approximate(inputs, *span, rtol)
    elif isinstance(inputs, Sampled):
        curve = curves.held_and_linear(*inputs, interpolated_inputs(network))
    else:
        curve = curves.constant(inputs)
    return curves.with_clock(curve) if given.uses_time(network) else curve
