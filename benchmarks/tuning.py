"""Leave out each heuristic in turn, and halve and double each constant of `tauflow.tuning`.

The development sets are the panel, the same series cut to their training parts, and M1. A
heuristic stays if they get worse without it. A constant stays if neither half nor twice its value
is clearly better. Each series' networks are trained once and serve all the rows, so what a change
would do to the search itself is not seen.
"""

import argparse
import contextlib
import functools
import sys
import warnings
from dataclasses import asdict, replace
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.common import on_each_core, print_table
from benchmarks.panel import competitions, measured
from benchmarks.panel.methods import tauflow_method
from benchmarks.tasks import geometric_mean
from tauflow.compose import current, mixture
from tauflow.compose.views import Transformed
from tauflow.families import learners
from tauflow.families.networks.pool import Pool
from tauflow.families.networks.search import Networks
from tauflow.families.options import Options
from tauflow.fitting import search
from tauflow.forecasters import network, track_record
from tauflow.selection.finalists import Finalists
from tauflow.tuning import TUNING

_contenders, _learned = Networks._contenders, Transformed.learned


def only(keep):
    """Patch the networks' shortlist down to the fits that pass ``keep(networks, fit)``."""
    return Networks, "_contenders", lambda own: [f for f in _contenders(own) if keep(own, f)]


def none(*_):
    return ()


WITHOUT = {
    "restarts": only(lambda own, fit: fit not in own.found),
    "free runs": only(lambda own, fit: fit.trained.steps == 1),
    "other scales": only(lambda own, fit: fit.view.scaling is own.view.scaling),
    "tempered evidence": (Pool, "tempered_evidence", lambda _, fits, __: np.ones(len(fits))),
    "second weighing": (Finalists, "retry", none),
    "networks' bias": (network, "bias", lambda *_: 0.0),
    "networks' unrest": (track_record, "_unrest", lambda _, s: np.ones((len(s.ends), 1))),
    "networks' run errors": (sys.modules[Networks.__module__], "usual_errors", lambda *_: None),
    "jumps in level": (current, "shifts", lambda samples, _: 0 * samples.states),
    "new weights": (current.Current, "reweighed", lambda _, weights, *__: weights),
    "growth": (mixture, "growth", lambda *_: 1.0),
    "robust mean": (TUNING, "straying", np.inf),
    "moving levels": (learners.MovingLevels, "propose", none),
    "kernels": (learners.Kernels, "propose", none),
    "Gaussian processes": (learners.GaussianProcesses, "propose", none),
}
CHANGES = {f"without {name}": change for name, change in WITHOUT.items()} | {
    f"{name} = {factor * value:g}": (TUNING, name, factor * value)
    for name, value in asdict(TUNING).items()
    for factor in (0.5, 2)
}


@contextlib.contextmanager
def remembering():
    """Let the fits of one series share their networks, and what their learners learn."""
    first, lessons, of = {}, {}, search.Problem.of

    def networks(problem, matched):
        if TUNING.nonlinear_gain in first:
            return first[TUNING.nonlinear_gain]
        own = first[TUNING.nonlinear_gain] = Networks(problem, matched)
        own.refit, own.search = functools.cache(own.refit), once(own.search)
        return own

    def learned(own, samples):
        data = hash(samples.series.tobytes()), TUNING.volatility_memory, TUNING.volatility_share
        if (key := (repr(own.inner) if own.learns else own, own.scaling, data)) not in lessons:
            lessons[key] = _learned(own, samples)
        return lessons[key]

    with (
        patch.object(search, "Networks", networks),
        patch.object(search.Problem, "of", once(of)),
        patch.object(Transformed, "learned", learned),
    ):
        yield


def once(function):
    results = []
    return lambda *given: (results or results.append(function(*given)) or results)[0]


def scores(series, names, alone):
    """Return the error and the interval score as they are, and then after each change."""
    results = []
    learning = patch.object(Options, "admit_learners", not alone)
    with learning, remembering(), warnings.catch_warnings(action="ignore"):
        for change in [None, *(CHANGES[name] for name in names)]:
            with patch.object(*change) if change else contextlib.nullcontext():
                found = measured.scores_of(series, tauflow_method(series, 0))
            results.append([found["error"], found["interval_score"]])
    return np.array(results)


def development_sets():
    index = pd.read_csv(measured.PANEL / "index.csv", index_col="name")
    panel = [measured.load(name, row.horizon, row.period) for name, row in index.iterrows()]
    earlier = [measured.split(s.name, s.y[: s.training], s.u, s.horizon, s.period) for s in panel]
    sets = {"Panel": panel, "Earlier": earlier, "M1": competitions.collection("M1")[::2]}
    return {name: [replace(s, origins=s.origins[::2]) for s in own] for name, own in sets.items()}


def main(wanted, alone):
    names = [name for name in CHANGES if any(word in name for word in wanted or [""])]
    rows, headings, sets = [[name] for name in names], ["Change"], development_sets()
    for title, problems in ({"Networks alone": sets["Panel"][::2]} if alone else sets).items():
        found = np.array(on_each_core(scores, [(series, names, alone) for series in problems]))
        headings += [f"{title}, error", "Its intervals"]
        for row, ratios in zip(rows, (found[:, 1:] / found[:, :1]).transpose(1, 2, 0), strict=True):
            row += [f"{geometric_mean(each):.3f}" for each in ratios]
    print_table("Scores over those of the present rules", headings, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks.tuning", description=__doc__)
    parser.add_argument("words", nargs="*", help="take only the changes whose names hold one")
    parser.add_argument("--alone", action="store_true", help="with no learners, as in a regime")
    options = parser.parse_args()
    main(options.words, options.alone)
