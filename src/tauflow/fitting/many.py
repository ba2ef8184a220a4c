"""Fit a separate model to each of many series."""

from typing import Any

from tauflow.data.arguments import each_recording, one_each
from tauflow.data.conversion import as_records
from tauflow.data.record import Record
from tauflow.discovery.wide import repays_processes
from tauflow.errors import FitError, TauflowError
from tauflow.fitting.finished import Finished
from tauflow.fitting.fit import fit
from tauflow.parallel import parallel_map
from tauflow.progress import reporter
from tauflow.results.model import Model


def fit_many(
    series: Any,
    dt: float | None = None,
    inputs: Any = None,
    *,
    time: Any = None,
    signals: Any = None,
    progress: bool | None = None,
    keep_going: bool = False,
    **options: Any,
) -> list[Any]:
    """Fit each series on its own, several at a time. Each model is the one `tauflow.fit` gives.

    Parameters
    ----------
    series : list of arrays, tables or Records, or a table of several recordings
        They may differ in their lengths, steps and columns.
    dt, signals, progress, **options
        As for `tauflow.fit`, for every series.
    inputs, time : list with an array for each series, or column names, optional
    keep_going : bool
        Whether a series that cannot be fitted gives its error in place of a model. If not, the
        error is raised. It also keeps the finished models after Ctrl-C.

    Returns
    -------
    list of Model

    Examples
    --------
    >>> from tauflow import systems
    >>> series = [systems.mackey_glass(tau=tau).generate(400) for tau in (17, 23)]
    >>> [model.delays.round(1) for model in fit_many(series)]
    [array([17.]), array([23.])]
    """
    records = [
        record
        for part, own_time, own_inputs in each_recording(series, time, inputs)
        for record in as_records(part, dt=dt, time=own_time, inputs=own_inputs, signals=signals)
    ]
    count, report = len(records), reporter(progress)
    if isinstance(labels := options.pop("labels", None), str):
        raise TauflowError("Give labels as a list with an array for each series, not by name.")
    jobs = list(zip(range(count), records, one_each(labels, count, "labels"), strict=True))
    names = [record.name for record in records]

    def title(number: int) -> str:
        return f"Series {names[number]!r}" if names[number] else f"Series {number + 1} of {count}"

    def fit_one(job: tuple[int, Record, Any]) -> Model | TauflowError:
        number, record, own_labels = job
        try:
            return fit(record, labels=own_labels, progress=False, **options)
        except TauflowError as error:
            named = type(error)(f"{title(number)}: {error}")
            if keep_going:
                return named
            raise named from None

    kept = Finished()
    try:
        return parallel_map(
            fit_one,
            jobs,
            processes=repays_processes(records),
            done=lambda finished: report(f"{finished} of {count} series done"),
            keep=kept.keep,
        )
    except KeyboardInterrupt:
        if not keep_going:
            raise
    reason = "the work was interrupted before it had a model."
    return [kept.get(k) or FitError(f"{title(k)}: {reason}") for k in range(count)]
