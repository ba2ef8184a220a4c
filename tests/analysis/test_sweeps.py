"""Sweeps along a parameter, and the command that shows every analysis."""

import json

import numpy as np
import pytest
from click.testing import CliRunner

import tauflow
from tauflow import Equations
from tauflow.cli import main

# The normal form of Hopf's bifurcation: a cycle of radius sqrt(mu) with exponents 0 and -2 mu.
HOPF = "g = mu - x^2 - y^2; x' = g*x - y; y' = g*y + x; input mu; x(0) = 0.5; y(0) = 0"


def test_a_diagram_shows_the_radius_of_the_cycle():
    diagram = tauflow.bifurcation_diagram(Equations(HOPF), "mu", [-0.5, 0.25, 1.0])
    for maxima, minima, radius in zip(diagram.maxima, diagram.minima, [0, 0.5, 1], strict=True):
        np.testing.assert_allclose(np.r_[maxima, -minima], radius, atol=1e-4)
    assert "-0.5: no oscillation\n  0.25 to 1: a cycle with 1 peak" in repr(diagram)


def test_exponents_follow_the_parameter():
    sweep = tauflow.lyapunov_sweep(Equations(HOPF), "mu", [-0.5, 0.25, 1.0])
    np.testing.assert_allclose(sweep.exponents, [[-0.5, -0.5], [0, -0.5], [0, -2]], atol=0.02)
    assert set(sweep.verdicts) == {"not chaotic"}


def test_values_that_run_away_are_marked():
    system = Equations("x' = r + x^2; x(0) = 0", r=0)
    assert "1: runs away" in repr(tauflow.bifurcation_diagram(system, "r", [-1, 1]))
    assert tauflow.lyapunov_sweep(system, "r", [-1, 1]).verdicts[1] == "runs away"
    with pytest.raises(tauflow.DivergenceError, match="every r"):
        tauflow.bifurcation_diagram(system, "r", [1, 2])


def test_the_command_shows_every_analysis(tmp_path):
    names = ["lyapunov", "equilibria", "linear", "step", "frequency"]
    names += ["stability", "bifurcation", "exponents"]
    arguments = [
        *("analyze", "--equations", "x' = u - x*x(t - 1); input u; x(0) = 0.7", "--inputs", "1"),
        *("--vary", "u", "1", "2", "--points", "3", "--json", "-o", str(tmp_path / "all")),
        *(word for name in names for word in ("--show", name)),
    ]
    results = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
    assert list(results) == names
    assert results["step"]["gain"] == pytest.approx(0.5)
    root = results["equilibria"]["points"][1]["roots"][0]
    assert results["lyapunov"]["exponents"][0] == pytest.approx(root[0], rel=0.03)
    assert len(list((tmp_path / "all").iterdir())) == 2 * len(names)


def test_the_command_goes_on_without_an_analysis_that_does_not_apply():
    result = CliRunner().invoke(main, ["analyze", "--equations", "x' = sin(t) - x; x(0) = 0"])
    assert "Not chaotic" in result.stdout
    assert "no result for equilibria" in result.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["--equations", "lorenz", "--show", "stability"],
        ["--equations", "lorenz", "--show", "step"],
    ],
)
def test_the_command_refuses_what_it_cannot_do(arguments):
    assert CliRunner().invoke(main, ["analyze", *arguments]).exit_code == 2
