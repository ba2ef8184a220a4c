import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from oracles import dead_time_plant, mackey_glass, noisy

from tauflow.cli import main

LEVEL, VALVE = dead_time_plant(330, 4.0)


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A plant's record, the plan that follows it, and its model."""
    folder = tmp_path_factory.mktemp("plant")
    table = pd.DataFrame(
        {"time_s": 3 * np.arange(330), "valve": VALVE, "level": noisy(LEVEL, 0.01)}
    )
    table[:300].to_csv(folder / "past.csv", index=False)
    table[300:].drop(columns="level").to_csv(folder / "plan.csv", index=False)
    table[310:].drop(columns="level").to_csv(folder / "late.csv", index=False)
    (folder / "fit.txt").write_text(
        run("fit", folder / "past.csv", "--input", "valve", "-o", folder / "model").stdout
    )
    return folder


def test_fit_prints_the_delays_the_model_and_its_error(folder):
    text = (folder / "fit.txt").read_text()
    assert all(
        words in text for words in ("Dead time from valve to level", "Chosen", "linear model")
    )


def test_forecast_follows_the_plan(folder):
    result = run("forecast", folder / "model", folder / "past.csv", "--inputs", folder / "plan.csv")
    table = pd.read_csv(io.StringIO(result.stdout))
    assert table.time_s.tolist() == list(range(900, 990, 3))
    np.testing.assert_allclose(table.level, LEVEL[300:], atol=0.03)


def test_smooth_writes_every_row(folder, tmp_path):
    run("smooth", folder / "model", folder / "past.csv", "-o", tmp_path / "out.csv")
    assert (pd.read_csv(tmp_path / "out.csv").level - LEVEL[:300]).std() < 0.005 * LEVEL.std()


def test_delays_gives_json_and_a_picture(tmp_path):
    pd.DataFrame({"$x^$": mackey_glass(300)}).to_csv(tmp_path / "y.csv", index=False)
    result = run("delays", tmp_path / "y.csv", "--dt", 2, "--json", "--plot", tmp_path / "y.png")
    assert json.loads(result.stdout)["delays"] == pytest.approx([34], abs=0.01)
    assert (tmp_path / "y.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("forecast model past.csv --steps 5", "--inputs"),
        ("forecast model past.csv --steps 50 --inputs plan.csv", "30 steps, not 50"),
        ("forecast model past.csv --inputs late.csv", "starts at 900"),
        ("forecast past.csv past.csv --steps 5", "not a tauflow model"),
        ("fit past.csv -o past.csv", "an input of this command"),
        ("fit past.csv -o absent/model", "Cannot write"),
    ],
)
def test_bad_input_is_one_message(folder, monkeypatch, arguments, words):
    monkeypatch.chdir(folder)
    result = run(*arguments.split(), status=2)
    assert words in result.stderr
    assert len(result.stderr.splitlines()) == 1


def test_text_in_a_number_column_is_located(tmp_path):
    values = [*map(str, mackey_glass(99))]
    values[40] = "oops"
    (tmp_path / "y.csv").write_text("\n".join(["x", *values]))
    message = run("fit", tmp_path / "y.csv", status=2).stderr
    assert "oops" in message
    assert "42" in message


def test_the_demo_finds_the_delay_and_draws(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "Delay from x to x: 17.0" in run("demo").stdout
    assert len(list((tmp_path / "tauflow-demo").iterdir())) == 4


@pytest.mark.slow
def test_the_laser_is_fitted_and_forecast(shared_data, tmp_path):
    lines = (shared_data / "real/santafe_a_laser.csv").read_text().splitlines()
    (tmp_path / "laser.csv").write_text("\n".join(lines[:1001]))
    run("fit", tmp_path / "laser.csv", "-o", tmp_path / "laser", "--effort", 0.3)
    result = run("forecast", tmp_path / "laser", tmp_path / "laser.csv", "--steps", 40, "--json")
    truth = [float(line.split(",")[1]) for line in lines[1001:1041]]
    np.testing.assert_allclose(json.loads(result.stdout)["intensity"], truth, atol=25)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("fit y.csv --equations law.txt -o law.txt", "an input of this command"),
        ("fit y.csv --equations law.txt --report law.txt", "an input of this command"),
        ("backtest y.csv --steps 2 -o a.png --plot ./a.png", "the same file"),
        ("fit y.csv -o -", "cannot go to standard output"),
    ],
)
def test_no_output_replaces_an_input_or_another_output(tmp_path, monkeypatch, arguments, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "y.csv").write_text("x\n1\n")
    (tmp_path / "law.txt").write_text("x' = -x")
    assert words in run(*arguments.split(), status=2).stderr


def test_a_file_on_standard_input_is_not_overwritten(folder):
    command = [sys.executable, "-m", "tauflow", "smooth", "model", "-", "-o", "past.csv"]
    with (folder / "past.csv").open() as file:
        result = subprocess.run(command, stdin=file, cwd=folder, capture_output=True, text=True)
    assert "an input of this command" in result.stderr


def test_signals_called_time_and_recording_are_smoothed_like_any_other(tmp_path):
    noise = np.random.default_rng(0).standard_normal((80, 2))
    table = pd.DataFrame(noise, columns=["time", "recording"]).assign(run=np.repeat([1, 2], 40))
    table.to_csv(path := tmp_path / "y.csv", index=False)
    options = "--time none --group run --width 0 --effort 0.1"
    run("fit", path, *options.split(), "-o", tmp_path / "model")
    heading = run("smooth", tmp_path / "model", path).stdout.splitlines()[0]
    assert heading == "recording_,time_,time,recording"


def test_csv_is_not_written_under_the_name_of_a_workbook(folder):
    result = run("smooth", folder / "model", folder / "past.csv", "-o", folder / "a.xlsx", status=2)
    assert "written as CSV" in result.output
    assert not (folder / "a.xlsx").exists()


def test_backtest_warns_of_the_models_own_training_data(folder):
    arguments = "backtest", folder / "past.csv", "--model", folder / "model", "--steps", 2
    assert "flatter" in run(*arguments, "--origins", 3).stderr
    assert "flatter" not in run(*arguments, "--origins", 3, "--start", 280).stderr
