"""How much a fitted network's step response is in doubt."""

from dataclasses import replace

import numpy as np

from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats
from tauflow.engine.stepper import Stepper

BAND = 1.645  # Standard errors, for 90 %.
_MOST_VALUES = 3_000_000  # Steps, times weights, times states.


def response_errors(
    subject: Subject, before: Floats, after: Floats, time: Floats, target: int
) -> Floats | None:
    """Return the standard errors of a variable's change after a step, to first order.

    ``before`` holds the resting states and the inputs, and ``after`` the new inputs.
    """
    if subject.draws is None or subject.scheme is None:
        return None
    system, step = subject.network.system, subject.unit * subject.grid
    steps = int(time[-1] / step) + 2
    if 2 * steps * system.weights * system.states > _MOST_VALUES:
        return None
    # Other weights rest elsewhere, so two runs settle first, and one of them then gets the step.
    stepper = Stepper(replace(system, observed=None), subject.scheme, 2 * steps)
    rest, rows = subject.scaling.forward(before), stepper.depth + 2 * steps + 2
    series = np.tile(rest, (2, rows, 1))
    series[1, stepper.depth + steps :, subject.states :] = subject.scaling.forward(
        after, subject.states
    )
    starts = stepper.depth + np.array([0, rows])
    slopes = stepper.sensitivities(subject.network.weights, np.vstack(list(series)), starts)[1]
    changes = subject.draws @ np.diff(slopes[:, steps - 1 :, target])[..., 0]
    errors = np.sqrt((changes**2).mean(axis=0)) * subject.scaling.slope(rest)[target]
    return np.interp(time, step * np.arange(len(errors)), errors)
