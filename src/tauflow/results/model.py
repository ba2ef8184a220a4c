"""The fitted model."""

import functools
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from tauflow.analysis.spectrum import Spectrum
from tauflow.analysis.subject import Subject
from tauflow.arrays import Floats
from tauflow.blas import single_blas
from tauflow.checks import as_count, check_level
from tauflow.compose.member import Member
from tauflow.compose.mixture import Ensemble
from tauflow.data.arguments import each_recording, lists_recordings, one_or_list
from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.discovery.delays import Delays
from tauflow.discovery.low_order import timed_by
from tauflow.display import Displayed, data_frame
from tauflow.engine.system import Network
from tauflow.errors import DataError, TauflowError
from tauflow.families.given.delays import delays_of
from tauflow.families.given.estimates import Estimates
from tauflow.files import PathLike
from tauflow.forecasters.forecaster import FEWEST_PATHS
from tauflow.models.given import with_time_input
from tauflow.plants.python_control import transfer_function
from tauflow.results import backtests, history_checks, summary
from tauflow.results.alarms import FALSE_RATE
from tauflow.results.backtest_result import Backtest
from tauflow.results.chaos import ensemble_spectrum
from tauflow.results.cleaning import cleaned
from tauflow.results.forecast import Forecast, checked, checked_band
from tauflow.results.histories import Grid
from tauflow.results.new_data import Known, New
from tauflow.results.planning import Plan, planned
from tauflow.results.subjects import Subjects
from tauflow.results.tuned import Tuning, tuned
from tauflow.results.updating import carried
from tauflow.results.watching import Watch
from tauflow.selection.validation import Validation
from tauflow.storage import files
from tauflow.storage.schema import bind
from tauflow.training.preparation import as_samples, completed
from tauflow.training.samples import Samples

