import dataclasses

import numpy as np
import pytest
from gradients import assert_gradients_agree, smooth_series

import tauflow
from tauflow import (
    MLP,
    AmplitudeSelector,
    ContextMap,
    DelayNetwork,
    FrequencySelector,
    LearnedSelector,
    OperationalMap,
    PoleZero,
    PowerSelector,
    RecurrentNetwork,
    SequenceSelector,
    WindowCost,
    respond,
)


def pair(kind, *sizes, **options):
    return [kind(*sizes, seed=seed, **options) for seed in range(2)]


def filters(shift):
    pairs = {"complex_poles": [0.3 + 0.4j + shift], "complex_zeros": [0.5j, 0.2 + 0.1j - shift]}
    return PoleZero([0.5, -shift], [0.3 + shift], gain=1 + shift, **pairs)


BY_STATE = AmplitudeSelector([0.4], source="state", softness=0.3)
MODELS = {
    "recurrent": RecurrentNetwork(3, 2, 2, state_lags=1, input_lags=2, output_lags=2),
    "mlp": MLP(3, 2),
    "pole-zero": filters(0.1),
    "varying filter": tauflow.VaryingFilter(
        a=[[0.3, 0.2], [-0.4, 0.1]], c=[[0.5, 0.1], [0.2, 0.1]]
    ),
    "nonlinear poles": OperationalMap([filters(0), filters(0.2)], LearnedSelector(2, 3, channel=1)),
    "hard power": OperationalMap(pair(RecurrentNetwork, 2, output_lags=2), PowerSelector([0.5], 3)),
    "soft power": OperationalMap([*pair(MLP), MLP()], PowerSelector([0.3, 0.6], 4, softness=0.2)),
    "sequence": OperationalMap(pair(tauflow.TDNN, 2, 2), SequenceSelector([0, 1], hold=3)),
    "delayed": OperationalMap(pair(DelayNetwork, [2.3], 2), BY_STATE),
    "kleinfeld": OperationalMap(
        pair(tauflow.KleinfeldNetwork, 2, [1.7], visible=1),
        FrequencySelector([0.1], 6, source="state", softness=0.5),
    ),
    "equations": OperationalMap(
        [tauflow.Equations("x' = -a*x(t-tau)", a=a, tau=1.4) for a in (0.2, 0.5)], BY_STATE
    ),
    "context": ContextMap(RecurrentNetwork(2, 2, input_lags=1), LearnedSelector(3, 2)),
    "delayed context": ContextMap(DelayNetwork([2.3], 2, input_delays=[1.4]), BY_STATE),
    "nested": OperationalMap(
        [OperationalMap([filters(0), filters(s)], LearnedSelector()) for s in (0.1, 0.2)],
        AmplitudeSelector([0.5], softness=0.2),
    ),
}


def cost_of(model):
    system = model.system
    y = smooth_series(70, len(system.observed or range(system.states)), 0)
    u = smooth_series(70, system.inputs, 1) if system.inputs else None
    return WindowCost(model, y, window=12, inputs=u, learn_delays=bool(system.delays))


@pytest.mark.parametrize("name", MODELS)
def test_gradients_match_finite_differences(name):
    assert_gradients_agree(cost_of(MODELS[name]))


@pytest.mark.parametrize("name", MODELS)
def test_a_trained_model_comes_back_from_its_file(name, tmp_path):
    cost = cost_of(MODELS[name])
    best = tauflow.minimize(cost, max_iterations=3)
    assert best.value < best.history[0]
    trained = cost.trained(best.parameters)
    tauflow.save(trained, tmp_path / "model")
    loaded = tauflow.load(tmp_path / "model")
    assert loaded.system == trained.system
    kept = np.append(loaded.weights, loaded.system.delays)
    np.testing.assert_array_equal(kept, best.parameters[: len(kept)])


def test_each_window_blends_its_own_weights():
    models, selector = pair(MLP, 3), LearnedSelector(2, window=2, softness=0.05)
    u = np.random.default_rng(0).normal(size=100)
    y = []
    for value, shares in zip(u, selector.shares(u), strict=True):
        readout, hidden, bias = (shares @ [model.weights for model in models]).reshape(3, 3)
        y.append(readout @ np.tanh((hidden * value + bias) / 2))
    cost = WindowCost(OperationalMap(models, selector), y, window=3, inputs=u)
    assert cost.value(cost.parameters) < 1e-28


