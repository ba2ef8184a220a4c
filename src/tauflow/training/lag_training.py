"""Train a `LagNetwork` from random weights or a guess, on standardised samples."""

from collections.abc import Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.program import Scheme
from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.training.lag_priors import first_guess, parameters_of
from tauflow.training.samples import Samples
from tauflow.training.trainer import Trained, evidences, regression

_SETTLE = 8
_FIRST_RUNS = 8  # Steps, for a network with hidden states.


def train(
    network: LagNetwork,
    samples: Samples,
    iterations: int,
    seed: Sequence[int] | int = 0,
    leeway: Floats | None = None,
    substeps: int = 1,
    guess: Floats | None = None,
) -> Trained[LagNetwork] | None:
    """Regress each sample on its past. ``leeway`` is how far each delay may move, if at all."""
    rng, steps = np.random.default_rng(seed), 1
    parameters = parameters_of(network, samples, leeway, rng)
    if network.hidden_states:  # Over a single step they would have nothing to do.
        iterations, steps = (
            iterations // 4,
            min(_FIRST_RUNS, max(int(samples.position.max()) // 8, 1)),
        )
    guess = first_guess(network, parameters.prior, rng) if guess is None else guess
    start = regression(network, parameters, guess, samples, Scheme(substeps=substeps), steps)
    return Trained.of(network, parameters, start, iterations, _SETTLE if network.width else 0)


def effects(fit: Trained[LagNetwork]) -> Floats:
    """Return each tap's share in each channel's change, shape ``(channels, taps)``.

    It is the root mean square slope along the trajectory, over that of all the taps together.
    The taps that only the linear term reads come last.
    """
    network, samples = fit.network, fit.likelihood.samples
    rows = np.flatnonzero(samples.scored(fit.likelihood.setting.reach))[:2000] - 1
    lags = [tap.lag + network.delays[list(tap.parameters)].sum() for tap in network.taps]
    columns = np.array([tap.column for tap in network.taps], dtype=int)
    readings = samples.series[rows[:, None] - np.rint(lags).astype(int), columns]
    readout, hidden, bias, linear, _ = network.layers
    steepness = (1 - np.tanh((readings @ hidden.T + bias) / 2) ** 2) / 2
    slopes = np.tile(linear, (len(rows), 1, 1))
    slopes[..., : len(columns)] += (readout * steepness[:, None]) @ hidden
    if network.discrete:
        for channel in range(network.channels):
            slopes[:, channel] -= [tap == ColumnTap(channel) for tap in network.all_taps]
    power = (slopes**2).mean(axis=0)
    return np.sqrt(power / np.maximum(power.sum(axis=1, keepdims=True), 1e-300))


def train_both_ways(
    network: LagNetwork,
    samples: Samples,
    iterations: int,
    seed: Sequence[int] | int = 0,
    leeway: Floats | None = None,
    latent: bool | None = None,
    substeps: int = 1,
    guess: Floats | None = None,
) -> Trained[LagNetwork] | None:
    """Train by regression and then on a latent trajectory, and return the more probable fit.

    ``latent`` settles the choice.
    """
    if latent is False or network.hidden_states:
        return train(network, samples, iterations, seed, leeway, substeps, guess)
    first = train(network, samples, iterations // 2, seed, leeway, substeps, guess)
    if not first or not (second := first.latent(iterations)):
        return first
    gain, noise = np.diff(evidences([first, second]))[0], second.likelihood.noise
    if latent or samples.gappy or (gain > 3 and (noise.measurement > noise.process / 20).any()):
        return second
    return first.on(samples, iterations // 2)
