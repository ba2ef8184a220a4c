"""The one trainer. A fit goes through some of its stages, each of which starts from the last.

`regression` comes first. Then `Trained.latent` separates the noise, `over_runs` lets the model run
free, `on` brings other samples and `refinements` shortens the steps. A stage that cannot be done
returns None.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.system import Network
from tauflow.training.latent import Latent
from tauflow.training.latent_start import carried_over
from tauflow.training.likelihood import Likelihood, Noise, Setting
from tauflow.training.parameters import Parameters
from tauflow.training.posterior import Posterior
from tauflow.training.regression import LinearRegression, Regression
from tauflow.training.samples import Samples
from tauflow.training.washing import WashedRegression

_FEWEST_ROWS = 8
_OVERLAPPING_ROWS = 5000
_SETTLE = 2  # Iterations on a new likelihood before the prior adapts again.
_SLIGHT = 0.01  # Nats a row, that shorter steps must gain on a latent trajectory, which is dear.
_FINER = 0.8  # Of the noise, which shorter steps must leave for yet shorter ones to be tried.


@dataclass(frozen=True, eq=False)
class Trained[Trainee: Network]:
    """A network or equations at their most probable parameters."""

    network: Trainee
    parameters: Parameters
    posterior: Posterior

    @classmethod
    def of(
        cls,
        network: Trainee,
        parameters: Parameters,
        start: Likelihood | None,
        iterations: int,
        settle: int = 0,
    ) -> Self | None:
        """Maximise a likelihood. ``settle`` is as for `posterior.maximise`."""
        if not (posterior := start and parameters.maximise(start, iterations, settle)):
            return None
        network = network.with_parameters(posterior.likelihood.parameters)
        return cls(network, replace(parameters, prior=posterior.prior), posterior)

    @property
    def likelihood(self) -> Likelihood:
        return self.posterior.likelihood

    @property
    def is_latent(self) -> bool:
        return isinstance(self.likelihood, Latent)

    @property
    def steps(self) -> int:
        """The length of the runs that it was trained on."""
        return self.likelihood.setting.steps

    @property
    def delay_errors(self) -> Floats:
        errors = self.posterior.errors[len(self.network.weights) :]
        return errors if len(errors) else np.zeros(len(self.network.system.delays))

    @property
    def unexplained(self) -> float:
        """The process noise as a share of a typical step, in the channel where it is greatest."""
        likelihood = self.likelihood
        return float((likelihood.noise.process / likelihood.samples.typical_change()).max())

    def _then(self, start: Likelihood | None, iterations: int, settle: int = 0) -> Self | None:
        return self.of(self.network, self.parameters, start, iterations, settle)

    def latent(self, iterations: int) -> Self | None:
        """Go on from a regression, with the trajectory unknown too."""
        old = self.likelihood
        noise = Noise(0.5 * old.noise.process, 0.5 * old.noise.process)
        start = Latent.at(old.setting, old.parameters, old.samples, noise)
        return self._then(start, iterations, _SETTLE)

    def over_runs(self, steps: int, iterations: int) -> Self | None:
        """Go on with the errors of free runs of ``steps`` samples."""
        old, samples = self.likelihood, self.likelihood.samples
        if self.is_latent:  # Forecasts will start from the samples, so training must too.
            raw = samples.aligned()
            samples = samples.with_states(np.where(np.isnan(raw), samples.states, raw))
        runs = _runs(replace(old.setting, steps=steps), self.parameters, old.parameters, samples)
        return self._then(runs, iterations, _SETTLE)

    def on(self, samples: Samples, iterations: int) -> Self | None:
        """Go on with other samples."""
        return self._then(self.restated(samples, self.likelihood.setting), iterations)

    def refinements(self, iterations: int) -> Iterator[Self]:
        """Shorten the steps of a differential equation while that makes it more precise."""
        fit = self
        for substeps in () if self.network.system.discrete else (2, 4, 8):
            old = fit.likelihood
            scheme = replace(old.setting.scheme, substeps=substeps)
            start = fit.restated(old.samples, replace(old.setting, scheme=scheme))
            same = start and abs(start.value - old.value) < _SLIGHT * len(old.samples)
            if (same and fit.is_latent) or not (finer := fit._then(start, iterations)):
                return
            yield finer
            if finer.unexplained > _FINER * fit.unexplained:
                return
            fit = finer

    def restated(self, samples: Samples, setting: Setting) -> Likelihood | None:
        """Return the same kind of likelihood at the same parameters, for other samples or steps."""
        if not self.is_latent:
            return _runs(setting, self.parameters, self.likelihood.parameters, samples)
        hidden = Observation.of(self.network.system).hidden
        return carried_over(self.likelihood, setting, samples, hidden)


def regression(
    network: Network,
    parameters: Parameters,
    guess: Floats,
    samples: Samples,
    scheme: Scheme,
    steps: int = 1,
) -> Regression | None:
    """Return the likelihood that training starts from, on standardised samples."""
    system = network.system
    if Observation.of(system).whole:
        system = replace(system, observed=None)
    setting = Setting(system, scheme, np.ones(samples.states.shape[1]), parameters.bounds, steps)
    return _runs(setting, parameters, guess, samples)


def _runs(
    setting: Setting, parameters: Parameters, values: Floats, samples: Samples
) -> Regression | None:
    """Return the errors of free runs as long as the setting's. None if too few of them fit."""
    steps = setting.steps
    kind: type[Regression] = Regression
    if setting.system.observed:
        kind = WashedRegression
    elif steps == 1 and parameters.linear:
        kind = LinearRegression
    ends = samples.scored(kind.lead_in(setting, samples) + steps - 1)
    if ends.sum() < max(2 * steps, _FEWEST_ROWS):
        return None
    # Overlapping runs get more from a short record, but a long one has enough starts without.
    overlap = np.clip(_OVERLAPPING_ROWS / len(samples), 1, 3)
    with np.errstate(all="ignore"):
        return kind.at(setting, values, samples, max(int(steps / overlap), 1))


def common_rows(fits: Sequence[Trained]) -> Bools:
    """Mark the rows that all of some fits to the same samples score."""
    reach = max(fit.likelihood.setting.reach for fit in fits)
    return np.logical_and.reduce([fit.likelihood.samples.scored(reach) for fit in fits])


def evidences(fits: Sequence[Trained]) -> Floats:
    """Return the log evidence of fits to the same samples, over their `common_rows`."""
    common = common_rows(fits)
    values = [-fit.likelihood.row_values() @ common - fit.posterior.complexity for fit in fits]
    return np.array(values)
