"""Kernels that engines share: reading ``Batch.packed``, and growing a factor by one column."""

from searchfs._utils.arrays import Floats, Ints
from searchfs.jit import inlined, kernel


@inlined
def border(factor: Floats, i: int, products: Floats, own_product: float) -> float:
    """Write row ``i`` of an inverse Cholesky factor, from a new column's products with the earlier ones.

    Returns the pivot, by whose square root the row is still to be divided.
    """
    pivot = own_product
    for k in range(i):
        factor[i, k] = 0.0
    for j in range(i):
        along = 0.0
        for k in range(j + 1):
            along += factor[j, k] * products[k]
        pivot -= along * along
        for k in range(j + 1):
            factor[i, k] -= along * factor[j, k]
    factor[i, i] = 1.0
    return pivot


@kernel
def widest_subset(base: Ints, offsets: Ints) -> int:
    """Room enough for any subset of the batch."""
    most_flips = 0
    for subset in range(len(offsets) - 1):
        most_flips = max(most_flips, offsets[subset + 1] - offsets[subset])
    return len(base) + most_flips


@kernel
def members(base: Ints, flips: Ints, columns: Ints) -> int:
    """Write what stays of ``base``, then what ``flips`` adds, into ``columns``; return how many that is."""
    size = at = 0
    for column in base:
        while at < len(flips) and flips[at] < column:
            at += 1
        if at == len(flips) or flips[at] != column:
            columns[size] = column
            size += 1
    at = 0
    for column in flips:
        while at < len(base) and base[at] < column:
            at += 1
        if at == len(base) or base[at] != column:
            columns[size] = column
            size += 1
    return size
