"""The candidates that validation chose, on their way to being the members of the model."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import numpy as np

from tauflow.fitting.free_runs import Candidate, lengthened
from tauflow.fitting.member import Member
from tauflow.fitting.selection import Judge, Selection
from tauflow.fitting.shares import LEAST_SHARE, largest, merits
from tauflow.parallel import parallel_map
from tauflow.training.lag_training import train
from tauflow.training.samples import Samples

_WORK = 20_000_000  # Rows times weights, over all the members, at an effort of 1.
_TWINS_WORK, _TWIN_ITERATIONS = _WORK // 6, 60
_FEWEST = 4


class Finalists:
    """Keeps as many of the chosen as can be trained on ``samples``, and some ``others`` too.

    They are usable at any moment, so that an interrupted fit still has a model.
    """

    def __init__(
        self,
        candidates: Sequence[Candidate],
        selection: Selection,
        others: Iterable[Candidate | None],
        samples: Samples,
        effort: float,
    ) -> None:
        self.samples, self.effort = samples, effort
        order = np.argsort(-selection.shares, kind="stable")
        sizes = np.cumsum([len(candidates[i].fit.network.weights) for i in order.tolist()])
        # Much data leaves less to average out, so little is lost where few can be afforded.
        shares = largest(
            selection.shares, max((sizes * len(samples) <= _WORK * effort).sum(), _FEWEST)
        )
        leader, self._leader = selection.leader, candidates[selection.leader]
        shares[leader] = max(shares[leader], selection.shares[leader])
        self._shares: dict[Candidate, float] = {}
        for i in np.flatnonzero(shares).tolist():  # The baseline may be there twice.
            self._shares[candidates[i]] = self._shares.get(candidates[i], 0.0) + float(shares[i])
        self._steady = {candidates[i] for i in np.flatnonzero(selection.steady).tolist()}
        self._latest = {c: c for c in (*self._shares, *others) if c}

    def latest(self, candidate: Candidate) -> Candidate:
        return self._latest[candidate]

    def train(self) -> None:
        finished = parallel_map(self._finished, list(self._latest))
        self._latest = dict(zip(self._latest, finished, strict=True))

    def add_twins(self, seed: int) -> None:
        """Train networks again from new weights, where that is cheap.

        One that goes on from part of a short record tends to stay in the valley that it found.
        """
        networks = [
            c for c in self._shares if c.fit.network.width and c.fit.likelihood.setting.steps > 1
        ]
        work = sum(len(c.fit.network.weights) for c in networks) * len(self.samples)
        if work > _TWINS_WORK * self.effort:
            return

        def twin_of(job: tuple[int, Candidate]) -> Candidate | None:
            number, (fit, scaling) = job
            samples, steps = scaling.standardised(self.samples), fit.likelihood.setting.steps
            fresh = train(fit.network, samples, _TWIN_ITERATIONS, (seed, number, 1))
            return lengthened(Candidate(fresh, scaling), steps) if fresh else None

        twins = parallel_map(twin_of, list(enumerate(networks)))
        for first, twin in zip(networks, twins, strict=True):
            if twin:
                self._latest[twin], self._shares[twin] = twin, self._shares[first]
                self._steady.add(twin)

    def reweigh(
        self, member: Callable[[Candidate], Member], judge: Callable[[list[Member]], Judge]
    ) -> None:
        """Favour those that now run best. They have met new events, and not all learn them well."""
        members = [member(self._latest[c]) for c in self._shares]
        errors, prior = judge(members).errors(members), np.array([*self._shares.values()])
        shares = largest(merits(errors, prior, 1.0)).tolist()
        self._shares = {c: share for c, share in zip(self._shares, shares, strict=True) if share}
        self._shares.setdefault(self._leader, LEAST_SHARE)

    def members(self, member: Callable[[Candidate], Member], tested: int) -> tuple[Member, ...]:
        """Those whose long runs stray come last, and forecast only up to ``tested`` steps."""
        total = sum(self._shares.values())
        return tuple(
            replace(
                member(self._latest[c]),
                share=self._shares[c] / total,
                longest_forecast=None if c in self._steady else tested,
            )
            for c in sorted(self._shares, key=self._rank)
        )

    def _rank(self, candidate: Candidate) -> tuple[bool, bool, float]:
        hides = candidate.fit.network.hidden_states > 0
        return candidate not in self._steady, hides, -self._shares[candidate]

    def _finished(self, candidate: Candidate) -> Candidate:
        fit, scaling = candidate
        rough = 20 + 40_000 / max(len(self.samples), 1000)
        iterations = round((100 if fit.unexplained < 1e-3 else rough) * self.effort**0.5)
        return Candidate(
            fit.retrained(scaling.standardised(self.samples), iterations) or fit, scaling
        )
