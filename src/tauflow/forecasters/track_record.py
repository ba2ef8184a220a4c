"""What a network's errors at the end of a history say about its next forecast.

Measured systems change. An error that persists is taken to go on for a while, and large errors
widen the band.
"""

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.stepper import Stepper
from tauflow.forecasters.dynamics import Dynamics
from tauflow.forecasters.forecaster import Training
from tauflow.training.samples import Samples

PACES_REMEMBERED = 12
_LATEST = 40  # Steps whose errors tell how restless the system is now.
_TRAINING_STEPS = 12_000  # Over all the runs that measure the usual errors.
_MEDIAN_SQUARE = 0.55  # Of some ten standard normal values, on average.
_BIAS_FADES = 3  # Paces, into the past. Into the future it takes twice as long.
_UNBIASED_STEPS = 50  # The prior of no bias is worth as much as these.


def bias(dynamics: Dynamics, samples: Samples, steps: int, pace: int | None) -> Floats | float:
    """Return what to add to each step; shape ``(recordings, 1, steps, states)``."""
    # Training on free runs has traded the next step's error for later ones, so it says nothing.
    if not pace or dynamics.training is Training.LATENT or dynamics.steps > 1:
        return 0.0
    errors = _step_errors(dynamics, samples, PACES_REMEMBERED * pace)
    ages = np.arange(errors.shape[1])[:, None]
    weights = np.exp(-ages / (_BIAS_FADES * pace)) * ~np.isnan(errors)
    errors, count = np.nan_to_num(errors), weights.sum(axis=1)
    total, variance = (weights * errors).sum(axis=1), (weights * errors**2).sum(axis=1)
    # As James and Stein would, keep only the share that chance does not explain.
    chance = variance * (weights**2).sum(axis=1) / np.maximum(count, 1)
    real = np.maximum(1 - 0.7 * chance / (total**2 + 1e-300), 0)
    fading = np.exp(-np.arange(steps) / (2 * _BIAS_FADES * pace))
    return (real * total / (count + _UNBIASED_STEPS))[:, None, None] * fading[:, None]


def usual_errors(dynamics: Dynamics, samples: Samples, steps: int) -> Floats | None:
    """Return the mean square errors of free runs in the training samples, if there are any."""
    starts = np.flatnonzero(samples.scored(dynamics.setting.reach + steps - 1)) - steps
    if not len(starts):
        return None
    starts = starts[:: len(starts) // max(_TRAINING_STEPS // steps, 40) + 1]
    squares = _squares(dynamics, dynamics.washed(samples), starts, steps)
    usual = np.ma.masked_invalid(squares).mean(axis=0).filled(0.0)
    return usual if usual.all() else None


def band_scale(
    dynamics: Dynamics, samples: Samples, deviations: Floats, usual: Floats | None
) -> Floats:
    """Return the factor for paths' ``deviations``, shape ``(origins, paths, steps, channels)``.

    ``usual`` are the `usual_errors` of long runs.
    """
    scale = _unrest(dynamics, samples)[:, None, None]
    if usual is None:
        return scale
    # Drawn paths pile up each step's error, though in a plant most of it is the sensor's, and goes.
    leads = np.minimum(np.arange(deviations.shape[2]), len(usual) - 1)
    drawn = np.median(deviations[:, :, : len(usual)] ** 2, axis=1, keepdims=True) / _MEDIAN_SQUARE
    ratio = _later_half(usual[: drawn.shape[2]]) / (_later_half(drawn) + 1e-300)
    return scale * np.clip(np.nan_to_num(ratio, nan=1.0) ** 0.5, 0.02, 3.0)[:, :, leads]


def _later_half(squares: Floats) -> Floats:
    """For each lead, along the last axis but one, add up the leads from half as far."""
    totals = squares.cumsum(axis=-2)
    return totals - (totals - squares)[..., np.arange(squares.shape[-2]) // 2, :]


def _unrest(dynamics: Dynamics, samples: Samples) -> Floats:
    """Return each recording's latest errors over those of training, but at least 1."""
    if len(dynamics.observation.hidden):
        return np.ones((len(samples.ends), 1))
    squares = (_step_errors(dynamics, samples, _LATEST) / dynamics.noise.process) ** 2
    count = _starts(dynamics, samples, np.arange(1, _LATEST + 1))[1].sum(axis=1, keepdims=True)
    ratio = (np.nansum(squares, axis=1) + _LATEST / 4) / (count + _LATEST / 4)
    return np.clip(np.sqrt(ratio), 1.0, 4.0)


def _starts(dynamics: Dynamics, samples: Samples, ages: Ints) -> tuple[Ints, np.ndarray]:
    """Return the rows so long before each recording's end, and which have the past for a run."""
    ends = samples.ends[:, None]
    return ends - ages, ages <= samples.position[ends] - dynamics.setting.reach


def _step_errors(dynamics: Dynamics, samples: Samples, count: int) -> Floats:
    """Return the errors of each recording's last steps, the newest first. NaN where unknown."""
    starts, own = _starts(dynamics, samples, np.arange(1, count + 1))
    errors, weights = np.full((*own.shape, len(dynamics.scale)), np.nan), dynamics.network.weights
    if own.any():
        stepped = dynamics.setting.stepper(weights).run(weights, samples.series, starts[own])
        errors[own] = samples.measured[starts[own] + 1] - stepped[0].T
    return errors


def _squares(dynamics: Dynamics, samples: Samples, starts: Ints, steps: int) -> Floats:
    """Return the square errors of free runs; shape ``(starts, steps, channels)``."""
    network, after = dynamics.network, ((0, steps), (0, 0))
    runs = Stepper(network.system, dynamics.scheme, steps).run(
        network.weights, np.pad(samples.series, after), starts
    )
    measured = np.pad(samples.measured[:, dynamics.observation.visible], after)
    truth = measured[starts[:, None] + np.arange(1, steps + 1)]
    with np.errstate(over="ignore", invalid="ignore"):
        return (np.nan_to_num(runs.transpose(2, 0, 1), nan=np.inf) - truth) ** 2
