"""Say what a fitted model is, in words and as plain data."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.display import figures
from tauflow.engine.distributed import Kernel
from tauflow.equations.equations import Equations
from tauflow.fitting.member import Member
from tauflow.models.lag_network import LagNetwork

if TYPE_CHECKING:
    from tauflow.fitting.model import Model

_TRANSFORMS = {1.0: "none", 0.5: "sqrt", 0.0: "log"}


def lags(member: Member) -> list[float]:
    """Return the lags, in samples, that a member reads but that are not delays."""
    links = member.network.all_links if isinstance(member.network, LagNetwork) else ()
    return [link.lag for link in links if link.delay is None and link.lag > 0]


def noise_levels(members: Sequence[Member]) -> tuple[Floats, Floats]:
    """Return the measurement and process noise in the user's units, at the signals' typical level.

    Only members with a latent trajectory tell the two apart, so they decide if there are any.
    """
    members = [member for member in members if not member.window] or members
    levels = []
    for member in members:
        noise = np.array([member.channel_noise.measurement, member.channel_noise.process])
        levels.append((member.scaling.inverse(noise) - member.scaling.inverse(-noise)) / 2)
    measurement, process = np.average(levels, axis=0, weights=[m.share for m in members])
    return measurement, process


def _member_facts(member: Member) -> dict[str, Any]:
    network = member.network
    kind = type(network).__name__
    if isinstance(network, LagNetwork):
        kind = "network" if network.width else "linear"
    training = {0: "latent trajectory", 1: "one step"}.get(member.window, f"{member.window} steps")
    return {
        "share": member.share,
        "kind": kind,
        "time": "discrete" if network.system.discrete else "continuous",
        "units": getattr(network, "width", 0),
        "hidden_states": len(member.observation.hidden),
        "integrating": isinstance(network, LagNetwork) and network.integrates,
        "feedthrough": any(link.lag < 0 for link in getattr(network, "all_links", ())),
        "looks_back": member.needs,
        "transform": _TRANSFORMS[member.scaling.power],
        "season": member.scaling.season.period if member.scaling.season else None,
        "trained_on": training,
    }


def facts(model: "Model") -> dict[str, Any]:
    layout, validation = model.layout, model.validation
    return {
        "signals": layout.signal_names,
        "inputs": layout.input_names,
        "dt": layout.dt,
        "unit": layout.unit,
        **model.discovery.to_dict(),
        "parameters": model.parameters,
        "parameter_errors": model.parameter_errors,
        "lags": model.lags,
        "members": [_member_facts(member) for member in model.members],
        "measurement_noise": model.measurement_noise,
        "process_noise": model.process_noise,
        "validation": {
            "horizon": validation.horizon,
            "origins": validation.origins,
            **validation.scores,
        },
        "notes": model.notes,
    }


def _kernels(network: Any) -> str:
    delays = (*getattr(network, "delays", ()), *getattr(network, "input_delays", ()))
    kernels = [repr(delay) for delay in delays if isinstance(delay, Kernel)]
    return f"Kernels: {', '.join(kernels)}" * bool(kernels)


def describe(model: "Model") -> str:
    layout, validation = model.layout, model.validation
    title = f"Model of {', '.join(layout.signal_names)}, step {layout.duration(layout.dt)}"
    if layout.input_names:
        held = getattr(model.members[0].network, "hold_inputs", True)
        if isinstance(model.network, Equations):
            held = all(model.network.wiring.parsed.inputs.values())
        between = "held" if held else "interpolated"
        title += f", driven by {', '.join(layout.input_names)} ({between} between samples)"
    shares: dict[str, float] = {}
    for member in map(_member_facts, model.members):
        words = f"{member['time']}-time {member['kind']}"
        words += f" of {member['units']} units" * bool(member["units"])
        words += f", hidden states: {member['hidden_states']}" * bool(member["hidden_states"])
        words += ", integrating" * member["integrating"] + ", feedthrough" * member["feedthrough"]
        words += f", looks back {member['looks_back']} sample" + "s" * (member["looks_back"] > 1)
        words += f", {member['transform']} scale" * (member["transform"] != "none")
        words += f", season of {member['season']:.4g} samples" if member["season"] else ""
        words += f", trained on {member['trained_on']}"
        shares[words] = shares.get(words, 0.0) + member["share"]
    lines = [
        title,
        model.estimates.describe(model.parameters) if model.estimates else repr(model.discovery),
        _kernels(model.network),
        f"Chosen: {len(model.members)} member{'s' * (len(model.members) > 1)}",
    ]
    lines += [
        f"  {share:4.0%}  {words}"
        for words, share in sorted(shares.items(), key=lambda item: -item[1])
    ]
    for name, measured, added in zip(
        layout.signal_names, *noise_levels(model.members), strict=True
    ):
        sensed = (
            f"{figures(measured)} in each measurement"
            if measured
            else "none found in the measurements"
        )
        lines.append(f"Noise of {name}: {sensed}, {figures(added)} added at each step")
    lines.append(repr(validation))
    return "\n".join(filter(None, lines + [f"Note: {note}" for note in model.notes]))
