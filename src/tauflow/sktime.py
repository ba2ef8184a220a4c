"""A forecaster for sktime. It needs the extra: ``pip install tauflow[sktime]``."""

import warnings
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sktime.datatypes import update_data
from sktime.forecasting.base import BaseForecaster, ForecastingHorizon

from tauflow.data.conversion import as_records
from tauflow.data.layout import Layout
from tauflow.data.record import Record
from tauflow.errors import DataError
from tauflow.families.options import Options
from tauflow.fitting.fit import fit
from tauflow.fitting.stand_in import stand_in
from tauflow.regimes.terms import Terms
from tauflow.results.forecast import Forecast
from tauflow.results.model import Model
from tauflow.training.preparation import FEWEST_SAMPLES
from tauflow.training.samples import Samples


def _autoregression(record: Record, seed: int) -> Model:
    """Serve sktime's splitters, whose first windows are often too short for a full fit."""
    note = (
        f"{len(record)} samples are fewer than the {FEWEST_SAMPLES} that tauflow needs, so this is "
        "an autoregression of order one, not validated, and the forecaster's options are unused."
    )
    warnings.warn(note, stacklevel=2)
    samples, layout = Samples.of(record.signals, record.inputs), Layout.of(record, 1.0)
    if np.isnan(samples.measured).all(axis=0).any() or not np.ptp(samples.states, axis=0).all():
        raise DataError("A column of y is empty or constant, so it has no dynamics to learn.")
    every_row, options = np.ones(len(record), bool), Options(seed=seed)
    return replace(stand_in(samples, every_row, Terms(order=1), layout, options), notes=(note,))


def _extended(table: pd.DataFrame, more: pd.DataFrame | None) -> pd.DataFrame:
    return update_data(table, more)[table.columns]  # The model knows its columns by position.


