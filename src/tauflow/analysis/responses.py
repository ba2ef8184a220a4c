"""How one variable answers one input near a stable operating point."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.optimize import least_squares

from tauflow import plotting
from tauflow.analysis.equilibria import Equilibrium, operating_point
from tauflow.analysis.plant_pathway import PlantPathway
from tauflow.analysis.response_bands import BAND, response_errors
from tauflow.analysis.results import Result, named
from tauflow.analysis.roots import Complexes
from tauflow.analysis.subject import Subject, position
from tauflow.arrays import Floats
from tauflow.errors import TauflowError
from tauflow.models import given

_SAMPLES = 1000  # Of a step response in continuous time.
_MOST_STEPS = 200_000
_SMALL = 1e-5  # The step that stands for an infinitesimal one, as a share of the input's size.
_POOR = 0.1  # The misfit of a first-order lag that earns a note.
_SETTLED = 2e-3  # The last eighth of a response stays this near the gain, for its size.
_LAST_PHASE = -540.0  # Degrees.


@dataclass(frozen=True, eq=False, repr=False)
class StepResponse(Result):
    """The change of ``output`` for each unit of a step in ``input`` at time 0.

    Attributes
    ----------
    time, response : ndarray, shape (n,)
    gain : float
        Where the response settles.
    time_constant, dead_time : float
        Those of the first-order lag with that gain that fits best. NaN if the gain is zero.
    misfit : float
        That lag's largest error, as a share of the gain.
    lower, upper : ndarray of shape (n,), or None
        A fitted model's 90 % band. A network's holds only the doubt in its own weights.
    form : str
        That of a low-order model, whose figures these then are. An integrator's gain is a slope.
    """

    input: str
    output: str
    operating_point: str
    time: Floats
    response: Floats
    gain: float
    time_constant: float
    dead_time: float
    misfit: float
    lower: Floats | None = None
    upper: Floats | None = None
    form: str = ""

    def columns(self) -> dict[str, Any]:
        band = {} if self.lower is None else {"lower": self.lower, "upper": self.upper}
        return {"time": self.time, "response": self.response} | band

    def __repr__(self) -> str:
        head = f"Step response of {self.output} to {self.input}, at {self.operating_point}:\n"
        if math.isnan(self.misfit):
            return f"{head}  gain 0: the step has no lasting effect"
        poor = f"A first-order lag describes it poorly, and is off by up to {self.misfit:.0%}."
        note = f"\nNote: {poor}" * (self.misfit > _POOR)
        lag = f"time constant {self.time_constant:.4g}, " * (not math.isnan(self.time_constant))
        form = f"{self.form}, " * bool(self.form)
        return f"{head}  {form}gain {self.gain:.5g}, {lag}dead time {self.dead_time:.4g}{note}"

    def plot(self, ax: Any = None) -> Any:
        """Draw the response and the first-order lag. Returns the axes."""
        ax = plotting.axes(ax)
        ax.axhline(self.gain * ("integrating" not in self.form), color="0.7", linewidth=0.8)
        ax.plot(self.time, self.response, label="response")
        if self.lower is not None:
            ax.fill_between(self.time, self.lower, self.upper, alpha=0.2, lw=0, label="90 % band")
        if not (self.form or math.isnan(self.misfit)):
            lag = self.gain * _lag(self.time, self.time_constant, self.dead_time)
            label = f"gain {self.gain:.3g}, time constant {self.time_constant:.3g}"
            ax.plot(self.time, lag, "--", label=f"{label}, dead time {self.dead_time:.3g}")
        change = f"Change of {self.output} per unit of {self.input}"
        plotting.label_axes(ax, "Time after the step", change)
        moving = np.abs(self.response - self.gain) > 0.005 * np.abs(self.response).max()
        if last := self.time[moving].max(initial=0):
            ax.set_xlim(0, min(1.5 * last, self.time[-1]))
        ax.legend()
        return ax


@dataclass(frozen=True, eq=False, repr=False)
class FrequencyResponse(Result):
    """The complex ``response`` of ``output`` to ``input`` at each ``frequency``.

    Frequencies are cycles per unit time. ``phase`` is in degrees, and ``gain`` is the response
    at zero frequency.
    """

    input: str
    output: str
    operating_point: str
    frequency: Floats
    response: Complexes
    magnitude: Floats
    phase: Floats
    gain: float

    def columns(self) -> dict[str, Any]:
        return {"frequency": self.frequency, "magnitude": self.magnitude, "phase": self.phase}

    def __repr__(self) -> str:
        top = self.magnitude.argmax()
        facts = [f"gain {self.gain:.5g} at zero frequency"]
        if self.magnitude[top] > 1.01 * abs(self.gain):
            facts.append(f"peak {self.magnitude[top]:.4g} at frequency {self.frequency[top]:.3g}")
        passed = np.flatnonzero(self.magnitude > abs(self.gain) / math.sqrt(2))
        if self.gain and len(passed) and passed[-1] + 1 < len(self.frequency):
            facts.append(f"bandwidth about {self.frequency[passed[-1]]:.2g} cycles per unit time")
        head = f"Frequency response of {self.output} to {self.input}, at {self.operating_point}:"
        return f"{head}\n  {', '.join(facts)}"

    def plot(self, ax: Any = None) -> Any:
        """Draw a Bode diagram, with the phase on a second scale. Returns the magnitude's axes."""
        ax = plotting.axes(ax)
        ax.plot(self.frequency, self.magnitude, color="C0")
        ax.set(xscale="log", yscale="log" if self.magnitude.any() else "linear")
        ax.set_title(plotting.literal(f"{self.input} to {self.output}"))
        ax.set_xlabel("Cycles per unit time")
        ax.set_ylabel("Magnitude", color="C0")
        twin = ax.twinx()
        twin.plot(self.frequency, self.phase, "--", color="C1")
        if self.phase.min() < _LAST_PHASE:  # A dead time winds it on, far past any crossing.
            twin.set_ylim(_LAST_PHASE, self.phase.max() + 20)
        twin.set_ylabel("Phase, in degrees", color="C1")
        return ax


