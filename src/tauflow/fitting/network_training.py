"""Train a network that the user supplies, on standardised signals and in the data's own time."""

import functools
from dataclasses import dataclass, replace

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.system import Network
from tauflow.errors import FitError
from tauflow.fitting.freedom import Freedom
from tauflow.fitting.hidden_states import washed_in
from tauflow.fitting.latent_start import carried_over, check_length, first_latent, typical_steps
from tauflow.fitting.member import Member
from tauflow.models.delay_network import DelayNetwork
from tauflow.models.ornn import ORNN
from tauflow.threads import thread_map
from tauflow.training.latent import Latent
from tauflow.training.likelihood import Likelihood, Noise, Setting
from tauflow.training.posterior import Posterior, Prior
from tauflow.training.regression import Regression
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

_SEARCH_ROWS = 4000
_SETTLE = 10


@dataclass(eq=False)
class NetworkTraining:
    """Learns the weights on a latent trajectory. The delays stay as they were given."""

    network: Network
    scaling: Scaling
    dt: float
    seed: int
    effort: float
    best: Posterior | None = None
    freedom: Freedom | None = None

    @functools.cached_property
    def observation(self) -> Observation:
        return Observation.of(self.network.system)

    def train(self, samples: Samples) -> Member:
        """Start from the network's own weights and from some near them, and keep the best."""
        system = replace(self.network.system, observed=None)
        setting = Setting(system, Scheme(self.dt), np.ones(system.states))
        samples = self._standard(samples, _SEARCH_ROWS, setting)
        check_length(setting, samples)
        rates, weights = _rate_weights(self.network), self.network.weights
        pace = typical_steps(samples)[self.observation.visible].mean() / self.dt
        units = np.where(rates, pace, 1.0)
        prior = Prior(0 * weights, rates.astype(int), np.full(2, 2.0), np.ones(2, dtype=bool))
        self.freedom = Freedom(np.arange(len(weights)), units, prior)

        # Random weights assume rates of about 1, but those of an earlier fit are right as they are.
        first = min(weights * units, weights, key=lambda w: self._misfit(setting, w, samples))
        rng = np.random.default_rng(self.seed)
        shaken = rng.normal(weights, 0.5, (round(2 * self.effort), len(weights))) * units
        found = thread_map(lambda w: self._attempt(setting, w, samples), [first, *shaken])
        return self._kept(max(filter(None, found), key=lambda p: p.evidence, default=None))

    def finish(self, samples: Samples) -> Member:
        """Go on with all the samples, and with finer steps while they pay."""
        assert self.best is not None
        old = self.best.likelihood
        samples = self._standard(samples, 40_000, old.setting)
        best = self._continued(carried_over(old, samples, self.observation), self.best, 60)
        for substeps in (2, 4, 8) * (not self.network.system.discrete):
            if best is None:
                break
            old = best.likelihood
            setting = replace(old.setting, scheme=Scheme(self.dt, substeps=substeps))
            start = Latent.at(setting, old.parameters, old.samples, old.noise)
            if abs(start.value - old.value) < 0.01 * len(samples):
                break
            finer = self._continued(start, best, 40)
            if finer is None or finer.evidence < best.evidence:
                break
            best = finer
        return self._kept(best)

    def _standard(self, samples: Samples, rows: int, setting: Setting) -> Samples:
        samples = samples.thinned(round(rows * self.effort**0.5), 1000 + 10 * setting.reach)
        return self.scaling.standardised(samples).as_states(self.observation)

    def _washed(self, setting: Setting, weights: Floats, samples: Samples) -> Samples:
        rest = np.zeros(setting.system.states)
        return washed_in(setting.stepper(weights), weights, samples, self.observation.hidden, rest)

    def _misfit(self, setting: Setting, weights: Floats, samples: Samples) -> float:
        with np.errstate(all="ignore"):
            errors = Regression.at(setting, weights, self._washed(setting, weights, samples)).errors
            return float(np.nan_to_num((errors**2).sum(), nan=np.inf))

    def _attempt(self, setting: Setting, weights: Floats, samples: Samples) -> Posterior | None:
        assert self.freedom is not None
        samples, iterations = self._washed(setting, weights, samples), round(40 * self.effort**0.5)
        if len(self.observation.hidden):
            start = first_latent(setting, weights, samples, self.observation)
            return self.freedom.maximise(start, 2 * iterations, _SETTLE)
        with np.errstate(all="ignore"):
            regression = Regression.at(setting, weights, samples)
        if (rough := self.freedom.maximise(regression, iterations, _SETTLE)) is None:
            return None
        half = rough.likelihood.noise.process / 2
        start = Latent.at(setting, rough.likelihood.parameters, samples, Noise(half, half))
        return self._continued(start, rough, 40)

    def _continued(self, start: Likelihood, last: Posterior, iterations: int) -> Posterior | None:
        assert self.freedom is not None
        freedom = replace(self.freedom, prior=last.prior)
        return freedom.maximise(start, round(iterations * self.effort**0.5), settle=2)

    def _kept(self, best: Posterior | None) -> Member:
        if best is None:
            raise FitError(
                f"Training the {type(self.network).__name__} ran away from every start. Give it "
                "smaller weights, or another seed."
            )
        self.best = best
        trained = self.network.with_parameters(best.likelihood.parameters)
        return Member.of(trained, best, self.scaling, self.seed)


def _rate_weights(network: Network) -> np.ndarray:
    """Mark the weights whose unit is one over time."""
    count = len(network.weights) * (not network.system.discrete)
    if isinstance(network, DelayNetwork | ORNN):
        count = network.channels * network.width
    return np.arange(len(network.weights)) < count
