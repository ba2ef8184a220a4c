import json
import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.image import imread

from tauflow import ORNN, DelayNetwork, WindowCost
from tauflow.cli import main
from tauflow.experiments.tokuda import attractors, resources
from tauflow.experiments.tokuda.contenders import NAMES, contenders
from tauflow.experiments.tokuda.setting import (
    FULL,
    MACKEY_GLASS,
    PROBLEMS,
    ROSSLER,
    Invariants,
    teacher,
)

FIGURES = [*(f"figure{number}" for number in range(2, 8)), "table1"]
each_problem = pytest.mark.parametrize("problem", PROBLEMS, ids=["mackey_glass", "rossler"])


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """The folder and the printed JSON of a reduced run that was given no folder."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        result = CliRunner().invoke(main, ["reproduce", "tokuda", "--quick", "--json"])
    assert result.exit_code == 0, result.output
    printed = json.loads(result.stdout)
    return home / printed["folder"], printed


@pytest.mark.parametrize("name", FIGURES)
def test_every_figure_is_a_picture_and_a_table(outcome, name):
    folder, _ = outcome
    assert imread(folder / f"{name}.png")[..., :3].std() > 0.05
    table = pd.read_csv(folder / f"{name}.csv")
    assert len(table) > 10
    assert table.notna().all(axis=None)


def test_the_scan_peaks_at_the_true_delay(outcome):
    scan = pd.read_csv(outcome[0] / "figure2.csv", index_col="delay")["maximal_correlation"]
    assert (scan.index[0], scan.idxmax(), scan.index[-1]) == (4, 17, 20)


@pytest.mark.parametrize(("name", "spread"), [("figure4", 0.226), ("figure5", 2.13)])
def test_portraits_are_in_the_signals_own_units(outcome, name, spread):
    curves = pd.read_csv(outcome[0] / f"{name}.csv", index_col="time")
    np.testing.assert_allclose(curves.std(), spread, rtol=0.15)


def test_claims_are_printed_and_saved_whether_or_not_they_hold(outcome):
    folder, printed = outcome
    assert pd.read_csv(folder / "claims.csv").to_dict("records") == printed["findings"]
    (cycle,) = (item for item in printed["findings"] if "a = 0.4 " in item["claim"])
    assert not cycle["holds"]
    assert "0.42" in cycle["measured"]
    assert any(item["holds"] for item in printed["findings"])


def test_a_folder_in_use_is_refused(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = CliRunner().invoke(main, ["reproduce", "tokuda", "-o", str(tmp_path)])
    assert result.exit_code == 2
    assert "not empty" in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@each_problem
def test_the_teacher_makes_the_papers_hundred_windows(problem):
    data = teacher(problem, 0).values[: problem.middle + 1]
    cost = WindowCost(DelayNetwork(problem.delays), data, problem.dt, problem.window, "euler")
    assert len(cost.windows.starts) == 100
    assert not np.isnan(cost.windows.targets).any()


@each_problem
@pytest.mark.parametrize("name", NAMES)
def test_learning_never_sees_the_second_half(problem, name):
    contender, signal = contenders(problem, 0)[name], teacher(problem, 0).values
    spoiled = np.where(np.arange(len(signal)) > problem.middle, 9.0, signal)
    first, second = (contender.learn(values, 3)[0].weights for values in (signal, spoiled))
    np.testing.assert_array_equal(first, second)


@each_problem
@pytest.mark.parametrize("name", NAMES)
def test_every_network_predicts_the_same_samples(problem, name):
    # Without weights a flow stays where it starts, and the map gives zero.
    contender, clean = contenders(problem, 0)[name], teacher(problem, 0).values
    idle = contender.start.with_parameters(0 * contender.start.weights)
    noisy = clean + np.random.default_rng(0).normal(0, 0.5, len(clean))
    ahead = round(problem.horizon / problem.dt)
    guess = 0 if name == "TDNN" else noisy[problem.middle : -ahead]
    expected = np.sqrt(np.mean((clean[problem.middle + ahead :] - guess) ** 2))
    spread = clean[problem.middle - (contender.reach if name != "ORNN" else 0) :].std()
    assert contender.error(idle, clean, noisy) == pytest.approx(expected / spread, rel=1e-9)


@each_problem
def test_default_training_finds_the_chaos(problem):
    effort = replace(FULL, max_iterations=500, spectrum_tolerance=0.02)
    found = attractors.measure(attractors.learn(problem, attractors.DEFAULT, 2, effort), effort)
    exponent, dimension = {MACKEY_GLASS: (0.00513, 2.1326), ROSSLER: (0.0817, 2.0253)}[problem]
    assert found.exponent == pytest.approx(exponent, rel=0.15)
    assert found.dimension == pytest.approx(dimension, abs=0.03)


def test_opposite_errors_do_not_cancel_and_runaways_count():
    low, high = (attractors.Attractor(x, dimension=2 + x) for x in (0.5, 1.5))
    truth, runaway = Invariants(1.0, 3.0), attractors.Attractor()
    assert attractors.median_misses([low, high], truth) == (0.5, 0.5)
    assert attractors.median_misses([low, runaway, runaway], truth) == (math.inf, math.inf)


@given(delay=st.integers(0, 30), width=st.integers(1, 8), steps=st.integers(1, 40))
def test_the_table_times_two_ways_to_one_gradient(delay, width, steps):
    network = DelayNetwork([delay / 10], width, channels=3) if delay else ORNN(3, width)
    forward, backward = (resources.gradient_function(network, a, steps)() for a in ("RTRL", "TDRL"))
    np.testing.assert_allclose(forward, backward, rtol=1e-8, atol=1e-10)
