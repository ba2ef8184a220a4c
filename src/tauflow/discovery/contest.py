"""The terms on which models with and without delays are trained, so that they can be compared.

Any smooth series can be predicted from its own past, so a lag that predicts is not yet a delay.
Each proposal is trained as a delay equation, with its delays free to move between samples, and
must be more probable than every model without one: an ordinary equation, embeddings and an
autoregression. `rounds` says which are trained, and `referee` which has won.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.discovery.choices import Choices
from tauflow.discovery.proposals import Proposal
from tauflow.discovery.rhythms import is_steady
from tauflow.discovery.structures import Structures
from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.training.lag_training import train, train_both_ways
from tauflow.training.samples import Samples
from tauflow.training.trainer import Trained, evidences

EXACT = 0.01  # A model that leaves less of each step than this has nothing more to explain.
RANDOM = 0.3  # One that leaves more than this describes a random process.
ITERATIONS = 44
_SHORT = 600  # Rows.
_RESTARTS = 4


class Entry(NamedTuple):
    """A model with delays. Without a proposal, it has only those that were given."""

    fit: Trained
    proposal: Proposal | None


class Rivals(NamedTuple):
    """The models without delays. ``short`` is the least embedding among them."""

    fits: list[Trained]
    short: Trained | None


@dataclass(frozen=True)
class Contest:
    """``given`` taps are in every model with delays, and stay fixed."""

    structures: Structures
    samples: Samples
    seed: int
    given: tuple[ColumnTap, ...]
    choices: Choices
    periodic: bool

    @property
    def imposed(self) -> bool:
        """Whether a signal's delay was given, so that the model must have it."""
        return any(tap.column < self.structures.channels for tap in self.given)

    @functools.cached_property
    def steady(self) -> bool:
        """Whether a lone signal holds nothing but steady rhythms and noise."""
        lone = self.samples.series.shape[1] == 1
        return lone and is_steady(max(self.samples.recordings(), key=len).measured[:, 0])

    def leeway(self, network: LagNetwork) -> Floats:
        """Return how far each of a network's delays may move in training."""
        leeway = np.clip(0.15 * network.delays, 2.0, self.structures.response + 2.0)
        leeway[: len(self.given)] = 0.0
        return leeway

    def trained(self, network: LagNetwork) -> Trained | None:
        network, latent = self.choices.imposed(network), self.choices.latent
        leeway = self.leeway(network)
        start = self._at_whole_lags(network) if network.discrete and leeway.any() else None
        fit = train_both_ways(
            network, self.samples, ITERATIONS, self.seed, leeway, latent, guess=start
        )
        if not fit or network.discrete or len(network.delays) != 1:
            return fit
        if not fit.is_latent and fit.unexplained < 3 * EXACT:
            # Without noise an equation goes on improving long after a linear rival has stopped.
            return fit.on(self.samples, 3 * ITERATIONS) or fit
        searched = not self.given and not only_times_inputs(network)
        return self.restarted(fit) if searched and self.is_faint(fit) else fit

    def _at_whole_lags(self, network: LagNetwork) -> Floats | None:
        """Train a map with its delays held at the better of the whole lags on either side.

        Until its curve is learned, a delay would drift to between two lags, where noise averages.
        """
        options = dict.fromkeys(tuple(side(network.delays)) for side in (np.floor, np.ceil))
        held = (
            train(network.reshaped(delays=lags), self.samples, ITERATIONS // 2, self.seed)
            for lags in options
        )
        if not (fits := [*filter(None, held)]):
            return None
        best = fits[int(evidences(fits).argmax())].network
        return np.r_[best.weights, best.delays]

    def is_distant(self, fit: Trained) -> bool:
        """A lag within the recent past may stand in for a hidden state."""
        return bool(fit.network.delays.min() >= 2 * self.structures.response)

    def is_faint(self, fit: Trained) -> bool:
        """Say whether the record is so short and noisy that even a true delay gains little."""
        return self.is_distant(fit) and len(self.samples) < _SHORT and fit.unexplained > RANDOM

    def restarted(self, fit: Trained) -> Trained:
        """Train a network from other weights too, and return the better fit.

        With few and noisy samples, the prior silences most starts before they find the curve.
        """
        network, leeway, latent = fit.network, self.leeway(fit.network), self.choices.latent
        if not network.width:
            return fit

        def promise(seed: tuple[int, int]) -> float:
            trial = train(network, self.samples, ITERATIONS // 2, seed, leeway)
            return trial.posterior.evidence if trial else -np.inf

        seed = max(((self.seed, k + 1) for k in range(_RESTARTS)), key=promise)
        other = train_both_ways(network, self.samples, ITERATIONS, seed, leeway, latent)
        return other if other and lead_of(other, [fit])[0] > 0 else fit


def only_times_inputs(network: LagNetwork) -> bool:
    """Every input has some dead time, so to give it one is no claim."""
    columns = [tap.column for tap in network.taps if tap.delay is not None]
    return network.channels <= min(columns) and len(set(columns)) == len(columns)


def lead_of(fit: Trained, rivals: Sequence[Trained]) -> tuple[float, Trained]:
    """Return the nats by which a fit is ahead of the best of its rivals, and that rival."""
    own, *theirs = evidences([fit, *rivals])
    return float(own - max(theirs)), rivals[int(np.argmax(theirs))]
