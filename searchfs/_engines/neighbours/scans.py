"""Finding the nearest training rows of points that differ from a known one in few columns.

A point's float32 distances are the known one's, moved in just those columns. A row of counts is at the
table's centre in most, and a shuffled row is like the intact one in all but one. Training rows are in order
of their distance from the centre, since only those about as far from it as the point can be near.
"""

import math
from typing import NamedTuple

import numpy as np

from searchfs._engines import vectors
from searchfs._engines.neighbours.exact import Exact, Query, choose_nearest, measure
from searchfs._engines.neighbours.rough import EPS32, FAR, LANES, Rough, aligned
from searchfs._utils.arrays import Array, Bools, Floats, Ints
from searchfs.jit import bare_kernel, inlined

# Training rows that are taken at once.
BLOCK = 4 * LANES


class Sorted(NamedTuple):
    """One subset's training rows from the centre outwards, in whole blocks."""

    values: Array  # Its own columns x rows.
    rows: Array
    centred: Array  # Their distances from the centre.
    slots: Ints  # Where each of the fold's columns is among its own.


class Room(NamedTuple):
    moved: Ints  # Where the columns in which a point differs from the known one start in ``Sorted.values``.
    moves: Array  # From and to; for squares, the second is the factor of a training row's value.
    intact: Array
    least: Array  # The point's least distances in each block, lane by lane,
    groups: Array  # and in each group of blocks.
    blocks: Ints
    rows: Array
    distances: Floats
    votes: Ints


class Point(NamedTuple):
    n_moved: int
    shift: float  # What all its distances gain.
    norm: float  # Its distance from the centre.
    magnitude: float  # That of all the values that went into its distances.


