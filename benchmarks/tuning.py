"""``python -m benchmarks.tuning [NAME ...]``: halve and double each constant of `tauflow.tuning`.

The development sets are the panel and M1. A constant stays where both lie near their best, and a
round takes some ten minutes for each.
"""

import functools
import sys
from dataclasses import asdict
from unittest import mock

import pandas as pd

from benchmarks.common import print_table
from benchmarks.panel import competitions, measured
from benchmarks.panel.methods import tauflow_method, timed
from benchmarks.tasks import geometric_mean
from tauflow.tuning import TUNING


def with_constant(name, value, series, seed):
    with mock.patch.object(TUNING, name, value):
        return tauflow_method(series, seed)


def scores(method, problems):
    results = [result for result, _ in timed(method, problems, 0)]
    table = pd.DataFrame(map(measured.scores_of, problems, results))
    return table[["error", "interval_score"]].agg(geometric_mean)


def main(names):
    index = pd.read_csv(measured.PANEL / "index.csv", index_col="name")
    panel = [measured.load(name, row.horizon, row.period) for name, row in index.iterrows()]
    sets = panel, competitions.collection("M1")
    present = [scores(tauflow_method, problems) for problems in sets]

    def row(name, value):
        method = functools.partial(with_constant, name, value)
        ratios = (scores(method, own) / now for own, now in zip(sets, present, strict=True))
        return [name, f"{value:g}", *(f"{ratio:.3f}" for each in ratios for ratio in each)]

    constants = {name: value for name, value in asdict(TUNING).items() if name in (names or [name])}
    headings = ["Constant", "Value", "Panel, error", "Its intervals", "M1, error", "Its intervals"]
    rows = (row(name, factor * value) for name, value in constants.items() for factor in (0.5, 2))
    print_table("Scores over those with the present constants", headings, rows)


if __name__ == "__main__":
    main(sys.argv[1:])
