"""The fitted model of a system that drifts."""

import functools
import math
from dataclasses import dataclass, fields, replace
from numbers import Real
from statistics import NormalDist
from typing import Any

import numpy as np

from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats, Ints
from tauflow.data.record import Record
from tauflow.errors import TauflowError
from tauflow.fitting.changing.changing_model import ChangingModel
from tauflow.fitting.changing.frozen import frozen
from tauflow.fitting.changing.segmentation import Segmentation
from tauflow.fitting.changing.streams import DriftStream
from tauflow.fitting.ensemble import Ensemble
from tauflow.fitting.futures import Origins
from tauflow.fitting.model import Model
from tauflow.regimes.drift import Drift
from tauflow.training.samples import Samples

NO_DRIFT = (
    "No drift was found, so the context has no effect. If the system changes abruptly, fit it "
    'with regimes="auto" (--regimes auto).'
)
_ROWS_TO_TELL = 1000  # Of a history, from which its last context is inferred.


@dataclass(frozen=True, eq=False, kw_only=True)
class DriftEnsemble(Ensemble):
    """Infers the context, and hands it to ``driven`` as its last input."""

    driven: Ensemble
    drift: Drift

    @property
    def memory(self) -> int:
        return max(self.driven.memory, self.drift.reach + _ROWS_TO_TELL)

    def smooth(self, samples: Samples) -> Floats:
        return self.driven.smooth(_with_input(samples, self.drift.infer(samples).mean))

    def linear_forecast(self, origins: Origins) -> Floats:
        history = origins.history(self.memory, 1)
        context, ends = self.drift.infer(history).mean, history.ends
        future = np.dstack([origins.future, context[ends, None] * np.ones(origins.future.shape[1])])
        return self.driven.linear_forecast(Origins(_with_input(history, context), ends, future))

    def forecast(self, origins: Origins, level: float) -> Floats:
        """Hold the context, and widen the band by the effect of one standard error of it."""
        history, steps = origins.history(self.memory, 1), origins.future.shape[1]
        path, ends = self.drift.infer(history), history.ends
        samples = _with_input(history, path.mean)
        doubt = np.sqrt(path.variance[ends, None] + self.drift.step**2 * np.arange(1, steps + 1))

        def run(side: int) -> Floats:
            future = np.dstack([origins.future, path.mean[ends, None] + side * doubt])
            return self.driven.forecast(Origins(samples, ends, future), level)

        mean, lower, upper = run(0)
        effect = np.abs(run(1)[0] - mean) * NormalDist().inv_cdf((1 + level) / 2)
        band = mean - np.hypot(mean - lower, effect), mean + np.hypot(upper - mean, effect)
        return self.extent.floor(np.array([mean, *band]))


def _with_input(samples: Samples, values: Floats) -> Samples:
    return replace(samples, inputs=np.column_stack([samples.inputs, values]))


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

    def __post_init__(self) -> None:
        latest = self.at(float(self.context[-1]))
        parts = {each.name: getattr(latest.ensemble, each.name) for each in fields(Ensemble)}
        self._derive(
            ensemble=DriftEnsemble(**parts, driven=self.driven.ensemble, drift=self.drift),
            discovery=latest.discovery,
            validation=latest.validation,
            recent=latest.recent,
        )

    @property
    def context_name(self) -> str:
        """What analyses along the context call it: "context", unless a column has that name."""
        return self.driven.layout.input_names[-1]

    @functools.cached_property
    def subject(self) -> Subject:
        last = float(self.context[-1])
        return replace(self.at(last).subject, context=last)

    def at(self, context: float) -> Model:
        """Return the ordinary model that holds at one value of the context."""
        if not isinstance(context, Real) or not math.isfinite(context):
            raise TauflowError(f"context must be a finite number, not {context!r}.")
        model, low, high = frozen(self.driven, context), self.context.min(), self.context.max()
        beyond = (
            f"The context {context:g} is outside the range of the data, {low:.2f} to {high:.2f}."
        )
        return model if low <= context <= high else replace(model, notes=(*model.notes, beyond))

    def simulate(self, *arguments: Any, context: float | None = None, **options: Any) -> Floats:
        """As `Model.simulate`, at one value of the context: by default its last."""
        value = float(self.context[-1]) if context is None else context
        return self.at(value).simulate(*arguments, **options)

    def _segmented(self, record: Record, samples: Samples, rows: Ints) -> Segmentation:
        path, zeros = self.drift.infer(samples), np.zeros(len(rows))
        labels, context = zeros.astype(int), (path.mean[rows], np.sqrt(path.variance[rows]))
        return Segmentation(record, ("0",), labels, 1 + zeros[:, None], zeros, *context)

    def stream(self) -> DriftStream:
        return DriftStream(self.layout, self.drift)

    def to_dict(self) -> dict[str, Any]:
        context = self.context
        facts = {"least": context.min(), "greatest": context.max(), "last": context[-1]}
        return super().to_dict() | {"context": facts | {"evidence": self.drift.evidence}}

    def __repr__(self) -> str:
        if NO_DRIFT in self.notes:
            return f"{NO_DRIFT}\n" + super().__repr__().replace(f"\nNote: {NO_DRIFT}", "")
        context = self.context
        return (
            f"Drifting context: from {context.min():.2f} to {context.max():.2f}, and last at "
            f"{context[-1]:.2f}\n{super().__repr__()}"
        )
