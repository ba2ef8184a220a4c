"""From the families' candidates to the members of a model: select, and refit."""

from collections.abc import Iterable, Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.archive import ARCHIVE_ROWS
from tauflow.compose.member import Member, weighted
from tauflow.compose.weights import normalised
from tauflow.errors import DataError
from tauflow.families.family import Candidate, Family, priors
from tauflow.families.problem import Problem
from tauflow.forecasters.forecaster import Forecaster
from tauflow.parallel import parallel_map
from tauflow.selection.judge import Judge
from tauflow.selection.validation import Validation
from tauflow.tuning import TUNING

_WORK = 20_000_000  # Rows times weights, over all the members, at an effort of 1.
_FEWEST, _MOST, _MOST_FOR_A_PLANT = 4, 12, 18  # Of the members that need training.


class Finalists:
    """Once `select` has run they are usable at any moment, so an interrupt leaves a model."""

    def __init__(
        self,
        problem: Problem,
        families: Sequence[Family],
        baseline: Candidate,
        judge: Judge | None = None,
    ) -> None:
        self._problem, self._families, self._baseline = problem, families, baseline
        self._forecasters: dict[Candidate, Forecaster] = {}
        self._refitted: dict[Candidate, Candidate] = {}
        self._judge = judge

    def search(self) -> None:
        for family in self._families:
            family.search(self._merits)

    def _merits(self, candidates: Sequence[Candidate]) -> Floats:
        """Take a first look at some candidates, beside all that the other families have."""
        own = {candidate.family for candidate in candidates}
        field = [*candidates, *(c for c in self._candidates() if c.family not in own)]
        weights = self._judged(field).weights(self._built(field), priors(field), rolling=False)
        return weights.mean(axis=1)[: len(candidates)]

    def _candidates(self) -> list[Candidate]:
        found = (Candidate(family, fit) for family in self._families for fit in family.shortlist())
        return list(dict.fromkeys(found))

    def select(self, plant: bool) -> tuple[Validation, Floats]:
        """Weight those that matter, and that can be fitted again."""
        candidates = self._candidates()
        if not any(Member(each).dynamical for each in self._built(candidates)):
            raise DataError(
                "No model of the form that you asked for could be trained. Ask for a shorter "
                "free_run or fewer hidden_states, or pass longer recordings."
            )
        judge, prior = self._judged(candidates), priors(candidates)
        forecasters, merits = self._built(candidates), self._merits(candidates)
        leader = self._leader(forecasters, merits)
        # A first look is rough, and spares only the hopeless learners their rolling origins.
        field = np.union1d(np.flatnonzero(merits > TUNING.negligible / 30), [leader])
        shares = np.zeros(len(candidates))
        shares[field] = judge.weights([forecasters[k] for k in field], prior[field]).mean(axis=1)
        chosen = list(dict.fromkeys([leader, *self._affordable(candidates, shares, plant)]))
        self._chosen = [candidates[k] for k in chosen]
        forecasters = self._built(self._chosen)
        # Those that were dropped for their cost leave their family's prior to the others.
        prior = priors(self._chosen)
        self._weights = judge.weights(forecasters, prior)
        pairs = zip(self._chosen, forecasters, strict=True)
        self._steady = {c: judge.steady(f) for c, f in pairs if Member(f).dynamical}
        return judge.verdict(forecasters, prior, *self._built([self._baseline]))

    def _leader(self, forecasters: Sequence[Forecaster], merits: Floats) -> int:
        """Analyses need a network that stays near the data, whose variables are the signals."""
        members = {k: Member(each) for k, each in enumerate(forecasters)}
        able = [k for k, member in members.items() if member.dynamical]
        able.sort(key=lambda k: (bool(members[k].description.hidden_states), -merits[k]))
        return next((k for k in able if self._judged([]).steady(forecasters[k])), able[0])

    def _affordable(
        self, candidates: Sequence[Candidate], shares: Floats, plant: bool
    ) -> list[int]:
        """Much data leaves less to average out, so little is lost where few can be afforded."""
        problem, order = self._problem, np.argsort(-shares, kind="stable")
        sizes = np.array([family.size(fit) for family, fit in candidates])[order]
        # A few large networks must not crowd out those that cost next to nothing.
        cost = np.minimum(sizes.cumsum(), _MOST * sizes) * len(problem.final_samples)
        cheap = cost <= _WORK * problem.options.effort
        rank, most = np.cumsum(sizes > 0) * (sizes > 0), _MOST_FOR_A_PLANT if plant else _MOST
        kept = (shares[order] > TUNING.negligible) & ((rank <= _FEWEST) | cheap & (rank <= most))
        lasting = [not each.describe().leads for each in self._built(candidates)]
        return [*order[kept].tolist(), next(int(k) for k in order if lasting[k])]

    def refit(self, others: Iterable[Candidate]) -> None:
        """Fit the chosen, and some ``others``, to all the samples."""
        self._problem.options.report("training the chosen on all the data")
        samples, chosen = self._problem.final_samples, list(dict.fromkeys([*self._chosen, *others]))
        fits = parallel_map(lambda each: each.family.refit(each.fit, samples), chosen)
        pairs = zip(chosen, fits, strict=True)
        self._refitted = {old: old._replace(fit=fit) for old, fit in pairs if fit is not None}

    def retry(self) -> None:
        """Weigh a plant's members again, with twins, by their runs over all the samples.

        Its held-out runs are few, and may hold events that none of the members had met by then.
        They still decide among the families.
        """
        problem, chosen, prior = self._problem, [], []
        for family in self._families:
            if own := [k for k, each in enumerate(self._chosen) if each.family is family]:
                fits = [self._chosen[k].fit for k in own]
                fits += family.twins(fits, problem.final_samples).values()
                chosen += [Candidate(family, fit) for fit in fits]
                prior += [self._weights[own].mean(axis=1).sum() / len(fits)] * len(fits)
        split = problem.split._replace(held_out=np.ones_like(problem.split.held_out))
        built, samples = self._built(map(self.latest, chosen)), split.samples[-ARCHIVE_ROWS:]
        taught = [each.learned(samples) or each for each in built]
        judge = Judge.of(built, split, problem.extent, problem.horizon, problem.options.seed)
        # They have seen these samples, so their errors count for half.
        weights = normalised(np.sqrt(judge.weights(taught, np.square(prior))))
        shares = weights.mean(axis=1)
        worthy = np.flatnonzero(shares > TUNING.negligible).tolist()
        kept = list(dict.fromkeys([self._leader(built, shares), *worthy]))
        self._chosen, self._weights = [chosen[k] for k in kept], weights[kept]

    def mixed(self) -> Forecaster:
        """Return the chosen as one forecaster, for their judge alone."""
        return self._judged([]).mixed(self._built(self._chosen), priors(self._chosen))

    def latest(self, candidate: Candidate) -> Candidate:
        return self._refitted.get(candidate, candidate)

    def members(self) -> tuple[Member, ...]:
        built, steady = self._built(map(self.latest, self._chosen)), self._steady.get
        members = [
            Member(f, steady=steady(c, True)) for f, c in zip(built, self._chosen, strict=True)
        ]
        return weighted(members, self._weights)

    def _built(self, candidates: Iterable[Candidate]) -> list[Forecaster]:
        known = self._forecasters
        return [known.get(c) or known.setdefault(c, c.forecaster()) for c in candidates]

    def _judged(self, candidates: Sequence[Candidate]) -> Judge:
        """Return the one judge, whose origins suit the first candidates to come."""
        if self._judge is None:
            self._problem.options.report("validating the candidates")
            built = self._built([*candidates, self._baseline])
            problem, typical = self._problem, [each for each in built if not each.learns]
            arguments = problem.split, problem.extent, problem.horizon, problem.options.seed
            self._judge = Judge.of(typical, *arguments)
        return self._judge
