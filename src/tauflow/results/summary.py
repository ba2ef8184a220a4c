"""Say what a model's members are, in words and as plain data."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.member import Member
from tauflow.data.layout import Layout
from tauflow.display import figures
from tauflow.engine.distributed import Kernel
from tauflow.equations.equations import Equations
from tauflow.forecasters.forecaster import Training
from tauflow.forecasters.process import Process
from tauflow.selection.validation import Validation


def noise_levels(members: Sequence[Member]) -> Floats:
    """Return the measurement and the process noise, shape ``(2, channels)``.

    Only members with a latent trajectory tell the two apart, so they decide if there are any.
    """
    members = [m for m in members if m.description.training is Training.LATENT] or members
    known = [(noise, member.share) for member in members if (noise := member.description.noise)]
    levels = [(noise.measurement, noise.process) for noise, _ in known]
    return np.average(levels, axis=0, weights=[share for _, share in known])


def caveats(members: Sequence[Member]) -> tuple[str, ...]:
    """Say so if the networks, from which all analyses come, are not what forecasts best."""
    analysed = (m for m in members if m.dynamical or isinstance(m.forecaster, Process))
    if (share := sum(member.share for member in analysed)) > 0.5:
        return ()
    return (
        "Delays, exponents and other analyses come from the networks, which forecast "
        f"{'no better' if share > 0.1 else 'worse'} than the other members, "
        f"and have {share:.0%} of the weight.",
    )


def member_facts(member: Member) -> dict[str, Any]:
    own = member.description
    training = f"{own.steps} steps" if own.steps > 1 else "one step"
    learns = member.forecaster.learns
    training = "every sample so far" if learns else training
    return {
        "share": member.share,
        "kind": own.kind,
        "time": "continuous" if own.continuous else "discrete",
        "units": own.units,
        "hidden_states": own.hidden_states,
        "integrating": own.integrating,
        "feedthrough": own.feedthrough,
        "looks_back": None if learns else member.forecaster.needs,
        "transform": own.transform,
        "season": own.season,
        "trained_on": "latent trajectory" if own.training is Training.LATENT else training,
    }


def title(layout: Layout, network: Any, signals: str = "") -> str:
    text = (
        f"Model of {signals or ', '.join(layout.signal_names)}, step {layout.duration(layout.dt)}"
    )
    if not layout.input_names:
        return text
    held = getattr(network, "hold_inputs", True)
    if isinstance(network, Equations):
        held = all(network.wiring.parsed.inputs.values())
    between = "held" if held else "interpolated"
    return f"{text}, driven by {', '.join(layout.input_names)} ({between} between samples)"


def kernels(network: Any) -> str:
    delays = (*getattr(network, "delays", ()), *getattr(network, "input_delays", ()))
    found = [repr(delay) for delay in delays if isinstance(delay, Kernel)]
    return f"Kernels: {', '.join(found)}" * bool(found)


def member_lines(members: Sequence[Member], layout: Layout, validation: Validation) -> list[str]:
    """Say what kinds of member won and why they can be trusted, and then each signal's noise."""
    shares: defaultdict[str, float] = defaultdict(float)
    for member in members:
        own = member.description
        time = "continuous-time " * own.continuous
        shares[time + {"linear": "linear network"}.get(own.kind, own.kind)] += member.share
    named = [kind for kind in sorted(shares, key=lambda k: -shares[k])[:3] if shares[kind] > 0.05]
    kinds = ", ".join(f"{shares[kind]:.0%} {kind}" for kind in named)
    kinds += ", and others" * (len(named) < len(shares))
    period = max(members, key=lambda member: member.share).description.season
    season = f"; a season of {layout.duration(round(period, 2) * layout.dt)}" if period else ""
    lines = [f"Chosen: {len(members)} member{'s' * (len(members) > 1)}: {kinds}{season}"]
    if validation.coverage is not None:
        lines.append(
            f"Tested by {validation.origins} forecasts of samples that it had not seen, of which "
            f"its 90 % band held {validation.coverage:.0%} before it was calibrated."
        )
    lines += [f"Note: {note}" for note in caveats(members)]
    names = layout.signal_names
    for name, measured, added in zip(names, *noise_levels(members), strict=True):
        sensed = f"{figures(measured)} in each measurement"
        sensed = sensed if measured else "none found in the measurements"
        lines.append(f"Noise of {name}: {sensed}, {figures(added)} added at each step")
    return lines
