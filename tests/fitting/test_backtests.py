import json

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

import tauflow
from tauflow.cli import main
from tauflow.errors import TauflowError

POLE = 0.8
SERIES = lfilter([1], [1, -POLE], np.random.default_rng(0).standard_normal(4000))


@pytest.fixture(scope="module")
def model():
    return tauflow.fit(SERIES[:1000], width=0, delays=[], effort=0.1)


@pytest.fixture(scope="module")
def chaos():
    y = tauflow.systems.mackey_glass().generate(700, noise=0.05)
    return tauflow.fit(y[:400], delays=[17.0], effort=0.1), y[400:]


def test_errors_and_coverage_match_an_autoregressions_closed_forms(model):
    result, leads = model.backtest(SERIES, 4, start=1000, origins=300), np.arange(1, 5)
    assert result.error == pytest.approx(np.sqrt(1 - POLE ** (2 * leads)), rel=0.11)
    assert result.linear_error == pytest.approx(np.sqrt(1 - POLE ** (2 * leads)), rel=0.11)
    assert result.persistence_error == pytest.approx(np.sqrt(2 - 2 * POLE**leads), rel=0.11)
    assert result.coverage == pytest.approx(0.9, abs=0.06)
    rows = result.time.astype(int)
    assert (rows[0], rows[-1]) == (999, 3995)
    assert np.array_equal(result.truth[..., 0], SERIES[rows[:, None] + leads])


@settings(max_examples=8)
@given(cut=st.integers(80, 250), missing=st.sampled_from([0.0, 0.3]), uneven=st.booleans())
def test_nothing_after_an_origin_reaches_its_forecast(chaos, cut, missing, uneven):
    (model, y), rng = chaos, np.random.default_rng(cut)
    y = np.where(rng.random(len(y)) < missing, np.nan, y)
    time = np.arange(len(y)) + uneven * rng.uniform(-0.3, 0.3, len(y))
    changed = np.concatenate([y[:cut], 2 - y[cut:]])
    one, other = (model.backtest(v, 5, time=time, start=cut, origins=3) for v in (y, changed))
    for name in ("mean", "lower", "upper", "linear", "last"):
        assert np.array_equal(getattr(one, name)[0], getattr(other, name)[0])
        assert not np.array_equal(getattr(one, name)[-1], getattr(other, name)[-1])


def test_an_origin_in_a_gap_gets_the_forecast_of_its_history_alone(chaos):
    model, y = chaos[0], chaos[1].copy()
    y[147:153] = np.nan
    result = model.backtest(y, 10, start=150, origins=2)
    assert np.array_equal(result.mean[0, :, 0], model.forecast(y[:150], 10).mean)
    assert result.last[0, 0] == y[146]
    assert np.isfinite(result.error).all()


@pytest.fixture(scope="module")
def weekly():
    y = SERIES[:800] + 3 * np.sin(np.arange(800) * 2 * np.pi / 7)
    return y, tauflow.fit(y[:600], effort=0.1)


@pytest.mark.parametrize("start", [200, 600])
def test_origins_that_share_a_lesson_forecast_nearly_as_each_does_alone(start, weekly):
    y, model = weekly
    assert any(member.forecaster.learns for member in model.members)
    result = model.backtest(y, 4, start=start, origins=24)
    rows = result.time.astype(int)
    alone = np.array([model.forecast(y[: row + 1], 4).mean for row in rows])
    assert np.abs(result.mean[..., 0] - alone).mean() < 0.1  # The noise of one step is 1.
    changed = np.concatenate([y[: rows[-3] + 1], 5 - y[rows[-3] + 1 :]])
    other = model.backtest(changed, 4, start=start, origins=24)
    assert np.array_equal(other.mean[:-2], result.mean[:-2])
    assert np.array_equal(other.upper[:-2], result.upper[:-2])


def test_each_fit_sees_only_what_precedes_its_origins():
    y, options = SERIES[:300], {"width": 0, "delays": [], "effort": 0.1}
    result = tauflow.backtest(y, 5, fits=2, origins=10, **options)
    assert (len(result.time), result.time[0], result.time[-1]) == (10, 209, 294)
    for fitted, origin in zip(result.models, result.time[::5].astype(int), strict=True):
        own = tauflow.fit(y[: origin + 1], **options)
        assert np.array_equal(fitted.network.weights, own.network.weights)


def test_inputs_line_up_in_several_recordings():
    u = np.random.default_rng(1).standard_normal((2, 200))
    y = lfilter([0, 0, 1], [1, -0.5], u) + 1e-3 * SERIES[:400].reshape(2, -1)
    result = tauflow.backtest(list(y), 8, inputs=list(u), width=0, effort=0.1, origins=10)
    assert set(result.recordings) == {0, 1}
    assert result.error.max() < 0.02
    with pytest.raises(TauflowError, match="Pass inputs="):
        result.models[0].backtest(y[0], 8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"steps": 0}, "steps must be"),
        ({"steps": 50}, "30 are left after training"),
        ({"steps": 5, "train": 70}, "train must lie"),
        ({"steps": 5, "level": 90}, "level must lie"),
        ({"steps": 5, "fits": 0}, "fits must be"),
        ({"steps": 5, "origins": 10**9}, "origins must be"),
    ],
)
def test_bad_requests_are_refused(options, message):
    with pytest.raises(TauflowError, match=message):
        tauflow.backtest(SERIES[:100], **options)


def test_the_command_gives_the_figures_of_the_method(model, tmp_path):
    np.savetxt(data := tmp_path / "y.csv", SERIES[1000:1300], header="x", comments="")
    model.save(saved := tmp_path / "y.tauflow")
    command = ["backtest", str(data), "--steps", "3", "--origins", "9"]
    picture = tmp_path / "errors.png"
    run = CliRunner().invoke(main, [*command, "--model", saved, "--json", "--plot", picture])
    expected = model.backtest(SERIES[1000:1300], 3, origins=9)
    assert json.loads(run.stdout)["scores"] == pytest.approx(expected.scores)
    assert picture.stat().st_size > 5000
    assert list(expected.table().steps) == [1, 2, 3]
    assert "from 9 origins" in CliRunner().invoke(main, [*command, "--effort", "0.1"]).stdout
    for needless in (["--fits", "2"], ["--hold-inputs"], ["--interpolate-inputs"]):
        run = CliRunner().invoke(main, [*command, "--model", saved, "--quiet", *needless])
        assert run.exit_code == 2
        assert f"{needless[0]} is about fitting" in run.stderr


@pytest.mark.parametrize(
    ("regimes", "level"), [(2, np.repeat([0, 8, 0, 8], 100)), ("drift", np.linspace(0, 12, 400))]
)
def test_the_linear_model_follows_a_changing_level(regimes, level):
    y = level + np.random.default_rng(0).standard_normal(400)
    fitted = tauflow.fit(y, regimes=regimes, width=0, effort=0.1)
    result = fitted.backtest(y[:290], 3, start=220, origins=16)
    assert result.scores["linear"] < result.scores["persistence"]
