"""Chronos-2 (Ansari et al. 2025), a foundation model, with the inputs as known covariates."""

import functools

import numpy as np

_CONTEXT = 2048


@functools.cache
def _pipeline():
    from chronos import Chronos2Pipeline

    return Chronos2Pipeline.from_pretrained("amazon/chronos-2", device_map="cpu")


def forecasts(series, seed):
    """Its mean is that of its quantiles."""
    pipeline, tasks = _pipeline(), []
    for origin in series.origins:
        past, future = (
            slice(max(origin - _CONTEXT, 0), origin),
            slice(origin, origin + series.horizon),
        )
        task = {"target": series.y[past]}
        for key, rows in (("past_covariates", past), ("future_covariates", future)):
            if series.u.size:
                task[key] = {f"u{k}": column[rows] for k, column in enumerate(series.u.T)}
        tasks.append(task)
    quantiles = np.array([q[0].numpy() for q in pipeline.predict(tasks, series.horizon)])
    lower, upper = (quantiles[:, pipeline.quantiles.index(level)] for level in (0.05, 0.95))
    return np.array([quantiles.mean(axis=1), lower, upper])
