"""Draw a network's possible futures, from the errors of its weights, its states and its steps."""

from dataclasses import replace

import numpy as np

from tauflow.arrays import Floats, Ints, Rng
from tauflow.engine.stepper import Stepper
from tauflow.forecasters.dynamics import Dynamics
from tauflow.threads import thread_count, thread_map
from tauflow.training.samples import Samples

_DRAWN_STEPS = 5000  # Beyond this lead, the weights' uncertainty repeats its pattern.
_SHARED_VALUES = 200_000  # Fewer are not worth a thread.
_NUDGE = 1e-6  # The share of a draw of the weights by which its slope is found.


def draw_paths(
    dynamics: Dynamics,
    samples: Samples,
    inputs: Floats,
    bias: Floats | float,
    count: int,
    rng: Rng,
) -> Floats:
    """Draw the channels that follow `Dynamics.washed` samples, in mirrored pairs.

    ``bias`` is added to each step. After training on free runs, the first path is undisturbed.
    """
    doubts, central = _central(dynamics, samples, inputs, rng)
    errors = _errors(dynamics, samples, doubts, central, count // 2, rng)
    return _run(dynamics, central, mirrored(errors), bias)


def mirrored(values: Floats) -> Floats:
    """Follow some paths, along axis 1, by their negatives."""
    pairs = np.empty((len(values), 2, *values.shape[1:]))
    pairs[:, 0] = values
    np.negative(values, out=pairs[:, 1])
    return pairs.reshape(len(values), -1, *values.shape[2:])


def undisturbed(
    dynamics: Dynamics, samples: Samples, inputs: Floats, bias: Floats | float
) -> Floats:
    """Take the arguments of `draw_paths`, and return one run with no noise."""
    central = _central(dynamics, samples, inputs)[1]
    origins, rows, width = central.shape
    none = np.zeros((origins, 1, rows, width + samples.states.shape[1]))
    return _run(dynamics, central, none, bias)[:, 0]


def _central(
    dynamics: Dynamics, samples: Samples, inputs: Floats, rng: Rng | None = None
) -> tuple[Floats | None, Floats]:
    """Return `Start.errors`, and the present with the inputs after it, by origin and row."""
    rows = dynamics.last_rows(samples)
    states, errors = dynamics.start(samples, rows, rng)
    present = np.hstack([states, samples.inputs])[rows]
    coming = np.dstack([np.zeros((*inputs.shape[:2], states.shape[1])), inputs])
    return errors, np.hstack([present, coming])


def _run(dynamics: Dynamics, central: Floats, series: Floats, bias: Floats | float) -> Floats:
    (origins, count, rows, _), needs, network = series.shape, dynamics.needs, dynamics.network
    width = central.shape[2]
    series[..., :width] += central[:, None]
    series[:, :, needs:, width:] += bias
    kicked = replace(network.system, inputs=width, kicked=True)
    starts = np.arange(origins * count) * rows + needs - 1
    stepper, flat = (
        Stepper(kicked, dynamics.scheme, rows - needs),
        series.reshape(len(starts) * rows, -1),
    )
    shares = np.array_split(
        starts, min(1 + flat.size // _SHARED_VALUES, thread_count(), len(starts))
    )
    runs = thread_map(lambda own: stepper.run(network.weights, flat, own), shares)
    return np.concatenate(runs, axis=2).transpose(2, 0, 1).reshape(origins, count, rows - needs, -1)


def _errors(
    dynamics: Dynamics,
    samples: Samples,
    doubts: Floats | None,
    central: Floats,
    pairs: int,
    rng: Rng,
) -> Floats:
    """Return ``(origins, pairs, rows, columns)``: of states and inputs, and then the kicks."""
    (origins, length, width), needs = central.shape, dynamics.needs
    states, rows = samples.states.shape[1], dynamics.last_rows(samples)
    draw = np.arange(pairs) % len(dynamics.draws)
    errors = np.zeros((origins, pairs, length, width + states))
    if doubts is not None:
        errors[:, :, :needs, :states] = doubts[:, draw]
    if dynamics.standardised:
        errors[:, :, :needs, states:width] = _unseen_inputs(samples, rows, pairs, rng)
    kicks = errors[:, :, needs:, width:]
    kicks[:] = balanced_normal(rng, kicks.shape) * dynamics.noise.process
    kicks += _weight_kicks(dynamics, central)[:, draw]
    if dynamics.steps > 1:
        errors[:, 0] = 0.0
    return errors


def _unseen_inputs(samples: Samples, rows: Ints, pairs: int, rng: Rng) -> Floats:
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


def balanced_normal(rng: Rng, shape: tuple[int, ...]) -> Floats:
    """Draw normal values whose mean square along axis 1 is one, unless they are too few.

    The steps, on axis 2, are drawn in order, so that more of them leave the first as they were.
    """
    values = np.moveaxis(rng.standard_normal((shape[2], *shape[:2], shape[3])), 0, 2)
    if shape[1] > 2:
        values /= np.sqrt(np.einsum("opsc,opsc->osc", values, values) / shape[1])[:, None]
    return values
