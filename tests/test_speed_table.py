"""The table of time and memory leaves out no operation, and counts no other process's memory."""

import importlib
import inspect
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import tauflow
from tauflow.cli import main


@pytest.fixture
def speed(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1])
    return importlib.import_module("benchmarks.speed")


def test_every_command_has_a_row(speed):
    assert {row.command.split()[0] for row in speed.OPERATIONS if row.command} == set(main.commands)


def test_every_public_function_has_a_row(speed):
    called = {
        name for row in speed.OPERATIONS for name in re.findall(r"tauflow\.(\w+)", row.python)
    }
    functions = {name for name in tauflow.__all__ if inspect.isfunction(getattr(tauflow, name))}
    assert "fit" in functions
    assert not functions - called


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_peak_is_the_operation_s_own(speed, tmp_path):
    ballast = np.ones(2**25)
    small, large = speed.Bench(tmp_path).python("len(b'x' * n)", [{"n": 1}, {"n": 100 * 2**20}])
    assert small["megabytes"] < ballast.nbytes / 2**20 / 4
    assert large["megabytes"] - small["megabytes"] == pytest.approx(100, abs=5)
