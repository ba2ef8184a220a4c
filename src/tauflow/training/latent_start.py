"""Where the latent likelihood starts from, if not from a regression."""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.observation import Observation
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


def first_latent(
    setting: Setting, parameters: Floats, samples: Samples, observation: Observation
) -> Latent:
    """Start with so much process noise that the trajectory follows the data, right or wrong."""
    visible, hidden = observation.visible, observation.hidden
    process = samples.typical_steps() / 2
    process[hidden] = setting.scale[hidden] * (process / setting.scale)[visible].mean()
    # Third differences leave little of a smooth signal, and 20 times the variance of white noise.
    rough = np.diff(samples.states, 3, axis=0)[samples.position[3:] > 2]
    measurement = np.maximum(np.sqrt((rough**2).mean(axis=0) / 20), process / 10)
    noise = Noise(process, measurement).with_hidden_floor(setting.scale, hidden)
    with np.errstate(all="ignore"):
        return Latent.at(setting, parameters, samples, noise)


def carried_over(old: Likelihood, setting: Setting, samples: Samples, hidden: Ints) -> Latent:
    """Go on with other samples, leaving enough slack for them to pull the parameters."""
    if len(hidden):
        wash = Wash(setting.stepper(old.parameters).system, setting.scheme, hidden)
        rest = old.samples.states.mean(axis=0)
        samples = wash.states(setting.weights(old.parameters), samples, rest)
    process = np.maximum(old.noise.process, old.noise.measurement / NEGLIGIBLE)
    noise = Noise(process, old.noise.measurement)
    with np.errstate(over="ignore", invalid="ignore"):
        return replace(estimate_states(setting, old.parameters, samples, noise), slack=0.0)
