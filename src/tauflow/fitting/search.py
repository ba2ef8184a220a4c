"""Fit one set of dynamics, by a search of the families."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace

from tauflow.data.record import Record
from tauflow.discovery.delays import Delays
from tauflow.discovery.finding import Search
from tauflow.discovery.links.search import Survey
from tauflow.discovery.low_order import LowOrder, low_order, timed_by
from tauflow.families.family import Candidate, Family
from tauflow.families.learners import (
    Autoregressions,
    Counts,
    GaussianProcesses,
    Kernels,
    MovingLevels,
)
from tauflow.families.networks.search import Networks
from tauflow.families.options import Options
from tauflow.families.problem import Problem
from tauflow.families.process import Processes
from tauflow.fitting.assembly import assemble
from tauflow.fitting.process import assembled, request_for
from tauflow.results.model import INTERRUPTED, Model
from tauflow.selection.finalists import Finalists

FAMILIES: tuple[Callable[[Problem], Family], ...] = (
    Autoregressions,
    MovingLevels,
    Kernels,
    GaussianProcesses,
    Counts,
)
"""Those that are tried beside the networks, unless the user has settled the form."""

_DELAY_UNUSED = (
    "The form that you asked for has no place for the delay that was found. The model may be far "
    "better without hidden_states and integrating."
)


def fit_by_search(records: Sequence[Record], options: Options) -> Model:
    return _searched(Problem.of(records, options))


def _searched(problem: Problem, plants: Sequence[Family] = ()) -> Model:
    networks, options = Networks(problem, bool(plants)), problem.options
    explained = networks.solved and (networks.explained or networks.final)
    families = [*other_families(problem, explained), *plants, networks]
    baseline = Candidate(networks, networks.baseline)
    finalists = Finalists(problem, families, baseline)

    finished = _unless_interrupted(finalists.search)
    validation, widening = finalists.select(networks.plant)
    # Whatever their shares, these two stand in for the mixture and time its delays.
    timekeeper = Candidate(networks, networks.timekeeper)
    needed = [candidate for candidate in (baseline, timekeeper) if candidate.fit]
    finished = finished and _unless_interrupted(lambda: finalists.refit(needed))
    finished = finished and (not networks.plant or _unless_interrupted(finalists.retry))

    timed = finalists.latest(timekeeper).fit
    delays = Delays.of(problem.discovery, timed and timed.trained, problem.layout)
    return assemble(
        problem,
        finalists.members(),
        delays.with_given(options.delays, options.input_delays),
        validation,
        widening,
        fallback=problem.forecaster(*finalists.latest(baseline).fit),
        notes=(_DELAY_UNUSED,) * bool(len(delays.delays) and options.demand_a_shape),
        interrupted=not finished,
    )


def other_families(problem: Problem, explained: bool) -> list[Family]:
    """Beside a network that has ``explained`` the data, a learner only serves if they change."""
    options, learners = problem.options, (Autoregressions,) if explained else FAMILIES
    return [family(problem) for family in (*learners * options.admit_learners, *options.families)]


def _search(records: Sequence[Record], options: Options) -> Search:
    settings = options.max_delay, options.hold_inputs, options.jointly, options.seed
    return Search(records, *settings, options.report)


def survey_for(records: Sequence[Record], options: Options) -> Survey:
    """Search all the samples for links, so that they are those of `find_links`."""
    return _search(records, options).survey(outliers=options.outliers)


def fit_few(records: Sequence[Record], options: Options) -> Model:
    """Fit a few signals. Among them, the delays that it reports are those of the links."""
    if options.delays is not None:
        return fit_by_search(records, options)
    problem = Problem.of(records, options)
    if problem.driven and options.admit_learners and options.input_delays is None:
        request = request_for(problem)
        if found := low_order(problem.prepared.samples, problem.discovery, request):
            return _as_a_plant(problem, found)
    if records[0].signals.shape[1] == 1:
        model = _searched(problem)
        if model.interrupted or model.discovery.verdict != "none":
            return model
        return replace(model, discovery=_search(records, options).reconsidered(model.discovery))
    survey, model = survey_for(records, options), _searched(problem)
    delays = model.discovery.with_survey(survey, decisive=True)
    return replace(model, discovery=delays.with_given(None, options.input_delays))


def _as_a_plant(problem: Problem, found: LowOrder) -> Model:
    """In a loop the other families would learn the controller, by which an input foretells."""
    if found.plant.fed_back:
        return assembled(problem, found)
    model = _searched(problem, [family := Processes(problem, found)])
    mixture = model.subjects.mixture
    mixture = replace(mixture, members=family.joined(mixture.members))
    return replace(model, forecaster=mixture, discovery=timed_by(found.plant, model.discovery))


def _unless_interrupted(work: Callable[[], None]) -> bool:
    try:
        work()
    except KeyboardInterrupt:
        warnings.warn(f"{INTERRUPTED} Interrupt again to abandon it.", stacklevel=2)
        return False
    return True
