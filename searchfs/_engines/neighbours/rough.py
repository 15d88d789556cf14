"""Shortlisting the nearest training rows in float32, for ``LANES`` scored rows at a time.

Working arrays are flat: one row of ``LANES`` values after another.
"""

import math

import numpy as np

from searchfs._engines.neighbours import tiles
from searchfs._engines.neighbours.tiles import LANES, ROWS, TILE
from searchfs._utils.arrays import Array, Floats, Ints
from searchfs.jit import kernel

EPS32 = 2.0**-23
# The distance of the rows that pad the last tiles.
FAR = 1e38
# The processor fetches ahead in only so many columns at once.
STREAMS = 24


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
            total, row = tiles.load(source, tile * TILE), tile * ROWS
            for column in added:
                gaps = tiles.gaps(train, column * n_train + row, test, column * n_test + first)
                # Adding within each branch lets the square and the sum be one instruction.
                total = (
                    tiles.add(total, tiles.squares(gaps))
                    if squared
                    else tiles.add(total, tiles.magnitudes(gaps))
                )
            for column in removed:
                gaps = tiles.gaps(train, column * n_train + row, test, column * n_test + first)
                total = tiles.subtract(total, tiles.squares(gaps) if squared else tiles.magnitudes(gaps))
            tiles.store(sums, tile * TILE, total)
            tiles.store_least(least, tile * LANES, total)


@kernel
def select(values: Array, mask: int, best: Array) -> None:
    """Move each lane's least ``values`` into ``best``, sorted, with their rows in the bits of ``mask``."""
    for at in range(0, len(best), TILE):
        least = tiles.infinite()
        for row in range(len(values) // LANES):
            least = tiles.insert(least, values, row * LANES, 0 if at else mask, row)
        tiles.store(best, at, least)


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
def widen(edges: Array, norms: Floats, squared: bool, share: float, floor: float, limits: Floats) -> None:
    """Limits beyond which a rough distance is surely greater than the one in ``edges``.

    A distance is off by ``share`` of itself, by ``floor``, and by what rounding did to the rows themselves.
    """
    for lane in range(LANES):
        edge, shift = abs(edges[lane]) + 2 * floor, 4 * EPS32 * norms[lane]
        if squared:
            shift = 8 * EPS32 * (math.sqrt(norms[lane] * edge) + shift)
        limits[lane] = edge * (1 + 4 * share) + shift
