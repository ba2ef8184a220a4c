import numpy as np

import tauflow
from tauflow.engine.program import Scheme
from tauflow.systems import lorenz
from tauflow.training.likelihood import Noise, Setting
from tauflow.training.preparation import prepare
from tauflow.training.samples import Samples
from tauflow.training.smoothing import estimate_states


def test_long_gaps_in_chaos_are_mostly_bridged_by_the_right_loop():
    equations, dt, block = lorenz(), 0.04, 15
    truth = equations.simulate(1.0, 20 + dt * np.arange(900))
    scale = truth.std(axis=0)
    setting = Setting(equations.system, Scheme(dt), scale)
    noise = Noise(1.6e-5 * scale, 0.05 * scale)

    def worst_error(seed):
        rng = np.random.default_rng(seed)
        seen = truth + noise.measurement * rng.standard_normal(truth.shape)
        missing = np.repeat(rng.random(len(truth) // block) < 0.3, block)
        missing[: 3 * block] = False
        seen[missing] = np.nan
        latent = estimate_states(setting, equations.weights, Samples.of(seen), noise)
        return np.abs((latent.best_states() - truth) / scale).max()

    # Each series has about a dozen gaps. One that starts near the saddle may still go wrong.
    assert sum(worst_error(seed) > 1 for seed in range(16)) <= 5


def test_the_ends_of_uneven_recordings_stay_as_measured():
    rng = np.random.default_rng(0)
    times = [np.arange(60) + rng.uniform(-0.3, 0.3, 60) for _ in range(3)]
    values = [10 / (1 + np.exp(10 - own)) + 0.01 * rng.normal(size=60) for own in times]
    inputs = [10 * (1 - np.exp(-own / 2)) for own in times]
    samples = prepare(tauflow.as_records(values, time=times, inputs=inputs)).samples
    assert np.abs(samples.states[samples.position < 3]).max() < 0.05
