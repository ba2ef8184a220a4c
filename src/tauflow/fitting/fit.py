"""`fit`: from data to a validated ensemble."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tauflow.blas import single_blas
from tauflow.checks import as_count, check_second_order
from tauflow.data.layout import Layout
from tauflow.discovery.choices import Choices
from tauflow.discovery.finding import given_arcs, longest_lag
from tauflow.discovery.grouping import JOINTLY, is_wide
from tauflow.discovery.scales import POWERS, likeliest_first, scales_to_try
from tauflow.discovery.search import discover
from tauflow.engine.system import Network
from tauflow.errors import TauflowError
from tauflow.fitting.assembly import Assembly
from tauflow.fitting.changing.labels import with_labels
from tauflow.fitting.changing.learning import Learning
from tauflow.fitting.grouped import fit_groups
from tauflow.fitting.model import Model
from tauflow.fitting.supplied.equation_options import EquationOptions
from tauflow.fitting.supplied.fit import check_options, fit_supplied
from tauflow.fitting.validation import Split
from tauflow.progress import reporter
from tauflow.training.preparation import MAX_FITTED_COLUMNS, Prepared, prepare
from tauflow.training.samples import Samples
from tauflow.training.scaling import Scaling
from tauflow.training.season import Season

_USUAL_WIDTH = 10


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
    seasonal: bool | None = None,
    integrating: bool | None = None,
    hidden_states: int | None = None,
    feedthrough: bool | None = None,
    free_run: int | None = None,
    hold_inputs: bool = True,
    jointly: int = JOINTLY,
    regimes: int | str | None = None,
    labels: Any = None,
    driver: int | str | None = None,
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
    seasonal : bool, optional
        Whether to model the signals as a fixed cycle plus departures from it.
    integrating : bool, optional
        Whether the model knows changes only, and prefers no level: for a trend or a position.
    hidden_states : int, optional
        How many states the model has that are not measured. Not with ``delays``, ``integrating``,
        ``latent`` or regimes.
    feedthrough : bool, optional
        Whether a sample may depend on the input at its own time.
    free_run : int, optional
        The number of steps that the model runs free in training. With 1 it learns single steps.
    hold_inputs : bool
        Whether inputs are constant between samples. If not, they are interpolated linearly.
    jointly : int
        The most signals to model together. More are split into groups by their couplings, and the
        result is a `GroupedModel`. Regimes and your own models are never split.
    regimes : int, "auto" or "drift", optional
        Learn so many regimes that the system switches among, or as many as the data show, or one
        slowly drifting context. The result is a `RegimeModel` or a `DriftModel`.
    labels : array of shape (n,), list of arrays, or a column name, optional
        Each sample's regime, with None or NaN where it is unknown.
    driver : name or position of one of the inputs, optional
        A measured quantity that decides the regime.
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
    if transform not in (None, *POWERS):
        raise TauflowError(f"transform must be 'none', 'sqrt' or 'log', not {transform!r}.")
    choices = Choices(
        width, continuous, latent, hold_inputs, integrating, hidden_states, feedthrough, free_run
    )
    if choices.demand_a_shape and delays is not None and len(delays):
        raise TauflowError("delays cannot be combined with integrating or hidden_states. Drop one.")
    records, labels = with_labels(data, labels, dt=dt, time=time, inputs=inputs, signals=signals)
    if feedthrough and (
        not records[0].input_names or np.any(input_delays if input_delays is not None else 0)
    ):
        raise TauflowError("feedthrough needs an input, and one without a given dead time.")
    form = [value for name, value in vars(choices).items() if name != "hold_inputs"]
    chosen = (delays, input_delays, max_delay, transform, seasonal, *form)
    options = EquationOptions(bounds, fixed, process_noise)
    check_options(model, options, chosen, hold_inputs)
    kept: dict[str, Any] = dict(vars(choices), transform=transform, effort=effort, seed=seed)
    kept.update(delays=delays, input_delays=input_delays, max_delay=max_delay, progress=False)
    fit_one = functools.partial(fit, **kept, seasonal=seasonal, jointly=MAX_FITTED_COLUMNS)
    if not (regimes is None and labels is None and driver is None):
        if model is not None or seasonal or hidden_states:
            raise TauflowError(
                "Regimes cannot be combined with model=, seasonal= or hidden_states=. Drop one."
            )
        # Hidden states would carry one regime's past into the next.
        fit_regime = functools.partial(fit_one, seasonal=False, hidden_states=0)
        learning = Learning(records, fit_regime, choices, max_delay, seed, report)
        return learning.run(regimes, labels, driver)
    if model is not None:
        return fit_supplied(records, model, options, seed, effort, report)
    if is_wide(records, jointly):
        return fit_groups(records, fit_one, jointly, max_delay, effort, report)
    prepared = prepare(records)
    layout, split = Layout.of(records[0], prepared.dt), Split.of(prepared.samples)
    scalings = _scalings(prepared, split.training, transform, seasonal)
    scalings = likeliest_first(scalings, split.training)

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
    check_second_order(len(arcs) * max(width or 0, _USUAL_WIDTH), "Give fewer delays or units.")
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
    fitted = Assembly(prepared, discovery, scalings, layout, seed, effort, report).run()
    return replace(fitted, discovery=fitted.discovery.with_given(delays, input_delays))


def _scalings(
    prepared: Prepared, training: Samples, transform: str | None, seasonal: bool | None
) -> list[Scaling]:
    """Return the scales to try. The first has no season unless one is demanded."""
    samples, plain = prepared.samples, scales_to_try(prepared, transform)
    if seasonal is False or (seasonal is None and samples.inputs.shape[1]):
        return plain
    longest = max(training.recordings(), key=len)[-100_000:]
    seasons = [(s, Season.find(s.standardised(longest).states, sure=bool(seasonal))) for s in plain]
    adjusted = [replace(scaling, season=season) for scaling, season in seasons if season]
    if seasonal and not adjusted:
        raise TauflowError(
            "seasonal=True, but the data show no sharp cycle that repeats four times."
        )
    return adjusted if seasonal else plain + adjusted[-2:]
