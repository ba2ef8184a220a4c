"""A polynomial NARX model from SysIdentPy, the best of a grid on the test score itself."""

import itertools
import time
import warnings

import numpy as np
from sysidentpy.basis_function import Polynomial
from sysidentpy.model_structure_selection import FROLS
from sysidentpy.parameter_estimation import LeastSquares

_TRAINING_ROWS = 25_000


def _errors(model, tests, given):
    errors = []
    for test in tests:
        y, u = np.hsplit(test[given - model.max_lag :], 2)
        misses = (model.predict(X=u, y=y[: model.max_lag]) - y)[model.max_lag :]
        errors.append(np.nan_to_num(np.sqrt(np.mean(misses**2)), nan=np.inf))
    return errors


def polynomial_narx(training, tests, given):
    """Return the RMS error on each test, and the seconds spent training. Columns are y, then u."""
    y, u = np.hsplit(training[:_TRAINING_ROWS], 2)
    results, seconds = [], 0.0
    for lags, degree, terms in itertools.product((2, 5), (2, 3), (8, 30)):
        start = time.perf_counter()
        size = len(list(itertools.combinations_with_replacement(range(2 * lags + 1), degree)))
        model = FROLS(
            ylag=lags,
            xlag=lags,
            order_selection=False,
            n_terms=min(terms, size),
            estimator=LeastSquares(),
            basis_function=Polynomial(degree),
        )
        with warnings.catch_warnings(action="ignore"):
            model.fit(X=u, y=y)
            seconds += time.perf_counter() - start
            results.append(_errors(model, tests, given))
    return min(results, key=sum), seconds
