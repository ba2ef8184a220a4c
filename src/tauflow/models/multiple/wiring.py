"""What the multiple models share: taps on recent samples, and running from rest."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.data.checks import as_columns
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.engine.taps import SamplesBack, Source, Tap
from tauflow.errors import TauflowError
from tauflow.models.free_run import free_run
from tauflow.models.given import as_row, system_of


def recent(source: Source, channels: Iterable[int], samples: int) -> tuple[Tap, ...]:
    """Tap the latest samples of some channels: by age, newest first, and then by channel."""
    return tuple(Tap(source, i, SamplesBack(age)) for age in range(samples) for i in channels)


def signals(channels: Iterable[int]) -> tuple[tuple[Source, int], ...]:
    """List some signals, as `System.observed` does."""
    return tuple((Source.SIGNAL, channel) for channel in channels)


def as_finite(values: Any, name: str, kind: type = float) -> Any:
    """Return one number or several as a 1-D array."""
    try:
        numbers: Any = np.array(values, dtype=kind, ndmin=1)
    except (TypeError, ValueError):
        numbers = np.array(np.nan)
    if numbers.ndim != 1 or not np.isfinite(numbers).all():
        raise TauflowError(f"{name} must be a flat list of finite numbers, not {values!r:.80}.")
    return numbers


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
