"""Every result can be drawn, printed, shown in a notebook and tabulated."""

import functools
import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import tauflow
from tauflow import plotting

SIGNAL, INPUT, TIME = "<script>$\\frac{$</script>", "_<img src=x> $^$", "<b>t</b> $_$"


@functools.cache
def records():
    rng = np.random.default_rng(0)
    u, y = rng.standard_normal(200), np.zeros(200)
    for t in range(4, 200):
        y[t] = 0.7 * y[t - 1] + u[t - 4] + 0.1 * rng.standard_normal()
    table = pd.DataFrame({TIME: np.arange(200) / 2, SIGNAL: y, INPUT: u})
    return tauflow.as_records(table, time=TIME, inputs=[INPUT])


@functools.cache
def model(regimes=None):
    return tauflow.fit(records(), width=0, effort=0.1, regimes=regimes)


def joint():
    values = np.random.default_rng(0).standard_normal((60, 2))
    return tauflow.fit(
        pd.DataFrame(values, columns=[SIGNAL, INPUT]), jointly=1, width=0, effort=0.1
    )


def minimum():
    network = tauflow.DelayNetwork(delays=[1.5], width=2)
    return tauflow.minimize(tauflow.WindowCost(network, np.sin(np.arange(100) / 10), dt=0.1))


NAMED = {
    "Record": lambda: records()[0],
    "Model": model,
    "RegimeModel": lambda: model(2),
    "DriftModel": lambda: model("drift"),
    "JointModel": joint,
    "Forecast": lambda: model().forecast(records(), 5, np.zeros(5)),
    "Delays": lambda: model().discovery,
    "Equilibria": lambda: tauflow.equilibria(model()),
    "LinearModel": lambda: tauflow.linearize(model()),
    "StepResponse": lambda: tauflow.step_response(model()),
    "FrequencyResponse": lambda: tauflow.frequency_response(model()),
    "Branch": lambda: tauflow.stability(model(), INPUT, (0, 1)),
    "BifurcationDiagram": lambda: tauflow.bifurcation_diagram(model(), INPUT, [0, 0.5, 1]),
    "ExponentSweep": lambda: tauflow.lyapunov_sweep(model(), INPUT, [0, 0.5, 1]),
    "Segmentation": lambda: model(2).segment(records()[0]),
    "Segmentation of drift": lambda: model("drift").segment(records()[0]),
}
NAMELESS = {
    "Validation": lambda: model().validation,
    "Backtest": lambda: model().backtest(records(), 5, origins=10),
    "Spectrum": lambda: model().lyapunov(),
    "MaximalCorrelation": lambda: tauflow.maximal_correlation(records()[0].signals),
    "FalseNeighbours": lambda: tauflow.false_neighbours(records()[0].signals),
    "Minimum": minimum,
}


@pytest.mark.parametrize(("kind", "make"), (NAMED | NAMELESS).items(), ids=[*NAMED, *NAMELESS])
def test_result_can_be_seen(kind, make):
    result = make()
    assert type(result).__name__ == kind.split()[0]

    ax = plotting.new_figure().subplots()
    assert result.plot(ax) is ax
    assert ax.has_data()
    ax.figure.savefig(io.BytesIO())  # Fails if a name is read as mathematics.

    table = result.table()
    assert isinstance(table, pd.DataFrame)
    assert len(table)

    assert "array(" not in repr(result)
    assert len(repr(result).splitlines()) < 60
    shown = BeautifulSoup(result._repr_html_(), "html.parser")
    assert shown.pre.text == repr(result)
    assert shown.table
    assert not shown.find_all(["script", "img", "b"])
    if kind in NAMED:
        assert any(name in shown.text for name in (SIGNAL, INPUT, TIME))


def test_plot_makes_its_own_axes():
    import matplotlib.pyplot as plt

    ax = records()[0].plot()
    np.testing.assert_array_equal(ax.lines[0].get_ydata(), records()[0].signals[:, 0])
    (drive,) = ax.figure.axes[1].lines
    np.testing.assert_array_equal(drive.get_ydata(), records()[0].inputs[:, 0])
    plt.close(ax.figure)


@pytest.mark.parametrize(
    ("text", "label"),
    [("time_s,x", "time_s"), ("Days,x", "Days"), ("time,x\nms,V", "time (ms)"), ("t,x", "t")],
)
def test_the_time_axis_names_its_unit_once(tmp_path, text, label):
    (tmp_path / "y.csv").write_text(f"{text}\n0,1\n1,5\n2,3\n")
    (record,) = tauflow.read(tmp_path / "y.csv")
    assert record.plot(plotting.new_figure().subplots()).get_xlabel() == label


def test_a_summary_is_in_plain_words_and_numbers():
    y = 300 * np.random.default_rng(0).normal(size=80)
    y[40] = np.nan
    summary = repr(tauflow.fit(y, effort=0.1))
    assert "1 missing value was" in summary
    assert "e+02" not in summary


def test_validation_is_drawn_against_whole_steps():
    validation = model().validation
    short = replace(
        validation, **{k: getattr(validation, k)[:3] for k in ("model", "linear", "persistence")}
    )
    assert not (short.plot(plotting.new_figure().subplots()).get_xticks() % 1).any()


def test_a_segmentation_has_the_time_axis_of_its_record():
    found = model(2).segment(records()[0])
    timed = replace(found, record=replace(found.record, time_name="t", unit="ms", calendar=None))
    assert timed.plot(plotting.new_figure().subplots()).get_xlabel() == "t (ms)"
