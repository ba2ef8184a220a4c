"""Train a network that the user supplies, on standardised signals and in the data's own time."""

import abc
import functools
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.system import Network
from tauflow.errors import FitError, TauflowError
from tauflow.fitting.member import Member
from tauflow.fitting.supplied.free_parameters import FreeParameters
from tauflow.fitting.supplied.latent_start import carried_over, check_length, typical_steps
from tauflow.fitting.washed_member import WashedMember
from tauflow.models.delay_network import DelayNetwork
from tauflow.models.kleinfeld import KleinfeldNetwork
from tauflow.models.multiple.maps import ContextMap, OperationalMap
from tauflow.models.multiple.pole_zero import PoleZero
from tauflow.models.multiple.selectors import PowerSelector, SequenceSelector
from tauflow.models.multiple.varying_filter import VaryingFilter
from tauflow.models.ornn import ORNN
from tauflow.parallel import parallel_map
from tauflow.training.latent import Latent
from tauflow.training.likelihood import Likelihood, Noise, Setting
from tauflow.training.posterior import Posterior, Prior
from tauflow.training.regression import Regression
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling
from tauflow.training.washing import WashedRegression

MAX_FITTED_WEIGHTS = 3000
_JACOBIAN_ENTRIES = 30_000_000  # Limits the rows that a large network is trained on.
_WINDOWS = (6, 20, 40)  # The lengths of the free runs, in turn.
_LEAST_LEAK = 0.01  # For each sample.
_SEARCH_ROWS, _LATENT_ROWS, _WASHED_ROWS = 4000, 40_000, 10_000  # At an effort of 1.
_SETTLE = 10  # Iterations before the prior first adapts.


def network_training(
    network: Network, scaling: Scaling, dt: float, seed: int, effort: float
) -> "NetworkTraining":
    if len(network.weights) > MAX_FITTED_WEIGHTS:
        raise TauflowError(
            f"The network has {len(network.weights)} weights, and fit takes at most "
            f"{MAX_FITTED_WEIGHTS}. Make it smaller, or train it with "
            "minimize(WindowCost(...), method='bfgs')."
        )
    observation = Observation.of(network.system)
    if not len(observation.visible) and not network.system.inputs:
        raise TauflowError(
            f"This {type(network).__name__} has no inputs and no measured state, so no history "
            "can reach it. Give it an input, such as the signal's past, or use a TDNN."
        )
    if _in_users_units(network):
        scaling = Scaling.identity(len(scaling.centre))
    plain = len(observation.visible) == len(observation.channels) == network.system.states
    return (_OnLatent if plain else _OnWashed)(network, scaling, dt, seed, effort)


@dataclass(eq=False)
class NetworkTraining(abc.ABC):
    """Learns the weights. The delays stay as they were given."""

    network: Network
    scaling: Scaling
    dt: float
    seed: int
    effort: float
    best: Posterior = field(init=False)
    free: FreeParameters = field(init=False)

    _member: ClassVar[type[Member]] = Member

    @functools.cached_property
    def setting(self) -> Setting:
        system = replace(self.network.system, observed=None)
        return Setting(
            system, Scheme(self.dt), np.ones(system.states), _bounds(self.network, self.dt)
        )

    def train(self, samples: Samples) -> Member:
        """Start from the network's own weights and from some near them, and keep the best."""
        samples = self._standard(samples, _SEARCH_ROWS)
        check_length(self.setting, samples)
        rates, weights = _rate_weights(self.network), self.network.weights
        units = np.where(rates, typical_steps(samples).mean() / self.dt, 1.0)
        prior = Prior(0 * weights, rates.astype(int), np.full(2, 2.0), np.ones(2, dtype=bool))
        sizes = np.maximum(np.abs(weights), 1.0) if _in_users_units(self.network) else 1.0
        self.free = FreeParameters(np.arange(len(weights)), units * sizes, prior)

        def misfit(weights: Floats) -> float:
            with np.errstate(all="ignore"):
                return float(np.nan_to_num(self._regression(weights, samples).value, nan=np.inf))

        # Random weights assume rates of about 1, but those of an earlier fit are right as they are.
        first = min(weights * units, weights, key=misfit)
        rng = np.random.default_rng(self.seed)
        shaken = rng.normal(weights, 0.3 * sizes, (round(2 * self.effort), len(weights))) * units
        found = parallel_map(lambda start: self._attempt(start, samples), [first, *shaken])
        return self._kept(max(filter(None, found), key=lambda p: p.evidence, default=None))

    def finish(self, samples: Samples) -> Member:
        """Go on with all the samples that time allows."""
        return self._kept(self._finished(samples))

    @abc.abstractmethod
    def _regression(self, weights: Floats, samples: Samples) -> Regression: ...

    @abc.abstractmethod
    def _attempt(self, weights: Floats, samples: Samples) -> Posterior | None: ...

    @abc.abstractmethod
    def _finished(self, samples: Samples) -> Posterior | None: ...

    def _standard(self, samples: Samples, rows: int) -> Samples:
        system = self.setting.system
        rows = min(
            round(rows * self.effort**0.5), _JACOBIAN_ENTRIES // (system.states * system.weights)
        )
        return self.scaling.standardised(samples.thinned(rows, 500 + 10 * self.setting.reach))

    def _continued(
        self, start: Likelihood, last: Posterior | None, iterations: int
    ) -> Posterior | None:
        free = replace(self.free, prior=last.prior) if last else self.free
        return free.maximise(start, round(iterations * self.effort**0.5), 2 if last else _SETTLE)

    def _kept(self, best: Posterior | None) -> Member:
        if best is None:
            raise FitError(
                f"Training the {type(self.network).__name__} ran away. Give it smaller weights, "
                "or another seed."
            )
        self.best = best
        trained = self.network.with_parameters(best.likelihood.parameters)
        return self._member.of(trained, best, self.scaling, self.seed)


