"""The fitted model of a system that drifts."""

import functools
import math
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats, Ints
from tauflow.compose.drifting import Drifting
from tauflow.compose.member import Member
from tauflow.data.record import Record
from tauflow.errors import TauflowError
from tauflow.regimes.drift import Drift
from tauflow.results.alarms import FALSE_RATE
from tauflow.results.changing_model import ChangingModel
from tauflow.results.frozen import frozen
from tauflow.results.model import Model
from tauflow.results.new_data import Known, New
from tauflow.results.segmentation import Segmentation
from tauflow.results.streams import DriftStream
from tauflow.storage.schema import bind
from tauflow.training.samples import Samples

NO_DRIFT = (
    "No drift was found, so the context has no effect. If the system changes abruptly, fit it "
    'with regimes="auto" (--regimes auto).'
)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DriftModel(ChangingModel):
    """What ``fit(regimes="drift")`` returns: a `Model` with one slowly changing context.

    Forecasts infer the context from their history. Analyses take its last value in the training
    data; `at` gives the model for any other.

    Attributes
    ----------
    context : ndarray, shape (n,)
        Its path through the training samples, recordings end to end, with a mean near 0 and a
        spread near 1. What it stands for, and with which sign, the data cannot say. If no drift was
        found, it is zero and has no effect.
    driven : Model
        The same dynamics with the context as their last input, to run along any path of it.
    """

    driven: Model
    drift: Drift
    context: Floats

    @classmethod
    def of(cls, driven: Model, drift: Drift, context: Floats) -> Self:
        last = frozen(driven, float(context[-1]))
        # The context is inferred anew from each history, so the archive's would not match it.
        forecaster = Drifting(replace(driven.subjects.mixture, archive=None), drift)
        notes = (NO_DRIFT,) * (not drift.found) + driven.notes
        inherited = forecaster, last.discovery, last.validation, last.recent, notes
        return cls(*inherited, driven.interrupted, driven=driven, drift=drift, context=context)

    @functools.cached_property
    def parts(self) -> tuple[Model, ...]:
        return (self.at(float(self.context[-1])),)

    @property
    def members(self) -> tuple[Member, ...]:
        return self.parts[0].members

    @property
    def context_name(self) -> str:
        """What analyses along the context call it: "context", unless a column has that name."""
        return self.driven.layout.input_names[-1]

    @property
    def subject(self) -> Subject:
        return replace(super().subject, context=float(self.context[-1]))

    def at(self, context: float) -> Model:
        """Return the ordinary model that holds at one value of the context."""
        if not isinstance(context, Real) or not math.isfinite(context):
            raise TauflowError(f"context must be a finite number, not {context!r}.")
        model, low, high = frozen(self.driven, context), self.context.min(), self.context.max()
        note = f"The context {context:g} is outside the range of the data, {low:.2f} to {high:.2f}."
        return model if low <= context <= high else replace(model, notes=(*model.notes, note))

    def simulate(self, *arguments: Any, context: float | None = None, **options: Any) -> Floats:
        """As `Model.simulate`, at one value of the context: by default its last."""
        model = self.parts[0] if context is None else self.at(context)
        return model.simulate(*arguments, **options)

    def _updated(self, news: list[New], screen: bool) -> Self:
        """The context is inferred again along the old samples and the new ones together."""
        driven, infer = self.driven, self.drift.infer
        news = [New(samples.with_input(infer(samples).mean), record) for samples, record in news]
        known = Known.of(driven.subjects.mixture, driven.recent, news, self.dt)
        bare = replace(known.samples, inputs=known.samples.inputs[:, :-1])
        path = infer(bare).mean
        driven = driven._carried(known._replace(samples=bare.with_input(path)), screen)
        return self.of(driven, self.drift, np.append(self.context, path[len(path) - known.fresh :]))

    def _segmented(self, record: Record, samples: Samples, rows: Ints) -> Segmentation:
        path, zeros = self.drift.infer(samples), np.zeros(len(rows))
        labels, context = zeros.astype(int), (path.mean[rows], np.sqrt(path.variance[rows]))
        return Segmentation(record, ("0",), labels, 1 + zeros[:, None], zeros, *context)

    def stream(self, false_rate: float = FALSE_RATE) -> DriftStream:
        return DriftStream(self.layout, self.drift, self.context, false_rate)

    def to_dict(self) -> dict[str, Any]:
        context = self.context
        facts = {"least": context.min(), "greatest": context.max(), "last": context[-1]}
        return super().to_dict() | {"context": facts | {"evidence": self.drift.evidence}}

    def __repr__(self) -> str:
        low, high, last = self.context.min(), self.context.max(), self.context[-1]
        opening = f"Drifting context: from {low:.2f} to {high:.2f}, and last at {last:.2f}"
        return f"{opening if self.drift.found else NO_DRIFT}\n{self.parts[0]!r}"


bind("drift_model", DriftModel, DriftModel.of)
