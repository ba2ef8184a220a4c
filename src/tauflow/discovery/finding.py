"""`find_delays`, and the user's settings for the search as it needs them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tauflow.blas import single_blas
from tauflow.checks import as_count, as_delays
from tauflow.data.conversion import as_records
from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.discovery.choices import Choices
from tauflow.discovery.delays import Delays
from tauflow.discovery.grouping import JOINTLY, Grouping, is_wide
from tauflow.discovery.search import discover
from tauflow.discovery.views import views_to_try
from tauflow.errors import DataError
from tauflow.models.lag_network import ColumnTap
from tauflow.progress import reporter
from tauflow.training.preparation import checked_samples, prepare
from tauflow.training.samples import Samples

LONGEST_DEFAULT_DELAY = 10_000  # Samples.
_TRAINING_ROWS = 6000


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
        In time units. By default a third of the record, and at most 10,000 samples.

    Examples
    --------
    >>> from tauflow import systems
    >>> y = systems.mackey_glass(tau=23.4).generate(600, noise=0.02)
    >>> find_delays(y, dt=1.0).delays.round(1)
    array([23.4])
    """
    records = as_records(data, dt=dt, time=time, inputs=inputs, signals=signals)
    seed, choices = as_count(seed, "seed", 0, 2**63 - 1), Choices(hold_inputs=hold_inputs)
    report = reporter(progress)

    def search(own: list[Record], rows: int, report: Callable[[str], None]) -> Delays:
        prepared = prepare(own)
        samples = views_to_try(prepared, prepared.samples, None, False)[0].of(prepared.samples)
        longest = longest_lag(prepared.samples, prepared.dt, max_delay)
        discovery = discover(
            samples, longest=longest, rows=rows, seed=seed, choices=choices, progress=report
        )
        return Delays.of(discovery, discovery.delayed, Layout.of(own[0], prepared.dt))

    if not is_wide(records, jointly):
        return search(records, _TRAINING_ROWS, report)
    samples, step = checked_samples(records)
    report("scanning for couplings")
    grouping = Grouping.of(samples, longest_lag(samples, step, max_delay), jointly)
    rows = round(_TRAINING_ROWS * grouping.thrift**0.5)
    parts = grouping.each(lambda own: search(own, rows, reporter(False)), records, report)
    note = grouping.describe(records[0].signal_names)
    found = Delays.of_groups(parts, grouping.groups)
    return replace(found, notes=(note, *found.notes))
