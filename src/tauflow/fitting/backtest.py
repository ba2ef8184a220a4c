"""`backtest`: fit to the start of a record, and score the forecasts of the rest."""

import itertools
from numbers import Real
from typing import Any

import numpy as np

from tauflow.arrays import Ints
from tauflow.blas import single_blas
from tauflow.checks import as_count
from tauflow.data.conversion import as_records
from tauflow.errors import DataError, TauflowError
from tauflow.fitting.fit import fit
from tauflow.parallel import parallel_map
from tauflow.results.backtest_result import Backtest
from tauflow.results.backtests import Trials, check_size, gathered, trials
from tauflow.results.model import Model
from tauflow.training.preparation import FEWEST_SAMPLES

MAX_FITS = 1000


@single_blas
def backtest(
    data: Any,
    steps: int,
    dt: float | None = None,
    inputs: Any = None,
    *,
    time: Any = None,
    signals: Any = None,
    train: float = 0.7,
    fits: int = 1,
    origins: int = 100,
    level: float = 0.9,
    **options: Any,
) -> Backtest:
    """Fit a model to the start of the data, and score its forecasts of the rest.

    Parameters
    ----------
    data, dt, inputs, time, signals
        As for `tauflow.fit`.
    steps : int
        How many samples ahead to forecast.
    train : float
        The share of each recording that comes before the first origin.
    fits : int
        The rest is cut into so many stretches, each forecast by a model of all that precedes it.
    origins, level
        As for `Model.backtest`. The stretches share the origins.
    **options
        Any others of `tauflow.fit`, except ``labels``.

    Returns
    -------
    Backtest

    Examples
    --------
    >>> from tauflow import systems
    >>> result = backtest(systems.mackey_glass().generate(400), 20, origins=10)
    >>> result.error.shape, result.scores["model"] < result.scores["linear"]
    ((20,), True)
    """
    if not isinstance(train, Real) or not 0 < train < 1:
        raise TauflowError(f"train must lie between 0 and 1, as 0.7 does, not {train!r}.")
    if options.get("labels") is not None:
        raise TauflowError("Fit with labels= first, and then call model.backtest on later data.")
    records = as_records(data, dt=dt, time=time, inputs=inputs, signals=signals)
    check_size(records, steps, origins, level)
    per_fit = origins // as_count(fits, "fits", 1, min(origins, MAX_FITS))
    cuts = []
    for record in records:
        first, end = max(round(train * len(record)), 1), max(len(record) - steps + 1, 1)
        # A recording with no room for origins is still trained on.
        cuts.append(np.linspace(first, max(end, first), fits + 1).astype(int))
    if not np.diff(cuts).any(axis=0).all():
        longest = max(map(len, records))
        raise DataError(
            f"Of {longest} samples, {longest - round(train * longest)} are left after training, "
            f"too few for {fits} fit{'s' * (fits > 1)} and {steps} steps. Ask for fewer, or lower "
            f"train (a fit needs {FEWEST_SAMPLES} samples)."
        )

    def stretch(edges: Ints) -> tuple[Model, list[Trials]]:
        known = [record[:first] for record, first in zip(records, edges[0], strict=True)]
        model, spans = fit(known, **options), edges.T - 1
        return model, trials(model.forecaster, model.grid, records, spans, steps, per_fit, level)

    stretches = [np.array(pair) for pair in itertools.pairwise(np.transpose(cuts))]
    models, parts = zip(*parallel_map(stretch, stretches), strict=True)
    return gathered(models, records, [*itertools.chain(*parts)], level)
