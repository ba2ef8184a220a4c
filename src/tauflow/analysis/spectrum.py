"""A Lyapunov spectrum, and its estimate from the growth of tangents."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.analysis.results import Result
from tauflow.arrays import Bools, Floats
from tauflow.display import figures

SIGNIFICANT = 4.0
"""An exponent within this many standard errors of zero is taken to be zero."""

_RESOLUTION = 1e-7  # So is one that changes a perturbation by less than this in a step.

BALANCED = "unstable equilibrium"
"""The verdict on a run that stands still, though any error would grow."""


@dataclass(frozen=True, eq=False, repr=False)
class Spectrum(Result):
    """The leading Lyapunov exponents of an attractor.

    Attributes
    ----------
    exponents, errors : ndarray, shape (n,)
        Natural logarithms per unit time, largest first, and their standard errors. An exponent is
        ``-inf`` where perturbations vanish outright.
    dimension, dimension_error : float
        Kaplan and Yorke's dimension. It is NaN if the exponents found still add up to zero or more.
    duration : float
        The time averaged over, summed over all trajectories.
    dt : float
        The step.
    converged : bool
        False if the work allowed ran out before the errors met the tolerance.
    notes : tuple of str
    verdict : {"chaotic", "not chaotic", "cannot tell", "unstable equilibrium"}
    """

    exponents: Floats
    errors: Floats
    dimension: float
    dimension_error: float
    duration: float
    dt: float
    converged: bool = True
    notes: tuple[str, ...] = ()
    verdict: str = "not chaotic"

    @property
    def nonzero(self) -> Bools:
        """Which exponents can be told from zero."""
        return _nonzero(self.exponents, self.errors, self.dt)

    @property
    def chaotic(self) -> bool:
        return self.verdict == "chaotic"

    def summary(self) -> str:
        if self.chaotic:
            doubling = math.log(2) / self.exponents[0]
            verdict = f"Chaotic: small errors double every {figures(doubling, 3)} time units."
        elif self.verdict == BALANCED:
            verdict = (
                "The run sits on an unstable equilibrium, so these exponents say nothing of chaos. "
                "Perturb the history to reach an attractor."
            )
        elif self.verdict == "cannot tell":
            verdict = "Cannot tell whether it is chaotic."
        elif not self.nonzero[0] and not (self.exponents[0] < 0 and self.dimension < 0.5):
            verdict = "Not chaotic: the first exponent cannot be told from zero."
        elif self.exponents[0] < 0:
            verdict = "Not chaotic: small errors die away."
        else:
            verdict = "Not chaotic, but unstable: small errors grow."
        notes = [f"Note: {note}" for note in self.notes]
        if np.isnan(self.exponents).all():
            return "\n".join([verdict, *notes])
        pairs = enumerate(zip(self.exponents, self.errors, strict=True), 1)
        dimension = f"{self.dimension:.4g} +/- {self.dimension_error:.2g}"
        if math.isnan(self.dimension):
            dimension = f"at least {len(self.exponents)}; ask for more exponents to find it"
        lines = [verdict, "Lyapunov exponents, per unit time:"]
        lines += [f"{k:4} {value:11.4g} +/- {figures(error)}" for k, (value, error) in pairs]
        return "\n".join([*lines, f"Kaplan-Yorke dimension: {dimension}", *notes])

    __repr__ = summary

    def columns(self) -> dict[str, Any]:
        ranks = np.arange(1, len(self.exponents) + 1)
        return {"rank": ranks, "exponent": self.exponents, "standard_error": self.errors}

    def plot(self, ax: Any = None) -> Any:
        """Draw the exponents with two standard errors, and their running sum. Returns the axes."""
        ax, finite = plotting.axes(ax), np.isfinite(self.exponents)
        exponents, ranks = self.exponents[finite], np.flatnonzero(finite) + 1
        ax.axhline(0, color="0.7", linewidth=0.8)
        ax.plot([0, *ranks], [0, *exponents.cumsum()], ":", color="0.4", label="running sum")
        ax.errorbar(ranks, exponents, 2 * self.errors[finite], fmt="o", capsize=3, label="exponent")
        if not math.isnan(self.dimension):
            ax.plot(self.dimension, 0, "D", label=f"dimension {self.dimension:.3f}")
        ax.set(xlabel="Rank", ylabel="Lyapunov exponent, per unit time")
        ax.set_title(self.verdict.capitalize())
        ax.locator_params(axis="x", integer=True)
        ax.legend()
        return ax


def _nonzero(exponents: Floats, errors: Floats, dt: float) -> Bools:
    return np.abs(exponents) > SIGNIFICANT * errors + _RESOLUTION / dt


def estimate(growth: Floats, durations: Floats, n: int, dt: float, complete: bool) -> Spectrum:
    """Average ``growth``, the logarithms of shape ``(blocks, trajectories, directions)``.

    The trajectories' scatter measures chance. That of the blocks of time also catches what they all
    share, such as a transient or their phase on a cycle. The error is the larger of the two.
    Directions short of ``n`` have collapsed. ``complete`` says that the model has no further ones.
    """
    by_trajectory = growth.sum(axis=0) / durations.sum()
    by_block = growth.mean(axis=1) / durations[:, None]
    order = np.argsort(-by_trajectory.mean(axis=0))
    samples = by_trajectory[:, order], by_block[:, order]

    def error(weights: Floats) -> Any:
        spreads = [(rows @ weights).std(axis=0, ddof=1) / math.sqrt(len(rows)) for rows in samples]
        return np.maximum(*spreads)

    lost = n - len(order)
    exponents = np.r_[samples[0].mean(axis=0), [-math.inf] * lost]
    errors = np.r_[error(np.eye(len(order))), [0.0] * lost]
    nonzero = _nonzero(exponents, errors, dt)
    sums = np.r_[0.0, np.where(nonzero, exponents, 0.0).cumsum()]
    whole = int(np.flatnonzero(sums >= 0)[-1])
    slopes = np.zeros(n)
    if whole == n:
        dimension = float(n) if complete else math.nan
    else:
        fraction = sums[whole] / -exponents[whole]
        dimension = float(whole + fraction)
        slopes[: whole + 1] = np.r_[nonzero[:whole], fraction] / -exponents[whole]
    dimension_error = math.nan if math.isnan(dimension) else float(error(slopes[: len(order)]))
    duration = float(durations.sum() * growth.shape[1])
    verdict = "chaotic" if nonzero[0] and exponents[0] > 0 else "not chaotic"
    return Spectrum(exponents, errors, dimension, dimension_error, duration, dt, verdict=verdict)