class _OnLatent(NetworkTraining):
    """Every state is measured: regress, and then separate the noise on a latent trajectory."""

    def _regression(self, weights: Floats, samples: Samples) -> Regression:
        with np.errstate(all="ignore"):
            return Regression.at(self.setting, weights, samples)

    def _attempt(self, weights: Floats, samples: Samples) -> Posterior | None:
        if (rough := self._continued(self._regression(weights, samples), None, 40)) is None:
            return None
        half = rough.likelihood.noise.process / 2
        start = Latent.at(self.setting, rough.likelihood.parameters, samples, Noise(half, half))
        return self._continued(start, rough, 40)

    def _finished(self, samples: Samples) -> Posterior | None:
        samples, observation = (
            self._standard(samples, _LATENT_ROWS),
            Observation.of(self.setting.system),
        )
        start = carried_over(self.best.likelihood, samples, observation)
        best = self._continued(start, self.best, 60)
        for substeps in () if self.network.system.discrete else (2, 4, 8):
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
        return best


class _OnWashed(NetworkTraining):
    """Some states are hidden: fit ever longer free runs from washed-in states."""

    _member = WashedMember

    def _regression(self, weights: Floats, samples: Samples, steps: int = 1) -> Regression:
        scale = np.ones(samples.states.shape[1])
        setting = replace(self.setting, system=self.network.system, scale=scale, steps=steps)
        with np.errstate(all="ignore"):
            return WashedRegression.at(setting, weights, samples, max(steps // 3, 1))

    def _attempt(self, weights: Floats, samples: Samples) -> Posterior | None:
        # With no state taken from the data, single steps already make up one long free run.
        lengths = _WINDOWS if len(Observation.of(self.network.system).visible) else (1, 1)
        best, longest = None, max((samples.position.max() - self.setting.reach) // 6, 1)
        for steps in lengths:
            start = self._regression(weights, samples, min(steps, longest))
            if (best := self._continued(start, best, 30)) is None:
                return None
            weights = best.likelihood.parameters
        return best

    def _finished(self, samples: Samples) -> Posterior | None:
        old, samples = self.best.likelihood, self._standard(samples, _WASHED_ROWS)
        return self._continued(
            self._regression(old.parameters, samples, old.setting.steps), self.best, 40
        )


def _in_users_units(network: Network) -> bool:
    """Say whether standardising the data would change what the network's constants mean."""
    if isinstance(network, OperationalMap | ContextMap):
        inner = network.models[0] if isinstance(network, OperationalMap) else network.model
        levelled = isinstance(network.selector, PowerSelector | SequenceSelector)
        return levelled or _in_users_units(inner)
    return isinstance(network, PoleZero | VaryingFilter)


def _bounds(network: Network, dt: float) -> Floats | None:
    """Make hidden units leak, so that they forget where their wash-in began."""
    if not isinstance(network, KleinfeldNetwork):
        return None
    bounds = np.outer([-1, 1], np.full(len(network.weights), np.inf))
    bounds[0, network.visible : network.units] = _LEAST_LEAK / dt
    return bounds


def _rate_weights(network: Network) -> np.ndarray:
    """Mark the weights whose unit is one over time."""
    count = len(network.weights) * (not network.system.discrete)
    if isinstance(network, DelayNetwork | ORNN):
        count = network.channels * network.width
    return np.arange(len(network.weights)) < count
