"""A controller's settings, as the user gets them."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.analysis.equilibria import operating_point
from tauflow.analysis.results import Result
from tauflow.analysis.subject import position
from tauflow.arrays import Floats
from tauflow.display import figures
from tauflow.errors import TauflowError
from tauflow.forecasters.runner import Runner
from tauflow.plants.control import Controller, Margins, best_controller, pace
from tauflow.plants.pair import Pair
from tauflow.results.subjects import Subjects

_SURE = 3.0  # Standard errors of the gain, by which its sign is known.
_SETTLED, _UNSETTLED = 0.01, 0.2
_LEAST_FLOW = 0.2  # Of the usual one.
_STEP = 0.05  # Of the range.


@dataclass(frozen=True, eq=False, repr=False)
class Tuning(Result):
    """A controller's settings, for::

        input = gain (error + integral of error / integral_time - derivative_time output')

    The error is the set point less the output. The controller runs at the model's step, and its
    derivative is smoothed over a tenth of ``derivative_time``.

    Attributes
    ----------
    margins : named tuple
        ``gain``, a factor; ``phase``, in degrees; ``delay``, the dead time that may be added; and
        the ``peak`` of the sensitivity.
    time, response, effort : ndarray
        The changes of the output and of the input after a unit step in the set point.
    """

    input: str
    output: str
    gain: float
    integral_time: float
    derivative_time: float
    margins: Margins
    time: Floats
    response: Floats
    effort: Floats

    @property
    def overshoot(self) -> float:
        return max(float(self.response.max()) - 1, 0.0)

    def columns(self) -> dict[str, Any]:
        return {"time": self.time, "response": self.response, "effort": self.effort}

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"margins": self.margins._asdict(), "overshoot": self.overshoot}

    def __repr__(self) -> str:
        gain, phase, delay, _ = self.margins
        derivative = f", derivative time {figures(self.derivative_time, 3)}" * bool(
            self.derivative_time
        )
        return (
            f"{'PID' if derivative else 'PI'} control of {self.output} by {self.input}: gain "
            f"{figures(self.gain, 3)}, integral time {figures(self.integral_time, 3)}{derivative}\n"
            f"  Margins: {figures(gain)} times the gain, {phase:.0f}° of phase, {figures(delay)} "
            f"more dead time. A step in the set point overshoots by {self.overshoot:.0%}."
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the closed loop after a step in the set point. Returns the output's axes."""
        ax = plotting.axes(ax)
        ax.axhline(1, color="0.7", linewidth=0.8)
        ax.plot(self.time, self.response, color="C0")
        ax.set_xlabel("Time after a unit step in the set point")
        ax.set_ylabel(plotting.literal(f"Change of {self.output}"), color="C0")
        twin = ax.twinx()
        twin.step(self.time, self.effort, "--", where="post", color="C1")
        twin.set_ylabel(plotting.literal(f"Change of {self.input}"), color="C1")
        return ax


def tuned(
    subjects: Subjects,
    input: str | None,
    output: str | None,
    derivative: bool,
    peak: float,
    inputs: Any,
) -> Tuning:
    """Take the arguments of `Model.tune`."""
    plant, layout = subjects.low_order(inputs), subjects.layout
    if not (isinstance(peak, Real) and 1.1 <= peak <= 3):
        raise TauflowError(f"peak must lie between 1.1 and 3, as 1.6 does, not {peak!r}.")
    k, channel = (
        position(input, layout.input_names, "input"),
        position(output, layout.signal_names, "output"),
    )
    own, names = plant.outputs[channel], (layout.input_names[k], layout.signal_names[channel])
    # A controller holds its output, so it meets the dead time of continuous time.
    pairs = [plant.in_time(own.drawn(number)[k], 1.0) for number in range(len(own.values))]
    pairs = _with_spread(pairs, own.errors[k, 2])
    if (carrier := pairs[0].carrier) is not None:  # The loop must bear the longest dead time.
        least = max(
            subjects.mixture.extent.low[len(plant.outputs) + carrier] / pairs[0].flow, _LEAST_FLOW
        )
        pairs = [pair._replace(dead_time=pair.dead_time / least) for pair in pairs]
    if not abs(pairs[0].gain) > _SURE * own.errors[k, 0]:
        raise TauflowError(
            "The data do not show which way {!r} moves {!r}, so no controller can be tuned. Choose "
            "another pair, or record larger steps while the plant stays as it is.".format(*names)
        )
    found = best_controller(pairs, bool(derivative), float(peak))
    response, effort = _settled(found, pairs[0])
    if not subjects.plant:
        response, effort = _on_the_network(subjects, found, (k, channel), len(response), inputs)
    margins, dt = found.margins(pairs[0]), layout.dt
    settings = found.gain, dt * found.integral_time, dt * found.derivative_time
    margins = margins._replace(delay=dt * margins.delay)
    return Tuning(
        *names, *settings, margins, dt * np.arange(float(len(response))), response, effort
    )


def _with_spread(pairs: list[Pair], error: float) -> list[Pair]:
    """Spread the drawn dead times to their ``error``, which also holds the doubt about the form."""
    moves = np.array([pair.dead_time for pair in pairs]) - pairs[0].dead_time
    times = pairs[0].dead_time + moves * max(error / (moves.std() + 1e-300), 1.0)
    return [
        pair._replace(dead_time=max(t, 0.0)) for pair, t in zip(pairs, times.tolist(), strict=True)
    ]


def _settled(controller: Controller, pair: Pair) -> Floats:
    run = controller.run(pair, int(60 * pace(pair) + pair.settling), 1.0, 0.0)
    return run[:, : int(1.5 * np.flatnonzero(np.abs(run[0] - 1) > _SETTLED)[-1]) + 10]


def _on_the_network(
    subjects: Subjects, controller: Controller, loop: tuple[int, int], steps: int, inputs: Any
) -> Floats:
    """Step the set point by a little of the signal's range, and scale the run to a unit step."""
    subject, member, (k, channel) = subjects.leader, subjects.stepped, loop
    levels, extent = subject.levels(inputs), subjects.mixture.extent
    rest = subject.scaling.forward(np.r_[operating_point(subject, levels, None).state, levels])
    runner, size = (
        Runner(member.dynamics, member.scaling, rest[None]),
        _STEP * (extent.high - extent.low)[channel],
    )
    (gain, summing, memory, quick), moved = controller.weights, levels.copy()
    run, start, total, braking = np.zeros((2, steps)), runner.advanced(levels)[channel], 0.0, 0.0
    for t in range(steps):
        run[0, t] = now = (runner.advanced(moved)[channel] - start) / size if t else 0.0
        total += summing * (1 - now)
        braking = memory * braking + quick * (now - run[0, max(t - 1, 0)])
        run[1, t] = gain * (1 - now) + total - braking
        moved[k] = levels[k] + size * run[1, t]
        runner.set_inputs(moved)
    if not np.abs(run[0, -steps // 5 :] - 1).max() < _UNSETTLED:
        raise TauflowError(
            "The loop that suits the linearised model does not settle on the whole one. Try a "
            "lower peak, other inputs, or process_model."
        )
    return run
