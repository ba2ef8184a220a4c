"""Fit many signals: each on its own few sources, and all to be stepped together."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tauflow.arrays import Ints
from tauflow.compose.views import through
from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.discovery.delays import Delays
from tauflow.discovery.links.search import Survey
from tauflow.discovery.proposals import Link
from tauflow.discovery.views import views_to_try
from tauflow.discovery.wide import narrowed, repays_processes, tightly_coupled
from tauflow.families.networks.resuming import resumed_jointly
from tauflow.families.networks.targets import Target
from tauflow.families.options import Options
from tauflow.families.problem import FINAL_ROWS
from tauflow.fitting.alone import Alone, Trial, fit_alone
from tauflow.fitting.joint_training import trained_jointly
from tauflow.fitting.search import survey_for
from tauflow.fitting.stages import Stages
from tauflow.forecasters.forecaster import Forecaster, Paths
from tauflow.forecasters.network import NetworkForecaster
from tauflow.forecasters.recorded import Recorded, drawn
from tauflow.parallel import parallel_map
from tauflow.results.joint_model import JointModel
from tauflow.results.model import INTERRUPTED, Model
from tauflow.selection.judge import PATHS, origins_for
from tauflow.selection.validation import Validation
from tauflow.training.preparation import checked_samples, notes_on
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling, View
from tauflow.training.split import Split

_SIGNALS = 20  # With more, each gets less than the usual effort.
_SEARCHED_ROWS, _STRETCH = 3000, 1500
_ORIGIN_VALUES = 2_000_000  # Of the paths that are drawn at once.


def fit_joint(records: Sequence[Record], options: Options) -> Model:
    """Find the links, train a network for each signal, and weigh them against each one's past."""
    survey, signals = survey_for(records, options), len(records[0].signal_names)
    thrift = min(_SIGNALS / signals, 1)
    each = replace(options, effort=max(options.effort * thrift, 0.1), progress=False)
    problems = parallel_map(
        lambda k: Alone.of([narrowed(r, k) for r in records], each), range(signals)
    )
    samples = Samples.side_by_side([problem.prepared.samples for problem in problems])
    layout, split = Layout.of(records[0], problems[0].prepared.dt), Split.of(samples)
    view, stages = _view(problems, split, each), Stages(repays_processes(records), options.report)

    targets = _targets(survey, layout, each)
    longest = max((driver.delay for target in targets for driver in target.drivers), default=0)
    stretch = max(_STRETCH, round(8 * longest))
    training = view.of(split.training).thinned(round(_SEARCHED_ROWS * each.effort**0.5), stretch)
    screens = [problem.prepared.contaminated for problem in problems]
    dynamics, explained = trained_jointly(targets, training, screens, stages)

    horizon = int(np.median([problem.usual_horizon for problem in problems]))
    network = through(view, NetworkForecaster(dynamics))
    origins = origins_for([network], split, horizon, 1)
    paths, jobs = _held_out(network, samples, origins[1], horizon, options.seed), []
    for k, (part, _) in enumerate(dynamics.network.owners):
        informed = explained[k] or len(targets[part].signals + targets[part].sources) > 1
        trial = Trial(Recorded.of(paths, k), origins, horizon, explained[k], informed)
        jobs.append((problems[k], trial))
    weighed = stages.run(
        "weighing them against each signal's own past",
        lambda job: fit_alone(*job),
        lambda k: fit_alone(*jobs[k], hurried=True),
        jobs,
    )
    final = view.of(samples).thinned(
        round(FINAL_ROWS * min(each.effort, each.effort**0.5) / 3), stretch
    )
    dynamics = resumed_jointly(
        dynamics,
        final,
        lambda work, jobs: stages.run(
            "training on all the data", work, dynamics.parts.__getitem__, jobs
        ),
    )

    alone, shares, widenings, validations = zip(*weighed, strict=True)
    found = Delays(layout, (), "none").with_survey(survey, decisive=False)
    return JointModel.of(
        through(view, NetworkForecaster(dynamics)),
        alone,
        np.array(shares),
        np.array(widenings),
        _with_given(found, targets, options),
        Validation.side_by_side(validations),
        notes_on(records, checked_samples(records)[0], samples, layout.dt)
        + (INTERRUPTED,) * stages.interrupted,
        stages.interrupted,
    )


def _targets(survey: Survey, layout: Layout, options: Options) -> list[Target]:
    continuous = survey.lawful and not options.feedthrough
    continuous = continuous if options.continuous is None else options.continuous
    # Noise in the signals of a quick loop can only be told from their changes all together.
    most = options.jointly if survey.lawful else 1
    groups = tightly_coupled(survey.findings, len(layout.signal_names), most)
    return [Target.of(own, survey.findings, layout, continuous, options) for own in groups]


def _with_given(found: Delays, targets: Sequence[Target], options: Options) -> Delays:
    """Name the columns that are read at the delays that were given, and by whom."""
    read = [
        Link(driver.column, signal, driver.delay * found.layout.dt)
        for target in targets
        for signal in target.signals
        for driver in target.drivers
        if driver.delay and not driver.free
    ]
    return replace(found, links=(*found.links, *read)).with_given(
        options.delays, options.input_delays
    )


def _view(problems: Sequence[Alone], split: Split, options: Options) -> View:
    """Bend the signals that are likelier on a bent scale, all by the commonest power."""
    first, samples = problems[0].prepared, split.samples
    if options.transform or options.seasonal:
        whole = replace(first, samples=samples, scaling=Scaling.of(samples))
        periods = tuple(dict.fromkeys(period for own in problems for period in own.periods))
        transform = options.transform or "none"
        return views_to_try(whole, split.training, transform, options.seasonal, periods)[0]
    powers = np.array(parallel_map(lambda own: own.views[0].scaling.power, problems))
    power = max((0.5, 0.0), key=lambda each: np.sum(powers == each))
    return View(Scaling.of(samples, power, powers < 1) if powers.min() < 1 else Scaling.of(samples))


def _held_out(network: Forecaster, samples: Samples, rows: Ints, horizon: int, seed: int) -> Paths:
    """Forecast from ``rows``, a few at a time."""
    values = (horizon + network.needs) * samples.series.shape[1] * PATHS * len(rows)
    batches, rng = min(values // _ORIGIN_VALUES + 1, len(rows)), np.random.default_rng(seed)
    each = [
        drawn(network, samples, own, samples.futures(own, horizon)[0], PATHS, rng)
        for own in np.array_split(rows, batches)
    ]
    return Paths(np.vstack([p.measured for p in each]), np.vstack([p.averaged for p in each]))
