"""Model one of many signals by its own past, and weigh that against the network of them all."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.compose.member import Member
from tauflow.compose.weights import at_leads
from tauflow.data.record import Record
from tauflow.discovery.delays import Delays
from tauflow.discovery.proposals import response_time
from tauflow.families.family import Candidate, Family
from tauflow.families.options import Options
from tauflow.families.problem import Problem
from tauflow.fitting.assembly import assemble
from tauflow.fitting.given import autoregression
from tauflow.fitting.search import other_families
from tauflow.forecasters.forecaster import Forecaster
from tauflow.results.model import Model
from tauflow.selection.finalists import Finalists
from tauflow.selection.judge import Judge
from tauflow.selection.validation import Validation
from tauflow.training.samples import Samples
from tauflow.tuning import TUNING


@dataclass(eq=False)
class Alone(Problem):
    """One signal, for which no delays are searched. Its horizon is that of the ``trial``."""

    trial: Trial | None = None

    @classmethod
    def of(cls, records: Sequence[Record], options: Options) -> Self:
        """A scale or a season that was asked for need not suit every signal."""
        negative = any((record.signals < 0).any() for record in records)
        transform, seasonal = None if negative else options.transform, options.seasonal and None
        return super().of(records, replace(options, transform=transform, seasonal=seasonal))

    @functools.cached_property
    def response(self) -> int:
        return response_time(self.split.training)

    @property
    def deterministic(self) -> bool:
        return False

    @property
    def horizon(self) -> int:
        return self.trial.horizon if self.trial else self.usual_horizon

    @property
    def final_samples(self) -> Samples:
        return self.prepared.samples


class Trial(NamedTuple):
    """The network's ``forecasts`` of one signal, which it may have ``explained``.

    It is ``informed`` if it reads other columns for that one, or has found a law.
    """

    forecasts: Forecaster
    origins: tuple[Ints, Ints]
    horizon: int
    explained: bool
    informed: bool


class Weighed(NamedTuple):
    """The network's ``shares`` and ``widening`` by lead, and the ``validation`` of both."""

    alone: Model
    shares: Floats
    widening: Floats
    validation: Validation


class _Baseline(Family):
    def propose(self) -> list[None]:
        return []

    def fit(self, proposal: None, samples: Samples) -> None:
        return None

    def refit(self, fit: Forecaster, samples: Samples) -> Forecaster:
        return self.problem.forecaster(self.problem.prepared.filler)


def fit_alone(problem: Alone, trial: Trial, hurried: bool = False) -> Weighed:
    """Those that are ``hurried`` try no learners."""
    problem.trial, options, network = trial, problem.options, trial.forecasts
    judge = Judge(trial.origins, problem.split, problem.extent, trial.horizon, options.seed)
    baseline = Candidate(plain := _Baseline(problem), autoregression(problem))
    plain.found.append(baseline.fit)
    others = [] if hurried else other_families(problem, trial.explained)
    finalists = Finalists(problem, [*others, plain], baseline, judge)
    finalists.search()
    validation, widening = finalists.select(plant=False)

    finalists.refit([])
    both, members = [network, finalists.mixed()], finalists.members()
    # A form that the user has settled leaves the signal's own past only as a fallback.
    rivals = (1 if trial.informed else len(members)) * bool(
        options.admit_learners or options.families
    )
    prior = np.array([TUNING.networks, rivals])
    shares = judge.weights(both, prior)[0]
    if shares.min() > 1 - TUNING.negligible:  # Each learner would cost time at every forecast.
        members = (Member(members[0].forecaster),)
    found = Delays(problem.layout, (), "not searched")
    return Weighed(
        assemble(problem, members, found, replace(validation, examples=None), widening),
        shares,
        at_leads(judge.verdict([network], np.ones(1), baseline.fit)[1], trial.horizon),
        judge.verdict(both, prior, baseline.fit)[0],
    )
