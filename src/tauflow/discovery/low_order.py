"""Decide whether a low-order model describes a driven system, and so gives its dead times."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tauflow.data.layout import Layout
from tauflow.discovery.delays import Delays
from tauflow.discovery.proposals import Link
from tauflow.discovery.search import Discovery
from tauflow.errors import DataError
from tauflow.plants.identifying import Findings, Request
from tauflow.plants.log import Log
from tauflow.plants.loops import obedient
from tauflow.plants.plant import Plant
from tauflow.plants.residuals import FAITHFUL, NEARLY_ALL
from tauflow.training.samples import Samples
from tauflow.training.trainer import evidences
from tauflow.tuning import TUNING

_HALF = 0.5
_FEW_ROWS = 500  # A network can gain any amount on fewer, if they hold a single step.


class LowOrder(NamedTuple):
    findings: Findings
    request: Request
    plant: Plant


def low_order(samples: Samples, discovery: Discovery, request: Request) -> LowOrder | None:
    """Return the model, if it fits as well as the networks of a ``discovery``, or of a loop.

    Raises a `DataError` for a loop that does not show its plant.
    """
    curved = _nonlinear_gain(discovery) > TUNING.nonlinear_gain
    if curved and len(samples) > _FEW_ROWS and not _may_mislead(samples):
        return None
    try:
        findings = Findings.of(samples, request)
    except DataError:  # Networks can still forecast with inputs like those of the data.
        return None
    if findings.obey:
        findings.check_loops(request.names)
    # To a network, a dead time that varies is nonlinear too.
    curved &= all(pair.carrier is None for own in findings.choices for pair in own.fit.timed)
    described = all(
        fit.explained > NEARLY_ALL or (fit.explained > _HALF and flaw < FAITHFUL and not curved)
        for fit, flaw, _ in findings.choices
    )
    if findings.obey or (described and not findings.unstirred()):
        return LowOrder(findings, request, findings.plant(samples, request))
    return None


def _may_mislead(samples: Samples) -> bool:
    """A controller or a flow makes a linear plant seem nonlinear."""
    logs = [Log.of(samples, k) for k in range(samples.states.shape[1])]
    return bool(samples.inputs.shape[1] > 1 and logs[0].flows) or any(map(obedient, logs))


def _nonlinear_gain(discovery: Discovery) -> float:
    """Return the nats a sample by which the best network leads the linear model."""
    fits = [*filter(None, [discovery.delayed]), *discovery.rivals]
    if len(set(curved := [fit.network.width > 0 for fit in fits])) < 2:
        return np.inf
    nats, marks = evidences(fits), np.array(curved)
    return float(nats[marks].max() - nats[~marks].max()) / len(discovery.samples)


def dead_times(plant: Plant, layout: Layout) -> Delays:
    """The error of one that varies with a flow holds that variation too."""
    dt, channels, links, notes = layout.dt, len(plant.outputs), [], []
    for channel, output in enumerate(plant.outputs):
        for k, pair in enumerate(plant.in_time(own, dt) for own in output.pairs):
            error, (source, target) = (
                dt * output.errors[k, 2],
                (layout.names[j] for j in (channels + k, channel)),
            )
            if pair.carrier is not None:
                error = np.hypot(error, pair.dead_time * plant.spread[pair.carrier] / pair.flow)
                notes.append(
                    f"The dead time from {source} to {target} is that where "
                    f"{layout.input_names[pair.carrier]} is {pair.flow:.3g}, and varies in inverse "
                    "proportion to it."
                )
            links += [Link(channels + k, channel, pair.dead_time, float(error))] * bool(
                pair.form.gains
            )
    return Delays(layout, tuple(links), "none", notes=tuple(notes))


def timed_by(plant: Plant, found: Delays) -> Delays:
    """It explains the signals without any delay of their own. The inputs' scans still hold."""
    scans = tuple(each for each in found.evidence if each.source >= len(plant.outputs))
    return replace(dead_times(plant, found.layout), evidence=scans)
