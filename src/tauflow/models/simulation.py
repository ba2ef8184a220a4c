"""Simulate any continuous network to a tolerance."""

import math
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.adaptive import curves
from tauflow.engine.adaptive.curves import Curve
from tauflow.engine.adaptive.integration import Accuracy, ShortHistoryError, integrate
from tauflow.engine.adaptive.plan import DRIVE, PAST, PlanBuilder
from tauflow.engine.program import Scheme
from tauflow.engine.system import Network
from tauflow.engine.taps import Source
from tauflow.errors import DataError, TauflowError
from tauflow.models import given
from tauflow.models.given import Given, Samples

_MAX_EXTENSIONS = 60  # Times that a function's history is doubled to meet a varying delay.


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
    network : Equations, DelayNetwork or another continuous model
    history : number, array of shape (states,), function of time, or (times, values)
        The states up to time 0. Samples end at time 0, and are joined by a cubic spline.
    times : array of shape (n,)
        Where to report the states, in time units.
    inputs : number, array of shape (inputs,), function of time, or (times, values), optional
        Samples are held or interpolated as the model says, and stay level beyond both ends. An
        array with ``n`` rows holds samples at ``times``.
    dt : float, optional
        With this, ``history`` is an array of samples, this far apart.
    start : number or array of shape (states,), optional
        The states at time 0, if they jump there from the end of the history.
    jumps : array, optional
        Further times at which the rate is known to jump.
    rtol, atol : float
        Each step's error in a state ``x`` stays within ``atol + rtol * |x|``. By default ``atol``
        is ``1e-6 * rtol`` times the largest ``|x|`` so far, so that units do not matter.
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
    system, accuracy = network.system, Accuracy(rtol, atol, max_step, max_steps)
    if system.discrete:
        raise TauflowError("A model in discrete time has no values between samples. Use free_run.")
    times = given.as_samples(np.atleast_1d(times), 1, "times")[:, 0]
    order = np.argsort(times, kind="stable")
    past = _as_history(history, system.states, dt)
    first = _first_state(past) if start is None else given.as_row(start, system.states, "start")
    driven = _as_inputs(network, inputs, times)
    jumps = given.as_row(jumps, np.size(jumps), "jumps")
    builder = PlanBuilder(system, network.weights, panels=round(min(rtol**-0.25, 400)))

    extra = 0.0
    for attempt in range(_MAX_EXTENSIONS + 1):
        before = _history_curve(past, max(builder.reach(PAST), extra, -times.min()), rtol)
        span = -max(builder.reach(DRIVE), extra), max(times.max(), 0.0)
        drive = _drive_curve(network, driven, span, rtol)
        try:
            found = integrate(builder, before, first, drive, times[order], jumps, accuracy)
            break
        except ShortHistoryError as error:
            sampled = isinstance(past, Samples) and error.asked < before.earliest
            if sampled or attempt == _MAX_EXTENSIONS:
                raise
            extra = max(-error.asked, 2 * extra)
    states = np.empty_like(found)
    states[order] = found
    return states


def _as_history(history: Any, states: int, dt: float | None) -> Given:
    if dt is not None:
        values = given.as_samples(history, states, "history")
        return Samples(Scheme(dt).dt * np.arange(1.0 - len(values), 1), values)
    past = given.as_given(history, states, "history")
    if isinstance(past, Samples) and abs(past.times[-1]) > 1e-9 * abs(past.times[0]):
        raise DataError(
            f"The history's times end at {past.times[-1]:g}, but must end at 0, where the "
            "simulation starts. Subtract the last time from them."
        )
    return past


def _as_inputs(network: Network, inputs: Any, times: Floats) -> Given:
    given.check_inputs(network, inputs)
    if not (count := given.input_count(network)):
        return np.empty(0)
    if not given.is_pair(inputs) and np.size(inputs) > count:
        inputs = (times, inputs)
    return given.as_given(inputs, count, "inputs")


def _first_state(past: Given) -> Floats:
    if callable(past):
        return past(0.0)
    return past.values[-1] if isinstance(past, Samples) else past


def _history_curve(past: Given, reach: float, rtol: float) -> Curve:
    if callable(past):
        return curves.approximate(past, -reach, 0.0, rtol)
    return curves.spline(*past) if isinstance(past, Samples) else curves.constant(past)


def _drive_curve(network: Network, inputs: Given, span: tuple[float, float], rtol: float) -> Curve:
    if callable(inputs):
        curve = curves.approximate(inputs, *span, rtol)
    elif isinstance(inputs, Samples):
        taps = (
            tap for part in (network.system.dynamics, *network.system.emitters) for tap in part.taps
        )
        linear = {tap.channel for tap in taps if tap.source is Source.INPUT}
        curve = curves.held_and_linear(*inputs, sorted(linear - {given.input_count(network)}))
    else:
        curve = curves.constant(inputs)
    return curves.with_clock(curve) if given.uses_time(network) else curve
