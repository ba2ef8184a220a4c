"""Several networks inside one ordinary network: Back (1997), Theorems 4 and 5.

Network ``h`` becomes a group of units whose biases are shifted by ``r (v - h)``, so that a new
input ``v`` saturates every group but one. A saturated sigmoid gives 1 or -1, not the 0 that the
paper's proof needs. Each group therefore ends with a *marker*, a unit that hears the shift alone,
and whatever reads a unit subtracts its marker.
"""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.checks import as_count, check_positive
from tauflow.errors import TauflowError
from tauflow.models.delay_network import DelayNetwork
from tauflow.models.multiple.networks import MLP, RecurrentNetwork

_SATURATED = 40.0  # From here on, tanh(a / 2) rounds to 1.


def merge(networks: Sequence[Any], *, limit: float = 10.0, r: float | None = None) -> Any:
    """Return one network of the same kind, which is ``networks[v]`` for a new last input ``v``.

    A merged recurrent network's output switches one sample after ``v``. The chosen group then
    starts from zero state, and hears the output that the previous one left.

    Parameters
    ----------
    networks : sequence of MLP, of DelayNetwork or of RecurrentNetwork
        They may differ in their weights and their numbers of units. Recurrent networks must have
        the same ``D`` and ``offset``, or no feedthrough.
    limit : float
        The largest magnitude of an input, or of a delay network's state. Within it the result
        equals each network to rounding; far beyond it, idle groups wake.
    r : float, optional
        The shift between neighbouring modes: by default, enough for ``limit``. A small one lets
        the groups overlap, so that the network changes smoothly with ``v``.

    Examples
    --------
    >>> from tauflow import respond
    >>> parts = [MLP(seed=0), MLP(seed=1)]
    >>> bool(abs(respond(merge(parts), [[0.3, 1]]) - respond(parts[1], [0.3]))[0] < 1e-12)
    True
    """
    if not isinstance(networks, list | tuple) or not networks:
        raise TauflowError("networks must be a list of the networks to merge.")
    check_positive(limit, "limit")
    if r is not None:
        check_positive(r, "r")
    first, *others = (_resized(network, 1).system for network in networks)
    if any(other != first for other in others):
        raise TauflowError(
            "The networks differ in more than their weights and units. Give them the same kind, "
            "inputs, outputs, lags and delays."
        )
    shift = r or float(np.ceil(_reach(networks, limit) + _SATURATED))
    markers = np.cumsum([len(_bias(network)) + 1 for network in networks]) - 1
    merged = _resized(networks[0], markers[-1] + 1, inputs=networks[0].inputs + 1)
    _context(merged)[:] = shift
    for mode, (network, marker) in enumerate(zip(networks, markers, strict=True)):
        group = slice(marker - len(_bias(network)), marker)
        for block, own in _blocks(merged, group, network):
            block[:] = own
        _bias(merged)[group.start : marker + 1] -= shift * mode
        for reader in _readers(merged):
            reader[..., marker] = -reader[..., group].sum(axis=-1)
    if isinstance(merged, RecurrentNetwork):
        shared = ((m.matrices.D, m.matrices.offset) for m in networks)
        if len({np.append(*pair).tobytes() for pair in shared}) > 1:
            raise TauflowError(
                "The networks differ in D or offset, which bypass the units and so cannot be "
                "switched. Build them with feedthrough=False, or use an OperationalMap."
            )
    return merged


def extract_mode(merged: Any, mode: int) -> Any:
    """Return the network that `merge` stored as number ``mode``, counting from 0.

    Examples
    --------
    >>> extract_mode(merge([MLP(width=3), MLP(width=5)]), 1).width
    5
    """
    markers = _markers(merged)
    mode = as_count(mode, "mode", 0, len(markers) - 1)
    group = slice(markers[mode - 1] + 1 if mode else 0, markers[mode])
    network = _resized(merged, group.stop - group.start, inputs=merged.inputs - 1)
    for block, own in _blocks(merged, group, network):
        own[:] = block
    _bias(network)[:] -= _bias(merged)[group.stop]
    return network


