"""The pack: one float64 for each of ``LANES`` windows, held in vector registers.

Kernels and fields are written as if for a single window. Each operator on a pack is one vector
instruction, so vectorisation does not depend on what an optimiser can prove. A lane's arithmetic
never involves another lane.
"""

import ctypes
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, codegen, config, types
from numba.core.typeconv import Conversion
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_cast,
    models,
    overload,
    register_model,
    type_callable,
)

from tauflow.arrays import Floats


def _lanes() -> int:
    features = config.CPU_FEATURES
    if features is None:
        features = codegen.get_host_cpu_features()
    # Two registers to a pack hide the latency of a dependent chain without spilling.
    return 16 if "+avx512f" in features else 8


LANES = _lanes()
VECTOR = ir.VectorType(ir.DoubleType(), LANES)
BITS = ir.VectorType(ir.IntType(64), LANES)
_CACHE_LINE = 64

ROUNDER = 1.5 * 2.0**52 + 1023
"""Adding this rounds to an integer, and leaves that integer's biased exponent in the low bits."""

Pack = Any
"""Annotates a pack, which exists only inside compiled code."""


class PackType(types.Type):
    def __init__(self) -> None:
        super().__init__(f"pack{LANES}")

    def can_convert_from(self, context: Any, other: types.Type) -> Any:
        return Conversion.safe if isinstance(other, types.Float | types.Integer) else None


pack = PackType()


@register_model(PackType)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: PackType) -> None:
        super().__init__(manager, numba_type, VECTOR)


@lower_cast(types.Float, PackType)
@lower_cast(types.Integer, PackType)
def _broadcast(context: Any, builder: Any, source: Any, target: Any, value: Any) -> Any:
    number = context.cast(builder, value, source, types.float64)
    first = builder.insert_element(VECTOR(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def allocate(count: int) -> Floats:
    """Return zeroed memory for ``count`` packs, starting on a cache line."""
    memory = np.zeros(count * LANES + _CACHE_LINE // 8)
    # `memory.ctypes.data` would take longer than a small kernel does.
    skipped = -ctypes.addressof(ctypes.c_char.from_buffer(memory)) % _CACHE_LINE // 8
    return memory[skipped : skipped + count * LANES]


def unary(emit: Callable[..., Any]) -> Any:
    """Make a function of one pack from ``emit(builder, x)``, which writes its LLVM code."""

    @intrinsic
    def operation(typing: Any, x: Any) -> Any:
        return pack(pack), lambda context, builder, signature, values: emit(builder, *values)

    return operation


def _binary(emit: Callable[..., Any]) -> Any:
    @intrinsic
    def operation(typing: Any, x: Any, y: Any) -> Any:
        return pack(pack, pack), lambda context, builder, signature, values: emit(builder, *values)

    return operation


def _define_arithmetic(instruction: str, *operators: Any) -> None:
    # "contract" allows fused multiply-add and nothing else: NaN and infinity behave as usual.
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(*values, flags=["contract"])

    for function in operators:
        type_callable(function)(lambda context: lambda x, y: _arithmetic_signature(x, y))
        lower_builtin(function, PackType, PackType)(lower)


def _arithmetic_signature(x: Any, y: Any) -> Any:
    numbers = all(isinstance(t, PackType | types.Float | types.Integer) for t in (x, y))
    return pack(pack, pack) if numbers and pack in (x, y) else None


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
_define_arithmetic("fdiv", operator.truediv, operator.itruediv)


@overload(operator.neg)
def _negate(x: Any) -> Any:
    def negated(x: Any) -> Any:  # Numba requires the same annotations on both functions.
        return x * -1.0

    return negated if x == pack else None


splat = unary(lambda builder, x: x)
"""The pack with a number in every lane."""

at_most = _binary(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", y, x), y, x))
"""``min(x, y)`` in each lane; a NaN in ``x`` is kept."""

at_least = _binary(lambda builder, x, y: builder.select(builder.fcmp_ordered(">", y, x), y, x))
"""``max(x, y)`` in each lane; a NaN in ``x`` is kept."""

zero_where_nan = _binary(
    lambda builder, x, test: builder.select(
        builder.fcmp_unordered("uno", test, test), VECTOR(None), x
    )
)
"""``x``, with zero in the lanes where ``test`` is NaN."""

low_bits_as_exponent = unary(
    lambda builder, x: builder.bitcast(
        builder.shl(builder.bitcast(x, BITS), BITS([52] * LANES)), VECTOR
    )
)
"""The float whose sign and exponent are the twelve lowest bits of ``x``."""


@intrinsic
def lane_sum(typing: Any, x: Any) -> Any:
    """Add up the lanes, always in the same order."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = ir.DoubleType()
        reduce = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(number, [number, VECTOR]),
            f"llvm.vector.reduce.fadd.v{LANES}f64",
        )
        return builder.call(reduce, [number(0.0), values[0]])

    return types.float64(pack), lower
