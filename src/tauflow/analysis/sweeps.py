"""What a model settles into along a parameter: bifurcation diagrams and exponents."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.analysis.lyapunov import spectrum_of
from tauflow.analysis.results import Result, beside
from tauflow.analysis.starts import natural_step
from tauflow.analysis.subject import Subject, position
from tauflow.arrays import Floats
from tauflow.blas import single_blas
from tauflow.checks import as_count, check_positive
from tauflow.engine.adaptive.plan import longest_delay
from tauflow.errors import DivergenceError, StiffnessError, TauflowError
from tauflow.models import given
from tauflow.parallel import parallel_map

MAX_VALUES = 10_000
# Of the run at each value of a bifurcation diagram:
_RUN_STEPS, _RUN_DELAYS = 4000, 300  # By default it is as long as the longer of these.
_MOST_SAMPLES = 400_000
_MOST_STEPS = 10_000_000
_MOST_EXTREMA = 200


def as_sweep(values: Any, count: int) -> Floats:
    """Check a parameter's values. The tuple ``(first, last)`` stands for ``count`` even ones."""
    row = given.as_row(values, np.size(values), "values")
    if not 2 <= len(row) <= MAX_VALUES or not (np.diff(row) * (row[-1] - row[0]) > 0).all():
        raise TauflowError(
            f"values must be (first, last), or 2 to {MAX_VALUES:,} numbers that rise or fall "
            f"steadily, not {np.array2string(row, threshold=8)}."
        )
    only_ends = isinstance(values, tuple) and len(row) == 2
    return np.linspace(row[0], row[1], count) if only_ends else row


@dataclass(frozen=True, eq=False, repr=False)
class BifurcationDiagram(Result):
    """For each of ``values``, the local ``maxima`` and ``minima`` of a variable, once settled.

    At rest or in a steady drift, both hold the last value. Where the run failed, they are empty.
    """

    parameter: str
    variable: str
    values: Floats
    maxima: tuple[Floats, ...]
    minima: tuple[Floats, ...]

    def columns(self) -> dict[str, Any]:
        parts = self.maxima + self.minima
        counts = [len(part) for part in parts]
        users = {
            self.parameter: np.repeat(np.tile(self.values, 2), counts),
            self.variable: np.concatenate(parts),
        }
        kinds = np.repeat(np.repeat(["maximum", "minimum"], len(self.values)), counts)
        return beside(users, {"extremum": kinds})

    def __repr__(self) -> str:
        span = np.ptp(np.concatenate(self.maxima + self.minima))
        words = [_motion(*pair, span) for pair in zip(self.maxima, self.minima, strict=True)]
        return _stretches(f"Motion of {self.variable}", self.parameter, self.values, words)

    def plot(self, ax: Any = None) -> Any:
        """Draw the extrema against the parameter. Returns the axes."""
        ax = plotting.axes(ax)
        style = {"markersize": 1.5, "alpha": 0.6, "rasterized": True}
        for label, parts in (("minima", self.minima), ("maxima", self.maxima)):
            places = np.repeat(self.values, [len(part) for part in parts])
            ax.plot(places, np.concatenate(parts), ".", label=label, **style)
        plotting.label_axes(ax, self.parameter, self.variable)
        ax.legend(markerscale=6)
        return ax


