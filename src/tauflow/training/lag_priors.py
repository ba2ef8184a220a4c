"""What is expected of a `LagNetwork`'s parameters before training, and where they start."""

import numpy as np

from tauflow.arrays import Floats
from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.training.parameters import Parameters
from tauflow.training.posterior import Prior
from tauflow.training.samples import Samples

_PINNED = 1e-15
_SWITCH = 60.0  # The gain of a unit that flips with the direction of motion.


class _Draft:
    """A prior as it is drawn up. ``centres`` and ``layers`` are views of its means and groups."""

    def __init__(self, network: LagNetwork) -> None:
        self.mean, self.groups = np.zeros((2, len(network.weights)))
        self.centres, self.layers = map(network.perceptron.layers, (self.mean, self.groups))
        self.named: dict[object, tuple[int, float, bool]] = {}

    def group(self, key: object, spread: float, learned: bool = True) -> int:
        """Number the groups of parameters that share a prior spread, as they are first named."""
        return self.named.setdefault(key, (len(self.named), spread, learned))[0]


def parameters_of(
    network: LagNetwork, samples: Samples, leeway: Floats | None, rng: np.random.Generator
) -> Parameters:
    """Centre the prior on "nothing changes". ``leeway`` is how far each learned delay may move."""
    draft, typical = _Draft(network), samples.typical_change()
    draft.layers.bias[:] = draft.group("bias", 2.0, learned=False)
    if network.hidden_states:
        _expect_lags_in_series(network, typical, draft, rng)
    else:
        _expect_few_taps(network, typical, draft)
    mean, groups, group, bounds = draft.mean, draft.groups, draft.group, None
    if leeway is not None and leeway.any():
        limits = np.maximum(network.delays + np.outer([-1, 1], leeway), 0.0)
        bounds = np.hstack([np.outer([-1, 1], np.full(len(mean), np.inf)), limits])
        mean = np.append(mean, network.delays)
        rooms = enumerate(np.maximum(leeway, _PINNED))
        groups = np.append(groups, [group(("delay", i), room, learned=False) for i, room in rooms])
    _, spreads, learned = map(np.array, zip(*draft.named.values(), strict=True))
    linear = network.discrete and not network.width and bounds is None
    return Parameters(Prior(mean, groups.astype(int), spreads, learned), bounds, linear=linear)


def _expect_few_taps(network: LagNetwork, typical: Floats, draft: _Draft) -> None:
    """Give each thing that may be unneeded a group, whose spread can shrink to nothing."""
    centres, layers, group = draft.centres, draft.layers, draft.group
    layers.offset[:] = group("offset", 3.0, learned=False)
    pinned = group("pinned", _PINNED, learned=False)
    levels = [ColumnTap(channel) for channel in range(network.channels) if network.integrates]
    for i in range(len(network.taps)):
        layers.hidden[:, i] = group(("hidden", i), 2 / np.sqrt(len(network.taps)))
    for target in range(network.channels):
        layers.readout[target] = group(("readout", target), typical[target])
        for i, tap in enumerate(() if network.bounded else network.all_taps):
            octave = int(np.log2(max(tap.lag, 0) + 1) + 0.5)
            key = (target, tap.column, tap.delay, octave, bool(tap.change))
            layers.linear[target, i] = group(key, 1.0 if octave < 3 else 0.3)
            if network.discrete and tap == ColumnTap(target):
                centres.linear[target, i] = 1.0
            if tap in levels:
                layers.linear[target, i] = pinned
    if network.integrates and network.inputs and network.width > network.channels:
        # Moving parts have dry friction, which is far too sharp for a smooth unit to grow into.
        np.fill_diagonal(centres.hidden[: network.channels, : network.channels], _SWITCH)


def _expect_lags_in_series(
    network: LagNetwork, typical: Floats, draft: _Draft, rng: np.random.Generator
) -> None:
    """Expect each hidden state to trail the inputs, at a random rate near the signals' own.

    The spreads stay as they are: the evidence from overlapping free runs is too rough to set them.
    """
    centres, layers, taps = draft.centres, draft.layers, network.all_taps
    leaks = np.minimum(typical.mean() * np.exp(rng.uniform(-1.4, 0.7, network.hidden_states)), 0.8)
    driving = [i for i, tap in enumerate(taps) if tap.column >= network.channels]
    layers.hidden[:] = draft.group("hidden", 2.0, learned=False)
    for state, rate in enumerate([*typical, *leaks]):
        own = draft.group(("state", state), rate, learned=False)
        layers.readout[state] = layers.linear[state] = layers.offset[state] = own
        column = network.state_columns[state]
        leak = rate if column < 0 else 0.0
        centres.linear[state, taps.index(ColumnTap(column))] = network.discrete - leak
        if column < 0:
            centres.linear[state, driving[column % len(driving)] if driving else 0] += 2 * rate


def first_guess(network: LagNetwork, prior: Prior, rng: np.random.Generator) -> Floats:
    """Return the prior's mean, with random hidden units that as yet do little."""
    parameters, perceptron = prior.mean.copy(), network.perceptron
    drawn = perceptron.layers(perceptron.random_weights(rng))
    layers, spreads = perceptron.layers(parameters), perceptron.layers(prior.precision**-0.5)
    free = ~layers.hidden.any(axis=1)
    layers.hidden[free], layers.bias[free] = drawn.hidden[free], drawn.bias[free]
    layers.readout[:] = 0.3 * drawn.readout * spreads.readout
    return parameters
