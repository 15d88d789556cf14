"""Putting a node's rows in a column's order by counting smaller ranks, with no branch to mispredict."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from searchfs.arrays import Array
from searchfs.engines.tree_state import LANES, Work
from searchfs.jit import inlined


@intrinsic  # type: ignore[untyped-decorator]
def _count_bits(typing_context: Any, word: Any) -> Any:
    return types.uint64(types.uint64), lambda context, builder, signature, values: builder.ctpop(values[0])


@intrinsic  # type: ignore[untyped-decorator]
def _count_below(typing_context: Any, keys: Any, start: Any, key: Any) -> Any:
    """``(keys[start : start + LANES] < key).sum()`` in one comparison, which Numba does not find itself."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = ir.VectorType(ir.IntType(32), LANES)
        first = builder.gep(context.make_array(keys)(context, builder, values[0]).data, [values[1]])
        block = builder.load(builder.bitcast(first, vector.as_pointer()), align=4)
        alone = builder.insert_element(vector(None), values[2], ir.IntType(32)(0))
        below = builder.icmp_signed("<", block, builder.shuffle_vector(alone, alone, vector(None)))
        return builder.ctpop(builder.zext(builder.bitcast(below, ir.IntType(LANES)), ir.IntType(64)))

    return types.uint64(keys, types.intp, types.uint32), generate


@inlined
def sort_rows(rows: Array, ranks: Array, work: Work) -> None:
    """Write ``rows`` to ``work.ordered`` by rising rank."""
    size, keys, ordered = len(rows), work.keys, work.ordered
    if size * size <= LANES * (len(work.bits) + 2 * size):
        for at in range(size):
            keys[at] = ranks[rows[at]]
        for lane in range(LANES):
            keys[size + lane] = len(ranks)
        for at in range(size):
            place = _count_below(keys, 0, keys[at])
            for block in range(1, (size + LANES - 1) // LANES):
                place += _count_below(keys, block * LANES, keys[at])
            ordered[place] = rows[at]
        return
    bits, one = work.bits, np.uint64(1)
    for at in range(size):
        keys[at] = rank = ranks[rows[at]]
        bits[rank >> 6] |= one << np.uint64(rank & 63)
    count = np.uint64(0)
    for word in range(len(bits)):
        work.bits_before[word] = count
        count += _count_bits(bits[word])
    for at in range(size):
        word, below = keys[at] >> 6, (one << np.uint64(keys[at] & 63)) - one
        ordered[work.bits_before[word] + _count_bits(bits[word] & below)] = rows[at]
    for word in range(len(bits)):
        bits[word] = 0
