"""Go on training a network of which only the forecaster is left."""

from dataclasses import replace

import numpy as np

from tauflow.forecasters.dynamics import Dynamics
from tauflow.forecasters.forecaster import Training
from tauflow.forecasters.network import NetworkForecaster
from tauflow.forecasters.track_record import usual_errors
from tauflow.models.lag_network import LagNetwork
from tauflow.training.lag_priors import parameters_of
from tauflow.training.latent_start import carried_over
from tauflow.training.likelihood import Likelihood
from tauflow.training.samples import Samples
from tauflow.training.trainer import Trained, regression

_ITERATIONS = 20


def resumed(old: NetworkForecaster, samples: Samples) -> NetworkForecaster:
    """Train it as it was trained, on samples in its own view. Its delays stay."""
    dynamics, network = old.dynamics, old.dynamics.network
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
        return old
    dynamics, errors = Dynamics.of(fit, 0, dynamics.screens, dynamics.standardised), old.run_errors
    errors = None if errors is None else usual_errors(dynamics, samples, len(errors))
    return NetworkForecaster(dynamics, old.pace, errors)
