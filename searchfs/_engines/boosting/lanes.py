"""Vector operations that convert lanes, or move values between them."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from searchfs._engines.vectors import _INDEX, WIDTH, _VectorType

# The order in which halves come out, since it needs no move across 128 bits.
HALVES_ORDER = (0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15)


def _plain(emit: Callable[..., Any]) -> Any:
    return lambda context, builder, signature, values: emit(builder, *values)


def _shuffle(builder: Any, left: Any, right: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_INDEX, len(lanes))(list(lanes)))


def _running_total(builder: Any, vector: Any) -> Any:
    # In each step the upper half of a group gets the last lane of its lower half.
    for half in (1, 2, 4):
        lanes = [lane // half * half - 1 if lane & half else WIDTH for lane in range(WIDTH)]
        vector = builder.add(vector, _shuffle(builder, vector, vector.type(None), lanes))
    return vector


def _halves(first: int) -> Any:
    def emit(builder: Any, *pair: Any) -> Any:
        left, right = (builder.bitcast(one, ir.VectorType(_INDEX, 2 * WIDTH)) for one in pair)
        return _shuffle(builder, left, right, [first + 2 * lane for lane in HALVES_ORDER])

    return intrinsic(lambda _, left, right: (_VectorType(types.int32)(left, right), _plain(emit)))


def _join_halves(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    lanes = [lane // 2 + lane % 2 * 2 * WIDTH for lane in range(4 * WIDTH)]
    rows = [
        _shuffle(builder, values[0], values[1], part) for part in (lanes[: 2 * WIDTH], lanes[2 * WIDTH :])
    ]
    wide = ir.VectorType(ir.IntType(64), WIDTH)
    return context.make_tuple(builder, signature.return_type, [builder.bitcast(row, wide) for row in rows])


def _of_singles(name: str, builder: Any, vector: Any) -> Any:
    name = f"llvm.{name}.v{vector.type.count}f32"
    kind = ir.FunctionType(vector.type, [vector.type])
    return builder.call(builder.module.globals.get(name) or ir.Function(builder.module, kind, name), [vector])


def _unary(dtype: Any, emit: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, vector: (_VectorType(dtype)(vector), _plain(emit)))


def _mask_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))


# Of int64: each lane plus those before it, and the last lane in every lane.
running_total = _unary(types.int64, _running_total)
spread_last = _unary(types.int64, lambda builder, one: _shuffle(builder, one, one, [WIDTH - 1] * WIDTH))
# Two vectors of int64 to one of int32 in ``HALVES_ORDER``, and two of int32 to a tile in plain order.
low_halves, high_halves = _halves(0), _halves(1)
join_halves = intrinsic(
    lambda _, low, high: (types.UniTuple(_VectorType(types.int64), 2)(low, high), _join_halves)
)
# Between int32 and float32.
to_float = _unary(
    types.float32, lambda builder, one: builder.sitofp(one, ir.VectorType(ir.FloatType(), 2 * WIDTH))
)
to_nearest_int = _unary(
    types.int32,
    lambda builder, one: builder.fptosi(_of_singles("rint", builder, one), ir.VectorType(_INDEX, 2 * WIDTH)),
)
square_root = _unary(types.float32, lambda builder, one: _of_singles("sqrt", builder, one))
# A comparison's lanes as the bits of a word, the first lowest.
mask_bits = intrinsic(lambda _, mask: (types.uint64(mask), _plain(_mask_bits)))
trailing_zeros = intrinsic(
    lambda _, word: (
        types.uint64(types.uint64),
        _plain(lambda builder, value: builder.cttz(value, ir.IntType(1)(0))),
    )
)
