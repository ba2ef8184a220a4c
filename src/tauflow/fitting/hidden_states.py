"""A first estimate of the states that the data do not give."""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.stepper import Stepper
from tauflow.training.samples import Samples


def washed_in(
    stepper: Stepper, weights: Floats, samples: Samples, hidden: Ints, rest: Floats
) -> Samples:
    """Run the hidden states from ``rest``, while the others follow the data.

    ``stepper`` takes one step, and observes every state. A state that runs away starts again.
    """
    if not len(hidden):
        return samples
    series, ends = samples.series.copy(), samples.ends
    series[:, hidden], lengths = rest[hidden], samples.position[ends]
    limit = 1e6 * max(np.abs(rest).max(), np.abs(samples.states).max())
    for position in range(stepper.depth, lengths.max()):
        rows = (ends - lengths)[lengths > position] + position
        states = stepper.run(weights, series, rows)[0, hidden].T
        series[rows[:, None] + 1, hidden] = np.where(np.abs(states) < limit, states, rest[hidden])
    return replace(samples, states=series[:, : len(rest)])
