"""The section on the errors of one-step forecasts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from scipy.stats import chi2

from tauflow import plotting
from tauflow.arrays import Floats, Ints
from tauflow.data.record import Record
from tauflow.errors import DataError
from tauflow.parallel import parallel_map
from tauflow.reporting.section import LEARNED, MEASURED, MOST_PANELS, Section, left_out, picture
from tauflow.results.forecast import checked_band
from tauflow.results.model import Model

_FEWEST_RESIDUALS, _MOST_RESIDUALS = 20, 400
_HISTORY_VALUES = 100_000  # Over all the residuals' histories. Long ones make residuals fewer.
_BATCHES = 8  # To smooth all those histories at once takes hundreds of megabytes.
_CORRELATED = 0.01  # The Ljung-Box test's level.


def one_step_errors(model: Model, record: Record) -> Floats:
    """Return measured minus forecast for the last samples, shape ``(rows, channels)``."""
    ensemble = model.forecaster
    count = _HISTORY_VALUES // (ensemble.memory * len(record.signal_names))
    count = int(np.clip(count, 2 * _FEWEST_RESIDUALS, _MOST_RESIDUALS))
    samples = model.grid.samples(record[-count - ensemble.memory :])
    first = max(len(samples) - count, ensemble.needs)
    rows = np.arange(first, len(samples))
    if (~np.isnan(samples.measured[rows])).sum(axis=0).min() < _FEWEST_RESIDUALS:
        raise DataError(f"Fewer than {_FEWEST_RESIDUALS} samples at the end have a whole history.")

    def expected(own: Ints) -> Floats:
        history = samples.histories(own - 1, ensemble.memory)
        return checked_band(ensemble, history, samples.inputs[own, None], 0.9)[0, :, 0]

    means = parallel_map(expected, np.array_split(rows, _BATCHES))
    return samples.aligned()[rows] - np.vstack(means)


def residual_section(model: Model, records: Sequence[Record]) -> Section:
    record, names = max(records, key=len), model.layout.signal_names
    errors = np.ma.masked_invalid(one_step_errors(model, record))
    centred, counts = (errors - errors.mean(axis=0)).filled(0.0), errors.count(axis=0)
    lags = np.arange(1, min(len(errors) // 4, 20) + 1)
    products = np.array([(centred[lag:] * centred[:-lag]).sum(axis=0) for lag in lags])
    correlations = products / ((centred**2).sum(axis=0) + 1e-300)
    weights = counts * (counts + 2) / np.maximum(counts - lags[:, None], 1)
    chances = chi2.sf((weights * correlations**2).sum(axis=0), len(lags))

    def draw_errors(ax: Any, channel: int) -> None:
        ax.axhline(0, color="0.7", linewidth=0.8)
        ax.plot(np.arange(1 - len(errors), 1), errors[:, channel], ".", color=MEASURED, ms=3)
        plotting.label_axes(ax, "samples from the end", f"residual of {names[channel]}")

    def draw_correlations(ax: Any, channel: int) -> None:
        limit = 2 / np.sqrt(counts[channel])
        ax.axhspan(-limit, limit, color="0.9")
        ax.bar(lags, correlations[:, channel], width=0.5, color=LEARNED)
        ax.locator_params(axis="x", integer=True)
        plotting.label_axes(ax, "lag (samples)", "autocorrelation")

    pictures = [
        picture(caption, draw, channel)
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
