"""Thirty-six measured series from four fields. Ratios are to Chronos-2."""

import numpy as np
import pandas as pd

from benchmarks.common import print_table
from benchmarks.panel.methods import LEVEL, Series, chosen, tauflow_method, timed
from benchmarks.peers import chronos, statistical
from benchmarks.tasks import MEASURED, geometric_mean

PANEL = MEASURED.parent / "panel"
REFERENCE = "chronos2"
PEERS = {REFERENCE: chronos.forecasts, **statistical.METHODS}
_TRAINING, _ORIGINS = 0.7, 16
_HONEST_COVERAGE = 0.8, 0.97


def load(name, horizon, period):
    table = pd.read_csv(PANEL / f"{name}.csv", skip_blank_lines=False)
    y, u = table["y"].to_numpy(float), table.filter(regex=r"^u\d+$").to_numpy(float)
    return split(name, y, u, horizon, period)


def split(name, y, u, horizon, period):
    training = int(_TRAINING * len(y))
    origins = np.unique(np.linspace(training, len(y) - horizon, _ORIGINS).astype(int))
    return Series(name, y, u, training, origins, horizon, period)


def scores_of(series, forecasts):
    """Score all origins and leads, in standard deviations of the whole series."""
    known, spread = ~np.isnan(series.truth), np.nanstd(series.y)
    truth, (mean, lower, upper) = series.truth[known] / spread, forecasts[:, known] / spread
    outside = np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)
    return {
        "error": np.sqrt(np.mean((mean - truth) ** 2)),
        "interval_score": np.mean(upper - lower + 2 / (1 - LEVEL) * outside),
        "coverage": np.mean(outside == 0),
    }


def main(options):
    if not PANEL.is_dir():
        print(f"Skipped: the panel is not in {PANEL}.")
        return None
    index = pd.read_csv(PANEL / "index.csv", index_col="name")
    index = index.loc[chosen(list(index.index), options)]
    if index.empty:
        return None
    problems = [load(name, row.horizon, row.period) for name, row in index.iterrows()]
    fresh = pd.DataFrame(
        {"name": series.name, "method": label, **scores_of(series, result), "processor_s": seconds}
        for label, method in (
            {"tauflow": tauflow_method} | (PEERS if options.peers else {})
        ).items()
        for series, (result, seconds) in zip(
            problems, timed(method, problems, options.seed), strict=True
        )
    )
    recorded = pd.read_csv(PANEL / "peers.csv")
    recorded = recorded[recorded.name.isin(index.index) & ~recorded.method.isin(fresh.method)]
    scores = pd.concat([fresh, recorded], ignore_index=True)
    _print_by_field(scores, index.field, set(fresh.method))
    _print_by_series(scores, index.field)
    return scores


def _by_method(scores, column, names):
    table = scores.pivot(index="name", columns="method", values=column)
    return table.loc[names, scores.method.unique()]


def _print_by_field(scores, fields, rerun):
    error, interval, coverage, seconds = (
        _by_method(scores, column, fields.index)
        for column in ("error", "interval_score", "coverage", "processor_s")
    )
    error, interval = (table.div(table[REFERENCE], axis=0) for table in (error, interval))
    figures = {f"Error, all {len(fields)}": error.agg(geometric_mean)}
    for field in fields.unique():
        figures[f"Error, {field}"] = error[fields == field].agg(geometric_mean)
    figures |= {"The worst series": error.max(), "Interval score": interval.agg(geometric_mean)}
    rows = [[title, *(f"{value:.2f}" for value in row)] for title, row in figures.items()]
    honest = coverage.apply(lambda shares: shares.between(*_HONEST_COVERAGE)).sum()
    rows.append(["Bands that cover 80 to 97 %", *honest])
    # Recorded times are another machine's.
    times = (f"{total:.0f} s" * (method in rerun) for method, total in seconds.sum().items())
    rows.append(["Processor time", *times])
    print_table("The panel, as ratios to Chronos-2", ["", *error.columns], rows)


def _print_by_series(scores, fields):
    error, own = _by_method(scores, "error", fields.index), scores[scores.method == "tauflow"]
    rows = [
        [
            row.name,
            fields[row.name],
            *(f"{value:.3f}" for value in error.loc[row.name]),
            f"{row.error / error.loc[row.name, REFERENCE]:.2f}",
            f"{row.coverage:.0%}",
            f"{row.processor_s:.1f} s",
        ]
        for row in own.itertuples()
    ]
    headings = ["Series", "Field", *error.columns, "Over Chronos-2", "Band covers", "Time"]
    print_table("The panel's errors, by series", headings, rows)
