"""A fitted machine's kernel sums for rows in which one group of columns after another is shuffled."""

import numpy as np

from searchfs._engines.svm.kernel_sums import BLOCK, RBF, Kernel, kernel_values, load_block
from searchfs._engines.vectors import Tile, multiply_add, spread, store, subtract
from searchfs._utils.arrays import Array, Ints
from searchfs.jit import bare_kernel, inlined


@bare_kernel
def add_shuffled_sums(
    kernel: Kernel, sources: Array, coefs: Array, points: Array, shuffled: Array,
    members: Ints, offsets: Ints, sums: Array,
) -> None:  # fmt: skip
    """``sums`` is groups x points. A group's ``members`` are read from ``shuffled``."""
    size, is_rbf, zero = points.shape[1], kernel[0] == RBF, spread(np.float32(0))
    for block in range(len(points)):
        first = block * size * BLOCK
        for source in range(len(coefs)):
            intact = zero, zero
            for column in range(size):
                intact = _plus_term(intact, points, first + column * BLOCK, sources[source, column], is_rbf)
            for group in range(len(sums)):
                old, new = (zero, zero), intact
                for member in range(np.uint64(offsets[group]), np.uint64(offsets[group + 1])):
                    column = members[member]
                    at, value = first + column * BLOCK, sources[source, np.uint64(column)]
                    old = _plus_term(old, points, at, value, is_rbf)
                    new = _plus_term(new, shuffled, at, value, is_rbf)
                values, place = (
                    kernel_values(kernel, subtract(new, old)),
                    group * sums.shape[1] + block * BLOCK,
                )
                store(sums, place, multiply_add(values, coefs[source], load_block(sums, place)))


@inlined
def _plus_term(total: Tile, points: Array, at: int, value: float, is_rbf: bool) -> Tile:
    values = load_block(points, at)
    if not is_rbf:
        return multiply_add(values, value, total)
    apart = subtract(values, value)
    return multiply_add(apart, apart, total)
