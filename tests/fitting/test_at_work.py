"""Plans, watches and controllers, tried on the plants that their models came from."""

import io
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from matplotlib.figure import Figure
from saved_models import FOLDERS
from scipy.signal import lfilter

import tauflow
from tauflow.cli import main

POLE = np.exp(-1 / 8)


def plant(u, gain=2.0, curve=lambda u: u):
    """A time constant of 8 and a dead time of 4."""
    return 10 + lfilter([0] * 5 + [1 - POLE], [1, -POLE], gain * curve(u))


def logged(rows, seed, **settings):
    rng = np.random.default_rng(seed)
    u = np.r_[np.zeros(6), np.repeat(rng.uniform(-1.5, 1.5, rows), 6)][:rows]
    return plant(u, **settings) + 0.02 * rng.standard_normal(rows), u


@pytest.fixture(scope="module")
def linear():
    return tauflow.process_model(*logged(900, 0)[:1], inputs=logged(900, 0)[1])


@pytest.fixture(scope="module")
def curved():
    y, u = logged(600, 0, curve=np.tanh)
    return tauflow.fit(y, inputs=u, effort=0.1)


@pytest.mark.parametrize(("name", "curve"), [("linear", lambda u: u), ("curved", np.tanh)])
def test_a_plan_brings_the_true_plant_to_its_target_within_the_bounds(name, curve, request):
    y, u = logged(100, 1, curve=curve)
    plan = request.getfixturevalue(name).plan(y, 11.2, 40, inputs=u, bounds=(-1, 1))
    assert plan.reached
    assert np.abs(plan.inputs).max() <= 1
    truth = plant(np.r_[u, plan.inputs], curve=curve)[100:]
    assert truth[-10:] == pytest.approx(11.2, abs=0.04)
    assert plan.forecast.mean == pytest.approx(truth, abs=0.05)
    figure = plan.plot(Figure().subplots()).figure
    assert np.array_equal(figure.axes[1].lines[0].get_ydata(), plan.inputs)


def test_a_target_beyond_the_bounds_is_said_not_to_be_reached(linear, tmp_path):
    y, u = logged(100, 1)
    linear.save(tmp_path / "model")
    pd.DataFrame({"x": y, "u": u}).to_csv(tmp_path / "log.csv", index=False)
    options = ["--target", "15", "--steps", "30", "--bounds", "-1", "1"]
    run = CliRunner().invoke(main, ["plan", f"{tmp_path}/model", f"{tmp_path}/log.csv", *options])
    assert "not reached" in run.stderr
    assert list(pd.read_csv(io.StringIO(run.stdout)).u[3:20]) == pytest.approx([1] * 17)


@pytest.mark.parametrize(("name", "curve"), [("linear", lambda u: u), ("curved", np.tanh)])
def test_a_watch_alarms_at_its_rate_and_soon_after_the_gain_is_halved(name, curve, request):
    y, u = logged(4200, 2, curve=curve, gain=np.where(np.arange(4200) < 4000, 2.0, 1.0))
    y[500:503] = np.nan
    readings = list(map(request.getfixturevalue(name).stream(0.02).update, y, u, strict=True))
    expected, _, alarms = map(np.array, zip(*readings, strict=True))
    assert np.nanstd((y - expected)[100:4000]) < 0.025
    assert 0.004 < alarms[100:4000].mean() < 0.05
    assert alarms[4000:4024].any()
    assert alarms[4100:].mean() > 0.9


def test_a_nonlinear_model_is_reduced_and_tuned_at_its_operating_point(curved):
    slope = 2 / np.cosh(0.8) ** 2
    assert curved.subjects.plant is None
    steep, flat = curved.tune(inputs=0.0), curved.tune(inputs=0.8)
    assert flat.gain / steep.gain == pytest.approx(2 / slope, rel=0.1)
    assert flat.response[-1] == pytest.approx(1, abs=0.02)
    pytest.importorskip("control")
    transfer = curved.to_control(pade=4, inputs=0.8)
    assert transfer(0.1j) == pytest.approx(slope * np.exp(-0.4j) / (1 + 0.8j), abs=0.05)


def stepped_alone(model, inputs, folder):
    """Run the exported file in a Python that can import NumPy, but not tauflow or SciPy."""
    tauflow.export(model, folder / "exported.py")
    script = (
        "import json, sys; sys.modules.update(tauflow=None, scipy=None); import exported\n"
        "model, u = exported.load(), json.load(sys.stdin)\n"
        "run = [model.step(*pair).tolist() for pair in zip(u, u[1:])]\n"
        "print(json.dumps([exported.VARIABLES, run]))"
    )
    text = json.dumps(inputs.tolist()).encode()
    return json.loads(
        subprocess.check_output([sys.executable, "-c", script], cwd=folder, input=text)
    )


@pytest.mark.parametrize("name", ["linear", "curved"])
def test_an_exported_plant_steps_as_it_simulates(name, request, tmp_path):
    model, u = request.getfixturevalue(name), logged(31, 3)[1]
    expected = model.simulate(times=np.arange(31.0), inputs=u, rtol=1e-13)[1:]
    assert np.abs(stepped_alone(model, u, tmp_path)[1] - expected).max() < 1e-9


@pytest.mark.parametrize("name", ["plain", "fitted_equations", "hidden_states", "joint"])
def test_other_exported_models_step_as_they_simulate(name, tmp_path):
    model = tauflow.load(FOLDERS[2] / f"{name}.tauflow")
    u = np.cos(np.arange(26.0))[:, None][:, : len(model.layout.input_names)]
    expected = model.simulate(times=np.arange(26.0), inputs=u if u.size else None, rtol=1e-13)[1:]
    assert np.abs(stepped_alone(model, u, tmp_path)[1] - expected).max() < 1e-9


def test_a_name_stays_text_in_an_exported_file(tmp_path):
    name, (y, u) = "'''\"]\nraise SystemExit(3) # {°C}", logged(60, 0)
    model = tauflow.process_model(pd.DataFrame({name: y}), inputs=u)
    assert stepped_alone(model, u[:3], tmp_path)[0][0] == model.layout.names[0]


def test_a_networks_step_response_has_a_band_about_as_wide_as_its_error(curved):
    step = tauflow.step_response(curved, inputs=0.5)
    width, error = (step.upper - step.lower)[-1], abs(step.gain - 2 / np.cosh(0.5) ** 2)
    assert error < width < 0.1
    assert step.upper[0] == step.lower[0]
