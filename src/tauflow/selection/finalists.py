"""From the families' candidates to the members of a model: select, and refit."""

from collections.abc import Iterable, Sequence

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.member import Member
from tauflow.compose.mixture import Calibration
from tauflow.errors import DataError
from tauflow.families.family import Candidate, Family, priors
from tauflow.families.problem import Problem
from tauflow.forecasters.forecaster import Forecaster
from tauflow.parallel import parallel_map
from tauflow.selection.judge import Judge
from tauflow.selection.validation import Validation

_WORK = 20_000_000  # Rows times weights, over all the members, at an effort of 1.
_FEWEST, _MOST = 4, 12  # Of the members that need training.
_NEGLIGIBLE = 0.003  # A mean weight.


class Finalists:
    """Once `select` has run they are usable at any moment, so an interrupt leaves a model."""

    def __init__(self, problem: Problem, families: Sequence[Family], baseline: Candidate) -> None:
        self._problem, self._families, self._baseline = problem, families, baseline
        self._forecasters: dict[Candidate, Forecaster] = {}
        self._refitted: dict[Candidate, Candidate] = {}
        self._judge: Judge | None = None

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

    def select(self) -> tuple[Validation, Calibration]:
        """Weight those that matter, and that can be fitted again."""
        candidates = self._candidates()
        judge, prior = self._judged(candidates), priors(candidates)
        forecasters, merits = self._built(candidates), self._merits(candidates)
        leader = self._leader(forecasters, merits)
        # A first look is rough, and spares only the hopeless learners their rolling origins.
        field = np.union1d(np.flatnonzero(merits > _NEGLIGIBLE / 30), [leader])
        shares = np.zeros(len(candidates))
        shares[field] = judge.weights([forecasters[k] for k in field], prior[field]).mean(axis=1)
        chosen = list(dict.fromkeys([leader, *self._affordable(candidates, shares)]))
        self._chosen, forecasters = (
            [candidates[k] for k in chosen],
            [forecasters[k] for k in chosen],
        )
        # Those that were dropped for their cost leave their family's prior to the others.
        prior = priors(self._chosen)
        self._weights = judge.weights(forecasters, prior)
        self._steady = [Member(each).dynamical and judge.steady(each) for each in forecasters]
        return judge.verdict(forecasters, prior, *self._built([self._baseline]))

    def _leader(self, forecasters: Sequence[Forecaster], merits: Floats) -> int:
        """Analyses need a network that stays near the data, whose variables are the signals."""
        members = {k: Member(each) for k, each in enumerate(forecasters)}
        able = [k for k, member in members.items() if member.dynamical]
        if not able:
            raise DataError(
                "No model of the form that you asked for could be trained. Ask for a shorter "
                "free_run or fewer hidden_states, or pass longer recordings."
            )
        able.sort(key=lambda k: (bool(members[k].description.hidden_states), -merits[k]))
        return next((k for k in able if self._judged([]).steady(forecasters[k])), able[0])

    def _affordable(self, candidates: Sequence[Candidate], shares: Floats) -> list[int]:
        """Much data leaves less to average out, so little is lost where few can be afforded."""
        problem, order = self._problem, np.argsort(-shares, kind="stable")
        sizes = np.array([family.size(fit) for family, fit in candidates])[order]
        cheap = sizes.cumsum() * len(problem.final_samples) <= _WORK * problem.options.effort
        rank = np.cumsum(sizes > 0) * (sizes > 0)
        kept = (shares[order] > _NEGLIGIBLE) & ((rank <= _FEWEST) | cheap & (rank <= _MOST))
        lasting = [not each.describe().leads for each in self._built(candidates)]
        return [*order[kept].tolist(), next(int(k) for k in order if lasting[k])]

    def refit(self, others: Iterable[Candidate]) -> None:
        """Fit the chosen, and some ``others``, to all the samples."""
        self._problem.options.report("training the chosen on all the data")
        samples, chosen = self._problem.final_samples, list(dict.fromkeys([*self._chosen, *others]))
        fits = parallel_map(lambda each: each.family.refit(each.fit, samples), chosen)
        pairs = zip(chosen, fits, strict=True)
        self._refitted = {old: old._replace(fit=fit) for old, fit in pairs if fit is not None}

    def latest(self, candidate: Candidate) -> Candidate:
        return self._refitted.get(candidate, candidate)

    def members(self) -> list[Member]:
        """The leader comes first, and then the others by their shares."""
        shares = self._weights.mean(axis=1)
        parts = zip(self._built(map(self.latest, self._chosen)), self._weights, strict=True)
        leader, *others = (
            Member(forecaster, float(share), steady, weights / share)
            for (forecaster, weights), share, steady in zip(
                parts, shares / shares.sum(), self._steady, strict=True
            )
        )
        return [leader, *sorted(others, key=lambda member: -member.share)]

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
            self._judge = Judge(typical, *arguments)
        return self._judge
