"""Everything that it takes to train one candidate from new weights."""

from typing import NamedTuple

from tauflow.discovery.contest import Contest
from tauflow.fitting.free_runs import Candidate, lengthened
from tauflow.models.lag_network import LagNetwork
from tauflow.training.lag_training import train_both_ways
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

_WIDEST_LATENT_BAND = 40  # A map that looks further back than this averages the noise by itself.
_WIDEST_GAPPY_BAND = 64  # Beyond this, regression on the filled gaps must do.


class Recipe(NamedTuple):
    network: LagNetwork
    scaling: Scaling
    latent: bool | None = False  # None: whichever is more probable.
    window: int = 1
    substeps: int = 1

    @classmethod
    def of(cls, candidate: Candidate) -> "Recipe":
        fit, setting = candidate.fit, candidate.fit.likelihood.setting
        return cls(
            fit.network, candidate.scaling, fit.latent, setting.steps, setting.scheme.substeps
        )

    def trained(
        self, samples: Samples, contest: Contest, seed: tuple[int, int], iterations: int
    ) -> Candidate | None:
        """Train on standardised samples, within the user's choices and the delays' leeway."""
        choices, latent = contest.choices, self.latent
        network = choices.imposed(self.network)
        band = max(link.lag + link.span for link in network.all_links) * network.channels
        if choices.latent is not None:
            latent = choices.latent
        elif samples.gappy and band <= _WIDEST_GAPPY_BAND:
            latent = True
        elif latent is None and band > _WIDEST_LATENT_BAND:
            latent = False
        latent, leeway = latent and self.window == 1, contest.leeway(network)
        fit = train_both_ways(network, samples, iterations, seed, leeway, latent, self.substeps)
        return lengthened(Candidate(fit, self.scaling), self.window) if fit else None
