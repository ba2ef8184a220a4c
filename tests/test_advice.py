import numpy as np
import pytest

import tauflow
from tauflow import Equations, systems


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: Equations("x' = -x").simulate(times=[1]), r"--history x=VALUE.*x\(0\) = 1"),
        (lambda: Equations("x' = u; input u").simulate(0, [1]), "--inputs u=VALUE"),
        (lambda: Equations("x' = e^(-x)"), r"write exp\(x\)"),
        (lambda: tauflow.respond(tauflow.VaryingFilter(), np.ones(500)), "smaller inputs"),
        (lambda: systems.lorenz().generate(10, dt=1e10), "over the limit"),
        (lambda: systems.lorenz().generate(10, transient=1e10), "over the limit"),
        (
            lambda: tauflow.bifurcation_diagram(systems.ikeda(), "mu", [1, 2], duration=1e10),
            "duration=1e.10 is over the limit",
        ),
    ],
)
def test_a_refusal_names_the_fix(call, advice):
    with pytest.raises(tauflow.TauflowError, match=advice):
        call()
