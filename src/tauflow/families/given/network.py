"""Train a network that the user gives, on standardised signals and in the data's own time."""

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.system import weight_units
from tauflow.errors import FitError, TauflowError
from tauflow.families.family import Family
from tauflow.families.problem import Problem
from tauflow.forecasters.forecaster import Forecaster
from tauflow.training.latent_start import check_length
from tauflow.training.likelihood import Likelihood, Setting
from tauflow.training.parameters import Parameters
from tauflow.training.posterior import Prior
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling, View
from tauflow.training.trainer import Trained, regression

MAX_FITTED_WEIGHTS = 3000
_JACOBIAN_ENTRIES = 30_000_000  # Limits the rows that a large network is trained on.
_RUNS = (6, 20, 40)  # The lengths of the free runs, in turn.
_LEAST_LEAK = 0.01  # For each sample, so that hidden units forget where their wash-in began.
_SEARCH_ROWS, _LATENT_ROWS, _WASHED_ROWS = 4000, 40_000, 10_000  # At an effort of 1.
_ITERATIONS = 40
_SETTLE = 10  # Iterations before the prior first adapts.


class GivenNetwork(Family):
    """Learns the weights. The delays stay as they were given.

    If every state is measured, it ends on a latent trajectory, and otherwise on washed-in runs.
    """

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.network = network = self.options.model
        self.seen, self.scheme = Observation.of(network.system), Scheme(problem.layout.dt)
        if len(network.weights) > MAX_FITTED_WEIGHTS:
            raise TauflowError(
                f"The network has {len(network.weights)} weights, and fit takes at most "
                f"{MAX_FITTED_WEIGHTS}. Make it smaller, or train it with "
                "minimize(WindowCost(...), method='bfgs')."
            )
        if not len(self.seen.visible) and not network.system.inputs:
            raise TauflowError(
                f"This {type(network).__name__} has no inputs and no measured state, so no history "
                "can reach it. Give it an input, such as the signal's past, or use a TDNN."
            )
        scaling, units = problem.prepared.scaling, weight_units(network)
        self.view = View(Scaling.identity(len(scaling.centre)) if units.of_data else scaling)
        self._setting = Setting(network.system, self.scheme, np.ones(network.system.states))
        self._training = self._standardised(problem.split.training, _SEARCH_ROWS)
        check_length(self._setting, self._training)
        self._iterations = round(_ITERATIONS * self.options.effort**0.5)

        rates, bounds = np.zeros(len(network.weights), dtype=bool), None
        rates[units.rates] = not network.system.discrete
        if rates[units.leaks].any():
            bounds = np.outer([-1, 1], np.full(len(rates), np.inf))
            bounds[0, units.leaks] = _LEAST_LEAK / self.scheme.dt
        self._rates = np.where(rates, self._training.typical_steps().mean() / self.scheme.dt, 1.0)
        self._sizes = np.maximum(np.abs(network.weights), 1.0) if units.of_data else 1.0
        prior = Prior(0.0 * rates, rates.astype(int), np.full(2, 2.0), np.ones(2, dtype=bool))
        self.parameters = Parameters(prior, bounds, self._rates * self._sizes)

    def propose(self) -> list[Floats]:
        """Start from the network's own weights, and from some near them."""
        weights, rng = self.network.weights, np.random.default_rng(self.options.seed)

        def misfit(guess: Floats) -> float:
            start = self._start(guess, self._training, 1)
            return float(np.nan_to_num(start.value, nan=np.inf)) if start else np.inf

        # Random weights assume rates of about 1, but those of an earlier fit are right as they are.
        first = min(weights * self._rates, weights, key=misfit)
        shape = round(2 * self.options.effort), len(weights)
        return [first, *rng.normal(weights, 0.3 * self._sizes, shape) * self._rates]

    def fit(self, proposal: Floats, samples: Samples) -> Trained | None:
        samples, lengths = self._standardised(samples, _SEARCH_ROWS), [1]
        if not self.seen.whole:
            # With no state taken from the data, single steps already make up one long free run.
            longest = max((int(samples.position.max()) - self._setting.reach) // 6, 1)
            runs = _RUNS if len(self.seen.visible) else (1, 1)
            lengths = [min(steps, longest) for steps in runs]
        start = self._start(proposal, samples, lengths[0])
        fit = Trained.of(self.network, self.parameters, start, self._iterations, _SETTLE)
        for steps in lengths[1:]:
            fit = fit and fit.over_runs(steps, self._iterations)
        return fit.latent(self._iterations) if fit and self.seen.whole else fit

    def shortlist(self) -> list[Trained]:
        return [self._best(self.found)]

    def resumed(self) -> Trained | None:
        """Take the weights as an earlier fit, in place of a search."""
        return self.fit(self.network.weights, self.problem.prepared.samples)

    def refit(self, fit: Trained, samples: Samples) -> Trained:
        samples = self._standardised(samples, _LATENT_ROWS if fit.is_latent else _WASHED_ROWS)
        final = fit.on(samples, 3 * self._iterations // 2)
        return self._best([final, *final.refinements(self._iterations)] if final else [])

    def forecaster(self, fit: Trained) -> Forecaster:
        return self.problem.forecaster(fit, self.view)

    def _start(self, weights: Floats, samples: Samples, steps: int) -> Likelihood | None:
        return regression(self.network, self.parameters, weights, samples, self.scheme, steps)

    def _standardised(self, samples: Samples, rows: int) -> Samples:
        system = self.network.system
        affordable = _JACOBIAN_ENTRIES // (system.states * system.weights)
        rows = min(round(rows * self.options.effort**0.5), affordable)
        return self.view.of(samples.thinned(rows, 500 + 10 * self._setting.reach))

    def _best(self, fits: list[Trained]) -> Trained:
        if not fits:
            raise FitError(
                f"Training the {type(self.network).__name__} ran away. Give it smaller weights, "
                "or another seed."
            )
        return max(fits, key=lambda fit: fit.posterior.evidence)
