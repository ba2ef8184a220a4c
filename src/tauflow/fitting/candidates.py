"""The search over structures, transforms and ways of training. Evidence steers it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from tauflow.discovery.contest import EXACT
from tauflow.discovery.search import Discovery
from tauflow.discovery.structures import Choices
from tauflow.errors import DataError
from tauflow.models.lag_network import LagNetwork
from tauflow.threads import thread_map
from tauflow.training.lag_training import Trained, evidences, train, train_both_ways
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

_ITERATIONS = 60
_MOST_WEIGHTS = 420


class Candidate(NamedTuple):
    fit: Trained
    scaling: Scaling


@dataclass
class Search:
    """Grows a pool of candidates from what the search for delays has trained already.

    ``samples`` are the training samples in the user's units.
    """

    discovery: Discovery
    samples: Samples
    scalings: Sequence[Scaling]
    window: int
    seed: int
    effort: float
    progress: Callable[[str], None]
    pools: dict[Scaling, list[Trained]] = field(default_factory=dict)
    timekeeper: Candidate | None = None  # The most probable model with the delays.

    def run(self, retrain: bool) -> tuple[list[Candidate], Candidate]:
        """Return the candidates worth validating, and the linear model to compare them with.

        With ``retrain`` the samples have changed since the search for delays.
        """
        discovery, first = self.discovery, self.scalings[0]
        structures, imposed = discovery.structures, discovery.contest.imposed
        known = [*filter(None, [discovery.delayed]), *discovery.rivals * (not imposed)]
        if retrain:
            samples = self._samples(first)
            known = [f for f in thread_map(lambda fit: fit.retrained(samples, 15), known) if f]
        order = min(structures.longest, 20 * structures.response + 10, 128 // self._columns)
        linear = structures.linear(max(order, 1))
        baseline = train(linear, self._samples(first), 15)
        if baseline is None or not known:
            raise DataError("Too few samples in a row to train on. Pass longer recordings.")
        self.pools[first] = known

        best = self._ranked(first)[0]
        settled = imposed or (not best.network.discrete and best.unexplained < 3 * EXACT)
        if not settled:
            self.progress("trying other structures")
            self._add(first, self._other_structures(), latent=self.samples.gappy)
        if imposed or not settled:
            leaders = [fit.network for fit in self._ranked(first)[:3]]
            for scaling in self.scalings[1:]:
                self._add(scaling, leaders)
                others = [linear, *self._other_structures()[:2]]
                self._add(scaling, others * (not imposed), latent=self.samples.gappy)
        self.progress("refining the best")
        for scaling in self.pools:
            self._refine(scaling)
        timed = (fit for fit in self._ranked(first) if len(fit.network.delays))
        self.timekeeper = next((Candidate(fit, first) for fit in timed), None)
        kept = [Candidate(fit, s) for s in self.pools for fit in self._shortlist(s)]
        if not settled:
            self.progress("training on free runs")
            kept += self._on_free_runs(kept)
        return kept, Candidate(baseline, first)

    @property
    def unconstrained(self) -> bool:
        """Whether the user left everything open, so that the linear model may be chosen too."""
        contest = self.discovery.contest
        choices = replace(contest.choices, hold_inputs=True)
        return not contest.imposed and choices == Choices()

    def _samples(self, scaling: Scaling) -> Samples:
        return scaling.standardised(self.discovery.part(self.samples))

    @property
    def _columns(self) -> int:
        return self.samples.series.shape[1]

    def _other_structures(self) -> list[LagNetwork]:
        structures = self.discovery.structures
        response, longest = structures.response, structures.longest
        reaches = dict.fromkeys(min(k * response + 4, longest) for k in (16, 7, 3))
        steps = np.diff(self.discovery.samples.states, axis=0).std(axis=0) + 1e-9
        fine = min(2 * response + 2, 24 // self._columns)
        return [
            *(structures.fading(reach, fine) for reach in reaches),
            structures.embedding(12, max(round(0.35 * response), 1)),
            structures.embedding(3, 1),
            structures.differenced(2, steps),
        ]

    def _add(
        self, scaling: Scaling, networks: Iterable[LagNetwork], latent: bool = True
    ) -> list[Trained]:
        samples, choices = self._samples(scaling), self.discovery.contest.choices
        pool = self.pools.setdefault(scaling, [])

        def fit(job: tuple[int, LagNetwork]) -> Trained | None:
            number, network = job
            network, seed = choices.imposed(network), (self.seed, number)
            way = (None if latent else False) if choices.latent is None else choices.latent
            iterations, leeway = (
                round(_ITERATIONS * self.effort**0.5),
                self.discovery.leeway(network),
            )
            return train_both_ways(network, samples, iterations, seed, leeway, way)

        fits = [f for f in thread_map(fit, list(enumerate(networks, len(pool)))) if f]
        pool += fits
        return fits

    def _ranked(self, scaling: Scaling) -> list[Trained]:
        pool = self.pools[scaling]
        return [pool[i] for i in np.argsort(-evidences(pool), kind="stable")]

    def _refine(self, scaling: Scaling) -> None:
        """Restart the best network from other weights, and widen it while that pays."""
        for _ in range(3):
            best = next((fit for fit in self._ranked(scaling) if fit.network.width), None)
            if best is None:
                return
            network = best.network
            wider = network.reshaped(width=round(1.7 * network.width))
            variants = [wider] * (len(wider.weights) <= min(_MOST_WEIGHTS, len(self.samples) / 3))
            variants += [network] * round(2 * self.effort)
            present = tuple(link for link in network.links if link.delay is None)
            if not network.discrete and len(network.delays) and present:
                # As in most delay equations, only the delayed values may act nonlinearly.
                delayed = tuple(link for link in network.links if link.delay is not None)
                variants.append(network.reshaped(links=delayed, linear_links=present))
            fits = self._add(scaling, variants, best.latent)
            scores = evidences([best, *fits])
            winner = [best, *fits][int(scores.argmax())].network
            changed = winner.width > network.width or winner.links != network.links
            if not changed or scores.max() < scores[0] + 8:
                return

    def _shortlist(self, scaling: Scaling) -> list[Trained]:
        ranked = self._ranked(scaling)
        scores = evidences(ranked)
        # Where chance drives the series, the best next step need not be the best further ahead.
        rows = len(ranked[0].likelihood.samples)
        tolerance = 25 + rows * (0.25 if ranked[0].unexplained > 3 * EXACT else 0.005)
        return [fit for fit, s in zip(ranked, scores, strict=True) if s > scores[0] - tolerance][:8]

    def _on_free_runs(self, candidates: list[Candidate]) -> list[Candidate]:
        chosen = []
        for scaling in self.pools:
            own = [c for c in candidates if c.scaling is scaling and not c.fit.latent]
            chosen += own[:2]

        def continued(candidate: Candidate) -> Candidate | None:
            fit = candidate.fit.over_windows(self.window, 20)
            return Candidate(fit, candidate.scaling) if fit else None

        return [c for c in thread_map(continued, chosen) if c]
