"""A delayed network as a Kleinfeld network: Tokuda, Tokunaga and Aihara (2003), Appendix C.

Each middle unit's drive, ``y = hidden @ taps + bias``, becomes a hidden unit. It is linear in the
past of ``x``, so its rate is the same sum over the past of ``x' = readout @ G(y)``. Without a leak
nothing is approximated: the biases survive in the history of ``y``.
"""

import dataclasses
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import BareNetwork
from tauflow.engine.taps import Source
from tauflow.errors import TauflowError
from tauflow.models.delay_network import DelayNetwork
from tauflow.models.free_run import free_run
from tauflow.models.kleinfeld import KleinfeldNetwork
from tauflow.models.perceptron import Perceptron


def to_kleinfeld(network: DelayNetwork) -> KleinfeldNetwork:
    """Return the Kleinfeld network that follows the same trajectory.

    Its visible units are the channels, and it has a hidden unit for each middle unit. Start it
    from `kleinfeld_history`. Under Euler steps of one sample the trajectories agree to rounding.

    Examples
    --------
    >>> to_kleinfeld(DelayNetwork(delays=[17.0], width=5)).units
    6
    """
    _check(network)
    channels, (readout, hidden, *_) = network.channels, network.layers
    converted = KleinfeldNetwork(channels + network.width, network.delays, visible=channels)
    converted.weights[:] = 0.0
    synapses, through = converted.synapses, hidden.reshape(network.width, -1, channels) @ readout
    synapses.instant[:channels, channels:] = readout
    synapses.instant[channels:, channels:] = through[:, 0]
    synapses.delayed[channels:, :, channels:] = through[:, 1:]
    return converted


def kleinfeld_history(
    network: DelayNetwork, history: Any, dt: float = 1.0, method: str = "rk4"
) -> Floats:
    """Return the history from which ``to_kleinfeld(network)`` continues the network's run.

    The conversion holds once the delayed ``x`` obeys the equation, which an arbitrary history does
    not. So the network itself takes the first steps, for the length of its longest delay. The
    arguments are those of `free_run`.

    Returns
    -------
    ndarray, shape (rows, channels + width)
        Every unit, over the first ``rows`` samples that follow ``history``.

    Examples
    --------
    >>> network = DelayNetwork(delays=[1.7], width=5)
    >>> start = kleinfeld_history(network, np.ones(18), 0.1, "euler")
    >>> converted = free_run(to_kleinfeld(network), start, 100, 0.1, "euler")
    >>> original = free_run(network, np.ones(18), len(start) + 100, 0.1, "euler")
    >>> np.allclose(converted[:, 0], original[-100:], rtol=0, atol=1e-12)
    True
    """
    _check(network)
    system, layers = network.system, network.layers
    taps = system.dynamics.taps
    drive = Perceptron(len(taps), outputs=network.width, width=0, seen=0, linear=True)
    states = tuple((Source.STATE, channel) for channel in range(network.channels))
    drives = tuple((Source.SIGNAL, unit) for unit in range(network.width))
    system = dataclasses.replace(
        system,
        weights=system.weights + drive.size,
        emitters=(drive.part(taps, system.weights),),
        observed=states + drives,
    )
    weights = np.concatenate([network.weights, layers.hidden.ravel(), layers.bias])
    rows = Stepper(network.system, Scheme(dt, method), 1).depth + 1
    return free_run(BareNetwork(system, weights), history, rows, dt, method)


def _check(network: DelayNetwork) -> None:
    if not isinstance(network, DelayNetwork):
        raise TauflowError(f"Only a DelayNetwork can be converted, not a {type(network).__name__}.")
    if network.inputs:
        raise TauflowError(
            "A network with inputs has no Kleinfeld form: its hidden units would be driven by the "
            "inputs' derivatives. Train a KleinfeldNetwork with inputs= instead."
        )
