"""Two kinds of delay in a single signal that a contest of networks is too blunt to see."""

from dataclasses import replace

import numpy as np

from tauflow.discovery.delays import Delays, Evidence
from tauflow.discovery.echoes import find_echo
from tauflow.discovery.populations.search import DECISIVE, find_regulation
from tauflow.discovery.referee import PRICE_OF_A_DELAY
from tauflow.training.samples import Samples


def second_look(found: Delays, samples: Samples, longest: int) -> Delays:
    """Where none was ``found``, look for an echo and for a population's regulation."""
    layout, dt = found.layout, found.layout.dt
    if found.verdict != "none" or len(layout.names) > 1:
        return found
    if echo := find_echo(samples, longest):
        link, profile = echo
        curve = Evidence.around(link, np.sqrt(1 - profile.remaining), profile.first, dt)
        return Delays(layout, (link.in_unit(dt),), "found", (curve,))
    if not (law := find_regulation(samples, longest)):
        return found
    link = law.link.in_unit(dt)
    if law.lead > DECISIVE:
        correlation = np.sqrt(-np.expm1(-2 * np.maximum(law.gains, 0) / len(samples)))
        curve = Evidence(0, 0, dt * (1.0 + np.arange(len(correlation))), correlation)
        return Delays(layout, (link,), "found", (curve,))
    if law.gain < PRICE_OF_A_DELAY:
        return found
    note = (
        "If this is a population that its own past numbers regulate, the delay is "
        f"{layout.duration(link.delay, link.error)}. The data do not prove that: the last few "
        "values predict about as well."
    )
    return replace(found, notes=(note,))
