"""The fitted model."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tauflow.analysis.spectrum import Spectrum
from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats
from tauflow.blas import single_blas
from tauflow.checks import as_count, check_level
from tauflow.data.arguments import each_recording, lists_recordings, one_or_list
from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.discovery.delays import Delays
from tauflow.display import Displayed
from tauflow.engine.system import Network
from tauflow.errors import DataError
from tauflow.files import PathLike
from tauflow.fitting import storage, summary
from tauflow.fitting.backtest_result import Backtest
from tauflow.fitting.backtests import backtest_model
from tauflow.fitting.chaos import ensemble_spectrum
from tauflow.fitting.cleaning import cleaned
from tauflow.fitting.ensemble import Ensemble
from tauflow.fitting.forecast import Forecast
from tauflow.fitting.future_inputs import split_inputs
from tauflow.fitting.futures import Origins
from tauflow.fitting.member import Member
from tauflow.fitting.subjects import run_leader, subject_of
from tauflow.fitting.supplied.estimates import Estimates
from tauflow.fitting.validation import Validation
from tauflow.models.given import uses_time
from tauflow.training.preparation import as_samples
from tauflow.training.samples import Samples

MAX_STEPS = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Model(Displayed):
    """What `tauflow.fit` returns and `tauflow.load` reads. Print it for a summary.

    Attributes
    ----------
    delays, input_delays : ndarray
        Those that were given or that the data show, sorted, in time units.
    couplings : pandas.DataFrame
        Which column drives which: ``source``, ``target``, ``delay``, ``standard_error``.
    lags : ndarray
        The lags that only serve an embedding or a linear term, in time units.
    discovery : Delays
        The standard errors and the evidence for the delays.
    validation : Validation
        The errors on samples that training did not see.
    measurement_noise, process_noise : ndarray, shape (channels,)
        Standard deviations in the signals' units: of a measurement, and of what each step adds.
    recent : ndarray, shape (rows, channels + inputs)
        The end of the training data, from which analyses start.
    network : Equations or a network
        The leading member's. Equations are in the data's units. A network works on the values
        that ``members[0].scaling.forward`` gives.
    parameters, parameter_errors : dict
        The values and standard errors of fitted equations' parameters. Empty for other models.
    """

    ensemble: Ensemble
    discovery: Delays
    validation: Validation
    recent: Floats
    notes: tuple[str, ...] = ()
    estimates: Estimates | None = None

    @property
    def layout(self) -> Layout:
        return self.discovery.layout

    @property
    def dt(self) -> float:
        return self.layout.dt

    @property
    def members(self) -> tuple[Member, ...]:
        return self.ensemble.members

    @property
    def network(self) -> Network:
        return self.members[0].network

    @property
    def parameters(self) -> dict[str, float]:
        return dict(getattr(self.network, "parameters", {})) if self.estimates else {}

    @property
    def parameter_errors(self) -> dict[str, float]:
        return self.estimates.errors if self.estimates else {}

    @property
    def delays(self) -> Floats:
        return self.discovery.delays

    @property
    def input_delays(self) -> Floats:
        return self.discovery.input_delays

    @property
    def couplings(self) -> Any:
        return self.discovery.couplings

    @property
    def lags(self) -> Floats:
        return self.dt * np.unique([lag for member in self.members for lag in summary.lags(member)])

    @property
    def measurement_noise(self) -> Floats:
        return summary.noise_levels(self.members)[0]

    @property
    def process_noise(self) -> Floats:
        return summary.noise_levels(self.members)[1]

    def __repr__(self) -> str:
        return summary.describe(self)

    def to_dict(self) -> dict[str, Any]:
        """Return the summary's facts, for programs."""
        return summary.facts(self)

    def table(self) -> Any:
        """Return the members of the ensemble as a pandas table."""
        import pandas as pd

        return pd.DataFrame(self.to_dict()["members"])

    def plot(self, ax: Any = None) -> Any:
        """Draw the error on held-out data against the lead."""
        return self.validation.plot(ax)

    def save(self, path: PathLike) -> None:
        """Write the model to a file, which `tauflow.load` reads."""
        storage.save(self, path)

    @functools.cached_property
    def subject(self) -> Subject:
        """The leading member, as the analyses see it."""
        return subject_of(self, self.members[0])

    @single_blas
    def lyapunov(self, n: int | None = None, *, inputs: Any = None, seed: int = 0) -> Spectrum:
        """Find up to ``n`` Lyapunov exponents, four by default, and say whether there is chaos.

        The errors cover the spread of the members and the uncertainty of their weights. ``inputs``
        is as in `tauflow.lyapunov`; by default the last of the training inputs repeat.
        """
        return ensemble_spectrum(self, n, inputs, seed)

    def simulate(
        self, history: Any = None, times: Any = None, *, inputs: Any = None, **options: Any
    ) -> Floats:
        """Run the leading member from time 0 with no noise. Returns shape ``(n, variables)``.

        The arguments are those of `Equations.simulate`. A history is taken as exact, so `smooth` a
        noisy one first; plain samples are `dt` apart. By default it is the end of the training
        data. A model in discrete time has values only at multiples of `dt`.
        """
        return run_leader(self, history, times, inputs, **options)

    @single_blas
    def forecast(
        self, history: Any, steps: int, inputs: Any = None, *, time: Any = None, level: float = 0.9
    ) -> Forecast:
        """Forecast the samples that follow a history.

        Parameters
        ----------
        history : array of shape (n,) or (n, channels), table or Record
            It may be noisy and have gaps. Only its end is used.
        steps : int
        inputs : array of shape (n + steps,) or (n + steps, inputs)
            The past and future inputs. If the history holds the past ones, ``steps`` rows will do.
        time : array of shape (n,), optional
            The history's times. By default it starts at 0, in the model's steps.
        level : float
            The probability that the band covers a measurement.

        Returns
        -------
        Forecast

        Raises
        ------
        DivergenceError
            If every member runs away.
        """
        steps = as_count(steps, "steps", 1, MAX_STEPS // len(self.layout.signal_names))
        check_level(level)
        record, origins = self.origin(history, steps, inputs, time)
        self.ensemble.check_range(origins.samples.states[-20:], self.layout.signal_names)
        mean, lower, upper = _like(history, self.ensemble.forecast(origins, level)[:, 0])
        return Forecast(mean, lower, upper, level, record)

    @single_blas
    def backtest(
        self,
        data: Any,
        steps: int,
        inputs: Any = None,
        *,
        time: Any = None,
        start: int | None = None,
        origins: int = 100,
        level: float = 0.9,
    ) -> Backtest:
        """Forecast ``steps`` samples from evenly spread ``origins``, and score each lead.

        ``data``, ``inputs`` and ``time`` are as for `smooth`. The first ``start`` samples of each
        recording serve only as history: skip those that the model was fitted to, which flatter it.
        """
        records = self.layout.whole_records(data, time, inputs)
        return backtest_model(self, records, steps, start, origins, level)

    @single_blas
    def smooth(self, data: Any, inputs: Any = None, *, time: Any = None) -> Any:
        """Remove measurement noise and outliers, and fill the gaps.

        Parameters
        ----------
        data : array of shape (n,) or (n, channels), table, Record, or a list of these
        inputs : array of shape (n,) or (n, inputs), optional
        time : array of shape (n,), optional

        Returns
        -------
        ndarray of the shape of the signals, or a list of them
        """
        results = [
            _like(part, cleaned(self.ensemble, record, self._samples(record), self.dt))
            for part, own_time, own_inputs in each_recording(data, time, inputs)
            for record in self.layout.whole_records(part, own_time, own_inputs)
        ]
        return one_or_list(data, results)

    def origin(self, history: Any, steps: int, inputs: Any, time: Any) -> tuple[Record, Origins]:
        """Check the arguments of `forecast`, and put the end of the history on the model's grid."""
        records = self.layout.records(history, time)
        if len(records) > 1:
            raise DataError(f"The history holds {len(records)} recordings. Pass one of them.")
        record, future = split_inputs(records[0], inputs, self.layout.input_names, steps)
        if not math.isclose(record.dt, self.dt, rel_tol=1e-3):
            record = replace(record, dt=self.dt)
        if uses_time(self.network):
            future = np.column_stack([future, record.future_time(steps)])
        # A little to spare, for rounding in the times and in the step.
        reach = (1.0001 * self.ensemble.memory + 0.5) * self.dt
        first = np.searchsorted(record.time, record.time[-1] - reach)
        samples = self._samples(record[first:])
        last = np.array([len(samples) - 1])
        return record, Origins(self.ensemble.filled(samples), last, future[None])

    def _samples(self, record: Record) -> Samples:
        known = ~np.isnan(np.hstack([record.signals, record.inputs])).all(axis=0)
        if not known.all():
            raise DataError(
                f"{self.layout.names[known.argmin()]!r} has no value in the {len(record)} samples "
                "that the model would start from. Pass data that end with measurements."
            )
        return as_samples(with_time_input(record, self.network), self.dt)


def with_time_input(record: Record, network: Network) -> Record:
    """Add the time as the last input, for equations that read it."""
    if not uses_time(network):
        return record
    if record.calendar:
        raise DataError("The equations use t, but dates have no zero. Give the times as numbers.")
    inputs = np.column_stack([record.inputs, record.time])
    return replace(record, inputs=inputs, input_names=(*record.input_names, "t"))


def _like(data: Any, values: Floats) -> Floats:
    """Drop the axis of the channels if the data had none."""
    first = data[0] if lists_recordings(data) else data
    return values[..., 0] if not isinstance(first, Record) and np.ndim(first) == 1 else values
