"""The forecaster that runs a network, or equations."""

from dataclasses import dataclass, replace

import numpy as np

from tauflow.arrays import Floats, Rng
from tauflow.forecasters.dynamics import Dynamics
from tauflow.forecasters.forecaster import Description, Forecaster, Paths, Training
from tauflow.forecasters.paths import balanced_normal, draw_paths, mirrored, undisturbed
from tauflow.forecasters.track_record import PACES_REMEMBERED, band_scale, bias
from tauflow.models.joint_network import JointNetwork
from tauflow.models.lag_network import LagNetwork
from tauflow.training.samples import Samples

_GLANCE = 40


@dataclass(frozen=True, eq=False)
class NetworkForecaster(Forecaster):
    """With a ``pace``, its time scale in samples, it follows a shift at the end of a history.

    ``run_errors``, the mean square errors of long runs in training, set the spread of its paths.
    """

    dynamics: Dynamics
    pace: int | None = None
    run_errors: Floats | None = None

    @property
    def needs(self) -> int:
        return self.dynamics.needs

    @property
    def memory(self) -> int:
        return max(self.dynamics.memory, self.needs + PACES_REMEMBERED * (self.pace or 0))

    def expected(self, history: Samples, inputs: Floats) -> Floats:
        if self.dynamics.training is Training.LATENT:  # Older rows would add little but cost.
            history = history.histories(history.ends, 3 * self.needs + _GLANCE)
        samples = self.dynamics.washed(history)
        shift = bias(self.dynamics, samples, inputs.shape[1], self.pace)
        return undisturbed(self.dynamics, samples, inputs, shift)

    def sample(self, history: Samples, inputs: Floats, count: int, rng: Rng) -> Paths:
        dynamics, (own, sensors) = self.dynamics, rng.spawn(2)
        samples = dynamics.washed(history)
        shift = bias(dynamics, samples, inputs.shape[1], self.pace)
        clean = draw_paths(dynamics, samples, inputs, shift, count, own)
        noise = balanced_normal(sensors, (len(clean), count // 2, *clean.shape[2:]))
        measured = mirrored(noise * dynamics.channel_noise.measurement)
        measured += clean
        if dynamics.training is not Training.LATENT:
            # A path that runs away must not take the others with it.
            far = np.nan_to_num(measured, nan=np.inf)
            centre = np.median(far, axis=1, keepdims=True)
            scale = band_scale(dynamics, samples, far - centre, self.run_errors)
            measured = centre + scale * (measured - centre)
        # Training on free runs has made the undisturbed run the best guess.
        return Paths(measured, clean, clean[:, 0] if dynamics.steps > 1 else None)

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
        parts = network.parts if isinstance(network, JointNetwork) else (network,)
        if not (own := [part for part in parts if isinstance(part, LagNetwork)]):
            return description
        units, taps = sum(part.width for part in own), [t for part in own for t in part.all_taps]
        return replace(
            description,
            kind="network" if units else "linear",
            linear=not units,
            units=units,
            lags=tuple(tap.lag for tap in taps if tap.delay is None and tap.lag > 0),
            feedthrough=any(tap.lag < 0 for tap in taps),
            local=any(part.taps for part in own),
            integrating=all(part.integrates for part in own),
        )
