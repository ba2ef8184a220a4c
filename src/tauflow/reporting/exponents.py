"""The section on the Lyapunov exponents, and the verdict on chaos."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from tauflow.data.calendar import in_words
from tauflow.data.record import Record
from tauflow.reporting.forecasts import beats_last_value
from tauflow.reporting.section import Section, picture
from tauflow.results.model import Model

# Over its length, a random walk seems to decay this often 1 time in 100 (Dickey and Fuller, 1979).
_CHANCE_DECAYS = 20


def exponent_section(model: Model, records: Sequence[Record]) -> Section:
    spectrum = model.lyapunov()
    verdict = spectrum.summary().splitlines()[0]
    if spectrum.verdict == "not chaotic" and _could_be_walk(model, records, spectrum.exponents[0]):
        verdict = (
            "No chaos was found, but the data are too like a random walk to say whether small "
            "errors fade."
        )
    if unit := model.layout.unit:
        verdict = re.sub(r"(\S+) time units", lambda time: in_words(time[1], unit), verdict)
    finding = " ".join([verdict, *spectrum.notes[:1]])
    if np.isnan(spectrum.exponents).all():
        return Section([" ".join(["Not shown.", *spectrum.notes])], topic="Chaos", finding=finding)
    text = (
        "The exponents are those of the learned model without its noise, per unit time. A "
        "positive one means that small errors grow. The bars are two standard errors."
    )
    if spectrum.dimension > 0:
        dimension = f"{spectrum.dimension:.3g} ± {spectrum.dimension_error:.2g}"
        text += f" The Kaplan-Yorke dimension is {dimension}."

    def draw(ax: Any) -> None:
        spectrum.plot(ax).set(title="", xlabel="rank", ylabel="exponent, per unit time")

    pictures = [picture(verdict, draw)]
    return Section([text, *spectrum.notes], pictures, spectrum.table(), "Chaos", finding)


def _could_be_walk(model: Model, records: Sequence[Record], exponent: float) -> bool:
    """Say whether the decay is as slow as chance gives, and the forecasts add little."""
    span = sum(np.ptp(record.time) for record in records)
    slow = exponent < 0 and -exponent * span < _CHANCE_DECAYS
    return bool(slow and model.validation.origins and not beats_last_value(model.validation))
