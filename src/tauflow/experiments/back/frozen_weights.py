"""One trained recurrent network follows several systems, and tells them apart from its input.

The input is a series that switches, unannounced, among three chaotic maps with much the same range.
The output should be the next sample.
"""

import numpy as np

from tauflow.arrays import Floats, Ints
from tauflow.experiments.back.training import best_of
from tauflow.experiments.results import Results
from tauflow.models.free_run import respond
from tauflow.models.multiple.networks import RecurrentNetwork
from tauflow.plotting import new_figure
from tauflow.training.window_cost import WindowCost

# Each gives the next sample from the present one and the one before.
_MAPS = {
    "logistic": lambda x, before: 1 - 1.95 * x**2,
    "cubic": lambda x, before: 3.8 * x**3 - 2.8 * x,
    "Hénon": lambda x, before: 1 / 1.3 - 1.82 * x**2 + 0.3 * before,
}
_SETTLING = 5  # Samples after a switch that are neither trained on nor scored.


def _switching(
    rng: np.random.Generator, stretches: int, length: int
) -> tuple[Floats, Floats, Ints]:
    """Return the input, the wanted output, and the number of the map at work."""
    labels: Ints = np.cumsum(rng.integers(1, 3, stretches)) % 3
    runs, laws = [], list(_MAPS.values())
    for label in labels:
        run = list(rng.uniform(-0.1, 0.1, 2))
        for _ in range(length + 20):
            run.append(laws[label](run[-1], run[-2]))
        runs.append(run[-length - 1 :])
    return np.array(runs)[:, :-1].ravel(), np.array(runs)[:, 1:].ravel(), labels.repeat(length)


def run(results: Results, iterations: int) -> None:
    rng = np.random.default_rng(0)
    x, wanted, _ = _switching(rng, 1920, 15)
    wanted.reshape(-1, 15)[:, :_SETTLING] = np.nan
    start = RecurrentNetwork(18, output_lags=0)
    cost = WindowCost(start, wanted, window=60, inputs=x, history_knots=0)
    network = best_of([cost], 10 * iterations, "bfgs")

    x, wanted, labels = _switching(rng, 60, 100)
    y, scored = respond(network, x), np.arange(len(x)) % 100 >= _SETTLING
    single = np.polynomial.Chebyshev.fit(x, wanted, 15)(x)
    figure = new_figure(10, 4)
    left, right = figure.subplots(1, 2, width_ratios=[1, 1.6])
    errors = {}
    for label, name in enumerate(_MAPS):
        own = scored & (labels == label)
        errors[name] = np.sqrt(np.mean((y - wanted)[own] ** 2)) / wanted[own].std()
        left.plot(x[own], y[own], ".", markersize=2, label=name)
        right.semilogy(np.where(labels == label, np.abs(y - wanted), np.nan)[:600], linewidth=0.8)
    left.set(title="One network's output", xlabel="input")
    right.set(title="Its error, as the system switches", xlabel="sample", ylim=(1e-4, 3))
    figure.legend(loc="outside lower center", ncols=3, markerscale=5)
    columns = {"system": labels, "input": x, "wanted": wanted, "output": y}
    results.picture("frozen_weights", figure, columns)
    listed = ", ".join(f"{error:.1%} ({name})" for name, error in errors.items())
    results.judge(
        "One recurrent network with frozen weights follows several systems from its input alone",
        f"from {_SETTLING} samples after a switch its errors on new data are {listed}; one "
        f"polynomial of the input leaves {(single - wanted).std() / wanted.std():.0%}",
        max(errors.values()) < 0.1,
    )
