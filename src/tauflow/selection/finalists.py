"""From the families' candidates to the members of a model: select, refit, and weigh again."""

from collections.abc import Iterable, Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.member import Member
from tauflow.errors import DataError
from tauflow.families.family import Candidate, Family, priors
from tauflow.families.problem import Problem
from tauflow.forecasters.forecaster import Forecaster
from tauflow.parallel import parallel_map
from tauflow.selection.judge import Judge, Selection, leading
from tauflow.selection.shares import LEAST_SHARE, largest, merits
from tauflow.training.split import Split

_WORK = 20_000_000  # Rows times weights, over all the members, at an effort of 1.
_FEWEST = 4
_SHORT_FORECAST = 100  # Steps. Even a member that strays in long runs is used for so many.


class Finalists:
    """Once `select` has run they are usable at any moment, so an interrupt leaves a model."""

    def __init__(self, problem: Problem, families: Sequence[Family], baseline: Candidate) -> None:
        self._problem, self._families, self._baseline = problem, families, baseline
        self._judge: Judge | None = None
        self._forecasters: dict[Candidate, Forecaster] = {}
        self._shares: dict[Candidate, float] = {}
        self._refitted: dict[Candidate, Candidate] = {}

    def search(self) -> None:
        for family in self._families:
            family.search(self._merits)

    def _merits(self, candidates: Sequence[Candidate]) -> Floats:
        errors = self._held_out(candidates).errors(self._built(candidates))
        return merits(errors, priors(candidates))

    def select(self, plant: bool) -> Selection:
        """Share the mixture out, among as many as can be fitted again."""
        problem = self._problem
        candidates = [Candidate(f, fit) for f in self._families for fit in f.shortlist()]
        if not any(Member(forecaster).dynamical for forecaster in self._built(candidates)):
            raise DataError(
                "No model of the form that you asked for could be trained. Ask for a shorter "
                "free_run or fewer hidden_states, or pass longer recordings."
            )
        *forecasters, baseline = self._built([*candidates, self._baseline])
        judge = self._held_out(candidates)
        selection = judge.select(forecasters, baseline, priors(candidates), plant=plant)
        sizes = np.array([family.size(fit) for family, fit in candidates])
        work = sizes[np.argsort(-selection.shares, kind="stable")].cumsum() * len(
            problem.final_samples
        )
        # Much data leaves less to average out, so little is lost where few can be afforded.
        count = max((work <= _WORK * problem.options.effort).sum(), _FEWEST)
        shares, leader = largest(selection.shares, count), selection.leader
        shares[leader] = max(shares[leader], selection.shares[leader])
        for i in np.flatnonzero(shares).tolist():  # The baseline may be there twice.
            self._shares[candidates[i]] = self._shares.get(candidates[i], 0.0) + float(shares[i])
        self._leader = candidates[leader]
        self._steady = {candidates[i] for i in np.flatnonzero(selection.steady).tolist()}
        return selection

    def refit(self, others: Iterable[Candidate], plant: bool) -> None:
        """Fit the chosen, and some ``others``, to all the samples."""
        self._problem.options.report("training the chosen on all the data")
        samples, chosen = self._problem.final_samples, list(dict.fromkeys([*self._shares, *others]))
        fits = parallel_map(
            lambda candidate: candidate.family.refit(candidate.fit, samples), chosen
        )
        pairs = zip(chosen, fits, strict=True)
        self._refitted = {old: old._replace(fit=fit) for old, fit in pairs if fit is not None}
        if plant:
            self._add_twins()
            self._reweigh()

    def latest(self, candidate: Candidate) -> Candidate:
        return self._refitted.get(candidate, candidate)

    def members(self) -> list[Member]:
        """The leader comes first. Those whose long runs stray serve only near the tested leads."""
        total, tested = sum(self._shares.values()), max(2 * self._problem.horizon, _SHORT_FORECAST)
        members = [
            Member(forecaster, share / total, None if candidate in self._steady else tested)
            for (candidate, share), forecaster in zip(
                self._shares.items(), self._built(map(self.latest, self._shares)), strict=True
            )
        ]
        return sorted(
            members, key=lambda m: (leading(m, not m.longest_forecast), m.share), reverse=True
        )

    def _built(self, candidates: Iterable[Candidate]) -> list[Forecaster]:
        known = self._forecasters
        return [known.get(c) or known.setdefault(c, c.forecaster()) for c in candidates]

    def _held_out(self, candidates: Sequence[Candidate]) -> Judge:
        """Return the one judge of the held-out samples, whose origins suit the first to come."""
        if self._judge is None:
            self._problem.options.report(f"validating {len(candidates)} candidates")
            self._judge = self._judge_of([*candidates, self._baseline], self._problem.split)
        return self._judge

    def _judge_of(self, candidates: Iterable[Candidate], split: Split) -> Judge:
        problem, typical = self._problem, self._built(candidates)
        return Judge(typical, split, problem.extent, problem.horizon, problem.options.seed)

    def _add_twins(self) -> None:
        for family in self._families:
            fits = [candidate.fit for candidate in self._shares if candidate.family is family]
            for first, twin in family.twins(fits, self._problem.final_samples).items():
                self._shares[Candidate(family, twin)] = self._shares[Candidate(family, first)]
                self._steady.add(Candidate(family, twin))

    def _reweigh(self) -> None:
        """Favour those that now run best. They have met new events, and not all learn them well."""
        latest, split = [*map(self.latest, self._shares)], self._problem.split
        judge = self._judge_of(latest, split._replace(held_out=np.ones_like(split.held_out)))
        errors, prior = judge.errors(self._built(latest)), np.array([*self._shares.values()])
        shares = largest(merits(errors, prior, 1.0)).tolist()
        self._shares = {c: share for c, share in zip(self._shares, shares, strict=True) if share}
        self._shares.setdefault(self._leader, LEAST_SHARE)
