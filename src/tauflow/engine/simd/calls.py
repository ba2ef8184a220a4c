"""How the stepper calls a field: the frame they share, and calls by address.

A frame holds the packs of one evaluation, in this order: taps, outputs, the adjoints of the taps,
the adjoints of the outputs, and the field's own memo. ``shape`` starts with the numbers of taps
and of outputs; the rest is the field's own.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from tauflow.engine.compiling import inlined
from tauflow.engine.simd.dense import add_sums
from tauflow.engine.simd.packs import pack
from tauflow.engine.simd.spans import Span, SpanType

_SHAPE, _WEIGHTS, _PACKS = SpanType(types.int64), SpanType(types.float64), SpanType(pack)
PASS_SIGNATURE = types.void(_SHAPE, _WEIGHTS, _PACKS)
ACCUMULATE_SIGNATURE = types.void(_SHAPE, _WEIGHTS, _PACKS, types.int64, types.int64, _PACKS)


@inlined
def split_frame(shape: Span, frame: Span) -> tuple[Span, Span, Span, Span, Span]:
    """Return ``taps, out, taps_bar, out_bar, memo``."""
    taps, half = shape[0], shape[0] + shape[1]
    return frame, frame[taps:], frame[half:], frame[half + taps :], frame[2 * half :]


def accumulate_memo(
    shape: Span, weights: Span, frames: Span, batch: int, stride: int, gradient: Span
) -> None:
    """The ``accumulate`` of a field whose memo starts with its ``shape[2]`` weights' adjoints."""
    adjoints = split_frame(shape, frames)[4]
    add_sums(adjoints, shape[2], batch, stride, gradient)


@intrinsic
def call(typing: Any, address: Any, arguments: Any) -> Any:
    """Call the compiled function at ``address`` with a tuple of arguments."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = [builder.extract_value(values[1], i) for i in range(len(arguments))]
        function = ir.FunctionType(ir.VoidType(), [item.type for item in items])
        builder.call(builder.inttoptr(values[0], function.as_pointer()), items)
        return context.get_dummy_value()

    return types.none(types.int64, arguments), lower
