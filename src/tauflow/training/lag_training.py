"""Train a `LagNetwork` on standardised samples: its prior, its first weights, and the stages."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.engine.program import Scheme
from tauflow.models.lag_network import LagNetwork, Link
from tauflow.training.latent import Latent
from tauflow.training.likelihood import Likelihood, Noise, Setting
from tauflow.training.posterior import Posterior, Prior, maximise
from tauflow.training.regression import Regression
from tauflow.training.samples import Samples
from tauflow.training.smoothing import estimate_states

_SETTLE = 8
_FEWEST_ROWS = 8


@dataclass(frozen=True, eq=False)
class Trained:
    """A network at its most probable parameters, in units of samples."""

    network: LagNetwork
    posterior: Posterior

    @classmethod
    def of(cls, network: LagNetwork, posterior: Posterior | None) -> Self | None:
        if posterior is None:
            return None
        return cls(network.with_parameters(posterior.likelihood.parameters), posterior)

    @property
    def likelihood(self) -> Likelihood:
        return self.posterior.likelihood

    @property
    def latent(self) -> bool:
        return isinstance(self.likelihood, Latent)

    @property
    def delay_errors(self) -> Floats:
        errors = self.posterior.errors[len(self.network.weights) :]
        return errors if len(errors) else np.zeros(len(self.network.delays))

    @property
    def unexplained(self) -> float:
        """The process noise as a share of a typical step, in the channel where it is greatest."""
        samples = self.likelihood.samples
        steps = np.diff(samples.states, axis=0)[samples.position[1:] > 0].std(axis=0)
        return float((self.likelihood.noise.process / np.maximum(steps, 1e-12)).max())

    def _continued(self, likelihood: Likelihood, iterations: int, settle: int = 0) -> Self | None:
        return self.of(
            self.network, maximise(likelihood, self.posterior.prior, iterations, settle=settle)
        )

    def as_latent(self, iterations: int) -> Self | None:
        """Go on from a regression, with the trajectory unknown too."""
        old = self.likelihood
        noise = Noise(0.5 * old.noise.process, 0.5 * old.noise.process)
        return self._continued(
            Latent.at(old.setting, old.parameters, old.samples, noise), iterations, 2
        )

    def over_windows(self, steps: int, iterations: int) -> Self | None:
        """Go on with the errors of free runs of ``steps`` samples."""
        old = self.likelihood
        setting = replace(old.setting, steps=steps)
        samples = old.samples
        if samples.scored(setting.reach + steps).sum() < 2 * steps:
            return None
        with np.errstate(over="ignore", invalid="ignore"):
            if self.latent:  # Forecasts will start from the samples, so training must too.
                raw = samples.aligned()
                samples = samples.with_states(np.where(np.isnan(raw), samples.states, raw))
            windows = Regression.at(setting, old.parameters, samples, max(steps // 3, 1))
        return self._continued(windows, iterations, 2)

    def retrained(
        self, samples: Samples, iterations: int, substeps: int | None = None
    ) -> Self | None:
        """Go on with other samples, or with finer steps."""
        old = self.likelihood
        setting = replace(
            old.setting, scheme=Scheme(substeps=substeps or old.setting.scheme.substeps)
        )
        with np.errstate(over="ignore", invalid="ignore"):
            if isinstance(old, Regression):
                start: Likelihood = Regression.at(setting, old.parameters, samples, old.stride)
            else:
                # Enough slack for new samples to pull the weights, before the noise falls again.
                process = np.maximum(old.noise.process, old.noise.measurement / 30)
                noise = Noise(process, old.noise.measurement)
                start = estimate_states(setting, old.parameters, samples, noise)
                start = replace(start, slack=0.0)
        return self._continued(start, iterations)


def train(
    network: LagNetwork,
    samples: Samples,
    iterations: int,
    seed: Sequence[int] | int = 0,
    leeway: Floats | None = None,
    substeps: int = 1,
) -> Trained | None:
    """Regress each sample on its past, from random hidden weights. None if that is impossible.

    ``leeway`` is how far each delay may move. Without it the delays are fixed.
    """
    bounds, count = None, len(network.weights)
    if leeway is not None and leeway.any():
        limits = np.maximum(network.delays + np.outer([-1, 1], leeway), 0.0)
        bounds = np.hstack([np.outer([-1, 1], np.full(count, np.inf)), limits])
    setting = Setting(network.system, Scheme(substeps=substeps), np.ones(network.channels), bounds)
    if samples.scored(setting.reach).sum() < _FEWEST_ROWS:
        return None
    prior = _prior(network, samples, None if bounds is None else leeway)
    parameters, perceptron = prior.mean.copy(), network.perceptron
    drawn = perceptron.layers(perceptron.random_weights(np.random.default_rng(seed)))
    layers, spreads = perceptron.layers(parameters), perceptron.layers(prior.precision**-0.5)
    layers.hidden[:], layers.bias[:] = drawn.hidden, drawn.bias
    layers.readout[:] = 0.3 * drawn.readout * spreads.readout
    start = Regression.at(setting, parameters, samples)
    posterior = maximise(start, prior, iterations, settle=_SETTLE if network.width else 0)
    return Trained.of(network, posterior)


def _prior(network: LagNetwork, samples: Samples, leeway: Floats | None) -> Prior:
    """Centre the prior on "nothing changes", with a group for each thing that may be unneeded."""
    perceptron, channels = network.perceptron, network.channels
    mean, groups = np.zeros(perceptron.size), np.zeros(perceptron.size)
    index: dict[object, int] = {}
    spreads: list[float] = []

    def group(key: object, spread: float) -> int:
        if key not in index:
            index[key] = len(spreads)
            spreads.append(spread)
        return index[key]

    steps = np.diff(samples.states, axis=0)[samples.position[1:] > 0]
    typical = np.maximum(steps.std(axis=0), 1e-9)
    layers = perceptron.layers(groups)
    layers.bias[:], layers.offset[:] = group("bias", 2.0), group("offset", 3.0)
    pinned = group("pinned", 1e-15)
    fixed = len(spreads)
    # A network of changes is an exact integrator: it cannot prefer any level.
    integrates = any(link.change for link in network.links)
    for i in range(len(network.links)):
        layers.hidden[:, i] = group(("hidden", i), 2 / np.sqrt(len(network.links)))
    for target in range(channels):
        layers.readout[target] = group(("readout", target), typical[target])
        for i, link in enumerate(() if network.bounded else network.all_links):
            octave = int(np.log2(max(link.lag, 0) + 1) + 0.5)
            key = (target, link.column, link.delay, octave, bool(link.change))
            layers.linear[target, i] = group(key, 1.0 if octave < 3 else 0.3)
            if network.discrete and link == Link(target):
                perceptron.layers(mean).linear[target, i] = 1.0
            if integrates and link == Link(link.column) and link.column < channels:
                layers.linear[target, i] = pinned
    learned = np.arange(len(spreads)) >= fixed
    if leeway is not None:
        mean = np.append(mean, network.delays)
        groups = np.append(
            groups, [group(("delay", i), max(room, 1e-15)) for i, room in enumerate(leeway)]
        )
        learned = np.append(learned, np.zeros(len(leeway), dtype=bool))
    return Prior(mean, groups.astype(int), np.array(spreads), learned)


def effects(fit: Trained) -> Floats:
    """Return each link's share in each channel's change, shape ``(channels, links)``.

    It is the root mean square slope along the trajectory, over that of all the links together.
    The links that only the linear term reads come last.
    """
    network, samples = fit.network, fit.likelihood.samples
    rows = np.flatnonzero(samples.scored(fit.likelihood.setting.reach))[:2000] - 1
    lags = [link.lag + network.delays[list(link.parameters)].sum() for link in network.links]
    columns = np.array([link.column for link in network.links], dtype=int)
    taps = samples.series[rows[:, None] - np.rint(lags).astype(int), columns]
    readout, hidden, bias, linear, _ = network.layers
    steepness = (1 - np.tanh((taps @ hidden.T + bias) / 2) ** 2) / 2
    slopes = np.tile(linear, (len(rows), 1, 1))
    slopes[..., : len(columns)] += (readout * steepness[:, None]) @ hidden
    if network.discrete:
        slopes -= [[link == Link(c) for link in network.all_links] for c in range(network.channels)]
    power = (slopes**2).mean(axis=0)
    return np.sqrt(power / np.maximum(power.sum(axis=1, keepdims=True), 1e-300))


def common_rows(fits: Sequence[Trained]) -> Bools:
    """Mark the rows that all of some fits to the same samples score."""
    reach = max(fit.likelihood.setting.reach for fit in fits)
    return np.logical_and.reduce([fit.likelihood.samples.scored(reach) for fit in fits])


def evidences(fits: Sequence[Trained]) -> Floats:
    """Return the log evidence of fits to the same samples, over their `common_rows`."""
    common = common_rows(fits)
    return np.array(
        [-fit.likelihood.row_values() @ common - fit.posterior.complexity for fit in fits]
    )


def train_both_ways(
    network: LagNetwork,
    samples: Samples,
    iterations: int,
    seed: Sequence[int] | int = 0,
    leeway: Floats | None = None,
    latent: bool | None = None,
    substeps: int = 1,
) -> Trained | None:
    """Train by regression and then on a latent trajectory, and return the more probable fit.

    ``latent`` settles the choice.
    """
    if latent is False:
        return train(network, samples, iterations, seed, leeway, substeps)
    first = train(network, samples, iterations // 2, seed, leeway, substeps)
    second = first and first.as_latent(iterations)
    if first and second:
        gain = np.diff(evidences([first, second]))[0]
        noise = second.likelihood.noise
        if latent or samples.gappy or (gain > 3 and (noise.measurement > noise.process / 20).any()):
            return second
        return first.retrained(samples, iterations // 2)
    return first
