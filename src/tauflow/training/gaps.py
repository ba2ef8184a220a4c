"""A first estimate of missing values, from a linear model, which needs no starting guess."""

import itertools
from dataclasses import replace

import numpy as np

from tauflow.arrays import Bools
from tauflow.engine.system import Network
from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.training.lag_training import train
from tauflow.training.latent import Latent
from tauflow.training.likelihood import NEGLIGIBLE, Noise, Setting
from tauflow.training.samples import Samples
from tauflow.training.trainer import Trained

LATENT_ITERATIONS = 12
_REGRESSION_ITERATIONS = 6
_MOST_LAGS = 32  # Shared among the channels.
_TRAINING_ROWS, _SHORTEST_STRETCH = 6000, 1500
_ROWS_AT_ONCE = 100_000
_TOO_VAGUE = 0.5  # In standard deviations of the signal.
_VAGUE_RUN = 4  # So many vague rows in a row are too deep in a gap to learn from.


def train_filler(samples: Samples) -> Trained | None:
    """Fit the autoregression that fills gaps in standardised samples."""
    channels, inputs = samples.states.shape[1], samples.inputs.shape[1]
    longest = int(samples.position.max()) + 1
    lags = range(max(min(_MOST_LAGS // channels, longest // 10), 1))
    taps = tuple(ColumnTap(column, lag) for column in range(channels + inputs) for lag in lags)
    network = LagNetwork(channels, inputs, (), taps, 0)
    fit = train(network, samples.thinned(_TRAINING_ROWS, _SHORTEST_STRETCH), _REGRESSION_ITERATIONS)
    return (fit.latent(LATENT_ITERATIONS) or fit) if fit and samples.gappy else fit


def pieces(samples: Samples) -> list[Samples]:
    """Cut samples into parts that are short enough to estimate at once."""
    firsts = np.linspace(0, len(samples), -(-len(samples) // _ROWS_AT_ONCE) + 1).astype(int)
    return [samples[first:end] for first, end in itertools.pairwise(firsts)]


def fill_gaps(network: Network, noise: Noise, setting: Setting, samples: Samples) -> Samples:
    """Estimate the missing states, and mark as unknown the rows that stay too uncertain."""
    if samples.complete or len(samples) <= setting.reach + 1:
        return samples
    if len(samples) > _ROWS_AT_ONCE:
        parts = [fill_gaps(network, noise, setting, part) for part in pieces(samples)]
        return replace(Samples.join(parts), position=samples.position)
    noise = Noise(noise.process, np.maximum(noise.measurement, noise.process / NEGLIGIBLE))
    # An uneven sample at a recording's end cannot be aligned, but beats any estimate.
    ends = np.isnan(samples.aligned()) & ~np.isnan(samples.measured)
    for _ in range(3):  # Each pass lets missing values move by about the signal's spread.
        latent = Latent.at(setting, network.weights, samples, noise)
        if not np.isfinite(latent.value):
            return samples
        samples = samples.with_states(np.where(ends, samples.measured, latent.best_states()))
    aligned = samples.aligned()
    vague = np.isnan(aligned) & (latent.state_variances() > _TOO_VAGUE**2)
    states = np.where(np.isnan(aligned), samples.states, aligned)
    deep = ends_of_runs(np.asarray(vague.all(axis=1)), _VAGUE_RUN)
    return replace(samples, states=states, unknown=samples.unknown | deep)


def ends_of_runs(marks: Bools, length: int) -> Bools:
    """Keep the marks that end a run of at least ``length``."""
    return np.convolve(marks, np.ones(length))[: len(marks)] == length
