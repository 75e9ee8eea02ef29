"""Eight numbers that a kernel treats as one, so that eight regressions share a pass over the rows.

LLVM vectorises loops over neighbouring cells only, and these passes jump from one predictor to another. So
the vectors are spelt out; LLVM fits them to whatever registers the processor has. `+ - * /`, `min` and `max`
work lane by lane, and a plain number counts for all lanes.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 8
# Kernels call these functions without their first argument, which a type checker cannot know.
intrinsic: Callable[[Callable[..., Any]], Any] = extending.intrinsic
_FLOATS, _WORDS = ir.VectorType(ir.DoubleType(), LANES), ir.VectorType(ir.IntType(64), LANES)


class _Lanes(types.Type):
    pass


_LANES = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def aligned(*shape: int) -> np.ndarray:
    """Zeros that begin on a cache line, so that no group of lanes lies across two."""
    cells = np.zeros(math.prod(shape) + LANES)
    return cells[-cells.ctypes.data % 64 // 8 :][: math.prod(shape)].reshape(shape)


def _spread(builder: Any, value: Any) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, LANES)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))


def _operands(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [
        value if kind == _LANES else _spread(builder, context.cast(builder, value, kind, types.float64))
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _define(function: Callable[..., Any], build: Callable[..., Any]) -> None:
    def lower(context: Any, builder: Any, *call: Any) -> Any:
        return build(builder, *_operands(context, builder, *call))

    type_callable(function)(lambda context: lambda a, b: _LANES if _LANES in (a, b) else None)
    for pair in (_Lanes, _Lanes), (_Lanes, types.Number), (types.Number, _Lanes):
        lower_builtin(function, *pair)(lower)


_define(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_define(min, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_define(max, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))


def _place(context: Any, builder: Any, signature: Any, values: Any, vector: Any = _FLOATS) -> Any:
    cells = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(cells, [builder.mul(index, index.type(LANES))]), vector.as_pointer())


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """The `index`th group of lanes in a contiguous array."""

    def build(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_place(context, builder, *call), align=8)

    return (_LANES(array, index), build) if array.is_c_contig else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _place(context, builder, signature, values), align=8)

    return (types.none(array, index, value), build) if array.is_c_contig and value == _LANES else None


@intrinsic
def add_to(typing: Any, array: Any, index: Any, value: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, values: Any) -> None:
        place = _place(context, builder, signature, values)
        builder.store(builder.fadd(builder.load(place, align=8), values[2]), place, align=8)

    return (types.none(array, index, value), build) if array.is_c_contig and value == _LANES else None


@intrinsic
def zeros(typing: Any) -> Any:
    return _LANES(), lambda *_: _FLOATS(None)


@intrinsic
def where_positive(typing: Any, test: Any, then: Any, otherwise: Any) -> Any:
    def build(context: Any, builder: Any, *call: Any) -> Any:
        tested, *choices = _operands(context, builder, *call)
        return builder.select(builder.fcmp_ordered(">", tested, _FLOATS(None)), *choices)

    return _LANES(test, then, otherwise), build


@intrinsic
def marked(typing: Any, masks: Any, index: Any, word: Any) -> Any:
    """1 in each lane whose mask, in the `index`th group of `masks`, shares a bit with `word`; else 0."""

    def build(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        own = builder.load(_place(context, builder, signature, values, _WORDS), align=8)
        is_set = builder.icmp_unsigned("!=", builder.and_(own, _spread(builder, values[2])), _WORDS(None))
        return builder.select(is_set, _FLOATS([1.0] * LANES), _FLOATS(None))

    return _LANES(masks, index, word), build
