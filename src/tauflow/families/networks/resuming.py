"""Go on training a network of which only the forecaster is left."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from tauflow.forecasters.dynamics import Dynamics
from tauflow.forecasters.forecaster import Training
from tauflow.forecasters.joint_dynamics import JointDynamics, to_learn_from
from tauflow.forecasters.network import NetworkForecaster
from tauflow.forecasters.track_record import usual_errors
from tauflow.models.lag_network import LagNetwork
from tauflow.parallel import parallel_map
from tauflow.training.lag_priors import parameters_of
from tauflow.training.latent_start import carried_over
from tauflow.training.likelihood import Likelihood
from tauflow.training.samples import Samples
from tauflow.training.trainer import Trained, regression

_ITERATIONS = 20


def resumed(old: NetworkForecaster, samples: Samples) -> NetworkForecaster:
    """Train it as it was trained, on samples in its own view. Its delays stay."""
    dynamics, errors = _trained_on(old.dynamics, samples), old.run_errors
    errors = None if errors is None else usual_errors(dynamics, samples, len(errors))
    return NetworkForecaster(dynamics, old.pace, errors)


def resumed_jointly(
    old: JointDynamics, samples: Samples, each: Callable[..., Sequence[Dynamics]] = parallel_map
) -> JointDynamics:
    """Resume ``each`` part, on the present estimate of its sources."""
    estimate = old.states(samples)
    jobs = [
        (part, to_learn_from(samples, old.targets[k], old.sources[k], estimate), k)
        for k, part in enumerate(old.parts)
    ]
    parts = tuple(each(lambda job: _trained_on(*job), jobs))
    return old.of_parts(parts, old.targets, old.sources, old.inputs)


def _trained_on(dynamics: Dynamics, samples: Samples, seed: int = 0) -> Dynamics:
    network = dynamics.network
    assert isinstance(network, LagNetwork)
    parameters = parameters_of(network, samples, None, np.random.default_rng(0))
    parameters = replace(
        parameters, prior=parameters.prior.recalled(network.weights, dynamics.draws)
    )
    start: Likelihood | None = regression(
        network, parameters, network.weights, samples, dynamics.scheme, dynamics.steps
    )
    if start and dynamics.training is Training.LATENT:
        hidden = dynamics.observation.hidden
        start = carried_over(replace(start, noise=dynamics.noise), start.setting, samples, hidden)
    if (fit := Trained.of(network, parameters, start, _ITERATIONS)) is None:
        return dynamics
    return Dynamics.of(fit, seed, dynamics.screens, dynamics.standardised)
