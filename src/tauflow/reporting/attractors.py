"""The section that sets the measured attractor beside the learned one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from tauflow import plotting
from tauflow.arrays import Floats
from tauflow.data.record import Record
from tauflow.discovery.embedding import autocorrelation_zero
from tauflow.errors import DivergenceError, StiffnessError, TauflowError
from tauflow.reporting.section import LEARNED, MEASURED, Section, picture
from tauflow.results.model import Model
from tauflow.training.preparation import as_samples

_SHORTEST_RUN, _LONGEST_RUN = 500, 3000  # Samples drawn.
_AT_REST, _SMOOTH = 0.01, 0.06  # Of the data's range: a run's extent, and a mean step.
_PATHS = 24  # Their noise is balanced among them, so that of only a few would not be Gaussian.
_LONGEST_LAG = 0.05  # Of the samples, where the autocorrelation sets the lag.
_STRAYS = "Run freely for long, the model leaves the data's range. Keep forecasts short."


def attractor_section(model: Model, records: Sequence[Record]) -> Section:
    layout = model.layout
    if model.recent.shape[1] > len(layout.signal_names):
        raise TauflowError("The system is driven from outside, so it has no attractor of its own.")
    parts = [as_samples(record, model.dt).measured[:, 0] for record in records]
    delayed = len(model.delays) and not model.network.system.discrete
    lag = round(model.delays[-1] / model.dt) if delayed else _unfolding_lag(parts)
    lag, name = max(lag, 1), layout.signal_names[0]
    gap = np.full(lag, np.nan)  # So that no point joins two recordings.
    measured = np.concatenate([piece for part in parts for piece in (gap, part)])
    known = np.flatnonzero(~np.isnan(measured[lag:] + measured[:-lag]))[-_LONGEST_RUN:]
    if not len(known):
        raise TauflowError(f"No two measurements lie {lag} samples apart.")
    measured, steps = measured[known[0] : known[-1] + lag + 1], max(len(known), _SHORTEST_RUN) + lag
    low, high = np.nanmin(measured), np.nanmax(measured)
    limits = low - 0.12 * (high - low) - 1e-12, high + 0.12 * (high - low) + 1e-12

    # Lines would only tangle the picture of a coarsely sampled signal.
    smooth = np.nanmean(np.abs(np.diff(measured))) < _SMOOTH * (high - low)

    def draw(ax: Any, values: Floats, colour: str) -> None:
        style = {"lw": 0.3, "ms": 1.5} if smooth else {"lw": 0, "ms": 3}
        ax.plot(values[:-lag], values[lag:], ".-", color=colour, alpha=0.75, **style)
        if np.ptp(values) < _AT_REST * (high - low):
            ax.plot(values[-1], values[-1], "o", color=colour)
        plotting.label_axes(ax, f"{name}(t - {lag * model.dt:.4g})", f"{name}(t)")
        ax.set(xlim=limits, ylim=limits)

    text = [
        f"Each picture sets {name} against its own past, on the same axes. The model's leading "
        "member ran freely from the end of its training data, and the first half was discarded."
    ]
    runs, finding = [("Measured.", measured, MEASURED)], ""
    for how, run in (("with", _noisy_run(model, steps)), ("without", _clean_run(model, steps))):
        if run is None:
            text.append(f"The run {how} noise left the range of the data, so it is not drawn.")
            finding = _STRAYS
            continue
        fate = " It comes to rest." * bool(np.ptp(run) < _AT_REST * (high - low))
        fate += " It goes beyond these axes." * bool(run.min() < limits[0] or run.max() > limits[1])
        runs.append((f"Learned, {how} noise.{fate}", run, LEARNED))
    pictures = [picture(words, draw, run, hue) for words, run, hue in runs]
    return Section(text, pictures, None, "Long run", finding)


def _noisy_run(model: Model, steps: int) -> Floats | None:
    """Return the first signal's second ``steps`` samples. None if most runs stray."""
    mixture, recent, rng = model.subjects.mixture, model.subjects.recent, np.random.default_rng(0)
    leader, no_inputs = mixture.members[0].forecaster, np.empty((1, 2 * steps, 0))
    paths = mixture.extent.guarded(leader, recent, recent.ends, no_inputs, _PATHS, rng)
    runs = paths.measured[0, :, steps:, 0]
    return runs[~np.isnan(runs[:, -1])][0] if paths.sound[0] else None


def _clean_run(model: Model, steps: int) -> Floats | None:
    try:
        states = model.simulate(times=model.dt * np.arange(steps, 2 * steps))
    except DivergenceError, StiffnessError:
        return None
    name, variables = model.layout.signal_names[0], model.subject.variables
    run = states[:, variables.index(name) if name in variables else 0]
    extent = model.subjects.mixture.extent
    low, high = extent.low[0], extent.high[0]
    return run if np.abs(run - (low + high) / 2).max() < 1.5 * (high - low) else None


def _unfolding_lag(parts: list[Floats]) -> int:
    """Return half the autocorrelation's first zero, which opens a cycle without folding it."""
    longest = max(map(len, parts))
    return math.ceil(min(autocorrelation_zero(parts) / 2, _LONGEST_LAG * longest))