def test_a_switched_delay_equation_follows_its_closed_form():
    rates = [tauflow.Equations("x' = -a*x(t-tau)", a=a, tau=8.0) for a in (0.25, 1.0)]
    model = OperationalMap(rates, AmplitudeSelector([0.5]))
    u = np.repeat([0.0, 1.0], [23, 4])
    found = tauflow.free_run(model, np.ones(21), 6, dt=0.5, inputs=u)
    np.testing.assert_allclose(found, 1 - 0.5 * np.cumsum([0.25, 0.25, 0.25, 1, 1, 1]), atol=1e-14)


def test_a_context_map_is_the_model_given_the_mode():
    network, selector = RecurrentNetwork(3, 2, input_lags=1), PowerSelector([0.5, 1.2], 3)
    u = np.random.default_rng(0).normal(size=100)
    expected = respond(network, np.column_stack([u, selector.shares(u).argmax(axis=1)]))
    np.testing.assert_allclose(respond(ContextMap(network, selector), u), expected, atol=1e-14)


def test_poles_and_a_threshold_are_learned_together():
    def model(poles, threshold):
        selector = PowerSelector([threshold], window=5, softness=0.2)
        return OperationalMap([PoleZero([pole]) for pole in poles], selector)

    u, truth = np.random.default_rng(0).normal(size=500), model([0.8, -0.5], 1.2)
    cost = WindowCost(model([0.1, 0.0], 0.7), respond(truth, u), inputs=u)
    found = cost.trained(tauflow.minimize(cost, tolerance=1e-8).parameters)
    np.testing.assert_allclose(found.weights, truth.weights, atol=1e-6)


def test_simulate_takes_a_map_unless_it_counts_samples():
    model, times = MODELS["delayed"], np.arange(1, 201) / 100
    expected = tauflow.free_run(model, np.ones(300), 200, dt=0.01)
    np.testing.assert_allclose(tauflow.simulate(model, 1.0, times)[:, 0], expected, atol=1e-6)
    counting = dataclasses.replace(model, selector=PowerSelector([0.4], source="state"))
    with pytest.raises(tauflow.TauflowError, match="free_run"):
        tauflow.simulate(counting, 1.0, times)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: OperationalMap([MLP()], LearnedSelector()), "2 modes"),
        (lambda: OperationalMap([MLP(2), MLP(3)], LearnedSelector()), "differ in more"),
        (lambda: OperationalMap([1, 2], LearnedSelector()), "not a network"),
        (lambda: OperationalMap(pair(MLP), "power"), "must be a selector"),
        (lambda: ContextMap(MLP(), LearnedSelector(source="state", channel=1)), "state 1"),
        (lambda: ContextMap(DelayNetwork([1.0]), BY_STATE), "no input"),
        (lambda: AmplitudeSelector([2, 1]), "must increase"),
        (lambda: LearnedSelector(softness=0), "above 0"),
        (lambda: AmplitudeSelector([]), "number of modes"),
        (lambda: PowerSelector([1], softness=-1), "softness"),
        (lambda: FrequencySelector([0.01, 0.02], 8), "every band"),
        (lambda: SequenceSelector([0.5]), "whole numbers"),
        (lambda: PoleZero([0.5j]), "complex_poles"),
        (lambda: PoleZero([np.nan]), "finite"),
        (lambda: tauflow.VaryingFilter(a=[1, 2]), "two rows"),
        (lambda: RecurrentNetwork(4000, state_lags=10), "fewer units"),
        (lambda: respond(MLP(inputs=2), np.ones(5)), "2 inputs"),
    ],
)
def test_mistakes_are_named(build, message):
    with pytest.raises(tauflow.TauflowError, match=message):
        build()


def test_fit_trains_a_map_and_forecasts_with_it(tmp_path):
    def model(poles, threshold):
        selector = PowerSelector([threshold], 10)
        return OperationalMap([PoleZero([pole]) for pole in poles], selector)

    rng = np.random.default_rng(0)
    u = rng.normal(0, np.repeat([0.4, 1.4] * 4, 60))
    y = rng.normal(respond(model([0.8, -0.4], 0.8), u), 0.01)
    start = model([0, 0], 0.8)
    fitted = tauflow.fit(y[:440], inputs=u[:440], model=start, effort=0.3)
    fitted.save(tmp_path / "model")
    forecast = tauflow.load(tmp_path / "model").forecast(y[:440], 40, inputs=u)
    assert (forecast.mean - y[440:]).std() < 0.1 * y.std()
