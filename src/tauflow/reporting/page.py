"""`report`: gather the sections, and write them as one page."""

import functools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from tauflow.blas import single_blas
from tauflow.data.record import Record
from tauflow.display import listed
from tauflow.errors import DataError, TauflowError
from tauflow.files import PathLike, check_writable, replace_atomically
from tauflow.progress import reporter
from tauflow.reporting.attractors import attractor_section
from tauflow.reporting.delays import delay_section
from tauflow.reporting.exponents import exponent_section
from tauflow.reporting.feedback import feedback_section
from tauflow.reporting.forecasts import forecast_section
from tauflow.reporting.parameters import parameter_section
from tauflow.reporting.plants import correlation_section, plant_section, response_section
from tauflow.reporting.regimes import regime_section
from tauflow.reporting.residuals import residual_section
from tauflow.reporting.section import Section
from tauflow.reporting.series import data_section
from tauflow.results.changing_model import ChangingModel
from tauflow.results.drift_model import NO_DRIFT, DriftModel
from tauflow.results.grouped_model import GroupedModel
from tauflow.results.model import Model
from tauflow.results.regime_model import RegimeModel

_MOST_GROUPS = 3
_OF_A_PLANT = {
    "The plant": plant_section,
    "Responses": response_section,
    "Errors against the inputs": correlation_section,
    "Forecasts of held-out data": forecast_section,
    "Residuals": residual_section,
    "The data": data_section,
}


@single_blas
def report(
    model: Model,
    data: Any,
    path: PathLike,
    *,
    inputs: Any = None,
    time: Any = None,
    command: str | None = None,
    progress: bool | None = None,
) -> None:
    """Write one self-contained HTML page on a fitted model: its findings, then the evidence.

    Parameters
    ----------
    model : Model
    data, inputs, time
        As for `tauflow.fit`: what the model was fitted to, or more of the same kind.
    path : str or path
    command : str, optional
        What the page gives as the way it was made. By default, this call.
    progress : bool, optional
        Whether to announce the sections on standard error. By default, only on a terminal.

    Examples
    --------
    >>> import tempfile, tauflow
    >>> y = np.random.default_rng(0).standard_normal(100)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     report(tauflow.fit(y, width=0), y, f"{folder}/page.html")
    ...     "no feedback delay" in Path(folder, "page.html").read_text("utf-8")
    True
    """
    if not isinstance(model, Model) or not isinstance(path, str | os.PathLike):
        raise TauflowError(
            "Call report(model, data, path) with what tauflow.fit returned and a file name, not a "
            f"{type(model).__name__} and a {type(path).__name__}."
        )
    check_writable(path)
    layout, announce, sections = model.layout, reporter(progress), {}
    records = layout.whole_records(data, time, inputs)
    empty = np.isnan(np.vstack([record.signals for record in records])).all(axis=0)
    if empty.any():
        name = layout.signal_names[empty.argmax()]
        raise DataError(f"{name!r} has no values. Pass the data that the model was fitted to.")
    for heading, part, build in _plan(model, records):
        title = f"{heading}, {part}" if part else heading
        announce(f"report: {title}")
        try:
            sections[title] = part, build()
        except TauflowError as error:
            sections[title] = part, Section([f"Not shown. {error}"])
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("page.html").render(
        title=f"The dynamics of {listed(layout.signal_names, 4)}",
        sections=sections,
        opening=NO_DRIFT if _steady(model) else None,
        notes=[note for note in model.notes if note != NO_DRIFT],
        summary=repr(model),
        command=command or f"tauflow.report(model, data, {Path(path).name!r})",
        version=version("tauflow"),
    )
    with replace_atomically(path) as file:
        file.write(page.encode(errors="replace"))


def _steady(model: Model) -> bool:
    """Say whether a drift was looked for in vain."""
    return isinstance(model, DriftModel) and not model.drift.found


def _plan(
    model: Model, records: Sequence[Record]
) -> Iterator[tuple[str, str, Callable[[], Section]]]:
    """Yield each section's heading, the part of the model that it is about, and its builder."""
    if not isinstance(model, ChangingModel | GroupedModel) and model.subjects.plant:
        for heading, own_section in _OF_A_PLANT.items():
            yield heading, "", functools.partial(own_section, model, records)
        return
    yield "The data", "", functools.partial(data_section, model, records)
    if model.estimates:
        yield "Parameters", "", functools.partial(parameter_section, model, records)
    if isinstance(model, ChangingModel) and not _steady(model):
        yield "Regimes", "", functools.partial(regime_section, model, records)
    whole, parts = [("", model, records)], list(_parts(model, records))
    if_grouped = whole if isinstance(model, GroupedModel) else []
    for heading, build, subjects in (
        ("Evidence for the delays", delay_section, if_grouped or parts),
        ("Forecasts of held-out data", forecast_section, if_grouped + parts),
        ("Measured and learned attractors", attractor_section, parts),
        ("The learned feedback", feedback_section, parts),
        ("Residuals", residual_section, whole),
        ("Lyapunov exponents", exponent_section, parts),
    ):
        for name, part, own in subjects:
            yield heading, name, functools.partial(build, part, own)


def _parts(
    model: Model, records: Sequence[Record]
) -> Iterator[tuple[str, Model, Sequence[Record]]]:
    """Yield the name, the model and the data of each regime, or of the first groups of signals."""
    if isinstance(model, GroupedModel):
        for k, group in enumerate(model.groups[:_MOST_GROUPS], 1):
            name = f"group {k} of {len(model.groups)} ({listed(group.layout.signal_names, 3)})"
            yield name, group, group.layout.records(records)
    elif isinstance(model, RegimeModel):
        found = model.segment(list(records))
        for k, (name, regime) in enumerate(zip(model.names, model.regimes, strict=True)):
            stays = [
                replace(record, signals=np.where(own.labels[:, None] == k, record.signals, np.nan))
                for record, own in zip(records, found, strict=True)
            ]
            yield f"regime {name}" * (len(model.names) > 1), regime, stays
    else:
        yield "", model, records
