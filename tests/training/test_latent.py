import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import central_differences
from scipy.signal import lfilter
from scipy.stats import multivariate_normal

from tauflow.engine.program import Scheme
from tauflow.models.lag_network import ColumnTap, LagNetwork
from tauflow.training import misfit
from tauflow.training.lag_training import train, train_both_ways
from tauflow.training.latent import Latent
from tauflow.training.likelihood import Noise, Setting
from tauflow.training.regression import LinearRegression, Regression
from tauflow.training.samples import Samples


def random_covariance(channels, lags, windows, seed):
    """Return a covariance, and its Jacobian and itself as dense matrices built entry by entry."""
    rng = np.random.default_rng(seed)
    times, columns = np.repeat(sorted(lags), channels), np.tile(np.arange(channels), len(lags))
    rows = windows + times.max()
    sparse = rng.normal(size=(channels, len(times), windows))
    process, measurement = (
        rng.uniform(0.1, 1, (channels, windows)),
        rng.uniform(0, 1, (channels, rows)),
    )
    dense = np.zeros((channels, windows, channels, rows))
    for c, j, w in np.ndindex(sparse.shape):
        dense[c, w, columns[j], w + times[j]] = sparse[c, j, w]
    dense = dense.reshape(channels * windows, -1)
    matrix = np.diag(process.ravel()) + dense * measurement.ravel() @ dense.T
    return misfit.MisfitCovariance(sparse, times, columns, process, measurement), dense, matrix


@given(
    channels=st.integers(1, 3),
    lags=st.sets(st.integers(0, 12), min_size=1, max_size=5),
    windows=st.integers(1, 25),
    seed=st.integers(0, 99),
)
def test_band_algebra_matches_dense_algebra(channels, lags, windows, seed):
    covariance, jacobian, matrix = random_covariance(channels, lags, windows, seed)
    inverse, rng = np.linalg.inv(matrix), np.random.default_rng(seed)
    misfits, columns = rng.normal(size=(channels, windows)), rng.normal(size=(channels, 3, windows))
    close = np.testing.assert_allclose
    close(covariance.solve(misfits).ravel(), inverse @ misfits.ravel(), atol=1e-10)
    close(np.log(covariance.pivots).sum(), np.linalg.slogdet(matrix)[1], atol=1e-10)
    close(covariance.inverse_parts[0].ravel(), inverse.diagonal(), atol=1e-10)
    close(
        covariance.sample_information.ravel(), np.diag(jacobian.T @ inverse @ jacobian), atol=1e-9
    )
    whitened, flat = covariance.whiten(columns), columns.transpose(0, 2, 1).reshape(-1, 3)
    close(whitened.T @ whitened, flat.T @ inverse @ flat, atol=1e-9)


def test_a_long_delay_keeps_the_band_narrow_and_the_solve_right():
    covariance, _, matrix = random_covariance(1, [0, 1, 200, 201], 500, 0)
    misfits = np.random.default_rng(1).normal(size=(1, 500))
    expected = np.linalg.solve(matrix, misfits[0])
    assert not covariance.exact
    assert np.linalg.norm(covariance.solve(misfits)[0] - expected) < 0.01 * np.linalg.norm(expected)


def autoregression(y, weights):
    network = LagNetwork(1, 0, (), (ColumnTap(0), ColumnTap(0, 2)), 0)
    setting, noise = (
        Setting(network.system, Scheme(), np.ones(1)),
        Noise(np.array([0.3]), np.array([0.5])),
    )
    return Latent.at(setting, weights, Samples.of(y[:, None]), noise)


def test_a_linear_model_has_its_exact_likelihood_and_gradient():
    y, weights = np.random.default_rng(0).normal(size=40), np.array([0.7, -0.2, 0.1])

    def exact(w):
        filtering = np.eye(40)[3:] - w[0] * np.eye(40)[2:-1] - w[1] * np.eye(40)[:-3]
        spread = 0.3**2 * np.eye(37) + 0.5**2 * filtering @ filtering.T
        return -multivariate_normal(cov=spread).logpdf(filtering @ y - w[2]) - 18.5 * np.log(
            2 * np.pi
        )

    latent = autoregression(y, weights)
    assert latent.value == pytest.approx(exact(weights))
    assert latent.row_values().sum() == pytest.approx(latent.value)
    smoothed = Latent.at(
        latent.setting, weights, latent.samples.with_states(latent.best_states()), latent.noise
    )
    expected = central_differences(exact, weights, 1e-6)
    np.testing.assert_allclose(smoothed.quadratic().gradient, expected, rtol=1e-5)


def test_both_noise_levels_and_an_unbiased_weight_are_recovered():
    rng = np.random.default_rng(0)
    y = lfilter([0.3], [1, -0.9], rng.normal(size=8000)) + 0.5 * rng.normal(size=8000)
    fit = train_both_ways(LagNetwork(1, 0, (), (ColumnTap(0),), 0), Samples.of(y[:, None]), 60)
    noise = fit.likelihood.noise
    # Regression on the samples would give 0.59.
    assert fit.network.weights[0] == pytest.approx(0.9, abs=0.02)
    assert (noise.process[0], noise.measurement[0]) == pytest.approx((0.3, 0.5), rel=0.08)


def test_a_pinned_weight_does_not_stall_the_others():
    # A second-order integrator, so that a linear map of one change and one input is exact.
    rng = np.random.default_rng(0)
    u = rng.standard_normal(2000)
    y = np.cumsum(lfilter([0, 1], [1, -0.99], u + 1e-3 * rng.standard_normal(2000)))
    samples = Samples.of(y[:, None] / y.std(), u[:, None])
    taps = (ColumnTap(0, change=float(1 / samples.typical_change()[0])), ColumnTap(1))
    fit = train(LagNetwork(1, 1, taps, (ColumnTap(0),), 2), samples, 30)
    assert fit.likelihood.noise.process[0] * y.std() == pytest.approx(1e-3, rel=0.1)


def test_a_linear_map_has_the_same_quadratic_model_by_the_short_cut():
    rng = np.random.default_rng(0)
    measured = np.where(rng.random((60, 2)) < 0.1, np.nan, rng.standard_normal((60, 2)) * [1, 5])
    network = LagNetwork(2, 0, (), (ColumnTap(0), ColumnTap(1), ColumnTap(0, 3, span=2)), 0)
    arguments = (
        Setting(network.system, Scheme(), np.ones(2)),
        rng.normal(size=8),
        Samples.of(measured),
    )
    general, short = (kind.at(*arguments).quadratic() for kind in (Regression, LinearRegression))
    np.testing.assert_allclose(short.gradient, general.gradient)
    np.testing.assert_allclose(short.curvature, general.curvature)
