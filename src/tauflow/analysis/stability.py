"""Follow an equilibrium along a parameter, and find where its stability changes."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.analysis.equilibria import Equilibrium, operating_point
from tauflow.analysis.linear import linearised
from tauflow.analysis.newton import newton_steps
from tauflow.analysis.results import Result, beside, named
from tauflow.analysis.roots import Complexes
from tauflow.analysis.slopes import SteadyField
from tauflow.analysis.subject import Subject
from tauflow.analysis.sweeps import as_sweep
from tauflow.arrays import Floats

_PRECISION = 1e-11  # Of a parameter, as a share of its range.


@dataclass(frozen=True)
class Crossing:
    """The parameter's ``value`` at which stability is ``lost`` or regained.

    ``kind`` is "oscillation" (Hopf or Neimark-Sacker), "period doubling", "real root" or, where
    the equilibrium ceases to exist, "fold". ``period`` is that of the oscillation, or infinite.
    """

    value: float
    lost: bool
    kind: str
    period: float


@dataclass(frozen=True, eq=False, repr=False)
class Branch(Result):
    """An equilibrium along a parameter.

    Attributes
    ----------
    values : ndarray, shape (n,)
        As many of those asked for as the equilibrium lasts.
    states : ndarray, shape (n, variables)
    roots : ndarray, shape (n,)
        The rightmost characteristic root.
    crossings : tuple of Crossing
    ends_at : float or None
        Where the equilibrium ceases to exist, if it does.
    """

    parameter: str
    values: Floats
    states: Floats
    roots: Complexes
    crossings: tuple[Crossing, ...]
    ends_at: float | None
    variables: tuple[str, ...]

    @property
    def lost_at(self) -> float | None:
        """The first value at which stability is lost, if there is one."""
        return next((crossing.value for crossing in self.crossings if crossing.lost), None)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"lost_at": self.lost_at}

    def columns(self) -> dict[str, Any]:
        states = dict(zip(self.variables, self.states.T, strict=True))
        users = {self.parameter: self.values, **states}
        return beside(users, {"growth_rate": self.roots.real, "angular_frequency": self.roots.imag})

    def __repr__(self) -> str:
        name, start = self.parameter, named(self.variables, self.states[0])
        verdict = "stable" if self.roots[0].real < 0 else "not stable"
        lines = [f"At {name} = {self.values[0]:.6g}, the equilibrium {start} is {verdict}."]
        for each in self.crossings:
            period = f" of period {each.period:.5g}" * (each.kind == "oscillation")
            change, kind = "lost" if each.lost else "gained", each.kind + period
            lines.append(f"Stability is {change} at {name} = {each.value:.7g} ({kind}).")
        if not self.crossings:
            lines.append(f"It stays so as far as {name} = {self.values[-1]:.6g}.")
        if self.ends_at is not None:
            lines.append(f"The equilibrium ends at {name} = {self.ends_at:.7g}.")
        return "\n".join(lines)

    def plot(self, ax: Any = None) -> Any:
        """Draw the rightmost root's real part, and the crossings. Returns the axes."""
        ax = plotting.axes(ax)
        ax.axhline(0, color="0.7", linewidth=0.8)
        ax.plot(self.values, self.roots.real)
        for each in self.crossings:
            label = f"{'lost' if each.lost else 'gained'} at {each.value:.5g} ({each.kind})"
            ax.plot(each.value, 0, "X" if each.lost else "o", label=label)
        plotting.label_axes(ax, self.parameter, "Growth rate of the rightmost root")
        ax.set_title("Stability of the equilibrium")
        if self.crossings:
            ax.legend()
        return ax


