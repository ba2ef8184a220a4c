"""`fit` for a network or equations that the user supplies."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.engine.distributed import Kernel
from tauflow.engine.observation import Observation
from tauflow.equations.equations import Equations
from tauflow.errors import DataError, FitError, TauflowError
from tauflow.fitting.assembly import recent_rows
from tauflow.fitting.ensemble import Ensemble
from tauflow.fitting.futures import Extent
from tauflow.fitting.member import Member
from tauflow.fitting.model import Model, with_time_input
from tauflow.fitting.selection import Judge, Selection
from tauflow.fitting.supplied.delays import delays_of
from tauflow.fitting.supplied.equation_options import EquationOptions
from tauflow.fitting.supplied.equation_training import EquationTraining
from tauflow.fitting.supplied.network_training import NetworkTraining, network_training
from tauflow.fitting.validation import Split, Validation
from tauflow.models.given import input_count
from tauflow.training.gaps import train_filler
from tauflow.training.preparation import Prepared, prepare

_HORIZON = 50
_ROOM_FOR_EQUATIONS = 1000.0


def check_options(
    model: Any, options: EquationOptions, choices: Sequence[Any], hold_inputs: bool
) -> None:
    """Refuse the arguments of `fit` that would have no effect."""
    if not isinstance(model, Equations) and options.given:
        raise TauflowError("bounds, fixed and process_noise need model=Equations(...).")
    for choice in choices:
        for item in choice if isinstance(choice, list | tuple) else [choice]:
            if isinstance(item, Kernel):
                raise TauflowError(
                    f"fit takes delays as plain times, and would lose the width of {item!r}. "
                    f"Pass model=DelayNetwork([{item!r}]) instead."
                )
    if model is not None and (not hold_inputs or any(choice is not None for choice in choices)):
        raise TauflowError(
            "Your model has its own delays, size and form. Set them there, and leave out the "
            "options that choose them, such as delays, width, latent, transform and hold_inputs."
        )


def fit_supplied(
    records: Sequence[Record],
    network: Any,
    options: EquationOptions,
    seed: int,
    effort: float,
    report: Callable[[str], None],
) -> Model:
    """Train on most of the data, judge the forecasts of the rest, then train on all of it."""
    if isinstance(network, type) or not hasattr(network, "with_parameters"):
        raise TauflowError(
            "model must be equations or a network, such as Equations(text) or "
            f"DelayNetwork([17.0]), not {network!r:.60}."
        )
    records = [_matched(record, network) for record in records]
    prepared = prepare([with_time_input(record, network) for record in records])
    samples, layout = prepared.samples, Layout.of(records[0], prepared.dt)
    training: EquationTraining | NetworkTraining
    if isinstance(network, Equations):
        guess, limits = options.applied(network)
        training = EquationTraining(guess, limits, options.process_noise, layout.dt, seed, effort)
    else:
        training = network_training(network, prepared.scaling, layout.dt, seed, effort)
    split, extent = Split.of(samples), Extent.of(samples)
    contaminated = prepared.contaminated

    report(f"training the {type(network).__name__}")
    selection = validated(training.train(split.training), prepared, split, extent, seed)
    if isinstance(training, EquationTraining):
        extent = replace(extent, room=_ROOM_FOR_EQUATIONS)
    else:  # Equations are judged later: some parameter may only show in the last samples.
        _check(selection.validation)
    report("training on all the data")
    member = training.finish(samples)
    _check(validated(member, prepared, split, extent, seed).validation)

    estimates = training.estimates() if isinstance(training, EquationTraining) else None
    filler = Member.of(prepared.filler.network, prepared.filler.posterior, prepared.scaling, seed)
    ensemble = Ensemble((member,), filler, None, extent, selection.widening, contaminated)
    scores = selection.validation.scores
    notes = prepared.notes
    if scores["model"] > 1.1 * scores["linear"]:
        notes += ("A linear model forecast the held-out data better.",)
    return Model(
        ensemble,
        delays_of(member.network, estimates, layout),
        selection.validation,
        recent_rows(samples, ensemble),
        notes + (estimates.notes if estimates else ()),
        estimates=estimates,
    )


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


def validated(
    member: Member | None, prepared: Prepared, split: Split, extent: Extent, seed: int
) -> Selection:
    """Judge a member beside an autoregression or, given None, that autoregression itself."""
    linear = train_filler(prepared.scaling.standardised(split.training)) or prepared.filler
    baseline = Member.of(linear.network, linear.posterior, prepared.scaling, seed)
    member, horizon = member or baseline, min(split.longest_horizon, _HORIZON)
    judge = Judge([member, baseline], split, extent, horizon, seed, False)
    return judge.select([member], replace(baseline, share=0.0))


def _check(validation: Validation) -> None:
    """Refuse a model that has learned little of what can be learned."""
    model, linear, persistence = validation.scores.values()
    if model > 1.5 * linear and model > 0.6 * min(persistence, 1.0):
        raise FitError(
            f"The fit failed: its forecasts err by {model:.2g} standard deviations, where a "
            f"linear model errs by {linear:.2g} and the last value by {persistence:.2g}. Check the "
            "model's form and its delays, or give better first guesses."
        )
