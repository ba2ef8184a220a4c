"""Prediction errors under noise in the teacher (Figure 6) and in the initial state (Figure 7)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from tauflow.experiments.results import Results
from tauflow.experiments.tokuda.contenders import NAMES, contenders
from tauflow.experiments.tokuda.setting import MACKEY_GLASS, ROSSLER, Effort, Problem, teacher
from tauflow.parallel import parallel_map
from tauflow.plotting import new_figure

_NOISY = {6: "teacher", 7: "initial state"}
_STYLES = dict(zip(NAMES, ("s-", "x:", "o--"), strict=True))  # As in the paper.
_ALIKE = 2.0  # Errors within this factor count as similar.


def run(
    results: Results, report: Callable[[str], None], problems: Sequence[Problem], effort: Effort
) -> None:
    jobs = [(problem, seed, effort) for problem in problems for seed in range(effort.seeds)]
    trials = parallel_map(
        lambda job: _trials(*job),
        jobs,
        processes=effort.parallel,
        done=lambda count: report(f"Figures 6 and 7: {count} of {len(jobs)} teachers learned"),
    )
    rows = [row for own in trials for row in own]
    means = {}
    for number, table in pd.DataFrame(rows).groupby("figure"):
        _draw(results, number, table)
        means[number] = table.pivot_table("error", ["system", "noise"], "network")
        _judge_ranking(results, number, means[number])
    _judge_explanations(results, means[6], means[7])


def _trials(problem: Problem, seed: int, effort: Effort) -> list[dict[str, Any]]:
    clean = teacher(problem, seed).values
    # Every network and level gets the same noise, from another stream than the weights.
    noise = np.random.default_rng([seed, 1]).standard_normal(len(clean))
    rows = []
    for name, contender in contenders(problem, seed).items():
        learned = {
            level: contender.learn(clean + level * noise, effort.noise_iterations)
            for level in effort.noise_levels
        }
        for level in effort.noise_levels:
            for figure, (network, minimum), initial in (
                (6, learned[level], clean),
                (7, learned[0.0], clean + level * noise),
            ):
                row = {"figure": figure, "system": problem.name, "network": name, "noise": level}
                row |= {"seed": seed, "error": contender.error(network, clean, initial)}
                rows.append(row | {"iterations": minimum.iterations, "met_rule": minimum.converged})
    return rows


def _draw(results: Results, number: int, table: pd.DataFrame) -> None:
    figure = new_figure(10, 7.5)
    figure.suptitle(f"Figure {number}. Prediction error with noise in the {_NOISY[number]}")
    systems = table.groupby("system")
    grid = figure.subplots(2, len(systems), sharex=True)
    for (top, bottom), (system, part) in zip(grid.T, systems, strict=True):
        for name, trials in part.groupby("network"):
            errors = trials.groupby("noise")["error"]
            top.semilogy(errors.mean(), _STYLES[name], label=name)
            # One network that runs away can decide a mean.
            (line,) = bottom.semilogy(errors.median(), _STYLES[name])
            low, high = errors.quantile(0.25), errors.quantile(0.75)
            bottom.fill_between(low.index, low, high, fc=line.get_color(), alpha=0.15)
        top.set(title=system, ylabel="mean of the seeds, as in the paper")
        bottom.set(xlabel="noise, in standard deviations", ylabel="median and quartiles")
    grid[0, 0].legend()
    results.picture(f"figure{number}", figure, table.drop(columns="figure").to_dict("list"))


def _listed(values: pd.Series) -> str:
    return ", ".join(f"{name} {value:.2g}" for name, value in values.items())


def _judge_ranking(results: Results, number: int, means: pd.DataFrame) -> None:
    for system in means.index.unique("system"):
        errors = means.loc[system]
        winners = errors.idxmin(axis=1)
        results.judge(
            f"Figure {number}, {system}: the DRNN predicts best at every level of noise in the "
            f"{_NOISY[number]}",
            "the best is " + ", ".join(f"{name} at {level:.0%}" for level, name in winners.items()),
            (winners == "DRNN").all(),
        )
    rises = means.groupby("system").diff().dropna() > 0
    results.judge(
        f"Figure {number}: every network's error rises with the noise",
        f"it rises in {rises.to_numpy().sum()} of {rises.size} steps from one level to the next",
        rises.all(axis=None),
    )


def _judge_explanations(results: Results, taught: pd.DataFrame, started: pd.DataFrame) -> None:
    slight = taught.loc[ROSSLER.name].iloc[:2]
    ratios = slight["ORNN"] / slight["DRNN"]
    results.judge(
        "On Rössler with little noise, the DRNN and the ORNN predict about equally well",
        "the ORNN's error is "
        + " and ".join(f"{ratio:.2f} times the DRNN's at {at:.0%}" for at, ratio in ratios.items()),
        ratios.between(1 / _ALIKE, _ALIKE).all(),
    )
    for system in (MACKEY_GLASS.name, ROSSLER.name):
        rise = taught.loc[system].iloc[-1] - taught.loc[system].iloc[0]
        measured = f"from no noise to the most, the error rises by: {_listed(rise)}"
        results.judge(
            f"{system}: noise in the teacher harms the ORNN more than the TDNN",
            measured,
            rise["ORNN"] > rise["TDNN"],
        )
        results.judge(
            f"{system}: the DRNN withstands that noise about as well as the TDNN",
            measured,
            rise["DRNN"] <= _ALIKE * rise["TDNN"],
        )
    worst = started["DRNN"].groupby("system").max()
    results.judge(
        "A noisy initial state does not destabilise the DRNN",
        f"its largest mean error, where 1 is no better than a constant: {_listed(worst)}",
        (worst < 1).all(),
    )
