import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import noisy
from scipy.signal import lfilter

import tauflow
from tauflow import Equations
from tauflow.cli.fit import fit as fit_command
from tauflow.systems import lorenz, mackey_glass

TRUTH = {"a": 0.2, "b": 0.1, "n": 10.0, "tau": 17.0}
ROUGH = mackey_glass(a=0.26, b=0.07, n=13, tau=12)


def check_recovery(model, truth, share):
    for name, value in truth.items():
        error = model.parameter_errors[name]
        assert error < share * abs(value), name
        assert abs(model.parameters[name] - value) < 3.5 * error, name


@pytest.fixture(scope="module")
def blood():
    return mackey_glass().generate(1000, noise=0.1)


@settings(max_examples=4)
@given(st.lists(st.sampled_from([0.7, 1.3]), min_size=4, max_size=4), st.integers(0, 99))
def test_mackey_glass_is_recovered_from_rough_guesses(factors, seed):
    guess = mackey_glass(*np.multiply(list(TRUTH.values()), factors))
    model = tauflow.fit(mackey_glass().generate(1000, noise=0.1, seed=seed), model=guess)
    check_recovery(model, TRUTH, 0.01)
    assert model.delays.tolist() == [model.parameters["tau"]]


def test_standard_errors_match_the_closed_form_of_a_random_decay():
    rate, count = 0.2, 3000
    kept = np.exp(-rate)
    y = lfilter([1], [1, -kept], np.random.default_rng(0).standard_normal(count))
    model = tauflow.fit(y, model=Equations("x' = -k*x", k=1.0))
    expected = np.sqrt((1 - kept**2) / count) / kept
    assert model.parameter_errors["k"] == pytest.approx(expected, rel=0.15)
    assert abs(model.parameters["k"] - rate) < 3 * expected


def test_gaps_are_crossed(blood):
    y = np.where(np.random.default_rng(0).random(1000) < 0.4, np.nan, blood)
    y[400:460] = np.nan
    check_recovery(tauflow.fit(y, model=ROUGH), TRUTH, 0.01)


def test_sparse_samples_do_not_bias_the_answer():
    y = mackey_glass().generate(400, dt=5.0, noise=0.01)
    check_recovery(tauflow.fit(y, dt=5.0, model=ROUGH), TRUTH, 1e-3)
    x = lorenz().generate(400, dt=0.12, noise=0.01)
    check_recovery(tauflow.fit(x, dt=0.12, model=lorenz(13, 20, 3.4)), lorenz().parameters, 1e-3)


def test_hidden_variables_inputs_and_time(tmp_path):
    text = "input u; hidden h; h' = (k*u(t - d) - h)/T1; y' = (h - y)/T2 + s*sin(t/20)"
    truth = {"k": 2e3, "d": 7.4, "T1": 3.0, "T2": 15.0, "s": 30.0}
    u, time = np.random.default_rng(1).standard_normal(60).repeat(15), np.arange(900.0)
    clean = Equations(text, truth).simulate(0.0, time, inputs=u)[:, 1]
    table = pd.DataFrame({"time": time, "u": u, "other": time % 7, "y": noisy(clean, 0.05)})
    guess = Equations(text, k=3e3, d=5, T1=2, T2=20, s=0)
    model = tauflow.fit(table[100:800], time="time", model=guess)
    check_recovery(model, truth, 0.05)
    assert model.input_delays.tolist() == [model.parameters["d"]]

    model.save(tmp_path / "plant.tauflow")
    loaded = tauflow.load(tmp_path / "plant.tauflow")
    assert (loaded.parameters, loaded.parameter_errors) == (
        model.parameters,
        model.parameter_errors,
    )
    forecast = loaded.forecast(table[500:800], 100, u[800:], time="time")
    assert np.abs(forecast.mean[:, 0] - clean[800:]).max() < 0.05 * clean.std()
    assert np.std(loaded.smooth(table, time="time")[:, 0] - clean) < 0.02 * clean.std()


