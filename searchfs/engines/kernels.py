"""Kernels that every engine uses to read ``Batch.packed``."""

from searchfs.arrays import Ints
from searchfs.jit import kernel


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
