"""Shortlisting the nearest training rows in float32, for ``LANES`` scored rows at a time.

A tile's rows are training rows and its lanes are scored rows. Working arrays are flat: one row of ``LANES``
values after another.
"""

import math
from typing import NamedTuple

import numpy as np

from searchfs._engines import vectors
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs.jit import inlined, kernel

ROWS, LANES = vectors.TILE_ROWS, 2 * vectors.WIDTH
TILE = ROWS * LANES
EPS32 = 2.0**-23
# The distance of the rows that pad the last tiles.
FAR = 1e38
INFINITE = np.full(TILE, np.inf, np.float32)
# The processor fetches ahead in only so many columns at once.
STREAMS = 24


class Rough(NamedTuple):
    """Columns x rows in float32: centred, scaled into its range, and padded to whole tiles."""

    train: Array
    test: Array
    scales: Array  # Like ``test``, or empty: a factor of at most 1 for each scored value's gaps.
    spans: Floats  # The most that each column adds to a rough distance.
    unit: float  # An exact distance of 1 is this rough distance.


@kernel
def aligned(size: int) -> Array:
    """Vectors that straddle cache lines take twice as long."""
    room = np.empty(size + LANES, np.float32)
    start = -(np.intp(room.ctypes.data) // 4) % LANES
    return room[start : start + size]


@kernel
def tag_mask(count: int) -> int:
    """Enough low bits to number ``count`` things."""
    mask = 1
    while mask < count - 1:
        mask = 2 * mask + 1
    return mask


@kernel
def accumulate(
    train: Array,
    test: Array,
    scales: Array,
    first: int,
    squared: bool,
    columns: Ints,
    n_added: int,
    start: Array,
    sums: Array,
    least: Array,
) -> None:
    """Add the first ``n_added`` columns to the distances in ``start``, and take the others away.

    The scored rows begin at ``first``. ``least`` gets the least of each tile of ``sums``.
    """
    n_train, n_test = train.shape[1], test.shape[1]
    for low in range(0, max(len(columns), 1), STREAMS):
        high = min(low + STREAMS, len(columns))
        source, middle = sums if low else start, min(max(n_added, low), high)
        added, removed = columns[low:middle], columns[middle:high]
        for tile in range(n_train // ROWS):
            total, row = vectors.load_tile(source, tile * TILE), tile * ROWS
            for column in added:
                gaps = _gaps(train, column * n_train + row, test, scales, column * n_test + first)
                if squared:
                    total = vectors.multiply_add(gaps, gaps, total)
                else:
                    total = vectors.add(total, vectors.absolute(gaps))
            for column in removed:
                gaps = _gaps(train, column * n_train + row, test, scales, column * n_test + first)
                terms = vectors.multiply(gaps, gaps) if squared else vectors.absolute(gaps)
                total = vectors.subtract(total, terms)
            vectors.store(sums, tile * TILE, total)
            vectors.store(least, tile * LANES, vectors.least(total))


@inlined
def _gaps(train: Array, train_at: int, test: Array, scales: Array, test_at: int) -> vectors.Tile:
    """The differences between ``ROWS`` values of ``train`` and ``LANES`` values of ``test``."""
    gaps = vectors.subtract(vectors.load(test, test_at), vectors.spread_tile(train, train_at))
    return vectors.multiply(gaps, vectors.load(scales, test_at)) if len(scales) else gaps


@kernel
def select(values: Array, mask: int, best: Array) -> None:
    """Move each lane's least ``values`` into ``best``, sorted, with their rows in the bits of ``mask``."""
    for at in range(0, len(best), TILE):
        least, tag_bits = vectors.load_tile(INFINITE, 0), 0 if at else mask
        for row in range(len(values) // LANES):
            bits = vectors.reinterpret(vectors.load(values, row * LANES))
            new = vectors.reinterpret((bits & ~tag_bits) | (row & tag_bits))
            # Whatever is greater than the new value moves up a place, and the last falls out.
            moved = vectors.greater(least, new)
            least = vectors.lesser(least, (new,) + moved[:-1])  # noqa: RUF005
            vectors.store(values, row * LANES, moved[-1])
        vectors.store(best, at, least)


@kernel
def gather(sums: Array, tags: Array, mask: int, shortlist: Array) -> None:
    """Copy into ``shortlist`` each lane's part of the tiles that its ``tags`` name."""
    for slot in range(len(tags) // LANES):
        for lane in range(LANES):
            source = np.uint64((tags[slot * LANES + lane] & mask) * TILE + lane)
            for row in range(ROWS):
                shortlist[slot * TILE + row * LANES + lane] = sums[source + np.uint64(row * LANES)]


@kernel
def add_norms(test: Array, first: int, squared: bool, columns: Ints, start: Floats, norms: Floats) -> None:
    """The scored rows' distances from the centre, on which their rounding depends."""
    for lane in range(LANES):
        norms[lane] = start[lane]
    for column in columns:
        for lane in range(LANES):
            value = test[column, np.uint64(first + lane)]
            norms[lane] += value * value if squared else abs(value)


@kernel
def error_limits(
    edges: Array, norms: Floats, squared: bool, share: float, floor: float, limits: Floats
) -> None:
    """Limits beyond which a rough distance is surely greater than the one in ``edges``.

    A distance is off by ``share`` of itself, by ``floor``, and by what rounding did to the rows themselves.
    """
    for lane in range(LANES):
        edge, shift = abs(edges[lane]) + 2 * floor, 4 * EPS32 * norms[lane]
        if squared:
            shift = 8 * EPS32 * (math.sqrt(norms[lane] * edge) + shift)
        limits[lane] = edge * (1 + 4 * share) + shift
