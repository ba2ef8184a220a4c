"""Estimate the trajectory behind noisy or gappy samples, for a model that is already trained."""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Bools, Floats, Ints
from tauflow.engine.stepper import Stepper
from tauflow.training.latent import Latent
from tauflow.training.likelihood import Noise, Setting
from tauflow.training.samples import Samples

# The factor by which each stage lowers the process noise. Long gaps and outliers need more stages.
_TIGHTENING, _QUICKLY = 3.0, 9.0
_MOST_TIGHTENING = 6000.0
_JUMP = 3.5  # Standard errors of evidence for a jump, beyond which a step keeps its slack.
_OUTLIER = 5.0  # Standard errors from what the other samples predict.
_OUTLIER_REACH = 40  # The most rows over which one outlier is taken to disturb others.
_LONG_GAP, _LONGEST_RUN = 8, 2000  # The lengths of the gaps that are also tried by a free run.
_EASE = 0.1  # The least slack of a step, as a share of its misfit.
_RUNAWAY = 10  # Spreads of the signal.


def estimate_states(
    setting: Setting,
    parameters: Floats,
    samples: Samples,
    noise: Noise,
    *,
    screen: bool = False,
    quick: bool = False,
) -> Latent:
    """Return the likelihood, linearised at the most likely trajectory.

    Gauss-Newton from the samples themselves would diverge under a nearly deterministic model, so
    the process noise starts large and is lowered by stages. It stays high at any step that the
    model cannot explain, which keeps one bad stretch from spoiling its neighbours. With
    ``screen``, outliers become missing values. A forecast can be ``quick``, with fewer stages.
    """
    latent = _annealed(setting, parameters, samples, noise, screen, quick)
    # A long gap can be bridged by the wrong loop of the attractor, which then needs jumps. A free
    # run finds the right one, unless it starts within reach of another wrong gap: hence two rounds.
    for _ in range(2):
        if not _has_jumps(latent) or (bridged := _run_through_gaps(latent)) is None:
            break
        other = _annealed(setting, parameters, bridged, noise, screen, quick)
        if not other.value < latent.value:
            break
        latent = other
    return latent


def _has_jumps(latent: Latent) -> bool:
    """Say whether some steps have kept more slack than others."""
    slack = np.maximum(latent.slack, latent.noise.process[:, None])
    return bool(np.ptp(slack, axis=1).any())


def _long_gaps(setting: Setting, samples: Samples) -> tuple[Ints, Ints]:
    """Return the first rows and the lengths of the long gaps that have a history before them."""
    empty = np.isnan(samples.measured).all(axis=1) & (samples.position > setting.reach)
    firsts, ends = np.flatnonzero(np.diff(empty, prepend=False, append=False)).reshape(-1, 2).T
    long = (ends - firsts >= _LONG_GAP) & (ends - firsts <= _LONGEST_RUN)
    return firsts[long], (ends - firsts)[long]


def _run_through_gaps(latent: Latent) -> Samples | None:
    """Fill each long gap by running the model on from before it. None if there are none."""
    samples, setting = latent.samples, latent.setting
    firsts, lengths = _long_gaps(setting, samples)
    if not len(firsts):
        return None
    stepper = Stepper(setting.stepper(latent.parameters).system, setting.scheme, int(lengths.max()))
    series = np.pad(samples.series, ((0, stepper.steps), (0, 0)), "edge")
    runs = stepper.run(setting.weights(latent.parameters), series, firsts - 1)
    states = samples.states.copy()
    for run, first, length in zip(runs.transpose(2, 0, 1), firsts, lengths, strict=True):
        if (np.abs(run[:length] - states[first]) < _RUNAWAY * setting.scale).all():
            states[first : first + length] = run[:length]
    return samples.with_states(states)


def _annealed(
    setting: Setting, parameters: Floats, samples: Samples, noise: Noise, screen: bool, quick: bool
) -> Latent:
    level = noise.measurement / 2
    if not samples.complete:
        level = np.maximum(level, setting.scale / 30)
    has_long_gaps = len(_long_gaps(setting, samples)[0]) > 0
    factor = _QUICKLY if quick and not (screen or has_long_gaps) else _TIGHTENING
    stages = np.log(np.clip((level / noise.process).max(), 1, _MOST_TIGHTENING)) / np.log(factor)
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        latent = replace(Latent.at(setting, parameters, samples, noise), slack=level[:, None])
        for _ in range(int(np.ceil(stages)) + 1 + 2 * screen):
            if not np.isfinite(latent.value):
                break
            samples = latent.samples.with_states(latent.best_states())
            if screen and (outliers := _worst_outliers(latent)).any():
                samples, slack = samples.without(outliers), latent.slack
            elif (latent.slack > noise.process[:, None]).any():
                surprises = latent.step_surprises()
                slack = np.where(surprises > _JUMP, latent.slack, latent.slack / factor)
            else:
                slack = latent.slack
            following = replace(Latent.at(setting, parameters, samples, noise), slack=slack)
            if has_long_gaps:
                following = _eased(following)
            if not np.isfinite(following.value):
                break
            latent = following
    return latent


def _eased(latent: Latent) -> Latent:
    """Keep slack at the steps that the last move left far from obeying the model.

    In a long gap no sample holds the trajectory, so forcing those steps shut throws it far out.
    """
    misfits = latent.misfits(latent.linearisation.values, latent.samples.states)
    return replace(latent, slack=np.maximum(latent.slack, _EASE * np.abs(misfits)))


def _worst_outliers(latent: Latent) -> Bools:
    # An outlier makes its neighbours look wrong too, so only local peaks are taken.
    surprises = latent.sample_surprises()
    reach = min(latent.setting.reach, _OUTLIER_REACH) + 2
    padded = np.pad(surprises.max(axis=1), reach)
    peaks = np.lib.stride_tricks.sliding_window_view(padded, 2 * reach + 1).max(axis=1)
    return (surprises > _OUTLIER) & (surprises == peaks[:, None])
