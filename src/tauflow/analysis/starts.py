"""Where a run for Lyapunov exponents starts: its history, its inputs and its first step."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tauflow.analysis.subject import Subject
from tauflow.analysis.tangent_flow import TRAJECTORIES, Drive
from tauflow.arrays import Floats, Ints
from tauflow.engine.adaptive.plan import longest_delay
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.errors import DataError
from tauflow.models import given

DEFAULT_EXPONENTS = 4

OnGrid = Floats | Callable[[float], Floats]
"""Rows that are one step apart, or a function of time."""


def history_and_inputs(subject: Subject, history: Any, inputs: Any) -> tuple[OnGrid, OnGrid]:
    """Return the history and the inputs, in the network's units."""
    states, count, recent = subject.states, len(subject.input_names), subject.recent
    if history is None and recent is not None:
        history = recent[:, :states]
    history = subject.history(history)
    if inputs is None and count and recent is not None:
        inputs = recent[:, states:]
    given.check_inputs(subject.network, inputs)
    inputs = given.in_order(inputs, subject.input_names, {}, "inputs") if count else ()
    return (
        subject.inward(_on_grid(history, states, "history", subject.scheme)),
        subject.inward(_on_grid(inputs, count, "inputs", subject.scheme), states),
    )


def natural_step(subject: Subject, history: Any, levels: Floats) -> float:
    """Return a step that resolves the model's motion from a history, in the user's unit."""
    if subject.scheme:
        return subject.unit * subject.scheme.dt
    start = history_and_inputs(subject, history, levels if len(levels) else None)
    return first_step(subject.network, *start, DEFAULT_EXPONENTS)


def _on_grid(value: Any, channels: int, what: str, scheme: Scheme | None) -> OnGrid:
    if given.is_pair(value):
        raise DataError(f"Give {what} as evenly spaced samples, without times, and pass their dt.")
    if callable(value):
        return given.checked_function(value, channels, what)
    if np.size(value) <= channels:
        return given.as_row(value, channels, what)[None]
    if scheme is None:
        raise DataError(f"{what} has more than {channels} values. If they are samples, pass dt.")
    return given.as_rows(value, channels, what)


def latest_rows(past: OnGrid, depth: int, dt: float) -> Floats:
    """Return ``depth + 1`` rows of a history. A short one was steady before."""
    ages = np.arange(-depth, 1)
    if callable(past):
        return np.array([past(time) for time in (ages * dt).tolist()])
    return past[np.maximum(len(past) - 1 + ages, 0)]


def drive_of(network: Network, inputs: OnGrid, dt: float) -> Drive:
    """Return the inputs by sample number, with the time as the last if the network reads it."""
    timed = given.uses_time(network)

    def drive(samples: Ints) -> Floats:
        samples = samples[None]
        if callable(inputs):
            values = np.array([[inputs(time) for time in (samples[0] * dt).tolist()]])
        else:
            if len(inputs) > 1:  # Each trajectory starts at another place in the record.
                samples = samples + np.arange(TRAJECTORIES)[:, None] * len(inputs) // TRAJECTORIES
            values = inputs[samples % len(inputs)]
        return np.dstack([values, samples * dt]) if timed else values

    return drive


def first_step(network: Network, past: OnGrid, inputs: OnGrid, n: int) -> float:
    """Guess a step from the field's fastest rate at the start, and from the longest delay."""
    system = replace(network.system, observed=None)
    reach = longest_delay(network)
    # Each further exponent belongs to a mode with half a wave more within the delay.
    dt = reach / (3 * n + 4) or 1.0
    stepper = Stepper(system, Scheme(dt, "euler"), 1)
    history = latest_rows(past, stepper.depth, dt)
    driven = drive_of(network, inputs, dt)(np.arange(-stepper.depth, 2))[0]
    series = np.c_[np.vstack([history, history[-1]]), driven]
    linearisation = stepper.linearise(network.weights, series, np.array([stepper.depth]))
    slopes = linearisation.by_history[..., 0]
    belongs = stepper.load_columns[:, None] == np.arange(system.states)
    slopes -= (belongs & (stepper.load_times[:, None] == 0)).T
    sizes = np.nan_to_num(np.abs(slopes), posinf=0.0) @ belongs / dt
    rate = np.abs(np.linalg.eigvals(sizes)).max()
    return float(min(dt if reach else math.inf, 0.5 / rate) if rate else dt)
