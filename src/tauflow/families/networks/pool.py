"""The networks that were trained on single steps, ranked by their evidence within each view."""

from collections.abc import Iterable, Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.discovery.choices import Choices
from tauflow.families.networks.free_runs import NetworkFit
from tauflow.training.scaling import View
from tauflow.training.trainer import common_rows, evidences

_TEMPERING = 0.15  # Nats a sample.


def scores(fits: Iterable[NetworkFit]) -> Floats:
    return evidences([fit.trained for fit in fits])


class Pool:
    def __init__(self) -> None:
        self.by_view: dict[View, list[NetworkFit]] = {}

    def add(self, fits: list[NetworkFit]) -> list[NetworkFit]:
        for fit in fits:
            self.by_view.setdefault(fit.view, []).append(fit)
        return fits

    @property
    def fits(self) -> list[NetworkFit]:
        return [fit for own in self.by_view.values() for fit in own]

    def ranked(self, view: View) -> list[NetworkFit]:
        own = self.by_view[view]
        return [own[i] for i in np.argsort(-scores(own), kind="stable")]

    def shortlist(self, view: View, choices: Choices, solved: bool) -> list[NetworkFit]:
        """Return the close rivals of an equation that has ``solved`` the data, or every shape."""
        ranked = [fit for fit in self.ranked(view) if choices.admit(fit.network)]
        if solved:
            best, found = ranked[0].trained, scores(ranked)
            least = (
                found[0] - 15 - len(best.likelihood.samples) * (0.002 if best.is_latent else 0.3)
            )
            return [fit for fit, score in zip(ranked, found, strict=True) if score > least][:5]
        # The best next step need not be the best further ahead.
        shapes: dict[object, NetworkFit] = {}
        for fit in ranked:
            own = fit.network
            shapes.setdefault((own.taps, own.linear_taps, own.width), fit)
        return list(shapes.values())[: 20 if view == next(iter(self.by_view)) else 9]

    def tempered_evidence(self, fits: Sequence[NetworkFit], signals: Floats) -> Floats:
        """Return weights up to 1, from the best evidence here for each one's taps and view.

        ``signals`` are the training samples in the user's units. No model is true, so the evidence
        counts as if there were only a few of them.
        """
        pooled = self.fits
        common = common_rows([fit.trained for fit in pooled])
        own = scores(pooled) + [fit.view.scaling.log_slopes(signals) @ common for fit in pooled]
        best = {(pooled[i].network.all_taps, pooled[i].view): own[i] for i in own.argsort()}
        found = np.array([best.get((fit.network.all_taps, fit.view), own.min()) for fit in fits])
        nats = (found - own.max()) / max(common.sum() * signals.shape[1], 1)
        return np.exp(np.maximum(np.round(nats / _TEMPERING, 6), -30))
