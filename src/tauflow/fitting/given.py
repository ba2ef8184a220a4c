"""`fit` for a network or equations that the user gives."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tauflow.arrays import Floats
from tauflow.compose.member import Member
from tauflow.data.record import Record
from tauflow.engine.observation import Observation
from tauflow.equations.equations import Equations
from tauflow.errors import DataError, FitError, TauflowError
from tauflow.families.family import priors
from tauflow.families.given.delays import delays_of
from tauflow.families.given.equations import GivenEquations
from tauflow.families.given.network import GivenNetwork
from tauflow.families.options import Options
from tauflow.families.problem import Problem
from tauflow.fitting.assembly import assemble
from tauflow.forecasters.forecaster import Forecaster
from tauflow.models.given import input_count
from tauflow.results.model import Model
from tauflow.selection.judge import Judge
from tauflow.selection.validation import Validation
from tauflow.training.gaps import train_filler

_HORIZON = 50


def fit_given(records: Sequence[Record], options: Options) -> Model:
    """Train on most of the data, judge the forecasts of the rest, then train on all of it."""
    given = options.model
    if isinstance(given, type) or not hasattr(given, "with_parameters"):
        raise TauflowError(
            "model must be equations or a network, such as Equations(text) or "
            f"DelayNetwork([17.0]), not {given!r:.60}."
        )
    problem = Problem.of([_matched(record, given) for record in records], options)
    family: Any = (GivenEquations if isinstance(given, Equations) else GivenNetwork)(problem)
    options.report(f"training the {type(given).__name__}")
    family.search(priors)
    (fit,), linear = family.shortlist(), autoregression(problem)
    validation, widening = validated(problem, family.forecaster(fit), linear)
    if not isinstance(given, Equations):  # A parameter may show only in the last samples.
        _check(validation)

    options.report("training on all the data")
    fit = family.refit(fit, problem.prepared.samples)
    member, estimates = Member(family.forecaster(fit)), getattr(fit, "estimates", None)
    _check(validated(problem, member.forecaster, linear)[0])

    beaten = validation.scores["model"] > 1.1 * validation.scores["linear"]
    notes = ("A linear model forecast the held-out data better.",) * beaten
    notes += estimates.notes if estimates else ()
    found = delays_of(member.network, estimates, problem.layout)
    model = assemble(problem, [member], found, validation, widening, notes=notes)
    return replace(model, estimates=estimates)


def _matched(record: Record, network: Any) -> Record:
    """Take the columns that equations name, or else check that the counts agree."""
    names, advice = record.signal_names + record.input_names, "Build it with sizes that match."
    if isinstance(network, Equations):
        signals, inputs = network.observed, network.input_names
        if set(signals + inputs) <= set(names):
            values = np.hstack([record.signals, record.inputs])
            return replace(
                record,
                signals=values[:, [names.index(name) for name in signals]],
                inputs=values[:, [names.index(name) for name in inputs]],
                signal_names=signals,
                input_names=inputs,
            )
        advice = (
            f"It measures {list(signals)} and is driven by {list(inputs)}. Give those columns, and "
            "declare a variable that was not measured with 'hidden NAME'."
        )
    found = len(record.signal_names), len(record.input_names)
    needed = len(Observation.of(network.system).channels), input_count(network)
    if found != needed:
        raise DataError(
            f"The data have {found[0]} signals and {found[1]} inputs, but the model has "
            f"{needed[0]} and {needed[1]}. {advice}"
        )
    return record


def autoregression(problem: Problem) -> Forecaster:
    """Return one that has not seen the held-out samples, if there are enough others."""
    prepared = problem.prepared
    fit = train_filler(prepared.scaling.standardised(problem.split.training))
    return problem.forecaster(fit or prepared.filler)


def validated(
    problem: Problem, forecaster: Forecaster, linear: Forecaster
) -> tuple[Validation, Floats]:
    horizon, seed = min(problem.split.longest_horizon, _HORIZON), problem.options.seed
    judge = Judge.of([forecaster, linear], problem.split, problem.extent, horizon, seed)
    return judge.verdict([forecaster], np.ones(1), linear)


def _check(validation: Validation) -> None:
    """Refuse a model that has learned little of what can be learned."""
    model, linear, persistence = validation.scores.values()
    if model > 1.5 * linear and model > 0.6 * min(persistence, 1.0):
        raise FitError(
            f"The fit failed: its forecasts err by {model:.2g} standard deviations, where a "
            f"linear model errs by {linear:.2g} and the last value by {persistence:.2g}. Check the "
            "model's form and its delays, or give better first guesses."
        )
