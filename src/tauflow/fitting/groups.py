"""Fit many signals as small groups."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tauflow.compose.member import Member
from tauflow.data.record import Record
from tauflow.discovery.delays import Delays
from tauflow.discovery.grouping import Grouping
from tauflow.families.options import Options
from tauflow.families.problem import Problem
from tauflow.fitting.assembly import assemble
from tauflow.fitting.given import autoregression, validated
from tauflow.fitting.search import fit_by_search, survey_for
from tauflow.parallel import parallel_map
from tauflow.results.grouped_model import GroupedModel
from tauflow.results.model import INTERRUPTED, Model

_NOTE = "The fit was interrupted before these signals were done, so this is a plain autoregression."


class Finished(dict[int, Any]):
    """The results of jobs that fit, by position, which outlast an interrupt."""

    def keep(self, index: int, result: Any) -> None:
        self[index] = result
        if isinstance(result, Model) and result.interrupted:
            raise KeyboardInterrupt  # That fit took the interrupt for its own.


def fit_groups(records: Sequence[Record], options: Options) -> GroupedModel:
    """Find the links, group the signals by them, and fit each group.

    After an interrupt, the groups that have a model keep it, and the others get a `stopgap`.
    """
    survey, report = survey_for(records, options), options.report
    grouping = Grouping.of(survey.findings, records[0].signals.shape[1], options.jointly)
    each = replace(options, effort=max(options.effort * grouping.thrift, 0.1), progress=False)
    notes: tuple[str, ...] = (grouping.describe(records[0].signal_names),)
    kept, interrupted = Finished(), False
    try:
        models = grouping.each(lambda own: fit_by_search(own, each), records, report, kept.keep)
    except KeyboardInterrupt:
        notes, interrupted, parts = (*notes, INTERRUPTED), True, grouping.split(records)
        if left := len(parts) - len(kept):
            notes += (f"Of {len(parts)} groups, {left} got only a plain autoregression.",)
            warnings.warn(f"{INTERRUPTED} {notes[-1]} Interrupt again to abandon it.", stacklevel=2)
        models = parallel_map(lambda k: kept.get(k) or stopgap(parts[k]), range(len(parts)))
    found = Delays.of_groups([model.discovery for model in models], grouping.groups)
    if options.delays is None:
        found = found.with_survey(survey, decisive=False).with_given(None, options.input_delays)
        pairs = zip(models, grouping.groups, strict=True)
        models = [replace(m, discovery=found.of_group(group, m.discovery)) for m, group in pairs]
    return GroupedModel.of(tuple(models), grouping.groups, notes, interrupted, found)


def stopgap(records: Sequence[Record]) -> Model:
    """Return the autoregression that fills gaps as a model, with its error on held-out data."""
    problem = Problem.of(records, Options())
    linear, delays = autoregression(problem), Delays(problem.layout, (), "not searched")
    validation, widening = validated(problem, linear, linear)
    member = Member(problem.forecaster(problem.prepared.filler))
    return assemble(problem, [member], delays, validation, widening, notes=(_NOTE,))
