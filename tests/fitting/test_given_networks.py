import numpy as np
import pytest
from scipy.signal import lfilter

import tauflow
from tauflow.engine.program import Scheme
from tauflow.training.likelihood import Setting
from tauflow.training.samples import Samples
from tauflow.training.washing import WashedRegression


@pytest.fixture(scope="module")
def blood():
    return tauflow.systems.mackey_glass().generate(640)


def check_forecast(model, data, truth, steps, tolerance, folder, inputs=None):
    forecast = model.forecast(data[:-steps], steps, inputs)
    assert np.sqrt(np.mean(((forecast.mean - truth[-steps:]) / truth.std(axis=0)) ** 2)) < tolerance
    model.save(folder / "model.tauflow")
    loaded = tauflow.load(folder / "model.tauflow")
    assert np.array_equal(loaded.network.weights, model.network.weights)
    assert np.array_equal(loaded.forecast(data[:-steps], steps, inputs).upper, forecast.upper)
    assert str(loaded) == str(model)
    assert loaded.smooth(data, inputs).shape == data.shape


@pytest.mark.parametrize(
    ("network", "dt", "unit", "delays", "tolerance"),
    [
        (tauflow.DelayNetwork([17e-6]), 1e-6, 1e7, [17e-6], 0.05),
        (tauflow.DelayNetwork([tauflow.Gamma(17e3, 500)]), 1e3, 1e-7, [17e3], 0.05),
        (tauflow.TDNN(order=20), 0.1, 50, [], 0.1),
        (tauflow.KleinfeldNetwork(4, [1.7], visible=1), 0.1, 1e3, [1.7], 0.3),
    ],
)
def test_networks_learn_in_any_units(blood, tmp_path, network, dt, unit, delays, tolerance):
    truth = unit * (blood + 100)
    y = truth + 0.01 * truth.std() * np.random.default_rng(0).standard_normal(len(truth))
    before = network.weights.copy()
    model = tauflow.fit(y[:-40], dt=dt, model=network)
    assert type(model.network) is type(network)
    assert np.array_equal(network.weights, before)
    assert model.delays.tolist() == delays
    assert model.parameters == {}
    assert ("Kernels: Gamma" in str(model)) == ("Gamma" in repr(network))
    check_forecast(model, y, truth, 40, tolerance, tmp_path)


def test_an_ornn_learns_three_channels(tmp_path):
    x = tauflow.systems.lorenz().generate(515, dt=0.02)
    model = tauflow.fit(x[:-15], dt=0.02, model=tauflow.ORNN(3, width=8), effort=0.3)
    check_forecast(model, x, x, 15, 0.05, tmp_path)


def test_outputs_may_be_emitted_signals(tmp_path):
    rng = np.random.default_rng(0)
    u = rng.standard_normal(450)
    truth = 300 + 40 * lfilter([0.3, 0.5], [1, -0.7], np.tanh(u))
    y, u = truth + rng.standard_normal(450), 5 + 1e-3 * u
    model = tauflow.fit(y[:-50], inputs=u[:-50], model=tauflow.RecurrentNetwork(3, input_lags=1))
    check_forecast(model, y, truth, 50, 0.2, tmp_path, u)
    assert 0.8 < model.measurement_noise[0] < 0.2 * truth.std()
    for run in (tauflow.step_response, tauflow.frequency_response, lambda m: m.simulate(times=[1])):
        with pytest.raises(tauflow.TauflowError, match="from hidden states"):
            run(model)


def switched(poles, threshold):
    selector = tauflow.PowerSelector([threshold], window=5, softness=0.2)
    return tauflow.OperationalMap([tauflow.PoleZero([pole]) for pole in poles], selector)


@pytest.mark.parametrize(
    ("truth", "guess", "mean", "spread"),
    [
        (tauflow.VaryingFilter(), tauflow.VaryingFilter(c=[[1.7, 0.03], [0.78, 0.02]]), 0, 0.02),
        (tauflow.PoleZero([0.8], gain=3), tauflow.PoleZero([0.3]), 50, 10),
        (switched([0.8, -0.5], 9.0), switched([0.1, 0.0], 7.0), 0, 3),
    ],
)
def test_constants_stay_in_the_users_units(truth, guess, mean, spread):
    rng = np.random.default_rng(0)
    u = rng.normal(mean, spread, 400)
    y = tauflow.respond(truth, u)
    model = tauflow.fit(y + 1e-3 * y.std() * rng.standard_normal(400), inputs=u, model=guess)
    assert np.abs(tauflow.respond(model.network, u) - y)[50:].mean() < 0.03 * y.std()


def test_a_kernel_is_not_taken_for_a_time(blood):
    with pytest.raises(tauflow.TauflowError, match=r"model=DelayNetwork\(\[Gamma"):
        tauflow.fit(blood, delays=[tauflow.Gamma(15, 2)])


@pytest.mark.parametrize(
    "network",
    [tauflow.KleinfeldNetwork(3, [2.5], visible=1, inputs=1), tauflow.RecurrentNetwork(2)],
)
def test_the_gradient_passes_through_the_wash_in(network):
    rng = np.random.default_rng(0)
    samples = Samples.join([Samples.of(*rng.standard_normal((2, n, 1))) for n in (150, 25)])
    setting = Setting(network.system, Scheme(0.5), np.ones(1), steps=4)
    cost = WashedRegression.at(setting, network.weights, samples)
    step = 1e-6 * rng.standard_normal(len(network.weights))
    change = (cost.moved(step, 1).value - cost.moved(-step, 1).value) / 2
    assert cost.quadratic().gradient @ step == pytest.approx(change, rel=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": tauflow.DelayNetwork}, "model must be"),
        ({"model": "x' = -x"}, "model must be"),
        ({"model": tauflow.ORNN(3)}, "1 signals and 0 inputs, but the model has 3"),
        ({"model": tauflow.DelayNetwork([900.0])}, "same unit"),
        ({"model": tauflow.DelayNetwork([17.0]), "delays": [17.0]}, "its own delays"),
        ({"model": tauflow.DelayNetwork([17.0]), "fixed": ["a"]}, "need model=Equations"),
        ({"model": tauflow.DelayNetwork([17.0], width=2000)}, "at most 3000"),
        ({"model": tauflow.RecurrentNetwork(3, inputs=0)}, "no history"),
        ({"bounds": {"a": (0, 1)}}, "need model=Equations"),
    ],
)
def test_impossible_requests_are_explained(blood, options, message):
    with pytest.raises(tauflow.TauflowError, match=message):
        tauflow.fit(blood, **options)
