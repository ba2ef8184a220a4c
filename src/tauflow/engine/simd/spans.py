"""The span: a view of numbers or packs that runs to the end of its array.

``span[i]`` reads and writes an item, and ``span[i:]`` starts a later view. Unlike an array, a span
has no reference count and no negative indices, so using one costs nothing. The caller keeps the
array alive. Indices are checked only under ``NUMBA_BOUNDSCHECK=1``.
"""

import operator
from typing import Any

from numba.core import cgutils, config, types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from tauflow.engine.simd.packs import LANES, pack

Span = Any
"""Annotates a span, which exists only inside compiled code."""


class SpanType(types.Type):
    def __init__(self, item: types.Type) -> None:
        self.item = item
        super().__init__(f"span({item})")


@register_model(SpanType)
class _SpanModel(models.StructModel):
    def __init__(self, manager: Any, numba_type: SpanType) -> None:
        members = [("data", types.CPointer(numba_type.item)), ("size", types.intp)]
        super().__init__(manager, numba_type, members)


def _view(array: Any, item: types.Type, numbers_per_item: int) -> Any:
    if not isinstance(array, types.Array) or array.layout != "C":
        return None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(array)(context, builder, values[0])
        view = context.make_helper(builder, signature.return_type)
        view.data = builder.bitcast(source.data, view.data.type)
        view.size = builder.sdiv(source.nitems, source.nitems.type(numbers_per_item))
        return view._getvalue()

    return SpanType(item)(array), lower


@intrinsic
def numbers(typing: Any, array: Any) -> Any:
    """View a C-ordered array as a flat span of its own numbers."""
    return _view(array, array.dtype, 1)


@intrinsic
def packs(typing: Any, array: Any) -> Any:
    """View a C-ordered float64 array as a flat span of packs."""
    return _view(array, pack, LANES)


@intrinsic
def lanes(typing: Any, span: Any) -> Any:
    """View a span of packs as its numbers."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_helper(builder, span, values[0])
        view = context.make_helper(builder, signature.return_type)
        view.data = builder.bitcast(source.data, view.data.type)
        view.size = builder.mul(source.size, source.size.type(LANES))
        return view._getvalue()

    return SpanType(types.float64)(span), lower


@type_callable(operator.getitem)
def _type_read(context: Any) -> Any:
    def typer(span: Any, index: Any) -> Any:
        if not isinstance(span, SpanType):
            return None
        return span if isinstance(index, types.SliceType) else span.item(span, types.intp)

    return typer


@type_callable(operator.setitem)
def _type_write(context: Any) -> Any:
    def typer(span: Any, index: Any, value: Any) -> Any:
        return types.none(span, types.intp, span.item) if isinstance(span, SpanType) else None

    return typer


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    span = context.make_helper(builder, signature.args[0], values[0])
    if config.BOUNDSCHECK:
        cgutils.do_boundscheck(context, builder, values[1], span.size)
    return builder.gep(span.data, [values[1]], inbounds=True)


@lower_builtin(operator.getitem, SpanType, types.Integer)
def _read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=8)


@lower_builtin(operator.setitem, SpanType, types.Integer, types.Any)
def _write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


@lower_builtin(operator.getitem, SpanType, types.SliceType)
def _skip(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start = context.make_helper(builder, signature.args[1], values[1]).start
    span = context.make_helper(builder, signature.args[0], values[0])
    span.data = builder.gep(span.data, [start])
    span.size = builder.sub(span.size, start)
    return span._getvalue()
