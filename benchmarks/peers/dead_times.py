"""Dead times and gains, as an engineer would find them without tauflow."""

import contextlib
import io
import itertools

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter

_LONGEST = 40


def _sippy(y, u, method, orders):
    """Take the whole-sample delay and the order with the best Schwarz criterion."""
    from sippy_unipi import system_identification

    y, u, best = y - y[:20].mean(), u - u[0], (np.inf, np.nan, np.nan)
    for order, delay in itertools.product((1, 2), range(_LONGEST)):
        settings = {f"{method}_orders": [*[order] * orders, delay], "max_iterations": 20}
        with contextlib.redirect_stdout(io.StringIO()):
            model = system_identification(y, u, method, **settings)
        errors = (y - np.ravel(model.Yid))[_LONGEST + 2 :]
        score = len(errors) * np.log(np.mean(errors**2)) + orders * order * np.log(len(errors))
        above, below = (np.sum(side[0][0]) for side in (model.G.num, model.G.den))
        # The whole delay stands for any dead time within the sample after it.
        best = min(best, (score, delay + 0.5, above / below))
    return best[1:]


def arx(y, u):
    return _sippy(y, u, "ARX", 2)


def armax(y, u):
    return _sippy(y, u, "ARMAX", 3)


def first_order(y, u):
    """Least squares of the free run, from the best of ten starts."""

    def errors(values):
        gain, lag, dead_time, level = values
        whole, part = divmod(dead_time, 1)
        pole, late = np.exp(-1 / lag), np.exp((part - 1) / lag)
        above = np.r_[np.zeros(int(whole) + 1), 1 - late, late - pole]
        return level + gain * lfilter(above, [1, -pole], u - u[0]) - y

    bounds = [-np.inf, 0.1, 0, -np.inf], [np.inf, 1e5, _LONGEST, np.inf]
    starts = ([0.0, lag, d, y[0]] for lag in (5, 30) for d in (2.5, 8.5, 15.5, 22.5, 30.5))
    best = min((least_squares(errors, own, bounds=bounds) for own in starts), key=lambda f: f.cost)
    return best.x[2], best.x[0]


METHODS = {"SIPPY's ARX": arx, "SIPPY's ARMAX": armax, "First-order least squares": first_order}
