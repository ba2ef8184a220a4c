"""The windowed cost in JAX: ``lax.scan`` over steps, all windows at once, ``jit(value_and_grad)``.

It follows the method of steps. Over a stretch shorter than every delay the delayed values are known
beforehand, so the inner scan carries only the state, and the past is shifted once a stretch.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from benchmarks.peers.windows import MIDPOINT, Problem, ValueAndGradient, runge_kutta

jax.config.update("jax_enable_x64", True)


def variants(problem: Problem) -> list[ValueAndGradient]:
    """Storing the hidden units suits some sizes, and recomputing them suits others."""
    return [_compile(problem, recompute) for recompute in (False, True)]


def _compile(problem: Problem, recompute: bool) -> ValueAndGradient:
    arrays = [jnp.asarray(array) for array in problem.windows()]
    both = jax.jit(jax.value_and_grad(functools.partial(_cost, problem, recompute)))

    def value_and_gradient(weights):
        value, gradient = both(weights, *arrays)
        return float(value), np.asarray(gradient)

    return value_and_gradient


def _cost(problem, recompute, weights, history, targets):
    readout, hidden, bias = problem.layers(weights)
    euler = problem.method == "euler"
    known = min(problem.lags) + 1 if euler else min(problem.lags) - 3
    length = max(n for n in range(1, known + 1) if problem.steps % n == 0)

    def change(x, delayed):
        return readout @ jnp.tanh(hidden @ jnp.concatenate([x[None], delayed]) + bias)

    if recompute:
        change = jax.checkpoint(change, prevent_cse=False)

    def step(x, delayed):
        x = x + change(x, *delayed) if euler else runge_kutta(change, x, *delayed)
        return x, x

    def stretch(past, wanted):
        def taps(shift):
            firsts = [problem.depth - lag + shift for lag in problem.lags]
            return jnp.stack([past[first : first + length] for first in firsts], axis=1)

        delayed = [taps(0)]
        if not euler:
            delayed += [sum(weight * taps(k - 3) for k, weight in enumerate(MIDPOINT)), taps(1)]
        _, states = lax.scan(step, past[-1], delayed)
        return jnp.concatenate([past[length:], states]), jnp.sum((states - wanted) ** 2)

    if length == problem.steps:  # Outside a scan, JAX sees that the past needs no gradient.
        _, errors = stretch(history, targets)
    else:
        _, errors = lax.scan(stretch, history, targets.reshape(-1, length, targets.shape[1]))
    return problem.dt / 2 * errors.sum()
