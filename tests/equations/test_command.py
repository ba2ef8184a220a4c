import json

import numpy as np
import pytest
from click.testing import CliRunner

from tauflow.cli import main


def simulate(*arguments):
    return CliRunner().invoke(main, ["simulate", *map(str, arguments)])


def test_text_goes_to_json():
    result = simulate(
        *("--equations", "x' = a*x(t - 1)", "--set", "a=-1", "--history", 1),
        *("--until", 0.3, "--dt", 0.1, "--json"),
    )
    assert json.loads(result.stdout) == {
        "time": [0, 0.1, 0.2, 0.3],
        "x": pytest.approx([1, 0.9, 0.8, 0.7]),
    }


def test_files_give_the_equations_the_history_and_the_inputs(tmp_path):
    files = {
        "equations": "x' = x(t - 2) + u\ninput u",
        "history": "time,x\n10,0\n11,1\n12,2\n",
        "inputs": "time,u\n0,0\n1,5\n2,5\n",
    }
    arguments = ["--until", 2, "--dt", 1]
    for name, text in files.items():
        (tmp_path / name).write_text(text)
        arguments += [f"--{name}", tmp_path / name]
    assert simulate(*arguments, "-o", tmp_path / "out.csv").exit_code == 0
    written = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(written, [[0, 2], [1, 2.5], [2, 9]])
    assert simulate(*arguments, "-o", tmp_path / "equations").exit_code == 2
    assert (tmp_path / "equations").read_text() == files["equations"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--equations", "x' = 2x"], "column 7"),
        (["--equations", "x' = x^2", "--history", "x=1"], "blows up at t = 1"),
        (["--equations", "lorenz", "--set", "rho"], "NAME=NUMBER"),
        (["--equations", "lorenz", "--set", "r=1"], "not among"),
        (["--equations", "lorenz", "--dt", 0], "positive"),
        (["--equations", "lorenz", "--history", "absent.csv"], "absent.csv"),
        (["--equations", "absent.txt"], "absent.txt"),
        ([], "--equations"),
    ],
)
def test_bad_input_is_one_message(arguments, words):
    result = simulate("--until", 5, *arguments)
    assert result.exit_code == 2
    assert words in result.stderr
