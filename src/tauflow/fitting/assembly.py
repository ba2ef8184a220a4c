"""From the search for delays to the finished model: candidates, validation, final training."""

import functools
import warnings
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tauflow.data.layout import Layout
from tauflow.discovery.delays import Delays
from tauflow.discovery.search import Discovery
from tauflow.errors import DataError
from tauflow.fitting.candidates import Search
from tauflow.fitting.ensemble import Ensemble
from tauflow.fitting.free_runs import Candidate
from tauflow.fitting.futures import Extent
from tauflow.fitting.member import Member
from tauflow.fitting.model import Model
from tauflow.fitting.selection import Judge
from tauflow.fitting.track_record import with_usual_errors
from tauflow.fitting.validation import Split, merits
from tauflow.fitting.washed_member import WashedMember
from tauflow.parallel import parallel_map
from tauflow.training.preparation import Prepared
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling

INTERRUPTED = "The fit was interrupted, so this is the best model found until then."
_NOTHING_FITS = (
    "No model of the form that you asked for could be trained. Ask for a shorter free_run or fewer "
    "hidden_states, or pass longer recordings."
)
_RECENT_ROWS = 1000
_FINAL_ROWS = 30_000
_LONGEST_HORIZON, _LONGEST_RUN = 5000, 500  # Steps, for a plant.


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
        prepared, contaminated = self.prepared, self.prepared.contaminated
        samples = prepared.samples
        split, extent = Split.of(samples), Extent.of(samples)
        horizon, window = self._horizon_and_window(split)
        search = Search(
            self.discovery,
            split.training,
            self.scalings,
            window,
            self.seed,
            self.effort,
            self.report,
        )
        baseline = search.start()
        # An equation that explains the data has no need to adapt to a history.
        member = functools.partial(self._member, adapts=not search.settled)
        trial = functools.cache(member)
        linear = self._member(baseline, float(search.unconstrained))

        @functools.cache
        def judge() -> Judge:
            if not search.candidates():
                raise DataError(_NOTHING_FITS)
            sample = [*map(trial, search.candidates()), linear]
            self.report(f"validating {len(sample)} candidates")
            return Judge(sample, split, extent, horizon, self.seed, contaminated)

        def grow() -> None:
            search.explore()
            errors = judge().errors([*map(trial, search.candidates())])
            search.multiply(merits(errors, search.plausibility(search.candidates())))

        whole = self._unless_interrupted(grow)
        candidates = search.candidates()
        selection = judge().select(
            [*map(trial, candidates)], linear, search.plausibility([*candidates, baseline])
        )
        shares: Counter[Candidate] = Counter()
        for i in np.flatnonzero(selection.shares):
            shares[[*candidates, baseline][i]] += selection.shares[i]
        timekeeper = search.timekeeper
        final = {c: c for c in (*shares, baseline, timekeeper) if c}

        def finish() -> None:
            self.report("training the chosen on all the data")
            done = parallel_map(lambda candidate: self._finished(candidate, samples), list(final))
            final.update(zip(final, done, strict=True))

        whole = whole and self._unless_interrupted(finish)
        members = tuple(
            member(final[c], shares[c]) for c in sorted(shares, key=lambda c: -shares[c])
        )
        filler = self._member(Candidate(prepared.filler, prepared.scaling))
        ensemble = Ensemble(
            members, filler, self._member(final[baseline]), extent, selection.widening, contaminated
        )
        delays = Delays.of(
            self.discovery, final[timekeeper].fit if timekeeper else None, self.layout
        )
        notes = prepared.notes + (INTERRUPTED,) * (not whole)
        return Model(ensemble, delays, selection.validation, recent_rows(samples, ensemble), notes)

    def _horizon_and_window(self, split: Split) -> tuple[int, int]:
        """Return how far ahead to validate, and the longest free runs to train on."""
        response, given = self.discovery.response, self.discovery.choices.free_run
        if self.layout.input_names:  # Plants are simulated over long stretches.
            horizon = min(2 * split.longest_horizon, max(20 * response, 200), _LONGEST_HORIZON)
            window = min(10 * response + 10, len(self.discovery.samples) // 4, _LONGEST_RUN)
            return horizon, given or max(window, 2)
        horizon = min(split.longest_horizon, max(12 * response, 50), 500)
        return horizon, given or int(np.clip(2 * response, 5, max(horizon // 2, 5)))

    def _unless_interrupted(self, work: Callable[[], None]) -> bool:
        try:
            work()
        except KeyboardInterrupt:
            warnings.warn(f"{INTERRUPTED} Interrupt again to abandon it.", stacklevel=2)
            return False
        return True

    def _member(self, candidate: Candidate, share: float = 1.0, *, adapts: bool = False) -> Member:
        fit = candidate.fit
        kind = WashedMember if fit.network.hidden_states else Member
        member = kind.of(fit.network, fit.posterior, candidate.scaling, self.seed)
        member = replace(member, share=float(share))
        if not adapts:
            return member
        return with_usual_errors(member, fit.likelihood.samples, self.discovery.response)

    def _finished(self, candidate: Candidate, samples: Samples) -> Candidate:
        """Train on all the samples, or on as many as the effort allows."""
        fit, scaling = candidate
        # At a low effort this stage would otherwise take longer than the whole search.
        rows = round(_FINAL_ROWS * min(self.effort, self.effort**0.5))
        samples = samples.thinned(rows, self.discovery.thinning[1])
        iterations = round(
            (100 if fit.unexplained < 1e-3 else 20 + 40_000 / max(len(samples), 1000))
            * self.effort**0.5
        )
        return Candidate(fit.retrained(scaling.standardised(samples), iterations) or fit, scaling)


def recent_rows(samples: Samples, ensemble: Ensemble) -> np.ndarray:
    """Return the end of the last recording that is long enough to start analyses from."""
    enough = 3 * max(member.needs for member in ensemble.members)
    last = max(reversed(samples.recordings()), key=lambda part: min(len(part), enough))
    return last.series[-max(_RECENT_ROWS, ensemble.memory) :].copy()
