"""`fit`: the front door."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from typing import Any

from tauflow.blas import single_blas
from tauflow.discovery.wide import JOINTLY, is_wide
from tauflow.engine.system import Network
from tauflow.families.family import Family
from tauflow.families.options import Options
from tauflow.fitting.changing import fit_changing
from tauflow.fitting.given import fit_given
from tauflow.fitting.joint import fit_joint
from tauflow.fitting.labels import with_labels
from tauflow.fitting.search import fit_few
from tauflow.results.model import Model
from tauflow.threads import threads_for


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
    outliers: bool = True,
    jointly: int = JOINTLY,
    regimes: int | str | None = None,
    labels: Any = None,
    driver: int | str | None = None,
    model: Network | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    fixed: Sequence[str] | Mapping[str, float] | None = None,
    process_noise: bool = True,
    families: Sequence[type[Family]] = (),
    effort: float = 1.0,
    seed: int = 0,
    progress: bool | None = None,
) -> Model:
    """Learn a model of a time series. Whatever is not given is chosen from the data.

    Networks and simpler members are weighted by their forecasts of samples that they have not seen.
    Options that settle a network's form or delays leave the networks alone in the model.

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
    outliers : bool
        Whether to set aside lone values far from their neighbours. If not, all count as measured.
    jointly : int
        The most signals that all read each other. With more, each reads only those that are linked
        to it, in a `JointModel`. Regimes, hidden states and your own models always read them all.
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
    families : sequence of subclasses of Family
        Your own kinds of forecaster, to try beside the networks. See docs/architecture.md.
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
    arguments = locals()
    options = Options(**{option.name: arguments[option.name] for option in fields(Options)})
    records, labels = with_labels(data, labels, dt=dt, time=time, inputs=inputs, signals=signals)
    options.check_inputs(records[0].input_names)
    with threads_for(sum(record.signals.size for record in records)):
        if options.changing:
            return fit_changing(records, replace(options, labels=labels))
        if model is not None:
            return fit_given(records, options)
        if is_wide(records, jointly) and not hidden_states:
            return fit_joint(records, options)
        return fit_few(records, options)
