"""Forecasts adapt to the end of a history that no longer resembles the training data."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import tauflow
from tauflow.compose.member import Member
from tauflow.compose.views import through
from tauflow.forecasters.network import NetworkForecaster

NOISE = np.random.default_rng(0).standard_normal(1500)
CALM = lfilter([1], [1, -0.7], NOISE)


@pytest.fixture(scope="module")
def model():
    return tauflow.fit(CALM[:600], delays=[], latent=False)


def with_members(model, members):
    return replace(model, forecaster=replace(model.forecaster, members=tuple(members)))


def rigid(model):
    fixed = (through(m.view, NetworkForecaster(m.dynamics)) for m in model.members)
    return with_members(
        model, map(Member, fixed, (member.share for member in model.members), strict=True)
    )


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
    history = np.append(lfilter([1], [1, -pole], NOISE[400:800]), 4.0)
    # With equal shares the two would cancel.
    assert both.forecast(history, 1).mean[0] / (4 * pole) > 0.15


def test_adapting_costs_little_where_nothing_changes(model):
    assert error(model, CALM) < 1.02 * error(rigid(model), CALM)
