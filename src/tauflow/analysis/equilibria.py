"""Where a model can rest, and whether it returns there."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.analysis.linear import LinearModel, linearised
from tauflow.analysis.newton import resting_states
from tauflow.analysis.results import Result, beside, named
from tauflow.analysis.roots import Complexes
from tauflow.analysis.slopes import SteadyField
from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats
from tauflow.errors import TauflowError
from tauflow.models import given

MOST_EQUILIBRIA = 20
_STARTS = 600
_MARGIN = 0.25  # A fitted model is searched this share of its data's range beyond them.
_SAME = 1e-5  # Equilibria within this share of their size are one.


@dataclass(frozen=True, eq=False)
class Equilibrium:
    """A ``state``, its rightmost characteristic ``roots`` per unit time, and its ``stability``.

    The stability is "stable", "unstable", or "marginal" if a root's real part is zero to rounding.
    """

    state: Floats
    roots: Complexes
    stability: str

    @classmethod
    def of(cls, linear: LinearModel, n: int) -> Equilibrium:
        roots = linear.roots(n)
        pace = 1 / linear.dt if linear.dt else np.abs(np.einsum("kii", linear.A)).sum()
        growth = roots[0].real if len(roots) else -np.inf
        margin = 1e-10 * max(pace, np.abs(roots[:1]).sum())  # For rounding.
        verdict = "stable" if growth < -margin else "unstable" if growth > margin else "marginal"
        return cls(linear.state, roots, verdict)

    @property
    def leading_root(self) -> complex:
        """The rightmost root, or minus infinity where every departure vanishes outright."""
        return complex(self.roots[0] if len(self.roots) else -np.inf)

    @property
    def stable(self) -> bool:
        return self.stability == "stable"


@dataclass(frozen=True, eq=False, repr=False)
class Equilibria(Result):
    """A sequence of `Equilibrium`, in the order of their states, at constant ``inputs``."""

    points: tuple[Equilibrium, ...]
    inputs: Floats
    variables: tuple[str, ...]
    input_names: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: int) -> Equilibrium:
        return self.points[index]

    def __iter__(self) -> Iterator[Equilibrium]:
        return iter(self.points)

    def columns(self) -> dict[str, Any]:
        roots = np.array([point.leading_root for point in self], complex)
        states = np.reshape([point.state for point in self], (-1, len(self.variables)))
        facts = {
            "stability": [point.stability for point in self],
            "growth_rate": roots.real,
            "angular_frequency": roots.imag,
        }
        return beside(dict(zip(self.variables, states.T, strict=True)), facts)

    def __repr__(self) -> str:
        held = f" at {named(self.input_names, self.inputs)}" * bool(self.input_names)
        lines = [f"{len(self)} {'equilibrium' if len(self) == 1 else 'equilibria'} found{held}."]
        for point in self:
            upper = [root for root in point.roots if root.imag >= 0]
            roots = (f"{s.real:.4g}" + f" +/- {s.imag:.4g}i" * bool(s.imag) for s in upper)
            lines.append(f"  {named(self.variables, point.state)}: {point.stability}")
            lines.append(f"    rightmost roots: {', '.join(roots) or 'none'}")
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes)])

    def plot(self, ax: Any = None) -> Any:
        """Draw each equilibrium's roots in the complex plane. Returns the axes."""
        ax = plotting.axes(ax)
        ax.axvline(0, color="0.7", linewidth=0.8)
        for point in self:
            place = named(self.variables[:3], point.state[:3])
            label = plotting.literal(f"{place}: {point.stability}")
            ax.plot(point.roots.real, point.roots.imag, "o" if point.stable else "x", label=label)
        ax.set(xlabel="Growth rate, per unit time", ylabel="Angular frequency")
        ax.set_title("Characteristic roots" if len(self) else "No equilibrium was found")
        if len(self):
            ax.legend(fontsize="small")
        return ax


def equilibria(
    model: Any, *, inputs: Any = None, within: Any = None, n: int = 6, dt: float | None = None
) -> Equilibria:
    """Find a model's equilibria, their rightmost characteristic roots, and their stability.

    Newton's method runs from some hundreds of starts, so an equilibrium may be missed.

    Parameters
    ----------
    model : Equations, a network or a fitted Model
    inputs : number, one for each input, or dict, optional
        Constant inputs: by default zero, or their recent mean for a fitted model.
    within : (low, high), optional
        Where to look; each is a number or one for each variable. A fitted model is searched
        around the range of its data.
    n : int
        How many roots to find for each equilibrium.
    dt : float, optional
        The time between a bare map's samples.

    Examples
    --------
    >>> from tauflow import Equations
    >>> equilibria(Equations("x' = x*(1 - x(t - 1))"), n=2)
    2 equilibria found.
      x = 0: unstable
        rightmost roots: 1
      x = 1: stable
        rightmost roots: -0.3181 +/- 1.337i
    """
    subject = Subject.of(model, dt)
    levels = subject.levels(inputs)
    states, notes = _search(subject, levels, within)
    if SteadyField(subject).has_kernels:
        notes.append("A kernel's tail is cut off, which adds roots that decay about as fast as it.")
    points = []
    for state in states[np.lexsort(states.T[::-1])]:
        if _is_smooth(subject, state, levels):
            points.append(Equilibrium.of(linearised(subject, state, levels), n))
        else:
            notes.append(f"It also rests at {named(subject.variables, state)}, with no derivative.")
    notes += subject.notes
    return Equilibria(tuple(points), levels, subject.variables, subject.input_names, tuple(notes))


