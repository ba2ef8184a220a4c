"""The nonlinear prediction error of Tokuda, Tokunaga and Aihara (2003), Eq. 16."""

from typing import Any

import numpy as np

from tauflow.checks import as_count
from tauflow.data.checks import MAX_ROWS, as_columns
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.engine.system import Network
from tauflow.errors import DataError, DivergenceError
from tauflow.models.free_run import why_diverged
from tauflow.models.given import system_of
from tauflow.training.windows import cut_windows, even_records, series_of

_MAX_VALUES = 10_000_000  # Computed at most; longer records use every second origin, or fewer.


def prediction_error(
    network: Network,
    data: Any,
    steps: int,
    dt: float | None = None,
    method: str = "rk4",
    *,
    substeps: int = 1,
    inputs: Any = None,
    history: Any = None,
) -> float:
    """Return the RMS error of predictions ``steps`` samples ahead, in standard deviations.

    ::

        NPE = sqrt(mean((y(t + steps) - x(t + steps))**2) / var(y))

    The network starts from every sample that has a whole history. With several channels, the
    ratios under the root are averaged.

    Parameters
    ----------
    network, steps, method, substeps
        As for `free_run`.
    data, dt, inputs
        As for `tauflow.fit`.
    history : array of shape (n, states), or a list of these, optional
        The states to start from, if not the data: a noisy copy, or one with the hidden states too.

    Examples
    --------
    >>> from tauflow import systems
    >>> truth = systems.mackey_glass()
    >>> prediction_error(truth, truth.generate(300), steps=84) < 1e-3
    True
    """
    records = even_records(data, dt, inputs)
    system = system_of(network)
    if history is None and len(Observation.of(system).hidden):
        raise DataError("The network has hidden states. Pass every state's values as history.")
    several = isinstance(history, list) and any(map(np.ndim, history[:1]))
    histories = history if several else [history]
    if history is not None and len(histories) != len(records):
        raise DataError(f"There are {len(records)} recordings, but {len(histories)} histories.")
    series = []
    for i, record in enumerate(records):
        series.append(series_of(network, record))
        if history is not None:
            states = as_columns(histories[i], "history", len(record))
            if states.shape[1] != (count := system.states):
                raise DataError(f"history has {states.shape[1]} columns, but needs {count}.")
            series[-1][:, :count] = states

    steps = as_count(steps, "steps", 1, min(MAX_ROWS, max(map(len, records))))
    stepper = Stepper(system, Scheme(records[0].dt, method, substeps), steps)
    measured = [record.signals for record in records]
    stride = 1 + steps * sum(part.size for part in measured) // _MAX_VALUES
    joined, starts, targets = cut_windows(stepper, series, measured, stride=stride)
    known = ~np.isnan(targets[-1])
    if not known.any(axis=1).all():
        raise DataError(f"No origin has both a history and a sample {steps} steps on. Use fewer.")
    variance = np.nanvar(np.concatenate(measured), axis=0)
    if not variance.all():
        raise DataError("A channel is constant, so it has no spread to compare errors with.")
    errors = np.where(known, stepper.run(network.weights, joined, starts)[-1] - targets[-1], 0.0)
    if not (bounded := np.abs(errors) < 1e100).all():
        raise DivergenceError(
            f"{(~bounded).any(axis=0).sum()} of {len(starts)} predictions diverged within {steps} "
            f"steps. {why_diverged(network)}"
        )
    return float(np.sqrt(np.mean((errors**2).sum(axis=1) / known.sum(axis=1) / variance)))
