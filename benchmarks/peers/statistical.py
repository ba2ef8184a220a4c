"""statsforecast's automatic models, fitted once and then run over each history."""

import functools

import numpy as np
import pandas as pd

# Longer seasons are taken off by MSTL, since the models themselves would be too slow.
_LONGEST_SEASON = {"AutoETS": 24, "AutoTheta": np.inf, "AutoARIMA": 12}


def forecasts(kind, series, seed):
    from statsforecast import models

    y = pd.Series(series.y)
    build, u = getattr(models, kind), None
    if series.period > _LONGEST_SEASON[kind]:
        trend = build(model="ZZN") if kind == "AutoETS" else build()
        model = models.MSTL(series.period, trend_forecaster=trend)
    else:
        model = build(season_length=series.period)
        if kind == "AutoARIMA" and series.u.size:
            u = pd.DataFrame(series.u).ffill().bfill().to_numpy()

    def history(rows):
        """They take no gaps. Each history is bridged by itself, so that none sees its future."""
        return y[:rows].interpolate(limit_direction="both").to_numpy()

    def inputs(first, end):
        return None if u is None else u[first:end]

    model.fit(history(series.training), inputs(0, series.training))
    results = [
        model.forward(
            history(origin),
            series.horizon,
            X=inputs(0, origin),
            X_future=inputs(origin, origin + series.horizon),
            level=[90],
        )
        for origin in series.origins
    ]
    return np.array([[result[key] for result in results] for key in ("mean", "lo-90", "hi-90")])


METHODS = {
    label: functools.partial(forecasts, kind)
    for label, kind in (("ets", "AutoETS"), ("theta", "AutoTheta"), ("arima", "AutoARIMA"))
}
