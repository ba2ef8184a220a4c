"""A filter whose coefficients are filters of its input: Back (1997), Eq. 29 to 31."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_weights
from tauflow.engine.simd import dense
from tauflow.engine.simd.calls import accumulate_memo, split_frame
from tauflow.engine.simd.spans import Span
from tauflow.engine.system import Field, Part, System, WeightUnits
from tauflow.engine.taps import SamplesBack, Source, Tap, recent
from tauflow.errors import TauflowError
from tauflow.models.multiple.wiring import as_finite

_WEIGHTS = 12


@dataclass(eq=False)
class VaryingFilter:
    """A second-order filter that its own input retunes. The defaults are the paper's example.

    ::

        y[t] = x[t] + z_1 y[t - 1] - z_2 y[t - 2]
        z_i = c_i0 + c_i1 w_i[t]
        w_i[t] = b_i0 x[t] + b_i1 x[t - 1] - a_i1 w_i[t - 1] - a_i2 w_i[t - 2]

    The states are ``y``, which is measured, and the two ``w``. The example is stable only for small
    inputs: always up to 0.011, but not for every sinusoid above 0.052.

    Parameters
    ----------
    a, b, c : array of shape (2, 2)
        A row for each ``i``. The ``weights`` are these three, flattened.

    Examples
    --------
    >>> from tauflow import respond
    >>> respond(VaryingFilter(), [0.1, 0.0])
    array([0.1    , 0.17456])
    """

    a: Any = ((1.6, 0.9), (-1.9, 0.925))
    b: Any = ((1.0, 0.5), (0.9, 0.5))
    c: Any = ((1.75, 0.04), (0.8, 0.02))
    weight_units = WeightUnits(of_data=True)

    def __post_init__(self) -> None:
        for name in "abc":
            rows = np.array(getattr(self, name), dtype=object)
            if rows.shape != (2, 2):
                raise TauflowError(f"{name} has shape {rows.shape}, but needs two rows of two.")
            setattr(self, name, as_finite(rows.ravel(), name).reshape(2, 2))

    @property
    def weights(self) -> Floats:
        return np.ravel([self.a, self.b, self.c])

    @property
    def system(self) -> System:
        inputs = tuple(Tap(Source.HELD_INPUT, 0, SamplesBack(age)) for age in (-1, 0))
        past = (tap for state in range(3) for tap in recent(Source.STATE, [state], 2))
        part = Part(_FIELD, (*inputs, *past), outputs=3, shape=(_WEIGHTS,), memo=_WEIGHTS)
        return System(part, _WEIGHTS, inputs=1, observed=((Source.STATE, 0),), discrete=True)

    def with_parameters(self, parameters: Floats) -> Self:
        """Return a copy with these weights."""
        a, b, c = as_weights(parameters, _WEIGHTS).reshape(3, 2, 2)
        return replace(self, a=a, b=b, c=c)


# The taps are the two latest samples of x, y, w_1 and w_2 in turn. The outputs are y, w_1 and w_2.
def _evaluate(shape: Span, weights: Span, frame: Span) -> None:
    x, out, _, _, _ = split_frame(shape, frame)
    out[0] = x[0]
    for i in range(2):
        a, b, c, w = weights[2 * i :], weights[4 + 2 * i :], weights[8 + 2 * i :], x[4 + 2 * i :]
        out[1 + i] = b[0] * x[0] + b[1] * x[1] - a[0] * w[0] - a[1] * w[1]
        out[0] += (1 - 2 * i) * (c[0] + c[1] * out[1 + i]) * x[2 + i]


def _pull_back(shape: Span, weights: Span, frame: Span) -> None:
    taps, out, taps_bar, out_bar, weights_bar = split_frame(shape, frame)
    dense.clear(taps_bar, 2)
    taps_bar[0] = out_bar[0]
    for i in range(2):
        c, term_bar = weights[8 + 2 * i :], (1 - 2 * i) * out_bar[0]
        taps_bar[2 + i] = term_bar * (c[0] + c[1] * out[1 + i])
        z_bar = term_bar * taps[2 + i]
        weights_bar[8 + 2 * i], weights_bar[9 + 2 * i] = z_bar, z_bar * out[1 + i]
        w_bar = out_bar[1 + i] + c[1] * z_bar
        for k in range(2):
            at = 2 * i + k
            weights_bar[at], weights_bar[4 + at] = -w_bar * taps[4 + at], w_bar * taps[k]
            taps_bar[4 + at] = -w_bar * weights[at]
            taps_bar[k] += w_bar * weights[4 + at]


_FIELD = Field(_evaluate, _pull_back, accumulate_memo)