def test_a_neural_term_stands_in_for_the_unknown_part(blood):
    guess = Equations("x' = neural(x(t - tau), width=4) - b*x", b=0.13, tau=14)
    model = tauflow.fit(blood, model=guess)
    check_recovery(model, {"b": 0.1, "tau": 17.0}, 0.02)
    assert "and 12 neural weights" in str(model)


def test_inseparable_parameters_are_named(blood):
    text = "x' = a*g*x(t - tau)/(1 + x(t - tau)^10) - (b + c)*x"
    model = tauflow.fit(blood, model=Equations(text, a=0.1, g=3, b=0.05, c=0.02, tau=20))
    assert set(model.estimates.inseparable) == {("a", "g"), ("b", "c")}
    assert model.parameter_errors["g"] == np.inf
    assert model.parameters["a"] * model.parameters["g"] == pytest.approx(0.2, rel=0.02)
    assert "cannot separate a and g" in str(model)


@pytest.mark.parametrize("process_noise", [True, False])
def test_the_scale_of_a_hidden_variable_is_not_determined(process_noise):
    plant = Equations("input u; hidden h; h' = k*u - h/3; y' = c*h - y/T", k=1, c=2, T=15)
    u = np.random.default_rng(1).standard_normal(40).repeat(15)
    y = noisy(plant.simulate(0.0, np.arange(600.0), inputs=u)[:, 1], 0.05)
    guess = plant.with_parameters({"k": 1.4, "T": 10})
    model = tauflow.fit(y, inputs=u, model=guess, process_noise=process_noise)
    assert model.estimates.inseparable == (("k", "c"),)
    check_recovery(model, {"T": 15.0}, 0.01)


def test_equations_are_trusted_beyond_the_range_of_the_data():
    growth = 10 * np.exp(0.05 * np.arange(120))
    y = noisy(growth[:60], 0.02)
    forecast = tauflow.fit(y, model=Equations("x' = r*x", r=0.1)).forecast(y, 60)
    assert forecast.mean == pytest.approx(growth[60:], rel=0.05)


def test_bounds_and_fixed_values_hold(blood):
    model = tauflow.fit(blood, model=ROUGH, bounds={"n": (10.2, None)}, fixed={"tau": 17.01})
    assert (model.parameters["n"], model.parameters["tau"]) == (10.2, 17.01)
    assert model.parameter_errors["tau"] == 0
    assert "n is at a bound" in str(model)


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        (Equations("x' = a*sqrt(-x)", a=1), "not finite"),
        (Equations("x' = -k*x", k=1), "The fit failed"),
    ],
)
def test_a_failed_fit_raises(blood, equations, message):
    with pytest.raises(tauflow.FitError, match=message):
        tauflow.fit(blood, model=equations)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fixed": ["z"]}, "'z' is not among"),
        ({"fixed": list(TRUTH)}, "no free parameter"),
        ({"fixed": 3}, "list of names"),
        ({"bounds": {"a": (0, 0.1)}}, "a starts at 0.26"),
        ({"bounds": {"a": 1}}, r"must be \(low, high\)"),
        ({"bounds": {"a": (0, np.nan)}}, "not within"),
        ({"model": lorenz()}, "hidden NAME"),
        ({"model": Equations("x' = -k*x(t - x^2)", k=1)}, "simulat"),
    ],
)
def test_bad_options_are_explained(blood, options, message):
    with pytest.raises(tauflow.TauflowError, match=message):
        tauflow.fit(blood, **{"model": ROUGH, **options})


def test_the_command_line(blood, tmp_path):
    pd.DataFrame({"time": np.arange(1000), "x": blood}).to_csv(tmp_path / "x.csv", index=False)
    words = "--equations mackey_glass --set tau=21 --fix n --bound tau=10:25 --bound b=0: --json"
    result = CliRunner().invoke(fit_command, [str(tmp_path / "x.csv"), *words.split()])
    facts = json.loads(result.stdout)
    assert facts["parameters"] == pytest.approx(TRUTH, rel=0.02)
    assert facts["parameter_errors"]["n"] == 0
    for words in ("--fix n", "--equations mackey_glass --bound tau=3"):
        assert (
            CliRunner().invoke(fit_command, [str(tmp_path / "x.csv"), *words.split()]).exit_code
            == 2
        )
