import numpy as np
import pandas as pd
import pytest

import tauflow

pytest.importorskip("sktime")
from sktime.utils.estimator_checks import check_estimator

from tauflow.sktime import TauflowForecaster


@pytest.mark.filterwarnings("ignore:.*samples are fewer than")
def test_a_quick_subset_of_sktimes_checks():
    names = [
        "test_fit_idempotent",
        "test_persistence_via_pickle",
        "test_y_invalid_type_raises_error",
    ]
    names += ["test_update_with_exogenous_variables", "test_fit_does_not_overwrite_hyper_params"]
    names += ["test_doctest_examples"]
    forecaster = TauflowForecaster.create_test_instance()
    results = check_estimator(forecaster, raise_exceptions=True, tests_to_run=names, verbose=False)
    assert {key.partition("[")[0] for key in results} == set(names)
    assert set(results.values()) == {"PASSED"}


def test_forecasts_are_tauflows_own_on_the_users_index():
    rng = np.random.default_rng(0)
    u, y = rng.standard_normal(130), np.zeros((130, 2))
    for t in range(3, 130):
        y[t] = 0.6 * y[t - 1] + [u[t - 3], 5] + 0.1 * rng.standard_normal(2)
    index = pd.period_range("2000-01", periods=130, freq="M")
    signals, inputs = pd.DataFrame(y, index, ["a", "b"]), pd.DataFrame({"u": u}, index)
    forecaster = TauflowForecaster(width=0, effort=0.1).fit(signals[:110], inputs[:110])
    forecaster.update(signals[110:120], inputs[110:120], update_params=False)

    model = tauflow.fit(y[:110], inputs=u[:110], width=0, effort=0.1)
    expected = model.forecast(y[:120], 5, u[:125], level=0.8)
    mean = forecaster.predict([2, 5], inputs[120:])
    band = forecaster.predict_interval([2, 5], inputs[120:], coverage=[0.5, 0.8])
    assert list(mean.index) == [index[121], index[124]]
    np.testing.assert_allclose(mean, expected.mean[[1, 4]])
    np.testing.assert_allclose(band["a", 0.8, "upper"], expected.upper[[1, 4], 0])
    np.testing.assert_allclose(band["b", 0.8, "lower"], expected.lower[[1, 4], 1])
    with pytest.raises(tauflow.DataError, match="each of the next 20 steps"):
        forecaster.predict([20], inputs[120:])


def test_a_short_series_warns_and_gets_an_autoregression():
    y = pd.Series(0.8 ** np.arange(20) + 1e-4 * np.random.default_rng(0).standard_normal(20))
    with pytest.warns(UserWarning, match="20 samples are fewer than the 30"):
        forecaster = TauflowForecaster().fit(y)
    np.testing.assert_allclose(forecaster.predict([1, 2]), 0.8 ** np.array([20, 21]), atol=1e-3)


@pytest.mark.filterwarnings("ignore:.*samples are fewer than")
def test_columns_are_matched_by_name():
    table = pd.DataFrame(np.random.default_rng(0).standard_normal((28, 4)), columns=list("zyvu"))

    def forecast(signals, inputs):
        forecaster = TauflowForecaster().fit(table[["z", "y"]][:20], table[["v", "u"]][:20])
        forecaster.update(table[signals][20:25], table[inputs][20:25], update_params=False)
        return forecaster.predict([1, 3], table[inputs][25:])

    pd.testing.assert_frame_equal(
        forecast(["y", "z"], ["u", "v"]), forecast(["z", "y"], ["v", "u"])
    )


@pytest.mark.filterwarnings("ignore:.*samples are fewer than")
@pytest.mark.parametrize("start", ["2024-03-30 12:00", "2024-10-26 12:00", "2024-10-26 07:00"])
def test_hours_are_counted_through_a_clock_change(start):
    y = np.random.default_rng(0).standard_normal(20).cumsum()
    hours = pd.date_range(start, periods=23, freq="h", tz="Europe/Berlin")
    expected = TauflowForecaster().fit(pd.Series(y)).predict([1, 2, 3])
    forecaster = TauflowForecaster().fit(pd.Series(y, hours[:20]))
    for horizon in ([1, 2, 3], hours[20:]):
        found = forecaster.predict(horizon)
        assert list(found.index) == list(hours[20:])
        np.testing.assert_allclose(found, expected)
