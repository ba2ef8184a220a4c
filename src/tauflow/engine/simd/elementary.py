"""Elementary functions of packs, to rounding, with the usual infinities and NaN.

The common ones are range reduction and a series, without a branch or a library call.
"""

import math
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from tauflow.engine.compiling import inlined
from tauflow.engine.simd.packs import (
    BITS,
    LANES,
    ROUNDER,
    VECTOR,
    Pack,
    at_least,
    at_most,
    low_bits_as_exponent,
    pack,
    unary,
)

# Each constant is split so that a whole multiple of its leading parts is exact.
_LOG_2, _LOG_2_REST = 0.6931471803691238, 1.9082149292705877e-10
_PI, _PI_REST, _PI_LAST = 3.1415926534682512, 1.2154201012607932e-10, 4.044532497591901e-21
_ROOT_HALF_BITS = 0x3FE6A09E667F3BCD  # Of sqrt(1/2), where the mantissas in `log` start.


def _instruction(name: str) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        signature = ir.FunctionType(VECTOR, [VECTOR])
        symbol = f"llvm.{name}.v{LANES}f64"
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, symbol), [x])

    return unary(emit)


def _lane_by_lane(name: str) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        signature = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()])
        function = cgutils.get_or_insert_function(builder.module, signature, name)
        for lane in map(ir.IntType(32), range(LANES)):
            value = builder.call(function, [builder.extract_element(x, lane)])
            x = builder.insert_element(x, value, lane)
        return x

    return unary(emit)


def _choice(comparison: str) -> Any:
    @intrinsic
    def choose(typing: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *values[:2]), *values[2:])

        return pack(pack, pack, pack, pack), lower

    return choose


def _polynomial(coefficients: list[float]) -> Any:
    def emit(builder: Any, x: Any) -> Any:
        total, *rest = (VECTOR([value] * LANES) for value in reversed(coefficients))
        for term in rest:
            product = builder.fmul(total, x, flags=["contract"])
            total = builder.fadd(product, term, flags=["contract"])
        return total

    return unary(emit)


def _emit_exponent(builder: Any, x: Any) -> Any:
    shifted = builder.sub(builder.bitcast(x, BITS), BITS([_ROOT_HALF_BITS] * LANES))
    exponent = builder.ashr(shifted, BITS([52] * LANES))
    return builder.sitofp(builder.trunc(exponent, ir.VectorType(ir.IntType(32), LANES)), VECTOR)


sqrt, absolute, _round = map(_instruction, ("sqrt", "fabs", "rint"))
tan, atan, sinh, cosh = map(_lane_by_lane, ("tan", "atan", "sinh", "cosh"))

if_less, if_equal = _choice("<"), _choice("==")
"""``(x, y, then, otherwise)``: choose in each lane. A NaN in ``x`` or ``y`` gives ``otherwise``."""

_nearest_exponent = unary(_emit_exponent)
_exp_series = _polynomial([1 / math.factorial(k) for k in range(14)])
_log_series = _polynomial([2 / (2 * k + 1) for k in range(11)])
_sin_series = _polynomial([(-1) ** k / math.factorial(2 * k + 1) for k in range(11)])


@inlined
def _times_power_of_two(x: Pack, exponent: Pack) -> Pack:
    # Two factors reach the subnormal numbers and infinity.
    half = _round(0.5 * exponent)
    x = x * low_bits_as_exponent(half + ROUNDER)
    return x * low_bits_as_exponent(exponent - half + ROUNDER)


@inlined
def exp(x: Pack) -> Pack:
    x = at_least(at_most(x, 710.0), -746.0)
    k = _round(x * (1 / _LOG_2))
    return _times_power_of_two(_exp_series(x - k * _LOG_2 - k * _LOG_2_REST), k)


@inlined
def log(x: Pack) -> Pack:
    # A subnormal number has no exponent to read until it is lifted.
    lift = if_less(x, 1e-300, 64.0, 0.0)
    k = _nearest_exponent(if_less(x, 1e-300, x * 2.0**64, x)) - lift
    mantissa = _times_power_of_two(x, 0.0 - k)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    value = k * _LOG_2 + (s * _log_series(s * s) + k * _LOG_2_REST)
    value = if_less(0.0, x, value, if_equal(x, 0.0, -math.inf, math.nan))
    return if_equal(x, math.inf, x, value)


@inlined
def _alternate(k: Pack, x: Pack) -> Pack:
    """Return ``(-1)**k * x`` for a whole ``k``."""
    return if_equal(_round(0.5 * k), 0.5 * k, x, 0.0 - x)


@inlined
def _sin_past(x: Pack, half_turns: Pack) -> Pack:
    """Return ``sin(x - half_turns * pi)``, for an angle within a quarter turn."""
    r = x - half_turns * _PI - half_turns * _PI_REST - half_turns * _PI_LAST
    r = at_least(at_most(r, 2.0), -2.0)  # Bounded even where x is too large to have a phase.
    return r * _sin_series(r * r)


@inlined
def sin(x: Pack) -> Pack:
    k = _round(x * (1 / math.pi))
    return _alternate(k, _sin_past(x, k))


@inlined
def cos(x: Pack) -> Pack:
    k = _round(x * (1 / math.pi) + 0.5)
    return _alternate(k, _sin_past(x, k - 0.5))


@inlined
def times(x: Pack, y: Pack) -> Pack:
    """Multiply, letting an exact zero win over an infinity or a NaN."""
    return if_equal(x, 0.0, 0.0, if_equal(y, 0.0, 0.0, x * y))


@inlined
def power(x: Pack, y: Pack) -> Pack:
    size = exp(times(y, log(absolute(x))))
    return if_less(x, 0.0, if_equal(_round(y), y, _alternate(y, size), math.nan), size)


@inlined
def step(x: Pack) -> Pack:
    """Return 0 below zero and 1 from zero on."""
    return if_less(x, 0.0, 0.0, if_equal(x, x, 1.0, x))


@inlined
def smaller(x: Pack, y: Pack) -> Pack:
    return if_equal(y, y, at_most(x, y), y)


@inlined
def larger(x: Pack, y: Pack) -> Pack:
    return if_equal(y, y, at_least(x, y), y)
