"""`fit`: from data to a validated ensemble."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tauflow.checks import as_count
from tauflow.data.layout import Layout
from tauflow.data.record import as_records
from tauflow.discovery.delays import Delays, given_arcs, longest_lag
from tauflow.discovery.search import Discovery, discover
from tauflow.discovery.structures import Choices
from tauflow.engine.system import Network
from tauflow.errors import TauflowError
from tauflow.fitting.candidates import Candidate, Search
from tauflow.fitting.ensemble import Ensemble
from tauflow.fitting.equation_options import EquationOptions
from tauflow.fitting.futures import Extent
from tauflow.fitting.member import Member
from tauflow.fitting.model import Model
from tauflow.fitting.selection import select
from tauflow.fitting.supplied import check_options, fit_supplied
from tauflow.fitting.validation import Split
from tauflow.progress import reporter
from tauflow.threads import single_blas, thread_map
from tauflow.training.preparation import Prepared, prepare
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling, skewed

_POWERS = {"none": 1.0, "sqrt": 0.5, "log": 0.0}
_RECENT_ROWS = 1000


@single_blas
def fit(
    data: Any,
    dt: float | None = None,
    inputs: Any = None,
    *,
    time: Any = None,
    signals: Any = None,
    delays: Sequence[float] | None = None,
    input_delays: Sequence[float] | None = None,
    max_delay: float | None = None,
    width: int | None = None,
    continuous: bool | None = None,
    latent: bool | None = None,
    transform: str | None = None,
    hold_inputs: bool = True,
    model: Network | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    fixed: Sequence[str] | Mapping[str, float] | None = None,
    process_noise: bool = True,
    effort: float = 1.0,
    seed: int = 0,
    progress: bool | None = None,
) -> Model:
    """Learn a model of a time series. Whatever is not given is chosen from the data.

    Candidates are trained on the first three quarters of the data, and weighted by their forecasts
    of the rest. Those chosen are then trained on all of it.

    Parameters
    ----------
    data : array of shape (n,) or (n, channels), pandas or Polars table, Record, or a list of these
        NaN marks a missing value. A list holds separate recordings.
    dt : float, optional
        The time between samples: by default the data's own, or 1.
    inputs : array of shape (n,) or (n, inputs), or column names, optional
    time : array of shape (n,), or a column name, optional
        In place of ``dt``. The times may be uneven.
    signals : column names, optional
        The columns of a table to model.
    delays, input_delays : sequence of float, optional
        In time units. They are kept as given, and ``[]`` means that there are none.
    max_delay : float, optional
        The longest delay to look for.
    width : int, optional
        The number of hidden units. With 0 the model is linear.
    continuous : bool, optional
        Whether the model is a differential equation or a map.
    latent : bool, optional
        Whether to train on a latent trajectory, which separates measurement noise.
    transform : {"none", "sqrt", "log"}, optional
        The scale on which signals that are never negative are modelled.
    hold_inputs : bool
        Whether inputs are constant between samples. If not, they are interpolated linearly.
    model : Equations or a network, optional
        Your own model to train, which settles all the choices from ``delays`` on. The parameters
        of equations, delays included, are first guesses. A network keeps its delays.
    bounds : dict, optional
        ``(low, high)`` for parameters of equations, by name. None leaves an end open.
    fixed : names, or dict of values, optional
        The parameters of equations that are not to be fitted.
    process_noise : bool
        Whether the variables of equations may be disturbed at random. If not, one undisturbed run
        is fitted to each recording, which suits a plant that is to be simulated from its inputs.
    effort : float
        Scales the restarts, the iterations and the samples used, from 0.1 to 100.
    seed : int
        The same seed gives the same model, on any number of threads.
    progress : bool, optional
        Whether to announce the stages on standard error. By default, only on a terminal.

    Returns
    -------
    Model

    Examples
    --------
    >>> from tauflow import systems
    >>> y = systems.mackey_glass().generate(400)
    >>> model = fit(y[:300], dt=1.0)
    >>> model.delays.round(2)
    array([17.])
    >>> bool(abs(model.forecast(y[:300], 100).mean - y[300:]).max() < 1e-3)
    True
    """
    seed, report = as_count(seed, "seed", 0, 2**63 - 1), reporter(progress)
    if not isinstance(effort, int | float) or not 0.1 <= effort <= 100:
        raise TauflowError(f"effort must be a number from 0.1 to 100, not {effort!r}.")
    if transform not in (None, *_POWERS):
        raise TauflowError(f"transform must be 'none', 'sqrt' or 'log', not {transform!r}.")
    choices = Choices(width, continuous, latent, hold_inputs)
    records = as_records(data, dt=dt, time=time, inputs=inputs, signals=signals)
    chosen = (delays, input_delays, max_delay, width, continuous, latent, transform)
    options = EquationOptions(bounds, fixed, process_noise)
    check_options(model, options, chosen, hold_inputs)
    if model is not None:
        return fit_supplied(records, model, options, seed, effort, report)
    prepared = prepare(records)
    layout, split = Layout.of(records[0], prepared.dt), Split.of(prepared.samples)
    scalings = _scalings(prepared, transform)

    channels, training = len(layout.signal_names), split.training
    arcs, free = [], set()
    for name, given, columns in (
        ("delays", delays, range(channels)),
        ("input_delays", input_delays, range(channels, len(layout.names))),
    ):
        if given is None:
            free |= set(columns)
        else:
            arcs += given_arcs(given, columns, training, layout.dt, name)
    discovery = discover(
        scalings[0].standardised(training),
        longest=longest_lag(training, layout.dt, max_delay),
        rows=round(min(3000 + len(training) / 10, 9000) * effort**0.5),
        seed=seed,
        choices=choices,
        arcs=arcs,
        free=free,
        progress=report,
    )
    fitted = _Fitting(prepared, discovery, layout, seed, effort, report).run(scalings)
    return replace(fitted, discovery=fitted.discovery.with_given(delays, input_delays))


def _scalings(prepared: Prepared, transform: str | None) -> list[Scaling]:
    samples = prepared.samples
    if transform is None:
        bent = skewed(samples)
        return [prepared.scaling, *(Scaling.of(samples, p, bent) for p in (0.5, 0.0) if bent.any())]
    if transform == "none":
        return [prepared.scaling]
    bent = np.nanmin(samples.measured, axis=0) >= 0
    if not bent.any():
        raise TauflowError(f"transform={transform!r} needs a signal that is never negative.")
    return [Scaling.of(samples, _POWERS[transform], bent)]


@dataclass
class _Fitting:
    """Everything after the search for delays."""

    prepared: Prepared
    discovery: Discovery
    layout: Layout
    seed: int
    effort: float
    report: Callable[[str], None]

    def run(self, scalings: list[Scaling]) -> Model:
        prepared, discovery = self.prepared, self.discovery
        contaminated = prepared.outliers > len(prepared.samples) / 2000
        samples = self._screened(scalings[0]) if contaminated else prepared.samples
        split, extent = Split.of(samples), Extent.of(samples)
        response = discovery.structures.response
        horizon = min(split.longest_horizon, max(20 * response, 50), 500)
        window = int(np.clip(3 * response, 5, max(horizon // 2, 2)))
        search = Search(
            discovery, split.training, scalings, window, self.seed, self.effort, self.report
        )
        candidates, baseline = search.run(retrain=contaminated)

        self.report(f"validating {len(candidates)} candidates")
        trial = [self._member(candidate, 1.0) for candidate in candidates]
        linear = self._member(baseline, float(search.unconstrained))
        selection = select(trial, linear, split, extent, horizon, self.seed, contaminated)

        self.report("training the chosen on all the data")
        everyone = [*candidates, baseline]
        chosen = np.argsort(-selection.shares, kind="stable")[: np.count_nonzero(selection.shares)]
        jobs = dict.fromkeys(
            [*(everyone[i] for i in chosen), baseline, *filter(None, [search.timekeeper])]
        )
        final = dict(
            zip(jobs, thread_map(lambda c: self._finished(c, samples), list(jobs)), strict=True)
        )
        members = tuple(self._member(final[everyone[i]], selection.shares[i]) for i in chosen)
        filler = self._member(Candidate(prepared.filler, prepared.scaling), 0.0)
        fallback = self._member(final[baseline], 1.0)
        ensemble = Ensemble(members, filler, fallback, extent, selection.widening, contaminated)
        timekeeper = search.timekeeper and final[search.timekeeper].fit
        removed = int(np.isnan(samples.measured).sum() - np.isnan(prepared.samples.measured).sum())
        outliers = prepared.outliers + removed
        notes = prepared.notes + (f"{outliers} outliers were treated as missing.",) * bool(outliers)
        recent = samples.recordings()[-1].series[-max(_RECENT_ROWS, ensemble.memory) :].copy()
        return Model(
            ensemble,
            Delays.of(discovery, timekeeper, self.layout),
            selection.validation,
            recent,
            notes,
        )

    def _member(self, candidate: Candidate, share: float) -> Member:
        fit = candidate.fit
        member = Member.of(fit.network, fit.posterior, candidate.scaling, self.seed)
        return replace(member, share=float(share))

    def _screened(self, scaling: Scaling) -> Samples:
        """Use the best model so far to find the outliers that were too small to stand out alone."""
        samples = self.prepared.samples
        member = self._member(Candidate(self.discovery.best, scaling), 1.0)
        if not member.noise.measurement.any() or len(samples) > 100_000:
            return samples
        latent = member.estimate(scaling.standardised(samples), screen=True)
        if latent is None:
            return samples
        found = np.isnan(latent.samples.measured)
        states = np.where(found, scaling.inverse(latent.best_states()), samples.states)
        return samples.without(found).with_states(states)

    def _finished(self, candidate: Candidate, samples: Samples) -> Candidate:
        """Train on all the samples that time allows, with finer steps if they pay."""
        fit, scaling = candidate.fit, candidate.scaling
        rows = round(40_000 * self.effort**0.5)
        samples = scaling.standardised(samples.thinned(rows, self.discovery.thinning[1]))
        iterations = round((120 if fit.unexplained < 1e-3 else 25) * self.effort**0.5)
        fit = fit.retrained(samples, iterations) or fit
        for substeps in (2, 4, 8) * (
            not fit.network.discrete and fit.unexplained < 1e-2 and not fit.latent
        ):
            finer = fit.retrained(samples, iterations, substeps)
            if finer is None or finer.unexplained > 0.9 * fit.unexplained:
                break
            fit = finer
        return Candidate(fit, scaling)
