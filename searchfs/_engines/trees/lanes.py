"""Eight float64 at a time, for kernels.

Numba vectorises only loops of dozens of values, and most nodes of a tree have fewer rows than that. These
are LLVM's portable vectors. Arithmetic, comparisons, ``&`` and ``|`` work lane by lane, and a number on
the right stands for itself in every lane. Reads and writes need room for all eight.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 8
Lanes = Any
_FLOATS, _INDEX = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, element: str) -> None:
        super().__init__(f"searchfs.lanes({element})")


_NUMBERS, _MASK = _LanesType("float64"), _LanesType("bool")


@register_model(_LanesType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS if kind == _NUMBERS else ir.VectorType(ir.IntType(1), WIDTH))


def _as_lanes(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if isinstance(kind, _LanesType):
        return value
    alone = builder.insert_element(
        _FLOATS(None), context.cast(builder, value, kind, types.float64), _INDEX(0)
    )
    return builder.shuffle_vector(alone, alone, ir.VectorType(_INDEX, WIDTH)(None))


def _lowered(emit: Callable[..., Any]) -> Callable[..., Any]:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        arguments = zip(signature.args, values, strict=True)
        return emit(builder, *(_as_lanes(context, builder, kind, value) for kind, value in arguments))

    return lower


def _define(function: Any, result: Any, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda _: lambda left, right: result if isinstance(left, _LanesType) else None)
    lower_builtin(function, _LanesType, types.Any)(_lowered(emit))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.fcmp_ordered(sign, left, right)


def _extreme(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.select(builder.fcmp_ordered(sign, left, right), left, right)


for _name, _emit in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _NUMBERS, getattr(ir.IRBuilder, _emit))
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), _MASK, _comparison(_sign))
_define(operator.and_, _MASK, ir.IRBuilder.and_)
_define(operator.or_, _MASK, ir.IRBuilder.or_)


def _reduction(emit: Callable[..., Any]) -> Any:
    def halve(builder: Any, lanes: Any) -> Any:
        for step in (4, 2, 1):
            partners = ir.VectorType(_INDEX, WIDTH)([lane ^ step for lane in range(WIDTH)])
            lanes = emit(builder, lanes, builder.shuffle_vector(lanes, lanes, partners))
        return builder.extract_element(lanes, _INDEX(0))

    return intrinsic(lambda _, lanes: (types.float64(lanes), _lowered(halve)))


total, least, most = _reduction(ir.IRBuilder.fadd), _reduction(_extreme("<")), _reduction(_extreme(">"))
spread = intrinsic(lambda _, number: (_NUMBERS(number), _lowered(lambda builder, lanes: lanes)))
lesser = intrinsic(lambda _, left, right: (_NUMBERS(left, right), _lowered(_extreme("<"))))
greater = intrinsic(lambda _, left, right: (_NUMBERS(left, right), _lowered(_extreme(">"))))
where = intrinsic(lambda _, mask, yes, no: (_NUMBERS(mask, yes, no), _lowered(ir.IRBuilder.select)))


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address = _address(context, builder, signature.args[0], *values)
    return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=8)


def _store(context: Any, builder: Any, signature: Any, values: Any) -> None:
    address = _address(context, builder, signature.args[0], *values[:2])
    builder.store(values[2], builder.bitcast(address, _FLOATS.as_pointer()), align=8)


def _take(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    singles = ir.VectorType(ir.FloatType(), WIDTH)(None)
    first = _address(context, builder, signature.args[1], *values[1:])
    for lane in map(_INDEX, range(WIDTH)):
        row = builder.zext(builder.load(builder.gep(first, [lane])), ir.IntType(64))
        value = builder.load(_address(context, builder, signature.args[0], values[0], row))
        singles = builder.insert_element(singles, value, lane)
    return builder.fpext(singles, _FLOATS)


# ``array[at : at + WIDTH]``, of float64.
load = intrinsic(lambda _, array, at: (_NUMBERS(types.float64[::1], types.intp), _load))
store = intrinsic(lambda _, array, at, lanes: (types.none(types.float64[::1], types.intp, lanes), _store))
# ``array[rows[at : at + WIDTH]]``, of float32 and uint32.
take = intrinsic(
    lambda _, array, rows, at: (_NUMBERS(types.float32[::1], types.uint32[::1], types.intp), _take)
)
count_bits = intrinsic(
    lambda _, word: (
        types.uint64(types.uint64),
        lambda context, builder, signature, values: builder.ctpop(*values),
    )
)
