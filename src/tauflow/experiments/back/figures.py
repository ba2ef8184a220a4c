"""Figures 1 and 2. The paper states neither their inputs nor the selector's settings."""

import numpy as np
from scipy.signal import lfilter

from tauflow.arrays import Floats
from tauflow.engine.system import Network
from tauflow.errors import DivergenceError
from tauflow.experiments.results import Results
from tauflow.models.free_run import respond
from tauflow.models.multiple.maps import OperationalMap
from tauflow.models.multiple.pole_zero import PoleZero
from tauflow.models.multiple.selectors import AmplitudeSelector, PowerSelector
from tauflow.models.multiple.varying_filter import VaryingFilter
from tauflow.plotting import new_figure

# Eq. 25, with H2 for a quiet input and H1 for a loud one.
_DENOMINATORS = ([1, -1.9, 0.925], [1, 1.6, 0.73])
_FILTERS = [PoleZero(complex_poles=np.roots(a)[:1]) for a in _DENOMINATORS]


def switched_filter(results: Results) -> None:
    # Eq. 24 and 27, with the power taken over 20 samples and a threshold of 0.25.
    model = OperationalMap(_FILTERS, PowerSelector([0.25], window=20))
    # White noise whose standard deviation is 0.2 and 1 by turns, for 250 samples each.
    x = np.random.default_rng(0).normal(0, np.repeat([0.2, 1.0, 0.2, 1.0], 250))
    y, loud = respond(model, x), model.selector.shares(x)[:, 1]
    figure = new_figure(8, 5)
    above, below = figure.subplots(2, sharex=True)
    for ax, values, label in ((above, x, "(a) input"), (below, y, "(b) output")):
        ax.plot(values, linewidth=0.7)
        ax.fill_between(range(len(x)), loud, transform=ax.get_xaxis_transform(), color="0.9")
        ax.set_ylabel(label)
    above.set_title("White noise of deviation 0.2 and 1; grey where its power selects $H_1$")
    below.set_xlabel("sample")
    results.picture("figure1", figure, {"input": x, "ancillary": loud, "output": y})

    gap = np.abs(y - np.where(loud, *(lfilter([1], a, x) for a in _DENOMINATORS[::-1])))
    share = gap.reshape(4, 250)[:, -30:].max() / y.std()
    results.judge(
        "Figure 1: the input's power switches the model between two linear filters",
        f"{np.abs(np.diff(loud)).sum():.0f} switches; at the end of each stretch the output is "
        f"within {share:.1e} standard deviations of the selected filter's own",
        share < 0.01,
    )
    outside = OperationalMap(_FILTERS, AmplitudeSelector([0.5], channel=1))
    time = np.arange(20_000)
    inputs = {dwell: np.c_[time == 0, time // dwell % 2] for dwell in range(1, 31)}
    unstable = [dwell for dwell, u in inputs.items() if _diverges(outside, u)]
    results.judge(
        "Left open by footnote 4: stable poles in each mode keep the switched model stable",
        f"alternating every 1 to 30 samples diverges for {len(unstable)} of those spacings, the "
        f"longest being {max(unstable, default=0)}",
        not unstable,
    )


def varying_filter(results: Results) -> None:
    model, time = VaryingFilter(), np.arange(600)
    inputs = {
        "impulse of 0.1": 0.1 * (time == 20),
        "square wave of 0.04, period 200": np.where(time % 200 < 100, 0.04, -0.04),
        "sine of 0.04, 0.135 rad a sample": 0.04 * np.sin(0.135 * time),
        "white noise of deviation 0.1": np.random.default_rng(0).normal(0, 0.1, len(time)),
    }
    figure, departures = new_figure(9, 5.5), []
    columns: dict[str, Floats] = {}
    for ax, (name, x) in zip(figure.subplots(2, 2).flat, inputs.items(), strict=True):
        y, resting = respond(model, x), lfilter([1], [1, -1.75, 0.8], x)
        ax.plot(resting, color="0.65", linewidth=0.8, label="coefficients at rest")
        ax.plot(y, linewidth=0.9, label="time-varying")
        ax.set(title=name, xlabel="sample")
        columns |= {f"input: {name}": x, f"output: {name}": y}
        departures.append(np.linalg.norm(y - resting) / np.linalg.norm(resting))
    figure.axes[0].legend()
    results.picture("figure2", figure, columns)
    results.judge(
        "Figure 2: the time-varying model behaves in many ways (Eq. 29 to 31)",
        f"under four inputs it departs from the resting filter by {min(departures):.0%} to "
        f"{max(departures):.0%} of that filter's output",
        min(departures) > 0.1,
    )
    printed = VaryingFilter(c=model.c * [[1], [-1]])
    diverged = _diverges(printed, 1e-6 * (time == 0))
    results.judge(
        "Eq. 32, with its printed sign, is the model of Eq. 29",
        f"an impulse of 1e-6 {'diverges' if diverged else 'dies away'}",
        not diverged,
    )


def _diverges(model: Network, inputs: Floats) -> bool:
    try:
        respond(model, inputs)
    except DivergenceError:
        return True
    return False