MAX_STEPS = 1_000_000
MAX_DRAWN = 20_000_000  # Paths, times steps, times columns.
INTERRUPTED = "The fit was interrupted, so this is the best model found until then."
UPDATED = "It has learned from more data since its errors were measured."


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
    interrupted : bool
        Whether Ctrl-C cut the fit short.
    """

    forecaster: Ensemble
    discovery: Delays
    validation: Validation
    recent: Floats
    notes: tuple[str, ...] = ()
    interrupted: bool = False
    estimates: Estimates | None = None

    _ADVICE_ON_PARTS: ClassVar[str] = ""

    @property
    def layout(self) -> Layout:
        return self.discovery.layout

    @property
    def dt(self) -> float:
        return self.layout.dt

    @property
    def members(self) -> tuple[Member, ...]:
        return tuple(m for mixture, _ in self.forecaster.mixtures for m in mixture.members)

    @property
    def parts(self) -> tuple[Model, ...]:
        """The models in it that have one set of dynamics each. Analyses need there to be one."""
        return (self,)

    @functools.cached_property
    def subjects(self) -> Subjects:
        part, *others = self.parts
        if others:
            raise TauflowError(self._ADVICE_ON_PARTS.format(count=len(self.parts)))
        recent = Samples.of(*np.hsplit(part.recent, [len(self.layout.signal_names)]))
        return Subjects(part.forecaster.mixtures[0][0], self.layout, recent, part._resting)

    @property
    def _resting(self) -> Floats | None:
        """The row that had long held before ``recent``, if the model assumes one."""
        return None

    @property
    def subject(self) -> Subject:
        """The leading member, as the analyses see it."""
        return self.subjects.leader

    @property
    def network(self) -> Network:
        return self.subjects.mixture.members[0].network

    @functools.cached_property
    def grid(self) -> Grid:
        return Grid(self.layout, self.forecaster.memory, self.members[0].network)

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
        return self.dt * np.unique([lag for m in self.members for lag in m.description.lags])

    @property
    def measurement_noise(self) -> Floats:
        return summary.noise_levels(self.members)[0]

    @property
    def process_noise(self) -> Floats:
        return summary.noise_levels(self.members)[1]

    def __repr__(self) -> str:
        lines = [
            summary.title(self.layout, self.network),
            self.estimates.describe(self.parameters) if self.estimates else repr(self.discovery),
            summary.kernels(self.network),
            *summary.member_lines(self.members, self.layout, self.validation),
            repr(self.validation),
            *(f"Note: {note}" for note in self.notes),
        ]
        return "\n".join(filter(None, lines))

    def to_dict(self) -> dict[str, Any]:
        """Return the summary's facts, for programs."""
        layout, validation = self.layout, self.validation
        extent = {"horizon": validation.horizon, "origins": validation.origins}
        return {
            "signals": layout.signal_names,
            "inputs": layout.input_names,
            "dt": layout.dt,
            "unit": layout.unit,
            **self.discovery.to_dict(),
            "parameters": self.parameters,
            "parameter_errors": self.parameter_errors,
            "lags": self.lags,
            "members": [summary.member_facts(member) for member in self.members],
            "measurement_noise": self.measurement_noise,
            "process_noise": self.process_noise,
            "validation": extent | validation.scores,
            "notes": self.notes,
        }

    def table(self) -> Any:
        """Return the members of the ensemble as a pandas table."""
        return data_frame(self.to_dict()["members"])

    def plot(self, ax: Any = None) -> Any:
        """Draw the error on held-out data against the lead."""
        return self.validation.plot(ax)

    def save(self, path: PathLike) -> None:
        """Write the model to a file, which `tauflow.load` reads."""
        files.save(self, path)

    @single_blas
    def lyapunov(self, n: int | None = None, *, inputs: Any = None, seed: int = 0) -> Spectrum:
        """Find up to ``n`` Lyapunov exponents, four by default, and say whether there is chaos.

        The errors cover the spread of the members and the uncertainty of their weights. ``inputs``
        is as in `tauflow.lyapunov`; by default the last of the training inputs repeat.
        """
        periodic = self.discovery.verdict == "periodic"
        return ensemble_spectrum(self.subjects, self.validation, periodic, n, inputs, seed)

    def simulate(
        self, history: Any = None, times: Any = None, *, inputs: Any = None, **options: Any
    ) -> Floats:
        """Run the leading member from time 0 with no noise. Returns shape ``(n, variables)``.

        The arguments are those of `Equations.simulate`. A history is taken as exact, so `smooth` a
        noisy one first; plain samples are `dt` apart. By default it is the end of the training
        data. A model in discrete time has values only at multiples of `dt`.
        """
        return self.subjects.simulate(history, times, inputs, **options)

    @single_blas
    def forecast(
        self, history: Any, steps: int, inputs: Any = None, *, time: Any = None, level: float = 0.9
    ) -> Forecast:
        """Forecast the samples that follow a history.

        Parameters
        ----------
        history : array of shape (n,) or (n, channels), table or Record
            It may be noisy and have gaps. Members that can do so learn from it too.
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
        record, samples, future = self._origin(history, steps, inputs, time)
        band = checked_band(self.forecaster, samples, future, level)
        mean, lower, upper = _like(history, band[:, 0])
        return Forecast(mean, lower, upper, level, record)

    @single_blas
    def sample(
        self,
        history: Any,
        steps: int,
        n: int = 200,
        *,
        inputs: Any = None,
        time: Any = None,
        seed: int = 0,
    ) -> Floats:
        """Draw ``n`` equally likely futures of what will be measured, as `forecast` does.

        Returns shape ``(n, steps)``, or ``(n, steps, channels)`` if the history has channels.
        Counts are whole.
        """
        columns = len(self.layout.names)
        steps = as_count(steps, "steps", 1, MAX_STEPS // columns)
        as_count(n, "n", 1, MAX_DRAWN // columns // steps)
        _, samples, future = self._origin(history, steps, inputs, time)
        rng = np.random.default_rng(as_count(seed, "seed", 0, 2**63 - 1))
        paths = self.forecaster.sample(samples, future, max(n + n % 2, FEWEST_PATHS), rng)
        values = checked(rng.permutation(paths.measured[0])[:n])
        counts = (self.recent[:, : values.shape[2]] % 1 == 0).mean(axis=0) > 0.9
        return _like(history, np.where(counts, np.rint(values), values))

    def _origin(
        self, history: Any, steps: int, inputs: Any, time: Any
    ) -> tuple[Record, Samples, Floats]:
        record, samples, future = self.grid.origin(history, steps, inputs, time)
        history_checks.check_history(self.forecaster, samples, self.layout.names)
        if (names := self.layout.input_names) and len(self.parts) == 1 and self.parts[0] is self:
            history_checks.check_inputs(self.forecaster.mixtures[-1][0], future[0], names)
        return record, samples, future

    @single_blas
    def update(
        self, data: Any, inputs: Any = None, *, time: Any = None, outliers: bool = True
    ) -> Self:
        """Return the model as it is after learning from more data, sooner than a new fit would.

        The members are weighed again and trained further. The networks' forms and delays, and the
        ``validation``, stay as they are, so fit anew once the data have doubled.

        Parameters
        ----------
        data, inputs, time
            As for `smooth`. Samples that the model has seen count once. Data without times
            continue the training data if they begin as the model expects, and else stand apart.
        outliers : bool
            As for `tauflow.fit`.
        """
        records = self.layout.whole_records(data, time, inputs)
        news = [New(as_samples(with_time_input(r, self.grid.network), self.dt), r) for r in records]
        return self._updated(news, bool(outliers))

    def _updated(self, news: list[New], screen: bool) -> Self:
        """Do the work of `update`, on recordings that are checked and on the model's grid."""
        return self._carried(Known.of(self.subjects.mixture, self.recent, news, self.dt), screen)

    def _carried(self, known: Known, screen: bool) -> Self:
        if not known.changed:
            return self
        prepared, found = completed(known.samples, self.dt, screen), self.discovery
        old = self.subjects.mixture
        mixture, estimates = carried(old, known, prepared, self.layout, self.estimates)
        notes = [*self.notes, *prepared.notes, UPDATED]
        if self.estimates and estimates:
            notes = [note for note in notes if note not in self.estimates.notes]
            notes += estimates.notes
            found = delays_of(mixture.members[0].network, estimates, self.layout)
        found = timed_by(mixture.plant, found) if mixture.plant else found
        recent, unique = mixture.recent(prepared.samples), tuple(dict.fromkeys(notes))
        return type(self)(
            mixture, found, self.validation, recent, unique, self.interrupted, estimates
        )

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
        backtests.check_size(records, steps, origins, level)
        first = 0 if start is None else as_count(start, "start", 1, max(map(len, records))) - 1
        spans = np.array([(first, len(record)) for record in records])
        trials = backtests.trials(self.forecaster, self.grid, records, spans, steps, origins, level)
        return backtests.gathered([self], records, trials, level)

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
        results = []
        for part, own_time, own_inputs in each_recording(data, time, inputs):
            for record in self.layout.whole_records(part, own_time, own_inputs):
                samples = self.grid.samples(record)
                history_checks.check_signals(self.forecaster, samples.states, self.layout.names)
                results.append(_like(part, cleaned(self.forecaster, record, samples, self.dt)))
        return one_or_list(data, results)

    def stream(self, false_rate: float = FALSE_RATE) -> Any:
        """Return a `Watch`, which takes samples one at a time and raises alarms.

        While the system stays as it was, the share ``false_rate`` of the samples raise the alarm.
        """
        return Watch(self.subjects, false_rate)

    @single_blas
    def plan(
        self,
        history: Any,
        target: Any,
        steps: int,
        *,
        inputs: Any = None,
        bounds: Any = None,
        smoothness: float = 0.3,
        time: Any = None,
    ) -> Plan:
        """Find the future inputs that bring the signals to a target soonest, and hold them there.

        Parameters
        ----------
        history, steps, time
            As for `forecast`.
        target : number, or one for each signal, or array with a row for each step, or dict by name
            NaN leaves a signal free.
        inputs : array of shape (n,) or (n, inputs)
            The past ones, unless the history holds them.
        bounds : (low, high), optional
            Each is a number, or one for each input. By default, their range in the training data.
        smoothness : float
            The weight of an input's move against a signal's miss, both in standard deviations.
        """
        if not self.layout.input_names:
            raise TauflowError("The model has no inputs, so there is nothing to plan.")
        record, *others = self.layout.whole_records(history, time, inputs)
        if others:
            raise DataError(f"The history holds {1 + len(others)} recordings. Pass one of them.")
        moves, aim = planned(self.subjects, self.grid, record, target, steps, bounds, smoothness)
        own = self.forecast(record, steps, moves)
        mean, lower, upper = (_like(history, each) for each in (own.mean, own.lower, own.upper))
        forecast = Forecast(mean, lower, upper, own.level, record)
        return Plan(moves[:, 0] if np.ndim(inputs) == 1 else moves, forecast, aim)

    @single_blas
    def tune(
        self,
        input: str | None = None,
        output: str | None = None,
        *,
        derivative: bool = False,
        peak: float = 1.6,
        inputs: Any = None,
    ) -> Tuning:
        """Find the PI settings, or with ``derivative`` the PID ones, for one loop.

        They give the least absolute error after steps in the load and the set point, while the
        sensitivity stays under ``peak``: 1.4 is cautious, and 2 is brisk. A nonlinear model is
        tuned at the steady ``inputs``, by default their recent mean.
        """
        return tuned(self.subjects, input, output, derivative, peak, inputs)

    def to_control(self, pade: int | None = None, *, inputs: Any = None) -> Any:
        """Return python-control's ``TransferFunction`` from changes of the inputs to the signals'.

        It is in discrete time, with the dead times exact. With ``pade`` it is in continuous time,
        with approximants of that order. ``inputs`` is as for `tune`.
        """
        layout, plant = self.layout, self.subjects.low_order(inputs)
        return transfer_function(plant, layout.signal_names, layout.input_names, self.dt, pade)


bind("single_model", Model)


def _like(data: Any, values: Floats) -> Floats:
    """Drop the axis of the channels if the data had none."""
    first = data[0] if lists_recordings(data) else data
    return values[..., 0] if not isinstance(first, Record) and np.ndim(first) == 1 else values
