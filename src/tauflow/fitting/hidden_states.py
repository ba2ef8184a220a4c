"""A first estimate of the states that the data do not give."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.stepper import Stepper
from tauflow.models.free_run import RUNAWAY
from tauflow.training.samples import Samples


def washed_in(
    stepper: Stepper, weights: Floats, samples: Samples, hidden: Ints, rest: Floats
) -> Samples:
    """Run the hidden states from ``rest``, while the others follow the data.

    ``stepper`` takes one step, and observes every state. A state that runs away starts again.
    """
    if not len(hidden):
        return samples
    series, resting = samples.series.copy(), rest[hidden]
    series[:, hidden] = resting
    limit = RUNAWAY * max(np.abs(series).max(), 1.0)
    for rows in _in_step(samples, stepper.depth):
        states = stepper.run(weights, series, rows)[0, hidden].T
        series[rows[:, None] + 1, hidden] = np.where(np.abs(states) < limit, states, resting)
    return replace(samples, states=series[:, : len(rest)])


def washed_slopes(stepper: Stepper, weights: Floats, samples: Samples, hidden: Ints) -> Floats:
    """Differentiate a washed-in series by the weights; shape ``(rows, columns, weights)``."""
    slopes = np.zeros((*samples.series.shape, len(weights)))
    starts = np.arange(stepper.depth, len(samples) - 1)
    _, by_weight, by_history = stepper.linearise(weights, samples.series, starts)
    loads = np.isin(stepper.load_columns, hidden)
    times, columns = stepper.load_times[loads], stepper.load_columns[loads]
    carried = by_history[hidden][:, loads].transpose(2, 0, 1).copy()
    slopes[starts[:, None] + 1, hidden] = by_weight[hidden].transpose(2, 0, 1)
    slopes[samples.position <= stepper.depth] = 0.0
    for rows in _in_step(samples, stepper.depth):
        earlier = slopes[rows[:, None] + times, columns]
        slopes[rows[:, None] + 1, hidden] += carried[rows - stepper.depth] @ earlier
    return slopes


def _in_step(samples: Samples, first: int) -> Iterator[Ints]:
    """Walk through all the recordings at once, yielding the rows that have a next one."""
    ends = samples.ends
    lengths = samples.position[ends]
    for position in range(first, lengths.max()):
        yield (ends - lengths)[lengths > position] + position
