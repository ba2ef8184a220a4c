import json
import subprocess
import sys

from click.testing import CliRunner

from tauflow.cli import main

TABLE = "day,u,y\n0,1,5\n1,2,\n2,2,3\n4,2,7\n"


def inspect(*arguments):
    return CliRunner().invoke(main, ["inspect", *arguments], input=TABLE)


def test_inspect_describes_standard_input():
    assert "day: 0 to 4, step 1 day, 1 absent" in inspect("-").stdout
    assert "step 2 days" in CliRunner().invoke(main, ["inspect", "-"], "day,y\n0,1\n2,5").stdout
    (summary,) = json.loads(inspect("-", "--input", "u", "--json").stdout)["recordings"]
    assert [column["name"] for column in summary["inputs"]] == ["u"]
    assert (summary["signals"][0]["mean"], summary["signals"][0]["missing"]) == (5, 1)


def test_bad_input_is_one_message_and_status_2():
    result = inspect("-", "--signal", "z")
    assert (result.exit_code, result.stdout) == (2, "")
    assert (
        result.stderr == "Error: There is no column 'z'. The columns are: 1 'day', 2 'u', 3 'y'.\n"
    )


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "tauflow", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "inspect" in result.stdout
    assert not imported & {"numpy", "pandas", "numba"}
