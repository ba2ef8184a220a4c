"""A model linearised at an operating point."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.analysis.results import Result, named
from tauflow.analysis.roots import Complexes, characteristic_matrix, delayed_sum, rightmost_roots
from tauflow.analysis.slopes import SteadyField
from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats
from tauflow.checks import as_count
from tauflow.errors import TauflowError

MAX_ROOTS = 512
_LISTED = 24  # Terms in a printed equation.


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(Result):
    """Small departures from an equilibrium, in the user's units::

        x'(t) = sum_k A[k] x(t - delays[k]) + sum_k B[k] u(t - input_delays[k])

    For a map, ``dt`` is set and the left side is ``x(t + dt)``. A delay kernel appears as a sum of
    point delays.

    Attributes
    ----------
    A : ndarray, shape (len(delays), states, states)
    B : ndarray, shape (len(input_delays), states, inputs)
    state, inputs : ndarray
        The operating point.
    """

    A: Floats
    delays: Floats
    B: Floats
    input_delays: Floats
    dt: float | None
    state: Floats
    inputs: Floats
    variables: tuple[str, ...]
    input_names: tuple[str, ...]

    def roots(self, n: int = 6) -> Complexes:
        """Return the ``n`` rightmost characteristic roots per unit time, or all if there are fewer.

        A map's multipliers are ``exp(roots * dt)``.
        """
        return rightmost_roots(self.A, self.delays, self.dt, as_count(n, "n", 1, MAX_ROOTS))

    def transfer(self, s: Any) -> Complexes:
        """Evaluate the transfer function, shape ``(*s.shape, states, inputs)``."""
        s = np.asarray(s, dtype=complex)
        matrix = characteristic_matrix(s, self.A, self.delays, self.dt)
        drive = delayed_sum(s, self.B, self.input_delays)
        try:
            return np.linalg.solve(matrix, drive).astype(complex)
        except np.linalg.LinAlgError:
            raise TauflowError(
                "The response is infinite at a root. Move off it a little."
            ) from None

    def columns(self) -> dict[str, Any]:
        rows = [
            (self.variables[i], names[j], delays[k], matrices[k, i, j])
            for matrices, delays, names in (
                (self.A, self.delays, self.variables),
                (self.B, self.input_delays, self.input_names),
            )
            for i, j, k in np.argwhere(matrices.transpose(1, 2, 0))
        ]
        headings = "target", "source", "delay", "coefficient"
        return {heading: [row[i] for row in rows] for i, heading in enumerate(headings)}

    def __repr__(self) -> str:
        point = named(self.variables + self.input_names, np.r_[self.state, self.inputs])
        terms: dict[str, list[str]] = {name: [] for name in self.variables}
        for target, source, delay, value in zip(*self.columns().values(), strict=True):
            time = f"t {'-' if delay > 0 else '+'} {abs(delay):.6g}" if delay else "t"
            terms[target].append(f"{'-' if value < 0 else '+'} {abs(value):.5g} {source}({time})")
        lines = [f"Small departures from {point}:"]
        for name, own in terms.items():
            left = f"{name}'(t)" if self.dt is None else f"{name}(t + {self.dt:g})"
            rest = f" + {len(own) - _LISTED} more terms" * (len(own) > _LISTED)
            lines.append(f"  {left} = {' '.join(own[:_LISTED]).removeprefix('+ ') or 0}{rest}")
        return "\n".join(lines)

    def plot(self, ax: Any = None) -> Any:
        """Draw each coefficient against its delay. Returns the axes."""
        ax, table = plotting.axes(ax), self.table()
        ax.axhline(0, color="0.7", linewidth=0.8)
        for (target, source), rows in table.groupby(["target", "source"], sort=False):
            label = plotting.literal(f"{source} on {target}")
            (dots,) = ax.plot(rows["delay"], rows["coefficient"], "o", label=label)
            ax.vlines(rows["delay"], 0, rows["coefficient"], color=dots.get_color(), linewidth=0.8)
        ax.set(xlabel="Delay", ylabel="Coefficient")
        if 1 < len(ax.lines) <= 13:
            ax.legend()
        return ax


def linearised(subject: Subject, state: Floats, levels: Floats) -> LinearModel:
    """Linearise at an equilibrium that is given in the user's units."""
    point, states = subject.scaling.forward(np.r_[state, levels]), subject.states
    with np.errstate(invalid="ignore"):
        lags, slopes = SteadyField(subject).by_lag(point)
    if not np.isfinite(slopes).all():
        raise TauflowError(
            f"The model has no finite derivative at {named(subject.variables, state)}. Look for a "
            "root or a logarithm at zero, and choose another operating point."
        )
    sizes = subject.scaling.slope(point)
    slopes = slopes * sizes[:states, None] / sizes / (1.0 if subject.step else subject.unit)
    own, driven = (part.any(axis=(1, 2)) for part in np.split(slopes, [states], axis=2))
    of_states = slopes[own, :, :states], subject.unit * lags[own]
    of_inputs = slopes[driven, :, states:], subject.unit * lags[driven]
    names = subject.variables, subject.input_names
    return LinearModel(*of_states, *of_inputs, subject.step, state, levels, *names)
