"""Forecasts adapt to the end of a history that no longer resembles the training data."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import tauflow

NOISE = np.random.default_rng(0).standard_normal(1500)
CALM = lfilter([1], [1, -0.7], NOISE)


@pytest.fixture(scope="module")
def model():
    return tauflow.fit(CALM[:600], delays=[], latent=False)


def with_members(model, members):
    return replace(model, ensemble=replace(model.ensemble, members=tuple(members)))


def rigid(model):
    return with_members(model, (replace(member, usual_errors=None) for member in model.members))


def error(model, y):
    with warnings.catch_warnings(action="ignore"):  # About extrapolating.
        return model.backtest(y, 8, start=900, origins=40).to_dict()["by_signal"]["x"]["model"]


def test_a_shift_of_level_is_followed(model):
    shifted = CALM + 3.0 * (np.arange(1500) > 700)
    assert error(model, shifted) < 0.9 * error(rigid(model), shifted)


@pytest.mark.parametrize("pole", [0.9, -0.9])
def test_the_member_that_has_lately_done_better_counts_for_more(pole):
    series = {a: lfilter([1], [1, -a], NOISE[:400]) for a in (0.9, -0.9)}
    linear = {"width": 0, "delays": [], "latent": False, "continuous": False, "free_run": 1}
    models = [tauflow.fit(y, effort=0.1, integrating=False, **linear) for y in series.values()]
    both = with_members(models[0], (replace(m.members[0], share=0.5) for m in models))
    history = np.append(series[pole], 4.0)
    # With equal shares the two would cancel.
    assert both.forecast(history, 1).mean[0] / (4 * pole) > 0.15


def test_adapting_costs_little_where_nothing_changes(model):
    assert error(model, CALM) < 1.02 * error(rigid(model), CALM)


def test_a_member_that_strays_serves_short_forecasts_only(model):
    steady, wild = (replace(model.members[0], share=0.5, usual_errors=None) for _ in range(2))
    wild = replace(wild, scaling=replace(wild.scaling, centre=wild.scaling.centre + 2))
    mixed = with_members(model, [steady, replace(wild, longest_forecast=30)])
    short, long = (mixed.forecast(CALM, steps).mean[29] for steps in (30, 31))
    assert short - long == pytest.approx(1.0, abs=0.2)


def test_a_minor_integrating_member_does_not_switch_off_the_check_of_the_range(model):
    curved = next(m for m in model.members if m.network.width and not m.network.integrates)
    floating = tauflow.fit(CALM[:200], integrating=True, effort=0.1).members[0]
    mixed = with_members(model, [replace(curved, share=0.95), replace(floating, share=0.05)])
    with pytest.raises(tauflow.DataError, match="Check the unit"):
        mixed.forecast(CALM + 1000, 5)
