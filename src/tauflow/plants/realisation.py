"""A `Plant` as a linear network, which the engine can step and the analyses can read."""

from collections import defaultdict

import numpy as np

from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.plants.plant import Plant
from tauflow.training.scaling import Scaling

_Sum = defaultdict[tuple[int, int] | None, float]  # By column and lag. None is the constant.


def as_network(plant: Plant, scaling: Scaling) -> LagNetwork:
    """Give each pair a hidden state: its part of the output or, if it integrates, of the change."""
    channels, outputs, hidden = len(plant.outputs), [], list[_Sum]()
    shifts = (scaling.centre[channels:] - plant.usual) / scaling.spread[channels:]
    for channel, output in enumerate(plant.outputs):
        centre, spread = scaling.centre[channel], scaling.spread[channel]
        total: _Sum = defaultdict(
            float, {None: (output.rest - centre * (not output.integrates)) / spread}
        )
        total[channel, 0] += output.integrates
        for k, pair in enumerate(output.pairs):
            if not pair.form.gains:
                continue
            (whole, above, below), column = pair.sampled(), -1 - len(hidden)
            above = above * scaling.spread[channels + k] / spread
            memory = [below[2]] if pair.form.integrates else -below[1:]
            state: _Sum = defaultdict(float, {None: shifts[k] * above.sum()})
            state.update({(column, lag): weight for lag, weight in enumerate(memory)})
            state.update({(channels + k, whole + lag): w for lag, w in enumerate(above, -1) if w})
            hidden.append(state)
            for key, weight in state.items():
                total[key] += weight
            total[column, 0] -= output.integrates and not pair.form.integrates
        outputs.append(total)
    sums = outputs + hidden
    keys = sorted({key for own in sums for key in own if key})
    taps = tuple(ColumnTap(column, lag) for column, lag in keys)
    network = LagNetwork(channels, len(plant.usual), (), taps, 0, hidden_states=len(hidden))
    network.layers.linear[:] = [[own[key] for key in keys] for own in sums]
    network.layers.offset[:] = np.array([own[None] for own in sums])
    return network