def stability(
    model: Any,
    parameter: str,
    values: Any,
    *,
    at: Any = None,
    inputs: Any = None,
    dt: float | None = None,
) -> Branch:
    """Find the delay, parameter or constant input at which an equilibrium loses its stability.

    Parameters
    ----------
    model : Equations, a network or a fitted Model
    parameter : str
        The name of a parameter or an input. A network's delay is "delay", or "delay1", "delay2"...
    values : array, or the tuple (first, last) for 41 values
        Each change of stability between neighbours is refined by bisection.
    at, inputs, dt : optional
        These choose the equilibrium at the first value, as in `linearize`.

    Examples
    --------
    >>> from tauflow import Equations
    >>> stability(Equations("x' = x*(1 - x(t - tau))", tau=1), "tau", (1, 2))
    At tau = 1, the equilibrium x = 1 is stable.
    Stability is lost at tau = 1.570796 (oscillation of period 6.2832).
    """
    subject, values = Subject.of(model, dt, parameter), as_sweep(values, 41)
    path = _Path(subject, parameter, subject.levels(inputs), _PRECISION * np.ptp(values))
    first = Equilibrium.of(operating_point(*path.varied(values[0]), at), 1)
    points, crossings, ends_at = [first], [], None
    for before, value in itertools.pairwise(values):
        reached, point = path.follow(points[-1].state, before, value)
        changed = point.stable != points[-1].stable
        if changed and (reached == value or point.stability != "marginal"):
            crossings.append(path.crossing(before, points[-1], reached))
        if reached != value:
            ends_at = float(reached)
            if point.stable or (points[-1].stable and point.stability == "marginal"):
                crossings.append(Crossing(ends_at, True, "fold", math.inf))
            break
        points.append(point)
    states = np.array([point.state for point in points])
    roots = np.array([point.leading_root for point in points], complex)
    values = values[: len(points)]
    return Branch(parameter, values, states, roots, tuple(crossings), ends_at, subject.variables)


@dataclass
class _Path:
    """Continuation along one parameter, down to steps of ``precision``."""

    subject: Subject
    parameter: str
    levels: Floats
    precision: float

    def varied(self, value: float) -> tuple[Subject, Floats]:
        return self.subject.varied(self.parameter, value, self.levels)

    def follow(self, state: Floats, start: float, goal: float) -> tuple[float, Equilibrium]:
        """Carry an equilibrium from ``start`` to ``goal``, or as far as it exists."""
        scaling, step = self.subject.scaling, goal - start
        here = scaling.forward(state)
        while start != goal and (step == goal - start or abs(step) > self.precision):
            value = goal if abs(step) >= abs(goal - start) else start + step
            there = self._corrected(here, value)
            # A step that landed on another branch does not lead back.
            back = None if there is None else self._corrected(there, start)
            if there is not None and back is not None and _near(back, here, there):
                step, start, here = 2 * (value - start), value, there
                step = goal - start if abs(step) > abs(goal - start) else step
            else:
                step = (value - start) / 2
        subject, levels = self.varied(start)
        return start, Equilibrium.of(linearised(subject, scaling.inverse(here), levels), 1)

    def _corrected(self, state: Floats, value: float) -> Floats | None:
        """Run Newton's method for as long as it contracts."""
        subject, levels = self.varied(value)
        field, driven = SteadyField(subject), subject.scaling.forward(levels, subject.states)
        sizes, last = np.full(len(state), np.abs(state).max() or 1.0), math.inf
        while True:
            steps, cancels, _ = newton_steps(field, state[None], driven, sizes)
            length, state = np.abs(steps[0] / sizes).max(), state + steps[0]
            if length < 1e-9:
                return state if cancels[0] else None
            if not length < 0.7 * last:
                return None
            last = length

    def crossing(self, start: float, point: Equilibrium, end: float) -> Crossing:
        """Bisect for where the stability of ``point``, the equilibrium at ``start``, changes."""
        while abs(end - start) > self.precision:
            if (middle := (start + end) / 2) in (start, end):
                break
            there = self.follow(point.state, start, middle)[1]
            if there.stable == point.stable:
                start, point = middle, there
            else:
                end = middle
        turning, step = abs(point.leading_root.imag), self.subject.step
        kind = "oscillation" if turning else "real root"
        if step and math.isclose(turning * step, math.pi):
            kind = "period doubling"
        period = 2 * math.pi / turning if turning else math.inf
        return Crossing(float(end), point.stable, kind, period)


def _near(back: Floats, here: Floats, there: Floats) -> bool:
    """Say whether the way back from ``there`` ended ``here``."""
    allowed = 0.01 * np.abs(there - here).max() + 1e-8 * np.abs(here).max()
    return np.abs(back - here).max() <= allowed
