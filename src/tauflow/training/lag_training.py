"""Train a `LagNetwork` on standardised samples: by regression, free runs or a latent trajectory."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.engine.program import Scheme
from tauflow.models.lag_network import LagNetwork, Link
from tauflow.training.lag_priors import first_guess, prior_of
from tauflow.training.latent import Latent
from tauflow.training.likelihood import NEGLIGIBLE, Likelihood, Noise, Setting
from tauflow.training.posterior import Posterior, maximise
from tauflow.training.regression import LinearRegression, Regression
from tauflow.training.samples import Samples
from tauflow.training.smoothing import estimate_states
from tauflow.training.washing import WashedRegression

_SETTLE = 8
_FEWEST_ROWS = 8
_OVERLAPPING_ROWS = 5000
_FIRST_RUNS = 8  # Steps, for a network with hidden states.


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
        likelihood = self.likelihood
        return float((likelihood.noise.process / likelihood.samples.typical_change()).max())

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
        samples = old.samples
        if self.latent:  # Forecasts will start from the samples, so training must too.
            raw = samples.aligned()
            samples = samples.with_states(np.where(np.isnan(raw), samples.states, raw))
        windows = _windows(self.network, replace(old.setting, steps=steps), old.parameters, samples)
        return self._continued(windows, iterations, 2) if windows else None

    def retrained(
        self, samples: Samples, iterations: int, substeps: int | None = None
    ) -> Self | None:
        """Go on with other samples, or with finer steps."""
        old = self.likelihood
        setting = replace(
            old.setting, scheme=Scheme(substeps=substeps or old.setting.scheme.substeps)
        )
        if not self.latent:
            windows = _windows(self.network, setting, old.parameters, samples)
            return self._continued(windows, iterations) if windows else None
        # Enough slack for new samples to pull the weights, before the noise falls again.
        process = np.maximum(old.noise.process, old.noise.measurement / NEGLIGIBLE)
        with np.errstate(over="ignore", invalid="ignore"):
            start = estimate_states(
                setting, old.parameters, samples, Noise(process, old.noise.measurement)
            )
        return self._continued(replace(start, slack=0.0), iterations)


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
    rng = np.random.default_rng(seed)
    prior = prior_of(network, samples, None if bounds is None else leeway, rng)
    if network.hidden_states:  # Over a single step they would have nothing to do.
        iterations //= 4
        setting = replace(setting, steps=min(_FIRST_RUNS, max(samples.position.max() // 8, 1)))
    if (start := _windows(network, setting, first_guess(network, prior, rng), samples)) is None:
        return None
    posterior = maximise(start, prior, iterations, settle=_SETTLE if network.width else 0)
    return Trained.of(network, posterior)


def _windows(
    network: LagNetwork, setting: Setting, parameters: Floats, samples: Samples
) -> Regression | None:
    """Return the errors of free runs as long as the setting's. None if too few of them fit."""
    steps = setting.steps
    kind: type[Regression] = Regression
    if network.hidden_states:
        kind = WashedRegression
    elif steps == 1 and network.discrete and not (network.width or setting.learns_delays):
        kind = LinearRegression
    if samples.scored(kind.lead_in(setting, samples) + steps - 1).sum() < max(
        2 * steps, _FEWEST_ROWS
    ):
        return None
    # Overlapping runs get more from a short record, but a long one has enough starts without.
    overlap = np.clip(_OVERLAPPING_ROWS / len(samples), 1, 3)
    with np.errstate(over="ignore", invalid="ignore"):
        return kind.at(setting, parameters, samples, max(int(steps / overlap), 1))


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
    if latent is False or network.hidden_states:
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
