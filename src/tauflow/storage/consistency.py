"""What must hold among the fields of a record, beyond their types. Kernels check no index."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tauflow.compose.archive import ARCHIVE_ROWS
from tauflow.data.checks import MAX_ROWS
from tauflow.models.given import uses_time
from tauflow.models.joint_network import JointNetwork
from tauflow.regimes.terms import GROUPS, UNITS


def _sizes_of_dynamics(dynamics: Any) -> dict[str, int]:
    system, channels = dynamics.observation.system, len(dynamics.observation.channels)
    sizes = {"channels": channels, "columns": channels + system.inputs}
    return sizes | {"states": system.states, "weights": system.weights}


def _dynamics_hold(dynamics: Any) -> bool:
    disturbed = dynamics.training == "washed" or dynamics.noise.process.all()
    return disturbed and len(dynamics.draws) > 0 and np.isfinite(dynamics.network.weights).all()


def _network_forecaster_holds(own: Any) -> bool:
    return (own.pace or 0) <= ARCHIVE_ROWS and (own.run_errors is None or len(own.run_errors) > 0)


def _model_holds(model: Any) -> bool:
    names, estimates = model.layout.names, model.estimates
    return (
        model.recent.shape[1] == len(names) + uses_time(model.network)
        and len(model.recent) > 0
        and (not estimates or estimates.names == tuple(model.parameters))
    )


def _mixture_holds(mixture: Any) -> bool:
    leader = mixture.members[0]
    total, filler = sum(m.share for m in mixture.members), type(leader)(mixture.filler)
    learning = any(member.forecaster.learns for member in mixture.members)
    networks = leader.dynamical and filler.dynamical
    spare = not (mixture.fallback and mixture.fallback.learns)
    whole = math.isclose(total, 1) and len(mixture.widening) > 0
    return whole and networks and spare and learning <= bool(mixture.archive)


def _periods_hold(owner: Any) -> bool:
    return len(owner.periods) < 20 and all(2 <= period <= ARCHIVE_ROWS for period in owner.periods)


def _archive_holds(archive: Any) -> bool:
    rows = len(archive.series)
    whole = 0 < sum(archive.lengths) == rows <= ARCHIVE_ROWS and all(archive.lengths)
    known = all(len(own) < rows and (own < rows).all() for own in archive.gaps)
    dated = not isinstance(archive.end, str) or not np.isnat(np.datetime64(archive.end))
    return whole and known and dated and _periods_hold(archive)


def _direct_holds(learner: Any) -> bool:
    return 0 < learner.leads <= ARCHIVE_ROWS and _periods_hold(learner)


def _delays_hold(found: Any) -> bool:
    columns, channels = len(found.layout.names), len(found.layout.signal_names)
    return all(k.source < columns and k.target < channels for k in (*found.links, *found.evidence))


def _terms_fit(terms: Any, weights: np.ndarray, owner: Any) -> bool:
    columns, embedding = len(owner.scaling.centre), owner.embedding
    return (
        weights.shape[-2] == terms.count(columns)
        and terms.groups <= GROUPS
        and all(column < columns for column, _ in terms.taps)
        and embedding.hidden.shape == (1 + len(embedding.lags) * columns, UNITS * GROUPS)
    )


def _switching_holds(switching: Any) -> bool:
    experts, driver = switching.experts, switching.driver
    inputs = len(switching.scaling.centre) - len(experts[0].noise)
    fit = all(_terms_fit(expert.terms, expert.weights, switching) for expert in experts)
    return fit and (driver is None or driver.index < inputs)


def _groups_hold(model: Any) -> bool:
    layouts, channels = [group.layout for group in model.groups], sum(model.channels, ())
    alike = len({(layout.input_names, layout.dt) for layout in layouts}) == 1
    signals = len(model.layout.signal_names) == len(channels)
    alike = alike and signals and model.layout.input_names == layouts[0].input_names
    return alike and sorted(channels) == list(range(len(channels)))


def _joint_dynamics_hold(joint: Any) -> bool:
    signals = len(joint.scale)

    def holds(network: Any, targets: tuple[int, ...], sources: tuple[int, ...]) -> bool:
        smooth = sum(source < signals for source in sources)
        shape = network.channels, network.hidden_states, network.inputs, network.smooth_inputs
        alike = network.discrete == joint.network.discrete and list(sources) == sorted(sources)
        within = max(sources, default=0) < signals + joint.inputs
        return shape == (len(targets), 0, len(sources), smooth) and alike and within

    each = map(holds, joint.network.parts, joint.targets, joint.sources, strict=True)
    return all(each) and sorted(sum(joint.targets, ())) == list(range(signals))


def _joint_model_holds(model: Any) -> bool:
    inputs, network = model.layout.input_names, model.members[0].network
    single = all(own.layout.names[1:] == inputs for own in model.alone)
    weighed = model.shares.size > 0 and model.shares.max() <= 1
    return single and weighed and isinstance(network, JointNetwork)


def _plant_holds(plant: Any) -> bool:
    inputs = len(plant.usual)
    alike = all(len(output.forms) == inputs for output in plant.outputs)
    return alike and all(k < inputs for k in (*plant.fed_back, *plant.carriers))


def _output_holds(output: Any) -> bool:
    dead_times, others = output.values[..., 0], output.values[..., [1, 2, 5]]
    timed = ((dead_times >= -1) & (dead_times <= MAX_ROWS)).all() and (others > 0).all()
    return timed and len(output.values) > 2 and max(map(len, output.disturbance)) <= 2


def _process_model_holds(model: Any) -> bool:
    before, inputs = model.inputs_before, len(model.layout.input_names)
    return (
        model.subjects.plant and _model_holds(model) and (before is None or len(before) == inputs)
    )


SIZES: dict[str, Callable[[Any], dict[str, int]]] = {
    "dynamics": _sizes_of_dynamics,
    "joint_dynamics": lambda joint: {
        "channels": len(joint.scale),
        "columns": len(joint.scale) + joint.inputs,
    },
    "plant": lambda plant: {"columns": len(plant.outputs) + len(plant.usual)},
    "drift_model": lambda model: {
        "channels": len(model.layout.signal_names),
        "columns": len(model.layout.names),
    },
}
RULES: dict[str, Callable[[Any], Any]] = {
    "single_model": _model_holds,
    "process_model": _process_model_holds,
    "plant": _plant_holds,
    "plant_output": _output_holds,
    "regime_model": lambda model: math.isclose(model.shares.sum(), 1),
    "joint_model": _joint_model_holds,
    "joint_dynamics": _joint_dynamics_hold,
    "grouped_model": _groups_hold,
    "mixture": _mixture_holds,
    "extent": lambda extent: extent.rows and (extent.low <= extent.high).all(),
    "season": lambda season: 1 < season.period < MAX_ROWS and len(season.coefficients),
    "network_forecaster": _network_forecaster_holds,
    "member": lambda member: len(member.by_lead),
    "archive": _archive_holds,
    "autoregression": _periods_hold,
    "moving_level": _periods_hold,
    "kernel_regression": _direct_holds,
    "analogues": _direct_holds,
    "gaussian_process": lambda own: 0 < own.dimension * own.spacing <= ARCHIVE_ROWS,
    "dynamics": _dynamics_hold,
    "delays": _delays_hold,
    "validation": lambda validation: validation.horizon,
    "switching": _switching_holds,
    "chain": lambda chain: np.allclose(chain.transitions.sum(axis=1), 1),
    "drift": lambda drift: _terms_fit(drift.terms, drift.weights, drift),
}
