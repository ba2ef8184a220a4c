"""The forecaster that runs a network, or equations."""

from dataclasses import dataclass, replace

import numpy as np

from tauflow.arrays import Floats
from tauflow.forecasters.dynamics import Dynamics
from tauflow.forecasters.forecaster import Description, Forecaster, Paths, Training
from tauflow.forecasters.paths import balanced_normal, draw_paths
from tauflow.forecasters.track_record import TrackRecord, band_scale
from tauflow.models.lag_network import LagNetwork
from tauflow.training.samples import Samples


@dataclass(frozen=True, eq=False)
class NetworkForecaster(Forecaster):
    """With a ``track_record`` it adapts to the end of a history.

    ``run_errors``, the mean square errors of long runs in training, set the spread of its paths.
    """

    dynamics: Dynamics
    track_record: TrackRecord | None = None
    run_errors: Floats | None = None

    @property
    def needs(self) -> int:
        return self.dynamics.needs

    @property
    def memory(self) -> int:
        record = self.track_record
        return max(self.dynamics.memory, self.needs + record.memory if record else 0)

    def sample(
        self, history: Samples, inputs: Floats, count: int, rng: np.random.Generator
    ) -> Paths:
        dynamics, record = self.dynamics, self.track_record
        samples = dynamics.washed(history)
        bias = record.bias(dynamics, samples, inputs.shape[1]) if record else 0.0
        clean = draw_paths(dynamics, samples, inputs, bias, count, rng)
        measured = clean + dynamics.channel_noise.measurement * balanced_normal(rng, clean.shape)
        if dynamics.training is not Training.LATENT:
            centre = np.median(measured, axis=1, keepdims=True)
            deviations = measured - centre
            scale = band_scale(dynamics, samples, deviations, self.run_errors)
            measured = centre + scale * deviations
        # Training on free runs has made the undisturbed run the best guess.
        best = clean[:, 0] if dynamics.steps > 1 else None
        return Paths(measured, clean, best, record.standing(dynamics, samples) if record else 1.0)

    def smooth(self, samples: Samples) -> Floats:
        return self.dynamics.signals(samples)

    def describe(self) -> Description:
        dynamics, network = self.dynamics, self.dynamics.network
        description = Description(
            type(network).__name__,
            dynamics.channel_noise,
            dynamics.training,
            dynamics.steps,
            continuous=not network.system.discrete,
            units=getattr(network, "width", 0),
            hidden_states=len(dynamics.observation.hidden),
            screens=dynamics.screens,
        )
        if not isinstance(network, LagNetwork):
            return description
        return replace(
            description,
            kind="network" if network.width else "linear",
            linear=not network.width,
            lags=tuple(tap.lag for tap in network.all_taps if tap.delay is None and tap.lag > 0),
            feedthrough=any(tap.lag < 0 for tap in network.all_taps),
            local=bool(network.taps),
            integrating=network.integrates,
        )
