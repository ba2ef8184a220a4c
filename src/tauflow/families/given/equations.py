"""Find the parameters of a user's equations, from rough first guesses."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.views import through
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.errors import FitError, TauflowError
from tauflow.families.family import Family, Merits
from tauflow.families.given.equation_parameters import EquationParameters
from tauflow.families.given.estimates import Estimates
from tauflow.families.problem import Problem
from tauflow.forecasters.forecaster import Forecaster
from tauflow.forecasters.network import NetworkForecaster
from tauflow.training.finer_grid import halved, too_sparse
from tauflow.training.latent import Latent, Undisturbed
from tauflow.training.latent_start import carried_over, check_length, first_latent
from tauflow.training.likelihood import Likelihood, Noise, Setting
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling, View
from tauflow.training.trainer import Trained
from tauflow.training.washing import Wash

_SEARCHED = 1.6  # Delays are tried up to so many times their guess.
_SEARCH_ROWS, _FINAL_ROWS = 2000, 20_000  # At an effort of 1.
_MOST_SUBSTEPS = 64
_ROUNDS = 8  # Within which the fit must settle.
_HALVINGS = 2  # Of the grid, where samples are too sparse for a delay to read between them.
_CALMING = (0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4)  # Process over measurement noise.
_VAGUENESS = 100.0  # Of a hidden state at the end, in its spreads, so that it binds no parameter.


class EquationsFit(NamedTuple):
    """Only a finished fit has ``estimates``."""

    trained: Trained
    estimates: Estimates | None = None


class GivenEquations(Family):
    """Searches from several starts, each briefly, and follows the best of them to the end."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        options, dt = self.options, problem.layout.dt
        self.parameters = EquationParameters(options.model, options.bounds, options.fixed, dt)
        self.equations, self.guess = self.parameters.equations, self.parameters.guess
        self.seen = Observation.of(self.equations.system)
        training = self._thinned(problem.split.training, _SEARCH_ROWS, 500)
        self._setting, self._training = self._first_setting(training)
        check_length(self._setting, self._training)

    def propose(self) -> list[Floats]:
        """Shake the guess, but keep the best delays so far."""
        shape = round(3 * self.options.effort), len(self.guess)
        factors = np.exp(0.5 * np.random.default_rng(self.options.seed).standard_normal(shape))
        starts = self.parameters.with_delays_of(self._leader, self.guess * factors)
        return list(np.clip(starts, *self.parameters.limits))

    def fit(self, proposal: Floats, samples: Samples) -> Trained | None:
        try:
            washed = self._washed(self._setting, proposal, samples)
            start = first_latent(self._setting, proposal, washed, self.seen)
        except TauflowError:  # This start has a kernel or a delay out of its range.
            return None
        return Trained.of(self.equations, self.parameters.around(self.guess, start), start, 8, 8)

    def search(self, merits: Merits) -> None:
        setting, samples, parameters = self._setting, self._training, self.parameters
        self.found = self.fit_each([self.guess], samples)
        assert setting.bounds is not None
        for place in np.flatnonzero(parameters.is_delay & parameters.movable):
            (low, high), tries = setting.bounds[:, place], round(10 * self.options.effort**0.5)
            delays = np.linspace(low, high, 2 * tries + 1)[1::2, None]
            starts = np.where(np.arange(len(self.guess)) == place, delays, self._leader)
            self.found += self.fit_each(starts, samples)
        leader = self._leader
        self.found += self.fit_each(self.propose(), samples)
        self.found = _ranked(self._continued(f.likelihood, 20) for f in _ranked(self.found)[:2])
        if not self.found:
            raise FitError(
                f"The rates are not finite on these data near {parameters.named(self.guess)}. "
                "Check the first guesses, the x(0) of hidden variables, and the range of every "
                "sqrt, log and power."
            )
        if not self.options.process_noise:
            # Noise can lead far from any good undisturbed run, so the guess gets another chance.
            washed = self._washed(setting, leader, samples)
            afresh = Latent.at(setting, leader, washed, Noise(setting.scale, setting.scale / 3))
            self.found = [self._calmed([self.found[0].likelihood, afresh])]

    def shortlist(self) -> list[EquationsFit]:
        return [EquationsFit(self.found[0])]

    def resumed(self) -> EquationsFit | None:
        """Take the guess as an earlier fit, in place of a search."""
        return EquationsFit(fit) if (fit := self.fit(self.guess, self._training)) else None

    def refit(self, fit: EquationsFit, samples: Samples) -> EquationsFit:
        """Go on until neither more iterations nor finer steps matter."""
        old, samples = fit.trained.likelihood, self._thinned(samples, _FINAL_ROWS, 2000)
        start: Likelihood = carried_over(old, old.setting, samples, self.seen.hidden)
        if self.options.process_noise:
            # That start is nearer the answer, and this one is less easily trapped.
            washed = self._washed(old.setting, old.parameters, samples)
            afresh = first_latent(old.setting, old.parameters, washed, self.seen)
            found = _ranked(self._continued(each, 30) for each in (start, afresh))
            start = found[0].likelihood if found else start
        else:
            start = self._calmed([start]).likelihood
        on_grid = finest = self._settled(start)
        for _ in range(_HALVINGS):
            assert isinstance(finest.likelihood, Latent)
            if not too_sparse(finest.likelihood):
                break
            finest = self._settled(halved(finest.likelihood))
        return EquationsFit(replace(on_grid, network=finest.network), self._estimates(finest))

    def forecaster(self, fit: EquationsFit) -> Forecaster:
        view = View(Scaling.identity(len(self.problem.prepared.scaling.centre)))
        dynamics, samples = self.problem.dynamics(fit.trained, view), fit.trained.likelihood.samples
        return through(view, NetworkForecaster(replace(dynamics, scale=_spreads(samples))))

    @property
    def _leader(self) -> Floats:
        """The first guess, with the delays of the best attempt."""
        best = next((fit.likelihood.parameters for fit in _ranked(self.found)), self.guess)
        return self.parameters.with_delays_of(best, self.guess)

    def _thinned(self, samples: Samples, rows: int, shortest: int) -> Samples:
        """Keep the rows that the effort allows, in stretches that dwarf the delays."""
        shortest += round(10 * self.parameters.longest_delay)
        return samples.thinned(round(rows * self.options.effort), shortest).as_states(self.seen)

    def _washed(self, setting: Setting, parameters: Floats, samples: Samples) -> Samples:
        # Without an x(0), a hidden variable is taken to be like the measured ones.
        typical, given = np.abs(samples.states[:, self.seen.visible]).mean(), self.equations
        rest = np.array([given.default_history.get(name, typical) for name in given.variables])
        wash = Wash(setting.stepper(parameters).system, setting.scheme, self.seen.hidden)
        return wash.states(setting.weights(parameters), samples, rest)

    def _first_setting(self, samples: Samples) -> tuple[Setting, Samples]:
        """Take steps that are fine enough at the first guess, with a margin for faster rates."""
        system, weights = replace(self.equations.system, observed=None), self.equations.weights
        dt = self.parameters.dt
        for substeps in (1, 2, 4, 8, 16):
            setting = Setting(system, Scheme(dt, substeps=substeps), np.ones(system.states))
            check_length(setting, samples)
            washed = self._washed(setting, weights, samples)
            finer = Stepper(system, Scheme(dt, substeps=2 * substeps), 1)
            starts = np.flatnonzero(samples.scored(max(finer.depth, setting.reach))) - 1
            coarse = setting.stepper(weights)
            runs = [stepper.run(weights, washed.series, starts)[0] for stepper in (coarse, finer)]
            with np.errstate(all="ignore"):
                close = 0.01 * washed.typical_steps() >= np.abs(runs[0] - runs[1]).T
            if close.mean() > 0.9:
                break
        setting = replace(setting, scale=_spreads(washed))
        room = np.maximum((_SEARCHED - 1) * self.guess, 3 * dt)
        return self.parameters.bounded(setting, self.guess, room, samples, widest=True), washed

    def _continued(
        self, start: Likelihood, iterations: int, polish: bool = False
    ) -> Trained | None:
        parameters = replace(self.parameters.around(start.parameters, start), polish=polish)
        return Trained.of(self.equations, parameters, start, iterations)

    def _calmed(self, starts: list[Likelihood]) -> Trained:
        """Take the process noise away by stages, so that the trajectory can follow."""

        def calmer(old: Likelihood, ratio: float) -> Trained | None:
            # Hidden states get the others' noise, for their spread.
            spreads, hidden = _spreads(old.samples), self.seen.hidden
            measurement = old.noise.measurement.copy()
            level = (measurement / spreads)[self.seen.visible].mean()
            measurement[hidden] = level * spreads[hidden]
            noise = Noise(ratio * measurement, measurement).with_hidden_floor(spreads, hidden)
            start = Undisturbed.at(old.setting, old.parameters, old.samples, noise)
            return self._continued(start, 15, polish=True)

        for ratio in _CALMING:
            if not (found := _ranked(calmer(start, ratio) for start in starts)):
                raise FitError(
                    f"No undisturbed run fits near {self.parameters.named(starts[0].parameters)}. "
                    "Leave process_noise at its default."
                )
            starts = [fit.likelihood for fit in found]
        return found[0]

    def _settled(self, current: Likelihood) -> Trained:
        """Train and refine the steps, until no parameter would move by much of its error."""
        for _ in range(round(_ROUNDS * max(self.options.effort, 1))):
            before = current.parameters
            if (fit := self._continued(self._recentred(current), 40, polish=True)) is None:
                break
            current = fit.likelihood
            slight = np.maximum(0.2 * fit.posterior.errors, 1e-6 * np.abs(before))
            loose = np.isinf(list(self._estimates(fit).errors.values()))
            slight[self.parameters.neural | loose] = np.inf
            if (finer := self._refined(fit, slight)) is not None:
                current = finer
                continue
            # Standing still is not enough, since the optimiser may be stuck.
            remaining = self.parameters.around(current.parameters, current).remaining(current)
            change = np.maximum(np.abs(current.parameters - before) / 2, np.abs(remaining) / 5)
            if (change <= slight).all():
                return fit
        raise FitError(
            f"The fit did not settle: it was last at {self.parameters.named(current.parameters)}. "
            "Give better first guesses or bounds, fix some parameters, or raise effort."
        )

    def _recentred(self, old: Likelihood) -> Latent:
        """Narrow the delays' bounds to where they now are, and measure the spreads again."""
        assert isinstance(old, Latent)
        room, scale = np.maximum(0.1 * old.parameters, self.parameters.dt), _spreads(old.samples)
        noise = old.noise.with_hidden_floor(scale, self.seen.hidden)
        scale[self.seen.hidden] *= _VAGUENESS
        setting = replace(old.setting, scale=scale)
        setting = self.parameters.bounded(setting, old.parameters, room, old.samples)
        return old.at(setting, old.parameters, old.samples, noise)

    def _refined(self, fit: Trained, slight: Floats) -> Latent | None:
        """Halve the steps, if that would move a parameter by more than ``slight``."""
        old, root = fit.likelihood, fit.posterior.root
        assert isinstance(old, Latent)
        scheme = replace(old.setting.scheme, substeps=2 * old.setting.scheme.substeps)
        finer = old.at(replace(old.setting, scheme=scheme), old.parameters, old.samples, old.noise)
        with np.errstate(all="ignore"):
            pull = finer.quadratic().gradient - old.quadratic().gradient
        if (np.abs(root @ (root.T @ pull)) <= slight).all():
            return None
        if scheme.substeps > _MOST_SUBSTEPS:
            raise FitError(
                f"At {self.parameters.named(old.parameters)}, the answer still depends on the "
                f"steps with {_MOST_SUBSTEPS} for each sample. The equations are too stiff or too "
                "abrupt: bound the fast rates, or smooth the switches."
            )
        return finer

    def _estimates(self, fit: Trained) -> Estimates:
        """Loosen the hidden states' prior first, so that it cannot stand in for the data."""
        old, hidden = fit.likelihood, self.seen.hidden
        process, scale = old.noise.process.copy(), _spreads(old.samples)
        process[hidden] = np.maximum(process, scale / 100)[hidden]
        scale[hidden] *= 1000
        setting, noise = replace(old.setting, scale=scale), replace(old.noise, process=process)
        curvature = Latent.at(setting, old.parameters, old.samples, noise).quadratic().curvature
        names, limits = self.equations.parameter_names, self.parameters.limits
        parameters = self.parameters.around(old.parameters, old)
        found = Estimates.of(names, fit.posterior, curvature, parameters, limits)
        return replace(found, process_noise=bool(self.options.process_noise))


def _spreads(samples: Samples) -> Floats:
    states = samples.states
    spreads = np.maximum(states.std(axis=0), 1e-3 * np.abs(states).mean(axis=0))
    return np.where(spreads > 0, spreads, spreads.max())


def _ranked(fits: Iterable[Trained | None]) -> list[Trained]:
    return sorted(filter(None, fits), key=lambda fit: fit.likelihood.value)