class _Pathway:
    """One input and one variable of a model at a stable operating point."""

    def __init__(
        self, subject: Subject, input: str | None, output: str | None, at: Any, inputs: Any
    ) -> None:
        subject.check_signals()
        if not subject.input_names:
            raise TauflowError("The model has no inputs, so it has no response to one.")
        self.source = position(input, subject.input_names, "input")
        self.target = position(output, subject.variables, "output")
        self.linear = operating_point(subject, subject.levels(inputs), at)
        linear, rest = self.linear, Equilibrium.of(self.linear, 6)
        point = named(linear.variables + linear.input_names, np.r_[linear.state, linear.inputs])
        if not rest.stable:
            raise TauflowError(
                f"The equilibrium at {point} is {rest.stability}, so no response settles. Choose "
                "other inputs, or take its transfer function from linearize."
            )
        self.labels = linear.input_names[self.source], linear.variables[self.target], point
        self.roots, self.gain = rest.roots, float(self.transfer(np.zeros(1))[0].real)
        self.delay = max(linear.input_delays.max(initial=0), 0) + linear.delays.max(initial=0)
        self.step = linear.dt
        self.slowest = -1 / rest.roots[0].real if len(rest.roots) else linear.dt or 1.0

    def transfer(self, frequencies: Floats) -> Complexes:
        return self.linear.transfer(2j * np.pi * frequencies)[:, self.target, self.source]


