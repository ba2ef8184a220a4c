"""Find the parameters of a user's equations, from rough first guesses."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tauflow.arrays import Floats
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.equations.equations import Equations
from tauflow.errors import FitError, TauflowError
from tauflow.fitting.member import Member
from tauflow.fitting.supplied.equation_parameters import EquationParameters
from tauflow.fitting.supplied.estimates import Estimates
from tauflow.fitting.supplied.finer_grid import halved, too_sparse
from tauflow.fitting.supplied.latent_start import (
    carried_over,
    check_length,
    first_latent,
    typical_steps,
    with_hidden_floor,
)
from tauflow.fitting.supplied.undisturbed import Undisturbed
from tauflow.training.latent import Latent
from tauflow.training.likelihood import Likelihood, Noise, Setting
from tauflow.training.posterior import Posterior
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling
from tauflow.training.washing import Wash

_SEARCHED = 1.6  # Delays are tried up to so many times their guess.
_SEARCH_ROWS, _FINAL_ROWS = 2000, 20_000  # At an effort of 1.
_MOST_SUBSTEPS = 64
_ROUNDS = 8  # Within which the fit must settle.
_HALVINGS = 2  # Of the grid, where samples are too sparse for a delay to read between them.
_CALMING = (0.1, 0.03, 0.01, 3e-3, 1e-3, 1e-4)  # Process over measurement noise.
_VAGUENESS = 100.0  # Of a hidden state at the end, in its spreads, so that it binds no parameter.


@dataclass(eq=False)
class EquationTraining:
    """``limits`` holds each parameter's least and greatest value: the same for a fixed one."""

    equations: Equations
    limits: Floats
    process_noise: bool
    dt: float
    seed: int
    effort: float
    best: Posterior | None = None

    @functools.cached_property
    def observation(self) -> Observation:
        return Observation.of(self.equations.system)

    @functools.cached_property
    def parameters(self) -> EquationParameters:
        return EquationParameters(self.equations, self.limits, self.dt)

    def train(self, samples: Samples) -> Member:
        """Search from several starts, each briefly, and follow the best of them to the end."""
        guess = self.parameters.guess
        setting, samples = self._first_setting(self._thinned(samples, _SEARCH_ROWS, 500))
        check_length(setting, samples)
        found = self._along_delays(setting, samples)
        leader = self._leader(found)
        rng = np.random.default_rng(self.seed)
        for _ in range(round(3 * self.effort)):
            jittered = guess * np.exp(0.5 * rng.standard_normal(len(guess)))
            start = np.clip(self.parameters.with_delays_of(leader, jittered), *self.limits)
            found.append(self._attempt(setting, start, samples))
        finalists = _ranked(self._continued(p.likelihood, 20) for p in _ranked(found)[:2])
        if not finalists:
            raise FitError(
                f"The rates are not finite on these data near {self.parameters.named(guess)}. "
                "Check the first guesses, the x(0) of hidden variables, and the range of every "
                "sqrt, log and power."
            )
        self.best = finalists[0]
        if not self.process_noise:
            # Noise can lead far from any good undisturbed run, so the guess gets another chance.
            washed = self._washed(setting, leader, samples)
            afresh = Latent.at(setting, leader, washed, Noise(setting.scale, setting.scale / 3))
            self.best = self._calmed([self.best.likelihood, afresh])
        return self._member()

    def _thinned(self, samples: Samples, rows: int, shortest: int) -> Samples:
        """Keep the rows that the effort allows, in stretches that dwarf the delays."""
        shortest += round(10 * self.parameters.longest_delay)
        return samples.thinned(round(rows * self.effort), shortest).as_states(self.observation)

    def _attempt(self, setting: Setting, start: Floats, samples: Samples) -> Posterior | None:
        try:
            washed = self._washed(setting, start, samples)
            latent = first_latent(setting, start, washed, self.observation)
        except TauflowError:  # This start has a kernel or a delay out of its range.
            return None
        return self.parameters.free(self.parameters.guess, latent).maximise(latent, 8, settle=8)

    def _along_delays(self, setting: Setting, samples: Samples) -> list[Posterior | None]:
        """Try the guess, and then each delay in turn across its bounds."""
        assert setting.bounds is not None
        found = [self._attempt(setting, self.parameters.guess, samples)]
        for place in np.flatnonzero(self.parameters.is_delay & self.parameters.movable):
            leader, (low, high) = self._leader(found), setting.bounds[:, place]
            for delay in np.linspace(low, high, 2 * round(10 * self.effort**0.5) + 1)[1::2]:
                start = np.where(np.arange(len(leader)) == place, delay, leader)
                found.append(self._attempt(setting, start, samples))
        return found

    def _leader(self, found: list[Posterior | None]) -> Floats:
        """Return the first guess, with the delays of the best attempt."""
        guess = self.parameters.guess
        best = next((posterior.likelihood.parameters for posterior in _ranked(found)), guess)
        return self.parameters.with_delays_of(best, guess)

    def finish(self, samples: Samples) -> Member:
        """Go on with all the samples, until neither more iterations nor finer steps matter."""
        assert self.best is not None
        old, samples = self.best.likelihood, self._thinned(samples, _FINAL_ROWS, 2000)
        # The first start is nearer the answer, and the second is less easily trapped.
        washed = self._washed(old.setting, old.parameters, samples)
        starts: list[Likelihood] = [
            carried_over(old, samples, self.observation),
            first_latent(old.setting, old.parameters, washed, self.observation),
        ]
        if self.process_noise:
            found = _ranked(self._continued(start, 30) for start in starts)
            self.best = self._settled(found[0].likelihood if found else starts[0])
        else:
            self.best = self._settled(self._calmed(starts[:1]).likelihood)
        member = self._member()
        for _ in range(_HALVINGS):
            latent = self.best.likelihood
            assert isinstance(latent, Latent)
            if not too_sparse(latent):
                break
            self.best = self._settled(halved(latent))
        return replace(
            member, network=self.equations.with_parameters(self.best.likelihood.parameters)
        )

    def _settled(self, current: Likelihood) -> Posterior:
        """Train and refine the steps, until no parameter would move by much of its error."""
        for _ in range(round(_ROUNDS * max(self.effort, 1))):
            before = current.parameters
            posterior = self._continued(self._recentred(current), 40, polish=True)
            if posterior is None:
                break
            current = posterior.likelihood
            slight = np.maximum(0.2 * posterior.errors, 1e-6 * np.abs(before))
            loose = np.isinf(list(self._estimates(posterior).errors.values()))
            slight[self.parameters.neural | loose] = np.inf
            if (finer := self._refined(posterior, slight)) is not None:
                current = finer
                continue
            # Standing still is not enough, since the optimiser may be stuck.
            remaining = self.parameters.free(current.parameters, current).remaining(current)
            change = np.maximum(np.abs(current.parameters - before) / 2, np.abs(remaining) / 5)
            if (change <= slight).all():
                return posterior
        raise FitError(
            f"The fit did not settle: it was last at {self.parameters.named(current.parameters)}. "
            "Give better first guesses or bounds, fix some parameters, or raise effort."
        )

    def estimates(self) -> Estimates:
        assert self.best is not None
        return self._estimates(self.best)

    def _estimates(self, posterior: Posterior) -> Estimates:
        likelihood = posterior.likelihood
        free = self.parameters.free(likelihood.parameters, likelihood)
        curvature = self._unbound(likelihood).quadratic().curvature
        return Estimates.of(self.equations.parameter_names, posterior, curvature, free, self.limits)

    def _unbound(self, old: Likelihood) -> Latent:
        """Loosen the hidden states' prior until it cannot stand in for the data."""
        hidden, spreads = self.observation.hidden, _spreads(old.samples)
        process, scale = old.noise.process.copy(), spreads.copy()
        process[hidden] = np.maximum(process, spreads / 100)[hidden]
        scale[hidden] *= 1000
        setting, noise = replace(old.setting, scale=scale), replace(old.noise, process=process)
        return Latent.at(setting, old.parameters, old.samples, noise)

    @functools.cached_property
    def _rest(self) -> Floats:
        history = self.equations.default_history
        return np.array([history.get(name, np.nan) for name in self.equations.variables])

    def _washed(self, setting: Setting, parameters: Floats, samples: Samples) -> Samples:
        # Without an x(0), a hidden variable is taken to be like the measured ones.
        typical = np.abs(samples.states[:, self.observation.visible]).mean()
        rest = np.where(np.isnan(self._rest), typical, self._rest)
        wash = Wash(setting.stepper(parameters).system, setting.scheme, self.observation.hidden)
        return wash.states(setting.weights(parameters), samples, rest)

    def _first_setting(self, samples: Samples) -> tuple[Setting, Samples]:
        """Take steps that are fine enough at the first guess, with a margin for faster rates."""
        system, weights = replace(self.equations.system, observed=None), self.equations.weights
        for substeps in (1, 2, 4, 8, 16):
            setting = Setting(system, Scheme(self.dt, substeps=substeps), np.ones(system.states))
            check_length(setting, samples)
            washed = self._washed(setting, weights, samples)
            finer = Stepper(system, replace(setting.scheme, substeps=2 * substeps), 1)
            starts = np.flatnonzero(samples.scored(max(finer.depth, setting.reach))) - 1
            runs = [
                s.run(weights, washed.series, starts)[0] for s in (setting.stepper(weights), finer)
            ]
            with np.errstate(all="ignore"):
                close = 0.01 * typical_steps(washed) >= np.abs(runs[0] - runs[1]).T
            if close.mean() > 0.9:
                break
        setting = replace(setting, scale=_spreads(washed))
        guess = self.parameters.guess
        room = np.maximum((_SEARCHED - 1) * guess, 3 * self.dt)
        return self.parameters.bounded(setting, guess, room, samples, widest=True), washed

    def _recentred(self, old: Likelihood) -> Latent:
        """Narrow the delays' bounds to where they now are, and measure the spreads again."""
        assert isinstance(old, Latent)
        room = np.maximum(0.1 * old.parameters, self.dt)
        scale = _spreads(old.samples)
        scale[self.observation.hidden] *= _VAGUENESS
        setting = self.parameters.bounded(
            replace(old.setting, scale=scale), old.parameters, room, old.samples
        )
        noise = with_hidden_floor(old.noise, _spreads(old.samples), self.observation.hidden)
        return old.at(setting, old.parameters, old.samples, noise)

    def _refined(self, posterior: Posterior, slight: Floats) -> Latent | None:
        """Halve the steps, if that would move a parameter by more than ``slight``."""
        old = posterior.likelihood
        assert isinstance(old, Latent)
        scheme = replace(old.setting.scheme, substeps=2 * old.setting.scheme.substeps)
        finer = old.at(replace(old.setting, scheme=scheme), old.parameters, old.samples, old.noise)
        with np.errstate(all="ignore"):
            pull = finer.quadratic().gradient - old.quadratic().gradient
        shift = posterior.root @ (posterior.root.T @ pull)
        if (np.abs(shift) <= slight).all():
            return None
        if scheme.substeps > _MOST_SUBSTEPS:
            raise FitError(
                f"At {self.parameters.named(old.parameters)}, the answer still depends on the "
                f"steps with {_MOST_SUBSTEPS} for each sample. The equations are too stiff or too "
                "abrupt: bound the fast rates, or smooth the switches."
            )
        return finer

    def _continued(
        self, start: Likelihood, iterations: int, polish: bool = False
    ) -> Posterior | None:
        free = replace(self.parameters.free(start.parameters, start), polish=polish)
        return free.maximise(start, iterations, gain=0.1 if polish else 1.0)

    def _calmed(self, starts: list[Likelihood]) -> Posterior:
        """Take the process noise away by stages, so that the trajectory can follow."""

        def calmer(old: Likelihood, ratio: float) -> Posterior | None:
            noise = Undisturbed.tied(old.noise, _spreads(old.samples), self.observation, ratio)
            start = Undisturbed.at(old.setting, old.parameters, old.samples, noise)
            return self._continued(start, 15, polish=True)

        for ratio in _CALMING:
            if not (found := _ranked(calmer(start, ratio) for start in starts)):
                raise FitError(
                    f"No undisturbed run fits near {self.parameters.named(starts[0].parameters)}. "
                    "Leave process_noise at its default."
                )
            starts = [posterior.likelihood for posterior in found]
        return found[0]

    def _member(self) -> Member:
        assert self.best is not None
        likelihood = self.best.likelihood
        equations = self.equations.with_parameters(likelihood.parameters)
        columns = len(self.observation.channels) + equations.system.inputs
        member = Member.of(equations, self.best, Scaling.identity(columns), self.seed)
        measurement = likelihood.noise.measurement.copy()
        measurement[self.observation.hidden] = 0.0
        noise = replace(likelihood.noise, measurement=measurement)
        return replace(member, scale=_spreads(likelihood.samples), noise=noise)


def _spreads(samples: Samples) -> Floats:
    states = samples.states
    spreads = np.maximum(states.std(axis=0), 1e-3 * np.abs(states).mean(axis=0))
    return np.where(spreads > 0, spreads, spreads.max())


def _ranked(posteriors: Iterable[Posterior | None]) -> list[Posterior]:
    return sorted(filter(None, posteriors), key=lambda posterior: posterior.likelihood.value)
