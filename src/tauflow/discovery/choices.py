"""What the user has settled about the form of the model."""

from dataclasses import dataclass, fields

import numpy as np

from tauflow.checks import as_count
from tauflow.errors import TauflowError
from tauflow.models.lag_network import LagNetwork

_COUNTS = {"width": (0, 256), "hidden_states": (0, 12), "free_run": (1, 10_000)}  # Least and most.


@dataclass(frozen=True, eq=False)
class Choices:
    """What the user has settled. None leaves a choice to the data."""

    width: int | None = None
    continuous: bool | None = None
    latent: bool | None = None
    hold_inputs: bool = True
    integrating: bool | None = None
    hidden_states: int | None = None
    feedthrough: bool | None = None
    free_run: int | None = None

    def __post_init__(self) -> None:
        for name, limits in _COUNTS.items():
            if isinstance(count := getattr(self, name), bool):
                raise TauflowError(f"{name} must be a whole number, not {count}.")
            if count is not None:
                as_count(count, name, *limits)
        for name in ("continuous", "latent", "hold_inputs", "integrating", "feedthrough"):
            if getattr(self, name) not in (None, True, False):
                raise TauflowError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        for first, second, clash in (
            ("hidden_states", "integrating", self.hidden_states and self.integrating),
            ("hidden_states", "latent", self.hidden_states and self.latent),
            ("hidden_states", "free_run=1", self.hidden_states and self.free_run == 1),
            ("free_run", "latent", (self.free_run or 1) > 1 and self.latent),
            ("feedthrough", "continuous", self.feedthrough and self.continuous),
        ):
            if clash:
                raise TauflowError(f"{first} cannot be combined with {second}. Drop one.")

    @property
    def open(self) -> bool:
        """Whether the form of the model is left wholly to the data."""
        return not self.settled - {"hidden_states"} and not self.hidden_states

    @property
    def settled(self) -> set[str]:
        """The names of the choices of form that were made."""
        names = {field.name for field in fields(Choices)} - {"hold_inputs"}
        return {name for name in names if getattr(self, name) is not None}

    @property
    def demand_a_shape(self) -> bool:
        """Whether no model from the search for delays will do."""
        return bool(self.integrating or self.hidden_states)

    def admit(self, network: LagNetwork) -> bool:
        """Say whether a network is of a kind that was not ruled out."""
        states = self.hidden_states
        if states is None and (self.latent or self.free_run == 1):
            states = 0
        integration_suits = self.integrating in (None, network.integrates)
        return integration_suits and states in (None, network.hidden_states)

    def imposed(self, network: LagNetwork) -> LagNetwork:
        """Change a network to suit."""
        width = network.width if self.width is None or not network.taps else self.width
        if network.bounded and (not width or self.continuous):
            network = network.reshaped(bounded=False)
        # Only a map can read an input of the sample that it sets, or put off a delay by one.
        if self.continuous and network.discrete:
            causal = tuple(tap for tap in network.taps if tap.lag >= 0)
            linear = tuple(tap for tap in network.linear_taps if tap.lag >= 0)
            return network.reshaped(width=width, discrete=False, taps=causal, linear_taps=linear)
        if self.continuous is False and not network.discrete:
            delays = np.maximum(network.delays - 1, 0)
            return network.reshaped(width=width, discrete=True, delays=delays)
        return network.reshaped(width=width)
