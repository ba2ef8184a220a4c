"""The sections on a low-order model of a plant: its figures, its responses and its errors."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
lazy import pandas as pd

from tauflow import plotting
from tauflow.analysis.responses import frequency_response, step_response
from tauflow.arrays import Floats
from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.display import listed, with_error
from tauflow.plants.likelihood import Fit
from tauflow.plants.log import Log
from tauflow.plants.plant import Plant
from tauflow.plants.residuals import standard
from tauflow.reporting.section import (
    LEARNED,
    MEASURED,
    MOST_PANELS,
    Section,
    left_out,
    picture,
    with_unit,
)
from tauflow.results.model import Model

_LAGS = 25
_MOST_PAIRS = 16


def _plant(model: Model) -> Plant:
    assert model.subjects.plant is not None
    return model.subjects.plant


def _acting(model: Model) -> list[dict[str, Any]]:
    rows = _plant(model).rows(model.layout.names, model.dt)
    return [row for row in rows if not np.isnan(row["dead_time"])]


class Run(NamedTuple):
    """One output through a recording. ``errors`` are white, and no dead time passes ``reach``."""

    measured: Floats
    simulated: Floats
    errors: Floats
    moves: Floats
    reach: int


def _runs(model: Model, records: Sequence[Record]) -> Iterator[tuple[str, Run]]:
    """Lay each output's model over the longest recording. Only its start is fitted."""
    samples = model.grid.samples(max(records, key=len))
    before = getattr(model, "inputs_before", None)
    for channel, output in enumerate(_plant(model).outputs[:MOST_PANELS]):
        log, pairs = Log.of(samples, channel, before), output.pairs
        driven = log.responses(pairs).sum(axis=0)
        starts = Fit(log, pairs, output.disturbance, at_rest=False).starts
        white = np.vstack([starts, log.output - driven])
        output.disturbance.whiten(white, log.known, log.position)
        weights = np.linalg.lstsq(white[:-1].T, white[-1])[0]
        measured, errors = np.where(log.known, log.output, np.nan), white[-1] - weights @ white[:-1]
        reach = int(max(pair.dead_time for pair in pairs))
        yield (
            model.layout.names[channel],
            Run(measured, driven + weights @ starts, errors, log.moves, reach),
        )


def plant_section(model: Model, records: Sequence[Record]) -> Section:
    layout, pictures = model.layout, []

    def draw(ax: Any, name: str, run: Run) -> None:
        time = layout.dt * np.arange(len(run.measured))
        ax.plot(time, run.measured, ".", color=MEASURED, ms=2, label="measured")
        ax.plot(time, run.simulated, color=LEARNED, linewidth=1.4, label="simulated")
        plotting.label_axes(ax, with_unit("time", layout.unit), name)
        plotting.legend_above(ax)

    for name, run in _runs(model, records):
        share = 1 - np.nanvar(run.measured - run.simulated) / np.nanvar(run.measured)
        caption = f"{name}, from the inputs alone. That gives {max(share, 0):.0%} of its variance."
        pictures.append(picture(caption, draw, name, run, wide=True))
    sentences = [_in_words(row, layout) for row in _acting(model)[:MOST_PANELS]]
    sentences += model.discovery.notes
    if loops := [layout.input_names[k] for k in _plant(model).fed_back]:
        sentences.append(f"A controller sets {listed(loops)}. The figures are the plant's own.")
    table = pd.DataFrame(_plant(model).rows(layout.names, model.dt)).dropna(axis=1, how="all")
    text = ["Each error is a standard error.", *left_out(len(layout.signal_names), "outputs")]
    finding = " ".join(sentences) or "No input was found to have an effect."
    return Section(text, pictures, table.drop(columns="in_a_loop"), "The plant", finding)


def _in_words(row: dict[str, Any], layout: Layout) -> str:
    gain = with_error(row["gain"], row["gain_error"])
    gain += " for each unit of time" * row["form"].startswith("integrating")
    wait = layout.duration(row["dead_time"], row["dead_time_error"])
    return (
        f"{row['input']} moves {row['output']} with a gain of {gain}, after a dead time of {wait}."
    )


def response_section(model: Model, records: Sequence[Record]) -> Section:
    pairs = [(row["input"], row["output"]) for row in _acting(model)]
    pictures = [
        picture(f"{kind} from {pair[0]} to {pair[1]}.", respond(model, *pair).plot)
        for pair in pairs[:_MOST_PAIRS]
        for kind, respond in (("Step response", step_response), ("Bode plot", frequency_response))
    ]
    return Section(left_out(len(pairs), "pairs", _MOST_PAIRS), pictures)


def correlation_section(model: Model, records: Sequence[Record]) -> Section:
    names, pictures = model.layout.input_names[:MOST_PANELS], []

    def draw(ax: Any, lags: Floats, correlations: Floats, limit: float) -> None:
        ax.axhspan(-limit, limit, color="0.9")
        ax.plot(lags, correlations, ".-", linewidth=0.8, label=[*map(plotting.literal, names)])
        plotting.label_axes(ax, "samples since the input changed", "correlation")
        plotting.legend_above(ax)

    for name, run in _runs(model, records):
        changes, rows = standard(np.diff(run.moves[: len(names)], prepend=0).T), len(run.errors)
        lags, errors = np.arange(1, min(run.reach + _LAGS, rows // 2)), standard(run.errors)
        correlations = np.array([errors[lag:] @ changes[:-lag] for lag in lags]) / rows
        pictures.append(picture(f"The errors in {name}.", draw, lags, correlations, 2 / rows**0.5))
    text = (
        "If the model has caught all that an input does, its changes foretell nothing of the later "
        "errors, and the curves stay in the grey band 19 times in 20."
    )
    return Section([text], pictures)