def lay_out(rough: Rough, n_train: int, columns: Ints, query: Query) -> tuple[Sorted, Room]:
    n_blocks, n_groups, size = -(-n_train // BLOCK), -(-5 * query.k // LANES), len(columns)
    norms, slots = np.zeros(n_train, np.float32), np.empty(len(rough.train), np.intp)
    slots[columns] = np.arange(size)
    _add_norms(rough.train, columns, query.squared, norms)
    # With the row in the low bits, the quickest sort is stable too.
    keys = norms.view(np.uint32).astype(np.uint64) << np.uint64(32) | np.arange(n_train, dtype=np.uint64)
    rows, room = np.sort(keys).astype(np.uint32), aligned((size + 3) * n_blocks * BLOCK).reshape(size + 3, -1)
    room[:, n_train:], room[-1, :n_train], room[-1, n_train:] = 0, norms[rows], FAR
    _gather(rough.train, columns, rows, room)
    return Sorted(room[:size], rows, room[-1], slots), Room(
        np.empty(size, np.intp), np.empty((size, 2), np.float32), room[-2], room[-3],
        aligned(n_groups * LANES), np.empty(n_blocks, np.intp), np.empty(n_train, np.int32),
        np.empty(n_train), np.empty((2, query.n_vote_classes), np.intp),
    )  # fmt: skip


@bare_kernel
def scan(
    exact: Exact, rough: Rough, query: Query, columns: Ints, noise: float, most: int,
    train: Sorted, room: Room, chosen: Array, tied: Bools,
) -> None:  # fmt: skip
    """Fill ``chosen``, but for the rows marked as ``tied``, as are those with ``most`` rows in doubt."""
    for row in range(len(chosen)):
        point = _plan(rough.test, columns, -1, row, query.squared, 0.0, train, room)
        count = _shortlist(train, train.centred, query, point, noise * rough.unit, most, room)
        tied[row] = count >= most
        if query.k < count < most:
            rows = room.rows[:count]
            measure(exact, row, query.squared, columns, rows, room.distances)
            tied[row] = not choose_nearest(query, exact.targets, rows, room.distances, noise, room.votes)
        for place in range(query.k):
            chosen[row, place] = room.rows[place]


@bare_kernel
def scan_shuffled(
    exact: Exact, rough: Rough, query: Query, columns: Ints, members: Ints, offsets: Ints, order: Ints,
    train: Sorted, room: Room, chosen: Array, distances: Floats,
) -> None:  # fmt: skip
    """With each group of ``members`` in turn taken from the rows in ``order``: groups x scored rows x k.

    The first group is empty. ``exact.test`` has one more row, to work in. ``distances`` may be empty.
    """
    test, k, squared, spare = exact.test, query.k, query.squared, len(order)
    for row in range(len(order)):
        intact = _plan(rough.test, columns, -1, row, squared, 0.0, train, room)
        for at in range(0, len(room.intact), BLOCK):
            vectors.store(room.intact, at, _moved(train, train.centred, at, squared, intact, room))
        for column in columns:
            test[spare, column] = test[row, column]
        for group in range(len(chosen)):
            shuffled, is_new = members[offsets[group] : offsets[group + 1]], not group
            for column in shuffled:
                test[spare, column] = test[order[row], column]
                is_new |= test[spare, column] != test[row, column]
            if is_new:
                point = _plan(rough.test, shuffled, row, order[row], squared, intact.norm, train, room)
                # Among many copies of the point, the first few will do.
                for most in (4 * k + BLOCK, len(room.rows)):
                    count = _shortlist(train, room.intact, query, point, 0.0, most, room)
                    if count == k and not len(distances):
                        break
                    rows = room.rows[:count]
                    measure(exact, spare, squared, columns, rows, room.distances)
                    choose_nearest(query, exact.targets, rows, room.distances, 0.0, room.votes)
                    if count < most or room.distances[k - 1] == 0:
                        break
            for column in shuffled:
                test[spare, column] = test[row, column]
            for place in range(k):
                chosen[group, row, place] = room.rows[place] if is_new else chosen[0, row, place]
                if len(distances):
                    distances[group, row, place] = (
                        room.distances[place] if is_new else distances[0, row, place]
                    )


@bare_kernel
def _add_norms(table: Array, columns: Ints, squared: bool, norms: Array) -> None:
    for column in columns:
        for row in range(len(norms)):
            value = table[column, row]
            norms[row] += value * value if squared else abs(value)


@bare_kernel
def _gather(table: Array, columns: Ints, rows: Array, values: Array) -> None:
    for slot in range(len(columns)):
        column = table[columns[slot]]
        for place in range(len(rows)):
            values[slot, place] = column[rows[place]]


@inlined
def _plan(
    test: Array, columns: Ints, known: int, row: int, squared: bool, norm: float, train: Sorted, room: Room
) -> Point:
    """Move in ``columns`` to a scored ``row``, from the ``known`` one of this ``norm`` (-1: the centre)."""
    count, lost, gained = 0, 0.0, 0.0
    for column in columns:
        old, new = np.float64(test[column, known] if known >= 0 else 0), np.float64(test[column, row])
        room.moved[count], room.moves[count, 0] = train.slots[column] * len(train.centred), old
        room.moves[count, 1] = 2 * (old - new) if squared else new
        count += new != old
        lost += old * old if squared else abs(old)
        gained += new * new if squared else abs(new)
    return Point(count, gained - lost if squared else 0.0, max(norm - lost, 0.0) + gained, norm + gained)


@inlined
def _shortlist(
    train: Sorted, known: Array, query: Query, point: Point, noise: float, most: int, room: Room
) -> int:
    """List the nearest rows and those within ``noise`` of them. It may stop once it has ``most``."""
    n_blocks, centred, groups, least, squared = (
        len(room.blocks),
        train.centred,
        room.groups,
        room.least,
        query.squared,
    )
    for at in range(0, len(groups), LANES):
        vectors.store(groups, at, vectors.spread(np.float32(FAR)))
    # A few blocks at the point's own distance from the centre give a limit, which says what others to read.
    n_first = min(2 * len(groups) // LANES + 2, n_blocks)
    own = _blocks_before(centred, point.norm) if n_first < n_blocks else 0
    low = min(max(own - n_first // 2, 0), n_blocks - n_first)
    high, start, end, limit, group = low + n_first, low, low, 0.0, 0
    for is_last in (False, True):
        for step in range(start - low + max(high - end, 0)):
            block = low + step if low + step < start else end + low + step - start
            values = vectors.least(_moved(train, known, block * BLOCK, squared, point, room))
            vectors.store(least, block * LANES, values)
            vectors.store(groups, group, vectors.lesser(values, vectors.load(groups, group)))
            group = group + LANES if group + LANES < len(groups) else 0
        limit = _limit(query, 2 * len(room.moved), point.magnitude, noise, groups)
        if is_last or n_first == n_blocks:
            break
        radius, reach = (math.sqrt(point.norm), math.sqrt(limit)) if squared else (point.norm, limit)
        inner, outer = max(radius - 1.001 * reach, 0.0), radius + 1.001 * reach
        start, end = low, high
        low = min(max(_blocks_before(centred, inner * inner if squared else inner) - 1, 0), low)
        high = max(_blocks_before(centred, outer * outer if squared else outer), high)
        if low == start and high == end:
            break
    n_near = count = 0
    for block in range(low, high):
        room.blocks[np.uint64(n_near)] = block
        n_near += vectors.mask_bits(vectors.load(least, block * LANES) <= limit) != 0
    for block in room.blocks[:n_near]:
        bits, shift = np.uint64(0), np.uint64(0)
        for sums in _moved(train, known, block * BLOCK, squared, point, room):
            bits, shift = bits | vectors.mask_bits(sums <= limit) << shift, shift + np.uint64(LANES)
        while bits:
            room.rows[count] = train.rows[block * BLOCK + np.intp(vectors.trailing_zeros(bits))]
            bits, count = bits & (bits - np.uint64(1)), count + 1
        if count >= most:
            break
    return count


@inlined
def _blocks_before(centred: Array, norm: float) -> int:
    """How many begin nearer to the centre than this."""
    count, n_left = 0, len(centred) // BLOCK
    while n_left > 1:
        half = n_left // 2
        count += half * (centred[np.uint64((count + half - 1) * BLOCK)] < norm)
        n_left -= half
    return int(count + (centred[np.uint64(count * BLOCK)] < norm))


@inlined
def _moved(train: Sorted, known: Array, at: int, squared: bool, point: Point, room: Room) -> vectors.Tile:
    """The point's distances to the block of rows from ``at``."""
    sums = vectors.add(_load_block(known, at), point.shift)
    for place in range(point.n_moved):
        values = _load_block(train.values, room.moved[place] + at)
        if squared:
            sums = vectors.multiply_add(values, room.moves[place, 1], sums)
        else:
            sums = vectors.add(sums, vectors.absolute(vectors.subtract(values, room.moves[place, 1])))
            sums = vectors.subtract(sums, vectors.absolute(vectors.subtract(values, room.moves[place, 0])))
    return sums


@inlined
def _limit(query: Query, n_terms: int, magnitude: float, noise: float, groups: Array) -> float:
    """A rough distance beyond which no row is among the nearest, or within ``noise`` of them."""
    # The k-th least of the groups' minima is at least the k-th least of all.
    far, none = vectors.spread(np.float32(FAR)), vectors.spread(np.float32(0))
    edges = far
    for first in range(0, len(groups), LANES):
        values, ranks = vectors.load(groups, first), none
        for other in groups:
            ranks = ranks + vectors.where(values >= other, 1.0, none)
        edges = vectors.lesser(edges, vectors.where(ranks >= query.k, values, far))
    # A distance is off by this share of twice itself and eight times the magnitude, and so is the edge.
    rounding = (n_terms + 4) * EPS32
    edge = max(vectors.least(edges), 0.0) + 16 * rounding * magnitude + 2 * noise + 1e-30
    return float(min(edge * (1 + 8 * rounding + 4 * query.precision), FAR / 2))


@inlined
def _load_block(array: Array, at: int) -> vectors.Tile:
    return (
        vectors.load(array, at), vectors.load(array, at + LANES),
        vectors.load(array, at + 2 * LANES), vectors.load(array, at + 3 * LANES),
    )  # fmt: skip
