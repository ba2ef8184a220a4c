"""The search over structures, views and ways of training.

Evidence steers it, since it is sensitive and uses every sample. Forecasts of held-out samples
then decide which recipes deserve more members.
"""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.views import through
from tauflow.discovery.contest import EXACT
from tauflow.errors import DataError
from tauflow.families.family import Candidate, Family, Merits
from tauflow.families.networks.free_runs import SMALL, NetworkFit, lengthened, race
from tauflow.families.networks.pool import Pool, scores
from tauflow.families.networks.recipes import Recipe
from tauflow.families.problem import DECIDED, LONGEST_RUN, Problem
from tauflow.forecasters.forecaster import Forecaster
from tauflow.forecasters.network import NetworkForecaster
from tauflow.forecasters.track_record import usual_errors
from tauflow.parallel import parallel_map
from tauflow.training.lag_training import train
from tauflow.training.samples import Samples
from tauflow.training.scaling import View
from tauflow.tuning import TUNING

_ITERATIONS = 60
_MOST_WEIGHTS = 360
_GROWTH_WORK = 2e9  # Rows times the square of the weights.
_TWINS_WORK = 20_000_000 // 6  # Rows times weights.
_EXPLAINED = 100.0  # More prior, where a network with delays is far ahead in evidence.
_DECISIVE = 20.0  # Nats. A few years of a trend with a season give less.
_HIDDEN_STATES = [1, 2, 1, 1, 1, 2]  # Tried on a plant, each from other random weights.
_FEW_ROWS = 1500  # With fewer, luck decides more of a close fit, and more tries are cheap.