def step_response(
    model: Any,
    input: str | None = None,
    output: str | None = None,
    *,
    at: Any = None,
    inputs: Any = None,
    size: float | None = None,
    dt: float | None = None,
) -> StepResponse:
    """Step one input, and find the gain, time constant and dead time at an operating point.

    Parameters
    ----------
    model : Equations, a network or a fitted Model
    input, output : str, optional
        By default the first input and the first variable.
    at, inputs, dt : optional
        These choose the operating point, as in `linearize`.
    size : float, optional
        The step. By default it is so small that the response is linear.

    Examples
    --------
    >>> from tauflow import Equations
    >>> step_response(Equations("y' = (2*u(t - 3) - y)/5; input u"))
    Step response of y to u, at y = 0, u = 0:
      gain 2, time constant 5, dead time 3
    """
    subject = Subject.of(model, dt)
    if subject.plant and at is None and inputs is None and size is None:
        return _step_of_a_plant(PlantPathway(subject, input, output))
    pathway = _Pathway(subject, input, output, at, inputs)
    linear, source, target = pathway.linear, pathway.source, pathway.target
    size = None if size is None else float(given.as_row(size, 1, "size")[0])
    if size == 0:
        raise TauflowError("size must not be zero. Leave it out for a small step.")
    spread = subject.scaling.spread[subject.states + source]
    standard = subject.recent is not None and spread != 1
    rise = size or _SMALL * (spread if standard else abs(linear.inputs[source]) or 1.0)
    after = linear.inputs + rise * (np.arange(len(linear.inputs)) == source)

    def respond(duration: float) -> tuple[Floats, Floats]:
        spacing = linear.dt or duration / _SAMPLES
        time = spacing * np.arange(min(math.ceil(duration / spacing), _MOST_STEPS) + 1)
        # The step comes one sample late, because a map may read the input that it runs up to.
        drive = spacing * np.array([1 - 1e-9, 1]), np.array([linear.inputs, after])
        run = subject.simulate(linear.state, spacing + time, drive, rtol=1e-12)
        return np.asarray(time, float), (run[:, target] - linear.state[target]) / rise

    duration, gain = pathway.delay + 8 * pathway.slowest, pathway.gain
    for _ in range(6):  # A chain of lags, or a large step, takes longer than the slowest root.
        time, response = respond(duration)
        gain = gain if size is None else float(response[-1])
        if np.abs(response[-len(time) // 8 :] - gain).max() <= _SETTLED * np.abs(response).max():
            break
        duration *= 2
    else:
        raise TauflowError(
            f"After a step of {rise:g}, the response has not settled by t = {time[-1]:.4g}. The "
            "model may oscillate or drift there: try a smaller size, or other inputs."
        )
    band: Any = None, None
    errors = response_errors(subject, np.r_[linear.state, linear.inputs], after, time, target)
    if errors is not None and errors.any():
        band = response + np.outer([-BAND, BAND], errors / abs(rise))
    lasting = abs(gain) > 1e-6 * np.abs(response).max()
    figures: Any = (gain, *_fit_lag(time, response / gain)) if lasting else (0.0, *[math.nan] * 3)
    return StepResponse(*pathway.labels, time, response, *figures, *band)


def _step_of_a_plant(pathway: PlantPathway) -> StepResponse:
    pair, time = (
        pathway.pair,
        np.linspace(0, 1.5 * pathway.delay + 6 * pathway.slowest, _SAMPLES + 1),
    )
    response, lower, upper = pathway.stepped(time)
    figures = (pair.time_constants[0], pair.dead_time, 0.0) if pair.form.gains else (math.nan,) * 3
    return StepResponse(
        *pathway.labels, time, response, pair.gain, *figures, lower, upper, pair.kind
    )


def _lag(time: Floats, time_constant: float, dead_time: float) -> Floats:
    return -np.expm1(-np.maximum(time - dead_time, 0) / time_constant)


def _fit_lag(time: Floats, share: Floats) -> tuple[float, float, float]:
    """Return the time constant, the dead time and the largest error."""
    span, time = time[-1], time / time[-1]
    # A lag passes these levels a third of its time constant, and a whole one, after the dead time.
    early, late = (time[(share >= level).argmax()] for level in (0.283, 0.632))
    constant = max(1.5 * (late - early), time[1] / 2)
    guess = [constant, max(late - constant, 0.0)]
    fit = least_squares(
        lambda p: _lag(time, *p) - share, guess, bounds=([1e-9, 0], np.inf), gtol=1e-14
    )
    constant, dead_time = fit.x
    dead_time *= dead_time > 1e-5
    return float(span * constant), float(span * dead_time), float(np.abs(fit.fun).max())


def frequency_response(
    model: Any,
    input: str | None = None,
    output: str | None = None,
    *,
    frequencies: Any = None,
    at: Any = None,
    inputs: Any = None,
    dt: float | None = None,
) -> FrequencyResponse:
    """Find how small sine waves in one input reach one variable, at an operating point.

    ``frequencies`` are cycles per unit time, and by default cover the model's own. The other
    arguments are those of `step_response`.

    Examples
    --------
    >>> from tauflow import Equations
    >>> lag = Equations("y' = u - y; input u")
    >>> frequency_response(lag, frequencies=[1 / (2 * np.pi)]).phase.round(6)
    array([-45.])
    """
    subject = Subject.of(model, dt)
    pathway: _Pathway | PlantPathway = (
        PlantPathway(subject, input, output)
        if subject.plant and at is None and inputs is None
        else _Pathway(subject, input, output, at, inputs)
    )
    step = pathway.step
    lowest = 0.005 / (pathway.slowest + pathway.delay)
    if frequencies is None:
        highest = 0.5 / step if step else 3 * np.abs(pathway.roots).max()
        if pathway.delay and not step:  # Further on, the delay's phase hides everything else.
            highest = min(highest, max(3 / pathway.delay, 0.5 * abs(pathway.roots[0])))
        frequencies = np.geomspace(lowest, highest, 400)
    frequencies = given.as_row(frequencies, np.size(frequencies), "frequencies")
    if not len(frequencies) or frequencies[0] < 0 or (np.diff(frequencies) <= 0).any():
        raise TauflowError("frequencies must be one or more rising numbers, none negative.")
    # The phase is unwrapped on a grid that is fine enough for the delays.
    count = int(min(16 * frequencies[-1] * pathway.delay, 20_000)) + 2
    even = np.linspace(0, frequencies[-1], count)
    grid = np.unique(np.r_[even, np.geomspace(lowest, frequencies[-1] + lowest, 400), frequencies])
    response, asked = pathway.transfer(grid), np.searchsorted(grid, frequencies)
    phase = np.degrees(np.unwrap(np.angle(response)))[asked]
    response = response[asked]
    return FrequencyResponse(
        *pathway.labels, frequencies, response, np.abs(response), phase, pathway.gain
    )
