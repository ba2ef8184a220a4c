"""Say what a model's members are, in words and as plain data."""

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


def noise_levels(members: Sequence[Member]) -> Floats:
    """Return the measurement and the process noise, shape ``(2, channels)``.

    Only members with a latent trajectory tell the two apart, so they decide if there are any.
    """
    members = [m for m in members if m.description.training is Training.LATENT] or members
    known = [(noise, member.share) for member in members if (noise := member.description.noise)]
    levels = [(noise.measurement, noise.process) for noise, _ in known]
    return np.average(levels, axis=0, weights=[share for _, share in known])


def member_facts(member: Member) -> dict[str, Any]:
    own = member.description
    training = f"{own.steps} steps" if own.steps > 1 else "one step"
    return {
        "share": member.share,
        "kind": own.kind,
        "time": "continuous" if own.continuous else "discrete",
        "units": own.units,
        "hidden_states": own.hidden_states,
        "integrating": own.integrating,
        "feedthrough": own.feedthrough,
        "looks_back": member.forecaster.needs,
        "transform": own.transform,
        "season": own.season,
        "trained_on": "latent trajectory" if own.training is Training.LATENT else training,
    }


def title(layout: Layout, network: Any) -> str:
    text = f"Model of {', '.join(layout.signal_names)}, step {layout.duration(layout.dt)}"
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


def member_lines(members: Sequence[Member], names: Sequence[str]) -> list[str]:
    """List the kinds of member by their shares, and then the noise of each named signal."""
    shares: dict[str, float] = {}
    for member in map(member_facts, members):
        words = f"{member['time']}-time {member['kind']}"
        words += f" of {member['units']} units" * bool(member["units"])
        words += f", hidden states: {member['hidden_states']}" * bool(member["hidden_states"])
        words += ", integrating" * member["integrating"] + ", feedthrough" * member["feedthrough"]
        words += f", looks back {member['looks_back']} sample" + "s" * (member["looks_back"] > 1)
        words += f", {member['transform']} scale" * (member["transform"] != "none")
        words += f", season of {member['season']:.4g} samples" if member["season"] else ""
        words += f", trained on {member['trained_on']}"
        shares[words] = shares.get(words, 0.0) + member["share"]
    lines = [f"Chosen: {len(members)} member{'s' * (len(members) > 1)}"]
    lines += [f"  {shares[key]:4.0%}  {key}" for key in sorted(shares, key=lambda k: -shares[k])]
    for name, measured, added in zip(names, *noise_levels(members), strict=True):
        sensed = f"{figures(measured)} in each measurement"
        sensed = sensed if measured else "none found in the measurements"
        lines.append(f"Noise of {name}: {sensed}, {figures(added)} added at each step")
    return lines
