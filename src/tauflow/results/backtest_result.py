"""A backtest, as the user gets it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.arrays import Floats, Ints
from tauflow.display import Tabulated

_SHOWN_LEADS = 8


@dataclass(frozen=True, eq=False, repr=False)
class Backtest(Tabulated):
    """Forecasts from many origins, beside what was then measured.

    Errors are root mean squares over the origins and the channels, in each signal's standard
    deviations. They are NaN at a lead with no measurement.

    Attributes
    ----------
    error, linear_error, persistence_error : ndarray, shape (steps,)
        Of the model, of a linear model, and of repeating the last measurement.
    coverage : ndarray, shape (steps,)
        The share of the measurements within the band, which should be near ``level``.
    scores : dict
        The same four over all leads.
    models : tuple of Model
        One for each fit.
    spread : ndarray, shape (channels,)
        The standard deviations.
    recordings, time : ndarray, shape (origins,)
        Each origin's recording, and the time of the last sample that its forecast saw.
    truth, mean, lower, upper, linear : ndarray, shape (origins, steps, channels)
        In the signals' units.
    last : ndarray, shape (origins, channels)
    """

    models: tuple[Any, ...]
    level: float
    spread: Floats
    recordings: Ints
    time: Floats
    truth: Floats
    mean: Floats
    lower: Floats
    upper: Floats
    linear: Floats
    last: Floats

    def _average(self, values: np.ndarray, axes: Any) -> Floats:
        known = ~np.isnan(self.truth)
        with np.errstate(invalid="ignore"):
            return np.where(known, values, 0.0).sum(axes) / known.sum(axes)

    def _figures(self, axes: Any) -> dict[str, Floats]:
        rivals = {"model": self.mean, "linear": self.linear, "persistence": self.last[:, None]}
        errors = {
            name: np.sqrt(self._average(((forecasts - self.truth) / self.spread) ** 2, axes))
            for name, forecasts in rivals.items()
        }
        covered = (self.lower <= self.truth) & (self.truth <= self.upper)
        return errors | {"coverage": self._average(covered, axes)}

    @property
    def error(self) -> Floats:
        return self.columns()["model"]

    @property
    def linear_error(self) -> Floats:
        return self.columns()["linear"]

    @property
    def persistence_error(self) -> Floats:
        return self.columns()["persistence"]

    @property
    def coverage(self) -> Floats:
        return self.columns()["coverage"]

    @property
    def scores(self) -> dict[str, float]:
        return {name: float(value) for name, value in self._figures(None).items()}

    def columns(self) -> dict[str, np.ndarray]:
        """Return the lead in samples and in time units, the three errors and the coverage."""
        steps = np.arange(1, self.truth.shape[1] + 1)
        return {"steps": steps, "lead": steps * self.models[0].dt, **self._figures((0, 2))}

    def to_dict(self) -> dict[str, Any]:
        """Return the summary's facts, for programs."""
        names, figures = self.models[0].layout.signal_names, self._figures((0, 1))
        return {
            "origins": len(self.time),
            "level": self.level,
            "scores": self.scores,
            "by_lead": self.columns(),
            "by_signal": {
                name: {key: values[channel] for key, values in figures.items()}
                for channel, name in enumerate(names)
            },
        }

    def __repr__(self) -> str:
        by_lead, steps = self._figures((0, 2)), self.truth.shape[1]
        leads = np.unique(np.rint(np.geomspace(1, steps, _SHOWN_LEADS)).astype(int))
        rows = {str(lead): [values[lead - 1] for values in by_lead.values()] for lead in leads}
        rows["all"] = list(self.scores.values())
        lines = [
            f"Backtest from {len(self.time)} origins. Errors are in standard deviations.",
            f"steps ahead     model    linear  last value  in the {100 * self.level:g} % band",
        ]
        for label, (model, linear, last, coverage) in rows.items():
            lines.append(f"{label:>11}{model:10.3g}{linear:10.3g}{last:12.3g}{coverage:18.0%}")
        return "\n".join(lines)

    def plot(self, ax: Any = None) -> Any:
        """Draw the errors against the lead, and the band's coverage on a second scale."""
        ax, columns = plotting.axes(ax), self.columns()
        leads, marker = columns["steps"], "." if len(columns["steps"]) < 30 else None
        labels = {"model": "model", "linear": "linear model", "persistence": "last value"}
        for name, label in labels.items():
            ax.semilogy(leads, columns[name], marker=marker, label=label)
        ax.set(xlabel="steps ahead", ylabel="error (standard deviations)")
        plotting.error_axes(ax)
        right, label = ax.twinx(), f"within the {100 * self.level:g} % band"
        right.plot(leads, 100 * columns["coverage"], "--", color="0.4", marker=marker, label=label)
        right.axhline(100 * self.level, color="0.7", linestyle=":")
        right.set(ylabel="measurements within the band (%)", ylim=(0, 102))
        handles = [*ax.lines[-len(labels) :], right.lines[0]]
        plotting.legend_above(ax, handles=handles, ncols=len(handles), columnspacing=1)
        return ax
