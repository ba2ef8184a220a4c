"""The sections on the long run: the attractor, and the Lyapunov exponents."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.data.record import Record
from tauflow.discovery.embedding import autocorrelation_zero
from tauflow.errors import DivergenceError, TauflowError
from tauflow.fitting.futures import Origins, simulate
from tauflow.fitting.model import Model
from tauflow.reporting.section import LEARNED, MEASURED, Section, label, picture
from tauflow.training.preparation import as_samples
from tauflow.training.samples import Samples

_SHORTEST_RUN, _LONGEST_RUN = 500, 3000  # Samples drawn.
_AT_REST = 0.01  # Of the data's range.
_LONGEST_LAG = 0.05  # Of the samples, where the autocorrelation sets the lag.


def attractor_section(model: Model, records: Sequence[Record]) -> Section:
    layout, leader = model.layout, model.members[0]
    if model.recent.shape[1] > len(layout.signal_names):
        raise TauflowError("The system is driven from outside, so it has no attractor of its own.")
    parts = [as_samples(record, model.dt).measured[:, 0] for record in records]
    lag = round(model.delays[-1] / model.dt) if len(model.delays) else _unfolding_lag(parts)
    lag, name = max(lag, 1), layout.signal_names[0]
    gap = np.full(lag, np.nan)  # So that no point joins two recordings.
    measured = np.concatenate([piece for part in parts for piece in (gap, part)])
    known = np.flatnonzero(~np.isnan(measured[lag:] + measured[:-lag]))[-_LONGEST_RUN:]
    if not len(known):
        raise TauflowError(f"No two measurements lie {lag} samples apart.")
    measured, steps = measured[known[0] : known[-1] + lag + 1], max(len(known), _SHORTEST_RUN) + lag
    low, high = np.nanmin(measured), np.nanmax(measured)
    limits = low - 0.12 * (high - low) - 1e-12, high + 0.12 * (high - low) + 1e-12

    def draw(values: Floats, colour: str, ax: Any) -> None:
        ax.plot(values[:-lag], values[lag:], ".-", color=colour, lw=0.25, ms=1.8, alpha=0.7)
        if np.ptp(values) < _AT_REST * (high - low):
            ax.plot(values[-1], values[-1], "o", color=colour)
        label(ax, f"{name}(t - {lag * model.dt:.4g})", f"{name}(t)")
        ax.set(xlim=limits, ylim=limits)

    text = [
        f"Each picture sets {name} against its own past, on the same axes. The model's leading "
        "member ran freely from the end of its training data, and the first half was discarded."
    ]
    runs = [("Measured.", measured, MEASURED)]
    start = Origins(
        Samples.of(model.recent), np.array([len(model.recent) - 1]), np.empty((1, 2 * steps, 0))
    )
    noisy = simulate(leader, start, model.ensemble.extent, 2, 0, False).measured[0, 0, steps:, 0]
    if np.isnan(noisy).any():
        text.append("With its noise the run left the range of the data, so it is not drawn.")
    else:
        runs.append(("Learned, with the noise that the model found.", noisy, LEARNED))
    try:
        states = model.simulate(times=model.dt * np.arange(steps, 2 * steps))
    except DivergenceError:
        text.append("Without noise the run diverged, so it is not drawn.")
    else:
        variables = model.subject.variables
        clean = states[:, variables.index(name) if name in variables else 0]
        fate = " It comes to rest." * bool(np.ptp(clean) < _AT_REST * (high - low))
        if clean.min() < limits[0] or clean.max() > limits[1]:
            fate += " It goes beyond these axes."
        runs.append((f"Learned, without noise.{fate}", clean, LEARNED))
    return Section(text, [picture(words, functools.partial(draw, *run)) for words, *run in runs])


def _unfolding_lag(parts: list[Floats]) -> int:
    """Return half the autocorrelation's first zero, which opens a cycle without folding it."""
    longest = max(map(len, parts))
    return round(min(autocorrelation_zero(parts) / 2, _LONGEST_LAG * longest))


def exponent_section(model: Model, records: Sequence[Record]) -> Section:
    spectrum = model.lyapunov()
    verdict = spectrum.summary().splitlines()[0]
    if np.isnan(spectrum.exponents).all():
        return Section([" ".join(spectrum.notes)], topic="Chaos", finding=verdict)
    text = (
        "The exponents are those of the learned model without its noise, per unit time. A "
        "positive one means that small errors grow. The bars are two standard errors."
    )
    if np.isfinite(spectrum.dimension):
        text += (
            f" The Kaplan-Yorke dimension is {spectrum.dimension:.3g} ± "
            f"{spectrum.dimension_error:.2g}."
        )

    def draw(ax: Any) -> None:
        spectrum.plot(ax).set(title="", xlabel="rank", ylabel="exponent, per unit time")

    pictures = [picture(verdict, draw)]
    return Section([text, *spectrum.notes], pictures, spectrum.table(), "Chaos", verdict)