def _check_kind(network: Any) -> None:
    if not isinstance(network, MLP | DelayNetwork | RecurrentNetwork):
        raise TauflowError(
            f"Bias shifting works on an MLP, a DelayNetwork or a RecurrentNetwork, not a "
            f"{type(network).__name__}. An OperationalMap can hold any model."
        )


def _resized(network: Any, units: int, **changes: Any) -> Any:
    """Return a network of the same kind with zero weights."""
    _check_kind(network)
    changes["units" if isinstance(network, RecurrentNetwork) else "width"] = int(units)
    if isinstance(network, DelayNetwork) and changes.get("inputs") == 0:
        changes["input_delays"] = ()
    resized = replace(network, weights=None, **changes)
    resized.weights[:] = 0.0
    return resized


def _bias(network: Any) -> Floats:
    return (network.matrices if isinstance(network, RecurrentNetwork) else network.layers).bias


def _readers(network: Any) -> list[Floats]:
    """Return the matrices whose last axis runs over the units."""
    if isinstance(network, RecurrentNetwork):
        return [network.matrices.A, network.matrices.C]
    return [network.layers.readout]


def _heard(network: Any) -> tuple[Floats, Floats]:
    """Return the units' weights on what they hear beside units and inputs, and on the inputs.

    The second has shape ``(units, lags, inputs)``.
    """
    if isinstance(network, RecurrentNetwork):
        return network.matrices.E, network.matrices.B
    hidden = network.layers.hidden
    lags = len(network.input_delays) if isinstance(network, DelayNetwork) else 1
    others, inputs = np.split(hidden, [hidden.shape[1] - lags * network.inputs], axis=1)
    return others, inputs.reshape(len(hidden), max(lags, 1), network.inputs)


def _context(merged: Any) -> Floats:
    """Return the units' weights on ``v``, which a delay network hears at its first dead time."""
    return _heard(merged)[1][:, 0, -1]


def _blocks(merged: Any, group: slice, network: Any) -> list[tuple[Floats, Floats]]:
    """Pair each of a network's matrices with its place in the merged network."""
    (others, inputs), (own_others, own_inputs) = _heard(merged), _heard(network)
    pairs = [
        (others[group], own_others),
        (inputs[group, :, :-1], own_inputs),
        (_bias(merged)[group], _bias(network)),
        (_readers(merged)[-1][..., group], _readers(network)[-1]),
    ]
    if isinstance(network, RecurrentNetwork):
        whole, own = merged.matrices, network.matrices
        pairs += [(whole.A[group, :, group], own.A), (whole.D[..., :-1], own.D)]
        pairs.append((whole.offset, own.offset))
    return pairs


def _row_sums(*matrices: Floats) -> Floats:
    sums = (np.abs(matrix).sum(axis=tuple(range(1, matrix.ndim))) for matrix in matrices)
    return functools.reduce(np.add, sums)


def _reach(networks: Sequence[Any], limit: float) -> float:
    """Bound the argument of any unit's sigmoid, before the shift."""
    if not isinstance(networks[0], RecurrentNetwork):
        return max(_row_sums(limit * n.layers.hidden, n.layers.bias).max() for n in networks)
    sets = [network.matrices for network in networks]
    # Idle groups hear the output too, and each of its lags may come from a different group.
    output = sum(_row_sums(m.C).max() for m in sets) + limit * _row_sums(sets[0].D).max()
    output += np.abs(sets[0].offset).max(initial=0)
    return max(_row_sums(m.A, limit * m.B, output * m.E, m.bias).max() for m in sets)


def _markers(merged: Any) -> Ints:
    """Find each group's marker: a unit that hears only ``v``, with the bias of its mode."""
    _check_kind(merged)
    markers: list[int] = []
    if merged.inputs and (shifts := _context(merged)).min() == shifts.max() > 0:
        deaf = _row_sums(*_heard(merged), *_readers(merged)[:-1]) == shifts
        while (found := deaf & (_bias(merged) == -shifts * len(markers))).any():
            markers.append(np.flatnonzero(found)[-1])
    if not markers or markers[-1] != len(_bias(merged)) - 1:
        raise TauflowError(
            "This network does not hold separate modes. Pass one from merge, not trained since."
        )
    return np.array(markers)
