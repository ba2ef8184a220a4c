"""The search over structures, scales and ways of training.

Evidence steers it, since it is sensitive and uses every sample. Forecasts of held-out samples
then decide which recipes deserve more members.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from tauflow.arrays import Floats
from tauflow.discovery.contest import EXACT
from tauflow.discovery.search import Discovery
from tauflow.errors import DataError
from tauflow.fitting.free_runs import SMALL, Candidate, race
from tauflow.fitting.recipes import Recipe
from tauflow.fitting.shares import tempered_evidence
from tauflow.parallel import parallel_map
from tauflow.training.lag_training import Trained, evidences, train
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

_ITERATIONS = 60
_MOST_WEIGHTS = 360
_GROWTH_WORK = 2e9  # Rows times the square of the weights.
_HIDDEN_STATES = [1, 2, 1, 1, 1, 2]  # Tried on a plant, each from other random weights.
_FEW_ROWS = 1500  # With fewer, luck decides more of a close fit, and more tries are cheap.
_DECIDED = 0.2  # The most that is left unexplained of a deterministic system's steps or runs.


@dataclass
class Search:
    """Grows a pool of candidates from what the search for delays has trained already.

    ``samples`` are the training samples in the user's units, and ``window`` is the length of the
    longest free runs to train on.
    """

    discovery: Discovery
    samples: Samples
    scalings: Sequence[Scaling]
    window: int
    seed: int
    effort: float
    progress: Callable[[str], None]
    pools: dict[Scaling, list[Trained]] = field(default_factory=dict)
    free_runs: list[Candidate] = field(default_factory=list)
    restarts: list[Candidate] = field(default_factory=list)
    trained: int = 0
    settled: bool = False

    def start(self) -> Candidate:
        """Take over the models of the search for delays, and return the linear baseline."""
        discovery, first = self.discovery, self.scalings[0]
        known = [*filter(None, [discovery.delayed]), *discovery.rivals * (not self._imposed)]
        samples = self._samples(first)
        baseline = train(discovery.structures.long_linear(), samples, 15)
        if baseline is None or not known:
            raise DataError("Too few samples in a row to train on. Pass longer recordings.")
        self.pools[first] = known
        best, *rest = self._ranked(first)
        lead = np.diff(evidences([rest[0], best]))[0] / len(samples) if rest else 0.0
        exact = best.unexplained < 3 * EXACT or (len(best.network.delays) > 0 and lead > 0.05)
        # An equation that explains the data leaves nothing for other structures to do.
        enough = exact and not best.network.discrete and not discovery.choices.demand_a_shape
        self.settled = self._imposed or enough
        self.pools[first] += [baseline] * (self.unconstrained and not self.settled)
        return Candidate(baseline, first)

    def explore(self) -> None:
        structures, first = self.discovery.structures, self.scalings[0]
        choices = self.discovery.choices
        others = [] if self.settled else structures.alternatives(self.discovery.samples)
        others = list(filter(choices.admit, others))
        if others:
            self.progress("trying other structures")
            self._add(Recipe(network, first) for network in others)
        if self._imposed or not self.settled:
            leaders = [fit.network for fit in self._ranked(first)[:2]]
            again = [*others[:5], structures.long_linear()] if others else []
            recipes = [Recipe(n, s, None) for s in self.scalings[1:] for n in leaders]
            recipes += [Recipe(n, s) for s in self.scalings[1:] for n in again if n not in leaders]
            self._add(recipes)
        self.progress("refining the best")
        self._refine_steps(first)
        for scaling in list(self.pools)[: None if self._imposed else 1]:
            self._grow(scaling)
        if self.window > 1 and (choices.free_run or not (self.settled or choices.latent)):
            self.progress("training on free runs")
            self._train_on_free_runs()

    def multiply(self, merits: Floats) -> None:
        """Restart the networks among `candidates` that have the greatest ``merits``."""
        if self.settled:
            return
        candidates = self.candidates()
        shapes: dict[object, Recipe] = {}
        for i in np.argsort(-merits, kind="stable"):
            recipe = Recipe.of(candidates[i])
            if recipe.network.width:
                shapes.setdefault((recipe.network.links, recipe.scaling), recipe)
        self.progress("restarting the best")
        recipes = list(shapes.values())[:4]
        if len(self.samples) < _FEW_ROWS and self.simulates:
            recipes += [recipe for recipe in recipes if len(recipe.network.weights) < SMALL]
        elif len(self.samples) < _FEW_ROWS and self._deterministic:
            recipes += [recipe._replace(latent=None, window=1) for recipe in recipes]
        recipes *= round(2 * self.effort)
        self.restarts += self._train(recipes)

    def candidates(self) -> list[Candidate]:
        """Return those worth validating, at any stage of the search."""
        kept = [Candidate(fit, s) for s in self.pools for fit in self._shortlist(s)]
        found = kept + self.free_runs + self.restarts
        steps = self.discovery.choices.free_run
        return [c for c in found if steps in (None, c.fit.likelihood.setting.steps)]

    def plausibility(self, candidates: Sequence[Candidate]) -> Floats:
        """Return prior weights. Evidence judges the next step, which says little of a plant."""
        if self.simulates or self.discovery.choices.hidden_states:
            return np.ones(len(candidates))
        pooled = [Candidate(fit, s) for s, pool in self.pools.items() for fit in pool]
        return tempered_evidence(candidates, pooled, self.discovery.part(self.samples).states)

    @property
    def timekeeper(self) -> Candidate | None:
        """The most probable model with the delays."""
        first = self.scalings[0]
        timed = (fit for fit in self._ranked(first) if len(fit.network.delays))
        return next((Candidate(fit, first) for fit in timed), None)

    @property
    def simulates(self) -> bool:
        """Whether inputs decide the signals, as in a plant, and do not merely sway them."""
        errors = (candidate.last_errors.max() for candidate in self.free_runs)
        return self._driven and (self.settled or min(errors, default=np.inf) < _DECIDED)

    @property
    def unconstrained(self) -> bool:
        """Whether the user left everything open, so that the linear model may be chosen too."""
        return not self._imposed and self.discovery.choices.open

    @property
    def _deterministic(self) -> bool:
        return any(fit.unexplained < _DECIDED for pool in self.pools.values() for fit in pool)

    @property
    def _iterations(self) -> int:
        return round(_ITERATIONS * self.effort**0.5)

    @property
    def _driven(self) -> bool:
        return self.samples.inputs.shape[1] > 0

    @property
    def _imposed(self) -> bool:
        return self.discovery.contest.imposed

    def _samples(self, scaling: Scaling) -> Samples:
        return scaling.standardised(self.discovery.part(self.samples))

    def _train(self, recipes: Iterable[Recipe]) -> list[Candidate]:
        jobs = list(enumerate(recipes, self.trained))
        self.trained += len(jobs)

        def follow(job: tuple[int, Recipe]) -> Candidate | None:
            number, recipe = job
            samples, seed = self._samples(recipe.scaling), (self.seed, number)
            return recipe.trained(samples, self.discovery.contest, seed, self._iterations)

        return [candidate for candidate in parallel_map(follow, jobs) if candidate]

    def _add(self, recipes: Iterable[Recipe]) -> list[Trained]:
        candidates = self._train(recipes)
        for fit, scaling in candidates:
            self.pools.setdefault(scaling, []).append(fit)
        return [candidate.fit for candidate in candidates]

    def _ranked(self, scaling: Scaling) -> list[Trained]:
        pool = self.pools[scaling]
        return [pool[i] for i in np.argsort(-evidences(pool), kind="stable")]

    def _refine_steps(self, scaling: Scaling) -> None:
        """Shorten the steps of a precise equation while that makes it more precise."""
        best = self._ranked(scaling)[0]
        if best.network.discrete or best.latent or best.unexplained > EXACT:
            return
        for substeps in (2, 4, 8):
            finer = best.retrained(best.likelihood.samples, _ITERATIONS, substeps)
            if finer is None:
                return
            self.pools[scaling].append(finer)
            if finer.unexplained > 0.8 * best.unexplained:
                return
            best = finer

    def _grow(self, scaling: Scaling) -> None:
        """Restart the best network from other weights, and enlarge it while that pays."""
        most = min(_MOST_WEIGHTS, len(self.samples) / 3)
        if not self.settled:  # Many more stages of training lie ahead of it.
            most = min(most, (_GROWTH_WORK * self.effort / len(self.discovery.samples)) ** 0.5)
        for _ in range(3):
            best = next((fit for fit in self._ranked(scaling) if fit.network.width), None)
            if best is None:
                return
            network, recipe = best.network, Recipe.of(Candidate(best, scaling))
            wider = network.reshaped(width=round(1.7 * network.width))
            larger = [wider, *[self.discovery.structures.deeper(network)] * (not self.settled)]
            variants = [n for n in larger if len(network.weights) < len(n.weights) <= most]
            variants += [network] * round(self.effort)
            present = tuple(link for link in network.links if link.delay is None)
            if not network.discrete and len(network.delays) and present:
                # As in most delay equations, only the delayed values may act nonlinearly.
                delayed = tuple(link for link in network.links if link.delay is not None)
                variants += [
                    v.reshaped(links=delayed, linear_links=present) for v in (network, wider)
                ]
            fits = self._add(recipe._replace(network=variant) for variant in variants)
            scores = evidences([best, *fits])
            winner = [best, *fits][int(scores.argmax())]
            changed = winner.network.width > network.width or winner.network.links != network.links
            # Regression can always fit the noise in its readings a little better.
            worthwhile = 8 if best.latent else 8 + 0.1 * len(self.samples)
            if not changed or scores.max() < scores[0] + worthwhile:
                return

    def _shortlist(self, scaling: Scaling) -> list[Trained]:
        ranked = [f for f in self._ranked(scaling) if self.discovery.choices.admit(f.network)]
        if self.settled:
            scores, rows = evidences(ranked), len(ranked[0].likelihood.samples)
            tolerance = 15 + rows * (0.002 if ranked[0].latent else 0.3)
            return [f for f, s in zip(ranked, scores, strict=True) if s > scores[0] - tolerance][:5]
        # Otherwise the best next step need not be the best further ahead, so every shape stays in.
        shapes: dict[object, Trained] = {}
        for fit in ranked:
            shapes.setdefault((fit.network.all_links, fit.network.width), fit)
        return list(shapes.values())[: 20 if scaling is self.scalings[0] else 9]

    def _train_on_free_runs(self) -> None:
        choices, first = self.discovery.choices, self.scalings[0]
        # Without inputs the errors are mostly fresh noise, which single steps weigh best.
        everyone = self._driven or choices.free_run
        racing = [
            Candidate(f, s)
            for s in self.pools
            for f in self._shortlist(s)[: None if everyone else 1]
        ]
        given = choices.hidden_states
        counts = [given] * 4 if given else _HIDDEN_STATES * self._driven
        counts = counts if len(self.samples) < _FEW_ROWS else counts[:3]
        shapes = [] if self._imposed else map(self.discovery.structures.state_space, counts)
        racing += self._train(Recipe(n, first) for n in shapes if choices.admit(n))
        self.free_runs += race(racing, self.window, 1 + self._driven)