class _Times(ForecastingHorizon):
    """sktime counts steps on the wall clock, which suits days but skips and repeats hours."""

    def to_relative(self, cutoff: Any = None) -> ForecastingHorizon:
        times, step = self.to_pandas(), getattr(cutoff, "freq", None)
        within_days = isinstance(step, pd.offsets.Tick) and not isinstance(step, pd.offsets.Day)
        if within_days and getattr(times, "tz", None):
            elapsed, length = times - cutoff[0], pd.Timedelta(step)
            if (elapsed % length != pd.Timedelta(0)).any():
                raise DataError(f"Times must lie whole steps of {length} from {cutoff[0]}.")
            return ForecastingHorizon(elapsed // length, is_relative=True, freq=step)
        return super().to_relative(cutoff)


class TauflowForecaster(BaseForecaster):
    """`tauflow.fit` as an sktime forecaster. The columns of ``X`` are the inputs.

    Under 30 samples, it warns and fits an autoregression of order one instead.

    Parameters
    ----------
    delays, input_delays, max_delay : optional
        As for `tauflow.fit`, in steps of the index.
    width, transform_signals, seasonal, regimes, effort : optional
        As for `tauflow.fit`, where ``transform_signals`` is called ``transform``.
    random_state : int, optional
        The seed, 0 by default.

    Attributes
    ----------
    model_ : tauflow.Model

    Examples
    --------
    >>> import numpy as np, pandas as pd
    >>> from tauflow.sktime import TauflowForecaster
    >>> y = pd.Series(np.sin(np.arange(100) / 3))
    >>> forecast = TauflowForecaster(width=0).fit(y).predict(fh=[1, 5])
    >>> forecast.round(2).to_dict()
    {100: 0.94, 104: -0.11}
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "tauflow developers",
        "maintainers": "tauflow developers",
        "y_inner_mtype": "pd.DataFrame",
        "X_inner_mtype": "pd.DataFrame",
        "requires-fh-in-fit": False,
        "capability:multivariate": True,
        "capability:exogenous": True,
        "capability:categorical_in_X": False,
        "capability:non_contiguous_X": False,
        "capability:missing_values": True,
        "capability:insample": False,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:update": True,
        "capability:random_state": True,
        "property:randomness": "derandomized",
    }

    def __init__(
        self,
        delays: Any = None,
        input_delays: Any = None,
        max_delay: float | None = None,
        width: int | None = None,
        transform_signals: str | None = None,
        seasonal: bool | None = None,
        regimes: int | str | None = None,
        effort: float = 1.0,
        random_state: int | None = None,
    ) -> None:
        self.delays, self.input_delays, self.max_delay = delays, input_delays, max_delay
        self.width, self.transform_signals, self.seasonal = width, transform_signals, seasonal
        self.regimes, self.effort, self.random_state = regimes, effort, random_state
        super().__init__()

    def _fit(self, y: pd.DataFrame, X: pd.DataFrame | None, fh: Any) -> Self:
        self._signals, self._inputs = y, X
        options = self.get_params(deep=False)
        options["seed"] = options.pop("random_state") or 0
        options["transform"] = options.pop("transform_signals")
        signals, inputs = self._past()
        if len(signals) < FEWEST_SAMPLES:
            self.model_ = _autoregression(as_records(signals, inputs=inputs)[0], options["seed"])
        else:
            self.model_ = fit(signals, 1.0, inputs, progress=False, **options)
        return self

    def _update(
        self, y: pd.DataFrame, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> Self:
        self._signals = _extended(self._signals, y)
        if self._inputs is not None:
            self._inputs = _extended(self._inputs, X)
        return self._fit(self._signals, self._inputs, None) if update_params else self

    def _check_fh(self, fh: Any, pred_int: bool = False) -> Any:
        times = fh.to_pandas() if isinstance(fh, ForecastingHorizon) else fh
        zoned = isinstance(times, pd.DatetimeIndex) and times.tz
        return super()._check_fh(_Times(times) if zoned else fh, pred_int)

    def _past(self) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the signals and the inputs up to the cutoff, with NaN for absent rows."""
        signals = self._signals.loc[: self.cutoff[0]]
        steps = _Times(signals.index, is_relative=False, freq=self.cutoff)
        rows = steps.to_relative(self.cutoff).to_numpy()

        def on_grid(table: pd.DataFrame) -> np.ndarray:
            return table.set_axis(rows).reindex(range(rows[0], 1)).to_numpy(float)

        inputs = None if self._inputs is None else on_grid(self._inputs.reindex(signals.index))
        return on_grid(signals), inputs

    def _forecast(self, fh: Any, X: pd.DataFrame | None, level: float) -> tuple[Forecast, Any]:
        """Return the forecast of every step up to the last of ``fh``, and the rows of ``fh``."""
        leads = fh.to_relative(self.cutoff).to_numpy()
        (signals, inputs), steps = self._past(), int(leads.max())
        if inputs is not None:
            index = ForecastingHorizon(range(1, steps + 1), freq=self.cutoff)
            future = _extended(self._inputs, X).reindex(index.to_absolute_index(self.cutoff))
            if future.isna().any(axis=None):
                raise DataError(f"X must hold the inputs at each of the next {steps} steps.")
            inputs = np.vstack([inputs, future.to_numpy(float)])
        return self.model_.forecast(signals, steps, inputs, level=level), leads - 1

    def _predict(self, fh: Any, X: pd.DataFrame | None) -> pd.DataFrame:
        forecast, rows = self._forecast(fh, X, 0.9)
        index = fh.to_absolute_index(self.cutoff)
        return pd.DataFrame(forecast.mean[rows], index, self._signals.columns)

    def _predict_interval(self, fh: Any, X: pd.DataFrame | None, coverage: Any) -> pd.DataFrame:
        edges = []
        for level in coverage:
            # sktime asks for the median as the interval that covers nothing.
            forecast, rows = self._forecast(fh, X, float(np.clip(level, 1e-9, 1 - 1e-9)))
            edges += [forecast.lower[rows], forecast.upper[rows]]
        return pd.DataFrame(
            np.stack(edges, axis=-1).reshape(len(fh), -1),
            fh.to_absolute_index(self.cutoff),
            self._get_columns(method="predict_interval", coverage=coverage),
        )

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Return the quick settings with which sktime checks the forecaster."""
        return [{"width": 0, "effort": 0.1}, {"width": 2, "delays": (), "effort": 0.1}]
