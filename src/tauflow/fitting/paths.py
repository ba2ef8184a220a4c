"""Draw a member's possible futures, from the errors of its weights, its states and its steps."""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.stepper import Stepper
from tauflow.fitting import track_record
from tauflow.fitting.member import Member
from tauflow.training.latent import Latent
from tauflow.training.samples import Samples

_DRAWN_STEPS = 5000  # Beyond this lead, the weights' uncertainty repeats its pattern.
_NUDGE = 1e-6  # The share of a draw of the weights by which its slope is found.


def draw_paths(
    member: Member,
    history: Samples,
    future: Floats,
    count: int,
    rng: np.random.Generator,
    screen: bool,
) -> tuple[Floats, Floats, Floats]:
    """Draw futures for each recording of ``history``, in mirrored pairs.

    ``future`` holds the inputs, shape ``(origins, steps, inputs)``. Returns the paths to average
    and those that might be measured, both ``(origins, paths, steps, channels)``, and the member's
    standing at each origin.
    """
    (origins, steps, _), scaling, needs = future.shape, member.scaling, member.setting.reach + 1
    samples = member.standardised(history)
    inputs = scaling.forward(future, history.states.shape[1])
    series = _disturbed_series(member, samples, inputs, count // 2, rng, screen)
    kicked = replace(member.network.system, inputs=samples.series.shape[1], kicked=True)
    starts = np.arange(origins * count) * (needs + steps) + needs - 1
    runs = Stepper(kicked, member.scheme, steps).run(
        member.network.weights, series.reshape(-1, series.shape[-1]), starts
    )
    paths = runs.transpose(2, 0, 1).reshape(origins, count, steps, -1)
    if scaling.season:
        paths = paths + scaling.cycle(history, steps)[1][:, None]
    measured = paths + member.channel_noise.measurement * _balanced_normal(rng, paths.shape)
    if member.window:
        centre = np.median(measured, axis=1, keepdims=True)
        deviations = measured - centre
        measured = centre + track_record.band_scale(member, samples, deviations) * deviations
    # Training on free runs has made the undisturbed run the best guess, if the scale is plain.
    if member.window > 1 and scaling.power == 1:
        paths = paths[:, :1]
    return scaling.inverse(paths), scaling.inverse(measured), track_record.standing(member, samples)


def _disturbed_series(
    member: Member,
    samples: Samples,
    inputs: Floats,
    pairs: int,
    rng: np.random.Generator,
    screen: bool,
) -> Floats:
    """Return ``(origins, paths, rows, columns)``: states, inputs, and a kick for each state."""
    (origins, steps, _), needs = inputs.shape, member.setting.reach + 1
    states, width = samples.states.shape[1], samples.series.shape[1]
    rows = samples.ends[:, None] + np.arange(1 - needs, 1)
    latent = member.estimate(samples, screen)
    present = samples.states if latent is None else latent.best_states()
    central = np.zeros((origins, needs + steps, width))
    central[:, :needs] = np.hstack([present, samples.inputs])[rows]
    central[:, needs:, states:] = inputs

    draw = np.arange(pairs) % len(member.draws)
    errors = np.zeros((origins, pairs, needs + steps, width + states))
    kicks = errors[:, :, needs:, width:]
    kicks[:] = _balanced_normal(rng, kicks.shape) * member.noise.process
    kicks += _weight_kicks(member, central)[:, draw]
    if latent is not None:
        errors[:, :, :needs, :states] = _state_errors(member, latent, rows, rng)[:, draw]
    if member.scaling.centre.any():
        errors[:, :, :needs, states:width] = _unseen_inputs(samples, rows, pairs, rng)
    if member.window > 1:
        errors[:, 0] = 0.0

    series = np.concatenate([errors, -errors], axis=1)
    series[..., :width] += central[:, None]
    series[:, :, needs:, width:] += track_record.bias(member, samples, steps)[:, None]
    return series


def _unseen_inputs(samples: Samples, rows: Ints, pairs: int, rng: np.random.Generator) -> Floats:
    """Before a short history, standardised inputs were not steady: they were anything usual."""
    unseen = np.isnan(samples.measured[rows]).all(axis=2).cumprod(axis=1)
    unseen *= samples.position[rows[:, :1]] == 0
    if not unseen.any():
        return np.zeros(1)
    shapes = [(len(rows), pairs, n, samples.inputs.shape[1]) for n in (1, rows.shape[1])]
    levels, wiggles = map(rng.standard_normal, shapes)
    return unseen[:, None, :, None] * (levels + wiggles)


def _weight_kicks(member: Member, central: Floats) -> Floats:
    """Return what each draw of the weights adds to each step of the undisturbed run.

    Running the drawn weights themselves would be wrong: a network's posterior is a thin curved
    sheet, which a straight step of its own size leaves.
    """
    (origins, length, width), setting = central.shape, member.setting
    needs, weights = setting.reach + 1, member.network.weights
    steps, states = min(length - needs, _DRAWN_STEPS), setting.system.states
    series = central[:, : needs + steps].copy()
    flat, firsts = series.reshape(-1, width), np.arange(origins) * (needs + steps) + needs - 1
    run = Stepper(setting.system, member.scheme, steps).run(weights, flat, firsts)
    series[:, needs:, :states] = run.transpose(2, 0, 1)
    starts, step = (firsts[:, None] + np.arange(steps)).ravel(), setting.stepper(weights).run
    moved = np.stack([step(weights + _NUDGE * draw, flat, starts)[0] for draw in member.draws])
    kicks = (moved - step(weights, flat, starts)).reshape(len(moved), states, origins, steps)
    kicks = np.nan_to_num(kicks.transpose(2, 0, 3, 1) / _NUDGE)
    return kicks[:, :, np.arange(length - needs) % steps]


def _state_errors(member: Member, latent: Latent, rows: Ints, rng: np.random.Generator) -> Floats:
    """Draw errors of the history by estimating it again from simulated noise."""
    covariance, errors = latent.covariance, []
    for draw in member.draws:
        noise = np.sqrt(covariance.measurement) * rng.standard_normal(covariance.measurement.shape)
        misfits = np.sqrt(covariance.process) * rng.standard_normal(covariance.process.shape)
        misfits += covariance.push(noise) + draw @ latent.by_parameter
        left = noise - covariance.measurement * covariance.pull(covariance.solve(misfits))
        errors.append(left.T[rows])
    return np.stack(errors, axis=1)


def _balanced_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Draw normal values whose mean square along axis 1 is exactly one."""
    values = rng.standard_normal(shape)
    return values / np.sqrt((values**2).mean(axis=1, keepdims=True))
