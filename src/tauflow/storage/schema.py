"""Binds the kinds of record in `schema.toml` to today's classes. Files know nothing of these."""

import tomllib
from collections.abc import Callable
from importlib import resources
from typing import Any

from tauflow.compose.archive import Archive
from tauflow.compose.extent import Extent
from tauflow.compose.member import Member
from tauflow.compose.mixture import Mixture
from tauflow.compose.views import Seasonal, Transformed
from tauflow.data.conventions import Conventions
from tauflow.data.layout import Layout
from tauflow.discovery.delays import Delays, Evidence
from tauflow.discovery.proposals import Link
from tauflow.engine.distributed import Exponential, Gamma, Step
from tauflow.engine.program import Scheme
from tauflow.equations.equations import Equations
from tauflow.families.given.estimates import Estimates
from tauflow.forecasters.analogues import Analogues
from tauflow.forecasters.autoregression import Autoregression
from tauflow.forecasters.dynamics import Dynamics
from tauflow.forecasters.forecaster import Training
from tauflow.forecasters.gaussian_process import GaussianProcess
from tauflow.forecasters.joint_dynamics import JointDynamics
from tauflow.forecasters.kernel_regression import KernelRegression
from tauflow.forecasters.moving_level import MovingLevel
from tauflow.forecasters.network import NetworkForecaster
from tauflow.forecasters.process import Process
from tauflow.forecasters.rare_events import RareEvents
from tauflow.models import delay_network, kleinfeld, lag_network, ornn, tdnn
from tauflow.models.multiple import maps, networks, pole_zero, selectors, varying_filter
from tauflow.plants.output import Output
from tauflow.plants.pair import Form
from tauflow.plants.plant import Plant
from tauflow.regimes import chain, drift, experts, switching, terms
from tauflow.selection.validation import Validation
from tauflow.storage import taps
from tauflow.systems import Example
from tauflow.training.likelihood import Noise
from tauflow.training.scaling import Scaling
from tauflow.training.season import Season

FIELDS = tomllib.loads(resources.files(__package__).joinpath("schema.toml").read_text("utf-8"))
ALIASES = FIELDS.pop("any")

KINDS: dict[type, str] = {
    Mixture: "mixture",
    Member: "member",
    Extent: "extent",
    Transformed: "transformed",
    Scaling: "scaling",
    Seasonal: "seasonal",
    Season: "season",
    NetworkForecaster: "network_forecaster",
    Process: "process",
    Plant: "plant",
    Output: "plant_output",
    Archive: "archive",
    Autoregression: "autoregression",
    MovingLevel: "moving_level",
    KernelRegression: "kernel_regression",
    Analogues: "analogues",
    GaussianProcess: "gaussian_process",
    RareEvents: "rare_events",
    Dynamics: "dynamics",
    JointDynamics: "joint_dynamics",
    Scheme: "scheme",
    Noise: "noise",
    Delays: "delays",
    Link: "link",
    Evidence: "scan",
    Layout: "layout",
    Conventions: "reading_options",
    Validation: "validation",
    Estimates: "estimates",
    switching.Switching: "switching",
    switching.Driver: "driver",
    chain.Chain: "chain",
    experts.Expert: "expert",
    terms.Terms: "terms",
    terms.Embedding: "random_units",
    drift.Drift: "drift",
    lag_network.LagNetwork: "lag_network",
    delay_network.DelayNetwork: "delay_network",
    kleinfeld.KleinfeldNetwork: "kleinfeld_network",
    ornn.ORNN: "ordinary_network",
    tdnn.TDNN: "time_delay_network",
    networks.MLP: "perceptron",
    networks.RecurrentNetwork: "recurrent_network",
    pole_zero.PoleZero: "pole_zero",
    varying_filter.VaryingFilter: "varying_filter",
    maps.ContextMap: "context_map",
    maps.OperationalMap: "operational_map",
    selectors.AmplitudeSelector: "amplitude_selector",
    selectors.PowerSelector: "power_selector",
    selectors.FrequencySelector: "frequency_selector",
    selectors.SequenceSelector: "sequence_selector",
    selectors.LearnedSelector: "learned_selector",
    Step: "step_kernel",
    Exponential: "exponential_kernel",
    Gamma: "gamma_kernel",
    Equations: "equations",
    Example: "example_equations",
}
BUILDERS: dict[str, Callable[..., Any]] = {kind: built for built, kind in KINDS.items()}
BUILDERS["dynamics"] = lambda training, **others: Dynamics(training=Training(training), **others)
BUILDERS["plant_output"] = lambda forms, **others: Output(tuple(map(Form, forms)), **others)
BUILDERS["joint_dynamics"] = JointDynamics.of_parts
BUILDERS["lag_network"] = taps.network_from_tables

ATTRIBUTES = {(f"{own}_model", "delays"): "discovery" for own in ("single", "process", "joint")}
"""For a kind and a field, the attribute and the argument, where those have another name."""

CONVERSIONS = {("lag_network", "taps"): taps.table, ("lag_network", "linear_taps"): taps.table}
"""For a kind and a field, what turns the attribute into the value that is written."""


def bind(kind: str, built: type, builder: Callable[..., Any] | None = None) -> None:
    """Bind a class that stands above this module, as the models do that save themselves."""
    KINDS[built], BUILDERS[kind] = kind, builder or built