class Networks(Family):
    """Grows a pool from what the search for delays has trained already.

    Attributes
    ----------
    baseline : NetworkFit
        A long linear model.
    solved : bool
        Whether one equation explains the data, which leaves nothing for other structures to do.
    explained : bool
        Whether a network with delays, or an exact one, is far ahead of any linear model.
    final : bool
        Whether those from the search for delays stay as they are. An equation that is ``matched``
        by a plant's low-order model has nothing nonlinear to grow into.
    """

    def __init__(self, problem: Problem, matched: bool = False) -> None:
        super().__init__(problem)
        self.discovery = discovery = problem.discovery
        self.view, self.rows, self.pool = problem.views[0], len(problem.split.training), Pool()
        self._samples, self._recipes = discovery.part(problem.split.training), 0
        self._free_runs: list[NetworkFit] = []
        self._imposed = discovery.contest.imposed

        known = [*filter(None, [discovery.delayed]), *discovery.rivals * (not self._imposed)]
        linear = train(discovery.structures.long_linear(), self.view.of(self._samples), 15)
        if linear is None or not known:
            raise DataError("Too few samples in a row to train on. Pass longer recordings.")
        self.baseline = NetworkFit(linear, self.view)
        self.pool.add([NetworkFit(trained, self.view) for trained in known])
        best, *rest = self.pool.ranked(self.view)
        lead = np.diff(scores([rest[0], best]))[0] / len(self._samples) if rest else 0.0
        exact = best.trained.unexplained < 3 * EXACT or (len(best.network.delays) and lead > 0.05)
        enough = exact and not best.network.discrete and not self.options.demand_a_shape
        self.solved = bool(self._imposed or enough)
        self.final = matched and self.solved
        # The linear model may be chosen too, if the user left everything open.
        self._linear = [self.baseline] * (self.options.open and not self._imposed)
        self.pool.add(self._linear * (not self.solved))
        fits = [*self.pool.fits, self.baseline]
        nats, curved = scores(fits), np.array([fit.network.width > 0 for fit in fits])
        self._gain = (nats[curved].max(initial=-np.inf) - nats[~curved].max()) / len(self._samples)
        least = max(TUNING.nonlinear_gain, _DECISIVE / len(self._samples))
        # In a cycle, any lag far enough back explains the signal.
        self.explained = bool(exact and self._gain > least and not discovery.contest.periodic)

    def propose(self) -> list[Recipe]:
        """The first round: structures other than those of the search for delays."""
        shapes = (
            [] if self.solved else self.discovery.structures.alternatives(self.discovery.samples)
        )
        return [Recipe(network, self.view) for network in shapes if self.options.admit(network)]

    def fit(self, proposal: Recipe, samples: Samples) -> NetworkFit | None:
        iterations = round(_ITERATIONS * self.options.effort**0.5)
        return proposal.followed(samples, self.discovery.contest, iterations)

    def refit(self, fit: NetworkFit, samples: Samples) -> NetworkFit | None:
        rough = 20 + 40_000 / max(len(samples), 1000)
        iterations = (100 if fit.trained.unexplained < 1e-3 else rough) * self.options.effort**0.5
        trained = fit.trained.on(fit.view.of(samples), round(iterations))
        return fit._replace(trained=trained) if trained else None

    def search(self, merits: Merits) -> None:
        if self.final:
            return
        options, proposals = self.options, self.propose()
        if options.admit_learners and not self.solved and not self._promising(merits):
            return
        if proposals:
            options.report("trying other structures")
            self.pool.add(self._follow(proposals))
        if self._imposed or not self.solved:
            self._try_other_views(proposals)
        options.report("refining the best")
        best = self.pool.ranked(self.view)[0].trained
        if not best.is_latent and best.unexplained <= EXACT:
            self.pool.add([NetworkFit(finer, self.view) for finer in best.refinements(_ITERATIONS)])
        for view in list(self.pool.by_view)[: None if self._imposed else 1]:
            self._grow(view)
        if self._run_length > 1 and (options.free_run or not (self.solved or options.latent)):
            options.report("training on free runs")
            self._train_on_free_runs()
        if not self.solved and (fits := self._contenders()):
            self._restart(fits, merits([Candidate(self, fit) for fit in fits]))

    def _promising(self, merits: Merits) -> bool:
        """Say whether there is something nonlinear to gain, or the first networks lead already."""
        fits = self.pool.ranked(self.view)
        # Without noise, a straight line foretells the next of closely spaced samples of any law.
        exact = fits[0].trained.unexplained < EXACT and not self.discovery.contest.periodic
        share = merits([Candidate(self, fit) for fit in fits]).sum()
        return bool(exact or share > 0.5 or self._gain > TUNING.nonlinear_gain)

    def shortlist(self) -> list[NetworkFit]:
        return self._contenders() + self._linear

    def forecaster(self, fit: NetworkFit) -> Forecaster:
        (trained, view), problem = fit, self.problem
        dynamics, samples = problem.dynamics(trained, view), trained.likelihood.samples
        # An equation that explains the data has no need to adapt.
        pace, run_errors = None if self.solved else min(max(self.discovery.response, 5), 30), None
        if trained.steps > 1 or (problem.driven and not self.solved and not trained.is_latent):
            steps = min(problem.horizon, int(samples.position.max()) // 3 + 1)
            run_errors = usual_errors(dynamics, samples, steps)
        return through(view, NetworkForecaster(dynamics, pace, run_errors))

    def priors(self, fits: Sequence[NetworkFit]) -> Floats:
        """They count for more, the more their evidence shows the system to be nonlinear.

        Among them it judges the next step, which says little of a plant.
        """
        total = TUNING.networks * np.exp(np.clip(self._gain, 0, 10))
        total *= _EXPLAINED if self.explained else 1.0
        weights = np.ones(len(fits))
        if not (self.plant or self.options.hidden_states):
            weights = self.pool.tempered_evidence(fits, self._samples.states)
        return total * weights / weights.sum()

    def size(self, fit: NetworkFit) -> int:
        return len(fit.network.weights)

    def twins(self, fits: Sequence[NetworkFit], samples: Samples) -> dict[NetworkFit, NetworkFit]:
        """One that goes on from part of a short record tends to stay in the valley it found."""
        fits = [fit for fit in fits if fit.network.width and fit.trained.steps > 1]
        if sum(map(self.size, fits)) * len(samples) > _TWINS_WORK * self.options.effort:
            return {}

        def twin_of(job: tuple[int, NetworkFit]) -> NetworkFit | None:
            number, fit = job
            seed = self.options.seed, number, 1
            fresh = train(fit.network, fit.view.of(samples), _ITERATIONS, seed)
            return lengthened(fit._replace(trained=fresh), fit.trained.steps) if fresh else None

        twins = parallel_map(twin_of, list(enumerate(fits)))
        return {fit: twin for fit, twin in zip(fits, twins, strict=True) if twin}

    @property
    def timekeeper(self) -> NetworkFit | None:
        """The most probable model with the delays."""
        return next((fit for fit in self.pool.ranked(self.view) if len(fit.network.delays)), None)

    @property
    def plant(self) -> bool:
        """Whether inputs decide the signals, and do not merely sway them."""
        errors = (fit.last_errors.max() for fit in self._free_runs)
        return self.problem.driven and (self.solved or min(errors, default=np.inf) < DECIDED)

    @property
    def _run_length(self) -> int:
        """The longest free runs to train on."""
        response = self.discovery.response
        if given := self.options.free_run:
            return given
        if self.problem.driven:
            return max(min(10 * response + 10, len(self._samples) // 4, LONGEST_RUN), 2)
        return int(np.clip(2 * response, 5, max(self.problem.horizon // 2, 5)))

    def _follow(self, recipes: Iterable[Recipe]) -> list[NetworkFit]:
        numbered = [recipe._replace(number=k) for k, recipe in enumerate(recipes, self._recipes)]
        self._recipes += len(numbered)
        return self.fit_each(numbered, self._samples)

    def _best_of_pool(self, most: int | None = None) -> list[NetworkFit]:
        lists = (self.pool.shortlist(view, self.options, self.solved) for view in self.pool.by_view)
        return list(itertools.chain(*(own[:most] for own in lists)))

    def _contenders(self) -> list[NetworkFit]:
        fits = self._best_of_pool() + self._free_runs + self.found
        return [fit for fit in fits if self.options.free_run in (None, fit.trained.steps)]

    def _try_other_views(self, proposals: list[Recipe]) -> None:
        leaders, views = (
            [f.network for f in self.pool.ranked(self.view)[:2]],
            self.problem.views[1:],
        )
        again = [recipe.network for recipe in proposals[:5]]
        again += [self.discovery.structures.long_linear()] * bool(proposals)
        recipes = [Recipe(network, view, None) for view in views for network in leaders]
        self.pool.add(self._follow(recipes + [Recipe(n, view) for view in views for n in again]))

    def _grow(self, view: View) -> None:
        """Restart the best network from other weights, and enlarge it while that pays."""
        effort, most = self.options.effort, min(_MOST_WEIGHTS, self.rows / 3)
        if not self.solved:  # Many more stages of training lie ahead of it.
            most = min(most, (_GROWTH_WORK * effort / len(self._samples)) ** 0.5)
        for _ in range(3):
            best = next((fit for fit in self.pool.ranked(view) if fit.network.width), None)
            if best is None:
                return
            network, recipe = best.network, Recipe.of(best)
            wider = network.reshaped(width=round(1.7 * network.width))
            larger = [wider, *[self.discovery.structures.deeper(network)] * (not self.solved)]
            variants = [n for n in larger if len(network.weights) < len(n.weights) <= most]
            variants += [network] * round(effort)
            present = tuple(tap for tap in network.taps if tap.delay is None)
            if not network.discrete and len(network.delays) and present:
                # As in most delay equations, only the delayed values may act nonlinearly.
                delayed = tuple(tap for tap in network.taps if tap.delay is not None)
                variants += [
                    v.reshaped(taps=delayed, linear_taps=present) for v in (network, wider)
                ]
            fits = [
                best,
                *self.pool.add(self._follow(recipe._replace(network=v) for v in variants)),
            ]
            found = scores(fits)
            winner = fits[int(found.argmax())].network
            changed = winner.width > network.width or winner.taps != network.taps
            # Regression can always fit the noise in its readings a little better.
            worthwhile = 8 if best.trained.is_latent else 8 + 0.1 * self.rows
            if not changed or found.max() < found[0] + worthwhile:
                return

    def _train_on_free_runs(self) -> None:
        options, driven = self.options, self.problem.driven
        # Without inputs the errors are mostly fresh noise, which single steps weigh best.
        racing = self._best_of_pool(None if driven or options.free_run else 1)
        counts = [options.hidden_states] * 4 if options.hidden_states else _HIDDEN_STATES * driven
        counts = counts if self.rows < _FEW_ROWS else counts[:3]
        shapes = [] if self._imposed else map(self.discovery.structures.state_space, counts)
        racing += self._follow(Recipe(n, self.view) for n in shapes if options.admit(n))
        self._free_runs += race(racing, self._run_length, 1 + driven)

    def _restart(self, fits: list[NetworkFit], merits: Floats) -> None:
        """Train those with the greatest merits again, from other weights."""
        shapes: dict[object, Recipe] = {}
        for fit in (fits[i] for i in np.argsort(-merits, kind="stable")):
            if fit.network.width:
                shapes.setdefault((fit.network.taps, fit.view), Recipe.of(fit))
        self.options.report("restarting the best")
        recipes = list(shapes.values())[:4]
        if self.rows < _FEW_ROWS and self.plant:
            recipes += [recipe for recipe in recipes if len(recipe.network.weights) < SMALL]
        elif self.rows < _FEW_ROWS and self.problem.deterministic:
            recipes += [recipe._replace(latent=None, steps=1) for recipe in recipes]
        self.found += self._follow(recipes * round(2 * self.options.effort))
