"""Everything that it takes to train one network from new weights."""

from typing import NamedTuple

from tauflow.discovery.contest import Contest
from tauflow.families.networks.free_runs import NetworkFit, lengthened
from tauflow.models.lag_network import LagNetwork
from tauflow.training.lag_training import train_both_ways
from tauflow.training.samples import Samples
from tauflow.training.scaling import View

_WIDEST_LATENT_BAND = 40  # A map that looks further back than this averages the noise by itself.
_WIDEST_GAPPY_BAND = 64  # Beyond this, regression on the filled gaps must do.


class Recipe(NamedTuple):
    network: LagNetwork
    view: View
    latent: bool | None = False  # None: whichever is more probable.
    steps: int = 1
    substeps: int = 1
    number: int = 0  # With the seed, it decides the random weights.

    @classmethod
    def of(cls, fit: NetworkFit) -> Recipe:
        trained, scheme = fit.trained, fit.trained.likelihood.setting.scheme
        return cls(fit.network, fit.view, trained.is_latent, trained.steps, scheme.substeps)

    def followed(self, samples: Samples, contest: Contest, iterations: int) -> NetworkFit | None:
        """Train within the user's choices and the delays' leeway."""
        choices, latent, samples = contest.choices, self.latent, self.view.of(samples)
        network, seed = choices.imposed(self.network), (contest.seed, self.number)
        band = max(tap.lag + tap.span for tap in network.all_taps) * network.channels
        if choices.latent is not None:
            latent = choices.latent
        elif samples.gappy and band <= _WIDEST_GAPPY_BAND:
            latent = True
        elif latent is None and band > _WIDEST_LATENT_BAND:
            latent = False
        latent, leeway = latent and self.steps == 1, contest.leeway(network)
        trained = train_both_ways(network, samples, iterations, seed, leeway, latent, self.substeps)
        return lengthened(NetworkFit(trained, self.view), self.steps) if trained else None
