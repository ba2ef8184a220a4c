import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.image import imread

from tauflow.cli import main
from tauflow.experiments.back import attractors
from tauflow.experiments.results import Results


@pytest.fixture(scope="module")
def folder_and_verdicts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("back")
    result = CliRunner().invoke(main, ["reproduce", "back", "--quick", "--json", "-o", str(folder)])
    assert result.exit_code == 0, result.output
    return folder, {item["claim"]: item["holds"] for item in json.loads(result.stdout)["findings"]}


@pytest.mark.parametrize(
    "name", ["figure1", "figure2", "bias_shifting", "frozen_weights", "attractors"]
)
def test_each_experiment_leaves_a_picture_and_its_numbers(folder_and_verdicts, name):
    path = folder_and_verdicts[0] / name
    assert imread(path.with_suffix(".png"))[..., :3].std() > 0.05
    assert np.isfinite(pd.read_csv(path.with_suffix(".csv")).to_numpy()).all()


@pytest.mark.parametrize(
    ("opening", "holds"),
    [
        ("Figure 1", True),
        ("Figure 2", True),
        ("Eq. 32", False),
        ("Theorem 4, as printed", False),
        ("Theorem 4, with", True),
        ("Theorem 5", True),
        ("One recurrent network", False),  # A reduced run barely trains it.
    ],
)
def test_verdicts_follow_the_measurements(folder_and_verdicts, opening, holds):
    verdicts = folder_and_verdicts[1]
    assert [verdicts[claim] for claim in verdicts if claim.startswith(opening)] == [holds]


@pytest.mark.slow
def test_one_delayed_network_keeps_three_rhythms(tmp_path):
    attractors.run(Results(tmp_path), iterations=110)
    runs = pd.read_csv(tmp_path / "attractors.csv").to_numpy()
    periods = len(runs) / np.abs(np.fft.rfft(runs - runs.mean(axis=0), axis=0)).argmax(axis=0)
    np.testing.assert_allclose(periods, [50, 23.3, 13.1], rtol=0.06)


def test_a_quick_run_warns_before_its_verdicts(tmp_path, monkeypatch):
    def fail(results, report, quick):
        results.judge("A claim", "A figure", False)

    monkeypatch.setattr("tauflow.experiments.back.reproduce", fail)
    result = CliRunner().invoke(main, ["reproduce", "back", "--quick", "-o", str(tmp_path)])
    warning, verdict, *_ = result.stdout.splitlines()
    assert "too small to judge" in warning
    assert verdict.startswith("FAILS")