@dataclass(frozen=True, eq=False, repr=False)
class ExponentSweep(Result):
    """Lyapunov ``exponents`` and their ``errors``, shape ``(values, n)``, with ``verdicts``.

    Where the trajectory runs away, the verdict says so and the numbers are NaN.
    """

    parameter: str
    values: Floats
    exponents: Floats
    errors: Floats
    verdicts: tuple[str, ...]

    def columns(self) -> dict[str, Any]:
        own: dict[str, Any] = {"verdict": self.verdicts}
        for k in range(self.exponents.shape[1]):
            own |= {f"exponent{k + 1}": self.exponents[:, k], f"error{k + 1}": self.errors[:, k]}
        return beside({self.parameter: self.values}, own)

    def __repr__(self) -> str:
        top = np.nanargmax(self.exponents[:, 0])
        return (
            f"{_stretches('Chaos', self.parameter, self.values, list(self.verdicts))}\n"
            f"The largest exponent is {self.exponents[top, 0]:.3g} +/- {self.errors[top, 0]:.2g}, "
            f"at {self.parameter} = {self.values[top]:.5g}."
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the exponents with two standard errors. Returns the axes."""
        ax = plotting.axes(ax)
        ax.axhline(0, color="0.7", linewidth=0.8)
        for k, (middle, error) in enumerate(zip(self.exponents.T, self.errors.T, strict=True), 1):
            ax.plot(self.values, middle, ".-", label=f"exponent {k}")
            ax.fill_between(self.values, middle - 2 * error, middle + 2 * error, alpha=0.25)
        plotting.label_axes(ax, self.parameter, "Lyapunov exponent, per unit time")
        ax.legend()
        return ax


def _motion(maxima: Floats, minima: Floats, span: float) -> str:
    """Put one run's extrema into words. ``span`` is the range of the whole diagram."""
    if not len(maxima):
        return "runs away"
    if np.ptp(np.r_[maxima, minima]) <= 1e-3 * span + 1e-6 * abs(maxima[0]):
        return "no oscillation"
    levels = np.count_nonzero(np.diff(np.sort(maxima)) > 1e-3 * span) + 1
    if levels == 1 and np.ptp(maxima) < 0.01 * span:
        return "a cycle with 1 peak"
    if 1 < levels <= 8:
        return f"a cycle with {levels} different peaks"
    return "irregular, or not yet settled"


def _stretches(title: str, parameter: str, values: Floats, words: list[str]) -> str:
    firsts = [i for i, word in enumerate(words) if not i or word != words[i - 1]]
    lines = [f"{title} along {parameter}:"]
    for first, end in zip(firsts, [*firsts[1:], len(words)], strict=True):
        upto = f" to {values[end - 1]:.5g}" * (end - first > 1)
        lines.append(f"  {values[first]:.5g}{upto}: {words[first]}")
    return "\n".join(lines)


def _all_failed(parameter: str, values: Floats) -> DivergenceError:
    return DivergenceError(
        f"The model runs away at every {parameter} from {values[0]:g} to {values[-1]:g}. Choose "
        "other values, or another history."
    )


def bifurcation_diagram(
    model: Any,
    parameter: str,
    values: Any,
    *,
    variable: str | None = None,
    history: Any = None,
    inputs: Any = None,
    duration: float | None = None,
    dt: float | None = None,
) -> BifurcationDiagram:
    """Collect a variable's peaks and troughs along a parameter, a delay or a constant input.

    Parameters
    ----------
    model, parameter
        As in `stability`.
    values : array, or the tuple (first, last) for 201 values
    variable : str, optional
        By default the first.
    history : number, one for each variable, or dict, optional
        Where every run starts: by default ``x(0)``, or the end of a fitted model's data.
    inputs, dt : optional
        As in `equilibria`.
    duration : float, optional
        Of each run, whose first half is left out. By default it follows the model's pace.

    Examples
    --------
    >>> from tauflow import systems
    >>> bifurcation_diagram(systems.mackey_glass(), "tau", [3, 8, 15])
    Motion of x along tau:
      3: no oscillation
      8: a cycle with 1 peak
      15: a cycle with 3 different peaks
    """
    subject, values = Subject.of(model, dt, parameter), as_sweep(values, 201)
    levels, column = subject.levels(inputs), position(variable, subject.variables, "variable")
    if duration is not None:
        check_positive(duration, "duration")

    def extrema(value: float) -> tuple[Floats, Floats]:
        varied, held = subject.varied(parameter, value, levels)
        step, driven = natural_step(varied, history, held), held if len(held) else None
        reach = varied.unit * longest_delay(varied.network)
        length = duration or max(_RUN_STEPS * step, _RUN_DELAYS * reach)
        if duration and duration > _MOST_STEPS * step:
            raise TauflowError(
                f"duration={duration:g} is over the limit of {_MOST_STEPS:,} steps of {step:.3g}. "
                "Give a shorter one, or leave it out."
            )
        spacing = varied.step or max(step / 4, length / _MOST_SAMPLES)
        count = max(round(length / spacing), 6)
        times = spacing * np.arange(max(count // 2, count - _MOST_SAMPLES), count + 1)
        try:
            run = varied.simulate(varied.history(history), times, driven, rtol=1e-6)[:, column]
        except DivergenceError, StiffnessError:
            return np.empty(0), np.empty(0)
        return _peaks(run, not varied.step), -_peaks(-run, not varied.step)

    maxima, minima = zip(*parallel_map(extrema, values.tolist()), strict=True)
    if not any(map(len, maxima)):
        raise _all_failed(parameter, values)
    return BifurcationDiagram(parameter, subject.variables[column], values, maxima, minima)


def _peaks(run: Floats, smooth: bool) -> Floats:
    tops = np.flatnonzero((run[1:-1] > run[:-2]) & (run[1:-1] >= run[2:]))[-_MOST_EXTREMA:]
    if not len(tops):
        return run[-1:]
    rise, fall = run[tops + 1] - run[tops], run[tops + 1] - run[tops + 2]
    return run[tops + 1] + smooth * (rise - fall) ** 2 / (8 * (rise + fall))  # A parabola's top.


@single_blas
def lyapunov_sweep(
    model: Any,
    parameter: str,
    values: Any,
    n: int = 2,
    *,
    history: Any = None,
    inputs: Any = None,
    dt: float | None = None,
) -> ExponentSweep:
    """Find the leading ``n`` Lyapunov exponents along a parameter, a delay or a constant input.

    The arguments are those of `bifurcation_diagram`, but ``(first, last)`` gives 41 values. Each
    run is shorter than that of `lyapunov`, and a fitted model is its leading member alone.

    Examples
    --------
    >>> from tauflow import systems
    >>> lyapunov_sweep(systems.mackey_glass(), "tau", [8, 23]).verdicts
    ('not chaotic', 'chaotic')
    """
    subject, values = Subject.of(model, dt, parameter), as_sweep(values, 41)
    levels, n = subject.levels(inputs), as_count(n, "n", 1, 64)

    def measure(value: float) -> tuple[Floats, str]:
        varied, held = subject.varied(parameter, value, levels)
        numbers, driven = np.full((2, n), np.nan), held if len(held) else None
        try:
            found = spectrum_of(varied, history, n, driven, tolerance=0.05, effort=0.01, clip=True)
        except DivergenceError:
            return numbers, "runs away"
        numbers[:, : len(found.exponents)] = found.exponents, found.errors
        return numbers, found.verdict

    tables, verdicts = zip(*parallel_map(measure, values.tolist()), strict=True)
    exponents, errors = np.swapaxes(tables, 0, 1)
    if not (known := ~np.isnan(exponents).all(axis=0)).any():
        raise _all_failed(parameter, values)
    return ExponentSweep(parameter, values, exponents[:, known], errors[:, known], verdicts)
