"""What a member's errors at the end of a history say about its next forecast.

Measured systems change. A member that has lately done worse than in training counts for less,
an error that persists is taken to go on for a while, and large errors widen the band.
"""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.stepper import Stepper
from tauflow.fitting.member import PACES_REMEMBERED, Member
from tauflow.training.samples import Samples

_LATEST = 40  # Steps whose errors tell how restless the system is now.
_RUNS = 60  # Started in each history.
_TRAINING_RUNS = 400
_WORST = 100.0  # No square error counts for more than this many usual ones.
_STANDING_FADES, _BIAS_FADES = 6, 3  # In paces.
_UNBIASED_STEPS = 20  # The prior of no bias is worth as much as these.


def with_usual_errors(member: Member, samples: Samples, response: int) -> Member:
    """Let a member adapt, given its standardised training samples and their time scale."""
    pace, samples = int(np.clip(response, 5, 30)), member.washed(samples)
    starts = np.flatnonzero(samples.scored(member.setting.reach + pace - 1)) - pace
    if not len(starts):
        return member
    squares = _squares(member, samples, starts[:: len(starts) // _TRAINING_RUNS + 1], pace)
    usual = np.ma.masked_invalid(squares).mean(axis=0).filled(0.0)
    return replace(member, usual_errors=usual) if usual.all() else member


def standing(member: Member, samples: Samples) -> Floats:
    """Return a factor for the member's share, for each recording of a standardised history."""
    if (usual := member.usual_errors) is None:
        return np.ones(len(samples.ends))
    pace = member.pace
    ages = np.unique(np.linspace(1, PACES_REMEMBERED * pace, _RUNS).astype(int))
    starts, own = _starts(member, samples, ages)
    ratios = np.full((*own.shape, *usual.shape), np.nan)
    if own.any():
        ratios[own] = np.minimum(_squares(member, samples, starts[own], pace) / usual, _WORST)
    since = (ages[:, None] - np.arange(1, pace + 1))[..., None] + 0 * usual
    weights = np.exp(-since / (_STANDING_FADES * pace)) * (since >= 0)
    prior, known = 0.1 * weights.sum(), weights * ~np.isnan(ratios)
    total = (known * np.nan_to_num(ratios)).sum(axis=(1, 2, 3))
    return ((known.sum(axis=(1, 2, 3)) + prior) / (total + prior)) ** 2


def bias(member: Member, samples: Samples, steps: int) -> Floats:
    """Return what to add to each step; shape ``(recordings, steps, states)``."""
    # Training on free runs has traded the next step's error for later ones, so it tells nothing.
    if not member.pace or member.window != 1:
        return np.zeros((len(samples.ends), steps, len(member.scale)))
    errors = _step_errors(member, samples, 4 * _BIAS_FADES * member.pace)
    ages = np.arange(errors.shape[1])[:, None]
    weights = np.exp(-ages / (_BIAS_FADES * member.pace)) * ~np.isnan(errors)
    errors, count = np.nan_to_num(errors), weights.sum(axis=1)
    total, variance = (weights * errors).sum(axis=1), (weights * errors**2).sum(axis=1)
    # As James and Stein would, keep only the share that chance does not explain.
    chance = variance * (weights**2).sum(axis=1) / np.maximum(count, 1)
    real = np.maximum(1 - 0.7 * chance / (total**2 + 1e-300), 0)
    fading = np.exp(-np.arange(steps) / (_STANDING_FADES * member.pace))
    return (real * total / (count + _UNBIASED_STEPS))[:, None] * fading[:, None]


def unrest(member: Member, samples: Samples) -> Floats:
    """Return each recording's latest errors over those of training, but at least 1."""
    if len(member.observation.hidden):
        return np.ones((len(samples.ends), 1))
    squares = (_step_errors(member, samples, _LATEST) / member.noise.process) ** 2
    count = _starts(member, samples, np.arange(1, _LATEST + 1))[1].sum(axis=1, keepdims=True)
    ratio = (np.nansum(squares, axis=1) + _LATEST / 4) / (count + _LATEST / 4)
    return np.clip(np.sqrt(ratio), 1.0, 4.0)


def _starts(member: Member, samples: Samples, ages: Ints) -> tuple[Ints, np.ndarray]:
    """Return the rows so long before each recording's end, and which have the past for a run."""
    ends = samples.ends[:, None]
    return ends - ages, ages <= samples.position[ends] - member.setting.reach


def _step_errors(member: Member, samples: Samples, count: int) -> Floats:
    """Return the errors of each recording's last steps, the newest first. NaN where unknown."""
    starts, own = _starts(member, samples, np.arange(1, count + 1))
    errors, weights = np.full((*own.shape, len(member.scale)), np.nan), member.network.weights
    if own.any():
        stepped = member.setting.stepper(weights).run(weights, samples.series, starts[own])
        errors[own] = samples.measured[starts[own] + 1] - stepped[0].T
    return errors


def _squares(member: Member, samples: Samples, starts: Ints, steps: int) -> Floats:
    """Return free runs' square errors in the user's units; shape ``(starts, steps, channels)``."""
    network, inverse, after = member.network, member.scaling.inverse, ((0, steps), (0, 0))
    runs = Stepper(network.system, member.scheme, steps).run(
        network.weights, np.pad(samples.series, after), starts
    )
    measured = np.pad(samples.measured[:, member.observation.visible], after)
    truth = inverse(measured[starts[:, None] + np.arange(1, steps + 1)])
    with np.errstate(over="ignore", invalid="ignore"):
        return (np.nan_to_num(inverse(runs.transpose(2, 0, 1)), nan=np.inf) - truth) ** 2
