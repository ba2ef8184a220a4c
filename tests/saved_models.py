"""Run this to write a small file of each kind of model, with what it computes.

A file that exists is never written again, since it stands for what users have on their disks.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

import tauflow
from tauflow.storage.files import FORMAT_VERSION

FIRST = Path(__file__).parent / "fitting" / "saved"
FOLDERS = {1: FIRST, 2: FIRST / "version_2"}
STEPS = 5
LINEAR = {"width": 0, "effort": 0.1, "delays": [], "latent": False, "continuous": False}


def computed(model):
    """Return what a model makes of fixed made-up data, as a flat array."""
    if isinstance(model, tauflow.Model):
        channels, inputs = len(model.layout.signal_names), len(model.layout.input_names)
        drive = _waves(60 + STEPS, inputs) if inputs else None
        forecast = model.forecast(_waves(60, channels), STEPS, drive)
        return np.ravel([forecast.mean, forecast.lower, forecast.upper])
    if isinstance(model, tauflow.Equations):
        return model.simulate(1.2, np.arange(0.0, 30.0, 3.0), rtol=1e-10).ravel()
    if model.system.inputs:
        return tauflow.respond(model, 3 * (_waves(30, model.system.inputs) - 1)).ravel()
    return tauflow.free_run(model, _waves(60, model.system.states), STEPS).ravel()


def _waves(rows, columns):
    time = np.arange(rows)[:, None]
    return 1 + 0.3 * np.sin(time / (4 + np.arange(columns))) + 0.05 * np.cos(2 * time)


def _noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def _relaxing(drive):
    return lfilter([0.4], [1, -0.6], drive + 0.1 * _noise(*np.shape(drive)), axis=0)


def _blood():
    return tauflow.systems.mackey_glass().generate(200, noise=0.02)


def _chain():
    first, second = _noise(2, 80)
    return _relaxing(1 + 0.3 * np.c_[first, np.roll(first, 3) + 0.2 * second])


def _with_inputs():
    u = _noise(2, 100)[1]
    return tauflow.fit(_relaxing(np.roll(u, 4)), inputs=u, input_delays=[3.0], **LINEAR)


def _process():
    u = _noise(2, 100)[1]
    return tauflow.process_model(_relaxing(np.roll(u, 4)), inputs=u)


def _hidden_states():
    u = _noise(2, 150)[1]
    return tauflow.fit(_relaxing(u), inputs=u, hidden_states=1, width=1, effort=0.1)


def _driven_regimes():
    u = np.sin(np.arange(140) / 6)
    return tauflow.fit(_relaxing(1.0 * (u > 0)), inputs=u, regimes=2, driver=0, **LINEAR)


def _fitted_equations():
    guess = tauflow.Equations("x' = a*x(t-tau)/(1 + x(t-tau)^10) - b*x", a=0.22, b=0.1, tau=16)
    return tauflow.fit(_blood(), model=guess, effort=0.1)


def _fitted_hidden_units():
    u = _noise(2, 150)[1]
    return tauflow.fit(_relaxing(u), inputs=u, model=tauflow.RecurrentNetwork(2), effort=0.1)


def _read_with_options():
    days = pd.date_range("2024-01-01", periods=60).strftime("%d/%m/%Y")
    table = pd.DataFrame({"date": days, "level": np.r_[-99.99, _relaxing(np.ones(59))]})
    return tauflow.fit(tauflow.read(table, missing=-99.99), **LINEAR)


def _switched(selector):
    return tauflow.OperationalMap([tauflow.PoleZero([0.8]), tauflow.PoleZero([-0.5])], selector)


_KERNELS = [tauflow.Step(5, 1), tauflow.Exponential(3), tauflow.Gamma(8, 2)]
MAKERS = {
    "plain": lambda: tauflow.fit(_blood(), width=2, max_delay=25, effort=0.1),
    "inputs": _with_inputs,
    "hidden_states": _hidden_states,
    "conventions": _read_with_options,
    "seasonal": lambda: tauflow.fit(
        _relaxing(1 + np.sin(np.arange(120) * np.pi / 6)), seasonal=True, **LINEAR
    ),
    "regimes": lambda: tauflow.fit(_relaxing(np.repeat([0, 1, 0, 1], 40)), regimes=2, **LINEAR),
    "driven_regimes": _driven_regimes,
    "drift": lambda: tauflow.fit(_relaxing(np.linspace(0, 2, 100)), regimes="drift", **LINEAR),
    "grouped": lambda: tauflow.load(FIRST / "grouped.tauflow"),  # No fit makes one.
    "fitted_equations": _fitted_equations,
    "fitted_hidden_units": _fitted_hidden_units,
    "equations": lambda: tauflow.Equations("x' = -a*sin(x(t - tau))", a=0.3, tau=2.5),
    "example": tauflow.systems.mackey_glass,
    "delay_network": lambda: tauflow.DelayNetwork([4.5], width=2, inputs=1, input_delays=[1.5]),
    "kernels": lambda: tauflow.DelayNetwork(_KERNELS, width=2),
    "kleinfeld": lambda: tauflow.KleinfeldNetwork(2, [4.5]),
    "ornn": lambda: tauflow.ORNN(2, width=2),
    "tdnn": lambda: tauflow.TDNN(3, width=2),
    "mlp": lambda: tauflow.MLP(2),
    "recurrent": lambda: tauflow.RecurrentNetwork(2, input_lags=1),
    "pole_zero": lambda: tauflow.PoleZero([0.5], [0.2], complex_poles=[0.6 + 0.3j]),
    "varying_filter": tauflow.VaryingFilter,
    "context_map": lambda: tauflow.ContextMap(tauflow.MLP(2, inputs=2), tauflow.LearnedSelector()),
    "amplitude_selector": lambda: _switched(tauflow.AmplitudeSelector([0.3])),
    "power_selector": lambda: _switched(tauflow.PowerSelector([0.3], window=4)),
    "frequency_selector": lambda: _switched(tauflow.FrequencySelector([0.1], window=8)),
    "sequence_selector": lambda: _switched(tauflow.SequenceSelector([1, 1], hold=2)),
}


# Kinds that version 1 did not have.
MAKERS_SINCE_2 = {
    "process": _process,
    "learners": lambda: tauflow.fit(_relaxing(1 + _noise(2, 80)[1]), effort=0.1),
    "processes": lambda: tauflow.fit(_waves(120, 1) + 0.002 * _noise(120, 1), effort=0.1),
    "joint": lambda: tauflow.fit(_chain(), jointly=1, effort=0.1, max_delay=5),
    "rare_events": lambda: tauflow.fit(1.5 * (_noise(80) > 1), effort=0.1),
}


def write_missing():
    FOLDERS[FORMAT_VERSION].mkdir(exist_ok=True)
    for name, make in (MAKERS | MAKERS_SINCE_2).items():
        path = FOLDERS[FORMAT_VERSION] / f"{name}.tauflow"
        if not path.exists():
            model = make()
            values = computed(model).tolist()
            with path.with_suffix(".json").open("x") as file:
                file.write(json.dumps(values) + "\n")
            tauflow.save(model, path)


if __name__ == "__main__":
    write_missing()
