"""A Kleinfeld network's windowed cost in JAX: Euler steps, all windows at once.

It follows the method of steps: over a stretch no longer than any delay, the delayed drive is known
beforehand and takes one large matrix product. A ring buffer, and unrolled steps, were slower.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

jax.config.update("jax_enable_x64", True)


def variants(data, lags, steps, dt):
    """Return functions from weights to ``[value, *gradient]``, one for each order of the axes."""
    starts = np.arange(lags.max(), len(data) - 1, steps)
    windows = data[starts + np.arange(-lags.max(), steps + 1)[:, None]]

    def compiled(axes):
        arranged = np.einsum(f"twu->t{axes}", windows)
        arrays = [jnp.array(part) for part in np.split(arranged, [lags.max() + 1])]
        both = jax.jit(jax.value_and_grad(functools.partial(_cost, lags, dt, axes)))
        return lambda weights: np.hstack(both(weights, *arrays))

    return [compiled("wu"), compiled("uw")]


def _cost(lags, dt, axes, weights, history, targets):
    units = len(lags)
    leak = weights[:units] if axes == "wu" else weights[:units, None]
    instant, delayed = jnp.hsplit(weights[units:].reshape(units, -1), 2)
    length = max(n for n in range(1, lags.min() + 1) if len(targets) % n == 0)
    rows = lags.max() - lags + np.arange(length)[:, None]

    def times(matrix, outputs):
        return outputs @ matrix.T if axes == "wu" else matrix @ outputs

    def read(past):
        if lags.min() == lags.max():
            return past[:length]
        if axes == "wu":
            return jnp.take_along_axis(past, rows[:, None], axis=0, mode="promise_in_bounds")
        return past.at[rows, np.arange(units)].get(unique_indices=True, mode="promise_in_bounds")

    def step(x, given):
        drive, wanted = given
        output = jnp.tanh(x / 2)
        x = x + dt * (times(instant, output) + drive - leak * x)
        return x, (output, jnp.sum((x - wanted) ** 2))

    def stretch(carry, wanted):
        x, past = carry
        x, (outputs, errors) = lax.scan(step, x, (times(delayed, read(past)), wanted))
        return (x, jnp.concatenate([past[length:], outputs])), errors

    start = history[-1], jnp.tanh(history[:-1] / 2)
    _, errors = lax.scan(stretch, start, targets.reshape(-1, length, *targets.shape[1:]))
    return dt / 2 * jnp.sum(errors)
