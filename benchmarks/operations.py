"""Every public operation that does real work, with its variables, for `benchmarks.speed`."""

from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
import pandas as pd

import tauflow
from benchmarks import many_channels, switching
from benchmarks.series import mackey_glass, with_noise


class Operation(NamedTuple):
    """An expression and a command, either of which may be empty, to run with ``n`` at each size.

    Both may use the `VARIABLES`. ``y_file``, or in a command ``{y}``, is a file that holds ``y``.
    """

    name: str
    sizes: tuple[int, ...]
    unit: str
    python: str
    command: str = ""


@cache
def series(n, seed=0):
    return with_noise(mackey_glass().sample(n, seed), 0.05, seed)


def standardised(n):
    return (series(n) - series(n).mean()) / series(n).std()


def switched(n):
    return switching.mackey_glass(np.array([17, 28])[switching.schedule(n, 2, 0)], 0.2, 0.02)


def drifting(n):
    return switching.mackey_glass(17, np.linspace(0.18, 0.25, n), 0.02)


def plant(n):
    """Return the output and the input, side by side."""
    return np.column_stack(switching.plant(np.full(n, 8), np.ones(n)))


def wide(n):
    return many_channels.rings(n, 5, 1)[0]


def ring_text(n, gain=0.2):
    rate = "x{0}' = {3}*x{1}(t - tau)/(1 + x{1}(t - tau)^10) - 0.1*x{0}; x{0}(0) = {2:g}"
    rates = [rate.format(i, (i + 1) % n, 1.2 - i / 99, gain) for i in range(n)]
    return "; ".join(["tau = 17", *rates])


def ring(n):
    equations = tauflow.Equations(ring_text(n))
    equations.lyapunov(1, dt=1.0, tolerance=0.5)  # Compiling has a row of its own.
    return equations


@cache
def trained():
    cost = tauflow.WindowCost(tauflow.DelayNetwork([17.0], 8), standardised(1000), window=5)
    return cost.trained(tauflow.minimize(cost, max_iterations=100).parameters)


def once(make):
    """Return a variable that is the same at every size."""
    made = cache(make)
    return lambda n: made()


def recurrent(n):
    return [tauflow.RecurrentNetwork(8, seed=seed, feedthrough=False) for seed in range(n)]


def blend(n):
    filters = [tauflow.PoleZero([pole]) for pole in (0.8, -0.5)]
    return tauflow.OperationalMap(filters, tauflow.PowerSelector([1.2], window=5, softness=0.2))


def forecaster(n):
    from tauflow.sktime import TauflowForecaster

    return TauflowForecaster


_NEW_GAINS = count(0.201, 0.001)
VARIABLES = {
    "n": int,
    "y": series,
    "more": lambda n: series(n, 1),
    "z": standardised,
    "u": lambda n: np.random.default_rng(0).standard_normal(n),
    "t": lambda n: np.arange(float(n)),
    "gappy": lambda n: np.where(np.random.default_rng(0).random((n, 1)) < 0.1, np.nan, series(n)),
    "several": lambda n: [series(n, seed) for seed in range(4)],
    "wide": wide,
    "plant": plant,
    "switched": switched,
    "drifting": drifting,
    "history": once(lambda: series(3000)),
    "switched_history": once(lambda: switched(1000)),
    "drifting_history": once(lambda: drifting(1000)),
    "wide_history": once(lambda: wide(300)),
    "taus": lambda n: np.linspace(2, 25, n),
    "frequencies": lambda n: np.linspace(0.001, 0.5, n),
    "new_texts": lambda n: iter([ring_text(n, next(_NEW_GAINS)) for _ in range(2)]),
    "ring": ring,
    "system": once(tauflow.systems.mackey_glass),
    "guess": once(lambda: tauflow.systems.mackey_glass(a=0.26, b=0.07, tau=14.0)),
    "model": once(lambda: tauflow.fit(series(3000))),
    "plant_model": once(lambda: tauflow.fit(plant(1000)[:, 0], inputs=plant(1000)[:, 1])),
    "process": once(
        lambda: tauflow.process_model(pd.DataFrame(plant(1000), columns=["x", "x1"]), inputs="x1")
    ),
    "plant_history": once(lambda: plant(1000)),
    "regime_model": once(lambda: tauflow.fit(switched(1000), regimes=2)),
    "drift_model": once(lambda: tauflow.fit(drifting(1000), regimes="drift")),
    "joint_model": once(lambda: tauflow.fit(wide(300), effort=0.1)),
    "network": once(trained),
    "untrained": once(lambda: tauflow.DelayNetwork([17.0], 8)),
    "broad": lambda n: tauflow.DelayNetwork([17.0], n),
    "kleinfeld": once(lambda: tauflow.KleinfeldNetwork(4, [17.0], visible=1)),
    "cost": lambda n: tauflow.WindowCost(tauflow.DelayNetwork([17.0], 8), standardised(n)),
    "parts": recurrent,
    "merged": lambda n: tauflow.merge(recurrent(n)),
    "blend": blend,
    "forecaster": forecaster,
}

