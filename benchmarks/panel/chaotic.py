"""The chaotic systems of the dysts package (Gilpin 2021), from 512 samples of one coordinate."""

import importlib.util
import warnings

import numpy as np
import pandas as pd
import platformdirs

from benchmarks.common import on_each_core, print_table
from benchmarks.panel.methods import Series, chosen, tauflow_method, timed
from benchmarks.peers import chronos, parroting

_GIVEN, _AHEAD, _PERIOD = 512, 300, 30  # Samples.
_EVERY = 7  # Of the package's ordinary equations, in the order of their names.
_LOST = 30  # The sMAPE that ends the valid time.


def trajectory(name):
    """Return a system's first coordinate, standardised. It is cached, since some take minutes."""
    import dysts.flows

    path = platformdirs.user_cache_path("tauflow-benchmarks", ensure_exists=True) / f"{name}.npy"
    if not path.exists():
        with warnings.catch_warnings(action="ignore"):
            system = getattr(dysts.flows, name)()
            x = system.make_trajectory(_GIVEN + _AHEAD, pts_per_period=_PERIOD)[:, 0]
        np.save(path, (x - x.mean()) / x.std())
    return np.load(path)


def valid_time(mean, truth):
    """Return the periods until the running mean of the sMAPE first passes its limit."""
    smape = 200 * np.abs(mean - truth) / (np.abs(mean) + np.abs(truth))
    lost = smape.cumsum() / np.arange(1, len(truth) + 1) > _LOST
    return np.append(lost, True).argmax() / _PERIOD


def main(options):
    if not importlib.util.find_spec("dysts"):
        print("Skipped: the chaotic systems need dysts, from the peers extra.")
        return None
    from dysts.systems import get_attractor_list

    if not (names := chosen(get_attractor_list("continuous_no_delay")[::_EVERY], options)):
        return None
    problems = [
        Series(name, y, np.empty((len(y), 0)), _GIVEN, np.array([_GIVEN]), _AHEAD)
        for name, y in zip(names, on_each_core(trajectory, [(n,) for n in names]), strict=True)
    ]
    methods = {"tauflow": tauflow_method, "parroting": parroting.forecasts}
    methods |= {"chronos2": chronos.forecasts} if options.peers else {}
    scores = pd.DataFrame(
        (series.name, label, valid_time(result[0, 0], series.truth[0]), seconds)
        for label, method in methods.items()
        for series, (result, seconds) in zip(
            problems, timed(method, problems, options.seed), strict=True
        )
    ).set_axis(["name", "method", "valid_time", "processor_s"], axis=1)
    table = scores.pivot(index="name", columns="method", values="valid_time")[list(methods)]
    table = pd.concat([table.agg(["median", "mean"]).rename(str.capitalize), table])
    rows = [[name, *(f"{value:.2f}" for value in row)] for name, row in table.iterrows()]
    print_table(f"Valid times of {len(names)} chaotic systems, in periods", ["", *methods], rows)
    return scores
