"""Draw a network's possible futures, from the errors of its weights, its states and its steps."""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.engine.stepper import Stepper
from tauflow.forecasters.dynamics import Dynamics
from tauflow.training.latent import Latent
from tauflow.training.samples import Samples

_DRAWN_STEPS = 5000  # Beyond this lead, the weights' uncertainty repeats its pattern.
_NUDGE = 1e-6  # The share of a draw of the weights by which its slope is found.


def draw_paths(
    dynamics: Dynamics,
    samples: Samples,
    inputs: Floats,
    bias: Floats | float,
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Draw the channels that follow `Dynamics.washed` samples, in mirrored pairs.

    ``bias`` is added to each step. After training on free runs, the first path is undisturbed.
    """
    (origins, steps, _), needs, network = inputs.shape, dynamics.needs, dynamics.network
    series = _disturbed_series(dynamics, samples, inputs, count // 2, rng)
    series[:, :, needs:, samples.series.shape[1] :] += bias
    kicked = replace(network.system, inputs=samples.series.shape[1], kicked=True)
    starts = np.arange(origins * count) * (needs + steps) + needs - 1
    runs = Stepper(kicked, dynamics.scheme, steps).run(
        network.weights, series.reshape(-1, series.shape[-1]), starts
    )
    return runs.transpose(2, 0, 1).reshape(origins, count, steps, -1)


def _disturbed_series(
    dynamics: Dynamics, samples: Samples, inputs: Floats, pairs: int, rng: np.random.Generator
) -> Floats:
    """Return ``(origins, paths, rows, columns)``: states, inputs, and a kick for each state."""
    (origins, steps, _), needs = inputs.shape, dynamics.needs
    states, width = samples.states.shape[1], samples.series.shape[1]
    rows = samples.ends[:, None] + np.arange(1 - needs, 1)
    latent = dynamics.estimate(samples)
    present = samples.states if latent is None else latent.best_states()
    central = np.zeros((origins, needs + steps, width))
    central[:, :needs] = np.hstack([present, samples.inputs])[rows]
    central[:, needs:, states:] = inputs

    draw = np.arange(pairs) % len(dynamics.draws)
    errors = np.zeros((origins, pairs, needs + steps, width + states))
    kicks = errors[:, :, needs:, width:]
    kicks[:] = balanced_normal(rng, kicks.shape) * dynamics.noise.process
    kicks += _weight_kicks(dynamics, central)[:, draw]
    if latent is not None:
        errors[:, :, :needs, :states] = _state_errors(dynamics, latent, rows, rng)[:, draw]
    if dynamics.standardised:
        errors[:, :, :needs, states:width] = _unseen_inputs(samples, rows, pairs, rng)
    if dynamics.steps > 1:
        errors[:, 0] = 0.0

    series = np.concatenate([errors, -errors], axis=1)
    series[..., :width] += central[:, None]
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


def _weight_kicks(dynamics: Dynamics, central: Floats) -> Floats:
    """Return what each draw of the weights adds to each step of the undisturbed run.

    Running the drawn weights themselves would be wrong: a network's posterior is a thin curved
    sheet, which a straight step of its own size leaves.
    """
    (origins, length, width), setting = central.shape, dynamics.setting
    needs, weights = setting.reach + 1, dynamics.network.weights
    steps, states = min(length - needs, _DRAWN_STEPS), setting.system.states
    series = central[:, : needs + steps].copy()
    flat, firsts = series.reshape(-1, width), np.arange(origins) * (needs + steps) + needs - 1
    run = Stepper(setting.system, dynamics.scheme, steps).run(weights, flat, firsts)
    series[:, needs:, :states] = run.transpose(2, 0, 1)
    starts, step = (firsts[:, None] + np.arange(steps)).ravel(), setting.stepper(weights).run
    moved = np.stack([step(weights + _NUDGE * draw, flat, starts)[0] for draw in dynamics.draws])
    kicks = (moved - step(weights, flat, starts)).reshape(len(moved), states, origins, steps)
    kicks = np.nan_to_num(kicks.transpose(2, 0, 3, 1) / _NUDGE)
    return kicks[:, :, np.arange(length - needs) % steps]


def _state_errors(
    dynamics: Dynamics, latent: Latent, rows: Ints, rng: np.random.Generator
) -> Floats:
    """Draw errors of the history by estimating it again from simulated noise."""
    covariance, errors = latent.covariance, []
    for draw in dynamics.draws:
        noise = np.sqrt(covariance.measurement) * rng.standard_normal(covariance.measurement.shape)
        misfits = np.sqrt(covariance.process) * rng.standard_normal(covariance.process.shape)
        misfits += covariance.push(noise) + draw @ latent.by_parameter
        left = noise - covariance.measurement * covariance.pull(covariance.solve(misfits))
        errors.append(left.T[rows])
    return np.stack(errors, axis=1)


def balanced_normal(rng: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Draw normal values whose mean square along axis 1 is one, unless they are too few."""
    values = rng.standard_normal(shape)
    return values / np.sqrt((values**2).mean(axis=1, keepdims=True)) if shape[1] > 2 else values
