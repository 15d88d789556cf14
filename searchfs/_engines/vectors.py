"""Vectors of 64 bytes for kernels: 8 lanes of float64 or int64, or 16 of float32 or int32.

Numba vectorises only an innermost loop of dozens of values, and takes running sums through memory. These are
LLVM's portable vectors, which it keeps in registers and fits to any processor.

Arithmetic, comparisons, shifts, ``&`` and ``|`` work lane by lane, and a number on the right stands for
itself in every lane. The named functions also take a tile, a tuple of vectors, row by row. Arrays are
C-contiguous, positions in them are flat and unchecked, and a read or write needs room for every lane.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Lanes of 64 bits in a vector, and vectors in a loaded tile.
WIDTH, TILE_ROWS = 8, 8
Vector = Any
Tile = Any
# emit(builder, *vectors) writes the instructions for one vector.
Emit = Callable[..., Any]
_INDEX = ir.IntType(32)
# The order in which halves come out, since it needs no move across 128 bits.
_HALVES_ORDER = (0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, n_lanes: int | None = None) -> None:
        self.dtype, self.n_lanes = dtype, n_lanes or WIDTH * 64 // dtype.bitwidth
        super().__init__(f"searchfs.vector({dtype}, {self.n_lanes})")


@register_model(_VectorType)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Any) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.n_lanes))


def _plain(emit: Emit) -> Any:
    return lambda context, builder, signature, values: emit(builder, *values)


def _shuffle(builder: Any, left: Any, right: Any, lanes: Any) -> Any:
    return builder.shuffle_vector(left, right, ir.VectorType(_INDEX, len(lanes))(list(lanes)))


def _spread(builder: Any, number: Any, n_lanes: int) -> Any:
    alone = builder.insert_element(ir.VectorType(number.type, n_lanes)(None), number, _INDEX(0))
    return builder.shuffle_vector(alone, alone, ir.VectorType(_INDEX, n_lanes)(None))


def _rows(builder: Any, value: Any) -> list[Any]:
    if isinstance(value.type, ir.ArrayType):
        return [builder.extract_value(value, row) for row in range(value.type.count)]
    return [value]


def _lower(emit: Emit, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Emit for each row of the tiles among the arguments, with numbers spread like the last vector."""
    like = _last_vector(signature.args) or signature.return_type
    arguments = [
        [_spread(builder, context.cast(builder, value, kind, like.dtype), like.n_lanes)]
        if isinstance(kind, types.Number)
        else _rows(builder, value)
        for kind, value in zip(signature.args, values, strict=True)
    ]
    n_rows = max(map(len, arguments))
    rows = [emit(builder, *(given[row % len(given)] for given in arguments)) for row in range(n_rows)]
    return context.make_tuple(builder, signature.return_type, rows) if n_rows > 1 else rows[0]


def _last_vector(kinds: Any) -> Any:
    rows = (kind.dtype if isinstance(kind, types.UniTuple) else kind for kind in reversed(kinds))
    return next((row for row in rows if isinstance(row, _VectorType) and row.dtype != types.boolean), None)


def _typed(emit: Emit, *kinds: Any) -> Any:
    tiles = (kind for kind in kinds if isinstance(kind, types.UniTuple))
    return next(tiles, _last_vector(kinds))(*kinds), partial(_lower, emit)


def _lanewise(emit: Emit) -> Any:
    return intrinsic(lambda _, left, right: _typed(emit, left, right))


