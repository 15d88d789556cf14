"""Tiles of 8 x 16 float32 values that a kernel keeps in vector registers.

A tile's rows are training rows and its lanes are scored rows. Numba vectorises only an innermost loop,
and so would take running sums and running minima through memory. LLVM fits these vectors to any processor.
Arrays are C-contiguous float32, and positions in them are flat and unchecked.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

ROWS, LANES = 8, 16
TILE = ROWS * LANES
_FLOATS, _BITS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(ir.IntType(32), LANES)


class _Row(types.Type):  # type: ignore[misc]
    pass


register_model(_Row)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))
_TILE = types.UniTuple(_Row("searchfs_tile_row"), ROWS)


def _operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes ``emit(builder, *arguments)`` callable in kernels. It sees tiles as lists, arrays as pointers."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            def unwrap(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array):
                    return context.make_array(kind)(context, builder, value).data
                return cgutils.unpack_tuple(builder, value) if kind == _TILE else value

            rows = emit(builder, *map(unwrap, signature.args[0], cgutils.unpack_tuple(builder, packed[0])))
            return cgutils.pack_array(builder, rows) if result == _TILE else context.get_dummy_value()

        def typed(context: Any, *kinds: Any) -> Any:
            return result(types.StarArgTuple.from_types(kinds)), generate

        return intrinsic(typed)

    return decorate


def _row_at(builder: Any, array: Any, at: Any, row: int = 0) -> Any:
    first = builder.bitcast(builder.gep(array, [at]), _FLOATS.as_pointer())
    return builder.gep(first, [at.type(row)])


def _in_every_lane(builder: Any, value: Any) -> Any:
    blank = ir.VectorType(value.type, LANES)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(blank, value, ir.IntType(32)(0)), blank, _BITS(None))


def _lesser(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", one, other), one, other)


@_operation(_TILE)
def load(builder: Any, array: Any, at: Any) -> Any:
    return [builder.load(_row_at(builder, array, at, row), align=4) for row in range(ROWS)]


@_operation(types.none)
def store(builder: Any, array: Any, at: Any, tile: Any) -> None:
    for row, values in enumerate(tile):
        builder.store(values, _row_at(builder, array, at, row), align=4)


@_operation(types.none)
def store_least(builder: Any, array: Any, at: Any, tile: Any) -> None:
    """Write one row: the least of each lane."""
    least = reduce(lambda one, other: _lesser(builder, one, other), tile)
    builder.store(least, _row_at(builder, array, at), align=4)


@_operation(_TILE)
def gaps(builder: Any, train: Any, train_at: Any, test: Any, test_at: Any) -> Any:
    """The differences between ``ROWS`` values of ``train`` and ``LANES`` values of ``test``."""
    scored, first = builder.load(_row_at(builder, test, test_at), align=4), builder.gep(train, [train_at])
    values = [builder.load(builder.gep(first, [train_at.type(row)])) for row in range(ROWS)]
    return [builder.fsub(scored, _in_every_lane(builder, value)) for value in values]


@_operation(_TILE)
def squares(builder: Any, tile: Any) -> Any:
    return [builder.fmul(row, row, flags=["contract"]) for row in tile]


@_operation(_TILE)
def magnitudes(builder: Any, tile: Any) -> Any:
    unsigned = [builder.and_(builder.bitcast(row, _BITS), _BITS([2**31 - 1] * LANES)) for row in tile]
    return [builder.bitcast(row, _FLOATS) for row in unsigned]


@_operation(_TILE)
def add(builder: Any, one: Any, other: Any) -> Any:
    return [builder.fadd(*rows, flags=["contract"]) for rows in zip(one, other, strict=True)]


@_operation(_TILE)
def subtract(builder: Any, one: Any, other: Any) -> Any:
    return [builder.fsub(*rows, flags=["contract"]) for rows in zip(one, other, strict=True)]


@_operation(_TILE)
def infinite(builder: Any) -> Any:
    return [_FLOATS([float("inf")] * LANES)] * ROWS


@_operation(_TILE)
def insert(builder: Any, tile: Any, array: Any, at: Any, mask: Any, tag: Any) -> Any:
    """Take a row of ``array`` into a tile whose lanes are sorted, and leave in its place what falls out.

    The row's bits in ``mask`` are first replaced by those of ``tag``, so that values tell where they were.
    """
    place = _row_at(builder, array, at)
    mask, tag = (_in_every_lane(builder, builder.trunc(bits, _BITS.element)) for bits in (mask, tag))
    kept = builder.and_(builder.bitcast(builder.load(place, align=4), _BITS), builder.not_(mask))
    falling, rows = builder.bitcast(builder.or_(kept, builder.and_(tag, mask)), _FLOATS), []
    for row in tile:
        rows.append(_lesser(builder, row, falling))
        falling = builder.select(builder.fcmp_ordered(">", row, falling), row, falling)
    builder.store(falling, place, align=4)
    return rows
