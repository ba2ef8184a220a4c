"""Estimate the trajectory behind noisy or gappy samples, for a model that is already trained."""

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.engine.stepper import Stepper
from tauflow.training.latent import Latent
from tauflow.training.likelihood import Noise, Setting
from tauflow.training.samples import Samples

_TIGHTENING = 3.0
_JUMP = 3.5  # Standard errors of evidence for a jump, beyond which a step keeps its slack.
_OUTLIER = 5.0
_LONG_GAP, _LONGEST_RUN = 8, 2000


def estimate_states(
    setting: Setting, parameters: Floats, samples: Samples, noise: Noise, *, screen: bool = False
) -> Latent:
    """Return the likelihood, linearised at the most likely trajectory.

    Gauss-Newton from the samples themselves would diverge under a nearly deterministic model, so
    the process noise starts large and is lowered by stages. It stays high at any step that the
    model cannot explain, which keeps one bad stretch from spoiling its neighbours. With
    ``screen``, outliers become missing values.
    """
    latent = _annealed(setting, parameters, samples, noise, screen)
    # A long gap can be bridged by the wrong loop of the attractor, which then needs jumps.
    for _ in range(2):
        if not _jumps(latent) or (bridged := _run_through_gaps(latent)) is None:
            break
        other = _annealed(setting, parameters, bridged, noise, screen)
        if not np.isfinite(other.value) or _jumps(other) >= _jumps(latent):
            break
        latent = other
    return latent


def _jumps(latent: Latent) -> float:
    """Measure how much slack the steps have kept, beyond what any step has."""
    slack = np.maximum(latent.slack, latent.noise.process[:, None])
    return float(np.log(slack / slack.min(axis=1, keepdims=True)).sum())


def _run_through_gaps(latent: Latent) -> Samples | None:
    """Fill each long gap by running the model on from before it. None if there are none."""
    samples, setting = latent.samples, latent.setting
    empty = np.isnan(samples.measured).all(axis=1) & (samples.position > setting.reach)
    firsts, ends = np.flatnonzero(np.diff(empty, prepend=False, append=False)).reshape(-1, 2).T
    long = (ends - firsts >= _LONG_GAP) & (ends - firsts <= _LONGEST_RUN)
    if not long.any():
        return None
    firsts, lengths = firsts[long], (ends - firsts)[long]
    stepper = Stepper(setting.stepper(latent.parameters).system, setting.scheme, int(lengths.max()))
    series = np.pad(samples.series, ((0, stepper.steps), (0, 0)), "edge")
    runs, states = (
        stepper.run(setting.weights(latent.parameters), series, firsts - 1),
        samples.states.copy(),
    )
    for run, first, length in zip(runs.transpose(2, 0, 1), firsts, lengths, strict=True):
        if (np.abs(run[:length] - states[first]) < 10 * setting.scale).all():
            states[first : first + length] = run[:length]
    return samples.with_states(states)


def _annealed(
    setting: Setting, parameters: Floats, samples: Samples, noise: Noise, screen: bool
) -> Latent:
    level = noise.measurement / 2
    if not samples.complete:
        level = np.maximum(level, setting.scale / 30)
    stages = np.log(max((level / noise.process).max(), 1.0)) / np.log(_TIGHTENING)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        latent = Latent.at(setting, parameters, samples, noise, level[:, None])
        for _ in range(min(int(np.ceil(stages)), 8) + 1 + 2 * screen):
            if not np.isfinite(latent.value):
                break
            samples = latent.samples.with_states(latent.best_states())
            if screen and (outliers := _worst_outliers(latent)).any():
                samples, slack = samples.without(outliers), latent.slack
            else:
                surprises = latent.step_surprises()
                slack = np.where(surprises > _JUMP, latent.slack, latent.slack / _TIGHTENING)
            following = Latent.at(setting, parameters, samples, noise, slack)
            if not np.isfinite(following.value):
                break
            latent = following
    return latent


def _worst_outliers(latent: Latent) -> Bools:
    # An outlier makes its neighbours look wrong too, so only local peaks are taken.
    surprises = latent.sample_surprises()
    reach = min(latent.setting.reach, 40) + 2
    padded = np.pad(surprises.max(axis=1), reach)
    peaks = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1).max(axis=1)
    return (surprises > _OUTLIER) & (surprises == peaks[:, None])


def find_spikes(samples: Samples) -> Bools:
    """Mark lone values that stand far from their neighbours, without a model.

    The yardstick is a high quantile of the same distance nearby, so that a signal made of sharp
    peaks keeps them. So does one whose spikes recur, or are all that it has.
    """
    from scipy.ndimage import median_filter, percentile_filter

    spikes = np.zeros(samples.measured.shape, dtype=bool)
    for values, marks in zip(samples.measured.T, spikes.T, strict=True):
        rows = np.flatnonzero(~np.isnan(values))
        if len(rows) < 30:
            continue
        known = values[rows]
        distance = np.abs(known - median_filter(known, 5, mode="mirror"))
        steps = np.abs(np.diff(known, prepend=known[1]))
        yardstick = np.maximum(
            percentile_filter(steps, 80, 41, mode="mirror"), np.quantile(steps, 0.8)
        )
        inside = (samples.position[rows] > 1) & (np.roll(samples.position[rows], -2) > 1)
        marks[rows] = (distance > 4 * yardstick) & (distance > known.std()) & inside
        if marks.any() and (_is_featureless(known[~marks[rows]]) or _recur(marks, samples.inputs)):
            marks[:] = False
    return spikes


def _is_featureless(values: Floats) -> bool:
    """Say whether values are constant or white, so that any spikes were the whole signal."""
    centred = values - values.mean()
    lags = range(1, min(len(values) // 10, 50))
    largest = max((abs(centred[lag:] @ centred[:-lag]) for lag in lags), default=0.0)
    return bool(largest <= 4 * (centred @ centred) / np.sqrt(len(values)))


def _recur(marks: Bools, inputs: Floats) -> bool:
    """Say whether most spikes follow one another, or an input's jumps, at one lag."""
    from scipy.signal import correlate

    jumps = np.abs(np.diff(inputs, axis=0, prepend=inputs[:1]))
    for cause in (marks, *(jumps > 4 * jumps.mean(axis=0)).T):
        # Neighbouring lags count together, since a period need not be whole.
        near = np.convolve(cause, [1.0, 1.0])[: len(cause)] > 0
        matches = correlate(marks * 1.0, near * 1.0)[len(marks) - 1 + 3 * (cause is marks) :]
        if matches.max(initial=0) > max(3.5, (0.5 + near.mean()) * marks.sum()):
            return True
    return False
