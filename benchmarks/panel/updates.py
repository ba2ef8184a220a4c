"""`Model.update` on the panel, beside a new fit of the same samples."""

import time
import warnings

import pandas as pd

import tauflow
from benchmarks.common import on_each_core, print_table
from benchmarks.panel import measured
from benchmarks.panel.methods import WARM_UP, chosen, forecasts_of
from benchmarks.tasks import geometric_mean

_FIRST = 0.75  # Of the training samples. The update brings the rest.


def three_ways(series, seed):
    def model_of(learn, rows):
        inputs = series.u[rows] if series.u.size else None
        start = time.process_time()
        return learn(series.y[rows], inputs=inputs), time.process_time() - start

    def fit(y, inputs):
        return tauflow.fit(y, inputs=inputs, seed=seed)

    with warnings.catch_warnings(action="ignore"):
        first, end = round(_FIRST * series.training), series.training
        models = {"earlier fit": model_of(fit, slice(first)), "new fit": model_of(fit, slice(end))}
        models["update"] = model_of(models["earlier fit"][0].update, slice(first, end))
        return [
            {"name": series.name, "method": method, "processor_s": seconds}
            | measured.scores_of(series, forecasts_of(model, series))
            for method, (model, seconds) in models.items()
        ]


def main(options):
    if not measured.PANEL.is_dir():
        return None
    index = pd.read_csv(measured.PANEL / "index.csv", index_col="name")
    rows = index.loc[chosen(list(index.index), options)].iterrows()
    jobs = [(measured.load(name, row.horizon, row.period), options.seed) for name, row in rows]
    if not jobs:
        return None
    found = on_each_core(three_ways, jobs, warm_up=(WARM_UP, 0))
    scores = pd.DataFrame([row for each in found for row in each])
    table = scores.set_index(["method", "name"])[["error", "interval_score", "processor_s"]]
    ratios = {way: table.loc[way] / table.loc["new fit"] for way in ("earlier fit", "update")}
    cells = [[way, *(f"{x:.2f}" for x in own.agg(geometric_mean))] for way, own in ratios.items()]
    print_table("Over a new fit", ["", "Error", "Interval score", "Time to learn"], cells)
    return scores
