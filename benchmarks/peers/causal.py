"""tigramite's PCMCI and Granger's test, each with Benjamini and Hochberg's correction.

Both return the p-values and the corrected ones, as ``[source, target]``. They take no gaps.
"""

import numpy as np
import statsmodels.api as sm
from statsmodels.stats.multitest import fdrcorrection
from tigramite.data_processing import DataFrame
from tigramite.independence_tests.parcorr import ParCorr
from tigramite.pcmci import PCMCI
lazy from tigramite.independence_tests.gpdc import GPDC


def pcmci(values, longest, curved=False):
    """A ``curved`` test takes the distance correlation of Gaussian processes' residuals."""
    method = PCMCI(DataFrame(values), GPDC(seed=0) if curved else ParCorr())
    found = method.run_pcmci(tau_min=1, tau_max=longest, pc_alpha=0.05)["p_matrix"][..., 1:]
    return found.min(axis=2), _corrected(found).min(axis=2)


def granger(values, longest):
    """Test all of one signal's lags at once, in a regression on every signal's."""
    size, pasts = values.shape[1], sm.tsa.lagmat(values, longest, trim="both")
    found, design = np.ones((size, size)), sm.add_constant(pasts, prepend=False)
    for target in range(size):
        fit = sm.OLS(values[longest:, target], design).fit()
        for source in range(size):
            found[source, target] = fit.f_test(np.eye(design.shape[1])[source:-1:size]).pvalue
    return found, _corrected(found)


def _corrected(chances):
    between, result = ~np.eye(len(chances), dtype=bool), np.ones(chances.shape)
    own = np.nan_to_num(chances[between], nan=1.0)
    result[between] = fdrcorrection(own.ravel())[1].reshape(own.shape)
    return result
