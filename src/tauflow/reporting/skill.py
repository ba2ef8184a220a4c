"""The sections on how well the model predicts: held-out forecasts, and one-step residuals."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.data.record import Record
from tauflow.errors import DataError
from tauflow.fitting.changing.drift_model import DriftModel
from tauflow.fitting.futures import Origins
from tauflow.fitting.model import Model, with_clock
from tauflow.fitting.validation import Validation
from tauflow.reporting.section import (
    LEARNED,
    MEASURED,
    MOST_PANELS,
    Section,
    label,
    left_out,
    picture,
    with_unit,
)
from tauflow.training.preparation import as_samples

_USEFUL = 0.7  # Standard deviations. At this error, half the variance is explained.
_FEWEST_RESIDUALS, _MOST_RESIDUALS = 20, 400
_HISTORY_VALUES = 100_000  # Over all the residuals' histories. Long ones make residuals fewer.
_CORRELATED = 0.01  # The Ljung-Box test's level.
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

    def draw(example: Floats, name: str, ax: Any) -> None:
        measured, mean, lower, upper = example
        lead = layout.dt * (np.arange(len(mean)) + 1 + validation.horizon - len(mean))
        ax.fill_between(lead, lower, upper, color=LEARNED, alpha=0.22, linewidth=0)
        ax.plot(lead, mean, color=LEARNED, linewidth=1.6)
        ax.plot(lead, measured, ".-", color=MEASURED, linewidth=0.5, markersize=2.5)
        ax.axvline(0, color="0.5", linestyle=":")
        label(ax, with_unit("time from the forecast's start", layout.unit), name)

    places = {1: ["only"], 2: ["first", "last"]}.get(len(examples), ["first", "middle", "last"])
    shown = list(zip(places, examples, strict=False))[-1 if len(names) > 2 else 0 :]
    pictures = [
        picture(
            f"The {place} held-out forecast of {name}, in blue, and what was measured.",
            functools.partial(draw, example[..., channel], name),
        )
        for channel, name in enumerate(names)
        for place, example in shown
    ]

    def draw_errors(ax: Any) -> None:
        validation.plot(ax).set_ylabel("error (standard deviations)")

    pictures.append(picture(f"The error over all {validation.origins} forecasts.", draw_errors))
    text = [
        "These forecasts were made during the fit, on its own data, by the model as it stood "
        "before it was trained on the held-out samples. Those samples did help to choose and "
        "weight its members, so new data may prove a little harder."
        + " The forecasts knew the future inputs."
        * bool(layout.input_names)
    ]
    if validation.coverage is not None:
        factor = model.ensemble.widening
        text.append(
            "The shaded bands aim to hold 90 % of the measurements, and held "
            f"{100 * validation.coverage:.0f} %."
            + f" So the finished model widens its bands, up to {factor:.1f} times."
            * (factor > 1.1)
        )
    text += left_out(len(layout.signal_names), "signals") if shown else []
    finding = _skill(validation)
    finding += " These figures pool all the signals." * (len(layout.signal_names) > 1)
    if isinstance(model, DriftModel):
        text.append(_KNEW_CONTEXT)
        finding += f" {_KNEW_CONTEXT}"
    return Section(text, pictures, None, "Forecasts", finding)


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
    if scores["model"] < 0.9 * scores["linear"]:
        against = "better than"
    else:
        against = "worse than" if scores["model"] > 1.1 * scores["linear"] else "about the same as"
    return (
        f"{opening} Over 1 to {horizon} steps the error is {scores['model']:.2g} standard "
        f"deviations, {against} a linear model's {scores['linear']:.2g}. Repeating the last value "
        f"gives {scores['persistence']:.2g}."
    )


def one_step_errors(model: Model, record: Record) -> Floats:
    """Return measured minus forecast for the last samples, shape ``(rows, channels)``."""
    ensemble = model.ensemble
    count = _HISTORY_VALUES // (ensemble.memory * len(record.signal_names))
    count = int(np.clip(count, 2 * _FEWEST_RESIDUALS, _MOST_RESIDUALS))
    samples = as_samples(with_clock(record[-count - ensemble.memory :], model.network), model.dt)
    first = max(len(samples) - count, *(member.needs for member in model.members))
    rows = np.arange(first, len(samples))
    if (~np.isnan(samples.measured[rows])).sum(axis=0).min() < _FEWEST_RESIDUALS:
        raise DataError(f"Fewer than {_FEWEST_RESIDUALS} samples at the end have a whole history.")
    origins = Origins(ensemble.filled(samples), rows - 1, samples.inputs[rows, None])
    return samples.aligned()[rows] - ensemble.forecast(origins, 0.9)[0, :, 0]


def residual_section(model: Model, records: Sequence[Record]) -> Section:
    import pandas as pd
    from scipy.stats import chi2

    record, names = max(records, key=len), model.layout.signal_names
    errors = np.ma.masked_invalid(one_step_errors(model, record))
    centred, counts = (errors - errors.mean(axis=0)).filled(0.0), errors.count(axis=0)
    lags = np.arange(1, min(len(errors) // 4, 20) + 1)
    products = np.array([(centred[lag:] * centred[:-lag]).sum(axis=0) for lag in lags])
    correlations = products / ((centred**2).sum(axis=0) + 1e-300)
    weights = counts * (counts + 2) / np.maximum(counts - lags[:, None], 1)
    chances = chi2.sf((weights * correlations**2).sum(axis=0), len(lags))

    def draw_errors(channel: int, ax: Any) -> None:
        ax.axhline(0, color="0.7", linewidth=0.8)
        ax.plot(np.arange(1 - len(errors), 1), errors[:, channel], ".", color=MEASURED, ms=3)
        label(ax, "samples from the end", f"residual of {names[channel]}")

    def draw_correlations(channel: int, ax: Any) -> None:
        limit = 2 / np.sqrt(counts[channel])
        ax.axhspan(-limit, limit, color="0.9")
        ax.bar(lags, correlations[:, channel], width=0.5, color=LEARNED)
        ax.locator_params(axis="x", integer=True)
        label(ax, "lag (samples)", "autocorrelation")

    pictures = [
        picture(caption, functools.partial(draw, channel))
        for channel, name in enumerate(names[:MOST_PANELS])
        for caption, draw in (
            (f"Measured minus forecast {name}.", draw_errors),
            ("Pure noise stays in the grey band 19 times in 20.", draw_correlations),
        )
    ]
    table = {
        "signal": names,
        "rms_residual": np.sqrt((errors**2).mean(axis=0)),
        "measurement_noise": model.measurement_noise,
        "noise_added_each_step": model.process_noise,
        "Ljung-Box p": chances,
    }
    finding = "The one-step errors show no correlation in time, as when only noise is left."
    if chances.min() < _CORRELATED / len(names):
        finding = "The one-step errors are correlated in time, so some structure is missed."
    text = (
        f"The finished model forecast each of the last {len(errors)} samples"
        f"{' of the longest recording' * (len(records) > 1)} from those before it. If it was "
        "fitted to these data, the errors show what it missed, and are no test of its skill."
    )
    words = [text, *left_out(len(names), "signals")]
    return Section(words, pictures, pd.DataFrame(table), "Residuals", finding)
