"""Where the latent likelihood of a user's model starts from."""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.observation import Observation
from tauflow.engine.stepper import Stepper
from tauflow.errors import DataError
from tauflow.training.latent import Latent
from tauflow.training.likelihood import NEGLIGIBLE, Likelihood, Noise, Setting
from tauflow.training.samples import Samples
from tauflow.training.smoothing import estimate_states
from tauflow.training.washing import Wash

_FEWEST_STEPS = 12


def check_length(setting: Setting, samples: Samples) -> None:
    if (steps := samples.scored(setting.reach).sum()) < _FEWEST_STEPS:
        raise DataError(
            f"Too few samples: the model may look back over {setting.reach + 1}, which leaves "
            f"{steps} steps to train on. Check that the delays and dt are in the same unit, or "
            "pass longer recordings."
        )


def typical_steps(samples: Samples) -> Floats:
    """Return each state's root mean square change from one sample to the next."""
    return np.sqrt((samples.steps**2).mean(axis=0))


def first_latent(
    setting: Setting, parameters: Floats, samples: Samples, observation: Observation
) -> Latent:
    """Start with so much process noise that the trajectory follows the data, right or wrong."""
    visible, hidden = observation.visible, observation.hidden
    process = typical_steps(samples) / 2
    process[hidden] = setting.scale[hidden] * (process / setting.scale)[visible].mean()
    # Third differences leave little of a smooth signal, and 20 times the variance of white noise.
    rough = np.diff(samples.states, 3, axis=0)[samples.position[3:] > 2]
    measurement = np.maximum(np.sqrt((rough**2).mean(axis=0) / 20), process / 10)
    noise = with_hidden_floor(Noise(process, measurement), setting.scale, hidden)
    with np.errstate(all="ignore"):
        return Latent.at(setting, parameters, samples, noise)


def with_hidden_floor(noise: Noise, spreads: Floats, hidden: Ints) -> Noise:
    """Keep the hidden states' process noise above a ten-thousandth of their spread.

    Below that, rounding forces `Latent` to hold them near their last estimate, which biases the
    parameters. It floors process noise by the measurement noise, which here has no other use.
    """
    process, measurement = noise.process.copy(), noise.measurement.copy()
    process[hidden] = np.maximum(process, 1e-4 * spreads)[hidden]
    measurement[hidden] = spreads[hidden] / 3
    return Noise(process, measurement)


def carried_over(old: Likelihood, samples: Samples, observation: Observation) -> Latent:
    """Go on with other samples, leaving enough slack for them to pull the parameters."""
    setting, rest = old.setting, old.samples.states.mean(axis=0)
    stepper, weights = setting.stepper(old.parameters), setting.weights(old.parameters)
    wash = Wash(stepper.system, setting.scheme, observation.hidden)
    samples = wash.states(weights, samples, rest)
    if np.isnan(samples.measured[:, observation.visible]).any():
        samples = _stepped_into_gaps(stepper, weights, samples)
    noise = Noise(
        np.maximum(old.noise.process, old.noise.measurement / NEGLIGIBLE), old.noise.measurement
    )
    return replace(estimate_states(setting, old.parameters, samples, noise), slack=0.0)


def _stepped_into_gaps(stepper: Stepper, weights: Floats, samples: Samples) -> Samples:
    """Replace the estimate of each missing value by a step from the rows before it.

    Here gaps start from a linear estimate. Going row by row hands
    each gap a mended history, where `estimate_states` alone would run them all from wrong ones.
    """
    series, missing = samples.series.copy(), np.isnan(samples.measured)
    states = series[:, : missing.shape[1]]
    reach = 2 * np.ptp(states, axis=0)
    for row in np.flatnonzero(missing.any(axis=1) & samples.scored(stepper.depth)):
        stepped = stepper.run(weights, series, np.array([row - 1]))[0, :, 0]
        np.copyto(
            states[row], stepped, where=missing[row] & (np.abs(stepped - states[row]) < reach)
        )
    return replace(samples, states=states.copy())
