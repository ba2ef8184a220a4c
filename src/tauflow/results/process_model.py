"""A plant's gains, lags and dead times."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tauflow import plotting
from tauflow.analysis.responses import step_response
from tauflow.arrays import Floats
from tauflow.compose.archive import Archive
from tauflow.discovery.low_order import dead_times
from tauflow.display import data_frame, listed, with_error
from tauflow.families.options import Options
from tauflow.families.problem import Problem
from tauflow.families.process import members_of
from tauflow.plants.pair import Form
from tauflow.plants.plant import Plant
from tauflow.results import summary
from tauflow.results.model import UPDATED, Model
from tauflow.results.new_data import Known
from tauflow.results.updating import identified_again
from tauflow.storage.schema import bind
from tauflow.training.preparation import completed


@dataclass(frozen=True, eq=False, repr=False)
class ProcessModel(Model):
    """What `tauflow.process_model` returns. Its `table` has a row for each input and output.

    Attributes
    ----------
    inputs_before : ndarray of shape (inputs,), or None
        As they were given, with NaN for one that was not.
    """

    inputs_before: Floats | None = None

    @property
    def plant(self) -> Plant:
        plant = self.subjects.plant
        assert plant is not None
        return plant

    @property
    def _resting(self) -> Floats:
        first, before = self.recent[0].copy(), self.inputs_before
        if before is not None and len(self.recent) == self.forecaster.mixtures[0][0].extent.rows:
            np.copyto(first[-len(before) :], before, where=~np.isnan(before))
        return first

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"pairs": self.plant.rows(self.layout.names, self.dt)}

    def table(self) -> Any:
        """Return each pair's form, gain, time constants and dead time, with standard errors."""
        return data_frame(self.plant.rows(self.layout.names, self.dt))

    def __repr__(self) -> str:
        layout, plant = self.layout, self.plant
        loops = listed([layout.input_names[k] for k in plant.fed_back])
        lines = [
            summary.title(layout, plant),
            *map(self._line, plant.rows(layout.names, self.dt)),
            *self.discovery.notes,
            f"A controller sets {loops}. These figures are the plant's, without it." * bool(loops),
            repr(self.validation),
            *(f"Note: {note}" for note in self.notes),
        ]
        return "\n".join(filter(None, lines))

    def _line(self, row: dict[str, Any]) -> str:
        head, duration = f"{row['input']} to {row['output']}: {row['form']}", self.layout.duration
        if np.isnan(row["dead_time"]):
            return head + ", since the input never moved" * (row["form"] == Form.UNTESTED)
        rate = f" per {self.layout.unit or 'time unit'}" * row["form"].startswith("integrating")
        facts = [f"gain {with_error(row['gain'], row['gain_error'])}{rate}"]
        for key in ("time_constant", "second_time_constant", "lead", "dead_time"):
            if not np.isnan(value := row[key]):
                error = row.get(f"{key}_error")
                text = duration(value, error) if error else duration(float(f"{value:.3g}"))
                facts.append(f"{key.replace('_', ' ')} {text}")
        facts += [f"damping {row['damping']:.2g}"] * (row["damping"] < 1)
        return f"{head}\n  {', '.join(facts)}"

    def plot(self, ax: Any = None) -> Any:
        """Draw every pair's step response, with its 90 % band."""
        ax = plotting.axes(ax)
        rows = [row for row in self.plant.rows(self.layout.names, self.dt) if row["dead_time"] >= 0]
        for own in (step_response(self, row["input"], row["output"]) for row in rows):
            label = plotting.literal(f"{own.input} to {own.output}")
            (line,) = ax.plot(own.time, own.response, label=label)
            ax.fill_between(own.time, own.lower, own.upper, color=line.get_color(), alpha=0.2, lw=0)
        ax.axhline(0, color="0.7", linewidth=0.8)
        unit = f" ({self.layout.unit})" * bool(self.layout.unit)
        plotting.label_axes(ax, f"Time after a unit step{unit}", "Change of the output")
        if rows:
            ax.legend()
        return ax

    def _carried(self, known: Known, screen: bool) -> Self:
        if not known.changed:
            return self
        prepared, layout = completed(known.samples, self.dt, screen), self.layout
        samples, old = prepared.samples, self.subjects.mixture
        before = self.inputs_before if len(samples) == known.fresh + old.extent.rows else None
        plant, doubts = identified_again(self.plant, samples, layout, before)
        mixture = replace(
            old,
            members=members_of(plant, prepared.scaling),
            filler=Problem(prepared, layout, Options()).forecaster(prepared.filler),
            extent=old.extent.covering(samples),
            archive=Archive.of(samples, known.periods, known.end),
        )
        notes = tuple(dict.fromkeys([*self.notes, *prepared.notes, *doubts, UPDATED]))
        found, recent = dead_times(plant, layout), mixture.recent(samples)
        return replace(
            self,
            forecaster=mixture,
            discovery=found,
            recent=recent,
            notes=notes,
            inputs_before=before,
        )


bind("process_model", ProcessModel)
