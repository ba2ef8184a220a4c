"""A filter whose weights are its poles and zeros, for a selector to move: Back (1997), Eq. 23."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from tauflow.arrays import Floats
from tauflow.checks import as_count, as_weights
from tauflow.engine.compiling import inlined, routine
from tauflow.engine.simd import dense
from tauflow.engine.simd.calls import accumulate_memo, split_frame
from tauflow.engine.simd.packs import Pack, splat
from tauflow.engine.simd.spans import Span
from tauflow.engine.system import Field, Part, System, WeightUnits
from tauflow.engine.taps import Source, recent
from tauflow.errors import TauflowError
from tauflow.models.multiple.wiring import as_finite, emitting_map

MAX_ROOTS = 32


@dataclass(eq=False)
class PoleZero:
    """A linear filter. In an `OperationalMap`, its poles and zeros become nonlinear.

    ::

        y = gain * product(1 - zero / q) / product(1 - pole / q) x

    At each sample, the present roots are multiplied out into one real recursion. Its state is the
    previous output. The ``weights`` are the gain, the zeros and the poles.

    Parameters
    ----------
    poles, zeros : sequence of float
        The real ones.
    complex_poles, complex_zeros : sequence of complex
        One of each conjugate pair. They are kept as rows of real and imaginary parts.
    gain : float

    Examples
    --------
    >>> PoleZero(complex_poles=[0.6 + 0.3j], zeros=[-1]).weights
    array([ 1. , -1. ,  0.6,  0.3])
    """

    poles: Any = ()
    zeros: Any = ()
    complex_poles: Any = field(default=(), kw_only=True)
    complex_zeros: Any = field(default=(), kw_only=True)
    gain: float = field(default=1.0, kw_only=True)
    weight_units = WeightUnits(of_data=True)

    def __post_init__(self) -> None:
        self.poles, self.zeros = _as_real(self.poles, "poles"), _as_real(self.zeros, "zeros")
        self.complex_poles = _as_pairs(self.complex_poles, "complex_poles")
        self.complex_zeros = _as_pairs(self.complex_zeros, "complex_zeros")
        self.gain = float(as_finite([self.gain], "gain")[0])
        as_count(len(self.weights) - 1, "The number of poles and zeros", 0, MAX_ROOTS)

    @property
    def _roots(self) -> tuple[Floats, ...]:
        return self.zeros, self.complex_zeros, self.poles, self.complex_poles

    @property
    def weights(self) -> Floats:
        return np.concatenate([[self.gain], *(roots.ravel() for roots in self._roots)])

    @property
    def radius(self) -> float:
        """The largest modulus of a pole. Below 1 the filter is stable, if nothing switches it."""
        return float(np.abs([0.0, *self.poles, *np.hypot(*self.complex_poles.T)]).max())

    @property
    def system(self) -> System:
        size, zeros = len(self.weights), self.zeros.size + self.complex_zeros.size
        poles = size - 1 - zeros
        taps = recent(Source.HELD_INPUT, [0], zeros + 1) + recent(Source.STATE, [0], poles)
        shape = (size, len(self.zeros), zeros, len(self.poles), poles)
        part = Part(_FIELD, taps, 1, shape, 2 * size)
        # The output is a signal, so that it follows the selector within the same sample.
        return emitting_map(part, (part,), size, inputs=1, measured=range(1))

    def with_parameters(self, parameters: Floats) -> Self:
        """Return a copy with these weights."""
        values = as_weights(parameters, len(self.weights))
        ends = np.cumsum([1, *(roots.size for roots in self._roots[:-1])])
        gain, zeros, zero_pairs, poles, pole_pairs = np.split(values, ends)
        pairs = {
            "complex_zeros": zero_pairs.view(complex),
            "complex_poles": pole_pairs.view(complex),
        }
        return replace(self, gain=gain[0], zeros=zeros, poles=poles, **pairs)


def _as_real(roots: Any, name: str) -> Floats:
    values = as_finite(roots, name, complex)
    if values.imag.any():
        raise TauflowError(f"{name} must be real. Pass one of each pair as complex_{name}.")
    return values.real.copy()


def _as_pairs(roots: Any, name: str) -> Floats:
    if isinstance(roots, np.ndarray) and roots.shape[1:] == (2,):
        roots = roots[:, 0] + 1j * roots[:, 1]
    return as_finite(roots, name, complex).view(float).reshape(-1, 2)


@routine
def _expand(roots: Span, reals: int, order: int, skipped: int, out: Span) -> None:
    """Write the coefficients of the product, leaving out the factor at ``roots[skipped]``."""
    dense.clear(out, order + 1)
    out[0], at = 1.0, 0
    while at < order:
        first, second = -roots[at], 0.0
        if at >= reals:
            first, second = -2 * roots[at], roots[at] ** 2 + roots[at + 1] ** 2
        for k in range(order if at != skipped else 0, 0, -1):
            out[k] += first * out[k - 1]
            if k > 1:
                out[k] += second * out[k - 2]
        at += 1 if at < reals else 2


@inlined
def _dot(left: Span, right: Span, count: int) -> Pack:
    total = splat(0.0)
    for k in range(count):
        total += left[k] * right[k]
    return total


@routine
def _pull_back_roots(
    roots: Span, reals: int, order: int, past: Span, bar: Pack, spare: Span, roots_bar: Span
) -> None:
    """Differentiate ``bar`` times the product applied to a series whose past is ``past``."""
    at = 0
    while at < order:
        _expand(roots, reals, order, at, spare)
        first_bar = bar * _dot(spare, past, order)
        if at < reals:
            roots_bar[at] = -first_bar
        else:
            second_bar = bar * _dot(spare, past[1:], order - 1)
            roots_bar[at] = 2.0 * (roots[at] * second_bar - first_bar)
            roots_bar[at + 1] = 2.0 * roots[at + 1] * second_bar
        at += 1 if at < reals else 2


# shape[2:] is the numbers of weights, real zeros, all zeros, real poles and all poles. The memo
# holds the weights' adjoints, and then the coefficients of a product.
def _evaluate(shape: Span, weights: Span, frame: Span) -> None:
    taps, out, _, _, memo = split_frame(shape, frame)
    zeros, poles, product = shape[4], shape[6], memo[shape[2] :]
    _expand(weights[1:], shape[3], zeros, -1, product)
    driven = weights[0] * _dot(product, taps, zeros + 1)
    _expand(weights[1 + zeros :], shape[5], poles, -1, product)
    out[0] = driven - _dot(product[1:], taps[1 + zeros :], poles)


def _pull_back(shape: Span, weights: Span, frame: Span) -> None:
    taps, _, taps_bar, out_bar, memo = split_frame(shape, frame)
    zeros, poles, product = shape[4], shape[6], memo[shape[2] :]
    split, bar = 1 + zeros, -out_bar[0]
    _pull_back_roots(weights[split:], shape[5], poles, taps[split:], bar, product, memo[split:])
    _expand(weights[split:], shape[5], poles, -1, product)
    for k in range(poles):
        taps_bar[split + k] = bar * product[k + 1]
    bar = weights[0] * out_bar[0]
    _pull_back_roots(weights[1:], shape[3], zeros, taps[1:], bar, product, memo[1:])
    _expand(weights[1:], shape[3], zeros, -1, product)
    for k in range(split):
        taps_bar[k] = bar * product[k]
    memo[0] = out_bar[0] * _dot(product, taps, split)


_FIELD = Field(_evaluate, _pull_back, accumulate_memo)
