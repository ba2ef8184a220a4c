"""The windowed cost in PyTorch, with all windows at once: as a plain loop, and through torchdde."""

import functools
import warnings

import numpy as np
import torch
import torchdde

from benchmarks.peers.windows import MIDPOINT, Problem, ValueAndGradient, runge_kutta

warnings.filterwarnings("ignore", "b_err_list is only zeros")  # torchdde's own RK4 causes this.


def loop_variants(problem: Problem) -> list[ValueAndGradient]:
    return [_differentiated(problem, _loop)]


def torchdde_variants(problem: Problem) -> list[ValueAndGradient]:
    return [_differentiated(problem, _torchdde)]


def _differentiated(problem, solve):
    history, targets = problem.windows()
    # Entry i lies between samples i and i + 1. The data's own are worked out once.
    middles = np.lib.stride_tricks.sliding_window_view(history, 8, axis=0) @ MIDPOINT
    middles = dict(enumerate(torch.from_numpy(np.ascontiguousarray(middles)), 3))
    past, targets = list(torch.from_numpy(history)), torch.from_numpy(targets)
    midpoint = torch.from_numpy(MIDPOINT)

    def value_and_gradient(weights):
        weights = torch.from_numpy(weights).requires_grad_()
        readout, hidden, bias = problem.layers(weights)
        # A list keeps the past out of autograd's way: writing into one tensor would copy it.
        states = past.copy()

        def change(x, delayed):
            return readout @ torch.addmm(bias, hidden, torch.stack([x, *delayed])).tanh_()

        @functools.cache
        def middle(i):
            return middles[i] if i in middles else midpoint @ torch.stack(states[i - 3 : i + 5])

        value = problem.dt / 2 * (solve(problem, change, states, middle) - targets).square().sum()
        return value.item(), torch.autograd.grad(value, weights)[0].numpy()

    return value_and_gradient


def _loop(problem, change, states, middle):
    for now in range(problem.depth, problem.depth + problem.steps):
        x, rows = states[now], [now - lag for lag in problem.lags]
        start = [states[row] for row in rows]
        if problem.method == "euler":
            states.append(x + change(x, start))
        else:
            end = [states[row + 1] for row in rows]
            states.append(runge_kutta(change, x, start, [middle(row) for row in rows], end))
    return torch.stack(states[-problem.steps :])


def _torchdde(problem, change, states, middle):
    # Time counts samples, so that rounding cannot add a step.
    times = torch.arange(problem.steps + 1, dtype=torch.float64)

    def history(time):
        row, half = divmod(round(2 * time.item()) + 2 * problem.depth, 2)
        if half and row + 4 >= len(states):  # Eight samples would reach beyond the history.
            return (states[row] + states[row + 1])[:, None] / 2
        return (middle(row) if half else states[row])[:, None]

    def rate(time, x, arguments, history):
        return change(x[:, 0], [value[:, 0] for value in history])[:, None]

    solution = torchdde.integrate(
        *(rate, torchdde.Euler() if problem.method == "euler" else torchdde.RK4()),
        *(times[0], times[-1], times, history, None),
        dt0=times[1],
        delays=torch.tensor(problem.lags, dtype=torch.float64),
        discretize_then_optimize=True,  # Its adjoint method is not exact for the discrete steps.
    )
    return solution[:, 1:, 0].T
