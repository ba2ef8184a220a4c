"""The section on forecasts of held-out data."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.arrays import Floats
from tauflow.data.record import Record
from tauflow.reporting.section import (
    LEARNED,
    MEASURED,
    MOST_PANELS,
    Section,
    left_out,
    picture,
    with_unit,
)
from tauflow.results.drift_model import DriftModel
from tauflow.results.model import Model
from tauflow.selection.validation import Validation

_USEFUL = 0.7  # Standard deviations. At this error, half the variance is explained.
_CLEARLY_BETTER = 0.9  # The ratio of two errors.
_KNEW_CONTEXT = (
    "The forecasts were given the context, which was inferred from all the data, so real ones "
    "will do worse."
)


def forecast_section(model: Model, records: Sequence[Record]) -> Section:
    validation, layout = model.validation, model.layout
    if not validation.origins:
        reason = "Not tested: there were too few samples in a row to hold any out."
        return Section([reason], topic="Forecasts", finding=reason)
    examples = () if validation.examples is None else validation.examples
    names = layout.signal_names[:MOST_PANELS]

    def draw(ax: Any, example: Floats, name: str) -> None:
        measured, mean, lower, upper = example
        lead = layout.dt * (np.arange(len(mean)) + 1 + validation.horizon - len(mean))
        ax.fill_between(lead, lower, upper, color=LEARNED, alpha=0.22, linewidth=0)
        ax.plot(lead, mean, color=LEARNED, linewidth=1.6)
        ax.plot(lead, measured, ".-", color=MEASURED, linewidth=0.5, markersize=2.5)
        ax.axvline(0, color="0.5", linestyle=":")
        plotting.label_axes(ax, with_unit("time from the forecast's start", layout.unit), name)

    places = {1: ["only"], 2: ["first", "last"]}.get(len(examples), ["first", "middle", "last"])
    shown = list(zip(places, examples, strict=False))[-1 if len(names) > 2 else 0 :]
    pictures = []
    for channel, name in enumerate(names):
        for place, example in shown:
            caption = f"The {place} held-out forecast of {name}, in blue, and what was measured."
            pictures.append(picture(caption, draw, example[..., channel], name))

    def draw_errors(ax: Any) -> None:
        validation.plot(ax).set_ylabel("error (standard deviations)")
        plotting.error_axes(ax)

    pictures.append(picture(f"The error over all {validation.origins} forecasts.", draw_errors))
    text = [
        "These forecasts were made during the fit, on its own data, by the model as it stood "
        "before it was trained on the held-out samples. Those samples did help to choose and "
        "weight its members, so new data may prove a little harder."
    ]
    if layout.input_names:
        text[0] += " The forecasts knew the future inputs."
    if validation.coverage is not None:
        factor = model.subjects.mixture.widening.max()
        held = f"{100 * validation.coverage:.0f} %"
        text.append(f"The shaded bands aim to hold 90 % of the measurements, and held {held}.")
        if factor > 1.1:
            text[-1] += f" The finished model widens them up to {factor:.1f} times"
            text[-1] += ", at the leads where they missed too often or were tried too seldom."
    text += left_out(len(layout.signal_names), "signals") if shown else []
    finding = _skill(validation)
    finding += " These figures pool all the signals." * (len(layout.signal_names) > 1)
    if isinstance(model, DriftModel):
        text.append(_KNEW_CONTEXT)
        finding += f" {_KNEW_CONTEXT}"
    return Section(text, pictures, None, "Forecasts", finding)


def beats_last_value(validation: Validation) -> bool:
    """Say whether held-out forecasts clearly beat the last value, one step ahead and overall.

    Overall alone, a random walk often wins by a lucky trend.
    """
    scores = validation.scores
    at_once = validation.model[0] < _CLEARLY_BETTER * validation.persistence[0]
    return bool(at_once and scores["model"] < _CLEARLY_BETTER * scores["persistence"])


def _skill(validation: Validation) -> str:
    scores, horizon = validation.scores, validation.horizon
    useful = int(np.append(validation.model > _USEFUL, True).argmax())
    if useful == horizon:
        reach = f"at all the {horizon} steps ahead that were tested"
    else:
        reach = f"up to {useful} step{'s' * (useful > 1)} ahead"
    opening = f"On held-out data, forecasts explain over half the variance {reach}."
    if not useful:
        opening = "On held-out data, even the next sample is hard to forecast."
    elif not beats_last_value(validation):  # The variance of a wandering series is easy to explain.
        opening = "On held-out data, forecasts do not consistently beat repeating the last value."
    if scores["model"] < _CLEARLY_BETTER * scores["linear"]:
        against = "better than"
    else:
        against = "worse than" if scores["model"] > 1.1 * scores["linear"] else "about the same as"
    return (
        f"{opening} Over 1 to {horizon} steps the error is {scores['model']:.2g} standard "
        f"deviations, {against} a linear model's {scores['linear']:.2g}. Repeating the last value "
        f"gives {scores['persistence']:.2g}."
    )
