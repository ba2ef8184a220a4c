"""`find_delays` and `find_links`, and the user's settings for the search as it needs them."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tauflow.blas import single_blas
from tauflow.checks import as_count, as_delays, check_level
from tauflow.data.conversion import as_records
from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.discovery.choices import Choices
from tauflow.discovery.delays import Delays
from tauflow.discovery.links.agreement import (
    agreed,
    doubtful,
    isolated,
    needs_a_contest,
    only_among,
    with_own_delays,
)
from tauflow.discovery.links.result import Links
from tauflow.discovery.links.search import FALSE_RATE, Survey
from tauflow.discovery.links.survey import affordable_lags, doubts, survey_of
from tauflow.discovery.low_order import low_order, timed_by
from tauflow.discovery.proposals import Link
from tauflow.discovery.search import discover
from tauflow.discovery.second_look import second_look
from tauflow.discovery.views import views_to_try
from tauflow.discovery.wide import JOINTLY, is_wide, narrowed
from tauflow.errors import DataError
from tauflow.models.lag_network import ColumnTap
from tauflow.parallel import parallel_map
from tauflow.plants.identifying import Request
from tauflow.progress import reporter
from tauflow.training.preparation import checked_samples, prepare
from tauflow.training.samples import Samples

LONGEST_DEFAULT_DELAY = 10_000  # Samples.
_TRAINING_ROWS, _QUICK_ROWS = 6000, 2000


def longest_lag(samples: Samples, dt: float, max_delay: float | None) -> int:
    """Return the longest delay to look for, in samples."""
    rows = int(samples.position.max()) + 1
    if max_delay is None:
        return min(rows // 3, LONGEST_DEFAULT_DELAY)
    (longest,) = as_delays([max_delay], "max_delay") / dt
    if longest < 1:
        raise DataError(
            f"max_delay={max_delay:g} is less than a step of {dt:g}. Give it in time units."
        )
    # One lag more, so that a delay at the limit is still a dip between two neighbours.
    return int(min(np.ceil(longest - 1e-9) + 1, 0.6 * rows))


def given_taps(
    delays: Sequence[float], columns: range, samples: Samples, dt: float, name: str
) -> list[ColumnTap]:
    """Read each of ``columns`` at each delay that the user gave."""
    lags = np.round(np.unique(as_delays(delays, name)) / dt, 9)
    if len(lags) and not columns:
        raise DataError(f"{name} were given, but there are no inputs. Pass inputs= too.")
    rows = int(samples.position.max()) + 1
    if lags.max(initial=0) + 14 > rows:
        raise DataError(
            f"Too few samples: a delay of {lags.max() * dt:g} is {lags.max():g} steps of {dt:g}, "
            f"and only {rows} samples in a row can be trained on. Pass a longer series, and "
            "check that the delays and dt are in the same unit."
        )
    return [ColumnTap(column, float(lag)) for lag in lags for column in columns]


@single_blas
def find_delays(
    data: Any,
    dt: float | None = None,
    max_delay: float | None = None,
    *,
    inputs: Any = None,
    time: Any = None,
    signals: Any = None,
    hold_inputs: bool = True,
    jointly: int = JOINTLY,
    seed: int = 0,
    progress: bool | None = None,
) -> Delays:
    """Find the delays of a series and the dead times of its inputs, with their standard errors.

    Parameters
    ----------
    data, dt, inputs, time, signals, hold_inputs, jointly, seed, progress
        As for `tauflow.fit`.
    max_delay : float, optional
        In time units. By default a third of the record, and at most 10,000 samples. With more
        than three columns it is 30,000 samples over their number, but at least 200.

    Examples
    --------
    >>> from tauflow import systems
    >>> y = systems.mackey_glass(tau=23.4).generate(600, noise=0.02)
    >>> find_delays(y, dt=1.0).delays.round(1)
    array([23.4])
    """
    records = as_records(data, dt=dt, time=time, inputs=inputs, signals=signals)
    search = Search(records, max_delay, hold_inputs, jointly, seed, reporter(progress))
    if not search.narrow:
        return Delays(search.layout, (), "none").with_survey(search.survey(), decisive=False)
    found, of_a_plant = search.contest(records)
    if of_a_plant:
        return found
    if records[0].signals.shape[1] == 1:
        return search.reconsidered(found)
    return found.with_survey(search.survey(), decisive=True)


@single_blas
def find_links(
    data: Any,
    dt: float | None = None,
    max_delay: float | None = None,
    false_rate: float = FALSE_RATE,
    *,
    inputs: Any = None,
    time: Any = None,
    signals: Any = None,
    hold_inputs: bool = True,
    jointly: int = JOINTLY,
    seed: int = 0,
    progress: bool | None = None,
) -> Links:
    """Find which signal drives which, and after how long, each given all the others.

    Parameters
    ----------
    data, dt, max_delay, inputs, time, signals, hold_inputs, jointly, seed, progress
        As for `find_delays`. Inputs are sources only.
    false_rate : float
        The most that the chance may be of reporting any link that is not there.

    Examples
    --------
    >>> x = np.random.default_rng(0).standard_normal((500, 3))
    >>> x[4:, 1] += np.tanh(x[:-4, 0])
    >>> find_links(x).table()[["source", "target", "delay", "sign"]]
      source target  delay  sign
    0     x1     x2    4.0     1
    """
    records = as_records(data, dt=dt, time=time, inputs=inputs, signals=signals)
    check_level(false_rate, "false_rate", FALSE_RATE)
    search = Search(records, max_delay, hold_inputs, jointly, seed, reporter(progress))
    if search.doubts:
        raise DataError(" ".join(search.doubts))
    survey, contested = search.survey(false_rate), list[Link]()
    if search.narrow and needs_a_contest(survey, len(search.layout.names)):
        found, of_a_plant = search.contest(records)
        contested += search.reconsidered(found).links
        survey = only_among(survey, contested) if of_a_plant else survey
    return Links.of(search.layout, agreed(survey, contested, search.narrow), survey.scores)


class Search:
    """The one search behind `find_links`, `find_delays` and the links that `fit` reports."""

    def __init__(
        self,
        records: Sequence[Record],
        max_delay: float | None,
        hold_inputs: bool,
        jointly: int,
        seed: int,
        report: Callable[[str], None],
    ) -> None:
        self._records, self._max_delay, self._hold_inputs = records, max_delay, hold_inputs
        self._seed, self._report = as_count(seed, "seed", 0, 2**63 - 1), report
        self.narrow = not is_wide(records, jointly)
        self.samples, dt = checked_samples(records)
        self.layout = Layout.of(records[0], dt)

    @functools.cached_property
    def doubts(self) -> tuple[str, ...]:
        return doubts(self.samples, self.layout)

    def survey(self, false_rate: float = FALSE_RATE, outliers: bool = True) -> Survey:
        """Regress every signal on the past of all the columns."""
        self._report("searching for links")
        longest = longest_lag(self.samples, self.layout.dt, self._max_delay)
        if self._max_delay is None:
            longest = min(longest, affordable_lags(len(self.layout.names)))
        found = survey_of(
            self.samples, self.layout, longest, self._hold_inputs, outliers, false_rate
        )._replace(notes=self.doubts)
        alone = isolated(found) if self.narrow and not self.layout.input_names else set()
        each = parallel_map(self._own_delays, sorted(alone) if self.narrow else doubtful(found))
        return with_own_delays(found, [link for links in each for link in links], alone)

    def reconsidered(self, found: Delays) -> Delays:
        longest = longest_lag(self.samples, self.layout.dt, self._max_delay)
        return second_look(found, self.samples, longest)

    def _own_delays(self, signal: int) -> list[Link]:
        found, _ = self.contest([narrowed(r, signal) for r in self._records], _QUICK_ROWS)
        return [k._replace(source=signal, target=signal) for k in found.links if k.source == 0]

    def contest(self, records: Sequence[Record], rows: int = _TRAINING_ROWS) -> tuple[Delays, bool]:
        """Weigh delay equations against embeddings, for a few signals.

        Also says whether a low-order model of a plant explains them, and so has the last word.
        """
        prepared = prepare(records)
        longest = longest_lag(prepared.samples, prepared.dt, self._max_delay)
        discovery = discover(
            views_to_try(prepared, prepared.samples, None, False)[0].of(prepared.samples),
            longest=longest,
            rows=rows,
            seed=self._seed,
            choices=Choices(hold_inputs=self._hold_inputs),
            progress=self._report if self.narrow else lambda stage: None,
        )
        layout = Layout.of(records[0], prepared.dt)
        found = Delays.of(discovery, discovery.delayed, layout)
        request = Request(layout.names, longest, self._hold_inputs, self._seed)
        if (
            self.narrow
            and layout.input_names
            and (own := low_order(prepared.samples, discovery, request))
        ):
            return timed_by(own.plant, found), True
        return found, False
