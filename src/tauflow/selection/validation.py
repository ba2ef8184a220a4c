"""The errors and the bands of forecasts of held-out samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tauflow import plotting
from tauflow.arrays import Floats, Ints
from tauflow.display import Tabulated
from tauflow.training.samples import Samples
from tauflow.tuning import TUNING

_SHOWN_ROWS = 20  # The least history in an example.


@dataclass(frozen=True, eq=False, repr=False)
class Validation(Tabulated):
    """Errors on samples that training did not see, in standard deviations of the signal.

    Attributes
    ----------
    model, linear, persistence : ndarray, shape (horizon,)
        The root mean square error at each lead, from one sample on.
    origins : int
        How many forecasts were made.
    examples : ndarray of shape (forecasts, 4, rows, channels), or None
        The first, the middle and the last of them, in the signals' units: what was measured, the
        mean, and the edges of a 90 % band. The rows are some history, then the ``horizon`` leads.
    coverage : float or None
        The share of all the held-out measurements within such bands, before any widening.
    """

    model: Floats
    linear: Floats
    persistence: Floats
    origins: int
    examples: Floats | None = None
    coverage: float | None = None

    @classmethod
    def unknown(cls) -> Self:
        nothing = np.full(1, np.nan)
        return cls(nothing, nothing, nothing, 0)

    @classmethod
    def averaged(cls, parts: Sequence[Validation], weights: Any, origins: int) -> Self:
        """Average the square errors of those parts that were validated."""
        known = [k for k, part in enumerate(parts) if part.origins]
        if not known:
            return cls.unknown()
        horizon = min(parts[k].horizon for k in known)
        errors = [
            np.array([v.model, v.linear, v.persistence])[:, :horizon] for v in parts if v.origins
        ]
        model, linear, last = np.average(np.square(errors), 0, np.take(weights, known)) ** 0.5
        return cls(model, linear, last, origins)

    @classmethod
    def side_by_side(cls, parts: Sequence[Validation]) -> Self:
        """Unite those of single signals that were forecast from the same origins."""
        whole = cls.averaged(parts, np.ones(len(parts)), parts[0].origins)
        shown = [(v.examples, v.horizon) for v in parts if v.examples is not None]
        count = min(len(examples) for examples, _ in shown)
        rows = np.arange(-_SHOWN_ROWS, whole.horizon)
        examples = np.concatenate([own[:count, :, rows - leads] for own, leads in shown], axis=3)
        coverage = float(np.mean([part.coverage or 0.0 for part in parts]))
        return replace(whole, examples=examples, coverage=coverage)

    @property
    def horizon(self) -> int:
        return len(self.model)

    @property
    def scores(self) -> dict[str, float]:
        """The root mean square error over all leads."""
        errors = {"model": self.model, "linear": self.linear, "persistence": self.persistence}
        return {name: float(np.sqrt(np.mean(values**2))) for name, values in errors.items()}

    def columns(self) -> dict[str, Any]:
        errors = {name: getattr(self, name) for name in self.scores}
        return {"steps_ahead": np.arange(1, self.horizon + 1), **errors}

    def __repr__(self) -> str:
        if not self.origins:
            return "No samples could be held out, so its error is not known."
        scores = self.scores
        return (
            f"Error on held-out data, 1 to {self.horizon} steps ahead, in standard deviations:\n"
            f"  this model {scores['model']:.3g}, linear model {scores['linear']:.3g}, "
            f"last value {scores['persistence']:.3g}"
        )

    def plot(self, ax: Any = None) -> Any:
        """Draw the errors against the lead."""
        ax, leads = plotting.axes(ax), np.arange(1, self.horizon + 1)
        for label, errors in (
            ("model", self.model),
            ("linear model", self.linear),
            ("last value", self.persistence),
        ):
            ax.semilogy(leads, errors, label=label)
        ax.set(xlabel="steps ahead", ylabel="error on held-out data (standard deviations)")
        plotting.error_axes(ax)
        ax.legend()
        return ax


def by_lead(squares: Floats) -> Floats:
    """Return the root mean over the origins, along axis 1, of the squares that are known."""
    return np.sqrt(np.nansum(squares, axis=1) / np.maximum((~np.isnan(squares)).sum(axis=1), 1))


def examples(samples: Samples, rows: Ints, band: Floats, truth: Floats) -> Floats:
    """Return `Validation.examples`. They are chosen by their place, never by their errors."""
    steps = truth.shape[1]
    whole = max((samples.ends[-1] - rows >= steps).sum(), 1)
    chosen = np.unique(np.linspace(0, whole - 1, 3).astype(int))
    ends, back = rows[chosen, None], np.arange(max(steps // 2, _SHOWN_ROWS))[::-1]
    recorded = (back <= samples.position[ends])[..., None]
    past = np.full((4, len(chosen), len(back), truth.shape[2]), np.nan)
    past[0] = np.where(recorded, samples.measured[np.maximum(ends - back, 0)], np.nan)
    return np.concatenate([past, np.array([truth, *band])[:, chosen]], axis=2).swapaxes(0, 1)


def coverage(band: Floats, truth: Floats) -> float:
    inside = (band[1] <= truth) & (truth <= band[2])
    return float(inside.sum() / max((~np.isnan(truth)).sum(), 1))


def widening(band: Floats, truth: Floats, weights: Floats, span: int) -> Floats:
    """Return by lead the factor by which a 90 % band must grow.

    ``weights`` have shape ``(origins, leads)``, and the origins ``span`` so many rows.
    """
    mean, lower, upper = band
    room = np.where(truth > mean, upper - mean, mean - lower)
    known, leads = ~np.isnan(truth) & (room > 0), np.arange(1, truth.shape[1] + 1)
    if not known.any():
        return np.ones(1)
    needed = np.abs(truth - mean)[known] / room[known]
    order, (origins, own, _) = needed.argsort(), known.nonzero()
    knots, logs = np.geomspace(1, leads[-1], 1 + int(2 * np.log(leads[-1]))), []
    for knot in knots:
        mass = weights[origins, own] * np.exp(-0.5 * np.log(leads[own] / knot) ** 2) / leads[own]
        totals = mass[order].cumsum()
        factor = np.clip(needed[order][np.searchsorted(totals, 0.9 * totals[-1])], 0.02, 50)
        independent = weights[:, 0].mean() * min(span / knot, len(truth))
        # As James and Stein would, keep only what chance does not explain.
        signal = np.log(factor) ** 2 * independent
        kept = np.log(factor) * signal / (signal + TUNING.doubt)
        logs.append(kept + TUNING.caution / (independent + TUNING.doubt) - TUNING.hindsight)
    return np.exp(np.interp(np.log(leads), np.log(knots), logs))
