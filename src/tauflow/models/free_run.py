"""Run any network forward from a history or from rest, with a fixed step."""

from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count, check_run
from tauflow.data.checks import MAX_ROWS, as_columns
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.errors import DataError, DivergenceError
from tauflow.models.given import as_row, system_of

RUNAWAY = 1e6
"""A state has run away at this multiple of the largest given value, or of 1 if that is more."""

_STRETCH = 1024  # Steps taken at once, so that the working memory stays small.


def why_diverged(network: Network) -> str:
    if network.system.discrete:
        return "The network is unstable here. Try smaller inputs, or another history."
    return "Either the network is unstable, or it needs more substeps."


def free_run(
    network: Network,
    history: Any,
    steps: int,
    dt: float = 1.0,
    method: str = "rk4",
    *,
    substeps: int = 1,
    inputs: Any = None,
    all_states: bool = False,
) -> Floats:
    """Continue a history by ``steps`` samples.

    Parameters
    ----------
    network : DelayNetwork or another model
    history : array of shape (n,) or (n, states)
        Every state, the hidden ones too, for at least the longest delay.
    steps : int
    dt : float
        The time between samples.
    method : {"rk4", "euler"}
    substeps : int
        Steps for each sample.
    inputs : array of shape (n + steps,) or (n + steps, inputs), optional
    all_states : bool
        Whether to return every state, or only what is measured.

    Returns
    -------
    ndarray, shape (steps, channels), or (steps,) for a 1-D history and one channel

    Raises
    ------
    DivergenceError
        If a state passes a million times the largest of 1, the history and the inputs.

    Examples
    --------
    >>> from tauflow import DelayNetwork
    >>> free_run(DelayNetwork(delays=[2.0]), np.ones(30), steps=100, dt=0.1).shape
    (100,)
    """
    system, past = system_of(network), as_columns(history, "history")
    states, rows = system.states, len(past) + as_count(steps, "steps", 1, MAX_ROWS)
    check_run(rows, states)
    driven = np.empty((rows, 0)) if inputs is None else as_columns(inputs, "inputs", rows)
    if (past.shape[1], driven.shape[1]) != (states, system.inputs):
        raise DataError(
            f"There are {past.shape[1]} columns of history and {driven.shape[1]} of inputs, but "
            f"the network has {states} states (hidden ones included) and {system.inputs} inputs."
        )
    observation, stretch = Observation.of(system), min(steps, _STRETCH)
    stepper = Stepper(observation.with_states(), Scheme(dt, method, substeps), stretch)
    if len(past) <= stepper.depth:
        raise DataError(
            f"history has {len(past)} samples, but the longest delay needs {stepper.depth + 1} at "
            f"dt={dt:g}. Pass a longer history."
        )
    series = np.zeros((rows + stretch, states + system.inputs))
    series[: len(past), :states], series[:rows, states:] = past, driven
    given = np.abs(series[len(past) - 1 - stepper.depth :]).max()
    if np.isnan(given):
        raise DataError(
            f"The last {stepper.depth + 1} samples of the history, or the inputs from there on, "
            "have missing values. Fill them first."
        )
    results = []
    for first in range(len(past), rows, stretch):
        values = stepper.run(network.weights, series, np.array([first - 1]))[: rows - first, :, 0]
        if not (bounded := np.abs(values[:, :states]) <= RUNAWAY * max(given, 1.0)).all():
            raise DivergenceError(
                f"The run diverged at step {first - len(past) + bounded.all(axis=1).argmin() + 1} "
                f"of {steps}. {why_diverged(network)}"
            )
        series[first : first + len(values), :states] = values[:, :states]
        results.append((values[:, :states] if all_states else values[:, states:]).copy())
    result = np.concatenate(results)
    return result[:, 0] if np.ndim(history) == result.shape[1] == 1 else result


def respond(network: Network, inputs: Any, dt: float = 1.0, *, before: Any = 0.0) -> Floats:
    """Run a network from rest: every state is zero until the first input arrives.

    Parameters
    ----------
    network : any model with inputs
    inputs : array of shape (n,) or (n, inputs)
    dt : float
        The time between samples.
    before : float or array of shape (inputs,)
        The inputs before the first sample.

    Returns
    -------
    ndarray, shape (n, channels), or (n,) for one channel

    Raises
    ------
    DivergenceError
        If the network is unstable under these inputs.

    Examples
    --------
    >>> from tauflow import PoleZero
    >>> respond(PoleZero(poles=[0.5]), [1, 0, 0])
    array([1.  , 0.5 , 0.25])
    """
    system, given = system_of(network), as_columns(inputs, "inputs")
    rest = Stepper(system, Scheme(dt), 1).depth + 1
    earlier = np.tile(as_row(before, given.shape[1], "before"), (rest, 1))
    history = np.zeros((rest, system.states))
    outputs = free_run(network, history, len(given), dt, inputs=np.vstack([earlier, given]))
    return outputs[:, 0] if outputs.shape[1] == 1 else outputs
