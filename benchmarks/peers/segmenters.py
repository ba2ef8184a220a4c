"""Markov switching by statsmodels, and change points by ruptures."""

import warnings

import numpy as np
import ruptures
from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression


def _model(y, count, lags, inputs):
    series = [y] if inputs is None else [y, inputs]
    past = [s[lags - lag : len(s) - lag] for s in series for lag in range(1, lags + 1)]
    exog = np.column_stack(past) if lags else None
    return MarkovRegression(y[lags:], count, exog=exog, switching_variance=True)


def _start(model, seed):
    """Return sticky transitions, and least squares on a random share of 40 stretches."""
    count, start = model.k_regimes, np.zeros(model.k_params)
    stretches = np.random.default_rng(seed).permutation(40) % count
    labels = stretches[np.arange(model.nobs) * 40 // model.nobs]
    transitions = np.where(np.eye(count), 0.98, 0.02 / (count - 1))
    start[model.parameters["regime_transition"]] = transitions[:-1].ravel()
    for k in range(count):
        exog, endog = model.exog[labels == k], model.endog[labels == k]
        start[model.parameters[k, "exog"]] = weights = np.linalg.lstsq(exog, endog)[0]
        start[model.parameters[k, "variance"]] = (endog - exog @ weights).var()
    return start


def markov_regression(y, count, lags, inputs=None, later=None):
    """Fit an autoregression in which everything switches, by EM and, if it is small, BFGS.

    The library's own start often ends in a poor optimum, so the best of three is kept.

    Returns the labels and the probabilities of a change, for ``y`` or else for ``later``.
    """
    centre, spread = y.mean(), y.std()
    model = _model((y - centre) / spread, count, lags, inputs)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # Its gradients are numerical, so BFGS on many lags would take minutes.
        effort = {"em_iter": 25, "maxiter": 0 if lags > 1 else 100, "return_params": True}
        fits = [model.fit(start, **effort) for start in (None, _start(model, 0), _start(model, 1))]
        parameters = max(fits, key=lambda fit: np.nan_to_num(model.loglike(fit), nan=-np.inf))
        model = model if later is None else _model((later - centre) / spread, count, lags, None)
        result = model.smooth(parameters, cov_type="none")
    labels = result.smoothed_marginal_probabilities.argmax(axis=1)
    changes = 1 - np.trace(result.smoothed_joint_probabilities)
    return np.pad(labels, (lags, 0), "edge"), np.pad(changes, (lags, 0))


def _standardised(values):
    values = np.asarray(values, dtype=float)
    return (values - values.mean(axis=0)) / values.std(axis=0)


def pelt(values):
    """Return the changes of mean in standardised columns, under the Schwarz penalty."""
    values = _standardised(values)
    penalty = (values.shape[1] + 1) * np.log(len(values))
    return np.array(ruptures.Pelt("l2", jump=1).fit(values).predict(pen=penalty)[:-1])


def window_scores(values, width=20):
    """Return the kernel discrepancy between the stretches before and after each row."""
    search = ruptures.Window(width, "rbf", jump=1).fit(_standardised(values))
    return np.interp(np.arange(len(values)), search.inds, search.score)
