"""Find the parameters of a user's equations, from rough first guesses."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from tauflow.arrays import Bools, Floats
from tauflow.engine.observation import Observation
from tauflow.engine.program import Scheme
from tauflow.engine.stepper import Stepper
from tauflow.equations.equations import Equations
from tauflow.errors import FitError, TauflowError
from tauflow.fitting.hidden_states import washed_in
from tauflow.fitting.member import Member
from tauflow.fitting.supplied.estimates import Estimates, is_neural
from tauflow.fitting.supplied.finer_grid import halved, too_sparse
from tauflow.fitting.supplied.freedom import Freedom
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
from tauflow.training.posterior import Posterior, Prior
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

_PRIOR_SPREAD = 10.0  # In units of a parameter's own size: it only stops aimless drift.
_SEARCHED = 1.6  # Delays are tried up to so many times their guess.
_SEARCH_ROWS = 2000
_MOST_SUBSTEPS = 64
_ROUNDS = 8
_HALVINGS = 2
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
    def _guess(self) -> Floats:
        return np.array(list(self.equations.parameters.values()))

    @functools.cached_property
    def _movable(self) -> Bools:
        return self.limits[0] < self.limits[1]

    @functools.cached_property
    def _timing(self) -> Bools:
        return np.arange(len(self._guess)) >= len(self.equations.weights)

    @functools.cached_property
    def _neural(self) -> Bools:
        return np.array([is_neural(name) for name in self.equations.parameter_names])

    def train(self, samples: Samples) -> Member:
        """Search from several starts, each briefly, and follow the best of them to the end."""
        samples = samples.thinned(round(_SEARCH_ROWS * self.effort), 500 + self._longest_delay())
        samples = samples.as_states(self.observation)
        room = np.maximum((_SEARCHED - 1) * self._guess, 3 * self.dt)
        setting, samples = self._first_setting(samples, room)
        check_length(setting, samples)

        def attempt(start: Floats) -> Posterior | None:
            try:
                washed = self._washed(setting, start, samples)
                latent = first_latent(setting, start, washed, self.observation)
            except TauflowError:  # This start has a kernel or a delay out of its range.
                return None
            return self._freedom(self._guess, latent).maximise(latent, 8, settle=8)

        found = [attempt(self._guess)]
        assert setting.bounds is not None
        for place in np.flatnonzero(self._timing & self._movable):
            leader = next((p.likelihood.parameters for p in _ranked(found)), self._guess)
            start = np.where(self._timing, leader, self._guess)
            low, high = setting.bounds[:, place]
            edges = np.linspace(low, high, 2 * round(10 * self.effort**0.5) + 1)
            found += [
                attempt(np.where(np.arange(len(start)) == place, v, start)) for v in edges[1::2]
            ]
        rng = np.random.default_rng(self.seed)
        leader = next((p.likelihood.parameters for p in _ranked(found)), self._guess)
        for _ in range(round(3 * self.effort)):
            jittered = self._guess * np.exp(0.5 * rng.standard_normal(len(leader)))
            found.append(attempt(np.clip(np.where(self._timing, leader, jittered), *self.limits)))
        finalists = _ranked(self._continued(p.likelihood, 20) for p in _ranked(found)[:2])
        if not finalists:
            raise FitError(
                f"The rates are not finite on these data near {self._named(self._guess)}. "
                "Check the first guesses, the x(0) of hidden variables, and the range of every "
                "sqrt, log and power."
            )
        self.best = finalists[0]
        if not self.process_noise:
            # Noise can lead far from any good undisturbed run, so the guess gets another chance.
            start = np.where(self._timing, leader, self._guess)
            washed = self._washed(setting, start, samples)
            afresh = Latent.at(setting, start, washed, Noise(setting.scale, setting.scale / 3))
            self.best = self._calmed([self.best.likelihood, afresh])
        return self._member()

    def finish(self, samples: Samples) -> Member:
        """Go on with all the samples, until neither more iterations nor finer steps matter."""
        assert self.best is not None
        samples = samples.thinned(round(20_000 * self.effort), 2000 + self._longest_delay())
        old, samples = self.best.likelihood, samples.as_states(self.observation)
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
        for _ in range(round(_ROUNDS * max(self.effort, 1))):
            before = current.parameters
            posterior = self._continued(self._recentred(current), 40, True)
            if posterior is None:
                break
            current = posterior.likelihood
            slight = np.maximum(0.2 * posterior.errors, 1e-6 * np.abs(before))
            loose = np.isinf(list(self._estimates(posterior).errors.values()))
            slight[self._neural | loose] = np.inf
            if (finer := self._refined(posterior, slight)) is not None:
                current = finer
                continue
            # Standing still is not enough, since the optimiser may be stuck.
            remaining = self._freedom(current.parameters, current).remaining(current)
            change = np.maximum(np.abs(current.parameters - before) / 2, np.abs(remaining) / 5)
            if (change <= slight).all():
                return posterior
        raise FitError(
            f"The fit did not settle: it was last at {self._named(current.parameters)}. Give "
            "better first guesses or bounds, fix some parameters, or raise effort."
        )

    def estimates(self) -> Estimates:
        assert self.best is not None
        return self._estimates(self.best)

    def _estimates(self, posterior: Posterior) -> Estimates:
        likelihood = posterior.likelihood
        freedom = self._freedom(likelihood.parameters, likelihood)
        curvature = self._unbound(likelihood).quadratic().curvature
        return Estimates.of(
            self.equations.parameter_names, posterior, curvature, freedom, self.limits
        )

    def _unbound(self, old: Likelihood) -> Latent:
        """Loosen the hidden states' prior until it cannot stand in for the data."""
        hidden, spreads = self.observation.hidden, _spreads(old.samples)
        process, scale = old.noise.process.copy(), spreads.copy()
        process[hidden] = np.maximum(process, spreads / 100)[hidden]
        scale[hidden] *= 1000
        setting, noise = replace(old.setting, scale=scale), replace(old.noise, process=process)
        return Latent.at(setting, old.parameters, old.samples, noise)

    def _named(self, parameters: Floats) -> str:
        pairs = zip(self.equations.parameter_names, parameters, strict=True)
        return ", ".join(f"{name} = {value:.4g}" for name, value in pairs if not is_neural(name))

    def _longest_delay(self) -> int:
        return round(10 * self._guess[self._timing].max(initial=0) / self.dt)

    @functools.cached_property
    def _rest(self) -> Floats:
        history = self.equations.default_history
        return np.array([history.get(name, np.nan) for name in self.equations.variables])

    def _washed(self, setting: Setting, parameters: Floats, samples: Samples) -> Samples:
        # Without an x(0), a hidden variable is taken to be like the measured ones.
        typical = np.abs(samples.states[:, self.observation.visible]).mean()
        rest = np.where(np.isnan(self._rest), typical, self._rest)
        stepper, weights = setting.stepper(parameters), setting.weights(parameters)
        return washed_in(stepper, weights, samples, self.observation.hidden, rest)

    def _first_setting(self, samples: Samples, room: Floats) -> tuple[Setting, Samples]:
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
        return self._bounded(setting, self._guess, room, samples, widest=True), washed

    def _bounded(
        self, setting: Setting, centre: Floats, room: Floats, samples: Samples, widest: bool = False
    ) -> Setting:
        """Keep the delays near ``centre``, since the longest of them costs samples."""
        near = np.array([centre**2 / (centre + room + 1e-300), centre + room])
        if widest:  # Bounds from the user say where to look.
            near[0] = 0.0  # Shorter delays cost nothing.
            near = np.where(np.isfinite(self.limits[1]), self.limits, near)
        longest = np.maximum(centre, self.dt * samples.position.max() / 3)
        near = np.clip(np.minimum(near, longest), *self.limits)
        for _ in range(20):
            bounded = replace(setting, bounds=np.where(self._timing, near, self.limits))
            try:
                if bounded.reach >= setting.stepper(centre).depth:
                    break
            except TauflowError:  # At the far corner a kernel is too wide for its mean.
                pass
            near[1] = (near[1] + centre) / 2
        return bounded

    def _recentred(self, old: Likelihood) -> Latent:
        assert isinstance(old, Latent)
        room = np.maximum(0.1 * old.parameters, self.dt)
        scale = _spreads(old.samples)
        scale[self.observation.hidden] *= _VAGUENESS
        setting = self._bounded(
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
                f"At {self._named(old.parameters)}, the answer still depends on the steps with "
                f"{_MOST_SUBSTEPS} for each sample. The equations are too stiff or too abrupt: "
                "bound the fast rates, or smooth the switches."
            )
        return finer

    def _freedom(self, centre: Floats, likelihood: Likelihood) -> Freedom:
        units = np.maximum(np.abs(self._guess), np.abs(centre))
        if (unsized := self._guess == 0).any():
            # A guess of zero has no size, so its unit is what would change a step wholly.
            assert isinstance(likelihood, Latent)
            steps = typical_steps(likelihood.samples) + likelihood.noise.process
            with np.errstate(all="ignore"):
                effects = likelihood.by_parameter / steps[:, None, None]
                sizes = (effects**2).mean(axis=2).sum(axis=0) ** -0.5
            units = np.where(
                unsized, np.maximum(units, np.where(np.isfinite(sizes), sizes, 1)), units
            )
        units = np.where(self._timing, np.maximum(units, self.dt), np.where(self._neural, 1, units))
        free, mean = np.flatnonzero(self._movable), np.where(self._neural, 0, centre / units)
        groups = self._neural[free].astype(int)
        prior = Prior(mean[free], groups, np.array([_PRIOR_SPREAD, 2.0]), np.zeros(2, dtype=bool))
        return Freedom(free, units[free], prior)

    def _continued(
        self, start: Likelihood, iterations: int, polish: bool = False
    ) -> Posterior | None:
        freedom = replace(self._freedom(start.parameters, start), polish=polish)
        return freedom.maximise(start, iterations, gain=0.1 if polish else 1.0)

    def _calmed(self, starts: list[Likelihood]) -> Posterior:
        """Take the process noise away by stages, so that the trajectory can follow."""

        def calmer(old: Likelihood, ratio: float) -> Posterior | None:
            noise = Undisturbed.tied(old.noise, _spreads(old.samples), self.observation, ratio)
            start = Undisturbed.at(old.setting, old.parameters, old.samples, noise)
            return self._continued(start, 15, True)

        for ratio in _CALMING:
            if not (found := _ranked(calmer(start, ratio) for start in starts)):
                raise FitError(
                    f"No undisturbed run fits near {self._named(starts[0].parameters)}. "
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
