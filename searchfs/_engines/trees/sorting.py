"""Putting a node's rows in a column's order by counting smaller ranks, with no branch to mispredict."""

import numpy as np

from searchfs._engines.trees.state import Node, Sample, Work
from searchfs._engines.vectors import WIDTH, count_bits, load, spread, store, where
from searchfs._utils.arrays import Array
from searchfs.jit import inlined


@inlined
def skip_floor(rows: Array, values: Array, floor: float, kept: Array) -> int:
    """Write the rows above ``floor`` to ``kept``, and count them."""
    count = np.uint64(0)
    for row in rows:
        kept[count] = row
        count += np.uint64(values[row] > floor)
    return int(np.intp(count))


@inlined
def pick_in_order(sample: Sample, node: Node, column: int, work: Work) -> int:
    """Write the node's rows above the column's floor to ``work.ordered`` by rising rank, and count them."""
    count = np.uint64(0)
    for row in sample.orders[column][: sample.n_above[column]]:
        work.ordered[count] = row
        count += np.uint64(work.seen_at[row] == node.visit)
    return int(np.intp(count))


@inlined
def add_floor(rows: Array, values: Array, floor: float, kept: Array, size: int) -> int:
    """One row stands for all that the first ``size`` of ``kept`` leave out. Returns the new size."""
    for at in range(len(rows) if size < len(rows) else 0):
        if values[rows[at]] == floor:
            kept[size] = rows[at]
            return size + 1
    return size


@inlined
def sort_rows(rows: Array, ranks: Array, work: Work) -> None:
    """Write ``rows`` to ``work.ordered`` by rising rank."""
    size, keys, ordered = len(rows), work.keys, work.ordered
    if size * size <= WIDTH * len(work.bits):
        # Among very many ranks, comparing all pairs is quicker than passing over a bit for each.
        for at in range(size):
            work.gathered[at] = ranks[rows[at]]
        for start in range(0, size, WIDTH):
            own, places = load(work.gathered, start), spread(0.0)
            for at in range(size):
                places = where(own > work.gathered[at], places + 1, places)
            store(work.running_weights, start, places)
        for at in range(size):
            ordered[np.uint32(work.running_weights[at])] = rows[at]
        return
    bits, one = work.bits, np.uint64(1)
    for at in range(size):
        keys[at] = rank = ranks[rows[at]]
        bits[rank >> 6] |= one << np.uint64(rank & 63)
    count = np.uint64(0)
    for word in range(len(bits)):
        work.bits_before[word] = count
        count += count_bits(bits[word])
    for at in range(size):
        word, below = keys[at] >> 6, (one << np.uint64(keys[at] & 63)) - one
        ordered[work.bits_before[word] + count_bits(bits[word] & below)] = rows[at]
    for word in range(len(bits)):
        bits[word] = 0
