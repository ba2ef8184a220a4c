"""A dead time that is a volume: the input travels with a flow that is measured."""

import numpy as np

from tauflow.arrays import Floats, Ints


def transported(moves: Floats, flow: Floats, position: Ints, volume: float) -> Floats:
    """Return the mean of what leaves a pipe in each step. It starts full of zeros.

    Both are held through each step. The result is continuous in the ``volume``.
    """
    passed, carried = np.append(0, flow.cumsum()), np.append(0, (flow * moves).cumsum())
    opening = passed[np.arange(len(flow)) - position]
    early, late = (
        np.interp(np.maximum(own - volume, opening), passed, carried)
        for own in (passed[:-1], passed[1:])
    )
    return np.asarray((late - early) / flow)
