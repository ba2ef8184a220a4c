"""From the search for delays to the finished model: candidates, validation, final training."""

import functools
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tauflow.data.layout import Layout
from tauflow.discovery.delays import Delays
from tauflow.discovery.search import Discovery
from tauflow.errors import DataError
from tauflow.fitting.candidates import Search
from tauflow.fitting.ensemble import Ensemble
from tauflow.fitting.finalists import Finalists
from tauflow.fitting.free_runs import Candidate
from tauflow.fitting.futures import Extent
from tauflow.fitting.member import Member
from tauflow.fitting.model import Model
from tauflow.fitting.selection import Judge
from tauflow.fitting.shares import merits
from tauflow.fitting.track_record import with_run_errors, with_usual_errors
from tauflow.fitting.validation import Split
from tauflow.fitting.washed_member import WashedMember
from tauflow.training.preparation import Prepared
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

INTERRUPTED = "The fit was interrupted, so this is the best model found until then."
_NOTHING_FITS = (
    "No model of the form that you asked for could be trained. Ask for a shorter free_run or fewer "
    "hidden_states, or pass longer recordings."
)
_DELAY_UNUSED = (
    "The form that you asked for has no place for the delay that was found. The model may be far "
    "better without hidden_states and integrating."
)
_RECENT_ROWS = 1000
_FINAL_ROWS = 30_000
_LONGEST_HORIZON, _LONGEST_RUN = 5000, 500  # Steps.
_SHORT_FORECAST = 100  # Steps. Even a member that strays in long runs is used for so many.


@dataclass
class Assembly:
    prepared: Prepared
    discovery: Discovery
    scalings: Sequence[Scaling]
    layout: Layout
    seed: int
    effort: float
    report: Callable[[str], None]

    def run(self) -> Model:
        prepared, samples = self.prepared, self.prepared.samples
        split, extent = self._split, Extent.of(samples)
        search = Search(
            self.discovery,
            split.training,
            self.scalings,
            self._window,
            self.seed,
            self.effort,
            self.report,
        )
        baseline = search.start()
        # An equation that explains the data has no need to adapt to a history.
        member = functools.cache(functools.partial(self._member, adapts=not search.settled))
        linear = replace(member(baseline), share=float(search.unconstrained))

        def judge_of(members: list[Member], held: Split) -> Judge:
            return Judge(members, held, extent, self._horizon, self.seed, prepared.contaminated)

        @functools.cache
        def judge() -> Judge:
            if not search.candidates():
                raise DataError(_NOTHING_FITS)
            self.report(f"validating {len(search.candidates()) + 1} candidates")
            return judge_of([*map(member, search.candidates()), linear], split)

        def grow() -> None:
            search.explore()
            errors = judge().errors([*map(member, search.candidates())])
            search.multiply(merits(errors, search.plausibility(search.candidates())))

        whole = self._unless_interrupted(grow)
        candidates = [*search.candidates(), baseline]
        selection = judge().select(
            [*map(member, candidates[:-1])],
            linear,
            search.plausibility(candidates),
            plant=search.simulates,
        )
        timekeeper = search.timekeeper
        finalists = Finalists(
            candidates, selection, (baseline, timekeeper), self._final_samples, self.effort
        )

        def finish() -> None:
            self.report("training the chosen on all the data")
            finalists.train()
            if search.simulates:
                finalists.add_twins(self.seed)
                everywhere = split._replace(held_out=np.ones(len(samples), dtype=bool))
                finalists.reweigh(member, lambda members: judge_of(members, everywhere))

        whole = whole and self._unless_interrupted(finish)
        ensemble = Ensemble(
            finalists.members(member, max(2 * self._horizon, _SHORT_FORECAST)),
            self._member(Candidate(prepared.filler, prepared.scaling)),
            self._member(finalists.latest(baseline)),
            extent,
            selection.widening,
            prepared.contaminated,
            wary=search.simulates,
        )
        timed = finalists.latest(timekeeper).fit if timekeeper else None
        delays = Delays.of(self.discovery, timed, self.layout)
        unused = bool(len(delays.delays)) and self.discovery.choices.demand_a_shape
        notes = prepared.notes + (_DELAY_UNUSED,) * unused + (INTERRUPTED,) * (not whole)
        return Model(ensemble, delays, selection.validation, recent_rows(samples, ensemble), notes)

    @property
    def _driven(self) -> bool:
        return bool(self.layout.input_names)

    @functools.cached_property
    def _split(self) -> Split:
        return Split.of(self.prepared.samples)

    @functools.cached_property
    def _horizon(self) -> int:
        """How far ahead to validate. Plants are simulated over long stretches."""
        response, room = self.discovery.response, self._split.longest_horizon
        if self._driven:
            return min(2 * room, max(20 * response, 200), _LONGEST_HORIZON)
        return min(room, max(12 * response, 50), _LONGEST_RUN)

    @property
    def _window(self) -> int:
        """The longest free runs to train on."""
        response = self.discovery.response
        if given := self.discovery.choices.free_run:
            return given
        if self._driven:
            return max(min(10 * response + 10, len(self.discovery.samples) // 4, _LONGEST_RUN), 2)
        return int(np.clip(2 * response, 5, max(self._horizon // 2, 5)))

    @property
    def _final_samples(self) -> Samples:
        """All the samples, or as many as the effort allows."""
        # At a low effort the last training would otherwise take longer than the whole search.
        rows = round(_FINAL_ROWS * min(self.effort, self.effort**0.5))
        return self.prepared.samples.thinned(rows, self.discovery.thinning[1])

    def _unless_interrupted(self, work: Callable[[], None]) -> bool:
        try:
            work()
        except KeyboardInterrupt:
            warnings.warn(f"{INTERRUPTED} Interrupt again to abandon it.", stacklevel=2)
            return False
        return True

    def _member(self, candidate: Candidate, *, adapts: bool = False) -> Member:
        fit = candidate.fit
        kind = WashedMember if fit.network.hidden_states else Member
        member = kind.of(fit.network, fit.posterior, candidate.scaling, self.seed)
        samples = fit.likelihood.samples
        if member.window > 1 or (adapts and self._driven and member.window):
            steps = min(self._horizon, samples.position.max() // 3 + 1)
            member = with_run_errors(member, samples, steps)
        return with_usual_errors(member, samples, self.discovery.response) if adapts else member


def recent_rows(samples: Samples, ensemble: Ensemble) -> np.ndarray:
    """Return the end of the last recording that is long enough to start analyses from."""
    enough = 3 * max(member.needs for member in ensemble.members)
    last = max(reversed(samples.recordings()), key=lambda part: min(len(part), enough))
    return last.series[-max(_RECENT_ROWS, ensemble.memory) :].copy()