def linearize(
    model: Any, *, at: Any = None, inputs: Any = None, dt: float | None = None
) -> LinearModel:
    """Linearise a model at an equilibrium, as matrices and delays in the user's units.

    Parameters
    ----------
    model : Equations, a network or a fitted Model
    at : number, one for each variable, or dict, optional
        A state near the equilibrium that is meant. By default it is the stable one nearest the
        default history or the data's mean or, if none is stable, the nearest.
    inputs, dt : optional
        As in `equilibria`.

    Examples
    --------
    >>> from tauflow import Equations
    >>> linearize(Equations("x' = u(t - 3) - x^2; input u"), inputs=4)
    Small departures from x = 2, u = 4:
      x'(t) = - 4 x(t) + 1 u(t - 3)
    """
    subject = Subject.of(model, dt)
    return operating_point(subject, subject.levels(inputs), at)


def operating_point(subject: Subject, levels: Floats, at: Any) -> LinearModel:
    """Choose an equilibrium as `linearize` describes."""
    if at is not None:
        at = given.as_row(given.in_order(at, subject.variables, {}, "at"), subject.states, "at")
    states, _ = _search(subject, levels, None, at)
    if not len(states):
        held = f" at {named(subject.input_names, levels)}" * bool(len(levels))
        raise TauflowError(
            f"No equilibrium was found{held}. The model may integrate or drift: choose other "
            "inputs, or pass a state near one as at=."
        )
    for state in states if at is None else ():
        if _is_smooth(subject, state, levels):
            linear = linearised(subject, state, levels)
            if Equilibrium.of(linear, 1).stable:
                return linear
    return linearised(subject, states[0], levels)


def _is_smooth(subject: Subject, state: Floats, levels: Floats) -> bool:
    point = subject.scaling.forward(np.r_[state, levels])
    with np.errstate(all="ignore"):
        return bool(np.isfinite(SteadyField(subject).by_lag(point)[1]).all())


def _bounds(subject: Subject, within: Any) -> Floats | None:
    """Return the corners of the search, in the network's units."""
    if within is not None:
        if not isinstance(within, tuple | list) or len(within) != 2:
            raise TauflowError(f"within must be (low, high), not {within!r}.")
        corners = np.array([given.as_row(corner, subject.states, "within") for corner in within])
        if not (corners[0] < corners[1]).all():
            raise TauflowError(f"within must be (low, high) with low < high, not {within!r}.")
        return subject.scaling.forward(corners)
    if subject.extent is None:
        return None
    low, high = subject.scaling.forward(subject.extent)
    return np.array([low, high]) + _MARGIN * np.array([low - high, high - low])


def _starts(centre: Floats, bounds: Floats | None) -> tuple[Floats, Floats]:
    """Return starts within the bounds or else over many decades, and each state's usual size."""
    states, rng = len(centre), np.random.default_rng(0)
    if bounds is None:
        sizes = np.where(centre, np.abs(centre), 1.0)
        decades = np.r_[rng.normal(0, 1, _STARTS // 2), rng.uniform(-8, 10, _STARTS // 2)]
        magnitudes = sizes * 10 ** decades[:, None]
        starts = magnitudes * rng.standard_normal((_STARTS, states))
        starts[::2] = np.abs(starts[::2])
    else:
        sizes, starts = bounds[1] - bounds[0], rng.uniform(bounds[0], bounds[1], (_STARTS, states))
    return np.vstack([np.zeros(states), centre, starts]), sizes


def _search(
    subject: Subject, levels: Floats, within: Any, at: Floats | None = None
) -> tuple[Floats, list[str]]:
    """Return distinct equilibria in the user's units, the nearest to ``at`` first, and notes."""
    states, bounds = subject.states, _bounds(subject, within)
    defaults = getattr(subject.network, "default_history", {})
    usual = np.array([defaults.get(name, 1.0) for name in subject.variables])
    usual = usual if subject.recent is None else subject.recent[:, :states].mean(axis=0)
    centre = subject.scaling.forward(usual if at is None else at)
    starts, sizes = _starts(centre, bounds)
    driven = subject.scaling.forward(levels, states)
    points, isolated = resting_states(SteadyField(subject), starts, driven, sizes)

    notes, kept = [], np.ones(len(points), dtype=bool)
    if bounds is not None and at is None:
        kept = ((points >= bounds[0]) & (points <= bounds[1])).all(axis=1)
        if within is None and not kept.all():
            notes.append("Equilibria far outside the range of the data are left out.")
    order = np.argsort(np.linalg.norm((points - centre) / sizes, axis=1))
    if len(degenerate := order[(kept & ~isolated)[order]]) > 1:
        # A conserved quantity gives a continuum. The nearest of its points stands for all.
        if (np.ptp(points[degenerate], axis=0) > 1e-3 * sizes).any():
            notes.append("Some equilibria are not isolated. Only the nearest of those is listed.")
        kept[degenerate[1:]] = False
    found: list[Floats] = []
    for point in points[order[kept[order]]]:
        if not any((np.abs(point - x) <= _SAME * (np.abs(x) + 1e-3 * sizes)).all() for x in found):
            found.append(point)
        if len(found) > MOST_EQUILIBRIA:
            notes.append(f"Only the nearest {MOST_EQUILIBRIA} are listed. Narrow it with within=.")
            break
    return subject.scaling.inverse(np.reshape(found[:MOST_EQUILIBRIA], (-1, states))), notes
