"""One series to be fitted, and what is known of it before any family is."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from tauflow.checks import check_second_order
from tauflow.compose.archive import ARCHIVE_ROWS
from tauflow.compose.extent import Extent
from tauflow.compose.views import through
from tauflow.data.layout import Layout
from tauflow.data.placing import Moment, last_moment
from tauflow.data.record import Record
from tauflow.discovery.finding import given_taps, longest_lag
from tauflow.discovery.search import Discovery, discover
from tauflow.discovery.views import scalings_to_try, views_to_try
from tauflow.equations.equations import Equations
from tauflow.families.options import Options
from tauflow.forecasters.dynamics import Dynamics
from tauflow.forecasters.forecaster import Forecaster
from tauflow.forecasters.network import NetworkForecaster
from tauflow.models.given import with_time_input
from tauflow.training.periods import all_in_phase, calendar_periods, find_periods
from tauflow.training.preparation import Prepared, prepare
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scales, View
from tauflow.training.split import Split
from tauflow.training.trainer import Trained

DECIDED = 0.2  # The most that is left unexplained of a deterministic system's steps or runs.
_USUAL_WIDTH = 10
FINAL_ROWS = 30_000
LONGEST_RUN, _LONGEST_SIMULATION = 500, 5000  # Steps.


@dataclass(eq=False)
class Problem:
    """Its samples are in the user's units. What takes time is worked out on first use."""

    prepared: Prepared
    layout: Layout
    options: Options
    end: Moment = None

    @classmethod
    def of(cls, records: Sequence[Record], options: Options) -> Self:
        prepared = prepare(
            [with_time_input(record, options.model) for record in records], options.outliers
        )
        return cls(prepared, Layout.of(records[0], prepared.dt), options, last_moment(records[-1]))

    @functools.cached_property
    def split(self) -> Split:
        samples = self.prepared.samples
        return Split.of(all_in_phase(samples, self.periods) if len(samples.ends) > 1 else samples)

    @functools.cached_property
    def scales(self) -> Scales:
        if transform := self.options.transform:
            return Scales(*scalings_to_try(self.prepared, transform) * 3)
        return Scales.of(self.prepared.samples, self.prepared.scaling)

    @functools.cached_property
    def periods(self) -> tuple[float, ...]:
        """Of the seasons, in samples."""
        if self.options.seasonal is False or self.options.model is not None:
            return ()
        longest = max(self.prepared.samples.recordings(), key=len)[-ARCHIVE_ROWS:]
        scale = self.scales.root if self.scales.log is self.scales.plain else self.scales.log
        customary = calendar_periods(self.layout.dt, self.layout.unit)
        return find_periods(scale.forward(longest.states), customary, bool(self.options.seasonal))

    @functools.cached_property
    def extent(self) -> Extent:
        equations = isinstance(self.options.model, Equations)
        return Extent.of(self.prepared.samples, equations, self.options.admit_learners)

    @functools.cached_property
    def views(self) -> list[View]:
        """The scales and seasons that may suit, the likeliest first."""
        options = self.options
        # Beside the learners, which know the seasons, networks gain nothing by taking them off.
        periods = self.periods if options.seasonal or not options.admit_learners else ()
        training = self.split.training
        return views_to_try(self.prepared, training, options.transform, options.seasonal, periods)

    @functools.cached_property
    def discovery(self) -> Discovery:
        """The delays and the time scale of the training samples."""
        options, layout, training = self.options, self.layout, self.split.training
        channels, taps, free = len(layout.signal_names), [], set()
        for name, given, columns in (
            ("delays", options.delays, range(channels)),
            ("input_delays", options.input_delays, range(channels, len(layout.names))),
        ):
            if given is None:
                free |= set(columns)
            else:
                taps += given_taps(given, columns, training, layout.dt, name)
        weights = len(taps) * max(options.width or 0, _USUAL_WIDTH)
        check_second_order(weights, "Give fewer delays or units.")
        return discover(
            self.views[0].of(training),
            longest=longest_lag(training, layout.dt, options.max_delay),
            rows=round(min(3000 + len(training) / 10, 9000) * options.effort**0.5),
            seed=options.seed,
            choices=options,
            given=taps,
            free=free,
            progress=options.report,
        )

    @functools.cached_property
    def response(self) -> int:
        """The signals' time scale, in samples."""
        return self.discovery.response

    @property
    def driven(self) -> bool:
        return bool(self.layout.input_names)

    @property
    def deterministic(self) -> bool:
        """Whether some model of the search for delays explains nearly all of each step."""
        fits = filter(None, [self.discovery.delayed, *self.discovery.rivals])
        return any(fit.unexplained < DECIDED for fit in fits)

    @property
    def horizon(self) -> int:
        return self.usual_horizon

    @functools.cached_property
    def usual_horizon(self) -> int:
        """How far ahead to validate. Plants are simulated over long stretches."""
        response, room = self.response, self.split.longest_horizon
        if self.driven:
            return min(2 * room, max(20 * response, 200), _LONGEST_SIMULATION)
        return min(2 * room, round(max(12 * response, 50, *self.periods)), LONGEST_RUN)

    @property
    def final_samples(self) -> Samples:
        """All the samples, or as many as the effort allows."""
        # At a low effort the last training would otherwise take longer than the whole search.
        rows = round(FINAL_ROWS * min(self.options.effort, self.options.effort**0.5))
        return self.prepared.samples.thinned(rows, self.discovery.thinning[1])

    def dynamics(self, fit: Trained, view: View) -> Dynamics:
        standardised = bool(view.scaling.centre.any())
        return Dynamics.of(fit, self.options.seed, self.prepared.contaminated, standardised)

    def forecaster(self, fit: Trained, view: View | None = None) -> Forecaster:
        """Make a forecaster of a fit to a view of the samples: by default the plain one."""
        view = view or View(self.prepared.scaling)
        return through(view, NetworkForecaster(self.dynamics(fit, view)))
