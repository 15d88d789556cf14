"""From the table's columns to the points of one fit."""

import numpy as np

from searchfs._engines.svm.kernel_sums import BLOCK
from searchfs._engines.svm.smo import COEF, LOWER, RESIDUAL, UPPER
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs.jit import bare_kernel, inlined

# Odd, with its bits well mixed: 2**64 over the golden ratio.
MIXER = np.uint64(0x9E3779B97F4A7C15)


@bare_kernel
def gather(table: Floats, columns: Ints, rows: Ints, scale: float, points: Array) -> None:
    for place in range(len(columns)):
        for at in range(len(rows)):
            points[at // BLOCK, place, at % BLOCK] = scale * table[columns[place], rows[at]]


@bare_kernel
def merge_equal_rows(
    bits: Array, columns: Ints, rows: Ints, targets: Floats, bounds: Floats, merges: bool,
    hashes: Array, places: Ints, distinct: Ints, duals: Floats, state: Array,
) -> int:  # fmt: skip
    """Start a fit on the ``distinct`` rows, and return their number.

    Rows with the same values and target act as one, whose bounds are the sums of theirs. ``bits`` is the
    table seen as integers, and ``places`` a hash table whose length is a power of two.
    """
    for at in range(len(rows)):
        hashes[at] = _mix(np.float64(targets[at]).view(np.uint64) if merges else np.uint64(at))
    for column in columns:
        for at in range(len(rows)):
            hashes[at] = _mix(hashes[at] ^ bits[column, rows[at]])
    for at in range(len(places)):
        places[at] = -1
    n_distinct, mask = 0, len(places) - 1
    for at in range(len(rows)):
        key = hashes[at]
        slot = np.intp(key) & mask
        while places[slot] >= 0 and hashes[places[slot]] != key:
            slot = (slot + 1) & mask
        if places[slot] < 0:
            place = places[slot] = n_distinct
            hashes[place], distinct[place], state[RESIDUAL, place] = key, rows[at], targets[at]
            duals[COEF, place] = duals[LOWER, place] = duals[UPPER, place] = 0.0
            n_distinct += 1
        duals[LOWER, places[slot]] += bounds[0, at]
        duals[UPPER, places[slot]] += bounds[1, at]
    return n_distinct


@inlined
def _mix(word: np.uint64) -> np.uint64:
    word = (word ^ (word >> np.uint64(32))) * MIXER
    return word ^ (word >> np.uint64(29))
