"""Carry a mixture forward with more data, without searching again."""

import contextlib
from dataclasses import replace
from typing import Any

from tauflow.arrays import Floats
from tauflow.compose.archive import Archive
from tauflow.compose.member import Member
from tauflow.compose.mixture import Mixture
from tauflow.compose.views import network_within, through
from tauflow.data.layout import Layout
from tauflow.discovery.finding import longest_lag
from tauflow.errors import DataError, FitError, TauflowError
from tauflow.families.given.equations import GivenEquations
from tauflow.families.given.estimates import Estimates
from tauflow.families.given.network import GivenNetwork
from tauflow.families.networks.resuming import resumed
from tauflow.families.options import Options
from tauflow.families.problem import FINAL_ROWS, Problem
from tauflow.forecasters.forecaster import Forecaster
from tauflow.forecasters.process import Process
from tauflow.models.lag_network import LagNetwork
from tauflow.parallel import parallel_map
from tauflow.plants.identifying import Findings, Request
from tauflow.plants.plant import Plant
from tauflow.results.new_data import Known
from tauflow.training.preparation import Prepared
from tauflow.training.samples import Samples

_STRETCH = 3000  # The fewest rows in a row, where there are too many to train on.


def carried(
    mixture: Mixture, known: Known, prepared: Prepared, layout: Layout, estimates: Estimates | None
) -> tuple[Mixture, Estimates | None]:
    """Weigh the members by their forecasts of the new rows, and then train them on all."""
    screens, samples = mixture.members[0].description.screens, prepared.samples
    prepared = replace(prepared, contaminated=prepared.contaminated or screens)
    problem = Problem(prepared, layout, Options())
    members = mixture.reweighed(samples, known.fresh)
    training = samples.thinned(FINAL_ROWS, _STRETCH)

    def trained(forecaster: Forecaster) -> Forecaster:
        if isinstance(forecaster, Process):
            with contextlib.suppress(DataError):  # Samples that cannot tell the plant leave it be.
                return Process(identified_again(forecaster.plant, samples, layout)[0])
        if (found := network_within(forecaster)) is None:
            return forecaster
        return through(found[0], resumed(found[1], found[0].of(training)))

    fallback = mixture.fallback
    if isinstance(members[0].network, LagNetwork):
        members = tuple(
            parallel_map(lambda m: replace(m, forecaster=trained(m.forecaster)), members)
        )
        fallback = fallback and trained(fallback)
    else:
        forecaster, estimates = _refitted(members[0], problem, estimates)
        members = (Member(forecaster),)
    filler = problem.forecaster(prepared.filler)
    archive = Archive.of(samples, known.periods, known.end)
    extent = mixture.extent.covering(samples)
    return Mixture(members, filler, fallback, extent, mixture.widening, archive), estimates


def identified_again(
    plant: Plant, samples: Samples, layout: Layout, before: Floats | None = None
) -> tuple[Plant, tuple[str, ...]]:
    """Search anew, which is quick: more samples may show an input that had never moved.

    Also returns its `Findings.doubts`.
    """
    longest = longest_lag(samples, layout.dt, None)
    request = Request(layout.names, longest, plant.hold_inputs, before=before)
    (findings := Findings.of(samples, request)).check_loops(layout.names)
    return findings.plant(samples, request), findings.doubts(layout.names)


def _refitted(
    member: Member, problem: Problem, estimates: Estimates | None
) -> tuple[Forecaster, Estimates | None]:
    """Go on with the user's own network or equations."""
    options = Options(model=member.network)
    family: Any
    if estimates is None:
        prepared = replace(problem.prepared, scaling=member.scaling)
        family = GivenNetwork(Problem(prepared, problem.layout, options))
    elif estimates.limits is None:
        raise TauflowError(
            "This model's file does not say which bounds its parameters had. Fit all the data "
            "with model=model.network, which starts from their values."
        )
    else:
        bounds = dict(zip(estimates.names, estimates.limits.T, strict=True))
        options = replace(options, bounds=bounds, process_noise=bool(estimates.process_noise))
        family = GivenEquations(replace(problem, options=options))
    if (fit := family.resumed()) is None:
        raise FitError("The model runs away on the new data. Check their units.")
    fit = family.refit(fit, problem.prepared.samples)
    return family.forecaster(fit), getattr(fit, "estimates", None)
