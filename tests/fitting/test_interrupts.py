"""Ctrl-C during a fit of many signals, many series or regimes."""

import itertools
import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from scipy.signal import lfilter

import tauflow
from tauflow.families.networks.search import Networks
from tauflow.families.networks.targets import Target
from tauflow.selection.finalists import Finalists

OPTIONS = {"width": 0, "latent": False, "effort": 0.1, "delays": [], "max_delay": 10}


def signals(rows, channels):
    """Return separate autoregressions, of which 0.6 standard deviations cannot be predicted."""
    noise = np.random.default_rng(0).standard_normal((rows, channels))
    return lfilter([1], [1, -0.8], noise, axis=0)


def interrupt(monkeypatch, owner, method, call):
    original, calls = getattr(owner, method), itertools.count(1)

    def interrupted(*arguments):
        if next(calls) == call:
            raise KeyboardInterrupt
        return original(*arguments)

    monkeypatch.setattr(owner, method, interrupted)


@pytest.mark.parametrize("stage", [(Target, "search"), (Finalists, "search")])
def test_an_interrupted_fit_of_many_signals_still_forecasts_them_all(stage, monkeypatch):
    monkeypatch.setenv("TAUFLOW_THREADS", "1")
    y = signals(900, 3)
    interrupt(monkeypatch, *stage, call=2)
    with pytest.warns(UserWarning, match="Interrupt again"):
        model = tauflow.fit(y[:400], jointly=1, **OPTIONS)
    assert model.interrupted
    assert "interrupted" in repr(model)
    scores = model.backtest(y, 1, start=400, origins=200).to_dict()["by_signal"].values()
    assert [score["model"] for score in scores] == pytest.approx([0.6] * 3, rel=0.2)


def test_many_series_keep_the_models_that_were_finished(monkeypatch):
    monkeypatch.setenv("TAUFLOW_THREADS", "1")
    interrupt(monkeypatch, Networks, "__init__", call=2)
    first, *rest = tauflow.fit_many(list(signals(100, 3).T), keep_going=True, **OPTIONS)
    assert isinstance(first, tauflow.Model)
    assert [str(error)[:39] for error in rest] == [
        f"Series {number} of 3: the work was interrupted" for number in (2, 3)
    ]


def test_a_second_interrupt_abandons_the_fit(monkeypatch):
    def refuse(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(Target, "search", refuse)
    with pytest.warns(UserWarning, match="Interrupt again"), pytest.raises(KeyboardInterrupt):
        tauflow.fit(signals(100, 2), jointly=1, **OPTIONS)


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize("rows", [400, 1000], ids=["threads", "processes"])
def test_ctrl_c_at_the_terminal_saves_a_model_beside_the_earlier_one(rows, tmp_path):
    y = signals(rows, 16)
    np.savetxt(tmp_path / "y.csv", y, delimiter=",")
    (earlier := tmp_path / "y.tauflow").write_text("a finished model")
    with subprocess.Popen(
        [sys.executable, "-m", "tauflow", "fit", "y.csv", "-o", "y.tauflow", "--progress"],
        cwd=tmp_path,
        env=os.environ | {"TAUFLOW_THREADS": "2"},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A test run that was started in the background ignores the signal, and so would this.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if "2 of 16 done" in line)
        os.killpg(process.pid, signal.SIGINT)
        said = process.stderr.read()
    assert process.returncode == 0, said
    assert "Traceback" not in said
    assert earlier.read_text() == "a finished model"
    (saved,) = set(tmp_path.glob("*.tauflow")) - {earlier}
    model = tauflow.load(saved)
    assert model.interrupted
    assert np.abs(model.forecast(y, 1).mean - 0.8 * y[-1]).mean() < 0.4


def test_a_model_of_regimes_says_that_one_was_interrupted(monkeypatch):
    labels = np.repeat([0, 1], 200)
    interrupt(monkeypatch, Networks, "search", call=2)
    with pytest.warns(UserWarning, match="interrupted"):
        model = tauflow.fit(signals(400, 1)[:, 0] * (1 + 3 * labels), labels=labels, **OPTIONS)
    assert model.interrupted