def _is_integer(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


def _arithmetic(name: str, builder: Any, left: Any, right: Any) -> Any:
    return getattr(builder, name if _is_integer(left) else f"f{name}")(left, right)


def _compare(sign: str, builder: Any, left: Any, right: Any) -> Any:
    return (builder.icmp_signed if _is_integer(left) else builder.fcmp_ordered)(sign, left, right)


def _extreme(sign: str, builder: Any, left: Any, right: Any) -> Any:
    return builder.select(_compare(sign, builder, left, right), left, right)


def _multiply_add(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    return builder.fadd(addend, builder.fmul(left, right, flags=["contract"]), flags=["contract"])


def _absolute(builder: Any, vector: Any) -> Any:
    width = WIDTH * 64 // vector.type.count
    no_sign = ir.VectorType(ir.IntType(width), vector.type.count)(2 ** (width - 1) - 1)
    return builder.bitcast(builder.and_(builder.bitcast(vector, no_sign.type), no_sign), vector.type)


def _define(function: Any, emit: Emit, gives_mask: bool = False) -> None:
    def result(left: Any, right: Any) -> Any:
        if isinstance(left, _VectorType):
            return _VectorType(types.boolean, left.n_lanes) if gives_mask else left
        return None

    type_callable(function)(lambda _: result)
    lower_builtin(function, _VectorType, types.Any)(partial(_lower, emit))


for _name in ("add", "sub", "mul"):
    _define(getattr(operator, _name), partial(_arithmetic, _name))
for _name, _emit in {
    "truediv": "fdiv",
    "and_": "and_",
    "or_": "or_",
    "rshift": "ashr",
    "lshift": "shl",
}.items():
    _define(getattr(operator, _name), getattr(ir.IRBuilder, _emit))
for _name, _sign in {"lt": "<", "le": "<=", "eq": "==", "ge": ">=", "gt": ">"}.items():
    _define(getattr(operator, _name), partial(_compare, _sign), gives_mask=True)


def _reduction(emit: Emit) -> Any:
    """A tile to one vector, or a vector to one number."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = reduce(partial(emit, builder), _rows(builder, *values))
        if isinstance(signature.return_type, _VectorType):
            return vector
        step = n_lanes = vector.type.count
        while step := step // 2:
            partners = [lane ^ step for lane in range(n_lanes)]
            vector = emit(builder, vector, _shuffle(builder, vector, vector, partners))
        return builder.extract_element(vector, _INDEX(0))

    return intrinsic(lambda _, whole: (whole.dtype(whole), lower))


add, subtract, multiply = (_lanewise(partial(_arithmetic, name)) for name in ("add", "sub", "mul"))
lesser, greater = (_lanewise(partial(_extreme, sign)) for sign in "<>")
least, most = (_reduction(partial(_extreme, sign)) for sign in "<>")
total = _reduction(partial(_arithmetic, "add"))
where = intrinsic(lambda _, mask, yes, no: _typed(ir.IRBuilder.select, mask, yes, no))
# Of floats. The product need not be rounded.
multiply_add = intrinsic(lambda _, left, right, addend: _typed(_multiply_add, left, right, addend))
absolute = intrinsic(lambda _, vector: _typed(_absolute, vector))
# A number in every lane, in its own dtype.
spread = intrinsic(lambda _, number: (_VectorType(number)(number), partial(_lower, lambda _, lanes: lanes)))

# Of a vector of the array's dtype, as a constant.
count_lanes = intrinsic(
    lambda _, array: (
        types.intp(array),
        lambda context, *_: context.get_constant(types.intp, _VectorType(array.dtype).n_lanes),
    )
)


def _bitcast(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(*values, context.get_value_type(signature.return_type))


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [at])


def _places(context: Any, builder: Any, kind: Any, values: Any, n_rows: int) -> list[Any]:
    """Pointers to so many vectors, from an array and a position in it."""
    pointer = context.get_value_type(_VectorType(kind.dtype)).as_pointer()
    first = builder.bitcast(_address(context, builder, kind, *values[:2]), pointer)
    return [builder.gep(first, [_INDEX(row)]) for row in range(n_rows)]


def _load(n_rows: int, context: Any, builder: Any, signature: Any, values: Any) -> Any:
    rows = [builder.load(at, align=4) for at in _places(context, builder, signature.args[0], values, n_rows)]
    return context.make_tuple(builder, signature.return_type, rows) if n_rows > 1 else rows[0]


def _store(context: Any, builder: Any, signature: Any, values: Any) -> None:
    rows = _rows(builder, values[2])
    for row, at in zip(rows, _places(context, builder, signature.args[0], values, len(rows)), strict=True):
        builder.store(row, at, align=4)


def _numbers(context: Any, builder: Any, kind: Any, values: Any, count: int) -> list[Any]:
    first = _address(context, builder, kind, *values)
    return [builder.load(builder.gep(first, [_INDEX(place)])) for place in range(count)]


def _spread_tile(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    tile, numbers = signature.return_type, _numbers(context, builder, signature.args[0], values, TILE_ROWS)
    return context.make_tuple(builder, tile, [_spread(builder, one, tile.dtype.n_lanes) for one in numbers])


def _take(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    singles = ir.VectorType(ir.FloatType(), WIDTH)(None)
    for lane, row in enumerate(_numbers(context, builder, signature.args[1], values[1:], WIDTH)):
        address = _address(context, builder, signature.args[0], values[0], builder.zext(row, ir.IntType(64)))
        singles = builder.insert_element(singles, builder.load(address), _INDEX(lane))
    return builder.fpext(singles, ir.VectorType(ir.DoubleType(), WIDTH))


def _tile_of(array: Any) -> Any:
    return types.UniTuple(_VectorType(array.dtype), TILE_ROWS)


_SAME_BITS = {types.float32: types.int32, types.float64: types.int64}
_SAME_BITS |= {integer: real for real, integer in _SAME_BITS.items()}
# Floats as the integers with the same bits, or back.
reinterpret = intrinsic(lambda _, vector: (_VectorType(_SAME_BITS[vector.dtype])(vector), _bitcast))
# From ``array[at]`` on, in the array's dtype.
load = intrinsic(lambda _, array, at: (_VectorType(array.dtype)(array, types.intp), partial(_load, 1)))
load_tile = intrinsic(lambda _, array, at: (_tile_of(array)(array, types.intp), partial(_load, TILE_ROWS)))
store = intrinsic(lambda _, array, at, rows: (types.none(array, types.intp, rows), _store))
# Row i has ``array[at + i]`` in every lane.
spread_tile = intrinsic(lambda _, array, at: (_tile_of(array)(array, types.intp), _spread_tile))
# ``array[rows[at : at + WIDTH]]`` as float64, of float32 and uint32.
take = intrinsic(
    lambda _, array, rows, at: (
        _VectorType(types.float64)(types.float32[::1], types.uint32[::1], types.intp),
        _take,
    )
)


def _running_total(builder: Any, vector: Any) -> Any:
    # In each step the upper half of a group gets the last lane of its lower half.
    for half in (1, 2, 4):
        lanes = [lane // half * half - 1 if lane & half else WIDTH for lane in range(WIDTH)]
        vector = builder.add(vector, _shuffle(builder, vector, vector.type(None), lanes))
    return vector


def _halves(first: int) -> Any:
    def emit(builder: Any, *pair: Any) -> Any:
        left, right = (builder.bitcast(one, ir.VectorType(_INDEX, 2 * WIDTH)) for one in pair)
        return _shuffle(builder, left, right, [first + 2 * lane for lane in _HALVES_ORDER])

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


def _unary(dtype: Any, emit: Emit) -> Any:
    return intrinsic(lambda _, vector: (_VectorType(dtype)(vector), _plain(emit)))


def _mask_bits(builder: Any, mask: Any) -> Any:
    return builder.zext(builder.bitcast(mask, ir.IntType(mask.type.count)), ir.IntType(64))


# Of int64: each lane plus those before it, and the last lane in every lane.
running_total = _unary(types.int64, _running_total)
spread_last = _unary(types.int64, lambda builder, one: _shuffle(builder, one, one, [WIDTH - 1] * WIDTH))
# Two vectors of int64 to one of int32 in ``_HALVES_ORDER``, and two of int32 to a tile in plain order.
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
count_bits = intrinsic(lambda _, word: (types.uint64(types.uint64), _plain(ir.IRBuilder.ctpop)))