SAMPLES = (300, 3000, 30_000), "samples"
FEWER = (300, 1000, 10_000), "samples"
FEWEST = (100, 300, 3000), "samples"
RUN = (1000, 100_000, 1_000_000), "samples"
STEPS = (10, 100, 1000), "steps"
VALUES = (10, 100, 1000), "values"
EQUATIONS = (1, 3, 30), "equations"
UNITS = (5, 20, 200), "units"
MODES = (2, 5, 50), "modes"
FIXED = (1,), ""

_TABLE = [
    ("read, inspect", *RUN, "tauflow.read(y_file)", "inspect {y}"),
    ("as_records", *RUN, "tauflow.as_records(y, time=t)"),
    ("generate", *RUN, "system.generate(n)"),
    ("find_delays", *SAMPLES, "tauflow.find_delays(y)", "delays {y}"),
    ("find_links, five signals", *SAMPLES, "tauflow.find_links(wide)", "links {wide}"),
    ("maximal_correlation", *SAMPLES, "tauflow.maximal_correlation(y)"),
    ("autocorrelation_zero", *RUN, "tauflow.autocorrelation_zero(y)"),
    ("false_neighbours", *SAMPLES, "tauflow.false_neighbours(y)"),
    ("embed", *RUN, "tauflow.embed(y, 3, 7.5)"),
    ("fit", *SAMPLES, "tauflow.fit(y)", "fit {y} -o out.tauflow"),
    ("fit with gaps", *FEWER, "tauflow.fit(gappy)"),
    ("fit with an input", *FEWER, "tauflow.fit(plant[:, 0], inputs=plant[:, 1])"),
    (
        "process_model",
        *FEWER,
        "tauflow.process_model(plant[:, 0], inputs=plant[:, 1])",
        "process {plant} --signal 1 --input 2",
    ),
    ("tune", *FIXED, "process.tune()"),
    (
        "plan",
        (10, 50, 500),
        "steps",
        "process.plan(plant_history[:, 0], 0.2, n, inputs=plant_history[:, 1])",
        "plan {process} {plant_history} --target 0.2 --steps {n}",
    ),
    ("export", *FIXED, "tauflow.export(model, 'out.py')", "export {model} -o out.py"),
    ("watch", *SAMPLES, "list(map(process.stream().update, plant[:, 0], plant[:, 1]))"),
    ("fit five signals", *FEWEST, "tauflow.fit(wide)"),
    ("fit regimes", *FEWER, "tauflow.fit(switched, regimes='auto')"),
    ("fit drift", *FEWER, "tauflow.fit(drifting, regimes='drift')"),
    ("fit equations", *FEWER, "tauflow.fit(y, model=guess)"),
    ("fit a network", *FEWER, "tauflow.fit(y, model=untrained)"),
    ("fit_many, four series", *FEWEST, "tauflow.fit_many(several)"),
    ("sktime", *FEWEST, "forecaster().fit(y).predict_interval([1, 2, 3])"),
    ("backtest with a fit", *FEWEST, "tauflow.backtest(y, 20)"),
    ("backtest", *SAMPLES, "model.backtest(y, 20)", "backtest {y} --model {model} --steps 20"),
    ("backtest regimes", *SAMPLES, "regime_model.backtest(switched, 20)"),
    ("forecast", *STEPS, "model.forecast(history, n)", "forecast {model} {history} --steps {n}"),
    ("forecast regimes", *STEPS, "regime_model.forecast(switched_history, n)"),
    ("forecast drift", *STEPS, "drift_model.forecast(drifting_history, n)"),
    ("forecast five signals", *STEPS, "joint_model.forecast(wide_history, n)"),
    ("update", *SAMPLES, "model.update(more)", "update {model} {more} -o new.tauflow"),
    ("smooth", *SAMPLES, "model.smooth(y)", "smooth {model} {y}"),
    ("smooth with gaps", *SAMPLES, "model.smooth(gappy)"),
    ("smooth regimes", *SAMPLES, "regime_model.smooth(switched)"),
    ("segment", *SAMPLES, "regime_model.segment(switched)", "segment {regime_model} {switched}"),
    ("segment drift", *SAMPLES, "drift_model.segment(drifting)"),
    (
        "stream",
        *FEWER,
        "list(map(regime_model.stream().update, switched))",
        "segment {regime_model} {switched} --stream",
    ),
    ("stream drift", *FEWER, "list(map(drift_model.stream().update, drifting))"),
    ("report", *SAMPLES, "tauflow.report(model, y, 'out.html')", "report {model} {y} -o out.html"),
    ("save, load", *FIXED, "tauflow.save(model, 'out.tauflow'), tauflow.load('out.tauflow')"),
    ("plot", *RUN, "tauflow.as_records(y)[0].plot().figure.savefig('out.png')"),
    ("compile Equations", *EQUATIONS, "tauflow.Equations(next(new_texts)).simulate(times=[1.0])"),
    ("to_sympy", *EQUATIONS, "tauflow.to_sympy(ring)"),
    ("to_sympy of a network", *UNITS, "tauflow.to_sympy(broad)"),
    (
        "simulate equations",
        *RUN,
        "system.simulate(times=t)",
        "simulate --equations mackey_glass --until {n} --dt 1 -o out.csv",
    ),
    ("simulate a model", *RUN, "model.simulate(times=t)"),
    ("simulate a network", *RUN, "tauflow.simulate(network, 0.5, t)"),
    ("lyapunov, analyze", (1, 4, 40), "exponents", "model.lyapunov(n)", "analyze {model} -n {n}"),
    ("lyapunov of equations", *EQUATIONS, "tauflow.lyapunov(ring)"),
    ("equilibria", *EQUATIONS, "tauflow.equilibria(ring)"),
    ("linearize, roots", *EQUATIONS, "tauflow.linearize(ring).roots()"),
    ("stability", *VALUES, "tauflow.stability(system, 'tau', taus)"),
    (
        "bifurcation_diagram",
        *VALUES,
        "tauflow.bifurcation_diagram(system, 'tau', taus)",
        "analyze --equations mackey_glass --show bifurcation --vary tau 2 25 --points {n}",
    ),
    ("lyapunov_sweep", (3, 10, 100), "values", "tauflow.lyapunov_sweep(system, 'tau', taus)"),
    ("step_response", *FIXED, "tauflow.step_response(plant_model)"),
    (
        "frequency_response",
        *VALUES,
        "tauflow.frequency_response(plant_model, frequencies=frequencies)",
    ),
    ("prediction_error", *SAMPLES, "tauflow.prediction_error(network, z, 20)"),
    ("WindowCost, value", *SAMPLES, "tauflow.WindowCost(network, z).value(network.weights)"),
    ("gradient, TDRL", *SAMPLES, "cost.value_and_gradient(cost.parameters)"),
    ("gradient, RTRL", *SAMPLES, "cost.value_and_gradient(cost.parameters, 'rtrl')"),
    ("minimize, 100 steps", *SAMPLES, "tauflow.minimize(cost, max_iterations=100)"),
    (
        "minimize with hidden units, 20 steps",
        *SAMPLES,
        "tauflow.minimize(tauflow.WindowCost(kleinfeld, z, window=50), max_iterations=20)",
    ),
    ("free_run", *RUN, "tauflow.free_run(network, [0.5] * 30, n)"),
    ("OnlineLearner", *SAMPLES, "tauflow.OnlineLearner(network).feed(z)"),
    (
        "to_kleinfeld, kleinfeld_history",
        *UNITS,
        "tauflow.to_kleinfeld(broad), tauflow.kleinfeld_history(broad, [0.5] * 30)",
    ),
    ("respond", *RUN, "tauflow.respond(blend, u)"),
    ("shares of a selector", *RUN, "tauflow.FrequencySelector([0.1, 0.3]).shares(u)"),
    ("merge", *MODES, "tauflow.merge(parts)"),
    ("extract_mode", *MODES, "tauflow.extract_mode(merged, 1)"),
    ("demo", *FIXED, "", "demo"),
    ("reproduce back", *FIXED, "", "reproduce back --quick"),
    ("reproduce tokuda", *FIXED, "", "reproduce tokuda --quick"),
]
OPERATIONS = [Operation(*row) for row in _TABLE]
